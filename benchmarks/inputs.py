"""What the benchmarks run on, and how they print."""

import os
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from PIL import Image

import pc_perception as pp
from pc_perception.cloud.camera import Camera
from pc_perception.training.simulator.views import sweep

DATA = Path(folder) if (folder := os.environ.get("PC_PERCEPTION_DATA")) else None


def data_folder() -> Path:
    return DATA or sys.exit("set PC_PERCEPTION_DATA to the folder of data sets")


def table(titles: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    """Print Markdown, each row as soon as it is known."""
    print(f"\n| {' | '.join(titles)} |\n" + "|---" * len(titles) + "|")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)


def tum_desk(sensors: Path) -> pp.Cloud:
    depth_m = np.asarray(Image.open(sensors / "tum_desk_depth.png"), np.float32) / 5000
    rgb = np.asarray(Image.open(sensors / "tum_desk_color.jpg").convert("RGB"))
    return pp.Cloud(Camera(640, 480, 525, 525, 319.5, 239.5).unproject(depth_m), rgb)


def frames() -> dict[str, pp.Cloud]:
    """Real 640x480 frames if there is data, then simulated ones of 1/16, 1 and 10 times that."""
    clouds = {}
    if DATA:
        clouds = {
            name: pp.read(DATA / f"sensors/{name}.pcd") for name in ("office1", "five_people")
        }
        clouds["tum_desk"] = tum_desk(DATA / "sensors")
    for width in (160, 640, 2024):
        clouds[f"simulated {width}x{width * 3 // 4}"] = sweep(7, 1, width)[0].cloud()
    return clouds
