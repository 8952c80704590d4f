"""Pick a back end by name, or the best that works here."""

import ctypes.util
import logging

import torch

from pc_perception.backends.interface import Backend, BackendError
from pc_perception.backends.pytorch import TorchBackend
from pc_perception.backends.tensorrt_run import TensorRTBackend
from pc_perception.models.model_file import Model

_log = logging.getLogger(__name__)


def _has_gpu() -> bool:
    """Also true of a GPU that this torch cannot use, so that its owner is told why it idles."""
    return torch.cuda.is_available() or ctypes.util.find_library("cuda") is not None


def open_backend(name: str, model: Model, num_points: int, k: int, batch: int = 1) -> Backend:
    if name == "auto":
        for preferred in ("tensorrt", "cuda") if _has_gpu() else ():
            try:
                return open_backend(preferred, model, num_points, k, batch)
            except BackendError as error:
                _log.warning("%s", error)
        name = "cpu"
    try:
        if name == "tensorrt":
            return TensorRTBackend(model, num_points, k, batch)
        return TorchBackend(model, k, name)
    except BackendError as error:
        raise BackendError(f"backend {name} cannot run: {error}") from error
