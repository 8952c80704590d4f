"""torch: with the fused kernels on the CPU, and with the plain operators on CUDA."""

from collections.abc import Sequence

import torch

from pc_perception.backends.deployed import Deployed
from pc_perception.backends.interface import BackendError
from pc_perception.compute.arrays import Array
from pc_perception.models.model_file import Model

_CPU_POINTS = 4096


def require_cuda() -> None:
    if not torch.cuda.is_available():
        build = (
            "finds no NVIDIA GPU and driver" if torch.version.cuda else "is a build without CUDA"
        )
        raise BackendError(
            f"it needs an NVIDIA GPU and a CUDA build of torch, and this torch {build}"
        )


class TorchBackend:
    def __init__(self, model: Model, k: int, device: str) -> None:
        if device == "cuda":
            require_cuda()
        self.name = device
        self._network = Deployed(model.network, k).to(device)

    def __call__(self, inputs: Sequence[Array]) -> Array:
        # A CPU is quickest on few enough points for a layer's output to stay in its cache.
        run = max(_CPU_POINTS // inputs[0].shape[1], 1) if self.name == "cpu" else len(inputs[0])
        with torch.inference_mode():
            parts = (torch.from_numpy(array).to(self.name).split(run) for array in inputs)
            scores = [self._network(*tensors) for tensors in zip(*parts, strict=True)]
            return torch.cat(scores).contiguous().cpu().numpy()
