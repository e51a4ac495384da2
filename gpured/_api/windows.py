"""Moving windows, with Bottleneck's names and arguments."""

from __future__ import annotations

import operator
from typing import Any, SupportsIndex

from .._core import reduce
from .._runtime.types import Input, Result


def _move(
    name: str,
    a: Input,
    window: SupportsIndex,
    min_count: SupportsIndex | None,
    axis: SupportsIndex,
    **fields: Any,
) -> Result:
    size = operator.index(window)
    least = size if min_count is None else operator.index(min_count)
    if least > size:
        raise ValueError(f"min_count ({least}) cannot be greater than window ({size})")
    return reduce(name, a, axis=operator.index(axis), size=size, min_count=least, **fields)


def move_sum(
    a: Input,
    window: SupportsIndex,
    min_count: SupportsIndex | None = None,
    axis: SupportsIndex = -1,
    *,
    where: Input = True,
    out: Input = None,
    device: str | None = None,
    lazy: bool = False,
) -> Result:
    """The exact sum of each window, rounded once, as `bottleneck.move_sum`.

    A window ends at its result's position. It skips NaN and hidden elements, and gives NaN if fewer
    than `min_count` are left, which by default is the window's length.

    >>> gr.move_sum([1e17, 1.0, 2.0, 3.0], 2)
    array([   nan, 1.e+17, 3.e+00, 5.e+00])
    """
    return _move(
        "move_sum", a, window, min_count, axis, where=where, out=out, device=device, lazy=lazy
    )


def move_mean(
    a: Input,
    window: SupportsIndex,
    min_count: SupportsIndex | None = None,
    axis: SupportsIndex = -1,
    *,
    where: Input = True,
    out: Input = None,
    device: str | None = None,
    lazy: bool = False,
) -> Result:
    """The exact mean of each window, rounded once. Windows are as in `move_sum`.

    >>> gr.move_mean([1.0, np.nan, 2.0, 4.0], 2, min_count=1)
    array([1., 1., 2., 3.])
    """
    return _move(
        "move_mean", a, window, min_count, axis, where=where, out=out, device=device, lazy=lazy
    )


def move_var(
    a: Input,
    window: SupportsIndex,
    min_count: SupportsIndex | None = None,
    axis: SupportsIndex = -1,
    ddof: float = 0,
    *,
    where: Input = True,
    out: Input = None,
    device: str | None = None,
    lazy: bool = False,
) -> Result:
    """The exact variance of each window, rounded once. Windows are as in `move_sum`.

    >>> gr.move_var([1e15 + 1, 1e15 + 3, 1e15 + 3], 2, ddof=1)
    array([nan,  2.,  0.])
    """
    return _move(
        "move_var",
        a,
        window,
        min_count,
        axis,
        ddof=ddof,
        where=where,
        out=out,
        device=device,
        lazy=lazy,
    )


def move_std(
    a: Input,
    window: SupportsIndex,
    min_count: SupportsIndex | None = None,
    axis: SupportsIndex = -1,
    ddof: float = 0,
    *,
    where: Input = True,
    out: Input = None,
    device: str | None = None,
    lazy: bool = False,
) -> Result:
    """The root of each window's exact variance, rounded once. Windows are as in `move_sum`.

    >>> gr.move_std([7e12, 1.0, 2.0], 2)[2]
    np.float64(0.5)
    """
    return _move(
        "move_std",
        a,
        window,
        min_count,
        axis,
        ddof=ddof,
        where=where,
        out=out,
        device=device,
        lazy=lazy,
    )


def move_min(
    a: Input,
    window: SupportsIndex,
    min_count: SupportsIndex | None = None,
    axis: SupportsIndex = -1,
    *,
    where: Input = True,
    out: Input = None,
    device: str | None = None,
    lazy: bool = False,
) -> Result:
    """The smallest element of each window, exactly. Windows are as in `move_sum`.

    >>> gr.move_min([3, 1, 4, 5], 2)
    array([nan,  1.,  1.,  4.])
    """
    return _move(
        "move_min", a, window, min_count, axis, where=where, out=out, device=device, lazy=lazy
    )


def move_max(
    a: Input,
    window: SupportsIndex,
    min_count: SupportsIndex | None = None,
    axis: SupportsIndex = -1,
    *,
    where: Input = True,
    out: Input = None,
    device: str | None = None,
    lazy: bool = False,
) -> Result:
    """The largest element of each window, exactly. Windows are as in `move_sum`.

    >>> gr.move_max([3, 1, 4, 2], 2)
    array([nan,  3.,  4.,  4.])
    """
    return _move(
        "move_max", a, window, min_count, axis, where=where, out=out, device=device, lazy=lazy
    )


def move_median(
    a: Input,
    window: SupportsIndex,
    min_count: SupportsIndex | None = None,
    axis: SupportsIndex = -1,
    *,
    where: Input = True,
    out: Input = None,
    device: str | None = None,
    lazy: bool = False,
) -> Result:
    """The exact median of each window, rounded once. Windows are as in `move_sum`.

    >>> gr.move_median([3, 1, 4, 9], 3, min_count=1)
    array([3., 2., 3., 4.])
    """
    return _move(
        "move_median", a, window, min_count, axis, where=where, out=out, device=device, lazy=lazy
    )
