"""torch: with the fused kernels on the CPU, and with the plain operators on CUDA."""

from collections.abc import Sequence

import torch

from pc_perception.backends.deployed import Deployed
from pc_perception.backends.interface import BackendError
from pc_perception.compute.arrays import Array
from pc_perception.models.model_file import Model


def require_cuda() -> None:
    if not torch.cuda.is_available():
        build = (
            "finds no NVIDIA GPU and driver" if torch.version.cuda else "is a build without CUDA"
        )
        raise BackendError(
            f"it needs an NVIDIA GPU and a CUDA build of torch, and this torch {build}"
        )


class TorchBackend:
    def __init__(self, model: Model, device: str) -> None:
        if device == "cuda":
            require_cuda()
        self.name = device
        self._network = Deployed(model.network).to(device)

    def __call__(self, inputs: Sequence[Array]) -> Array:
        with torch.inference_mode():
            tensors = (torch.from_numpy(array[None]).to(self.name) for array in inputs)
            return self._network(*tensors)[0].contiguous().cpu().numpy()
