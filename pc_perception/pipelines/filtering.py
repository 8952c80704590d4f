"""A light cloud for a costmap or a planner, with chosen classes kept or dropped."""

from collections.abc import Collection, Sequence

import numpy as np
from numba import prange

from pc_perception.compute.arrays import Array
from pc_perception.compute.jit import parallel_kernel
from pc_perception.geometry.voxels import voxelise
from pc_perception.pipelines.results import LabelledPoints, Segmentation

_FLOOR = "floor"
_SURE = 0.6
_HIGHEST_FLOOR_M = 0.03
_STEEPEST_FLOOR = np.tan(np.radians(6))  # About the worst error of up; more is a ramp.


def filtered(
    result: Segmentation,
    classes: Sequence[str],
    keep: Collection[str],
    drop: Collection[str],
    voxel_m: float,
) -> LabelledPoints:
    """One real point of each voxel that holds any wanted point. An empty `keep` keeps all."""
    if result.up is None:
        return result.sampled
    centre = result.sampled.xyz[0]
    # A point goes if its confidence is at least this, by label.
    limits = np.zeros(256, np.float32)
    for label, name in enumerate(classes):
        limits[label] = 0 if keep and name not in keep else _SURE if name in drop else np.inf
    floor = classes.index(_FLOOR) if _FLOOR in drop and (not keep or _FLOOR in keep) else -1
    plane = _floor_plane(result, floor, centre) if floor >= 0 else np.zeros(4)
    xyz = _wanted(result.xyz, result.labels, result.confidence, centre, limits, floor, plane)
    voxels = voxelise(xyz, np.zeros(3, np.float32), voxel_m, 16384)
    rows = np.zeros(len(voxels.keys) + 1, np.int32)
    rows[voxels.voxel_of] = np.arange(len(xyz), dtype=np.int32)
    rows = rows[:-1]
    return LabelledPoints(result.xyz[rows], result.labels[rows], result.confidence[rows])


def _floor_plane(result: Segmentation, floor: int, centre: Array) -> Array:
    """Return (a, b, c, d): a point's height above the floor is a x + b y + c z + d from `centre`.

    A degree's error in up is 7 cm at 4 m, so the plane is fitted to the lowest floor in view.
    """
    assert result.up is not None
    assert result.floor_m is not None
    sampled, level = result.sampled, np.append(result.up, centre @ result.up - result.floor_m)
    sure = (sampled.labels == floor) & (sampled.confidence >= _SURE)
    points = np.column_stack([sampled.xyz[sure] - centre, np.ones(np.count_nonzero(sure))])
    flat = points - np.outer(points[:, :3] @ result.up, np.append(result.up, 0))
    plane = level
    for above_m in (0.08, 0.04, 0.03, 0.02, 0.015):
        near = (points @ plane < above_m) & (points @ level > -0.3)
        if np.count_nonzero(near) < 20:
            return level
        rise = np.linalg.lstsq(flat[near], points[near] @ level, rcond=1e-4)[0]
        plane = level - rise
    return plane if np.linalg.norm(rise[:3]) < _STEEPEST_FLOOR else level


@parallel_kernel
def _wanted(
    xyz: Array,
    labels: Array,
    confidence: Array,
    centre: Array,
    limits: Array,
    floor: int,
    plane: Array,
) -> Array:
    """The points from `centre` as float32, with NaN for those that go."""
    wanted = np.empty((len(xyz), 3), np.float32)
    for row in prange(len(xyz)):
        x, y, z = xyz[row, 0] - centre[0], xyz[row, 1] - centre[1], xyz[row, 2] - centre[2]
        goes = confidence[row] >= limits[labels[row]]
        if labels[row] == floor:  # A robot drives over what is dropped as floor.
            goes &= abs(plane[0] * x + plane[1] * y + plane[2] * z + plane[3]) <= _HIGHEST_FLOOR_M
        wanted[row, 0], wanted[row, 1], wanted[row, 2] = np.nan if goes else x, y, z
    return wanted
