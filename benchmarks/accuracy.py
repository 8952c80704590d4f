"""Score a model on NYU Depth V2 through the public API, with no up vector given."""

import argparse
import dataclasses
import json
from pathlib import Path

import numpy as np
from inputs import DATA

import pc_perception as pp
from pc_perception.models.model_file import Model, load_model, save_model
from pc_perception.training.metrics import Confusion
from pc_perception.training.nyu import load_nyu
from pc_perception.training.simulator.sensor import Sensor
from pc_perception.training.simulator.solids import turn


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("split", choices=("validation", "test"))
    parser.add_argument("--model", default="indoor")
    parser.add_argument("-k", type=int)
    parser.add_argument("--num-points", type=int)
    parser.add_argument("--roll", type=float, default=0, help="turn the camera, in degrees")
    parser.add_argument("--noisy", action="store_true", help="add a Kinect's noise and holes")
    parser.add_argument("--record", type=Path, help="write the model here, with these scores")
    options = parser.parse_args()
    if not DATA:
        parser.error("set PC_PERCEPTION_DATA to the folder that holds nyuv2/")

    segmenter = pp.Segmenter(options.model, options.k, options.num_points)
    roll, random = turn(np.radians(options.roll)).astype(np.float32), np.random.default_rng(0)
    confusions, errors = {"colour": Confusion(), "no_colour": Confusion()}, []
    for exact in load_nyu(DATA / "nyuv2", options.split):
        frame = Sensor().observe(exact, random) if options.noisy else exact
        cloud = frame.cloud()
        truth = np.where(cloud.valid, frame.labels.ravel(), 255) if options.noisy else frame.labels
        for confusion, rgb in zip(confusions.values(), (cloud.rgb, None), strict=True):
            result = segmenter(pp.Cloud(cloud.xyz @ roll.T, rgb))
            confusion.add(truth, result.labels)
        errors.append(np.degrees(np.arccos(min(result.up @ roll @ frame.up, 1))))

    scores = {"data": f"NYU Depth V2, {len(errors)} {options.split} frames, 13 classes"}
    for name, confusion in confusions.items():
        merged = confusion.merged()
        iou = confusion.iou() | merged.iou()
        scores[name] = {
            "miou": round(merged.mean_iou(), 1),
            "accuracy": round(merged.accuracy(), 1),
            "iou": {name: round(value) for name, value in iou.items()},
        }
    print(json.dumps(scores))
    wrong = np.mean(np.array(errors) > 15)
    print(f"up: median error {np.median(errors):.1f} degrees; over 15 in {wrong:.1%} of frames")
    if options.record:
        model = load_model(options.model)
        card = dataclasses.replace(model.card, accuracy=scores)
        save_model(Model(card, model.network), options.record)


if __name__ == "__main__":
    main()
