"""Rows that are sorted into numbered groups."""

import numpy as np
from numba import prange

from pc_perception.compute.arrays import Array
from pc_perception.compute.jit import kernel, parallel_kernel


@kernel
def group_sums(values: Array, group_of: Array, groups: int) -> Array:
    """Map (rows, columns) to (groups, columns) float64."""
    sums = np.zeros((groups, values.shape[1]))
    for row in range(len(values)):
        for column in range(values.shape[1]):
            sums[group_of[row], column] += values[row, column]
    return sums


@kernel
def group_maxima(values: Array, group_of: Array, groups: int) -> Array:
    maxima = np.full((groups, values.shape[1]), -np.inf)
    for row in range(len(values)):
        for column in range(values.shape[1]):
            maxima[group_of[row], column] = max(maxima[group_of[row], column], values[row, column])
    return maxima


@parallel_kernel
def by_row(values: Array, group_of: Array) -> Array:
    """`values[group_of]`, where -1 is the last value. NumPy would first widen every index."""
    result = np.empty(len(group_of), values.dtype)
    for row in prange(len(group_of)):
        result[row] = values[group_of[row]]
    return result


def group_rows(group_of: Array, groups: int) -> list[Array]:
    """Return each group's rows in order. A row whose group is -1 is in none."""
    rows, starts = _sorted_rows(group_of, groups)
    return [rows[starts[group] : starts[group + 1]] for group in range(groups)]


@kernel
def _sorted_rows(group_of: Array, groups: int) -> tuple[Array, Array]:
    starts = np.zeros(groups + 2, np.int64)
    for group in group_of:
        starts[group + 2] += group >= 0
    starts = starts.cumsum()
    rows = np.empty(starts[-1], np.int64)
    for row in range(len(group_of)):
        if group_of[row] >= 0:
            rows[starts[group_of[row] + 1]] = row
            starts[group_of[row] + 1] += 1
    return rows, starts
