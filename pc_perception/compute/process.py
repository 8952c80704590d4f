"""Settings for a process that handles a stream of large clouds. Only programs apply them."""

import ctypes
import os

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def tune_process() -> None:
    """Call this before torch is imported."""
    # By default glibc hands each large block back to the kernel, and faults it in again next frame.
    libc = ctypes.CDLL(None)
    libc.mallopt(_M_MMAP_THRESHOLD, 32 << 20)
    libc.mallopt(_M_TRIM_THRESHOLD, 256 << 20)
    # Idle OpenMP threads spin for milliseconds, on cores that the driver and DDS need.
    os.environ.setdefault("GOMP_SPINCOUNT", "10000")
