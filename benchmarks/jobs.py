"""Timing gpured alone on resident data, under other values of csrc/settings.h."""

import contextlib
import functools
import math
import random
from collections.abc import Callable, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from dataclasses import dataclass

import numpy as np

import gpured as gr
from gpured._runtime import settings as tuning

from .data import CORES, MIB, cancelling, normal
from .failures import survived
from .processes import SPAWN
from .resident import filled, view
from .timing import Call, median_seconds

_BUDGET = 0.004  # sweeps have hundreds of points
_BLOCK_BYTES = 8 * MIB
_MOST_COMPILERS = 12


@dataclass(frozen=True)
class Setup:
    device: str
    nbytes: int

    def size(self, dtype: str) -> int:
        return self.nbytes // np.dtype(dtype).itemsize


@functools.lru_cache(maxsize=2)
def vector(setup: Setup, dtype: str, *, defeats_certificate: bool = False) -> gr.DeviceArray:
    nbytes = min(setup.nbytes, _BLOCK_BYTES)
    # An odd period, so that no row or column repeats its neighbour.
    block = cancelling(dtype, nbytes) if defeats_certificate else normal(dtype, nbytes)[1:]
    return filled(block, setup.size(dtype), setup.device)


@dataclass(frozen=True)
class Job:
    name: str
    prepare: Callable[[Setup], Call]  # must pickle
    settings: str = ""  # such as "waves=1,batch_bytes=128"


def overridden(settings: str) -> contextlib.AbstractContextManager[None]:
    pairs = (pair.split("=") for pair in settings.split(",") if pair)
    return tuning.overridden(**{name: int(value) for name, value in pairs})


def measure(job: Job, setup: Setup, columns: Sequence[str] = ("",)) -> list[float]:
    """Seconds under each column's further settings. A failure is reported, and gives NaN."""
    times = [math.nan] * len(columns)
    with survived(job.name), overridden(job.settings):
        call = job.prepare(setup)
        for index, settings in enumerate(columns):
            with survived(f"{job.name} {settings}"), overridden(settings):
                times[index] = median_seconds(call, _BUDGET, _BUDGET)
    return times


def _call_once(setup: Setup, columns: Sequence[str], job: Job) -> None:
    with contextlib.suppress(Exception), overridden(job.settings):  # `measure` reports it
        call = job.prepare(setup)
        for settings in columns:
            with overridden(settings):
                call()


def compile_ahead(jobs: Sequence[Job], setup: Setup, columns: Sequence[str] = ("",)) -> None:
    """Fills the kernel cache from many processes. One process compiles one kernel at a time."""
    processes = min(len(jobs), CORES, _MOST_COMPILERS)
    if setup.device == "cuda" and processes > 1:
        # Neighbours mostly need the same kernel, which every process would then compile.
        jobs = random.Random(0).sample(jobs, len(jobs))
        with contextlib.suppress(BrokenExecutor), ProcessPoolExecutor(processes, SPAWN) as pool:
            list(pool.map(functools.partial(_call_once, setup, columns), jobs))


def bare_read_rate(setup: Setup) -> float:
    """Bytes a second of an integer sum, which only reads, less the fixed cost of a call."""
    words = vector(setup, "float64")
    whole, few = (
        median_seconds(
            functools.partial(gr.sum, view(words, (size,), dtype="uint64"), device=setup.device)
        )
        for size in (words.size, 1)
    )
    return setup.nbytes / (whole - few if whole > few else whole)
