"""Where numbers may have fewer digits, and where they may not."""

import contextlib
from collections.abc import Iterator
from contextvars import ContextVar

import torch
from llvmlite.binding import get_host_cpu_features

# Elsewhere torch emulates bfloat16, which is slower than float32.
_HAS_BFLOAT16 = get_host_cpu_features().get("avx512bf16", False)

_quick = ContextVar("quick", default=False)


@contextlib.contextmanager
def quick_products() -> Iterator[None]:
    """Multiply through oneDNN (on AMD twice torch's usual rate) or in TF32, and allow bfloat16."""
    before, token = torch.get_float32_matmul_precision(), _quick.set(True)
    torch.set_float32_matmul_precision("medium")
    try:
        yield
    finally:
        torch.set_float32_matmul_precision(before)
        _quick.reset(token)


def coarse_products() -> contextlib.AbstractContextManager[object]:
    """Mark wide layers that hold no geometry: under `quick_products` they may use bfloat16."""
    if _quick.get() and _HAS_BFLOAT16:
        return torch.autocast("cpu", torch.bfloat16, cache_enabled=False)
    return contextlib.nullcontext()


def at_least_fp32(values: torch.Tensor) -> torch.Tensor:
    """For distances and long sums, which half precision would spoil or overflow."""
    return values.float() if values.dtype.itemsize < 4 else values
