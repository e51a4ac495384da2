"""Sums, running sums and counts."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, SupportsIndex

from .._core import reduce
from .._runtime.types import NO_VALUE, Axes, Axis, Input, Result

if TYPE_CHECKING:
    from numpy.typing import DTypeLike


def sum(
    a: Input,
    axis: Axes = None,
    dtype: DTypeLike | None = None,
    out: Input = None,
    keepdims: bool = False,
    initial: Any = NO_VALUE,
    where: Input = True,
    *,
    lengths: Input = None,
    offsets: Input = None,
    by: Input = None,
    num_groups: SupportsIndex | None = None,
    device: str | None = None,
    lazy: bool = False,
) -> Result:
    """The exact sum, rounded once, as `numpy.sum`.

    Integer sums wrap around as NumPy's do.

    >>> gr.sum([1e308, 1e308, -1e308, -1e308, 0.1])
    np.float64(0.1)
    >>> gr.sum([[1, 2, 3], [4, 5, 6]], axis=1, lengths=[3, 1])
    array([6, 4])
    """
    return reduce(
        "sum",
        a,
        axis=axis,
        dtype=dtype,
        out=out,
        keepdims=keepdims,
        where=where,
        initial=initial,
        device=device,
        lengths=lengths,
        offsets=offsets,
        by=by,
        num_groups=num_groups,
        lazy=lazy,
    )


def nansum(
    a: Input,
    axis: Axes = None,
    dtype: DTypeLike | None = None,
    out: Input = None,
    keepdims: bool = False,
    initial: Any = NO_VALUE,
    where: Input = True,
    *,
    lengths: Input = None,
    offsets: Input = None,
    by: Input = None,
    num_groups: SupportsIndex | None = None,
    device: str | None = None,
    lazy: bool = False,
) -> Result:
    """The exact sum of what is not NaN, rounded once.

    >>> gr.nansum([1.0, np.nan, 2.0])
    np.float64(3.0)
    """
    return reduce(
        "nansum",
        a,
        axis=axis,
        dtype=dtype,
        out=out,
        keepdims=keepdims,
        where=where,
        initial=initial,
        device=device,
        lengths=lengths,
        offsets=offsets,
        by=by,
        num_groups=num_groups,
        lazy=lazy,
    )


def cumsum(
    a: Input,
    axis: Axis = None,
    dtype: DTypeLike | None = None,
    out: Input = None,
    *,
    where: Input = True,
    lengths: Input = None,
    offsets: Input = None,
    by: Input = None,
    num_groups: SupportsIndex | None = None,
    device: str | None = None,
    lazy: bool = False,
) -> Result:
    """Every running sum, each exact and rounded once, as `numpy.cumsum`.

    Elements that `where` hides add nothing, and each group has its own running sum.

    >>> gr.cumsum([1e16, 1.0, -1e16])
    array([1.e+16, 1.e+16, 1.e+00])
    >>> gr.cumsum([1, 2, 3, 4], offsets=[0, 2, 4])
    array([1, 3, 3, 7])
    """
    return reduce(
        "cumsum",
        a,
        axis=axis,
        dtype=dtype,
        out=out,
        where=where,
        device=device,
        lengths=lengths,
        offsets=offsets,
        by=by,
        num_groups=num_groups,
        lazy=lazy,
    )


def nancumsum(
    a: Input,
    axis: Axis = None,
    dtype: DTypeLike | None = None,
    out: Input = None,
    *,
    where: Input = True,
    lengths: Input = None,
    offsets: Input = None,
    by: Input = None,
    num_groups: SupportsIndex | None = None,
    device: str | None = None,
    lazy: bool = False,
) -> Result:
    """Every running sum, each exact and rounded once, with NaN adding nothing.

    >>> gr.nancumsum([1.0, np.nan, 2.0])
    array([1., 1., 3.])
    """
    return reduce(
        "nancumsum",
        a,
        axis=axis,
        dtype=dtype,
        out=out,
        where=where,
        device=device,
        lengths=lengths,
        offsets=offsets,
        by=by,
        num_groups=num_groups,
        lazy=lazy,
    )


def any(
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
    device: str | None = None,
    lazy: bool = False,
) -> Result:
    """Whether any element is not exactly zero, as `numpy.any`.

    >>> gr.any([[0, 0], [0, 3]], axis=1)
    array([False,  True])
    """
    return reduce(
        "any",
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
        lazy=lazy,
    )


def all(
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
    device: str | None = None,
    lazy: bool = False,
) -> Result:
    """Whether no element is exactly zero, as `numpy.all`.

    >>> gr.all([[1, 2], [0, 3]], axis=1)
    array([ True, False])
    """
    return reduce(
        "all",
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
        lazy=lazy,
    )


def count(
    a: Input,
    axis: Axes = None,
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
    """The exact number of elements that `where`, padding and masks leave visible. NaN counts.

    >>> gr.count([1.0, np.nan, 3.0], where=[True, True, False])
    np.int64(2)
    >>> labels = [2, 0, 2, 2]
    >>> gr.count(labels, by=labels)  # a histogram
    array([1, 0, 3])
    """
    return reduce(
        "count",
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
        lazy=lazy,
    )


def count_nonzero(
    a: Input,
    axis: Axes = None,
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
    """The exact number of nonzero elements, as `numpy.count_nonzero`.

    >>> gr.count_nonzero([[0, 7, 1], [0, 0, 2]], axis=1)
    array([2, 1])
    """
    return reduce(
        "count_nonzero",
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
        lazy=lazy,
    )
