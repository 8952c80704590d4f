"""Build outgoing messages."""

import array
from collections.abc import Sequence
from typing import Any

import numpy as np
from sensor_msgs.msg import PointCloud2, PointField
from vision_msgs.msg import LabelInfo, ObjectHypothesis, VisionClass

from pc_perception.cloud.fields import LABELLED_POINT, labelled_records
from pc_perception.cloud.pointcloud2 import describe
from pc_perception.compute.arrays import Array

_HYPOTHESES = 5


def blank_cloud(dtype: np.dtype[Any], height: int, width: int) -> tuple[PointCloud2, Array]:
    """Return a message, and its data as records to fill in."""
    message = PointCloud2(
        height=height,
        width=width,
        fields=[PointField(**field) for field in describe(dtype)],
        point_step=dtype.itemsize,
        row_step=dtype.itemsize * width,
    )
    # Any other type is checked and converted byte by byte.
    message.data = array.array("B", [0]) * (height * message.row_step)
    return message, np.frombuffer(message.data, dtype)


class LabelledClouds:
    """Makes one topic's messages. Each overwrites the last, which `publish` has copied by then."""

    def __init__(self, palette: Array) -> None:
        self._palette = palette
        self._message, self._records = blank_cloud(LABELLED_POINT, 0, 0)

    def __call__(self, header: Any, shape: tuple[int, int], points: Any) -> PointCloud2:
        """`points` has `xyz`, `labels` and `confidence`, as a Segmenter's result does."""
        if shape != (self._message.height, self._message.width):
            self._message, self._records = blank_cloud(LABELLED_POINT, *shape)
        labelled_records(points.xyz, points.labels, points.confidence, self._palette, self._records)
        self._message.header = header
        self._message.is_dense = bool(points.labels.max(initial=0) < len(self._palette))
        return self._message


def label_info(classes: Sequence[str]) -> LabelInfo:
    return LabelInfo(
        class_map=[
            VisionClass(class_id=label, class_name=name) for label, name in enumerate(classes)
        ]
    )


def hypotheses(classes: Sequence[str], scores: Array) -> list[ObjectHypothesis]:
    """The likeliest classes by name, best first."""
    return [
        ObjectHypothesis(class_id=classes[label], score=float(scores[label]))
        for label in np.argsort(-scores)[:_HYPOTHESES]
    ]
