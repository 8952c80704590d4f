"""Muon (Jordan et al., 2024): momentum whose update is made nearly orthogonal.

torch's own needs version 2.9, which JetPack 6 lacks, and always multiplies in bfloat16, which
takes a second a step on a processor without it.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from pc_perception.ops import coarse_products

_MOMENTUM = 0.95
_QUINTIC = (3.4445, -4.775, 2.0315)  # Five rounds take every singular value near to one.
_ADAMW_RMS = 0.2  # Updates are as large as AdamW's, so the two share a learning rate.


class Muon(torch.optim.Optimizer):
    def __init__(self, matrices: Sequence[Tensor], weight_decay: float) -> None:
        super().__init__(matrices, {"lr": 0.0, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for weight in group["params"]:
                state = self.state[weight]
                if not state:
                    state["momentum"] = torch.zeros_like(weight)
                momentum = state["momentum"].lerp_(weight.grad, 1 - _MOMENTUM)
                update = _orthogonalised(weight.grad.lerp(momentum, _MOMENTUM))
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                weight.sub_(update, alpha=group["lr"] * _ADAMW_RMS * max(weight.shape) ** 0.5)


def _orthogonalised(matrix: Tensor) -> Tensor:
    if len(matrix) > matrix.shape[1]:
        return _orthogonalised(matrix.T).T
    linear, cubic, quintic = _QUINTIC
    matrix = matrix / matrix.norm().clamp(min=1e-7)
    with coarse_products():
        for _ in range(5):
            gram = matrix @ matrix.T
            higher = torch.addmm(gram, gram, gram, beta=cubic, alpha=quintic)
            matrix = torch.addmm(matrix, higher, matrix, beta=linear)
    return matrix
