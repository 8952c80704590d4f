"""Options that several commands take."""

import argparse
from pathlib import Path

from pc_perception import settings


def add_shared_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", default=settings.DEFAULT_MODEL, help=settings.HELP["model"])
    parser.add_argument("-k", "--k", type=int, help=settings.HELP["k"])
    parser.add_argument("--num-points", type=int, metavar="N", help=settings.HELP["num_points"])
    parser.add_argument("--json", action="store_true", help="Print the result as JSON.")


def refuse_to_overwrite(output: Path, source: Path) -> None:
    if output.exists() and source.exists() and output.samefile(source):
        raise ValueError(f"the output {output} is the input; choose another name")
