"""The wall time of a call that returns only when its work is done."""

import gc
import math
import statistics
from collections.abc import Callable
from dataclasses import dataclass
from time import perf_counter
from typing import Any

Call = Callable[[], Any]

BUDGET = 0.04  # seconds of repeats: about a hundred passes over 1 GiB on an H100
FEWEST_REPEATS = 5
HOPELESS = 10  # a call this many times slower than the time to beat is not repeated


@dataclass(frozen=True)
class Timing:
    """In seconds."""

    median: float
    fastest: float
    repeats: int


def time_call(call: Call, to_beat: float, budget: float = BUDGET) -> tuple[Timing, Any]:
    """Time a call that has already run once. Also returns its last result."""
    times: list[float] = []
    gc.disable()
    try:
        begin = perf_counter()
        while True:
            start = perf_counter()
            result = call()
            end = perf_counter()
            times.append(end - start)
            if end - begin > budget and (
                len(times) >= FEWEST_REPEATS or min(times) > HOPELESS * to_beat
            ):
                return Timing(statistics.median(times), min(times), len(times)), result
            del result  # so that a caching allocator can hand out the same buffer again
    finally:
        gc.enable()


def median_seconds(call: Call, to_beat: float = math.inf, budget: float = BUDGET) -> float:
    """Warm a call up, and then time it."""
    call()
    return time_call(call, to_beat, budget)[0].median
