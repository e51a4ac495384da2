"""The shape of a distribution: its range, skewness and kurtosis."""

from __future__ import annotations

from typing import Any, SupportsIndex

import numpy as np

from .._arrays.inputs import is_dask_backed
from .._core import reduce
from .._runtime.types import NO_VALUE, Axes, Input, Result

_UNBIASED, _PEARSON = 1, 2  # as in kernels/states/powers.h
_POLICIES = ("propagate", "omit", "raise")


def _refuse_nan(a: Input, fields: dict[str, Any]) -> Input:
    if is_dask_backed(a):
        return a.map_blocks(_refuse_nan, {}, meta=a._meta)
    fields = fields | {"lazy": False, "out": None}
    if np.any(reduce("count", a, **fields) != reduce("count", a, x_nan=True, **fields)):
        raise ValueError("The input contains nan values")
    return a


def _moment(name: str, a: Input, variant: int, nan_policy: str, **fields: Any) -> Result:
    if nan_policy not in _POLICIES:
        raise ValueError(f"nan_policy must be one of {_POLICIES}, not {nan_policy!r}")
    if nan_policy == "raise":
        a = _refuse_nan(a, fields)
    return reduce(name, a, x_nan=nan_policy == "omit", variant=variant, **fields)


def ptp(
    a: Input,
    axis: Axes = None,
    out: Input = None,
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
    """The largest element less the smallest, exact and rounded once, as `numpy.ptp`.

    Integers wrap around as NumPy's do.

    >>> gr.ptp([[4, 9, 2], [6, 6, 7]], axis=1)
    array([7, 1])
    """
    return reduce(
        "ptp",
        a,
        axis=axis,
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


def skew(
    a: Input,
    axis: Axes = 0,
    bias: bool = True,
    nan_policy: str = "propagate",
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
    """The exact skewness, rounded once, as `scipy.stats.skew`.

    Equal elements give NaN.

    >>> gr.skew([1e15 + 1, 1e15 + 1, 1e15 + 1, 1e15 + 1, 1e15 + 2])
    np.float64(1.5)
    """
    return _moment(
        "skew",
        a,
        0 if bias else _UNBIASED,
        nan_policy,
        axis=axis,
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


def kurtosis(
    a: Input,
    axis: Axes = 0,
    fisher: bool = True,
    bias: bool = True,
    nan_policy: str = "propagate",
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
    """The exact kurtosis, rounded once, as `scipy.stats.kurtosis`.

    >>> gr.kurtosis([1e-200, 2e-200])
    np.float64(-2.0)
    """
    return _moment(
        "kurtosis",
        a,
        (0 if bias else _UNBIASED) | (0 if fisher else _PEARSON),
        nan_policy,
        axis=axis,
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
