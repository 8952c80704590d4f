"""`pc-perception segment`."""

import argparse
import json
from pathlib import Path
from typing import Any

import pc_perception as pp
from pc_perception import settings
from pc_perception.cli.options import add_shared_options, refuse_to_overwrite

_OUTPUT_SUFFIXES = (".pcd", ".ply", ".png")


def add_to(commands: Any) -> None:
    summary = "Label every point of a PCD or PLY file."
    parser = commands.add_parser("segment", help=summary, description=summary)
    parser.add_argument("input", type=Path)
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        action="append",
        default=[],
        help="A labelled .pcd or .ply, or a .png picture, to write. May be repeated.",
    )
    add_shared_options(parser)
    parser.add_argument(
        "--backend", default="auto", choices=settings.BACKENDS, help=settings.HELP["backend"]
    )
    parser.add_argument(
        "--up", type=float, nargs=3, metavar=("X", "Y", "Z"), help=settings.HELP["up"]
    )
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
    segmenter = pp.Segmenter(options.model, options.k, options.num_points, options.backend)
    result = segmenter(cloud, options.up, options.floor)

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
    for name, count in sorted(counts.items(), key=lambda item: -item[1]):
        if count:
            print(f"  {name:<12}{count:>9}{count / cloud.num_valid:>8.1%}")
