"""Run a model on a TensorRT engine. torch supplies the GPU memory and the stream."""

import hashlib
import logging
from collections.abc import Callable, Sequence
from typing import Any

import torch

from pc_perception.backends.interface import BackendError
from pc_perception.backends.onnx_export import OUTPUT_NAME, export_onnx
from pc_perception.backends.pytorch import require_cuda
from pc_perception.backends.tensorrt_build import build_engine, load_tensorrt
from pc_perception.compute.arrays import Array
from pc_perception.compute.files import atomically, cache_folder
from pc_perception.models.model_file import Model

_log = logging.getLogger(__name__)


def cached_engine(onnx_graph: bytes, device: str, load: Callable[[bytes], Any]) -> Any:
    """Return `load(engine)`, building the engine unless the cache has one that loads."""
    trt, _ = load_tensorrt()
    key = hashlib.sha256(onnx_graph + f"{trt.__name__} {trt.__version__} {device}".encode())
    path = cache_folder() / f"{key.hexdigest()[:32]}.engine"
    # TensorRT answers a stale or damaged engine with None, not with an exception.
    if path.is_file() and (engine := load(path.read_bytes())) is not None:
        return engine
    _log.info("building a TensorRT engine, once; on a Jetson this can take several minutes")
    plan = build_engine(onnx_graph)
    try:
        with atomically(path) as draft:
            draft.write_bytes(plan)
    except OSError as error:
        _log.warning("the engine will be built again at the next start: %s", error)
    if (engine := load(plan)) is None:
        raise BackendError("TensorRT could not load the engine that it built")
    return engine


class TensorRTBackend:
    name = "tensorrt"

    def __init__(self, model: Model, num_points: int, k: int, batch: int) -> None:
        require_cuda()
        trt, logger = load_tensorrt()
        try:
            graph = export_onnx(model, num_points, k, batch)
        except torch.onnx.OnnxExporterError as error:
            raise BackendError(f"the export to ONNX failed: {error}") from error
        self._runtime = trt.Runtime(logger)
        device = torch.cuda.get_device_name()
        self._engine = cached_engine(graph, device, self._runtime.deserialize_cuda_engine)
        self._context = self._engine.create_execution_context()
        if self._context is None:
            raise BackendError("TensorRT could not set the engine up; the GPU may be out of memory")
        self._stream = torch.cuda.Stream()
        specs = model.card.input_specs(num_points, k)
        self._inputs = [self._bind(name, (batch, *shape), dtype) for name, shape, dtype in specs]
        scores = (batch, *model.card.output_shape(num_points))
        self._scores = self._bind(OUTPUT_NAME, scores, "float32")

    def __call__(self, inputs: Sequence[Array]) -> Array:
        clouds = len(inputs[0])  # The engine's other rows hold earlier clouds, or zeros.
        with torch.cuda.stream(self._stream):
            for buffer, array in zip(self._inputs, inputs, strict=True):
                buffer[:clouds].copy_(torch.from_numpy(array))
            if not self._context.execute_async_v3(self._stream.cuda_stream):
                raise BackendError("TensorRT could not run the engine; its log above says why")
            return self._scores[:clouds].cpu().numpy()  # Waits for the stream.

    def _bind(self, name: str, shape: tuple[int, ...], dtype: str) -> torch.Tensor:
        with torch.cuda.stream(self._stream):
            buffer = torch.zeros(shape, dtype=getattr(torch, dtype), device="cuda")
        self._context.set_tensor_address(name, buffer.data_ptr())
        return buffer
