"""Training batches for the scene network, prepared by the functions that inference uses."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch

from pc_perception.cloud.cloud import Cloud
from pc_perception.compute.arrays import Array
from pc_perception.compute.jit import kernel
from pc_perception.geometry.floor import lowest_level
from pc_perception.geometry.sampling import sample_voxels
from pc_perception.geometry.surface import Surface
from pc_perception.models.card import Card
from pc_perception.pipelines import scene_inputs
from pc_perception.training import augment
from pc_perception.training.frames import INDOOR_CLASSES, Frame
from pc_perception.training.simulator.sensor import Sensor
from pc_perception.training.simulator.solids import turn

_PERSON = INDOOR_CLASSES.index("person")
_FEWEST_POINTS = 2000


@dataclass(frozen=True)
class Batch:
    inputs: list[torch.Tensor]
    targets: torch.Tensor  # (batch, points, classes): each class's share of a sample, weighted


class SceneBatches:
    """Draws augmented batches from real and simulated frames."""

    def __init__(self, card: Card, real: Sequence[Frame], simulated: Sequence[Frame]) -> None:
        self._card = card
        self._real = [*real, *map(augment.mirrored, real)]
        self._simulated = simulated
        self._people = [frame for frame in self._real if np.sum(frame.labels == _PERSON) > 1200]
        counts = np.array(
            [np.bincount(frame.labels.ravel(), minlength=256) for frame in self._real]
        )
        counts = counts[:, : len(card.classes)]
        self.class_shares = (counts.sum(0) + 1) / counts.sum()
        # Frames that show a rare class are drawn more often.
        rarity = np.sqrt(((counts > 300) / ((counts > 300).mean(0) + 1e-3)).max(1) + 1)
        self._odds = rarity / rarity.sum()

    def draw(self, random: np.random.Generator, size: int, num_points: int) -> Batch:
        usual_k = self._card.k_for(num_points)
        k = (
            int(random.integers(int(0.65 * usual_k), int(1.5 * usual_k)))
            if random.random() < 0.4
            else usual_k
        )
        examples: list[list[Array]] = []
        while len(examples) < size:
            frame, colour_chance = self._frame(random)
            if np.count_nonzero(frame.depth_m) >= _FEWEST_POINTS:
                colour = random.random() < colour_chance
                examples.append(self._example(frame, random, colour, num_points, k))
        *inputs, targets = (
            torch.from_numpy(np.stack(part)) for part in zip(*examples, strict=True)
        )
        return Batch(inputs, targets)

    def _frame(self, random: np.random.Generator) -> tuple[Frame, float]:
        """Return a frame, and the chance that its colour is shown."""
        if self._simulated and random.random() < 0.22:
            frame = self._simulated[int(random.integers(len(self._simulated)))]
            return Sensor.random(random).observe(frame, random), 0.5
        frame = self._real[random.choice(len(self._real), p=self._odds)]
        while self._people and random.random() < 0.1:
            donor = self._people[random.integers(len(self._people))]
            frame = augment.pasted(frame, donor, _PERSON, random)
        if random.random() < 0.6:
            frame = augment.cropped(frame, random, 0.4 if random.random() < 0.3 else 0.7)
        if random.random() < 0.55:
            frame = Sensor.random(random).observe(frame, random)
        return frame, 0.72

    def _example(
        self, frame: Frame, random: np.random.Generator, colour: bool, num_points: int, k: int
    ) -> list[Array]:
        card = self._card
        scale = random.uniform(0.88, 1.12)
        # Stretching the image's axes reshapes things; planes stay planes, with other normals.
        stretch = random.uniform(0.9, 1.1, 2)
        camera = replace(
            frame.camera, fx=frame.camera.fx / stretch[0], fy=frame.camera.fy / stretch[1]
        )
        up = frame.up / np.append(stretch, 1)
        sensor_height_m = frame.camera_height_m * scale / np.linalg.norm(up)
        up = up / np.linalg.norm(up) + random.normal(0, 0.012, 3)
        up /= np.linalg.norm(up)
        cloud = Cloud(camera.unproject(frame.depth_m * np.float32(scale)), frame.rgb)

        budget = num_points if random.random() < 0.96 else int(num_points * random.uniform(0.15, 1))
        sample = sample_voxels(cloud.xyz, budget)
        surface = Surface.of(sample.xyz, k)
        axes = scene_inputs.scene_axes(sample, surface, up)
        if random.random() < 0.3:  # For clouds whose walls or density mislead `scene_axes`.
            axes = (turn(random.integers(4) * np.pi / 2 + random.normal(0, 0.2)) @ axes).astype(
                "f4"
            )
        if random.random() < 0.25:  # As when the caller knows the floor, in view or not.
            floor_m = -sensor_height_m - sample.centre @ up
        else:
            floor_m = lowest_level(surface.xyz @ axes[2], surface.normals @ axes[2])
        colours = scene_inputs.sample_colours(cloud.rgb if colour else None, sample)
        if colours is not None:
            colours = augment.recoloured(colours, random)
        floor_m += random.normal(0, 0.015)
        inputs = scene_inputs.network_inputs(
            card, sample, surface, axes, floor_m, colours, num_points
        )

        votes = _votes(
            sample.voxel_of, frame.labels.reshape(-1), len(sample.centroids), len(card.classes)
        )
        votes = votes.take(sample.chosen, axis=0)
        # Scores count pixels, and a near voxel holds many; the root keeps far things in play.
        weight = np.sqrt(sample.populations[sample.chosen])
        targets = np.zeros((num_points, len(card.classes)), np.float32)
        targets[: len(votes)] = votes / (weight * weight.mean())[:, None]
        return [*inputs, targets]


@kernel
def _votes(voxel_of: Array, labels: Array, voxels: int, classes: int) -> Array:
    votes = np.zeros((voxels, classes), np.float32)
    for row in range(len(labels)):
        if voxel_of[row] >= 0 and labels[row] < classes:
            votes[voxel_of[row], labels[row]] += 1
    return votes
