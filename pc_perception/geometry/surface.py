"""A cloud's samples with their neighbours and local shape."""

from dataclasses import dataclass

import numpy as np

from pc_perception.compute.arrays import Array
from pc_perception.geometry.neighbours import nearest_neighbours
from pc_perception.geometry.normals import surface_normals

_FLAT_ROUGHNESS = 0.12


@dataclass(frozen=True)
class Surface:
    xyz: Array  # (samples, 3) float32
    neighbours: Array  # (samples, k) int32, nearest first
    normals: Array  # (samples, 3), of either sign
    roughness: Array  # (samples,)

    @classmethod
    def of(cls, xyz: Array, k: int) -> "Surface":
        neighbours = nearest_neighbours(xyz, k)
        return cls(xyz, neighbours, *surface_normals(xyz, neighbours))

    @property
    def flatness(self) -> Array:
        """(samples,): how far to trust each normal, from 1 on a plane down to 0."""
        return 1 / (1 + np.square(np.square(self.roughness / np.float32(_FLAT_ROUGHNESS))))
