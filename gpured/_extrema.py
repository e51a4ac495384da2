"""Minima, maxima and their positions."""

from __future__ import annotations

from typing import Any, SupportsIndex

from ._core import reduce
from ._types import NO_VALUE, Axes, Axis, Input, Result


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
    """The smallest element. Arguments are as for `numpy.min`.

    NaN propagates, and -0 is below +0.
    """
    return reduce(
        "min",
        a,
        None,
        axis,
        None,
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
        fill_value,
        lazy,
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
    """As `min`, skipping NaN."""
    return reduce(
        "nanmin",
        a,
        None,
        axis,
        None,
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
        fill_value,
        lazy,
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
    """The index of the first NaN, or else of the first smallest element, as `numpy.argmin`.

    Elements that `where` hides are passed over, but still count towards the index.
    """
    return reduce(
        "argmin",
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
        fill_value,
        lazy,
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
    """As `argmin`, skipping NaN."""
    return reduce(
        "nanargmin",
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
        fill_value,
        lazy,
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
    """The largest element. Arguments are as for `numpy.max`.

    NaN propagates, and -0 is below +0.
    """
    return reduce(
        "max",
        a,
        None,
        axis,
        None,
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
        fill_value,
        lazy,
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
    """As `max`, skipping NaN."""
    return reduce(
        "nanmax",
        a,
        None,
        axis,
        None,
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
        fill_value,
        lazy,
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
    """The index of the first NaN, or else of the first largest element, as `numpy.argmax`.

    Elements that `where` hides are passed over, but still count towards the index.
    """
    return reduce(
        "argmax",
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
        fill_value,
        lazy,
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
    """As `argmax`, skipping NaN."""
    return reduce(
        "nanargmax",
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
        fill_value,
        lazy,
    )
