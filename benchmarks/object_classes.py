"""Classify objects cut from NYU's frames: `objects` beside a model of CAD shapes alone."""

import argparse

import numpy as np
from inputs import data_folder

import pc_perception as pp
from pc_perception.models.benchmark_classes import MODELNET40
from pc_perception.training.data.layouts import open_data


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("split", choices=("validation", "test"))
    parser.add_argument("--model", default="objects")
    parser.add_argument("--peer", default="dgcnn_modelnet40")
    options = parser.parse_args()
    data = open_data(data_folder(), options.split)
    ours, peer = pp.Classifier(options.model), pp.Classifier(options.peer)
    objects = [load() for load in data.examples.values()]
    truth = np.array([data.classes[int(own.labels)] for own in objects])
    shared = np.isin(truth, MODELNET40)
    runs = {
        "With the floor": [ours(own.cloud, own.up, own.floor_m) for own in objects],
        "Without": [ours(own.cloud, own.up) for own in objects],
        options.peer: [
            use and peer(own.cloud, own.up) for own, use in zip(objects, shared, strict=True)
        ],
    }
    right = {
        run: np.array([own and own.name for own in found]) == truth for run, found in runs.items()
    }
    print(f"| Class | Objects | {' | '.join(runs)} |\n" + "|---" * 5 + "|")
    table = {
        name: [100 * own[truth == name].mean() for own in right.values()]
        for name in np.unique(truth[shared])
    }
    for name, row in table.items():
        print(f"| `{name}` | {np.sum(truth == name)} | {' | '.join(f'{own:.0f}' for own in row)} |")
    means = " | ".join(f"{own:.1f}" for own in np.mean(list(table.values()), axis=0))
    print(f"| mean of {len(table)} | {shared.sum()} | {means} |")
    print("\n| Score | Objects | Mean score | Right |\n" + "|---" * 4 + "|")
    scores, hits = (
        np.array([own.scores.max() for own in runs["With the floor"]]),
        right["With the floor"],
    )
    for low, high in ((0, 0.4), (0.4, 0.6), (0.6, 0.85), (0.85, 0.95), (0.95, 1)):
        rows = (low < scores) & (scores <= high)
        print(
            f"| {low} to {high} | {rows.sum()} | {scores[rows].mean():.2f} | "
            f"{hits[rows].mean():.2f} |"
        )


if __name__ == "__main__":
    main()
