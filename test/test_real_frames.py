"""The shipped model on real frames, through the public API."""

import numpy as np
import pytest
from scenes import degrees_between

from pc_perception.training.data.layouts import open_data
from pc_perception.training.evaluate import evaluate


@pytest.fixture(scope="module")
def nyu(data):
    return open_data(data / "nyuv2", "test")


@pytest.mark.parametrize(("colour", "least"), [(True, 45), (False, 40)])
def test_nyu_accuracy_is_what_the_card_says(nyu, segmenter, colour, least):
    mean_iou = evaluate(segmenter, nyu, colour=colour).figures["miou"]
    recorded = segmenter.card.accuracy[nyu.description + ("" if colour else ", without colour")]
    assert mean_iou >= least
    assert mean_iou == pytest.approx(recorded["miou"], abs=0.5)


def test_up_is_found_in_nyu_frames(nyu, segmenter):
    errors = np.array([degrees_between(segmenter(f.cloud()).up, f.up) for f in nyu.frames])
    assert np.median(errors) <= 3
    assert np.mean(errors > 15) <= 0.03
