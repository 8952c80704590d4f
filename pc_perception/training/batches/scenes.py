"""Batches for the scene network, from depth frames or from any labelled clouds."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pc_perception import settings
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

_PASTE_CHANCES = {INDOOR_CLASSES.index("person"): 0.13, INDOOR_CLASSES.index("chair"): 0.07}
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
        headings = [augment.wall_heading(frame) for frame in real]
        self._real = [*real, *map(augment.mirrored, real)]
        self._headings = [*headings, *np.negative(headings)]
        self._simulated = [(frame, augment.wall_heading(frame)) for frame in simulated]
        counts = count_labels([frame.labels for frame in self._real], len(card.classes))
        self.class_shares, self._odds = shares_of(counts), _odds(counts, 300)
        self._donors = {label: np.flatnonzero(counts[:, label] > 1200) for label in _PASTE_CHANCES}

    def draw(self, random: np.random.Generator, size: int, num_points: int) -> Batch:
        # A launch file offers any N and K, and a network only knows the ones that it has met.
        if random.random() < 0.05:
            size, num_points = max(size // 2, 2), int(num_points * random.uniform(2, 4))
        k = some_k(self._card, random, num_points)
        if random.random() < 0.2:
            k = int(8 * 6 ** random.random())
        k = min(k, settings.K_RANGE[1])
        scenes = (self._scene(random) for _ in range(size))
        return Batch.of([_prepared(self._card, s, 0, random, num_points, k) for s in scenes], k)

    def _scene(self, random: np.random.Generator) -> Example:
        simulated = bool(self._simulated) and random.random() < 0.18
        scene = self._view(simulated, random)
        if not simulated and random.random() < 0.45:
            scene = augment.spliced(scene, self._view(simulated, random), random)
        if random.random() < (0.5 if simulated else 0.68):
            return scene
        return replace(scene, cloud=Cloud(scene.cloud.xyz))

    def _view(self, simulated: bool, random: np.random.Generator) -> Example:
        while True:
            if simulated:
                frame, heading = self._simulated[int(random.integers(len(self._simulated)))]
            else:
                row = random.choice(len(self._real), p=self._odds)
                frame, heading = self._changed(self._real[row], random), self._headings[row]
            if simulated or random.random() < 0.45:
                frame = Sensor.random(random).observe(frame, random)
            if np.count_nonzero(frame.depth_m) >= _FEWEST_POINTS:
                return augment.restretched(frame, heading, random)

    def _changed(self, frame: Frame, random: np.random.Generator) -> Frame:
        for label, donors in self._donors.items():
            while len(donors) and random.random() < _PASTE_CHANCES[label]:
                frame = augment.pasted(frame, self._real[random.choice(donors)], label, random)
        if random.random() < 0.08:
            return augment.lowered(frame, random.uniform(0.2, 0.9), random.normal(-0.1, 0.1))
        if random.random() < 0.5:
            return augment.cropped(frame, random, 0.4 if random.random() < 0.3 else 0.7)
        return frame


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
