"""Linear layers with batch norm, on tensors whose last axis is the channels."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_linear_bn_eval

from pc_perception import ops
from pc_perception.ops import Moments


class Linear(nn.Linear):
    def forward(self, features: Tensor, leak: float = 1) -> Tensor:
        return ops.linear(features, self.weight, self.bias, leak)


class PointNorm(nn.BatchNorm1d):
    """Batch norm over all the points of a batch."""

    def forward(self, features: Tensor) -> Tensor:
        return super().forward(features.flatten(0, -2)).view(features.shape)

    def _running(self) -> tuple[Tensor, Tensor]:
        assert self.running_mean is not None
        assert self.running_var is not None
        return self.running_mean, self.running_var

    @torch.no_grad()
    def track(self, batch: Moments) -> None:
        mean, variance = self._running()
        mean.lerp_(batch.mean, self.momentum or 0)
        variance.lerp_(batch.variance * batch.size / (batch.size - 1), self.momentum or 0)

    def scale_and_shift(self, batch: Moments | None) -> tuple[Tensor, Tensor]:
        """Return what this norm does to a batch of such moments, or to any in evaluation."""
        if batch is not None:
            self.track(batch)
        mean, variance = batch[:2] if batch else self._running()
        scale = self.weight * (variance + self.eps).rsqrt()
        return scale, self.bias - mean * scale


class Dense(nn.Module):
    """A linear layer and its batch norm."""

    keeps_fp32 = False  # even in a half-precision network

    def __init__(self, inputs: int, outputs: int, initial_gain: float = 1.0) -> None:
        super().__init__()
        self.linear = Linear(inputs, outputs, bias=False)
        self.norm: PointNorm | nn.Identity = PointNorm(outputs)
        nn.init.constant_(self.norm.weight, initial_gain)

    def fold_norm(self) -> None:
        if isinstance(self.norm, PointNorm):
            self.linear, self.norm = fuse_linear_bn_eval(self.linear, self.norm), nn.Identity()

    def forward(self, features: Tensor, leak: float = 1) -> Tensor:
        """`leak` is the slope of the activation that follows, as in `ops.activated`."""
        if not isinstance(self.norm, PointNorm):
            return self.linear(features, leak)
        return ops.activated(self.norm(self.linear(features)), leak)

    def joined(self, shared: Tensor, features: Tensor, leak: float) -> Tensor:
        """Apply the layer to each point's features with its cloud's `shared` vector in front."""
        first, rest = self.linear.weight.split([shared.shape[1], features.shape[2]], 1)
        bias = nn.functional.linear(shared, first, self.linear.bias)
        if len(bias) == 1 and not isinstance(self.norm, PointNorm):
            return ops.linear(features, rest, bias[0], leak)
        return ops.activated(self.norm(ops.linear(features, rest).add_(bias.unsqueeze(1))), leak)

    def maximum(self, operator: Callable[[Tensor, bool], tuple[Tensor, Moments | None]]) -> Tensor:
        """Return the largest of the layer's outputs, by an operator that never holds them all.

        `operator(weight, measure)` gives the maximum, before the norm, and the moments if asked.
        """
        if not isinstance(self.norm, PointNorm):
            return operator(self.linear.weight, False)[0] + self.linear.bias
        # Under a negative scale the smallest input wins, which is the largest of its opposite.
        sign = 1 - 2 * (self.norm.weight < 0).to(self.norm.weight.dtype)
        largest, moments = operator(self.linear.weight * sign.unsqueeze(1), self.training)
        moments = moments and moments._replace(mean=moments.mean * sign)
        scale, shift = self.norm.scale_and_shift(moments)
        return torch.addcmul(shift, largest, scale * sign)
