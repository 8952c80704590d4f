"""`pc-perception segment`."""

import argparse
import json
from pathlib import Path
from typing import Any

import pc_perception as pp
from pc_perception import settings
from pc_perception.cli.options import (
    add_backend,
    add_command,
    add_model,
    add_up,
    pipeline_settings,
    refuse_to_overwrite,
)

_OUTPUT_SUFFIXES = (".pcd", ".ply", ".png")


def add_to(commands: Any) -> None:
    parser = add_command(commands, "segment", "Label every point of a PCD or PLY file.")
    parser.add_argument("input", type=Path)
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        action="append",
        default=[],
        help="A labelled .pcd or .ply, or a .png picture, to write. May be repeated.",
    )
    add_model(parser, settings.DEFAULT_MODEL)
    add_backend(parser)
    add_up(parser)
    parser.add_argument("--category", help=settings.HELP["category"])
    parser.add_argument(
        "--floor", type=float, metavar="M", help="The floor's height along up, from the origin."
    )
    parser.set_defaults(run=_run)


def _run(options: argparse.Namespace) -> None:
    from pc_perception.cloud.files import write_labelled
    from pc_perception.cloud.picture import save_picture

    for output in options.output:
        settings.check_choice("an output's ending", output.suffix.lower(), _OUTPUT_SUFFIXES)
        refuse_to_overwrite(output, options.input)
    cloud = pp.read(options.input)
    segmenter = pp.Segmenter(*pipeline_settings(options))
    result = segmenter(cloud, options.up, options.floor, category=options.category)

    palette = segmenter.card.palette
    for output in options.output:
        if output.suffix.lower() == ".png":
            save_picture(output, cloud, result.labels, segmenter.classes, palette, result.up)
        else:
            write_labelled(output, cloud, result.labels, result.confidence, palette)

    counts = {
        name: int((result.labels == label).sum()) for label, name in enumerate(segmenter.classes)
    }
    if options.json:
        report = {
            "points": len(cloud),
            "valid_points": cloud.num_valid,
            "backend": segmenter.backend,
            "up": None if result.up is None else result.up.tolist(),
            "floor_m": result.floor_m,
            "classes": counts,
        }
        print(json.dumps(report))
        return
    print(f"{cloud.num_valid} valid points of {len(cloud)}, labelled on {segmenter.backend}")
    width = max(map(len, counts))
    for name, count in sorted(counts.items(), key=lambda item: -item[1]):
        if count:
            print(f"  {name:<{width}}{count:>9}{count / cloud.num_valid:>8.1%}")
