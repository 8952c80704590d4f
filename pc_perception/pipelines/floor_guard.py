"""A robot drives over what is called floor, so nothing well above the floor may be."""

import numpy as np
from numba import prange

from pc_perception.compute.arrays import Array
from pc_perception.compute.jit import parallel_kernel
from pc_perception.geometry.floor import floor_plane
from pc_perception.pipelines.results import LabelledPoints, best

FLOOR = "floor"
SURE = 0.6
_HIGHEST_M = 0.07  # The rest of 10 cm is for the plane's own error.


def fitted_floor(sampled: LabelledPoints, floor: int, up: Array, level_m: float) -> Array:
    """The `floor_plane` of the samples that surely have this label."""
    sure = np.flatnonzero((sampled.labels == floor) & (sampled.confidence >= SURE))
    return floor_plane(sampled.xyz.take(sure, axis=0), up, level_m)


class FloorGuard:
    def __init__(
        self, sampled: LabelledPoints, scores: Array, floor: int, up: Array, level_m: float
    ) -> None:
        self._floor, self._plane = floor, fitted_floor(sampled, floor, up, level_m)
        rows = np.flatnonzero(sampled.labels == floor)
        # The last row is for strays, which have no sample.
        others = np.pad(scores.take(rows, axis=0), ((0, 1), (0, 0)))
        others[-1] = others.sum(0) / len(scores) ** 2
        others[:, floor] = -1
        self._row_of = np.full(len(scores) + 1, len(rows), np.int32)
        self._row_of[rows] = np.arange(len(rows))
        self._runners_up = best(others)

    def apply(self, points: LabelledPoints, centre: Array, sample_of: Array) -> None:
        """Give each point that is too high its sample's next class, and -1 for that sample.

        `centre` is where the samples' origin lies among the points.
        """
        plane = np.append(self._plane[:3], self._plane[3] - self._plane[:3] @ centre)
        found = (points.xyz, points.labels, points.confidence, sample_of)
        _relabel(*found, self._floor, plane, self._row_of, *self._runners_up)


@parallel_kernel
def _relabel(
    xyz: Array,
    labels: Array,
    confidence: Array,
    sample_of: Array,
    floor: int,
    plane: Array,
    row_of: Array,
    next_labels: Array,
    next_confidence: Array,
) -> None:
    for point in prange(len(xyz)):
        if labels[point] == floor:
            x, y, z = xyz[point, 0], xyz[point, 1], xyz[point, 2]
            if plane[0] * x + plane[1] * y + plane[2] * z + plane[3] > _HIGHEST_M:
                row = row_of[sample_of[point]]
                labels[point], confidence[point] = next_labels[row], next_confidence[row]
                sample_of[point] = -1
