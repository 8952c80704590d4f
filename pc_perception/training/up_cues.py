"""Fit the weights of `geometry.up`: `python -m pc_perception.training.up_cues NYU_FOLDER`."""

import argparse
from pathlib import Path

import numpy as np
import torch

from pc_perception.compute.arrays import Array
from pc_perception.geometry.sampling import sample_voxels
from pc_perception.geometry.surface import Surface
from pc_perception.geometry.up import CUE_WEIGHTS, OPTICAL_AXES, candidates_and_cues
from pc_perception.training.frames import Frame
from pc_perception.training.indoor import CARD
from pc_perception.training.nyu import load_nyu
from pc_perception.training.simulator.sensor import Sensor
from pc_perception.training.simulator.solids import turn
from pc_perception.training.simulator.views import simulated_frames


def _example(frame: Frame, random: np.random.Generator) -> tuple[Array, Array]:
    """Return the cues of a frame's candidates, and their errors in degrees."""
    mounts = (0, random.uniform(-0.8, 0.8), random.integers(1, 4) * np.pi / 2)
    roll = turn(random.choice(mounts, p=(0.7, 0.22, 0.08)))
    sample = sample_voxels(frame.cloud().xyz @ roll.T.astype(np.float32), CARD.num_points)
    candidates, cues = candidates_and_cues(
        Surface.of(sample.xyz, CARD.k), -sample.centre, OPTICAL_AXES
    )
    return cues, np.degrees(np.arccos(np.clip(candidates @ roll @ frame.up, -1, 1)))


def fit_cue_weights(frames: list[Frame], random: np.random.Generator) -> dict[str, float]:
    """Softmax regression: the candidates nearest to the true up should score highest."""
    examples = [
        _example(frame, random) for frame in frames if np.count_nonzero(frame.depth_m) > 5000
    ]
    examples = [(cues, errors) for cues, errors in examples if errors.min() < 15]
    pad = torch.nn.utils.rnn.pad_sequence
    cues = pad([torch.from_numpy(cues) for cues, _ in examples], True)
    errors = pad([torch.from_numpy(errors) for _, errors in examples], True, np.inf)
    wanted, absent = (-errors / 2).softmax(1), -1e4 * errors.isinf()
    weights = torch.zeros(len(CUE_WEIGHTS), dtype=torch.float64, requires_grad=True)
    optimiser = torch.optim.Adam([weights], lr=0.1)
    for _ in range(1500):
        optimiser.zero_grad()
        loss = torch.nn.functional.cross_entropy(cues @ weights + absent, wanted)
        (loss + 1e-4 * weights.square().sum()).backward()
        optimiser.step()
    return {
        name: round(weight, 2) for name, weight in zip(CUE_WEIGHTS, weights.tolist(), strict=True)
    }


def main() -> None:
    parser = argparse.ArgumentParser(description="Print CUE_WEIGHTS for geometry/up.py.")
    parser.add_argument("nyu", type=Path, help="folder of the NYU frames")
    real = load_nyu(parser.parse_args().nyu, "train")
    random = np.random.default_rng(0)
    noisy = [
        Sensor.random(random).observe(frame, random) for frame in real + simulated_frames(1200, 0)
    ]
    print(fit_cue_weights(real + noisy, random))


if __name__ == "__main__":
    main()
