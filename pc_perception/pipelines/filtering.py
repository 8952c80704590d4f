"""A light cloud for a costmap or a planner, with chosen classes kept or dropped."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
from numba import prange

from pc_perception.compute.arrays import Array
from pc_perception.compute.jit import parallel_kernel
from pc_perception.geometry.voxels import voxelise
from pc_perception.pipelines.floor_guard import FLOOR, SURE, fitted_floor
from pc_perception.pipelines.results import LabelledPoints, Segmentation

_HIGHEST_FLOOR_M = 0.03


def filtered(
    result: Segmentation,
    classes: Sequence[str],
    keep: Collection[str],
    drop: Collection[str],
    voxel_m: float,
) -> LabelledPoints:
    """One real point of each voxel that holds any wanted point. An empty `keep` keeps all."""
    if result.up is None or result.floor_m is None:
        return result.sampled
    centre = result.sampled.xyz[0]
    # A point goes if its confidence is at least this, by label.
    limits = np.zeros(256, np.float32)
    for label, name in enumerate(classes):
        limits[label] = 0 if keep and name not in keep else SURE if name in drop else np.inf
    floor = classes.index(FLOOR) if FLOOR in drop and (not keep or FLOOR in keep) else -1
    sampled = replace(result.sampled, xyz=result.sampled.xyz - centre)
    plane = fitted_floor(sampled, floor, result.up, result.floor_m - centre @ result.up)
    xyz = _wanted(result.xyz, result.labels, result.confidence, centre, limits, floor, plane)
    voxels = voxelise(xyz, np.zeros(3, np.float32), voxel_m, 16384)
    rows = np.zeros(len(voxels.keys) + 1, np.int32)
    rows[voxels.voxel_of] = np.arange(len(xyz), dtype=np.int32)
    rows = rows[:-1]
    return LabelledPoints(result.xyz[rows], result.labels[rows], result.confidence[rows])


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
