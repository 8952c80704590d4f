"""`edge_mlp` for inference. A point's edges stay in the first-level cache, and their sums in
registers, which no matrix library can offer."""

from typing import Any

import numpy as np
from numba import prange

from pc_perception.compute.arrays import Array
from pc_perception.compute.jit import inlined, parallel_kernel
from pc_perception.compute.simd import (
    HAS_WIDE_REGISTERS,
    LANES,
    load,
    maximum,
    number,
    splat,
    store,
)

_EDGES = 5  # At once. With one vector each, their sums fit the registers of AVX2 and of NEON.
_POINTS_A_TASK = 16


@inlined
def _added(sums: Any, hidden: Array, at: int, weight: Any) -> Any:
    channels = hidden.shape[1]
    return (
        sums[0] + splat(number(hidden, at)) * weight,
        sums[1] + splat(number(hidden, at + channels)) * weight,
        sums[2] + splat(number(hidden, at + 2 * channels)) * weight,
        sums[3] + splat(number(hidden, at + 3 * channels)) * weight,
        sums[4] + splat(number(hidden, at + 4 * channels)) * weight,
    )


@inlined
def _largest_of(sums: Any, best: Any) -> Any:
    pairs = maximum(maximum(sums[0], sums[1]), maximum(sums[2], sums[3]))
    return maximum(pairs, maximum(sums[4], best))


@inlined
def activate_edge(
    neighbours: Array, centres: Array, source: int, point: int, leak: float, hidden: Array, row: int
) -> None:
    """Write the first layer's output on one edge to a row of `hidden`."""
    channels = hidden.shape[1]
    for channel in range(0, channels, LANES):
        edge = load(centres, point * channels + channel)
        edge += load(neighbours, source * channels + channel)
        store(hidden, row * channels + channel, maximum(edge, edge * splat(leak)))


@parallel_kernel
def largest_outputs(
    neighbours: Array, centres: Array, rows: Array, weight: Array, leak: float, largest: Array
) -> None:
    """`weight` is (channels, outputs), and both are multiples of a vector's lanes."""
    (points, k), (channels, width) = rows.shape, weight.shape
    step = 2 * LANES if HAS_WIDE_REGISTERS and width % (2 * LANES) == 0 else LANES
    for task in prange((points + _POINTS_A_TASK - 1) // _POINTS_A_TASK):
        first = int(np.int64(task)) * _POINTS_A_TASK
        hidden = np.empty((k + -k % _EDGES, channels), np.float32)
        for point in range(first, min(first + _POINTS_A_TASK, points)):
            for slot in range(len(hidden)):  # A repeated edge changes no maximum.
                source = np.int64(rows[point, min(slot, k - 1)])
                activate_edge(neighbours, centres, source, point, leak, hidden, slot)
            for output in range(0, width, step):
                best = best_beside = splat(-np.inf)
                beside = output + step - LANES
                for edge in range(0, len(hidden), _EDGES):
                    zero = splat(0.0)
                    sums = more = (zero, zero, zero, zero, zero)
                    for channel in range(channels):
                        at, row = edge * channels + channel, channel * width
                        sums = _added(sums, hidden, at, load(weight, row + output))
                        if HAS_WIDE_REGISTERS:
                            more = _added(more, hidden, at, load(weight, row + beside))
                    best, best_beside = _largest_of(sums, best), _largest_of(more, best_beside)
                store(largest, point * width + beside, best_beside)
                store(largest, point * width + output, best)
