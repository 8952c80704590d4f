"""What every pipeline starts from: a model, its sizes and a back end."""

import os
from collections.abc import Sequence

import numpy as np

from pc_perception import settings
from pc_perception.backends.choose import open_backend
from pc_perception.cloud.cloud import Cloud
from pc_perception.cloud.fields import coordinates_and_colours
from pc_perception.compute.arrays import Array
from pc_perception.models.card import ROOMS
from pc_perception.models.catalogue import load_model

COLUMNS_AT_ONCE = 4


class Runner:
    """Use one from one thread at a time."""

    _tasks: Sequence[str]

    def __init__(
        self, model: str | os.PathLike[str], k: int | None, num_points: int | None, backend: str
    ) -> None:
        settings.check_choice("backend", backend, settings.BACKENDS)
        loaded = load_model(model)
        self.card = loaded.card
        if self.card.task not in self._tasks:
            raise ValueError(
                f"model {model} is for {self.card.task.replace('_', ' ')}, "
                f"which a {type(self).__name__.lower()} does not do"
            )
        self.classes = tuple(self.card.classes)
        self.num_points, self.k = self.card.sizes(num_points, k)
        batch = COLUMNS_AT_ONCE if self.card.task == ROOMS else 1
        self.run_batch = open_backend(backend, loaded, self.num_points, self.k, batch)
        self.backend = self.run_batch.name

    def run_one(self, inputs: Sequence[Array]) -> Array:
        """Map the inputs that `Card.input_specs` lists to one cloud's scores."""
        return self.run_batch([array[None] for array in inputs])[0]


def check_cloud(cloud: object) -> None:
    if not isinstance(cloud, Cloud):
        raise TypeError(f"expected a Cloud, not {type(cloud).__name__}; wrap it: Cloud(xyz)")


def practice_cloud() -> Cloud:
    """As from a message: enough points for the threads, and fields that lie apart."""
    records = np.zeros((1, 100_000), [(name, np.float32) for name in (*"xyz", "rgb")])
    records["x"], records["y"], records["rgb"] = np.random.default_rng(0).random((3, records.size))
    records["z"] = 2
    return Cloud(*coordinates_and_colours(records))
