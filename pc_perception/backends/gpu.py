"""All the code that needs a GPU. torch supplies the memory, the stream and the CUDA graph."""

import abc
import logging
from collections.abc import Callable, Sequence

import torch

from pc_perception.backends.deployed import Deployed
from pc_perception.backends.engine_cache import cached_engine
from pc_perception.backends.interface import BackendError
from pc_perception.backends.machine import gpu_name
from pc_perception.backends.onnx_export import OUTPUT_NAME
from pc_perception.backends.staging import Staging
from pc_perception.backends.tensorrt_build import load_tensorrt
from pc_perception.compute.arrays import Array

_log = logging.getLogger(__name__)


class _GpuBackend(abc.ABC):
    def __init__(self, network: Deployed) -> None:
        self.precision, self._gpu = network.precision, gpu_name()
        self._stream = torch.cuda.Stream()
        self._done = torch.cuda.Event(blocking=True)  # Any other wait keeps a core busy.
        with torch.cuda.stream(self._stream):
            self._staging = Staging(network, "cuda")
            self._set_up(network)
            self._enqueue()  # A first run allocates, which a capture forbids.
            self._wait()
            self._compute = self._captured()

    def __call__(self, inputs: Sequence[Array]) -> Array:
        with torch.cuda.stream(self._stream):
            return self._staging.run(inputs, self._compute, self._wait)

    @abc.abstractmethod
    def _set_up(self, network: Deployed) -> None: ...

    @abc.abstractmethod
    def _enqueue(self) -> None:
        """Compute the staged scores from the staged inputs, on the stream."""

    def _wait(self) -> None:
        self._done.record(self._stream)
        self._done.synchronize()

    def _captured(self) -> Callable[[], None]:
        graph = torch.cuda.CUDAGraph()
        try:
            # Another thread may be running an earlier model meanwhile.
            graph.capture_begin(capture_error_mode="thread_local")
            try:
                self._enqueue()
            finally:
                graph.capture_end()
        except RuntimeError as error:
            _log.warning("running without a CUDA graph, which is slower: %s", error)
            return self._enqueue
        return graph.replay


class CudaBackend(_GpuBackend):
    """The operators' torch definitions."""

    name = "cuda"

    def _set_up(self, network: Deployed) -> None:
        self._network = network.to("cuda")

    def _enqueue(self) -> None:
        self._staging.scores.copy_(self._network(*self._staging.inputs))


class TensorRTBackend(_GpuBackend):
    name = "tensorrt"

    def _set_up(self, network: Deployed) -> None:
        trt, logger = load_tensorrt()
        self._runtime = trt.Runtime(logger)
        self._engine = cached_engine(network, self._gpu, self._runtime.deserialize_cuda_engine)
        self._context = self._engine.create_execution_context()
        if self._context is None:
            raise BackendError("TensorRT could not set the engine up; the GPU may be out of memory")
        names = [*(spec.name for spec in network.inputs), OUTPUT_NAME]
        for name, buffer in zip(names, [*self._staging.inputs, self._staging.scores], strict=True):
            if not self._context.set_tensor_address(name, buffer.data_ptr()):
                raise BackendError(f"the engine does not take {name}; TensorRT's log says why")

    def _enqueue(self) -> None:
        if not self._context.execute_async_v3(self._stream.cuda_stream):
            raise BackendError("TensorRT could not run the engine; its log above says why")
