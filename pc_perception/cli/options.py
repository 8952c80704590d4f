"""Options that several commands take."""

import argparse
from pathlib import Path
from typing import Any

import pc_perception as pp
from pc_perception import settings


def add_command(commands: Any, name: str, summary: str) -> argparse.ArgumentParser:
    parser = commands.add_parser(name, help=summary, description=summary)
    parser.add_argument("--json", action="store_true", help="Print the result as JSON.")
    return parser


def add_model(parser: argparse.ArgumentParser, default: str | None) -> None:
    parser.add_argument(
        "--model", default=default, required=not default, help=settings.HELP["model"]
    )
    add_sizes(parser)


def add_sizes(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-k", "--k", type=int, help=settings.HELP["k"])
    parser.add_argument("--num-points", type=int, metavar="N", help=settings.HELP["num_points"])


def add_backend(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--backend", default="auto", choices=settings.BACKENDS, help=settings.HELP["backend"]
    )
    add_precision(parser)


def add_precision(parser: argparse.ArgumentParser, remark: str = "") -> None:
    summary = f"{settings.HELP['precision']} {remark}"
    parser.add_argument("--precision", default="auto", choices=settings.PRECISIONS, help=summary)


def is_classifier(options: argparse.Namespace) -> bool:
    from pc_perception.models.card import CLASSIFICATION
    from pc_perception.models.catalogue import load_card

    return load_card(options.model).task == CLASSIFICATION


def add_detecting(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--mode", default="scene", choices=settings.MODES, help=settings.HELP["mode"]
    )
    parser.add_argument("--part-model", help=settings.HELP["part_model"])


def nodes_pipeline(options: argparse.Namespace) -> Any:
    """The pipeline that a node would run with these options."""
    if is_classifier(options):
        extras = {"part_model": options.part_model, "whole": options.mode == "whole"}
        return pp.Detector(*pipeline_settings(options), **extras)
    return pp.Segmenter(*pipeline_settings(options))


def pipeline_settings(options: argparse.Namespace) -> tuple[Any, ...]:
    """The first arguments of every pipeline."""
    return options.model, options.k, options.num_points, options.backend, options.precision


def add_up(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--up", type=float, nargs=3, metavar=("X", "Y", "Z"), help=settings.HELP["up"]
    )


def refuse_to_overwrite(output: Path, source: Path) -> None:
    if output.exists() and source.exists() and output.samefile(source):
        raise ValueError(f"the output {output} is the input; choose another name")
    if source.is_dir() and source.resolve() in output.resolve().parents:
        raise ValueError(f"the output {output} is inside the input; choose another folder")
