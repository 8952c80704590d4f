"""The NYU Depth V2 frames, in the layout that docs/training.md describes."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from pc_perception.cloud.camera import Camera
from pc_perception.cloud.cloud import INVALID_LABEL
from pc_perception.compute.arrays import Array
from pc_perception.training.frames import INDOOR_CLASSES, SCORED_AS, Frame

_USUAL_CAMERA_HEIGHT_M = 1.35


def load_nyu(folder: Path, split: str) -> list[Frame]:
    """Load "test", or a part of the official training split: "train" or "validation"."""
    info = json.loads((folder / "dataset.json").read_text())
    names = info["splits"]["test" if split == "test" else "train"]
    if split != "test":
        # Neighbouring frames show the same room, so whole runs of them are held out.
        held_out = {"train": False, "validation": True}[split]
        names = [name for row, name in enumerate(names) if (row // 6 % 12 == 5) == held_out]
    lookup = _label_lookup(info)
    return [_load_frame(folder, name, info, lookup) for name in names]


def _label_lookup(info: dict[str, Any]) -> Array:
    lookup = np.full(256, INVALID_LABEL, np.uint8)
    for label, name in enumerate(info["classes_40"]):
        merged = name if name in SCORED_AS else info["classes_13"][info["class_40_to_13"][label]]
        if merged in INDOOR_CLASSES:
            lookup[label] = INDOOR_CLASSES.index(merged)
    return lookup


def _load_frame(folder: Path, name: str, info: dict[str, Any], lookup: Array) -> Frame:
    intrinsics = dict(info["camera"])
    depth_unit_m = np.float32(intrinsics.pop("depth_unit_m"))
    camera = Camera(**intrinsics)
    depth_m = np.asarray(Image.open(folder / "depth" / f"{name}.png"), np.float32) * depth_unit_m
    rgb = np.array(Image.open(folder / "color" / f"{name}.jpg"))
    labels = lookup[np.asarray(Image.open(folder / "label" / f"{name}.png"))]
    up = np.array(info["up"][name]) / np.linalg.norm(info["up"][name])
    floor = camera.unproject(depth_m)[(labels == INDOOR_CLASSES.index("floor")) & (depth_m > 0)]
    height_m = -float(np.median(floor @ up)) if len(floor) > 200 else _USUAL_CAMERA_HEIGHT_M
    return Frame(camera, depth_m, rgb, labels, up, height_m)
