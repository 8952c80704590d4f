"""Voxels that grow with range, so that a near mug and a far sofa get about as many each."""

from typing import NamedTuple

import numpy as np
from numba import prange

from pc_perception.compute.arrays import Array
from pc_perception.compute.jit import parallel_kernel
from pc_perception.geometry.voxels import voxelise

_FINEST_ANGLE = 0.0095  # A voxel's size over its range: 5 pixels of a Kinect.
_NEAREST_M = 0.4
_SHELLS = 32
_SHELL_SPACING = 4.0
# Each shell of ranges is shrunk to about one metre, and moved along x to a place of its own.
_SHELL_RANGES_M = (_NEAREST_M * 2 ** (np.arange(_SHELLS) / 2 + 0.25)).astype(np.float32)


class RangeSample(NamedTuple):
    xyz: Array  # (samples, 3) float32, relative to the viewpoint
    sizes_m: Array  # (samples,): of each one's voxel
    sample_of: Array  # (points,) int32, -1 where invalid
    populations: Array  # (samples,)


def sample_by_range(xyz: Array, viewpoint: Array, most: int) -> RangeSample:
    """`xyz` is (points, 3) float32 with NaN rows where invalid."""
    shrunk = _shrink(xyz, viewpoint.astype(np.float32), _SHELL_RANGES_M)
    angle, origin = _FINEST_ANGLE, np.zeros(3, np.float32)
    while len((voxels := voxelise(shrunk, origin, angle, 2 * most)).keys) > most:
        angle *= 1.05 * np.sqrt(len(voxels.keys) / most)
    centroids = voxels.centroids
    shells = np.rint(centroids[:, 0] / _SHELL_SPACING).astype(int).clip(0, _SHELLS - 1)
    centroids[:, 0] -= shells * _SHELL_SPACING
    ranges_m = _SHELL_RANGES_M[shells]
    return RangeSample(
        centroids * ranges_m[:, None],
        ranges_m * np.float32(angle),
        voxels.voxel_of,
        voxels.populations,
    )


@parallel_kernel
def _shrink(xyz: Array, viewpoint: Array, ranges_m: Array) -> Array:
    shrunk = np.empty_like(xyz)
    for row in prange(len(xyz)):
        x, y, z = xyz[row, 0] - viewpoint[0], xyz[row, 1] - viewpoint[1], xyz[row, 2] - viewpoint[2]
        # The exponent of the squared range counts steps of root two in the range.
        squared = np.float32((x * x + y * y + z * z) * np.float32(1 / _NEAREST_M**2))
        shell = min(max((int(squared.view(np.int32)) >> 23) - 127, 0), _SHELLS - 1)
        scale = np.float32(1) / ranges_m[shell]
        shrunk[row, 0] = x * scale + np.float32(shell * _SHELL_SPACING)
        shrunk[row, 1], shrunk[row, 2] = y * scale, z * scale
    return shrunk
