"""How the benchmarks time things."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np

from pc_perception.compute.arrays import Array


def median_ms(*contestants: Callable[[], Any], turns: int = 5, repeats: int = 5) -> Array:
    """Contestants take turns, so that a noisy machine slows them alike. One more turn warms up."""
    seconds = np.zeros((len(contestants), 1 + turns, repeats))
    for turn, number, repeat in np.ndindex(1 + turns, len(contestants), repeats):
        started = time.perf_counter()
        contestants[number]()
        seconds[number, turn, repeat] = time.perf_counter() - started
    return 1e3 * np.median(seconds[:, 1:], axis=(1, 2))
