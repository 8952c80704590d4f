"""Batches for the scene network, from depth frames or from any labelled clouds."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pc_perception.cloud.cloud import Cloud
from pc_perception.compute.arrays import Array
from pc_perception.geometry.floor import lowest_level
from pc_perception.geometry.rotation import AXES, shortest_turn
from pc_perception.geometry.sampling import sample_voxels
from pc_perception.geometry.surface import Surface
from pc_perception.geometry.up import estimate_up
from pc_perception.models.card import Card
from pc_perception.pipelines import scene_inputs
from pc_perception.training import augment
from pc_perception.training.batches.batch import (
    Batch,
    count_labels,
    sample_votes,
    shares_of,
    some_k,
)
from pc_perception.training.data.examples import Example
from pc_perception.training.frames import INDOOR_CLASSES, Frame
from pc_perception.training.simulator.sensor import Sensor
from pc_perception.training.simulator.solids import turn

_PERSON = INDOOR_CLASSES.index("person")
_FEWEST_POINTS = 2000
_POINTS_PER_SAMPLE = 16  # More would only slow the sampling down.


def _odds(counts: Array, enough: int) -> Array:
    """Scenes that show a rare class are drawn more often."""
    shows = counts > enough
    rarity = np.sqrt((shows / (shows.mean(0) + 1e-3)).max(1) + 1)
    return rarity / rarity.sum()


class FrameBatches:
    """From real and simulated depth frames with the classes of `indoor`."""

    def __init__(self, card: Card, real: Sequence[Frame], simulated: Sequence[Frame]) -> None:
        self._card = card
        self._real = [*real, *map(augment.mirrored, real)]
        self._simulated = simulated
        self._people = [frame for frame in self._real if np.sum(frame.labels == _PERSON) > 1200]
        counts = count_labels([frame.labels for frame in self._real], len(card.classes))
        self.class_shares, self._odds = shares_of(counts), _odds(counts, 300)

    def draw(self, random: np.random.Generator, size: int, num_points: int) -> Batch:
        k = some_k(self._card, random, num_points)
        examples: list[list[Array]] = []
        while len(examples) < size:
            frame, colour_chance = self._frame(random)
            if np.count_nonzero(frame.depth_m) >= _FEWEST_POINTS:
                scene, floor_m = _reshaped(frame, random.random() < colour_chance, random)
                examples.append(_prepared(self._card, scene, floor_m, random, num_points, k))
        return Batch.of(examples, k)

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


def _reshaped(frame: Frame, colour: bool, random: np.random.Generator) -> tuple[Example, float]:
    """Return the frame as a cloud, and its floor's height."""
    scale = random.uniform(0.88, 1.12)
    # Stretching the image's axes reshapes things; planes stay planes, with other normals.
    stretch = random.uniform(0.9, 1.1, 2)
    camera = replace(frame.camera, fx=frame.camera.fx / stretch[0], fy=frame.camera.fy / stretch[1])
    up = frame.up / np.append(stretch, 1)
    length = np.linalg.norm(up)
    xyz = camera.unproject(frame.depth_m * np.float32(scale))
    cloud = Cloud(xyz, frame.rgb if colour else None)
    return Example(
        cloud, frame.labels.ravel(), up / length
    ), -frame.camera_height_m * scale / length


class CloudBatches:
    """From clouds of any origin."""

    def __init__(self, card: Card, scenes: Sequence[Example]) -> None:
        self._card, self._scenes = card, scenes
        counts = count_labels([scene.labels for scene in scenes], len(card.classes))
        self.class_shares, self._odds = shares_of(counts), _odds(counts, 30)

    @staticmethod
    def keep(card: Card, scene: Example) -> Example:
        """Return what training needs of a scene, turned so that z is up."""
        scene = scene.thinned(_POINTS_PER_SAMPLE * card.num_points)
        xyz, shift = scene.cloud.local()
        sample = sample_voxels(xyz, card.num_points)
        scene_inputs.check_scale(sample)
        up = scene.up
        if up is None:
            up = estimate_up(Surface.of(sample.xyz, card.k), -(shift + sample.centre))
        upright = (xyz - sample.centre) @ shortest_turn(up, AXES["z"]).T
        return Example(Cloud(upright, scene.cloud.rgb), scene.labels, AXES["z"])

    def draw(self, random: np.random.Generator, size: int, num_points: int) -> Batch:
        k = some_k(self._card, random, num_points)
        rows = random.choice(len(self._scenes), size, p=self._odds)
        scenes = (augment.rearranged(self._scenes[row], random) for row in rows)
        return Batch.of([_prepared(self._card, s, None, random, num_points, k) for s in scenes], k)


def _prepared(
    card: Card,
    scene: Example,
    true_floor_m: float | None,
    random: np.random.Generator,
    num_points: int,
    k: int,
) -> list[Array]:
    assert scene.up is not None
    up = scene.up + random.normal(0, 0.012, 3)
    up /= np.linalg.norm(up)
    budget = num_points if random.random() < 0.96 else int(num_points * random.uniform(0.15, 1))
    sample = sample_voxels(scene.cloud.xyz, budget)
    surface = Surface.of(sample.xyz, k)
    axes = scene_inputs.scene_axes(sample, surface, up)
    if random.random() < 0.3:  # For clouds whose walls or density mislead `scene_axes`.
        heading = random.integers(4) * np.pi / 2 + random.normal(0, 0.2)
        axes = (turn(heading) @ axes).astype(np.float32)
    if random.random() < 0.25 and true_floor_m is not None:  # As when the caller knows the floor.
        floor_m = true_floor_m - float(sample.centre @ up)
    else:
        floor_m = lowest_level(surface.xyz @ axes[2], surface.normals @ axes[2])
    colours = scene_inputs.sample_colours(scene.cloud.rgb, sample)
    if colours is not None:
        colours = augment.recoloured(colours, random)
    floor_m += random.normal(0, 0.015)
    inputs = scene_inputs.network_inputs(card, sample, surface, axes, floor_m, colours, num_points)

    votes = sample_votes(sample, scene.labels, len(card.classes))
    # Scores count pixels, and a near voxel holds many; the root keeps far things in play.
    weight = np.sqrt(sample.populations[sample.chosen])
    targets = np.zeros((num_points, len(card.classes)), np.float32)
    targets[: len(votes)] = votes / (weight * weight.mean())[:, None]
    return [*inputs, targets]
