"""The fused kernel behind EdgeConv, 3D-GCN's convolution and graph pooling.

Each takes, per point and channel, the largest message over its neighbours. They differ in how the
neighbour's value v meets p, the edge's vector times the channel's weights. No tensor of
points x neighbours x channels exists: the backward pass needs only each winner's slot.
"""

from typing import Any

import numpy as np
import torch
from numba import prange
from torch import Tensor

from pc_perception.compute.arrays import Array
from pc_perception.compute.jit import inlined, parallel_kernel
from pc_perception.compute.simd import LANES, load, maximum, splat, store, where_less
from pc_perception.ops.dispatch import arrays

VALUE = 0  # v
SUM = 1  # v + p
GATE = 2  # v * relu(p)

MAX_NEIGHBOURS = 256  # A winner's slot is one byte.

_NO_EDGES = torch.zeros(0, 0, 0, 3)
_NO_WEIGHTS = torch.zeros(3, 0)
_NOTHING = torch.zeros(0, 0, 0)


def edge_max(
    message: int,
    values: Tensor,
    index: Tensor,
    edges: Tensor = _NO_EDGES,
    weights: Tensor = _NO_WEIGHTS,
    added: Tensor | None = None,
) -> Tensor:
    """Return the maxima plus `added`, (batch, points, channels). `edges` get no gradient."""
    channels = values.shape[2]
    _check(message, values, index, edges, weights)
    if channels % LANES:
        values, weights = (
            torch.nn.functional.pad(tensor, (0, -channels % LANES)) for tensor in (values, weights)
        )
        largest = edge_max(message, values, index, edges, weights)[..., :channels]
    elif torch.is_grad_enabled():
        largest = _EdgeMax.apply(message, values, index.int(), edges, weights)
    else:
        return _run_forward(message, values, index.int(), edges, weights, added, False)[0]
    return largest if added is None else largest + added


def _check(message: int, values: Tensor, index: Tensor, edges: Tensor, weights: Tensor) -> None:
    if len(index) != len(values) or not 1 <= index.shape[2] <= MAX_NEIGHBOURS:
        raise ValueError(
            f"index must be ({len(values)}, points, 1 to {MAX_NEIGHBOURS}), "
            f"not {tuple(index.shape)}"
        )
    if message == VALUE:
        return
    if edges.shape != (*index.shape, 3) or weights.shape != (3, values.shape[2]):
        raise ValueError("edges must be (batch, points, k, 3) and their weights (3, channels)")
    if edges.requires_grad:
        raise ValueError("the fused operators have no gradient for edges; use plain_torch()")


def _run_forward(
    message: int,
    values: Tensor,
    index: Tensor,
    edges: Tensor,
    weights: Tensor,
    added: Tensor | None,
    record: bool,
) -> tuple[Tensor, Array]:
    result = torch.empty(*index.shape[:2], values.shape[2])
    winners = np.empty(result.shape if record else (0, 0, 0), np.uint8)
    inputs = arrays(
        values, index, edges, weights, _NOTHING if added is None else added.expand_as(result)
    )
    if _forward(message, *inputs, result.numpy(), winners):
        raise IndexError(f"a neighbour index is outside 0 to {values.shape[1] - 1}")
    return result, winners


class _EdgeMax(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, message: int, *inputs: Tensor) -> Tensor:
        values, index, edges, weights = inputs
        result, context.winners = _run_forward(message, values, index, edges, weights, None, True)
        context.message = message
        context.save_for_backward(*inputs)
        return result

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        values = context.saved_tensors[0]
        to_values = torch.zeros(values.shape)
        to_weights = torch.zeros(len(values), 3, values.shape[2])
        inputs = arrays(*context.saved_tensors, gradients[0])
        _backward(context.message, *inputs, context.winners, to_values.numpy(), to_weights.numpy())
        return None, to_values, None, None, None if context.message == VALUE else to_weights.sum(0)


@inlined
def _three_rows(weights: Array, channel: int, message: int) -> tuple[Any, Any, Any]:
    if message == VALUE:
        return splat(0.0), splat(0.0), splat(0.0)
    width = weights.shape[1]
    return (
        load(weights, channel),
        load(weights, width + channel),
        load(weights, 2 * width + channel),
    )


@inlined
def _edge(edges: Array, cloud: int, point: int, slot: int) -> tuple[Any, Any, Any]:
    return (
        splat(edges[cloud, point, slot, 0]),
        splat(edges[cloud, point, slot, 1]),
        splat(edges[cloud, point, slot, 2]),
    )


@parallel_kernel
def _forward(
    message: int,
    values: Array,
    index: Array,
    edges: Array,
    weights: Array,
    added: Array,
    result: Array,
    winners: Array,
) -> int:
    """Fill `result`, and `winners` unless it is empty. Return the number of bad rows."""
    clouds, points, k = index.shape
    sources, channels = values.shape[1:]
    bad_rows = 0
    for row in prange(clouds * points):
        cloud, point = np.uint32(row) // np.uint32(points), np.uint32(row) % np.uint32(points)
        highest = np.uint32(0)
        for slot in range(k):
            highest = max(highest, np.uint32(index[cloud, point, slot]))
        bad_rows += highest >= sources
        for channel in range(0, channels if highest < sources else 0, LANES):
            wx, wy, wz = _three_rows(weights, channel, message)
            best, winner = splat(-np.inf), splat(0.0)
            for slot in range(k):
                source = np.int64(cloud) * sources + index[cloud, point, slot]
                value = load(values, source * channels + channel)
                if message != VALUE:
                    x, y, z = _edge(edges, cloud, point, slot)
                    along = x * wx + y * wy + z * wz
                    value = value + along if message == SUM else value * maximum(along, splat(0.0))
                if len(winners):
                    winner = where_less(best, value, splat(slot), winner)
                best = maximum(value, best)
            here = np.int64(row) * channels + channel
            store(result, here, best + load(added, here) if len(added) else best)
            if len(winners):
                store(winners, here, winner)
    return bad_rows


@parallel_kernel
def _backward(
    message: int,
    values: Array,
    index: Array,
    edges: Array,
    weights: Array,
    gradient: Array,
    winners: Array,
    to_values: Array,
    to_weights: Array,
) -> None:
    clouds, points, k = index.shape
    sources, channels = values.shape[1:]
    blocks = channels // LANES
    # A task owns one cloud's block of channels, so no two write to the same place.
    for task in prange(clouds * blocks):
        cloud, channel = np.int64(task) // blocks, np.int64(task) % blocks * LANES
        wx, wy, wz = _three_rows(weights, channel, message)
        zero = gx = gy = gz = splat(0.0)
        for point in range(points):
            here = (cloud * points + point) * channels + channel
            incoming, winner = load(gradient, here), load(winners, here)
            for slot in range(k):
                miss = winner - splat(slot)
                won = where_less(miss * miss, splat(0.5), incoming, zero)
                there = (cloud * sources + index[cloud, point, slot]) * channels + channel
                if message != VALUE:
                    x, y, z = _edge(edges, cloud, point, slot)
                    to_along = won
                    if message == GATE:
                        along = x * wx + y * wy + z * wz
                        to_along = where_less(zero, along, won * load(values, there), zero)
                        won = won * maximum(along, zero)
                    gx, gy, gz = gx + to_along * x, gy + to_along * y, gz + to_along * z
                store(to_values, there, load(to_values, there) + won)
        store(to_weights, (cloud * 3 + 0) * channels + channel, gx)
        store(to_weights, (cloud * 3 + 1) * channels + channel, gy)
        store(to_weights, (cloud * 3 + 2) * channels + channel, gz)
