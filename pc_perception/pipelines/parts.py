"""Label the parts of objects."""

from collections.abc import Sequence

import numpy as np

from pc_perception.cloud.cloud import INVALID_LABEL, Cloud
from pc_perception.compute.arrays import Array
from pc_perception.geometry.groups import by_row
from pc_perception.models.card import Card
from pc_perception.pipelines.results import LabelledPoints, Segmentation, best
from pc_perception.pipelines.runner import Runner
from pc_perception.pipelines.shape_inputs import Shape, one_hot, thinned

_SHAPENET_NAMES = {"cup": "mug", "desk": "table", "stool": "chair"}


def part_category(card: Card, name: str) -> str | None:
    """The part model's category for a classifier's class, if it has one."""
    return next((own for own in (name, _SHAPENET_NAMES.get(name)) if own in card.categories), None)


def parts_of_shapes(
    runner: Runner, shapes: Sequence[Shape], categories: Sequence[str]
) -> list[tuple[Array, Array]]:
    """Return each shape's labels, which are parts of its category, and their confidence."""
    if not shapes:
        return []
    card = runner.card
    features = np.stack([shape.features for shape in shapes])
    scores = runner.run_batch([features, np.stack([one_hot(card, own) for own in categories])])
    scores = (scores + np.float32(1e-30)) * np.stack([card.parts_of(own) for own in categories])[
        :, None
    ]
    return [best(own / own.sum(1, keepdims=True)) for own in scores]


def label_parts(runner: Runner, cloud: Cloud, up: Array, category: str) -> Segmentation:
    local, shift = cloud.local()
    few = thinned(local, np.flatnonzero(cloud.valid), runner.num_points)
    shape = Shape.of(runner.card, few, up, runner.num_points)
    (found,) = parts_of_shapes(runner, [shape], [category])
    nearest = shape.nearest(local)
    labels = by_row(np.append(found[0], np.uint8(INVALID_LABEL)), nearest)
    confidence = by_row(np.append(found[1], np.float32(0)), nearest)
    sampled = LabelledPoints(np.asarray(shape.xyz + shift, cloud.xyz.dtype), *found)
    return Segmentation(cloud.xyz, labels, confidence, sampled, up, None)
