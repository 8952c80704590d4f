"""What `pc-perception evaluate` does not show: NYU from other cameras, and the error of up."""

import argparse

import numpy as np
from inputs import DATA

import pc_perception as pp
from pc_perception.training.data.nyu import load_nyu
from pc_perception.training.frames import SCORED_AS
from pc_perception.training.metrics import Confusion
from pc_perception.training.simulator.sensor import Sensor
from pc_perception.training.simulator.solids import turn


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("split", choices=("validation", "test"))
    parser.add_argument("--model", default="indoor")
    parser.add_argument("--roll", type=float, default=0, help="turn the camera, in degrees")
    parser.add_argument("--noisy", action="store_true", help="add a Kinect's noise and holes")
    options = parser.parse_args()
    if not DATA:
        parser.error("set PC_PERCEPTION_DATA to the folder that holds nyuv2/")

    segmenter = pp.Segmenter(options.model)
    roll, random = turn(np.radians(options.roll)).astype(np.float32), np.random.default_rng(0)
    confusion, errors = Confusion(segmenter.classes), []
    for exact in load_nyu(DATA / "nyuv2", options.split):
        frame = Sensor().observe(exact, random) if options.noisy else exact
        cloud = frame.cloud()
        result = segmenter(pp.Cloud(cloud.xyz @ roll.T, cloud.rgb))
        confusion.add(frame.labels.ravel()[cloud.valid], result.labels[cloud.valid])
        errors.append(np.degrees(np.arccos(min(result.up @ roll @ frame.up, 1))))

    mean_iou = confusion.merged(SCORED_AS).mean_iou()
    print(f"mIoU with colour, over the pixels that have depth: {mean_iou:.1f}")
    wrong = np.mean(np.array(errors) > 15)
    print(f"up: median error {np.median(errors):.1f} degrees; over 15 in {wrong:.1%} of frames")


if __name__ == "__main__":
    main()
