"""Means and variances."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, SupportsIndex

from .._core import reduce
from .._runtime.types import NO_VALUE, Axes, Input, NoValue, Result

if TYPE_CHECKING:
    from numpy.typing import DTypeLike


def mean(
    a: Input,
    axis: Axes = None,
    dtype: DTypeLike | None = None,
    out: Input = None,
    keepdims: bool = False,
    *,
    where: Input = True,
    lengths: Input = None,
    offsets: Input = None,
    by: Input = None,
    num_groups: SupportsIndex | None = None,
    device: str | None = None,
    lazy: bool = False,
) -> Result:
    """The exact mean, rounded once, as `numpy.mean`.

    >>> gr.mean([0.1, 0.1, 0.1])
    np.float64(0.1)
    >>> gr.mean([1.0, 10.0, 2.0, 20.0], by=[0, 1, 0, 1])
    array([ 1.5, 15. ])
    """
    return reduce(
        "mean",
        a,
        axis=axis,
        dtype=dtype,
        out=out,
        keepdims=keepdims,
        where=where,
        device=device,
        lengths=lengths,
        offsets=offsets,
        by=by,
        num_groups=num_groups,
        lazy=lazy,
    )


def nanmean(
    a: Input,
    axis: Axes = None,
    dtype: DTypeLike | None = None,
    out: Input = None,
    keepdims: bool = False,
    *,
    weights: Input = None,
    where: Input = True,
    lengths: Input = None,
    offsets: Input = None,
    by: Input = None,
    num_groups: SupportsIndex | None = None,
    device: str | None = None,
    lazy: bool = False,
) -> Result:
    """The exact mean of what is not NaN, rounded once.

    >>> gr.nanmean([[1.0, np.nan], [2.0, 5.0]], axis=0)
    array([1.5, 5. ])
    """
    return reduce(
        "nanmean" if weights is None else "weighted_nanmean",
        a,
        y=weights,
        axis=axis,
        dtype=dtype,
        out=out,
        keepdims=keepdims,
        where=where,
        device=device,
        lengths=lengths,
        offsets=offsets,
        by=by,
        num_groups=num_groups,
        lazy=lazy,
    )


def average(
    a: Input,
    axis: Axes = None,
    weights: Input = None,
    returned: bool = False,
    *,
    keepdims: bool = False,
    where: Input = True,
    out: Input = None,
    lengths: Input = None,
    offsets: Input = None,
    by: Input = None,
    num_groups: SupportsIndex | None = None,
    device: str | None = None,
    lazy: bool = False,
) -> Result:
    """The exact weighted mean, rounded once, as `numpy.average`.

    >>> gr.average([1.0, 5.0], weights=[3, 1], returned=True)
    (np.float64(2.0), np.float64(4.0))
    """
    call = functools.partial(
        reduce,
        y=weights,
        axis=axis,
        keepdims=keepdims,
        where=where,
        device=device,
        lengths=lengths,
        offsets=offsets,
        by=by,
        num_groups=num_groups,
        lazy=lazy,
    )
    if returned:  # This comes first, because `out` may overlap the inputs.
        total = call("unit_weight_sum" if weights is None else "weight_sum", a)
    result = call("mean" if weights is None else "average", a, out=out)
    return (result, total) if returned else result


def _degrees(ddof: float, mean: NoValue, correction: float | NoValue) -> float:
    if mean is not NO_VALUE:
        raise TypeError("drop mean=: gpured always finds the exact mean in the same pass")
    if correction is NO_VALUE:
        return ddof
    if ddof != 0:
        raise ValueError("ddof and correction can't be provided simultaneously.")
    return correction


def var(
    a: Input,
    axis: Axes = None,
    dtype: DTypeLike | None = None,
    out: Input = None,
    ddof: float = 0,
    keepdims: bool = False,
    *,
    weights: Input = None,
    where: Input = True,
    mean: NoValue = NO_VALUE,
    correction: float | NoValue = NO_VALUE,
    lengths: Input = None,
    offsets: Input = None,
    by: Input = None,
    num_groups: SupportsIndex | None = None,
    device: str | None = None,
    lazy: bool = False,
) -> Result:
    """The exact variance, rounded once, as `numpy.var`.

    `weights` have the shapes that `average` takes. They are frequencies, so the divisor is their
    total less `ddof`.

    >>> gr.var([1e15 + 1, 1e15 + 2, 1e15 + 3], ddof=1)
    np.float64(1.0)
    """
    ddof = _degrees(ddof, mean, correction)
    return reduce(
        "var" if weights is None else "weighted_var",
        a,
        y=weights,
        axis=axis,
        dtype=dtype,
        out=out,
        keepdims=keepdims,
        where=where,
        ddof=ddof,
        device=device,
        lengths=lengths,
        offsets=offsets,
        by=by,
        num_groups=num_groups,
        lazy=lazy,
    )


def std(
    a: Input,
    axis: Axes = None,
    dtype: DTypeLike | None = None,
    out: Input = None,
    ddof: float = 0,
    keepdims: bool = False,
    *,
    weights: Input = None,
    where: Input = True,
    mean: NoValue = NO_VALUE,
    correction: float | NoValue = NO_VALUE,
    lengths: Input = None,
    offsets: Input = None,
    by: Input = None,
    num_groups: SupportsIndex | None = None,
    device: str | None = None,
    lazy: bool = False,
) -> Result:
    """The square root of the exact variance, rounded once. See `var`.

    >>> gr.std([-1e200, 1e200])
    np.float64(1e+200)
    """
    ddof = _degrees(ddof, mean, correction)
    return reduce(
        "std" if weights is None else "weighted_std",
        a,
        y=weights,
        axis=axis,
        dtype=dtype,
        out=out,
        keepdims=keepdims,
        where=where,
        ddof=ddof,
        device=device,
        lengths=lengths,
        offsets=offsets,
        by=by,
        num_groups=num_groups,
        lazy=lazy,
    )


def nanvar(
    a: Input,
    axis: Axes = None,
    dtype: DTypeLike | None = None,
    out: Input = None,
    ddof: float = 0,
    keepdims: bool = False,
    *,
    weights: Input = None,
    where: Input = True,
    mean: NoValue = NO_VALUE,
    correction: float | NoValue = NO_VALUE,
    lengths: Input = None,
    offsets: Input = None,
    by: Input = None,
    num_groups: SupportsIndex | None = None,
    device: str | None = None,
    lazy: bool = False,
) -> Result:
    """The exact variance of what is not NaN, rounded once. See `var`.

    >>> gr.nanvar([1.0, np.nan, 5.0])
    np.float64(4.0)
    """
    ddof = _degrees(ddof, mean, correction)
    return reduce(
        "nanvar" if weights is None else "weighted_nanvar",
        a,
        y=weights,
        axis=axis,
        dtype=dtype,
        out=out,
        keepdims=keepdims,
        where=where,
        ddof=ddof,
        device=device,
        lengths=lengths,
        offsets=offsets,
        by=by,
        num_groups=num_groups,
        lazy=lazy,
    )


def nanstd(
    a: Input,
    axis: Axes = None,
    dtype: DTypeLike | None = None,
    out: Input = None,
    ddof: float = 0,
    keepdims: bool = False,
    *,
    weights: Input = None,
    where: Input = True,
    mean: NoValue = NO_VALUE,
    correction: float | NoValue = NO_VALUE,
    lengths: Input = None,
    offsets: Input = None,
    by: Input = None,
    num_groups: SupportsIndex | None = None,
    device: str | None = None,
    lazy: bool = False,
) -> Result:
    """The square root of the exact variance of what is not NaN, rounded once. See `var`.

    >>> gr.nanstd([1.0, np.nan, 5.0])
    np.float64(2.0)
    """
    ddof = _degrees(ddof, mean, correction)
    return reduce(
        "nanstd" if weights is None else "weighted_nanstd",
        a,
        y=weights,
        axis=axis,
        dtype=dtype,
        out=out,
        keepdims=keepdims,
        where=where,
        ddof=ddof,
        device=device,
        lengths=lengths,
        offsets=offsets,
        by=by,
        num_groups=num_groups,
        lazy=lazy,
    )
