"""Neighbour search, in xyz and in feature space. Indices have no gradient."""

import numpy as np
import torch
from numba import prange
from torch import Tensor

from pc_perception.compute.arrays import Array
from pc_perception.compute.jit import parallel_kernel
from pc_perception.compute.simd import LANES, any_less, load, splat
from pc_perception.geometry.neighbours import nearest_neighbours
from pc_perception.geometry.shortlist import insert, new_shortlist
from pc_perception.ops.dispatch import arrays, is_fused
from pc_perception.ops.precision import at_least_fp32
from pc_perception.ops.tiles import in_tiles

_TILE_FLOATS = 2**18  # A tile of distances that stays in the cache.


def knn_xyz(xyz: Tensor, k: int, queries: Tensor | None = None) -> Tensor:
    """Return each point's k nearest, itself first: (batch, points, 3) to (batch, points, k).

    Given (batch, queries, 3), return each query's nearest points instead.
    """
    _check(xyz, k)
    if not is_fused(xyz):
        return _knn_plain(xyz, k, xyz if queries is None else queries)
    askers = [None] * len(xyz) if queries is None else list(*arrays(queries))
    pairs = zip(*arrays(xyz), askers, strict=True)
    return torch.from_numpy(np.stack([nearest_neighbours(cloud, k, own) for cloud, own in pairs]))


def knn_features(features: Tensor, k: int) -> Tensor:
    """As `knn_xyz`, for (batch, points, channels). The fused form never holds points x points."""
    _check(features, k)
    if not is_fused(features):
        return _knn_plain(features, k, features)

    centred, half_norms, _ = _centred(features)
    batch, points, _ = features.shape
    queries = torch.nn.functional.pad(centred, (0, 0, 0, -points % LANES))
    found = torch.empty(batch, queries.shape[1], k, dtype=torch.int32)
    width = max(_TILE_FLOATS // points // LANES, 4) * LANES
    for cloud in range(batch):
        for first in range(0, points, width):
            tile = slice(first, first + width)
            products = centred[cloud] @ queries[cloud, tile].T
            _select(products.numpy(), half_norms[cloud].numpy(), found[cloud, tile].numpy())
    return found[:, :points].contiguous()


def _centred(points: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """|a|^2 - 2ab + |b|^2 loses its digits far from the origin; |a|^2 does not affect a's ranks."""
    middle = points.detach().mean(1, keepdim=True)
    centred = points.detach() - middle
    return centred, centred.square().sum(2, keepdim=True) / 2, middle


def _knn_plain(points: Tensor, k: int, queries: Tensor) -> Tensor:
    centred, half_norms, middle = _centred(at_least_fp32(points))

    def nearest(own: Tensor) -> Tensor:
        distances = half_norms.transpose(1, 2) - own @ centred.transpose(1, 2)
        return distances.topk(k, largest=False).indices.int()

    return in_tiles(nearest, points.shape[1], queries.detach().to(middle.dtype) - middle)


def _check(points: Tensor, k: int) -> None:
    if not 1 <= k <= points.shape[1]:
        raise ValueError(f"k must be from 1 to the number of points ({points.shape[1]}), not {k}")


@parallel_kernel
def _select(products: Array, half_norms: Array, found: Array) -> None:
    candidates, width = products.shape
    k = found.shape[1]
    for group in prange(width // LANES):
        first = np.int64(group) * LANES
        shortlist = new_shortlist(k)
        worst = splat(np.inf)
        for row in range(candidates):
            distance = splat(half_norms[row, 0]) - load(products, row * width + first)
            if any_less(distance, worst):
                worst = insert(shortlist, k, distance, row)
        for lane in range(LANES):
            for slot in range(k):
                found[first + lane, slot] = shortlist[1, slot, lane]
