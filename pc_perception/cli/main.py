"""Parse the command line. Each command imports what it needs, so that `--help` is instant."""

import argparse
import logging
import sys
from collections.abc import Sequence

from pc_perception.cli import bench, classify, doctor, engine, evaluate, models, segment, train
from pc_perception.compute.process import tune_process


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="pc-perception", description="Label point clouds.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for group in (segment, classify, train, evaluate, models, engine, bench, doctor):
        group.add_to(commands)
    options = parser.parse_args(arguments)
    tune_process()
    logging.basicConfig(format="%(message)s")
    try:
        options.run(options)
    except (ValueError, OSError, RuntimeError) as error:
        print(f"pc-perception: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0
