"""What the pipelines return."""

from dataclasses import dataclass

import numpy as np

from pc_perception.compute.arrays import Array


@dataclass(frozen=True)
class LabelledPoints:
    xyz: Array  # (n, 3), in the cloud's frame
    labels: Array  # (n,) uint8 into `Segmenter.classes`; 255 where the point is invalid
    confidence: Array  # (n,) float32 in 0..1; 0 where the point is invalid


@dataclass(frozen=True)
class Segmentation(LabelledPoints):
    """One row for each input point, and what the labels were found from."""

    sampled: LabelledPoints  # up to N of the points that the network saw
    up: Array | None  # None if the cloud has no valid point
    floor_m: float | None  # along `up`, from the origin; the lowest level if no floor is in view


@dataclass(frozen=True)
class Classification:
    name: str
    scores: Array  # (classes,) float32, which sum to one


def best(scores: Array) -> tuple[Array, Array]:
    """Map (points, classes) scores to labels and their confidence."""
    labels = scores.argmax(1)
    return labels.astype(np.uint8), scores[np.arange(len(labels)), labels]
