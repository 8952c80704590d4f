"""`pc-perception classify`."""

import argparse
import json
from pathlib import Path
from typing import Any

import pc_perception as pp
from pc_perception.cli.options import add_backend, add_command, add_model, add_up, pipeline_settings

_SHOWN = 5


def add_to(commands: Any) -> None:
    parser = add_command(commands, "classify", "Name the one object in a PCD or PLY file.")
    parser.add_argument("input", type=Path)
    add_model(parser, None)
    add_backend(parser)
    add_up(parser)
    parser.set_defaults(run=_run)


def _run(options: argparse.Namespace) -> None:
    cloud = pp.read(options.input)
    classifier = pp.Classifier(*pipeline_settings(options))
    result = classifier(cloud, options.up)
    scores = dict(zip(classifier.classes, result.scores.tolist(), strict=True))
    if options.json:
        print(json.dumps({"name": result.name, "backend": classifier.backend, "scores": scores}))
        return
    for name, score in sorted(scores.items(), key=lambda item: -item[1])[:_SHOWN]:
        print(f"{score:>6.1%}  {name}")
