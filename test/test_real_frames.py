"""The shipped model on real frames, through the public API."""

import numpy as np
import pytest
from scenes import degrees_between

from pc_perception.training.metrics import Confusion
from pc_perception.training.nyu import load_nyu


def test_nyu_accuracy_is_what_the_card_says(data, segmenter):
    confusions, errors = {"colour": Confusion(), "no_colour": Confusion()}, []
    for frame in load_nyu(data / "nyuv2", "test"):
        for name, confusion in confusions.items():
            result = segmenter(frame.cloud(colour=name == "colour"))
            confusion.add(frame.labels, result.labels)
        errors.append(degrees_between(result.up, frame.up))
    for name, floor in (("colour", 45), ("no_colour", 40)):
        mean_iou = confusions[name].merged().mean_iou()
        assert mean_iou >= floor
        assert mean_iou == pytest.approx(segmenter.card.accuracy[name]["miou"], abs=0.5)
    assert np.median(errors) <= 3
    assert np.mean(np.array(errors) > 15) <= 0.03
