"""A network as every back end runs it."""

import copy

import torch
from torch import Tensor, nn

from pc_perception.networks.layers import fold_norms, set_k


class Deployed(nn.Module):
    """A frozen copy with its batch norms folded, which returns scores that sum to one."""

    def __init__(self, network: nn.Module, k: int) -> None:
        super().__init__()
        self.network = set_k(copy.deepcopy(network), k)
        self.eval()
        with torch.no_grad():
            fold_norms(self.network)
        self.requires_grad_(False)
        for layer in self.modules():
            if isinstance(layer, nn.Linear):  # BLAS is faster when the transpose is contiguous.
                layer.weight.data = layer.weight.T.contiguous().T

    def forward(self, *inputs: Tensor) -> Tensor:
        # torch's softmax is several times slower along a short last axis.
        return self.network(*inputs).transpose(1, -1).softmax(1).transpose(1, -1)
