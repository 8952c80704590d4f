"""`pc-perception export` and `pc-perception build`."""

import argparse
import json
from pathlib import Path
from typing import Any

from pc_perception import settings
from pc_perception.cli.options import add_command, add_model, refuse_to_overwrite
from pc_perception.compute.files import atomically


def add_to(commands: Any) -> None:
    for name, summary in (
        ("export", "Write a model's network as an ONNX graph."),
        ("build", "Write a model's network as a TensorRT engine."),
    ):
        parser = add_command(commands, name, summary)
        parser.add_argument("-o", "--output", type=Path, required=True, help="The file to write.")
        add_model(parser, settings.DEFAULT_MODEL)
        parser.set_defaults(run=_run, as_engine=name == "build")


def _run(options: argparse.Namespace) -> None:
    from pc_perception.backends.onnx_export import export_onnx
    from pc_perception.backends.tensorrt_build import build_engine
    from pc_perception.models.catalogue import load_model

    refuse_to_overwrite(options.output, Path(options.model).expanduser())
    model = load_model(options.model)
    num_points, k = model.card.sizes(options.num_points, options.k)
    graph = export_onnx(model, num_points, k)
    with atomically(options.output) as draft:
        size = draft.write_bytes(build_engine(graph) if options.as_engine else graph)
    if options.json:
        print(
            json.dumps(
                {"output": str(options.output), "bytes": size, "num_points": num_points, "k": k}
            )
        )
    else:
        print(f"wrote {options.output} ({size / 1e6:.1f} MB) for N = {num_points} and K = {k}")
