"""Layers on (batch, points, channels) tensors."""

import functools
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_linear_bn_eval

from pc_perception import ops


@dataclass(frozen=True)
class Graph:
    index: Tensor  # (batch, points, k)
    offsets: Tensor  # (batch, points, k, 3): from each point to its neighbours

    @functools.cached_property
    def directions(self) -> Tensor:
        # The guard is large enough to survive half precision; a point's edge to itself is zero.
        x, y, z = self.offsets.unbind(3)
        return self.offsets * (x * x + y * y + z * z + 1e-3).rsqrt().unsqueeze(3)


class PointNorm(nn.BatchNorm1d):
    """Batch norm over all the points of a batch."""

    def forward(self, features: Tensor) -> Tensor:
        return super().forward(features.flatten(0, 1)).view(features.shape)


class Dense(nn.Module):
    """A linear layer and its batch norm."""

    def __init__(self, inputs: int, outputs: int, initial_gain: float = 1.0) -> None:
        super().__init__()
        self.linear = nn.Linear(inputs, outputs, bias=False)
        self.norm = PointNorm(outputs)
        nn.init.constant_(self.norm.weight, initial_gain)

    def forward(self, features: Tensor) -> Tensor:
        return self.norm(self.linear(features))


def fold_norms(module: nn.Module) -> None:
    """Move the batch norms of a frozen module in evaluation mode into the layers before them."""
    if isinstance(module, Residual):
        module.fold_norm()
    for name, child in module.named_children():
        if isinstance(child, Dense):
            setattr(module, name, fuse_linear_bn_eval(child.linear, child.norm))
        else:
            fold_norms(child)


class EdgeConv(nn.Module):
    """A single-layer EdgeConv that also sees where each neighbour lies."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.neighbour = nn.Linear(inputs, outputs, bias=False)
        self.centre = nn.Linear(inputs, outputs, bias=False)
        self.position = nn.Parameter(0.3 * torch.randn(3, outputs))
        with torch.no_grad():  # Start near the paper's x_j - x_i.
            self.centre.weight.mul_(0.5).sub_(self.neighbour.weight)

    def inside_maximum(self) -> list[Tensor]:
        """The weights to scale, along their last axis, to scale the maximum."""
        return [self.neighbour.weight.T, self.position]

    def forward(self, features: Tensor, graph: Graph) -> Tensor:
        position = (graph.offsets, self.position)
        return ops.edge_conv(self.neighbour(features), self.centre(features), graph.index, position)


class GcnConv(nn.Module):
    """3D-GCN's convolution with one support."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.support = nn.Linear(inputs, outputs)
        self.centre = nn.Linear(inputs, outputs, bias=False)
        self.kernel = nn.Parameter(0.3 * torch.randn(3, outputs))

    def inside_maximum(self) -> list[Tensor]:
        return [self.support.weight.T, self.support.bias]

    def forward(self, features: Tensor, graph: Graph) -> Tensor:
        kernel = nn.functional.normalize(self.kernel, dim=0)
        support, centre = self.support(features), self.centre(features)
        return ops.gcn_conv(support, centre, graph.index, graph.directions, kernel)


CONVOLUTIONS: dict[str, type[EdgeConv | GcnConv]] = {"edge": EdgeConv, "gcn": GcnConv}


class Residual(nn.Module):
    """A graph convolution and a dense layer, added to their input."""

    def __init__(self, convolution: str, width: int, skip_rate: float) -> None:
        super().__init__()
        self.convolution = CONVOLUTIONS[convolution](width, width)
        self.norm: nn.Module = PointNorm(width)
        self.mix = Dense(width, width, initial_gain=0.3)
        self.skip_rate = skip_rate

    def fold_norm(self) -> None:
        norm, convolution = self.norm, self.convolution
        assert isinstance(norm, PointNorm)
        assert norm.running_var is not None
        scale = norm.weight * (norm.running_var + norm.eps).rsqrt()
        if (scale >= 0).all():  # A negative scale would turn the maximum into a minimum.
            for weight in convolution.inside_maximum():
                weight.mul_(scale)
            convolution.centre = fuse_linear_bn_eval(convolution.centre, norm)
            self.norm = nn.Identity()

    def forward(self, features: Tensor, graph: Graph) -> Tensor:
        change = self.mix(self.norm(self.convolution(features, graph)).relu_())
        if self.training and self.skip_rate:  # Stochastic depth: some clouds skip this block.
            kept = nn.functional.dropout(change.new_ones(len(change), 1, 1), self.skip_rate)
            return torch.addcmul(features, change, kept)
        return features + change
