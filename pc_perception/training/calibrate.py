"""Make a classifier's scores mean what they say, by temperature scaling (Guo et al., ICML 2017)."""

from pathlib import Path

import numpy as np
from scipy.special import softmax

from pc_perception.compute.arrays import Array
from pc_perception.models.model_file import read_model, save_model
from pc_perception.pipelines.classifier import Classifier
from pc_perception.training.data.examples import DataSet


def calibrate(path: Path, data: DataSet) -> None:
    """Scale the last layer of a model file to suit data that it was not trained on."""
    classifier, scores, labels = Classifier(path, precision="fp32"), [], []
    for load in data.examples.values():
        example = load()
        for floor_m in {None, example.floor_m}:
            scores.append(classifier(example.cloud, example.up, floor_m).scores)
            labels.append(classifier.classes.index(data.classes[int(example.labels)]))
    model, gain = read_model(path), best_gain(np.array(scores), np.array(labels))
    for tensor in model.network.get_submodule("head").parameters():
        tensor.data *= gain
    save_model(model, path)


def best_gain(scores: Array, labels: Array) -> float:
    """The factor on the logits under which the best score best foretells whether it is right."""
    logits, right = np.log(scores + 1e-30), scores.argmax(1) == labels

    def surprise(gain: float) -> float:
        best = softmax(gain * logits, 1).max(1)
        return -np.log(np.where(right, best, 1 - best) + 1e-9).sum()

    return float(min(np.geomspace(0.2, 5, 161), key=surprise))
