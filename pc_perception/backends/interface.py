"""What every back end offers."""

from collections.abc import Sequence
from typing import Protocol

from pc_perception.compute.arrays import Array


class BackendError(RuntimeError):
    """A back end cannot run here. The message says what is missing."""


class Backend(Protocol):
    name: str
    precision: str

    def __call__(self, inputs: Sequence[Array]) -> Array:
        """Map the inputs of `Card.input_specs`, stacked for any number of clouds, to scores."""
