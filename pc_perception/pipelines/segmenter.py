"""Label every point of a scene."""

import os
from dataclasses import dataclass

import numpy as np
import numpy.typing as npt

from pc_perception import settings
from pc_perception.backends.choose import open_backend
from pc_perception.cloud.cloud import INVALID_LABEL, Cloud
from pc_perception.cloud.fields import coordinates_and_colours, labelled_records
from pc_perception.compute.arrays import Array
from pc_perception.geometry.carry import carry_to_points
from pc_perception.geometry.ground import GroundTracker
from pc_perception.geometry.sampling import sample_voxels
from pc_perception.geometry.surface import Surface
from pc_perception.models.model_file import load_model
from pc_perception.pipelines import scene_inputs

_LARGEST_RADIUS_M = 100


@dataclass(frozen=True)
class LabelledPoints:
    xyz: Array  # (n, 3), in the cloud's frame
    labels: Array  # (n,) uint8 into `Segmenter.classes`; 255 where the point is invalid
    confidence: Array  # (n,) float32 in 0..1; 0 where the point is invalid


@dataclass(frozen=True)
class Segmentation(LabelledPoints):
    """One row for each input point, and what the labels were found from."""

    sampled: LabelledPoints  # the points that the network saw
    up: Array | None  # None if the cloud has no valid point
    floor_m: float | None  # along `up`, from the origin; the lowest level if no floor is in view


class Segmenter:
    """Labels clouds with a model. Use one Segmenter from one thread at a time.

    Args:
        model: a shipped model's name, or the path of a model file.
        k: neighbours of each sampled point; None follows `num_points`.
        num_points: points that the network sees; None takes the model's own number.
        backend: "auto", "cpu", "cuda" or "tensorrt".
    """

    def __init__(
        self,
        model: str | os.PathLike[str] = settings.DEFAULT_MODEL,
        k: int | None = None,
        num_points: int | None = None,
        backend: str = "auto",
    ) -> None:
        settings.check_choice("backend", backend, settings.BACKENDS)
        loaded = load_model(model)
        self.card = loaded.card
        self.classes = tuple(self.card.classes)
        self.num_points, self.k = self.card.sizes(num_points, k)
        self._backend = open_backend(backend, loaded, self.num_points, self.k)
        self.backend = self._backend.name

    def __call__(
        self,
        cloud: Cloud,
        up: npt.ArrayLike | None = None,
        floor_m: float | None = None,
        tracker: GroundTracker | None = None,
    ) -> Segmentation:
        """Label a cloud. The same arguments always give the same result.

        Args:
            up: gravity's opposite in the cloud's frame, of any length; None estimates it.
            floor_m: the floor's height along `up` from the frame's origin; None estimates it.
            tracker: pass the same one with each frame of a sensor to steady those estimates.
        """
        if not isinstance(cloud, Cloud):
            raise TypeError(f"expected a Cloud, not {type(cloud).__name__}; wrap it: Cloud(xyz)")
        given_up = None if up is None else _unit_vector(up)
        if floor_m is not None and not np.isfinite(floor_m):
            raise ValueError(f"floor_m must be a finite height in metres, not {floor_m}")
        if not cloud.num_valid:
            return _unlabelled(cloud)

        xyz, shift = cloud.local()
        sample = sample_voxels(xyz, self.num_points)
        _check_scale(sample.radius_m)
        surface = Surface.of(sample.xyz, self.k)
        origin = -(shift + sample.centre)

        upward, seen_floor_m = (tracker or GroundTracker()).update(surface, origin, given_up)
        floor_m = seen_floor_m if floor_m is None else floor_m

        axes = scene_inputs.scene_axes(sample, surface, upward)
        colours = scene_inputs.sample_colours(cloud.rgb, sample)
        inputs = scene_inputs.network_inputs(
            self.card, sample, surface, axes, floor_m + origin @ upward, colours, self.num_points
        )
        scores = self._backend(inputs)[: len(sample.xyz)]

        sampled = LabelledPoints((sample.xyz - origin).astype(cloud.xyz.dtype), *_best(scores))
        labels, confidence = carry_to_points(
            xyz, cloud.rgb, sample, surface, colours, sampled.labels, sampled.confidence
        )
        return Segmentation(cloud.xyz, labels, confidence, sampled, upward, floor_m)

    def warm_up(self) -> None:
        """Load or compile every kernel now, so that the first real frame is not slow."""
        # As in a message: enough points for the threads, and fields that lie apart.
        random = np.random.default_rng(0)
        records = np.zeros((1, 100_000), [(name, np.float32) for name in (*"xyz", "rgb")])
        records["x"], records["y"], records["rgb"] = random.random((3, records.size))
        records["z"] = 2
        cloud = Cloud(*coordinates_and_colours(records))
        result = self(cloud)
        labelled_records(result.xyz, result.labels, result.confidence, self.card.palette)


def _best(scores: Array) -> tuple[Array, Array]:
    labels = scores.argmax(1)
    return labels.astype(np.uint8), scores[np.arange(len(labels)), labels]


def _check_scale(radius_m: float) -> None:
    if radius_m > _LARGEST_RADIUS_M:
        raise ValueError(
            f"half of the cloud lies over {radius_m:.0f} m from its middle, which is no indoor "
            "scene; if it is in millimetres, convert it to metres"
        )


def _unit_vector(up: npt.ArrayLike) -> Array:
    vector = np.asarray(up, np.float64)
    if vector.shape != (3,) or not 0 < np.linalg.norm(vector) < np.inf:
        raise ValueError(f"up must be three finite numbers, not all zero; it is {up!r}")
    return vector / np.linalg.norm(vector)


def _unlabelled(cloud: Cloud) -> Segmentation:
    labels = np.full(len(cloud), INVALID_LABEL, np.uint8)
    confidence = np.zeros(len(cloud), np.float32)
    nothing = LabelledPoints(cloud.xyz[:0], labels[:0], confidence[:0])
    return Segmentation(cloud.xyz, labels, confidence, nothing, None, None)
