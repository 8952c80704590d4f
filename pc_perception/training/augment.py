"""Random changes that make a few hundred frames from one camera stand for many cameras."""

from dataclasses import replace

import numpy as np

from pc_perception.cloud.cloud import Cloud
from pc_perception.compute.arrays import Array
from pc_perception.geometry.floor import cross
from pc_perception.training.data.examples import Example
from pc_perception.training.frames import Frame
from pc_perception.training.simulator.solids import turn


def mirrored(frame: Frame) -> Frame:
    camera = replace(frame.camera, cx=frame.camera.width - 1 - frame.camera.cx)
    images = (image[:, ::-1] for image in (frame.depth_m, frame.rgb, frame.labels))
    depth_m, rgb, labels = map(np.ascontiguousarray, images)
    return Frame(camera, depth_m, rgb, labels, frame.up * (-1, 1, 1), frame.camera_height_m)


def cropped(frame: Frame, random: np.random.Generator, smallest: float) -> Frame:
    """Narrow the view, which often loses the floor or leaves only a table."""
    old = frame.camera
    shares = np.minimum(random.uniform(smallest, 1) * random.uniform(0.85, 1.2, 2), 1)
    width, height = int(old.width * shares[0]), int(old.height * shares[1])
    left, top = random.integers((old.width - width + 1, old.height - height + 1)).tolist()
    return frame.window(slice(top, top + height), slice(left, left + width))


def pasted(frame: Frame, donor: Frame, label: int, random: np.random.Generator) -> Frame:
    """Stand the donor's points of one class on this frame's floor, if they fit in somewhere."""
    mask = donor.labels == label
    upright = donor.camera.unproject(donor.depth_m)[mask] @ _upright_axes(donor.up).T
    ahead, aside, _ = np.median(upright, axis=0)
    rise = donor.camera_height_m - frame.camera_height_m
    last_pixel = (frame.camera.width - 2, frame.camera.height - 2)
    for _ in range(5):
        # Much nearer, and the points would be too sparse to hide what is behind them.
        distance = ahead * random.uniform(0.6, 1.4)
        shift = np.array([distance - ahead, distance * random.uniform(-0.45, 0.45) - aside, rise])
        points = (upright + shift) @ _upright_axes(frame.up)
        pixels = np.stack(frame.camera.project(points), axis=1).astype(int)
        inside = ((pixels >= 0) & (pixels <= last_pixel)).all(1) & (points[:, 2] > 0.5)
        (columns, rows), depths = pixels[inside].T, points[inside, 2]
        shown = depths < frame.depth_m[rows, columns] - 0.1
        if shown.sum() < 0.6 * len(points):
            continue
        depth_m, rgb, labels = frame.depth_m.copy(), frame.rgb.copy(), frame.labels.copy()
        colours = donor.rgb[mask][inside][shown]
        for down, right in ((1, 1), (0, 1), (1, 0), (0, 0))[3 * int(distance > 1.1 * ahead) :]:
            place = rows[shown] + down, columns[shown] + right
            depth_m[place], rgb[place], labels[place] = depths[shown], colours, label
        return replace(frame, depth_m=depth_m, rgb=rgb, labels=labels)
    return frame


def _upright_axes(up: Array) -> Array:
    left = cross(up, np.array([0.0, 0, 1]))
    left /= np.linalg.norm(left)
    return np.array([cross(left, up), left, up])


def rearranged(scene: Example, random: np.random.Generator) -> Example:
    """Turn, mirror, stretch, crop and jitter a z-up cloud, and sometimes drop its colour."""
    stretch = random.uniform(0.9, 1.1, 3) * (random.choice((-1, 1)), 1, 1)
    change = turn(random.uniform(-np.pi, np.pi)) * stretch
    xyz = scene.cloud.xyz @ change.T.astype(np.float32)
    xyz += random.standard_normal(xyz.shape, np.float32) * np.float32(random.uniform(0, 0.004))
    if random.random() < 0.5:
        xyz[xyz[:, 0] > np.nanquantile(xyz[:, 0], random.uniform(0.5, 1))] = np.nan
    return replace(scene, cloud=Cloud(xyz, scene.cloud.rgb if random.random() < 0.8 else None))


def recoloured(colours: Array, random: np.random.Generator) -> Array:
    """Change the exposure, contrast, saturation and white balance of (samples, 4) voxel colours."""
    grey = np.full((3, 3), 1 / 3)
    gain = np.exp(random.normal(0, 0.2))
    mix = (grey + random.uniform(0.5, 1.5) * (np.eye(3) - grey)) * random.normal(1, 0.06, 3)
    mix += random.normal(0, 0.05, (3, 3)) @ (np.eye(3) - grey)
    changed = np.empty_like(colours)
    changed[:, :3] = np.clip(gain * colours[:, :3] @ mix, 0, 1) ** np.exp(random.normal(0, 0.2))
    # A sharper camera finds more spread inside a voxel.
    changed[:, 3] = colours[:, 3] * gain * random.uniform(0.7, 1.5)
    return changed
