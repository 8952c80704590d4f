"""Label the parts of one object."""

import numpy as np

from pc_perception.cloud.cloud import INVALID_LABEL, Cloud
from pc_perception.compute.arrays import Array
from pc_perception.geometry.neighbours import nearest_neighbours
from pc_perception.pipelines.results import LabelledPoints, Segmentation, best
from pc_perception.pipelines.runner import Runner
from pc_perception.pipelines.shape_inputs import Shape, one_hot


def label_parts(runner: Runner, cloud: Cloud, up: Array, category: str) -> Segmentation:
    local, shift = cloud.local()
    valid = cloud.valid
    shape = Shape.of(runner.card, local[valid], up, runner.num_points)
    scores = runner.run_one([shape.features, one_hot(runner.card, category)])
    scores = (scores + np.float32(1e-30)) * runner.card.parts_of(category)
    found = best(scores / scores.sum(1, keepdims=True))

    labels = np.full(len(cloud), INVALID_LABEL, np.uint8)
    confidence = np.zeros(len(cloud), np.float32)
    nearest = nearest_neighbours(shape.xyz, 1, local[valid])[:, 0]
    labels[valid], confidence[valid] = (part[nearest] for part in found)
    sampled = LabelledPoints(np.asarray(shape.xyz + shift, cloud.xyz.dtype), *found)
    return Segmentation(cloud.xyz, labels, confidence, sampled, up, None)
