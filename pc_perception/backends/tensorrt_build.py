"""Build a TensorRT engine from an ONNX graph."""

import functools
import importlib
import importlib.util
from types import ModuleType
from typing import Any

from pc_perception.backends.interface import BackendError


@functools.cache
def load_tensorrt() -> tuple[ModuleType, Any]:
    """Return TensorRT, or else TensorRT-RTX, and the one logger that it allows a process."""
    for name in ("tensorrt", "tensorrt_rtx"):
        if importlib.util.find_spec(name):
            try:
                trt = importlib.import_module(name)
            except (ImportError, OSError) as error:
                raise BackendError(f"{name} is installed but does not load: {error}") from error
            return trt, trt.Logger(trt.Logger.WARNING)
    raise BackendError(
        "TensorRT is not installed; JetPack includes it, and on a desktop `pip install tensorrt` "
        "or `pip install tensorrt-rtx` adds it"
    )


def build_engine(onnx_graph: bytes) -> bytes:
    """Full TensorRT needs the GPU that will run the engine; TensorRT-RTX needs none."""
    trt, logger = load_tensorrt()
    try:
        builder = trt.Builder(logger)
    except (TypeError, RuntimeError) as error:  # The bindings raise TypeError without a device.
        raise BackendError(f"TensorRT could not start on this GPU and driver: {error}") from error
    network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
    parser = trt.OnnxParser(network, logger)
    if not parser.parse(onnx_graph):
        problems = "; ".join(str(parser.get_error(index)) for index in range(parser.num_errors))
        raise BackendError(f"TensorRT could not read the model: {problems}")
    engine = builder.build_serialized_network(network, builder.create_builder_config())
    if engine is None:
        raise BackendError("TensorRT could not build the engine; its log above says why")
    return bytes(engine)
