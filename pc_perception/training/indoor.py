"""The recipe of the `indoor` model: `python -m pc_perception.training.indoor --help`."""

import argparse
from pathlib import Path

import torch

from pc_perception.models.card import Card
from pc_perception.models.model_file import Model, load_model
from pc_perception.pipelines.scene_inputs import FEATURES
from pc_perception.training.batches import SceneBatches
from pc_perception.training.frames import INDOOR_CLASSES, INDOOR_COLOURS
from pc_perception.training.loop import Schedule, train
from pc_perception.training.nyu import load_nyu
from pc_perception.training.simulator.views import simulated_frames

CARD = Card(
    architecture="scene_unet",
    options={
        "widths": [32, 80, 144, 208],
        "encoder": [["edge"], ["edge", "gcn"], ["edge", "gcn", "edge"], ["gcn", "edge"]],
        "decoder": [["edge"], ["gcn"], ["edge"], []],
    },
    task="scene_segmentation",
    classes=list(INDOOR_CLASSES),
    colours=[list(colour) for colour in INDOOR_COLOURS.values()],
    features=list(FEATURES),
    up_axis="z",
    normalisation="metres; levelled, turned to the walls, and with heights above the floor",
    num_points=4096,
    k=16,
    pooled_sizes=[1024, 256, 64],
    training_data=(
        "729 training frames of NYU Depth V2 (Silberman, Hoiem, Kohli and Fergus, ECCV 2012), "
        "and rooms from this package's simulator"
    ),
    terms="Weights: Apache-2.0. NYU Depth V2 is a research data set; check its terms for your use.",
)


def main() -> None:
    parser = argparse.ArgumentParser(description="Train the indoor model. Run it again to resume.")
    parser.add_argument("nyu", type=Path, help="folder of the NYU frames")
    parser.add_argument("output", type=Path, help="model file to write")
    parser.add_argument("--steps", type=int, default=14000)
    parser.add_argument("--learning-rate", type=float, default=Schedule.learning_rate)
    parser.add_argument("--simulated-frames", type=int, default=4000)
    parser.add_argument("--start-from", metavar="MODEL", help="take the first weights from a model")
    arguments = parser.parse_args()

    schedule = Schedule(arguments.steps, learning_rate=arguments.learning_rate)
    torch.manual_seed(schedule.seed)
    model = Model.untrained(CARD)
    if arguments.start_from:
        model.network.load_state_dict(load_model(arguments.start_from).network.state_dict())
    real = load_nyu(arguments.nyu, "train")
    simulated = simulated_frames(arguments.simulated_frames, schedule.seed)
    train(model, SceneBatches(CARD, real, simulated), schedule, arguments.output)


if __name__ == "__main__":
    main()
