"""Batch norm's statistics, for operators that never hold the values which they describe."""

from typing import NamedTuple

import torch
from torch import Tensor


class Moments(NamedTuple):
    mean: Tensor  # (channels,)
    variance: Tensor  # (channels,), biased
    size: int

    @classmethod
    def of(cls, values: Tensor) -> "Moments":
        rows = values.flatten(0, -2)
        variance, mean = torch.var_mean(rows, 0, correction=0)
        return cls(mean, variance, len(rows))

    @classmethod
    def from_sums(cls, sums: Tensor, size: int) -> "Moments":
        """`sums` is (2, channels): of the values, and of their squares."""
        mean, mean_square = sums / size
        return cls(mean, (mean_square - mean * mean).clamp(min=0), size)
