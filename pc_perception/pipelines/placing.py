"""Crop one moment's clouds, join them, and work out from transforms how they stand."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from pc_perception.cloud.cloud import Cloud
from pc_perception.compute.arrays import Array
from pc_perception.geometry.rotation import unit_up
from pc_perception.geometry.sampling import sample_voxels
from pc_perception.geometry.surface import Surface
from pc_perception.geometry.transforms import crop, moved
from pc_perception.geometry.up import estimate_up


class MissingTransformError(ValueError):
    def __init__(self, target: str, source: str, stamp_ns: int, why: str) -> None:
        super().__init__(
            f"no transform from {source!r} to {target!r} at {stamp_ns / 1e9:.3f} s: {why}"
        )


# From the target's and the source's names and a stamp, to what moves the source's points there.
LookUp = Callable[[str, str, int], Array]


class View(NamedTuple):
    cloud: Cloud
    frame: str = ""
    stamp_ns: int = 0


@dataclass(frozen=True)
class Mounting:
    """docs/node.md has the meanings. Empty, zero or None is unset."""

    up: Sequence[float] | None = None
    floor_m: float | None = None
    gravity_frame: str = ""
    target_frame: str = ""
    fixed_frame: str = ""
    min_range_m: float = 0.0
    max_range_m: float = 0.0
    body_box: Sequence[float] = (0.0,) * 6
    body_frame: str = ""

    def __post_init__(self) -> None:
        if not 0 <= self.min_range_m < (self.max_range_m or np.inf):
            raise ValueError("min_range_m must be at least 0 and below max_range_m")
        low, high = np.reshape(self.body_box, (2, 3))
        if any(self.body_box) and not (low < high).all():
            raise ValueError("body_box must be the least x, y and z, and then the greatest")

    @property
    def needs_transforms(self) -> bool:
        return any((self.gravity_frame, self.target_frame, self.fixed_frame, self.body_frame))


@dataclass(frozen=True)
class Placed:
    """A cloud in its first sensor's frame, where ranges and viewing angles mean what they seem."""

    cloud: Cloud
    up: Array | None
    floor_m: float | None
    to_target: Array | None
    to_fixed: Array | None


def place(
    views: Sequence[View],
    mounting: Mounting,
    look_up: LookUp | None,
    joined: bool = False,
    lose: Callable[[MissingTransformError], None] | None = None,
) -> Placed:
    """Cropping changes the views' clouds.

    `joined` says that there are several sensors, however many are left; `up` and `floor_m` are then
    in the target frame. `lose` hears of a view that is left out for want of a transform.
    """
    tracking_frame = mounting.fixed_frame or mounting.target_frame or mounting.gravity_frame
    frames = (mounting.gravity_frame, mounting.target_frame, tracking_frame, mounting.body_frame)
    usable: list[tuple[Cloud, list[Any]]] = []
    for number, view in enumerate(views, 1):
        try:
            transforms = [_transform(look_up, frame, view) for frame in frames]
        except MissingTransformError as error:
            if not lose or not (usable or number < len(views)):
                raise
            lose(error)
            continue
        _crop(view.cloud, mounting, transforms[3])
        usable.append((view.cloud, transforms))
    first, (to_gravity, to_target, to_fixed, _) = usable[0]
    up, floor_m = None if mounting.up is None else unit_up(mounting.up), mounting.floor_m
    if joined and up is not None and to_target is not None:
        up = up @ to_target[:3, :3]
    up = up if to_gravity is None else to_gravity[2, :3]
    if not joined:
        return Placed(first, up, floor_m, to_target, to_fixed)
    clouds = [cloud for cloud, _ in usable]
    if up is None and (fullest := max(usable, key=lambda own: own[0].num_valid))[0].num_valid:
        # Up is found by how one sensor sees a room, which a joined cloud does not show.
        xyz, shift = fullest[0].local()
        sample = sample_voxels(xyz, 2048)
        seen = estimate_up(Surface.of(sample.xyz, 12), -(shift + sample.centre))
        up = np.linalg.solve(to_fixed, fullest[1][2])[:3, :3] @ seen
    if floor_m is not None and up is not None:
        floor_m -= float(to_target[:3, 3] @ to_target[:3, :3] @ up)
    parts = [moved(cloud.xyz, np.linalg.solve(to_fixed, own[2])) for cloud, own in usable[1:]]
    colours = [cloud.rgb for cloud in clouds if cloud.rgb is not None]
    rgb = np.concatenate(colours) if len(colours) == len(clouds) else None
    return Placed(Cloud(np.concatenate([first.xyz, *parts]), rgb), up, floor_m, to_target, to_fixed)


def _transform(look_up: LookUp | None, frame: str, view: View) -> Array | None:
    if not frame:
        return None
    target, source = frame.lstrip("/"), view.frame.lstrip("/")  # ROS 1 allowed that slash.
    if target == source:
        return np.eye(4)
    if look_up is None:
        raise MissingTransformError(target, source, view.stamp_ns, "only bags and topics have TF")
    return look_up(target, source, view.stamp_ns)


def _crop(cloud: Cloud, mounting: Mounting, to_body: Array | None) -> None:
    if mounting.min_range_m or mounting.max_range_m or any(mounting.body_box):
        cloud.num_valid = crop(
            cloud.xyz,
            float(mounting.min_range_m),
            float(mounting.max_range_m or np.inf),
            np.eye(4) if to_body is None else to_body,
            np.array(mounting.body_box, float).reshape(2, 3),
        )
