"""Pick a back end by name, or the best that works here."""

import logging

from pc_perception.backends.interface import Backend, BackendError
from pc_perception.backends.pytorch import TorchBackend
from pc_perception.backends.tensorrt_run import TensorRTBackend
from pc_perception.models.model_file import Model

_log = logging.getLogger(__name__)


def open_backend(name: str, model: Model, num_points: int, k: int) -> Backend:
    if name == "auto":
        for preferred in ("tensorrt", "cuda"):
            try:
                return open_backend(preferred, model, num_points, k)
            except BackendError as error:
                _log.info("%s", error)
        name = "cpu"
    try:
        if name == "tensorrt":
            return TensorRTBackend(model, num_points, k)
        return TorchBackend(model, name)
    except BackendError as error:
        raise BackendError(f"backend {name} cannot run: {error}") from error
