"""Histograms and covariances. NumPy chooses the bins, and checks the arguments."""

import math
import warnings
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from . import _functions
from ._arguments import as_operand, as_where
from ._dtypes import Array, DType
from ._rationals import are_finite, complex_comoment, parts_of, rounded

_NANS = math.nan, math.nan


def _visible(where: ArrayLike, *given: ArrayLike | None) -> list[Any]:
    arrays = [None if each is None else as_operand(each) for each in given]
    shown = as_where(where, np.shape(arrays[0]))  # type: ignore[arg-type]
    for array in arrays:
        shown = shown if array is None else shown & ~np.ma.getmaskarray(array)
    return [None if array is None else np.asarray(array)[shown] for array in arrays]


def _bins_of(x: Array, edges: Array) -> Array:
    bins = np.searchsorted(edges, x, "right") - 1 - (x == edges[-1])
    return np.where(bins < len(edges) - 1, bins, -1)


def _weights_in(bins: Array, size: int, weights: Array, dtype: DTypeLike) -> Any:
    return _functions.sum(weights, by=bins, num_groups=size, out=np.empty(size, dtype))


def histogram(
    a: ArrayLike,
    bins: Any = 10,
    range: Any = None,
    density: bool | None = None,
    weights: ArrayLike | None = None,
    *,
    where: ArrayLike = True,
) -> tuple[Any, Any]:
    """NumPy's counts, or else the exact weight in each of its bins."""
    x, w = _visible(where, a, weights)
    totals, edges = np.histogram(x, bins, range, weights=w)
    if w is not None:
        totals = _weights_in(_bins_of(x, edges), len(totals), w, totals.dtype)
    return totals / np.diff(edges).astype(float) / _functions.sum(
        totals
    ) if density else totals, edges


def histogram2d(
    x: ArrayLike,
    y: ArrayLike,
    bins: Any = 10,
    range: Any = None,
    density: bool | None = None,
    weights: ArrayLike | None = None,
    *,
    where: ArrayLike = True,
) -> tuple[Any, Any, Any]:
    """As `histogram`, in a grid."""
    a, b, w = _visible(where, x, y, weights)
    totals, rows, columns = np.histogram2d(a, b, bins, range)
    if w is not None:
        i, j = _bins_of(a, rows), _bins_of(b, columns)
        cells = np.where((i < 0) | (j < 0), -1, i * totals.shape[1] + j)
        totals = _weights_in(cells, totals.size, w, float).reshape(totals.shape)
    if density:
        totals = totals / np.diff(rows)[:, None] / np.diff(columns) / _functions.sum(totals)
    return totals, rows, columns


def bincount(
    x: ArrayLike,
    /,
    weights: ArrayLike | None = None,
    minlength: int = 0,
    *,
    where: ArrayLike = True,
) -> Any:
    """NumPy's counts, or else the exact weight of each number."""
    labels, w = _visible(where, x, weights)
    counts = np.bincount(labels, minlength=minlength)
    return counts if w is None else _weights_in(labels.astype(np.intp), len(counts), w, float)


def _variables(m: ArrayLike, y: ArrayLike | None, rowvar: bool) -> list[Array]:
    first = as_operand(m, complex_ok=True)
    rows = [*np.atleast_2d(first if rowvar else first.T)]
    if y is not None:
        second = np.atleast_2d(as_operand(y, complex_ok=True))
        rows += [*(second if rowvar or len(second) == 1 else second.T)]
    if any(map(np.ma.is_masked, rows)):
        raise ValueError("a variable has missing values")
    return rows


def _shown(where: ArrayLike, rows: list[Array], rowvar: bool, is_lone: bool) -> Array:
    """A row for each variable."""
    shape = len(rows), len(rows[0])
    if np.ndim(where) < 2:
        return np.broadcast_to(as_where(where, shape[1:]), shape)
    shown = as_where(where, np.shape(where))
    shown = shown if rowvar else shown.T
    if not is_lone or shown.shape != shape or rows[0].dtype.kind == "c":
        raise ValueError("where must have an entry for each observation, or for each real element")
    return shown


def _each_pair(
    rows: list[Array],
    entry: Any,
    dtype: DTypeLike | None,
    shown: Array,
    by: ArrayLike | None,
    num_groups: int | None,
) -> Any:
    """`entry` takes two variables' values, their positions and a real dtype. It gives parts."""
    has_parts = any(row.dtype.kind == "c" for row in rows)
    dtype = np.dtype(dtype or (complex if has_parts else float))
    if has_parts and dtype.kind != "c":
        raise TypeError("complex variables need a complex dtype")
    if by is not None:
        any_shown = shown.any(0)
        groups = len(_functions.count(any_shown, where=any_shown, by=by, num_groups=num_groups))
        each = [
            _each_pair(rows, entry, dtype, shown & np.equal(by, g), None, None)
            for g in range(groups)
        ]
        return np.array(each, dtype)
    matrix = np.zeros((len(rows), len(rows)), dtype)
    for i, j in np.ndindex(matrix.shape):
        kept = np.flatnonzero(shown[i] & shown[j])
        first, second = rows[i][kept].tolist(), rows[j][kept].tolist()
        is_number = are_finite(parts_of(first + second))
        real, imaginary = entry(first, second, kept, matrix.real.dtype) if is_number else _NANS
        matrix[i, j] = complex(real, imaginary) if has_parts else real
    return matrix.squeeze()


def cov(
    m: ArrayLike,
    y: ArrayLike | None = None,
    rowvar: bool = True,
    bias: bool = False,
    ddof: int | None = None,
    fweights: ArrayLike | None = None,
    aweights: ArrayLike | None = None,
    *,
    dtype: DTypeLike | None = None,
    where: ArrayLike = True,
    by: ArrayLike | None = None,
    num_groups: int | None = None,
) -> Any:
    """The exact covariances, rounded once."""
    rows = _variables(m, y, rowvar)
    f, a = (
        np.ones(len(rows[0])) if w is None else np.asarray(w, float) for w in (fweights, aweights)
    )
    lost = int(not bias) if ddof is None else ddof

    def entry(first: list[Any], second: list[Any], kept: Array, part: DType) -> Any:
        weights = [Fraction(f[i]) * Fraction(a[i]) for i in kept]
        total = sum(weights, Fraction())
        both = complex_comoment(first, second, weights) if total else (Fraction(),) * 2
        importance = sum(w * Fraction(a[i]) for w, i in zip(weights, kept, strict=True))
        if total**2 > lost * importance:
            return [rounded(each / (total - lost * importance / total), part) for each in both]
        warnings.warn("Degrees of freedom <= 0 for slice", RuntimeWarning, stacklevel=2)
        return [math.nan if not each else math.inf if each > 0 else -math.inf for each in both]

    return _each_pair(rows, entry, dtype, _shown(where, rows, rowvar, y is None), by, num_groups)


def corrcoef(
    x: ArrayLike,
    y: ArrayLike | None = None,
    rowvar: bool = True,
    *,
    dtype: DTypeLike | None = None,
    where: ArrayLike = True,
    by: ArrayLike | None = None,
    num_groups: int | None = None,
) -> Any:
    """The exact correlations, rounded once."""

    def entry(first: list[Any], second: list[Any], kept: Array, part: DType) -> Any:
        if len(set(first)) < 2 or len(set(second)) < 2:
            return _NANS
        pairs = (first, second), (first, first), (second, second)
        both, one, other = (complex_comoment(*pair, [1] * len(kept)) for pair in pairs)
        return [rounded(each * abs(each) / (one[0] * other[0]), part, root=True) for each in both]

    rows = _variables(x, y, rowvar)
    shown = _shown(where, rows, rowvar, y is None)
    return _each_pair(rows, entry, dtype, shown, by, num_groups)[()]
