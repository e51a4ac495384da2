"""Minima, maxima and their positions."""

from __future__ import annotations

from typing import Any, SupportsIndex

from .._core import reduce
from .._runtime.types import NO_VALUE, Axes, Axis, Input, Result


def min(
    a: Input,
    axis: Axes = None,
    out: Input = None,
    keepdims: bool = False,
    initial: Any = NO_VALUE,
    where: Input = True,
    *,
    lengths: Input = None,
    offsets: Input = None,
    by: Input = None,
    num_groups: SupportsIndex | None = None,
    fill_value: Any = NO_VALUE,
    device: str | None = None,
    lazy: bool = False,
) -> Result:
    """The smallest element, exactly, as `numpy.min`.

    NaN propagates, and -0 is below +0.

    >>> gr.min([3, 1, 2], offsets=[0, 2, 2, 3], fill_value=-1)
    array([ 1, -1,  2])
    """
    return reduce(
        "min",
        a,
        axis=axis,
        out=out,
        keepdims=keepdims,
        where=where,
        initial=initial,
        device=device,
        lengths=lengths,
        offsets=offsets,
        by=by,
        num_groups=num_groups,
        fill_value=fill_value,
        lazy=lazy,
    )


def nanmin(
    a: Input,
    axis: Axes = None,
    out: Input = None,
    keepdims: bool = False,
    initial: Any = NO_VALUE,
    where: Input = True,
    *,
    lengths: Input = None,
    offsets: Input = None,
    by: Input = None,
    num_groups: SupportsIndex | None = None,
    fill_value: Any = NO_VALUE,
    device: str | None = None,
    lazy: bool = False,
) -> Result:
    """The smallest element that is not NaN, exactly. -0 is below +0.

    >>> gr.nanmin([3.0, np.nan, 2.0])
    np.float64(2.0)
    """
    return reduce(
        "nanmin",
        a,
        axis=axis,
        out=out,
        keepdims=keepdims,
        where=where,
        initial=initial,
        device=device,
        lengths=lengths,
        offsets=offsets,
        by=by,
        num_groups=num_groups,
        fill_value=fill_value,
        lazy=lazy,
    )


def argmin(
    a: Input,
    axis: Axis = None,
    out: Input = None,
    *,
    keepdims: bool = False,
    where: Input = True,
    lengths: Input = None,
    offsets: Input = None,
    by: Input = None,
    num_groups: SupportsIndex | None = None,
    fill_value: Any = NO_VALUE,
    device: str | None = None,
    lazy: bool = False,
) -> Result:
    """The exact index of the first NaN, or else of the first smallest element, as `numpy.argmin`.

    Indices refer to the whole axis, hidden elements and other groups included.

    >>> gr.argmin([0, 5, 2, 2], where=[False, True, True, True])
    np.int64(2)
    """
    return reduce(
        "argmin",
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


def nanargmin(
    a: Input,
    axis: Axis = None,
    out: Input = None,
    *,
    keepdims: bool = False,
    where: Input = True,
    lengths: Input = None,
    offsets: Input = None,
    by: Input = None,
    num_groups: SupportsIndex | None = None,
    fill_value: Any = NO_VALUE,
    device: str | None = None,
    lazy: bool = False,
) -> Result:
    """The exact index of the first smallest element that is not NaN.

    >>> gr.nanargmin([np.nan, 3.0, 2.0])
    np.int64(2)
    """
    return reduce(
        "nanargmin",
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


def max(
    a: Input,
    axis: Axes = None,
    out: Input = None,
    keepdims: bool = False,
    initial: Any = NO_VALUE,
    where: Input = True,
    *,
    lengths: Input = None,
    offsets: Input = None,
    by: Input = None,
    num_groups: SupportsIndex | None = None,
    fill_value: Any = NO_VALUE,
    device: str | None = None,
    lazy: bool = False,
) -> Result:
    """The largest element, exactly, as `numpy.max`.

    NaN propagates, and -0 is below +0.

    >>> gr.max([[1.0, 9.0], [4.0, 2.0]], axis=1, lengths=[1, 0], fill_value=np.nan)
    array([ 1., nan])
    """
    return reduce(
        "max",
        a,
        axis=axis,
        out=out,
        keepdims=keepdims,
        where=where,
        initial=initial,
        device=device,
        lengths=lengths,
        offsets=offsets,
        by=by,
        num_groups=num_groups,
        fill_value=fill_value,
        lazy=lazy,
    )


def nanmax(
    a: Input,
    axis: Axes = None,
    out: Input = None,
    keepdims: bool = False,
    initial: Any = NO_VALUE,
    where: Input = True,
    *,
    lengths: Input = None,
    offsets: Input = None,
    by: Input = None,
    num_groups: SupportsIndex | None = None,
    fill_value: Any = NO_VALUE,
    device: str | None = None,
    lazy: bool = False,
) -> Result:
    """The largest element that is not NaN, exactly. -0 is below +0.

    >>> gr.nanmax([3.0, np.nan, 2.0])
    np.float64(3.0)
    """
    return reduce(
        "nanmax",
        a,
        axis=axis,
        out=out,
        keepdims=keepdims,
        where=where,
        initial=initial,
        device=device,
        lengths=lengths,
        offsets=offsets,
        by=by,
        num_groups=num_groups,
        fill_value=fill_value,
        lazy=lazy,
    )


def argmax(
    a: Input,
    axis: Axis = None,
    out: Input = None,
    *,
    keepdims: bool = False,
    where: Input = True,
    lengths: Input = None,
    offsets: Input = None,
    by: Input = None,
    num_groups: SupportsIndex | None = None,
    fill_value: Any = NO_VALUE,
    device: str | None = None,
    lazy: bool = False,
) -> Result:
    """The exact index of the first NaN, or else of the first largest element, as `numpy.argmax`.

    Indices refer to the whole axis, hidden elements and other groups included.

    >>> gr.argmax([1, 7, 7, 3])
    np.int64(1)
    >>> gr.argmax([1, 7, 7, 3], by=[0, 2, 2, 0], fill_value=-1)
    array([ 3, -1,  1])
    """
    return reduce(
        "argmax",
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


def nanargmax(
    a: Input,
    axis: Axis = None,
    out: Input = None,
    *,
    keepdims: bool = False,
    where: Input = True,
    lengths: Input = None,
    offsets: Input = None,
    by: Input = None,
    num_groups: SupportsIndex | None = None,
    fill_value: Any = NO_VALUE,
    device: str | None = None,
    lazy: bool = False,
) -> Result:
    """The exact index of the first largest element that is not NaN.

    >>> gr.nanargmax([np.nan, 3.0, 2.0])
    np.int64(1)
    """
    return reduce(
        "nanargmax",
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
