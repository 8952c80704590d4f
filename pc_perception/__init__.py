"""Point-cloud segmentation for ROS 2. Importing this loads neither ROS nor torch."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pc_perception.cloud.cloud import INVALID_LABEL, Cloud
    from pc_perception.cloud.files import read
    from pc_perception.geometry.ground import GroundTracker
    from pc_perception.pipelines.segmenter import Segmentation, Segmenter

__all__ = ["INVALID_LABEL", "Cloud", "GroundTracker", "Segmentation", "Segmenter", "read"]

_HOMES = {
    "INVALID_LABEL": "cloud.cloud",
    "Cloud": "cloud.cloud",
    "GroundTracker": "geometry.ground",
    "Segmentation": "pipelines.segmenter",
    "Segmenter": "pipelines.segmenter",
    "read": "cloud.files",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
