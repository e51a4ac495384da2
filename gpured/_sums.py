"""Sums, running sums and counts."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, SupportsIndex

from ._core import reduce
from ._types import NO_VALUE, Axes, Axis, Input, Result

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
    """The exact sum, rounded once. Arguments are as for `numpy.sum`.

    Integer sums wrap around as NumPy's do.

    >>> float(sum([1e308, 1e308, -1e308, -1e308, 0.1]))
    0.1
    """
    return reduce(
        "sum",
        a,
        None,
        axis,
        dtype,
        out,
        keepdims,
        where,
        initial,
        0,
        device,
        lengths,
        offsets,
        by,
        num_groups,
        NO_VALUE,
        lazy,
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
    """As `sum`, skipping NaN."""
    return reduce(
        "nansum",
        a,
        None,
        axis,
        dtype,
        out,
        keepdims,
        where,
        initial,
        0,
        device,
        lengths,
        offsets,
        by,
        num_groups,
        NO_VALUE,
        lazy,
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
    device: str | None = None,
    lazy: bool = False,
) -> Result:
    """Every running sum, each exact and rounded once. Arguments are as for `numpy.cumsum`.

    Elements that `where` hides add nothing.

    >>> cumsum([1e16, 1.0, -1e16]).tolist()
    [1e+16, 1e+16, 1.0]
    """
    return reduce(
        "cumsum",
        a,
        None,
        axis,
        dtype,
        out,
        False,
        where,
        NO_VALUE,
        0,
        device,
        lengths,
        offsets,
        None,
        None,
        NO_VALUE,
        lazy,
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
    device: str | None = None,
    lazy: bool = False,
) -> Result:
    """As `cumsum`, with NaN adding nothing."""
    return reduce(
        "nancumsum",
        a,
        None,
        axis,
        dtype,
        out,
        False,
        where,
        NO_VALUE,
        0,
        device,
        lengths,
        offsets,
        None,
        None,
        NO_VALUE,
        lazy,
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
    """Whether any element is nonzero. Arguments are as for `numpy.any`."""
    return reduce(
        "any",
        a,
        None,
        axis,
        None,
        out,
        keepdims,
        where,
        NO_VALUE,
        0,
        device,
        lengths,
        offsets,
        by,
        num_groups,
        NO_VALUE,
        lazy,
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
    """Whether every element is nonzero. Arguments are as for `numpy.all`."""
    return reduce(
        "all",
        a,
        None,
        axis,
        None,
        out,
        keepdims,
        where,
        NO_VALUE,
        0,
        device,
        lengths,
        offsets,
        by,
        num_groups,
        NO_VALUE,
        lazy,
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
    """The number of elements that neither `where` nor a mask hides."""
    return reduce(
        "count",
        a,
        None,
        axis,
        None,
        out,
        keepdims,
        where,
        NO_VALUE,
        0,
        device,
        lengths,
        offsets,
        by,
        num_groups,
        NO_VALUE,
        lazy,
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
    """The number of nonzero elements. Arguments are as for `numpy.count_nonzero`."""
    return reduce(
        "count_nonzero",
        a,
        None,
        axis,
        None,
        out,
        keepdims,
        where,
        NO_VALUE,
        0,
        device,
        lengths,
        offsets,
        by,
        num_groups,
        NO_VALUE,
        lazy,
    )
