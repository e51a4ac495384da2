"""Products of a slice's elements."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, SupportsIndex

from .._core import reduce
from .._runtime.types import NO_VALUE, Axes, Axis, Input, Result

if TYPE_CHECKING:
    from numpy.typing import DTypeLike


def _multiply(name: str, a: Input, **fields: Any) -> Result:
    """Only the CPU can widen a product until it is certain."""
    try:
        return reduce(name, a, **fields)
    except ArithmeticError as error:
        if type(error) is not ArithmeticError:
            raise
    return reduce(name, a, **fields | {"device": "cpu"})


def prod(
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
    """The exact product, rounded once, as `numpy.prod`. Only the result can overflow.

    Integer products wrap around as NumPy's do.

    >>> gr.prod([2.0**1000, 2.0**1000, 3.0, 2.0**-1000, 2.0**-1000])
    np.float64(3.0)
    """
    return _multiply(
        "prod",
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


def nanprod(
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
    """The exact product of what is not NaN, rounded once.

    >>> gr.nanprod([2.0, np.nan, 3.0])
    np.float64(6.0)
    """
    return _multiply(
        "nanprod",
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


def cumprod(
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
    """Every running product, each exact and rounded once, as `numpy.cumprod`.

    A hidden element repeats the product before it, and one in no group gives 1.

    >>> gr.cumprod([1e-200, 1e-200, 1e300])
    array([1.e-200, 0.e+000, 1.e-100])
    """
    return _multiply(
        "cumprod",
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


def nancumprod(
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
    """Every running product, each exact and rounded once, with NaN counting as 1.

    >>> gr.nancumprod([2.0, np.nan, 3.0])
    array([2., 2., 6.])
    """
    return _multiply(
        "nancumprod",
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
