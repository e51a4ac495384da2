"""Medians, quantiles and the top entries."""

from __future__ import annotations

import operator
from typing import Any, NamedTuple, SupportsIndex

import numpy as np

from .._adapters.numbers import plain_numbers
from .._arrays.containers import unwrap
from .._arrays.dtypes import is_float
from .._arrays.inputs import as_array, is_dask_backed, is_masked_array
from .._arrays.operators import Operators
from .._calls.traits import LINEAR
from .._core import reduce
from .._graph.node import Terminal
from .._runtime.types import NO_VALUE, Axes, Axis, Input, Result

# In the order of gr_method, in kernels/order.h.
METHODS = (
    *("inverted_cdf", "closest_observation", "lower", "higher", "nearest", "linear", "midpoint"),
    *("averaged_inverted_cdf", "interpolated_inverted_cdf", "hazen", "weibull"),
    *("median_unbiased", "normal_unbiased"),
)
_MODES = ("largest", "smallest")


def _fractions(q: Input, whole: int) -> Any:
    """A Python number stays one, and so leaves the result's dtype to the data, as in NumPy."""
    if type(q) not in (int, float):
        q = np.array(plain_numbers(q, "q"))
        if q.dtype.kind not in "biufO":
            raise TypeError(f"q must hold real numbers, not {q.dtype}")
        q = np.array(q + 0, np.float64) if q.dtype.char in "gO" else q  # None is not NaN.
    if whole != 1:
        q = q / whole if isinstance(q, int | float) else np.asarray(q / whole)
    if not (0 <= q <= 1 if isinstance(q, int | float) else np.all((q >= 0) & (q <= 1))):
        kind = "Quantiles" if whole == 1 else "Percentiles"
        raise ValueError(f"{kind} must be in the range [0, {whole}]")
    return q


def _axes(axis: Any) -> Any:
    return tuple(axis) if isinstance(axis, list | np.ndarray) and np.ndim(axis) else axis


def _gives_scalar(a: Input, fields: dict[str, Any]) -> bool:
    """NumPy's quantiles can write one to an `out` of shape (1,)."""
    if fields["keepdims"] or fields["by"] is not None or fields["offsets"] is not None:
        return False
    return fields["axis"] is None or np.size(fields["axis"]) == np.ndim(a)


def _quantile(
    name: str, a: Input, q: Any, axis: Any, method: str, weights: Input, **fields: Any
) -> Result:
    if method not in METHODS:
        raise ValueError(f"{method!r} is not a valid method. Use one of: {', '.join(METHODS)}")
    if weights is not None and method != METHODS[0]:
        raise ValueError(f"Only method 'inverted_cdf' supports weights. Got: {method}.")
    shape = () if isinstance(q, int | float) else q.shape
    if method == "linear" and not isinstance(q, float) and np.asarray(q).dtype.kind in "biu":
        method = "lower"  # NumPy takes the element itself.
    fields |= {"y": weights, "axis": _axes(axis), "variant": METHODS.index(method)}
    name = name if weights is None else f"weighted_{name}"
    out = fields["out"]
    if not shape and type(out) is np.ndarray and out.shape == (1,) and _gives_scalar(a, fields):
        reduce(name, a, table=q, **fields | {"out": out.reshape(())})
        return out
    if len(shape) < 2:
        return reduce(name, a, table=q, **fields)
    if len(shape) > 2:
        raise ValueError("q must be a scalar or 1d")
    flat = reduce(name, a, table=q.reshape(-1), **fields | {"out": None})
    result = flat.reshape(*shape, *flat.shape[1:])
    if out is None:
        return result
    out[...] = result
    return out


def median(
    a: Input,
    axis: Axes = None,
    out: Input = None,
    overwrite_input: bool = False,
    keepdims: bool = False,
    *,
    where: Input = True,
    lengths: Input = None,
    offsets: Input = None,
    by: Input = None,
    num_groups: SupportsIndex | None = None,
    fill_value: Any = NO_VALUE,
    device: str | None = None,
    lazy: bool = False,
) -> Result:
    """The middle element, or the exact midpoint of two, rounded once, as `numpy.median`.

    NaN propagates. Nothing is sorted, so the input may be larger than the GPU or than memory.

    >>> gr.median([1.5e308, 1.7e308])
    np.float64(1.6e+308)
    >>> gr.median([4, 10, 1, 20, 2], by=[0, 1, 0, 1, 0])
    array([ 2., 15.])
    """
    return reduce(
        "median",
        a,
        axis=_axes(axis),
        out=out,
        keepdims=keepdims,
        where=where,
        device=device,
        lengths=lengths,
        offsets=offsets,
        by=by,
        num_groups=num_groups,
        fill_value=fill_value,
        lazy=lazy,
        table=0.5,
        variant=LINEAR,
    )


def nanmedian(
    a: Input,
    axis: Axes = None,
    out: Input = None,
    overwrite_input: bool = False,
    keepdims: bool = False,
    *,
    where: Input = True,
    lengths: Input = None,
    offsets: Input = None,
    by: Input = None,
    num_groups: SupportsIndex | None = None,
    fill_value: Any = NO_VALUE,
    device: str | None = None,
    lazy: bool = False,
) -> Result:
    """The exact median of what is not NaN, rounded once.

    >>> gr.nanmedian([1.0, np.nan, 4.0])
    np.float64(2.5)
    """
    return reduce(
        "nanmedian",
        a,
        axis=_axes(axis),
        out=out,
        keepdims=keepdims,
        where=where,
        device=device,
        lengths=lengths,
        offsets=offsets,
        by=by,
        num_groups=num_groups,
        fill_value=fill_value,
        lazy=lazy,
        table=0.5,
        variant=LINEAR,
    )


def quantile(
    a: Input,
    q: Input,
    axis: Axes = None,
    out: Input = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: bool = False,
    *,
    weights: Input = None,
    where: Input = True,
    lengths: Input = None,
    offsets: Input = None,
    by: Input = None,
    num_groups: SupportsIndex | None = None,
    fill_value: Any = NO_VALUE,
    device: str | None = None,
    lazy: bool = False,
) -> Result:
    """Quantiles at NumPy's ranks, interpolated exactly and rounded once, as `numpy.quantile`.

    NaN propagates. `weights` need `method="inverted_cdf"`, and their shares are exact.

    >>> gr.quantile([1.0, 2.0, np.inf], [0.25, 0.5, 1.0])
    array([1.5, 2. , inf])
    >>> gr.quantile([10, 20, 30], 0.5, weights=[1, 1, 5], method="inverted_cdf")
    np.int64(30)
    """
    return _quantile(
        "quantile",
        a,
        _fractions(q, 1),
        axis,
        method,
        weights,
        out=out,
        keepdims=keepdims,
        where=where,
        device=device,
        lengths=lengths,
        offsets=offsets,
        by=by,
        num_groups=num_groups,
        fill_value=fill_value,
        lazy=lazy,
    )


def nanquantile(
    a: Input,
    q: Input,
    axis: Axes = None,
    out: Input = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: bool = False,
    *,
    weights: Input = None,
    where: Input = True,
    lengths: Input = None,
    offsets: Input = None,
    by: Input = None,
    num_groups: SupportsIndex | None = None,
    fill_value: Any = NO_VALUE,
    device: str | None = None,
    lazy: bool = False,
) -> Result:
    """Quantiles of what is not NaN, interpolated exactly and rounded once. See `quantile`.

    >>> gr.nanquantile([1.0, np.nan, 5.0], 0.25)
    np.float64(2.0)
    """
    return _quantile(
        "nanquantile",
        a,
        _fractions(q, 1),
        axis,
        method,
        weights,
        out=out,
        keepdims=keepdims,
        where=where,
        device=device,
        lengths=lengths,
        offsets=offsets,
        by=by,
        num_groups=num_groups,
        fill_value=fill_value,
        lazy=lazy,
    )


def percentile(
    a: Input,
    q: Input,
    axis: Axes = None,
    out: Input = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: bool = False,
    *,
    weights: Input = None,
    where: Input = True,
    lengths: Input = None,
    offsets: Input = None,
    by: Input = None,
    num_groups: SupportsIndex | None = None,
    fill_value: Any = NO_VALUE,
    device: str | None = None,
    lazy: bool = False,
) -> Result:
    """Percentiles at NumPy's ranks, interpolated exactly and rounded once. See `quantile`.

    Arguments:
        q                A number from 0 to 100, or an array of them. Its axis comes first.

    >>> gr.percentile([1, 2, 3, 4], [50, 100])
    array([2.5, 4. ])
    """
    return _quantile(
        "quantile",
        a,
        _fractions(q, 100),
        axis,
        method,
        weights,
        out=out,
        keepdims=keepdims,
        where=where,
        device=device,
        lengths=lengths,
        offsets=offsets,
        by=by,
        num_groups=num_groups,
        fill_value=fill_value,
        lazy=lazy,
    )


def nanpercentile(
    a: Input,
    q: Input,
    axis: Axes = None,
    out: Input = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: bool = False,
    *,
    weights: Input = None,
    where: Input = True,
    lengths: Input = None,
    offsets: Input = None,
    by: Input = None,
    num_groups: SupportsIndex | None = None,
    fill_value: Any = NO_VALUE,
    device: str | None = None,
    lazy: bool = False,
) -> Result:
    """Percentiles of what is not NaN, interpolated exactly and rounded once. See `quantile`.

    Arguments:
        q                A number from 0 to 100, or an array of them. Its axis comes first.

    >>> gr.nanpercentile([1.0, np.nan, 5.0], 75)
    np.float64(4.0)
    """
    return _quantile(
        "nanquantile",
        a,
        _fractions(q, 100),
        axis,
        method,
        weights,
        out=out,
        keepdims=keepdims,
        where=where,
        device=device,
        lengths=lengths,
        offsets=offsets,
        by=by,
        num_groups=num_groups,
        fill_value=fill_value,
        lazy=lazy,
    )


class TopK(NamedTuple):
    values: Result
    indices: Result


def _as_plain(a: Input, fields: dict[str, Any]) -> Any:
    """The array or formula, if one call can give both its values and its indices."""
    if fields["lazy"] or any(map(is_dask_backed, (a, *fields.values()))):
        return None
    if is_masked_array(a) or type(a) is Terminal or unwrap(a) is not None:
        return None
    if isinstance(a, np.ndarray) and a.dtype.kind in "mM":
        return None
    return a if isinstance(a, Operators) else as_array(a)


def top_k(
    a: Input,
    k: SupportsIndex,
    /,
    *,
    axis: Axis = -1,
    mode: str = "largest",
    sorted: bool = True,
    where: Input = True,
    lengths: Input = None,
    offsets: Input = None,
    by: Input = None,
    num_groups: SupportsIndex | None = None,
    device: str | None = None,
    lazy: bool = False,
) -> TopK:
    """Exactly the `k` largest or smallest elements along an axis, and their indices, best first.

    The first of equals wins, and NaN comes last in either mode. The entries take the axis's place,
    after any groups. A slice with too few visible elements is padded with index -1.

    >>> gr.top_k([2.0, np.nan, 7.0, 7.0], 3)
    TopK(values=array([7., 7., 2.]), indices=array([2, 3, 0]))
    >>> gr.top_k([5, 1, 3], 2, mode="smallest", by=[0, 1, 0]).indices
    array([[ 2,  0],
           [ 1, -1]])
    """
    if mode not in _MODES:
        raise ValueError(f"mode must be 'largest' or 'smallest', not {mode!r}")
    count = operator.index(k)
    fields: dict[str, Any] = {"axis": axis, "where": where, "device": device, "lengths": lengths}
    fields |= {"offsets": offsets, "by": by, "num_groups": num_groups, "lazy": lazy}
    fields |= {"variant": _MODES.index(mode), "size": count}
    if (x := _as_plain(a, fields)) is None:
        return TopK(reduce("top_k", a, **fields), reduce("top_k_indices", a, **fields))
    entries = reduce("top_k_entries", x, **fields)
    is_grouped = offsets is not None or by is not None
    place = entries.ndim - 1 if axis is None else operator.index(axis) % x.ndim + is_grouped
    indices, words = (
        entries[(slice(None),) * place + (half,)] for half in (slice(count), slice(count, None))
    )
    if is_float(x.dtype):
        words = (
            words.view(np.float64)
            if x.dtype.itemsize == 8
            else words.astype(np.uint32).view(np.float32)
        )
    return TopK(words.astype(x.dtype.newbyteorder("=")), indices.copy())
