"""Counts and exact weights in bins."""

from __future__ import annotations

import functools
import math
import operator
from typing import Any, SupportsIndex

import numpy as np

from .._adapters.numbers import check_pairing, numbers_of
from .._arrays.inputs import as_condition, is_dask_backed
from .._compiler.evaluation import evaluate
from .._graph.node import Lazy, lazy
from .._runtime.types import Input, Result
from .._runtime.warnings import warn
from . import extrema, sums
from .bins import (
    Sample,
    bins_of,
    check_bin_count,
    checked_count,
    checked_edges,
    estimated_count,
    even_edges,
    outer_edges,
)


def _operands(
    taker: str, given: list[Input], weights: Input, where: Input
) -> tuple[list[Any], Any, Any]:
    """The arrays and the weights, all of one shape, and which of their elements count."""
    operands = [*given, weights][: len(given) + (weights is not None)]
    check_pairing([*operands, where])
    held = [numbers_of(operand, taker) for operand in operands]
    arrays, conditions = [each.values for each in held], [each.shown() for each in held]
    if any(array.shape != arrays[0].shape for array in arrays[1:]):
        shapes = " and ".join(str(array.shape) for array in arrays)
        rule = (
            "x and y must have the same length."
            if arrays[len(given) - 1].shape != arrays[0].shape
            else "weights should have the same shape as a."
        )
        raise ValueError(f"{rule} {taker} was given shapes {shapes}")
    if any(array.dtype.kind == "c" for array in arrays[: len(given)]):
        raise TypeError(f"{taker} cannot put complex numbers in order")
    if where is not True:
        conditions.append(
            where if isinstance(where, Lazy) or is_dask_backed(where) else lazy(as_condition(where))
        )
    conditions = [condition for condition in conditions if condition is not True]
    if any(map(is_dask_backed, arrays + conditions)):
        arrays, conditions = (
            [evaluate(each) if isinstance(each, Lazy) else each for each in own]
            for own in (arrays, conditions)
        )
    shown = functools.reduce(operator.and_, conditions) if conditions else True
    return arrays[: len(given)], None if weights is None else arrays[-1], shown


def _cells(edges: list[Any], *arrays: Any) -> Any:
    """Each element's flat place in a grid of bins, or -1."""
    cells, *others = map(bins_of, arrays, edges)
    for bins, own in zip(others, edges[1:], strict=True):
        cells = np.where((cells < 0) | (bins < 0), -1, cells * (len(own) - 1) + bins)
    return cells


def _block_cells(edges: list[Any], device: str | None, *blocks: Any) -> Any:
    return np.asarray(evaluate(_cells(edges, *blocks), device=device), np.int32)


def _totals(labels: Any, size: int, weights: Any, dtype: Any, **fields: Any) -> Any:
    """Weights are rounded to `dtype`, if that is given."""
    fields |= {"by": labels, "num_groups": size}
    if weights is None:
        return sums.count(labels, **fields)
    if dtype is None or any(map(is_dask_backed, (weights, labels, fields["where"]))):
        return sums.sum(weights, dtype=dtype, **fields)
    return sums.sum(weights, out=np.empty(size, dtype), **fields)


def _binned(arrays: list[Any], edges: list[Any], weights: Any, dtype: Any, **fields: Any) -> Any:
    shape = [max(len(own) - 1, 0) for own in edges]
    check_bin_count(math.prod(shape))
    if any(map(is_dask_backed, (*arrays, weights, fields["where"]))):
        import dask.array as da

        blocks = [array if is_dask_backed(array) else da.from_array(array) for array in arrays]
        blocks[1:] = [array.rechunk(blocks[0].chunks) for array in blocks[1:]]
        task = functools.partial(_block_cells, edges, fields["device"])
        labels = da.map_blocks(task, *blocks, meta=np.empty((0,) * arrays[0].ndim, np.int32))
    else:
        labels = _cells(edges, *arrays)
    return _totals(labels, math.prod(shape), weights, dtype, **fields).reshape(shape)


def histogram(
    a: Input,
    bins: Any = 10,
    range: Any = None,
    density: bool | None = None,
    weights: Input = None,
    *,
    where: Input = True,
    device: str | None = None,
) -> tuple[Result, Result]:
    """The exact counts in bins, and their edges, as `numpy.histogram`.

    Weights are summed exactly, and rounded once. Given `range` or edges, the input is read once.

    Arguments:
        weights          A weight for each element.

    >>> gr.histogram([0, 0, 0, 3], [0, 2, 4], weights=[1e16, 1, -1e16, 0.5])
    (array([1. , 0.5]), array([0, 2, 4]))
    """
    (x,), weights, shown = _operands("histogram", [a], weights, where)
    if x.dtype == bool:
        warn(f"Converting input from bool to {np.uint8} for compatibility.")
        x = x.astype(np.uint8)
    sample, fields = Sample(x, shown, device), {"where": shown, "device": device}
    if isinstance(bins, str):
        if weights is not None:
            raise TypeError(
                "Automated estimation of the number of bins is not supported for weighted data"
            )
        ends = outer_edges(sample, range)

        def trial(count: int) -> Any:
            return _binned([x], [even_edges(count, ends, x.dtype)], None, None, **fields)

        edges = even_edges(checked_count(estimated_count(bins, sample, ends, trial)), ends, x.dtype)
    elif np.ndim(bins) == 0:
        edges = even_edges(checked_count(bins), outer_edges(sample, range), x.dtype)
    else:
        edges = checked_edges(bins)
    totals = _binned([x], [edges], weights, None, **fields)
    if weights is not None:
        totals = totals.astype(weights.dtype.newbyteorder("="))
    if density:
        totals = totals / np.diff(edges).astype(float) / sums.sum(totals)
    return totals, edges


def histogram2d(
    x: Input,
    y: Input,
    bins: Any = 10,
    range: Any = None,
    density: bool | None = None,
    weights: Input = None,
    *,
    where: Input = True,
    device: str | None = None,
) -> tuple[Result, Result, Result]:
    """The exact counts or weights in a grid of bins, and its edges, as `numpy.histogram2d`.

    Arguments:
        y                Each point's second coordinate.
        bins             A number of equal bins or their edges, for both axes or for each.
        range            The lowest and highest edge along each axis.
        weights          A weight for each point.

    >>> gr.histogram2d([0, 0, 1], [0, 1, 1], 2)[0]
    array([[1., 1.],
           [0., 1.]])
    """
    arrays, weights, shown = _operands("histogram2d", [x, y], weights, where)
    if arrays[0].ndim != 1:
        raise ValueError(f"histogram2d takes 1-D arrays, not ones of shape {arrays[0].shape}")
    each = bins if hasattr(bins, "__len__") and len(bins) in (1, 2) else [bins, bins]
    ranges = [None, None] if range is None else range
    if len(each) != 2 or len(ranges) != 2:
        raise ValueError("bins and range must each have one entry for x and one for y")
    common, edges = np.result_type(*(array.dtype for array in arrays)), []
    for array, own, given in zip(arrays, each, ranges, strict=True):
        if np.ndim(own):
            edges.append(checked_edges(own))
            continue
        count, ends = checked_count(own), outer_edges(Sample(array, shown, device), given, common)
        edges.append(np.linspace(*ends, count + 1))
    totals = _binned(arrays, edges, weights, np.float64, where=shown, device=device).astype(float)
    if density:
        totals = totals / np.diff(edges[0])[:, None] / np.diff(edges[1]) / sums.sum(totals)
    return totals, edges[0], edges[1]


def bincount(
    x: Input,
    /,
    weights: Input = None,
    minlength: SupportsIndex = 0,
    *,
    where: Input = True,
    device: str | None = None,
) -> Result:
    """How often each whole number occurs, or its exact weight, as `numpy.bincount`.

    For a Dask array, `minlength` is the result's length, and must cover every element.

    Arguments:
        weights          A weight for each element.

    >>> gr.bincount([2, 0, 2], weights=[0.1, 1.0, 0.2])
    array([1. , 0. , 0.3])
    """
    (labels,), weights, shown = _operands("bincount", [x], weights, where)
    size, fields = operator.index(minlength), {"where": shown, "device": device}
    if labels.ndim != 1:
        raise ValueError(f"bincount takes a 1-D array, not one of shape {labels.shape}")
    if size < 0:
        raise ValueError("'minlength' must not be negative")
    if labels.dtype.kind not in "iu":
        if labels.dtype != bool and (labels.size or hasattr(x, "dtype")):
            raise TypeError(f"bincount takes integers, not {labels.dtype}")
        labels = labels.astype(np.uint8)
    if is_dask_backed(labels) or is_dask_backed(shown):
        if not size:
            raise ValueError("give minlength: finding the largest would compute the Dask array")
        if labels.dtype.kind == "i":  # -1 would pass for an element in no group.
            labels = np.where(labels == -1, -2, labels)
    elif labels.size:
        # As an unsigned number, one below zero is huge.
        wide = lazy(labels).astype(np.uint64) if labels.dtype.kind == "i" else labels
        largest = int(extrema.max(wide, initial=0, **fields))
        if largest >= 2**63 and labels.dtype.kind == "i":
            raise ValueError("'list' argument must have no negative elements")
        size = max(size, largest + bool(largest or shown is True or sums.count(labels, **fields)))
    check_bin_count(size)
    if weights is not None and weights.dtype.kind == "c":
        raise TypeError("bincount takes real weights; give each part in turn")
    return _totals(labels, size, weights, np.float64, **fields)
