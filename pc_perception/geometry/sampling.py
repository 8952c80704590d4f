"""Voxel-downsample a cloud to N points, finding the voxel size from the cloud."""

import functools
from dataclasses import dataclass

import numpy as np

from pc_perception.compute.arrays import Array
from pc_perception.compute.jit import kernel
from pc_perception.geometry.voxels import group_by_voxel, scramble, voxel_centroids

# The size is searched on this many points per sample, whatever the sensor's resolution.
_PROBE_PER_SAMPLE = 6
_SMALLEST_VOXEL_M = 1e-3
_STRAY_COMPANY = 2  # A point is a stray if its wide surroundings hold no more points than this.


@dataclass(frozen=True)
class VoxelSample:
    """The occupied voxels of a cloud, and the ones that were chosen as its samples."""

    centre: Array  # (3,) float32: the middle of the cloud
    radius_m: float  # half of the points lie within this of the centre
    voxel_size_m: float
    voxel_of: Array  # (points,): each point's voxel, -1 where invalid
    centroids: Array  # (voxels, 3) float32, relative to `centre`
    populations: Array  # (voxels,): points in each
    chosen: Array  # (samples,): distinct voxels, in the order that `sample_voxels` describes

    @functools.cached_property
    def xyz(self) -> Array:
        """(samples, 3) float32, relative to `centre`."""
        return self.centroids.take(self.chosen, axis=0)


def sample_voxels(xyz: Array, num_points: int) -> VoxelSample:
    """Choose `num_points` voxels, or all of them if the cloud has fewer distinct points.

    `xyz` is (points, 3) float32 with NaN rows where invalid, and at least one valid row.
    Samples are ordered so that every prefix covers the cloud evenly: pooling keeps a prefix.
    """
    rows = _probe_rows(xyz, _jitter(_PROBE_PER_SAMPLE * num_points))
    probe = xyz.take(rows, axis=0)
    centre, radius = _middle(probe)
    sociable = _has_company(probe, centre, radius)
    if num_points < np.count_nonzero(sociable) < len(rows):
        rows, probe = rows[sociable], probe.compress(sociable, axis=0)
    size = _search_size(probe, centre, radius, num_points)
    voxel_of, keys = group_by_voxel(xyz, centre, size, 2 * num_points)
    centroids, populations = voxel_centroids(xyz, centre, voxel_of, len(keys))

    luck = scramble(keys)
    chosen = np.arange(len(keys))
    if len(keys) > num_points:
        # Among lone points, those that the probe vouches for beat strays.
        vouched = np.zeros(len(keys), bool)
        vouched[voxel_of.take(rows)] = True
        merit = populations + luck + _STRAY_COMPANY * vouched
        chosen = np.sort(np.argpartition(-merit, num_points - 1)[:num_points])
    order = _coarse_to_fine(centroids.take(chosen, axis=0), size, luck[chosen])
    return VoxelSample(centre, radius, size, voxel_of, centroids, populations, chosen[order])


@functools.lru_cache(maxsize=8)
def _jitter(count: int) -> Array:
    # A plain stride would fall on a few columns of an image, or a few rings of a lidar.
    return scramble(np.arange(count))


@kernel
def _probe_rows(xyz: Array, jitter: Array) -> Array:
    """Take one valid row from each of len(jitter) equal runs of them."""
    valid = np.empty(len(xyz) + 1, np.uint32)
    count = 0
    for row in range(len(xyz)):
        valid[np.uint32(count)] = row
        count += xyz[row, 0] == xyz[row, 0]
    rows = np.empty(min(count, len(jitter)), np.int64)
    run = count / len(rows)
    for pick in range(len(rows)):
        first = int(pick * run)
        rows[pick] = valid[first + int(jitter[pick] * (int((pick + 1) * run) - first))]
    return rows


def _middle(points: Array) -> tuple[Array, float]:
    """Return the median point and the median distance from it."""
    few = points[:: max(len(points) // 512, 1)]
    half = len(few) // 2
    centre = np.sort(few, axis=0)[half]
    radius = np.sort(np.linalg.norm(few - centre, axis=1))[half]
    return centre, max(float(radius), _SMALLEST_VOXEL_M)


def _has_company(probe: Array, centre: Array, radius: float) -> Array:
    cell_of, _ = group_by_voxel(probe, centre, radius / 2, 1024)
    return (np.bincount(cell_of) > _STRAY_COMPANY).take(cell_of)


def _search_size(probe: Array, centre: Array, radius: float, num_points: int) -> float:
    """Find a size at which the probe fills just over `num_points` voxels."""
    if len(probe) <= num_points:
        return _SMALLEST_VOXEL_M
    small_enough, too_large = 0.0, np.inf
    size = 3.5 * radius / np.sqrt(num_points)
    for attempt in range(16):
        size = max(size, _SMALLEST_VOXEL_M)
        filled = len(group_by_voxel(probe, centre, size, 2 * num_points)[1]) / num_points
        if 1 <= filled <= 1.08 or (filled < 1 and size == _SMALLEST_VOXEL_M):
            return size
        small_enough, too_large = (small_enough, size) if filled < 1 else (size, too_large)
        # On surfaces the count falls a little slower than the square of the size. Where that
        # guess keeps failing, the steps grow, and bisection catches any overshoot.
        size *= (filled / 1.04) ** (0.65 * 2 ** max(attempt - 2, 0))
        if not small_enough < size < too_large:
            size = np.sqrt(small_enough * too_large)
    return max(small_enough, _SMALLEST_VOXEL_M)


def _coarse_to_fine(xyz: Array, size: float, luck: Array) -> Array:
    """Order points so that the most central one of each ever larger cell comes ever earlier."""
    origin = np.zeros(3, np.float32)
    rank = luck.copy()
    survivors = np.arange(len(xyz))
    while len(survivors) > 32 and size < 1e9:
        size *= 1.5
        cell_of, keys = group_by_voxel(xyz, origin, size, len(xyz))
        central = _most_central(xyz, cell_of, voxel_centroids(xyz, origin, cell_of, len(keys))[0])
        xyz, survivors = xyz.take(central, axis=0), survivors[central]
        rank[survivors] -= 1
    return np.argsort(rank)


@kernel
def _most_central(xyz: Array, cell_of: Array, centroids: Array) -> Array:
    best = np.full(len(centroids), np.inf)
    central = np.zeros(len(centroids), np.int64)
    for row in range(len(xyz)):
        cell = cell_of[row]
        distance = 0.0
        for axis in range(3):
            distance += (xyz[row, axis] - centroids[cell, axis]) ** 2
        # Two points are equally far from their centroid; rounding must not pick the winner.
        if distance < 0.9 * best[cell]:
            best[cell], central[cell] = distance, row
    return central
