"""NumPy's bin edges, and the formula that finds an element's bin."""

from __future__ import annotations

import functools
import math
import operator
import os
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .._adapters.numbers import plain_numbers
from .._arrays.inputs import is_dask_backed
from .._core import in_default_float_mode
from .._graph.node import Lazy, lazy, post_order
from .._runtime.warnings import warn
from . import extrema, order, shape, statistics, sums

_MOST_BINS = 2**31 - 1
_BIN_BYTES = 64  # of edges, tables and counts, all told
_MOST_KEPT_EDGES = 1 << 13


class Sample(NamedTuple):
    values: Any
    shown: Any
    device: str | None

    def reduced(self, function: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
        if is_dask_backed(self.values) or is_dask_backed(self.shown):
            raise ValueError(
                "finding the bins would compute a Dask array; give their edges, or their number "
                "and a range"
            )
        return function(self.values, *arguments, where=self.shown, device=self.device, **keywords)


def check_bin_count(count: int) -> None:
    if count < _MOST_KEPT_EDGES:
        return
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    if count > min(_MOST_BINS, memory // _BIN_BYTES):
        raise MemoryError(f"there is no room for {count} bins; ask for fewer")


def outer_edges(sample: Sample, given: Any, dtype: Any = None) -> tuple[Any, Any]:
    """Ends that are found in the sample take any `dtype`."""
    if given is not None:
        low, high = (plain_numbers(end, "range") for end in given)
        low, high = (
            end if isinstance(end, int | float) else np.asarray(end)[()] for end in (low, high)
        )
        if low > high:
            raise ValueError("max must be larger than min in range parameter.")
    elif sample.values.size == 0 or (sample.shown is not True and not sample.reduced(sums.count)):
        low, high = 0, 1
    else:
        low, high = (sample.reduced(end, fill_value=0) for end in (extrema.min, extrema.max))
        low, high = (low, high) if dtype is None else (dtype.type(low), dtype.type(high))
    if not (np.isfinite(low) and np.isfinite(high)):
        origin = "autodetected" if given is None else "supplied"
        raise ValueError(f"{origin} range of [{low}, {high}] is not finite")
    return (low - 0.5, high + 0.5) if low == high else (low, high)


def _gap(low: Any, high: Any) -> Any:
    """In NumPy's dtype, but with no integer wrapping around."""
    return int(high) - int(low) if np.result_type(low, high).kind in "iu" else high - low


def _stone_width(sample: Sample, size: int, span: Any, count: Callable[[int], Any]) -> Any:
    def risk(bins: int) -> Any:
        shares = count(bins) / size
        return (2 - (size + 1) * shares.dot(shares)) / (span / bins)

    most = max(100, math.isqrt(size))
    best = min(range(1, most + 1), key=risk)
    if best == most:
        warn("The number of bins estimated may be suboptimal.")
    return span / best


def _width(rule: str, sample: Sample, size: int, count: Callable[[int], Any]) -> Any:
    span = _gap(*outer_edges(sample, None)) if sample.reduced(shape.ptp) else 0
    if not span:
        return 0
    sturges, by_root = span / (np.log2(size) + 1), span / np.sqrt(size)
    if rule in ("fd", "auto"):
        lower, upper = sample.reduced(order.percentile, [25, 75])
        by_quartiles = 2 * (upper - lower) * size ** (-1 / 3)
        return by_quartiles if rule == "fd" else min(max(by_quartiles, by_root / 2), sturges)
    if rule == "scott":
        return (24 * np.pi**0.5 / size) ** (1 / 3) * sample.reduced(statistics.std)
    if rule == "doane":
        if size <= 2:
            return 0
        error = np.sqrt(6 * (size - 2) / ((size + 1) * (size + 3)))
        return span / (
            1 + np.log2(size) + np.log2(1 + abs(sample.reduced(shape.skew, None)) / error)
        )
    if rule == "stone":
        return _stone_width(sample, size, span, count)
    return {"sturges": sturges, "sqrt": by_root, "rice": span / (2 * size ** (1 / 3))}[rule]


def estimated_count(
    rule: str, sample: Sample, ends: tuple[Any, Any], count: Callable[[int], Any]
) -> int:
    """`count` gives the histogram with so many bins."""
    if rule not in ("auto", "fd", "doane", "scott", "stone", "rice", "sturges", "sqrt"):
        raise ValueError(f"{rule!r} is not a valid estimator for `bins`")
    sample.reduced(sums.count)
    x = lazy(sample.values)
    sample = sample._replace(shown=(x >= ends[0]) & (x <= ends[1]) & sample.shown)
    size = int(sample.reduced(sums.count))
    width = _width(rule, sample, size, count) if size else 0
    if width and sample.values.dtype.kind in "iu":
        width = max(width, 1)
    return int(np.ceil(_gap(*ends) / width)) if width else 1


def checked_count(bins: Any) -> int:
    try:
        count = operator.index(bins)
    except TypeError:
        raise TypeError("`bins` must be an integer, a string, or an array") from None
    if count < 1:
        raise ValueError("`bins` must be positive, when an integer")
    check_bin_count(count)
    return count


@functools.lru_cache(32, typed=True)
def _spaced(count: int, low: Any, high: Any, dtype: np.dtype[Any]) -> Any:
    common = np.result_type(low, high, dtype)
    edges = np.linspace(low, high, count + 1, dtype=np.float64 if common.kind in "iu" else common)
    if np.any(edges[:-1] >= edges[1:]):
        raise ValueError(f"Too many bins for data range. Cannot create {count} finite-sized bins.")
    return edges


def even_edges(count: int, ends: tuple[Any, Any], dtype: np.dtype[Any]) -> Any:
    if count >= _MOST_KEPT_EDGES:
        return _spaced.__wrapped__(count, *ends, dtype)
    edges = _spaced(count, *ends, dtype).copy()
    edges[-1] = edges[-1] or ends[1]  # The cache cannot tell the two zeros apart.
    return edges


def checked_edges(bins: Any) -> Any:
    edges = np.array(plain_numbers(bins, "bins"))
    if edges.ndim != 1:
        raise ValueError("`bins` must be 1d, when an array")
    if np.any(edges[:-1] > edges[1:]) or np.any(edges != edges):
        raise ValueError("`bins` must increase monotonically, when an array")
    return edges


def _nearest_edge(x: Any, edges: Any) -> Any:
    """Its number as a float, as if the edges were evenly spaced. It never falls as x rises."""
    working = np.float32 if edges.dtype == np.float32 else np.float64
    low, high = edges[[0, -1]].astype(working)
    return np.rint((x.astype(working, copy=False) - low) * (working(len(edges) - 1) / (high - low)))


def _edge_at(places: Any, edges: Any, is_inside: Any) -> Any:
    """By arithmetic if that gives the very edges, to save a table. The last one decides nothing."""
    count = len(edges) - 1

    def computed(at: Any, working: Any) -> Any:
        low, high = edges[[0, -1]].astype(working)
        return (at.astype(working) * ((high - low) / working(count)) + low).astype(edges.dtype)

    for working in (np.float32, np.float64) if edges.dtype.kind == "f" else ():
        with np.errstate(all="ignore"):
            trial = computed(np.arange(count, dtype=places.dtype), working)
        if np.array_equal(trial, edges[:-1]):
            return computed(places, working)
    return lazy(edges)[np.where(is_inside, places, 0).astype(np.int32)]


def _formula(x: Any, edges: Any) -> Any:
    edges = edges.astype(np.result_type(x.dtype, edges.dtype))
    x, last = x.astype(edges.dtype), len(edges) - 2
    if last < 0:
        return np.where(x == x, -1, -1)
    is_inside = (x >= edges[0]) & (x <= edges[-1])
    with np.errstate(all="ignore"):
        are_even = np.array_equal(_nearest_edge(edges, edges), np.arange(len(edges)))
    if are_even:
        nearest = _nearest_edge(x, edges)
        found = np.where(x < _edge_at(nearest, edges, is_inside), nearest - 1, nearest)
    else:
        found = np.searchsorted(edges, x, "right") - 1
    return np.where(is_inside, np.where(x < edges[-2], found, last), -1).astype(np.int32)


@functools.lru_cache(32)
def _steps(edges: bytes, edge_dtype: Any, shape: tuple[int, ...], dtype: Any) -> list[Lazy]:
    """A stand-in for the elements, and then the nodes of the formula that depend on it."""
    x = Lazy("array", (), None, shape, dtype)
    steps = {x: None}
    for node in post_order([in_default_float_mode(_formula, x, np.frombuffer(edges, edge_dtype))]):
        if any(operand in steps for operand in node._operands):
            steps[node] = None
    return list(steps)


def bins_of(x: Any, edges: Any) -> Any:
    """The lazy number of each element's bin, or -1. The last bin includes its upper edge."""
    x = lazy(x)
    if len(edges) > _MOST_KEPT_EDGES or edges.dtype.kind not in "iuf":
        return _formula(x, edges)
    # Deriving the formula takes as long as a GPU needs for 10^8 elements. Copying it does not.
    stand_in, *steps = _steps(edges.tobytes(), edges.dtype, x.shape, x.dtype)
    copies = {stand_in: x}
    for node in steps:
        operands = tuple(map(copies.get, node._operands, node._operands))
        x = copies[node] = Lazy(node._op, operands, node._detail, node.shape, node.dtype)
    return x
