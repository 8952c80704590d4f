"""Build a TensorRT engine from an ONNX graph."""

import functools
import importlib
import importlib.util
import logging
import time
from types import ModuleType
from typing import Any, NamedTuple

from pc_perception.backends.interface import BackendError

_log = logging.getLogger(__name__)
_OLDEST = (10, 3)
_WORKSPACE_BYTES = 2 << 30  # Unset, a tactic may take all memory, which a Jetson's CPU shares.
_REPORT_EVERY_S = 5.0


class Built(NamedTuple):
    engine: bytes
    timings: bytes  # TensorRT's timing cache, which shortens later builds on the same GPU


@functools.cache
def load_tensorrt() -> tuple[ModuleType, Any]:
    """Return TensorRT, or else TensorRT-RTX, and the one logger that it allows a process."""
    problems = []
    for name in filter(importlib.util.find_spec, ("tensorrt", "tensorrt_rtx")):
        try:
            trt = importlib.import_module(name)
        except (ImportError, OSError) as error:
            problems.append(f"{name} is installed but does not load ({error})")
            continue
        if name == "tensorrt_rtx" or tuple(map(int, trt.__version__.split(".")[:2])) >= _OLDEST:
            return trt, trt.Logger(trt.Logger.WARNING)
        problems.append(f"TensorRT {trt.__version__} is older than 10.3")
    raise BackendError(
        f"{'; '.join(problems) or 'TensorRT is not installed'}; JetPack 6.1 and later include it, "
        "and on a desktop `pip install tensorrt` or `pip install tensorrt-rtx` adds it"
    )


def tensorrt_version() -> str:
    trt, _ = load_tensorrt()
    return f"{trt.__name__} {trt.__version__}"


def build_engine(onnx_graph: bytes, timings: bytes = b"") -> Built:
    """Full TensorRT needs the GPU that will run the engine; TensorRT-RTX needs none."""
    trt, logger = load_tensorrt()
    try:
        builder = trt.Builder(logger)
    except (TypeError, RuntimeError) as error:  # The bindings raise TypeError without a device.
        raise BackendError(f"TensorRT could not start on this GPU and driver: {error}") from error
    # The graph's own types then hold, which is the only way in TensorRT 11.
    network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
    parser = trt.OnnxParser(network, logger)
    if not parser.parse(onnx_graph):
        problems = "; ".join(str(parser.get_error(index)) for index in range(parser.num_errors))
        raise BackendError(f"TensorRT could not read the model: {problems}")
    config = builder.create_builder_config()
    config.clear_flag(trt.BuilderFlag.TF32)  # Its short mantissa changes which neighbours win.
    config.set_memory_pool_limit(trt.MemoryPoolType.WORKSPACE, _WORKSPACE_BYTES)
    config.max_aux_streams = 0  # Tiles that ran side by side would each need their memory.
    config.progress_monitor = _progress_monitor(trt)
    for start in (timings, b""):
        timing_cache = config.create_timing_cache(start)
        if timing_cache is not None and config.set_timing_cache(timing_cache, False):
            break
    plan = builder.build_serialized_network(network, config)
    if plan is None:
        raise BackendError("TensorRT could not build the engine; its log above says why")
    return Built(bytes(plan), b"" if timing_cache is None else bytes(timing_cache.serialize()))


def _progress_monitor(trt: Any) -> Any:
    class Progress(trt.IProgressMonitor):
        """Lines of log, which a terminal and `ros2 launch` both show."""

        def __init__(self) -> None:
            trt.IProgressMonitor.__init__(self)
            self._phases: dict[str, tuple[int, int]] = {}
            self._started = self._reported = time.monotonic()

        def phase_start(self, phase_name: str, parent_phase: str | None, num_steps: int) -> None:
            self._phases[phase_name] = (0, num_steps)

        def phase_finish(self, phase_name: str) -> None:
            self._phases.pop(phase_name, None)

        def step_complete(self, phase_name: str, step: int) -> bool:
            self._phases[phase_name] = (step + 1, self._phases.get(phase_name, (0, 0))[1])
            if (now := time.monotonic()) - self._reported >= _REPORT_EVERY_S:
                self._reported = now
                steps = (f"{name} {done}/{of}" for name, (done, of) in list(self._phases.items()))
                _log.info("building for %.0f s: %s", now - self._started, ", ".join(steps))
            return True

    return Progress()
