"""The public signatures: gpured's own, without `device`."""

from typing import Any

from numpy.typing import ArrayLike, DTypeLike

from . import _exponentials, _extrema, _norms, _sums
from ._arguments import NO_VALUE, Axis
from ._dtypes import Array


def sum(
    a: ArrayLike,
    axis: Axis = None,
    dtype: DTypeLike | None = None,
    out: Array | None = None,
    keepdims: bool = False,
    initial: Any = NO_VALUE,
    where: ArrayLike = True,
) -> Any:
    """The exact sum, rounded once. Integers wrap."""
    return _sums.total(a, axis, dtype, initial, out=out, keepdims=keepdims, where=where)


def nansum(
    a: ArrayLike,
    axis: Axis = None,
    dtype: DTypeLike | None = None,
    out: Array | None = None,
    keepdims: bool = False,
    initial: Any = NO_VALUE,
    where: ArrayLike = True,
) -> Any:
    """As `sum`, skipping NaN."""
    return _sums.total(
        a, axis, dtype, initial, skip_nan=True, out=out, keepdims=keepdims, where=where
    )


def mean(
    a: ArrayLike,
    axis: Axis = None,
    dtype: DTypeLike | None = None,
    out: Array | None = None,
    keepdims: bool = False,
    *,
    where: ArrayLike = True,
) -> Any:
    """The exact mean, rounded once."""
    return _sums.mean(a, axis, dtype, out=out, keepdims=keepdims, where=where)


def nanmean(
    a: ArrayLike,
    axis: Axis = None,
    dtype: DTypeLike | None = None,
    out: Array | None = None,
    keepdims: bool = False,
    *,
    where: ArrayLike = True,
) -> Any:
    """As `mean`, skipping NaN."""
    return _sums.mean(a, axis, dtype, skip_nan=True, out=out, keepdims=keepdims, where=where)


def var(
    a: ArrayLike,
    axis: Axis = None,
    dtype: DTypeLike | None = None,
    out: Array | None = None,
    ddof: float = 0,
    keepdims: bool = False,
    *,
    where: ArrayLike = True,
    mean: Any = NO_VALUE,
    correction: float = NO_VALUE,
) -> Any:
    """The exact variance, rounded once."""
    return _sums.variance(
        a, axis, dtype, ddof, mean, correction, out=out, keepdims=keepdims, where=where
    )


def nanvar(
    a: ArrayLike,
    axis: Axis = None,
    dtype: DTypeLike | None = None,
    out: Array | None = None,
    ddof: float = 0,
    keepdims: bool = False,
    *,
    where: ArrayLike = True,
    mean: Any = NO_VALUE,
    correction: float = NO_VALUE,
) -> Any:
    """As `var`, skipping NaN."""
    return _sums.variance(
        a,
        axis,
        dtype,
        ddof,
        mean,
        correction,
        skip_nan=True,
        out=out,
        keepdims=keepdims,
        where=where,
    )


def std(
    a: ArrayLike,
    axis: Axis = None,
    dtype: DTypeLike | None = None,
    out: Array | None = None,
    ddof: float = 0,
    keepdims: bool = False,
    *,
    where: ArrayLike = True,
    mean: Any = NO_VALUE,
    correction: float = NO_VALUE,
) -> Any:
    """The square root of the exact variance, rounded once."""
    return _sums.variance(
        a, axis, dtype, ddof, mean, correction, root=True, out=out, keepdims=keepdims, where=where
    )


def nanstd(
    a: ArrayLike,
    axis: Axis = None,
    dtype: DTypeLike | None = None,
    out: Array | None = None,
    ddof: float = 0,
    keepdims: bool = False,
    *,
    where: ArrayLike = True,
    mean: Any = NO_VALUE,
    correction: float = NO_VALUE,
) -> Any:
    """As `std`, skipping NaN."""
    return _sums.variance(
        a,
        axis,
        dtype,
        ddof,
        mean,
        correction,
        root=True,
        skip_nan=True,
        out=out,
        keepdims=keepdims,
        where=where,
    )


def min(
    a: ArrayLike,
    axis: Axis = None,
    out: Array | None = None,
    keepdims: bool = False,
    initial: Any = NO_VALUE,
    where: ArrayLike = True,
) -> Any:
    """The smallest element. NaN propagates, and -0 is below +0."""
    return _extrema.extremum(
        a, axis, initial, largest=False, out=out, keepdims=keepdims, where=where
    )


def nanmin(
    a: ArrayLike,
    axis: Axis = None,
    out: Array | None = None,
    keepdims: bool = False,
    initial: Any = NO_VALUE,
    where: ArrayLike = True,
) -> Any:
    """As `min`, skipping NaN."""
    return _extrema.extremum(
        a, axis, initial, largest=False, skip_nan=True, out=out, keepdims=keepdims, where=where
    )


def max(
    a: ArrayLike,
    axis: Axis = None,
    out: Array | None = None,
    keepdims: bool = False,
    initial: Any = NO_VALUE,
    where: ArrayLike = True,
) -> Any:
    """The largest element. NaN propagates, and -0 is below +0."""
    return _extrema.extremum(
        a, axis, initial, largest=True, out=out, keepdims=keepdims, where=where
    )


def nanmax(
    a: ArrayLike,
    axis: Axis = None,
    out: Array | None = None,
    keepdims: bool = False,
    initial: Any = NO_VALUE,
    where: ArrayLike = True,
) -> Any:
    """As `max`, skipping NaN."""
    return _extrema.extremum(
        a, axis, initial, largest=True, skip_nan=True, out=out, keepdims=keepdims, where=where
    )


def argmin(
    a: ArrayLike,
    axis: int | None = None,
    out: Array | None = None,
    *,
    keepdims: bool = False,
    where: ArrayLike = True,
) -> Any:
    """The index of the first NaN, or else of the first smallest element."""
    return _extrema.position(a, axis, largest=False, out=out, keepdims=keepdims, where=where)


def nanargmin(
    a: ArrayLike,
    axis: int | None = None,
    out: Array | None = None,
    *,
    keepdims: bool = False,
    where: ArrayLike = True,
) -> Any:
    """As `argmin`, skipping NaN."""
    return _extrema.position(
        a, axis, largest=False, skip_nan=True, out=out, keepdims=keepdims, where=where
    )


def argmax(
    a: ArrayLike,
    axis: int | None = None,
    out: Array | None = None,
    *,
    keepdims: bool = False,
    where: ArrayLike = True,
) -> Any:
    """The index of the first NaN, or else of the first largest element."""
    return _extrema.position(a, axis, largest=True, out=out, keepdims=keepdims, where=where)


def nanargmax(
    a: ArrayLike,
    axis: int | None = None,
    out: Array | None = None,
    *,
    keepdims: bool = False,
    where: ArrayLike = True,
) -> Any:
    """As `argmax`, skipping NaN."""
    return _extrema.position(
        a, axis, largest=True, skip_nan=True, out=out, keepdims=keepdims, where=where
    )


def any(
    a: ArrayLike,
    axis: Axis = None,
    out: Array | None = None,
    keepdims: bool = False,
    *,
    where: ArrayLike = True,
) -> Any:
    """Whether some visible element is nonzero."""
    return _extrema.truth(a, axis, every=False, out=out, keepdims=keepdims, where=where)


def all(
    a: ArrayLike,
    axis: Axis = None,
    out: Array | None = None,
    keepdims: bool = False,
    *,
    where: ArrayLike = True,
) -> Any:
    """Whether every visible element is nonzero."""
    return _extrema.truth(a, axis, every=True, out=out, keepdims=keepdims, where=where)


def count(
    a: ArrayLike,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    where: ArrayLike = True,
    out: Array | None = None,
) -> Any:
    """The number of visible elements."""
    return _extrema.count(a, axis, nonzero=False, out=out, keepdims=keepdims, where=where)


def count_nonzero(
    a: ArrayLike,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    where: ArrayLike = True,
    out: Array | None = None,
) -> Any:
    """The number of visible elements that are not zero."""
    return _extrema.count(a, axis, nonzero=True, out=out, keepdims=keepdims, where=where)


def average(
    a: ArrayLike,
    axis: Axis = None,
    weights: ArrayLike | None = None,
    returned: bool = False,
    *,
    keepdims: bool = False,
    where: ArrayLike = True,
    out: Array | None = None,
) -> Any:
    """The exact weighted mean, rounded once; with `returned`, the total weight too."""
    return _sums.average(a, axis, weights, returned, out=out, keepdims=keepdims, where=where)


def dot(a: ArrayLike, b: ArrayLike, out: Array | None = None, *, where: ArrayLike = True) -> Any:
    """The exact dot product of two vectors, rounded once."""
    return _sums.dot(a, b, out=out, where=where)


def vecdot(
    x1: ArrayLike,
    x2: ArrayLike,
    /,
    out: Array | None = None,
    *,
    axis: int = -1,
    keepdims: bool = False,
    dtype: DTypeLike | None = None,
    where: ArrayLike = True,
) -> Any:
    """Exact dot products of conj(x1) and x2 along `axis`, each rounded once."""
    return _sums.vecdot(x1, x2, axis, dtype, out=out, keepdims=keepdims, where=where)


def norm(
    x: ArrayLike,
    ord: float | str | None = None,
    axis: Axis = None,
    keepdims: bool = False,
    *,
    where: ArrayLike = True,
    out: Array | None = None,
) -> Any:
    """The exact vector norm (orders 1, 2, inf, -inf) or Frobenius norm, rounded once."""
    return _norms.norm(x, ord, axis, out=out, keepdims=keepdims, where=where)


def cumsum(
    a: ArrayLike,
    axis: int | None = None,
    dtype: DTypeLike | None = None,
    out: Array | None = None,
    *,
    where: ArrayLike = True,
) -> Any:
    """Every exact prefix sum, rounded once. Integers wrap."""
    return _sums.prefix_sums(a, axis, dtype, out=out, where=where)


def nancumsum(
    a: ArrayLike,
    axis: int | None = None,
    dtype: DTypeLike | None = None,
    out: Array | None = None,
    *,
    where: ArrayLike = True,
) -> Any:
    """As `cumsum`, skipping NaN."""
    return _sums.prefix_sums(a, axis, dtype, skip_nan=True, out=out, where=where)


def logsumexp(
    a: ArrayLike,
    axis: Axis = None,
    b: ArrayLike | None = None,
    keepdims: bool = False,
    return_sign: bool = False,
    *,
    where: ArrayLike = True,
    out: Array | None = None,
) -> Any:
    """log(sum(b * exp(a))), computed in extended precision."""
    return _exponentials.logsumexp(a, axis, b, return_sign, out=out, keepdims=keepdims, where=where)


def softmax(
    x: ArrayLike, axis: Axis = None, *, where: ArrayLike = True, out: Array | None = None
) -> Any:
    """exp(x) / sum(exp(x)), computed in extended precision. Hidden elements give 0."""
    return _exponentials.softmax(x, axis, log=False, out=out, where=where)


def log_softmax(
    x: ArrayLike, axis: Axis = None, *, where: ArrayLike = True, out: Array | None = None
) -> Any:
    """x - logsumexp(x), computed in extended precision. Hidden elements give -inf."""
    return _exponentials.softmax(x, axis, log=True, out=out, where=where)
