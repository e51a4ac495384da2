"""Dot products and norms."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, SupportsIndex

from .._core import reduce
from .._runtime.types import Axes, Input, Result

if TYPE_CHECKING:
    from numpy.typing import DTypeLike


_NORMS: dict[object, str] = {
    None: "norm",
    "fro": "norm_fro",
    "f": "norm_fro",
    1: "norm_1",
    2: "norm_2",
    math.inf: "norm_max",
    -math.inf: "norm_min",
}


def dot(
    a: Input,
    b: Input,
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
    """The exact dot product of two 1-D arrays, rounded once. See `vecdot` for more dimensions.

    Arguments:
        b                The other vector.

    >>> gr.dot([1e200, 3.0, 1e200], [1e200, 2.0, -1e200])
    np.float64(6.0)
    """
    return reduce(
        "dot",
        a,
        y=b,
        out=out,
        where=where,
        device=device,
        lengths=lengths,
        offsets=offsets,
        by=by,
        num_groups=num_groups,
        lazy=lazy,
    )


def vecdot(
    x1: Input,
    x2: Input,
    /,
    out: Input = None,
    *,
    axis: SupportsIndex = -1,
    keepdims: bool = False,
    dtype: DTypeLike | None = None,
    where: Input = True,
    lengths: Input = None,
    offsets: Input = None,
    by: Input = None,
    num_groups: SupportsIndex | None = None,
    device: str | None = None,
    lazy: bool = False,
) -> Result:
    """Exact dot products along an axis, each rounded once, as `numpy.vecdot`.

    Complex `x1` is conjugated. `where` hides single products.

    >>> gr.vecdot([[1.0, 2.0], [3.0, 4.0]], [10.0, 1.0])
    array([12., 34.])
    """
    return reduce(
        "vecdot",
        x1,
        y=x2,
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


def norm(
    x: Input,
    ord: float | str | None = None,
    axis: Axes = None,
    keepdims: bool = False,
    *,
    where: Input = True,
    out: Input = None,
    lengths: Input = None,
    offsets: Input = None,
    by: Input = None,
    num_groups: SupportsIndex | None = None,
    device: str | None = None,
    lazy: bool = False,
) -> Result:
    """The exact norm, rounded once, as `numpy.linalg.norm`.

    Vectors take the orders 1, 2, inf and -inf, and matrices the Frobenius norm.

    >>> gr.norm([3e-170, 4e-170])
    np.float64(5e-170)
    >>> gr.norm([[3, -4], [1, 0]], ord=1, axis=1)
    array([7., 1.])
    """
    if ord not in _NORMS:
        raise ValueError(
            f"ord must be None, 1, 2, inf, -inf or 'fro'; use numpy.linalg.norm for {ord!r}"
        )
    return reduce(
        _NORMS[ord],
        x,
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
