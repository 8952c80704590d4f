"""Where a frame's time goes. Pipelines mark their stages; a benchmark or a node may listen."""

import contextlib
import time
from collections.abc import Iterator
from contextvars import ContextVar


class _Watch:
    def __init__(self) -> None:
        self.seconds: dict[str, float] = {}
        self.last = time.perf_counter()


_watch: ContextVar[_Watch | None] = ContextVar("watch", default=None)


@contextlib.contextmanager
def timed_stages() -> Iterator[dict[str, float]]:
    """Yield each stage's seconds, filled in as this thread passes them."""
    watch = _Watch()
    token = _watch.set(watch)
    try:
        yield watch.seconds
    finally:
        _watch.reset(token)


def lap(stage: str) -> None:
    """Count the time since the last lap towards this stage."""
    if watch := _watch.get():
        before, watch.last = watch.last, time.perf_counter()
        watch.seconds[stage] = watch.seconds.get(stage, 0) + watch.last - before
