"""Accuracy over every labelled pixel, in NYU's 13 classes."""

from collections.abc import Sequence

import numpy as np

from pc_perception.compute.arrays import Array
from pc_perception.training.frames import INDOOR_CLASSES, SCORED_AS


class Confusion:
    """Counts of (true, predicted) labels. Unlabelled truth is skipped; no prediction is wrong."""

    def __init__(self, classes: Sequence[str] = INDOOR_CLASSES) -> None:
        self.classes = tuple(classes)
        self.counts = np.zeros((len(classes), len(classes) + 1), np.int64)

    def add(self, truth: Array, predicted: Array) -> None:
        rows, columns = self.counts.shape
        truth, predicted = truth.reshape(-1), predicted.reshape(-1)
        known = truth < rows
        cells = truth[known].astype(np.int64) * columns + np.minimum(predicted[known], rows)
        self.counts += np.bincount(cells, minlength=rows * columns).reshape(rows, columns)

    def merged(self) -> "Confusion":
        """Count each class of `SCORED_AS` as the one that the benchmark puts it in."""
        merged = Confusion([name for name in self.classes if name not in SCORED_AS])
        homes = [merged.classes.index(SCORED_AS.get(name, name)) for name in self.classes]
        np.add.at(merged.counts, np.ix_(homes, [*homes, len(merged.classes)]), self.counts)
        return merged

    def iou(self) -> dict[str, float]:
        """In percent, for each class that the truth shows."""
        right, shown = np.diag(self.counts), self.counts.sum(1)
        union = shown + self.counts.sum(0)[:-1] - right
        return {
            name: float(100 * right[label] / union[label])
            for label, name in enumerate(self.classes)
            if shown[label]
        }

    def mean_iou(self) -> float:
        return float(np.mean(list(self.iou().values())))

    def accuracy(self) -> float:
        return float(100 * np.trace(self.counts) / self.counts.sum())
