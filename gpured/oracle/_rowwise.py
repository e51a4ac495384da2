"""Reductions that take each slice whole: order statistics, products and higher moments."""

import math
import operator
from collections.abc import Callable, Iterator
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from . import _rationals as rationals
from ._arguments import (
    NO_VALUE,
    Axis,
    as_cast,
    as_initial,
    as_operand,
    check_out,
    reduced_axes,
    single_axis,
)
from ._dtypes import (
    Array,
    DType,
    inexact,
    is_complex,
    is_float,
    is_integer,
    promoted,
    rounding_target,
    sum_dtype,
)
from ._rationals import Row, are_finite, has_nan, rounded
from ._slices import Batch, Slices
from ._sums import aligned_weights, all_used, lack_of_freedom

_PICKING = ("inverted_cdf", "closest_observation", "lower", "higher", "nearest")


def _each_row(
    slices: Slices,
    result: Callable[[Row], Any],
    dtype: DType,
    *lead: int,
    locates: bool = False,
    is_moment: bool = False,
) -> Array:
    """`lead` is the shape of a row's results, whose axes come first. A central moment of a masked
    array is masked once nothing is left, even if NaN was visible."""

    def compute(batch: Batch) -> Array:
        if is_moment and slices.masked:
            batch.blank |= batch.used == 0
        values = np.empty((*lead, batch.rows), dtype)
        for i, row in enumerate(rationals.rows_of(batch)):
            values[..., i] = result(row)
        return values

    values = slices.reduce(compute, locates=locates)
    if slices.result_mask is not None:
        slices.result_mask = np.broadcast_to(slices.result_mask, values.shape)
    return values


def _noted(slices: Slices, row: Row, event: str | None, value: Any = math.nan) -> Any:
    if event is not None and not row.is_blank:
        slices.events.add(event)
    return value


def _operands(
    a: ArrayLike, weights: ArrayLike | None, axis: Axis, *, complex_ok: bool = False
) -> list[Array]:
    x = as_operand(a, complex_ok=complex_ok)
    axis = None if axis is None else reduced_axes(axis, x.ndim)
    return [x] if weights is None else [x, aligned_weights(as_operand(weights), x.shape, axis)]


def _weighted_quantile(row: Row, q: float, share_type: DType) -> Any:
    total, below = sum(map(Fraction, row.y)), Fraction()
    for value, weight in sorted(zip(row.x, row.y, strict=True)):
        below += Fraction(weight)
        if (share := float(rounded(below / total, share_type))) >= q and share > 0:
            return value + 0
    raise AssertionError("the last share is 1")


def quantile(
    a: ArrayLike,
    q: Any,
    axis: Axis,
    method: Any = "linear",
    weights: ArrayLike | None = None,
    *,
    out: Array | None = None,
    fill_value: Any = NO_VALUE,
    **options: Any,
) -> Any:
    operands, wanted = _operands(a, weights, axis), np.asarray(q)
    np.quantile([0.0], wanted, method=method, weights=None if weights is None else [1])  # checks
    dtype = operands[0].dtype.newbyteorder("=")
    is_typed = type(q) not in (int, float) and is_float(wanted.dtype)
    if method not in _PICKING and not (method == "linear" and wanted.dtype.kind in "biu"):
        dtype = promoted(dtype, wanted.dtype) if is_typed else inexact(dtype)
    dtype, share_type = rounding_target(dtype, out), wanted.dtype if is_typed else np.dtype(float)
    axes = reduced_axes(axis, operands[0].ndim, scalar_has_axis=False)
    slices = Slices(operands, axes, **options)

    def nothing(row: Row) -> Any:
        if fill_value is not NO_VALUE and fill_value is not None:
            return as_initial(fill_value, dtype)[0, 0]
        if not is_float(dtype):
            if not row.is_blank:
                raise ValueError("a slice or group with no visible elements has no quantile")
            return 0
        has_only_nan = slices.skip_nan and slices.length and is_float(operands[0].dtype)
        return _noted(
            slices, row, "All-NaN slice encountered" if has_only_nan else "Mean of empty slice"
        )

    def one(row: Row, share: float) -> Any:
        if weights is None:
            if not row.x:
                return nothing(row)
            value = rationals.quantile_of(row.x, share, method, dtype)
            return _noted(
                slices, row, None if value == value or has_nan(row.x) else "invalid", value
            )
        if not are_finite(row.y) or min(row.y, default=0) < 0:
            raise ValueError("Weights must be non-negative, and not NaN or inf.")
        if any(row.y):
            return math.nan if has_nan(row.x) else _weighted_quantile(row, share, share_type)
        if not (slices.is_grouped or slices.skip_nan or row.is_blank) and fill_value is NO_VALUE:
            raise ValueError("Weights included NaN, inf or were all zero.")
        return nothing(row)

    def results(row: Row) -> Array:
        shares = wanted.astype(float).ravel().tolist()
        return np.array([one(row, share) for share in shares], dtype).reshape(wanted.shape)

    if all_used(slices) and slices.length == 0 and (fill_value is NO_VALUE or fill_value is None):
        slices.events.add("Mean of empty slice")
    check_out(out, wanted.shape + slices.result_shape)
    slices.out = out
    return slices.deliver(_each_row(slices, results, dtype, *wanted.shape))


def top(a: ArrayLike, k: int, axis: int | None, mode: str, **options: Any) -> tuple[Any, Any]:
    x, k = as_operand(a), operator.index(k)
    axes, sign = reduced_axes(axis, x.ndim, scalar_has_axis=False), -1 if mode == "largest" else 1
    slices = Slices([x], single_axis(axis, x.ndim), **options)
    if mode not in ("largest", "smallest") or not 0 <= k <= slices.length:
        raise ValueError(f"cannot take the {k} {mode} of {slices.length} elements")

    def best(row: Row, of: Any, padding: Any) -> list[Any]:
        keys = [(1, 0) if value != value else (0, sign * value) for value in row.x]
        found = [of[i] for i in sorted(range(len(keys)), key=keys.__getitem__)[:k]]
        return [value if value == value else math.nan for value in found] + [padding] * (
            k - len(found)
        )

    padding, dtype = math.nan if is_float(x.dtype) else 0, x.dtype.newbyteorder("=")
    values = _each_row(slices, lambda row: best(row, row.x, padding), dtype, k)
    indices = _each_row(
        slices, lambda row: best(row, row.positions, -1), np.dtype(np.intp), k, locates=True
    )
    place = min(axes, default=0) + (slices.partition is not None)
    values, indices = (np.moveaxis(each, 0, place).copy() for each in (values, indices))
    return np.ma.MaskedArray(values, indices < 0) if slices.masked else values, indices


def _product_types(
    x: Array, dtype: DTypeLike | None, out: Array | None
) -> tuple[DType | None, DType]:
    cast = as_cast(dtype)
    result = sum_dtype(x.dtype) if cast is None else cast
    return cast, rounding_target(result, out, from_integers=cast is None)


def _wrapped(value: int, dtype: DType) -> Any:
    return np.array(value % 2**64, np.uint64).astype(dtype)


def product(a: ArrayLike, axis: Axis, dtype: DTypeLike | None, initial: Any, **options: Any) -> Any:
    x = as_operand(a)
    cast, result = _product_types(x, dtype, options["out"])
    slices = Slices([x], reduced_axes(axis, x.ndim), cast=cast, **options)
    if initial is None and (slices.hides or slices.length == 0):
        raise ValueError("initial=None leaves no identity for an empty axis or for `where`")
    start = (
        []
        if initial is NO_VALUE or initial is None
        else [as_initial(initial, cast or result).item()]
    )

    def one(row: Row) -> Any:
        if not is_float(result):
            return _wrapped(math.prod(map(int, [*start, *row.x])), result)
        *_, (value, fault) = rationals.running_products([*start, *row.x], result)
        return _noted(slices, row, fault, value)

    return slices.deliver(_each_row(slices, one, result))


def running_product(a: ArrayLike, axis: int | None, dtype: DTypeLike | None, **options: Any) -> Any:
    x = as_operand(a)
    cast, result = _product_types(x, dtype, options["out"])
    shape = (x.size,) if axis is None or not x.ndim else x.shape
    slices = Slices([x], single_axis(axis, x.ndim), cast=cast, result_shape=shape, **options)

    def products(row: Row) -> list[Any]:
        if is_float(result):
            pairs = rationals.running_products(row.x, result)
            return [_noted(slices, row, fault, value) for value, fault in pairs]
        totals = [1]
        for value in row.x:
            totals.append(totals[-1] * int(value) % 2**64)
        return [_wrapped(total, result) for total in totals]

    def compute(batch: Batch) -> Iterator[Array]:
        values = np.empty((batch.rows, batch.slices.length), result)
        for i, row in enumerate(rationals.rows_of(batch)):
            taken = np.searchsorted(row.positions, np.arange(values.shape[1]), "right")
            values[i] = np.array(products(row), result)[taken]
        return (values[:, tile.start : tile.start + tile.x.shape[1]] for tile in batch)

    return slices.deliver(slices.map(compute, result, outside=1))


def spread(a: ArrayLike, axis: Axis, fill_value: Any, **options: Any) -> Any:
    x = as_operand(a)
    if x.dtype == bool:
        raise TypeError("ptp cannot subtract booleans")
    dtype = rounding_target(x.dtype.newbyteorder("="), options["out"])
    slices = Slices([x], reduced_axes(axis, x.ndim), **options)
    has_fill = fill_value is not NO_VALUE and fill_value is not None
    if slices.empty_axis and not has_fill:
        raise ValueError("zero-size array to reduction operation ptp which has no identity")

    def one(row: Row) -> Any:
        if not row.x:
            if not (has_fill or row.is_blank):
                raise ValueError("attempt to get ptp of a slice or group with no visible elements")
            return as_initial(
                fill_value if has_fill else math.nan if is_float(dtype) else 0, dtype
            )[0, 0]
        if has_nan(row.x):
            return math.nan
        low, high = min(row.x), max(row.x)
        if not is_float(dtype):
            return _wrapped(int(high) - int(low), dtype)
        if not are_finite([low, high]):
            return _noted(slices, row, "invalid") if low == high else math.inf
        value = rounded(Fraction(high) - Fraction(low), dtype)
        return _noted(slices, row, "overflow" if np.isinf(value) else None, value)

    return slices.deliver(_each_row(slices, one, dtype))


def shape(
    a: ArrayLike,
    axis: Axis,
    order: int,
    bias: bool,
    nan_policy: str,
    excess: bool = True,
    **options: Any,
) -> Any:
    x = as_operand(a)
    if nan_policy not in ("propagate", "omit", "raise"):
        raise ValueError(f"there is no nan_policy {nan_policy!r}")
    dtype = rounding_target(inexact(x.dtype), options["out"])
    slices = Slices([x], reduced_axes(axis, x.ndim), skip_nan=nan_policy == "omit", **options)

    def one(row: Row) -> Any:
        n = len(row.x)
        if nan_policy == "raise" and has_nan(row.x):
            raise ValueError("The input contains nan values")
        if not n:
            return _noted(slices, row, "Moments of an empty slice")
        if not are_finite(row.x):
            return _noted(slices, row, None if has_nan(row.x) else "invalid")
        m2, m3, m4 = rationals.central_moments(row.x)
        if not m2:
            return math.nan
        corrects = not bias and n >= order
        if order == 3:
            factor = Fraction(n * (n - 1), (n - 2) ** 2) if corrects else 1
            return rounded(factor * m3 * abs(m3) / m2**3, dtype, root=True)
        value = m4 / m2**2 - 3
        if corrects:
            value = ((n + 1) * value + 6) * (n - 1) / ((n - 2) * (n - 3))
        return rounded(value if excess else value + 3, dtype)

    return slices.deliver(_each_row(slices, one, dtype, is_moment=True))


def weighted_moment(
    a: ArrayLike,
    weights: ArrayLike,
    axis: Axis,
    dtype: DTypeLike | None,
    ddof: float | None,
    *,
    root: bool = False,
    **options: Any,
) -> Any:
    """The variance or, with no `ddof`, the mean."""
    x, w = operands = _operands(a, weights, axis, complex_ok=ddof is not None)
    cast, out = as_cast(dtype), options["out"]
    has_parts = is_complex(x.dtype)
    if has_parts:
        x = x.real
    if cast is not None and not is_float(cast):
        raise TypeError("with weights, dtype must be a floating-point type")
    result = promoted(x.dtype, w.dtype) if is_float(x.dtype) else np.dtype(float)
    result = rounding_target(cast or result, out)
    skips_nan = options.get("skip_nan", False) and is_float(x.dtype)
    axes = reduced_axes(axis, x.ndim, scalar_has_axis=skips_nan)
    if has_parts and cast is not None:
        operands = [operands[0].astype(np.complex128), w.astype(cast)]
        for part in np.asarray(operands[0]).real, np.asarray(operands[0]).imag:
            part[...] = part.astype(cast)
    slices = Slices(operands, axes, cast=None if has_parts else cast, **options)
    if skips_nan and out is not None and is_integer(out.dtype):
        raise TypeError("if the input is inexact, then out must be inexact")

    def mean(row: Row, total: Fraction) -> Any:
        if not total:
            return _noted(slices, row, "Weights sum to zero in a slice or group")
        if are_finite(row.x):
            terms = (Fraction(p) * Fraction(q) for p, q in zip(row.x, row.y, strict=True))
            return rounded(sum(terms) / total, result)
        value = sum(p * q for p, q in zip(row.x, row.y, strict=True) if not math.isfinite(p))
        return _noted(slices, row, "invalid") if value != value else value * math.copysign(1, total)

    def one(row: Row) -> Any:
        both = [*rationals.parts_of(row.x), *row.y]
        if not are_finite(row.y if ddof is None else both) or (
            has_parts and min(row.y, default=0) < 0
        ):
            return _noted(slices, row, None if has_nan(both) else "invalid")
        total = sum(map(Fraction, row.y), Fraction())
        if ddof is None:
            return mean(row, total)
        if total <= max(ddof, 0):
            return _noted(slices, row, lack_of_freedom(slices))
        variance = rationals.complex_comoment(row.x, row.x, row.y)[0] / (total - Fraction(ddof))
        if root and variance < 0:
            return _noted(slices, row, "invalid")
        value = rounded(variance, result, root=root)
        return _noted(slices, row, "overflow" if np.isinf(value) else None, value)

    return slices.deliver(_each_row(slices, one, result, is_moment=ddof is not None))
