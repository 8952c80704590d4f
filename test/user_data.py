"""Small data folders, as a user would make them."""

import numpy as np
from pypcd4 import PointCloud

from pc_perception.cloud.fields import pack_colours


def solid(kind, random, count=600):
    rays = random.normal(size=(count, 3))
    surface = rays / np.linalg.norm(rays, np.inf if kind == "crate" else 2, 1, True)
    return surface * ((0.3, 0.3, 1.5) if kind == "post" else 1) * random.uniform(0.8, 1.2, 3)


def save(path, xyz, **fields):
    path.parent.mkdir(parents=True, exist_ok=True)
    columns = [*np.asarray(xyz, np.float32).T, *fields.values()]
    kinds = [column.dtype for column in columns]
    PointCloud.from_points(columns, (*"xyz", *fields), kinds).save(path)


def class_folders(root, each=6, seed=0):
    random = np.random.default_rng(seed)
    for kind in ("ball", "crate", "post"):
        for number in range(each):
            save(root / kind / f"{number}.pcd", solid(kind, random) + random.normal(size=3))
    return root


def labelled_clouds(root, names=("lamp/foot", "lamp/top"), count=4):
    """A red ball, label 1, on a blue crate, label 0."""
    random = np.random.default_rng(0)
    labels = np.repeat(np.uint32([0, 1]), 600)
    rgb = pack_colours(np.array([[20, 20, 200], [200, 20, 20]]))[labels]
    for number in range(count):
        xyz = np.vstack([solid("crate", random), np.add(solid("ball", random), (0, 0, 2.2))]) * 0.4
        save(root / f"{number}.pcd", xyz, rgb=rgb, label=labels)
    if names:
        (root / "classes.txt").write_text("\n".join(names))
    return root
