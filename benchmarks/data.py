"""Seeded input arrays, filled on all cores."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .cases import LONG_ROWS

Array = NDArray[Any]
Datasets = dict[tuple[str, str], Array]

CORES = len(os.sched_getaffinity(0))
MIB = 2**20
_CHUNK = 2**19  # a whole number of rows in every layout

# Each kind is made from a chunk of normal data, a generator, and the mean of all the chunks.
KINDS: dict[str, Callable[[Array, np.random.Generator, float], Array]] = {
    "mean subtracted": lambda x, _, mean: x.astype(np.float64) - mean,
    "200 binades": lambda x, rng, _: np.ldexp(x, rng.integers(-100, 100, x.size, np.intc)),
    "1% NaN": lambda x, rng, _: np.where(rng.random(x.size, np.float32) < 0.01, np.nan, x),
    "constant": lambda x, *_: np.repeat(x[:: LONG_ROWS.width], LONG_ROWS.width or 1),
    "offset by 1e8": lambda x, *_: x + 1e8,
}


def for_each_chunk(size: int, work: Callable[[slice], Any]) -> list[Any]:
    with ThreadPoolExecutor(CORES) as pool:
        return list(pool.map(work, (slice(i, i + _CHUNK) for i in range(0, size, _CHUNK))))


def normal(dtype: str, nbytes: int) -> Array:
    values = np.empty(nbytes // np.dtype(dtype).itemsize, dtype)

    def fill(chunk: slice) -> None:
        np.random.default_rng([0, chunk.start]).standard_normal(
            dtype=values.dtype, out=values[chunk]
        )

    for_each_chunk(values.size, fill)
    return values


def cancelling(dtype: str, nbytes: int) -> Array:
    """Runs of 64 values that span 200 binades and cancel, but for two that are smaller still."""
    rng = np.random.default_rng(5)
    runs = normal(dtype, nbytes).reshape(-1, 64)
    runs[:, :31] = np.ldexp(runs[:, :31], rng.integers(-100, 100, (len(runs), 31), np.intc))
    runs[:, 31:62] = -runs[:, :31]
    runs[:, 62:] *= 2.0**-105
    return rng.permuted(runs, axis=1).ravel()


def _derive(kind: str, source: Array) -> Array:
    totals = for_each_chunk(source.size, lambda chunk: source[chunk].sum(dtype=np.float64))
    mean = float(sum(totals)) / source.size
    values = np.empty_like(source)

    def fill(chunk: slice) -> None:
        values[chunk] = KINDS[kind](source[chunk], np.random.default_rng([1, chunk.start]), mean)

    for_each_chunk(values.size, fill)
    return values


def generate(wanted: Iterable[tuple[str, str]], nbytes: int) -> Datasets:
    """One flat array of `nbytes` for each (kind, dtype)."""
    datasets: Datasets = {}
    for kind, dtype in set(wanted):
        if ("normal", dtype) not in datasets:
            datasets["normal", dtype] = normal(dtype, nbytes)
        if kind != "normal":
            datasets[kind, dtype] = _derive(kind, datasets["normal", dtype])
    return datasets
