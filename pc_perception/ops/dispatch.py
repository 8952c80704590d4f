"""The choice between an operator's two forms."""

import contextlib
from collections.abc import Iterator
from contextvars import ContextVar

import torch

from pc_perception.compute.arrays import Array

_plain = ContextVar("plain", default=False)


@contextlib.contextmanager
def plain_torch() -> Iterator[None]:
    """Run the operators' torch definitions in this thread, as an export must."""
    token = _plain.set(True)
    try:
        yield
    finally:
        _plain.reset(token)


def is_fused(tensor: torch.Tensor) -> bool:
    return not _plain.get() and tensor.is_cpu and tensor.dtype == torch.float32


def arrays(*tensors: torch.Tensor) -> list[Array]:
    """Hand tensors to a kernel, without a copy where they are contiguous."""
    return [tensor.detach().contiguous().numpy() for tensor in tensors]
