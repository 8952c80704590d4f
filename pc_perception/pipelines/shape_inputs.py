"""From one object's points to a network's inputs. Training and inference both use this."""

from dataclasses import dataclass

import numpy as np

from pc_perception.compute.arrays import Array
from pc_perception.geometry.fill import filled
from pc_perception.geometry.rotation import AXES, shortest_turn
from pc_perception.geometry.sampling import sample_voxels
from pc_perception.models.card import Card

_BODY_SHARE = 0.98
_STRAY_REACH = 2.0  # A stray lies this many times farther out than that share of the points.


@dataclass(frozen=True)
class Shape:
    features: Array  # (N, 3) float32: upright in the model's axes, in the unit sphere
    xyz: Array  # (N, 3) float32: the same points where they were; fillers come last

    @classmethod
    def of(cls, card: Card, xyz: Array, up: Array, num_points: int) -> "Shape":
        """`xyz` is (points, 3) float32, all valid, in any unit."""
        columns = np.ascontiguousarray(xyz.T)
        middle = np.partition(columns, len(xyz) // 2, axis=1)[:, len(xyz) // 2]
        distances = np.linalg.norm(columns - middle[:, None], axis=0)
        rank = int(_BODY_SHARE * (len(xyz) - 1))
        reach = np.partition(distances, rank)[rank] or np.float32(1)
        sample = sample_voxels(
            (xyz[distances <= _STRAY_REACH * reach] - middle) / reach, num_points
        )
        points, _ = filled(sample.xyz + sample.centre, num_points)

        upright = (points - points.mean(0)) @ shortest_turn(up, AXES[card.up_axis]).T
        radius = np.sqrt(np.einsum("ij,ij->i", upright, upright).max())
        return cls(upright / max(radius, np.float32(1e-6)), points * reach + middle)


def one_hot(card: Card, category: str) -> Array:
    return np.array([name == category for name in card.categories], np.float32)
