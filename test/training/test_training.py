import dataclasses

import numpy as np
import pytest
import torch
from pc_perception.training.indoor import CARD

from pc_perception.models.catalogue import load_model
from pc_perception.models.model_file import Model
from pc_perception.training import augment, loop
from pc_perception.training.batches import SceneBatches
from pc_perception.training.data.nyu import load_nyu
from pc_perception.training.frames import INDOOR_CLASSES
from pc_perception.training.metrics import Confusion
from pc_perception.training.simulator.views import simulated_frames

TINY = dataclasses.replace(
    CARD,
    options={"widths": [32, 32], "encoder": [["edge"], ["gcn"]], "decoder": [[], []]},
    num_points=512,
    pooled_sizes=[64],
)
needs_muon = pytest.mark.skipif(not hasattr(torch.optim, "Muon"), reason="needs torch 2.9")


@pytest.fixture(scope="module")
def batches():
    frames = simulated_frames(16, seed=0, width=96)
    return SceneBatches(TINY, frames[:12], frames[12:])


def trained(batches, steps, path):
    torch.manual_seed(0)
    loop.train(Model.untrained(TINY), batches, loop.Schedule(steps, 4, 0.02), path)
    return load_model(path)


@needs_muon
def test_training_learns(batches, tmp_path):
    network = trained(batches, 60, tmp_path / "model").network
    batch = batches.draw(np.random.default_rng(99), 16, 512)
    right = batch.targets.gather(2, network(*batch.inputs).argmax(2, keepdim=True)).sum()
    assert right > 1.3 * batch.targets.sum((0, 1)).max()  # Better than the commonest class.


@needs_muon
def test_an_interrupted_run_resumes_to_the_same_weights(batches, tmp_path, monkeypatch):
    whole = trained(batches, 6, tmp_path / "whole")
    monkeypatch.setattr(loop, "_CHECKPOINT_EVERY_S", 0)

    class Interrupted(SceneBatches):
        def __init__(self):
            vars(self).update(vars(batches), draws_left=3)

        def draw(self, *arguments):
            self.draws_left -= 1
            if self.draws_left < 0:
                raise KeyboardInterrupt
            return super().draw(*arguments)

    with pytest.raises(KeyboardInterrupt):
        trained(Interrupted(), 6, tmp_path / "parts")
    resumed = trained(Interrupted(), 6, tmp_path / "parts")
    torch.testing.assert_close(resumed.network.state_dict(), whole.network.state_dict())
    with pytest.raises(ValueError, match="repeat those settings"):
        trained(batches, 7, tmp_path / "parts")


def test_the_shipped_model_follows_the_recipe(segmenter):
    assert dataclasses.replace(segmenter.card, accuracy={}) == CARD


@pytest.mark.parametrize("seed", range(4))
def test_augmented_frames_keep_their_floor(frame, seed):
    changed = augment.cropped(augment.mirrored(frame), np.random.default_rng(seed), 0.6)
    cloud = changed.cloud()
    floor = cloud.xyz[cloud.valid & (changed.labels.ravel() == INDOOR_CLASSES.index("floor"))]
    assert np.percentile(np.abs(floor @ changed.up + changed.camera_height_m), 95) < 0.03


def test_scores_by_hand():
    wall, door, floor = map(INDOOR_CLASSES.index, ("wall", "door", "floor"))
    confusion = Confusion()
    confusion.add(
        np.array([wall, door, wall, floor, floor, 255]),
        np.array([wall, wall, floor, floor, 255, 0]),
    )
    assert confusion.accuracy() == 40
    assert confusion.merged().iou() == pytest.approx({"floor": 100 / 3, "wall": 200 / 3})
    assert len(confusion.merged().classes) == 13


def test_validation_is_cut_from_the_training_split(data):
    train, validation = (load_nyu(data / "nyuv2", split) for split in ("train", "validation"))
    assert (len(train), len(validation)) == (729, 66)
    assert not {f.rgb.tobytes() for f in train} & {f.rgb.tobytes() for f in validation}
