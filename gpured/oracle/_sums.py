"""Sums, means, variances, dot products and prefix sums: exact, then rounded once."""

from collections.abc import Callable, Iterator
from fractions import Fraction
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.typing import ArrayLike, DTypeLike

from . import _exact as exact
from ._arguments import (
    NO_VALUE,
    Axis,
    as_cast,
    as_initial,
    as_operand,
    one_axis,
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
    real_part,
    rounding_target,
    sum_dtype,
)
from ._exact import FLAGGED_VALUE, NAN_INPUT, UNDEFINED, Exact
from ._slices import Batch, Slices, widened

_EMPTY_MEAN = "Mean of empty slice"

Part = Callable[[Array], Array]


def summed(batch: Batch, terms: Callable[[Array, Array], Exact]) -> Exact:
    return sum((terms(tile.x, tile.y) for tile in batch), exact.zeros(batch.rows))


def settled(batch: Batch, rounded: Array, flags: Array, quiet: Array | bool = False) -> Array:
    """Put infinities and NaN where the flags say, and note the faults of rows not `quiet`."""
    values = np.where(flags != 0, FLAGGED_VALUE[flags], rounded.astype(np.float64))
    batch.note("overflow", np.isinf(values) & (flags == 0) & ~np.asarray(quiet))
    batch.note("invalid", np.isnan(values) & (flags & NAN_INPUT == 0) & ~np.asarray(quiet))
    return np.where(np.isnan(values), np.nan, values).astype(rounded.dtype)


def _finished(batch: Batch, value: Exact, dtype: DType) -> Array:
    if is_integer(dtype):
        return value.wrapped(dtype)
    return settled(batch, exact.round_scaled(value.ints, value.exponent, dtype), value.flags)


def _by_parts(dtype: DType, compute: Callable[[Part, DType], Array]) -> Array:
    """Compute a real result, or each part of a complex one."""
    if not is_complex(dtype):
        return compute(np.real, dtype)
    parts = [compute(np.real, real_part(dtype)), compute(np.imag, real_part(dtype))]
    return np.stack(parts, axis=-1).view(dtype)[..., 0]


def total(
    a: ArrayLike,
    axis: Axis,
    dtype: DTypeLike | None,
    initial: Any,
    *,
    skip_nan: bool = False,
    **options: Any,
) -> Any:
    a, cast = as_operand(a, complex_ok=True), as_cast(dtype, complex_ok=True)
    slices = Slices([a], reduced_axes(axis, a.ndim), cast=cast, skip_nan=skip_nan, **options)
    if initial is None and (slices.hides or slices.length == 0):
        raise ValueError("initial=None leaves no identity for an empty axis or for `where`")
    result = sum_dtype(a.dtype) if cast is None else cast
    target = rounding_target(result, slices.out, from_integers=cast is None)
    has_initial = initial is not None and initial is not NO_VALUE
    start = widened(as_initial(initial if has_initial else 0, target if cast is None else cast))

    def compute(batch: Batch) -> Array:
        def one_part(part: Part, dtype: DType) -> Array:
            value = summed(batch, lambda x, _: exact.row_sums(part(x)))
            return _finished(batch, value + exact.row_sums(part(start)), dtype)

        return _by_parts(target, one_part)

    return slices.deliver(slices.reduce(compute), masks=not has_initial)


def prefix_sums(
    a: ArrayLike,
    axis: int | None,
    dtype: DTypeLike | None,
    *,
    skip_nan: bool = False,
    **options: Any,
) -> Any:
    a, cast = as_operand(a, complex_ok=True), as_cast(dtype, complex_ok=True)
    axes = single_axis(axis, a.ndim)
    shape = (a.size,) if axis is None or a.ndim == 0 else a.shape
    slices = Slices([a], axes, cast=cast, skip_nan=skip_nan, result_shape=shape, **options)
    result = sum_dtype(a.dtype) if cast is None else cast
    target = rounding_target(result, slices.out, from_integers=cast is None)

    def compute(batch: Batch) -> Iterator[Array]:
        before: dict[Part, Exact] = {}

        def one_part(x: Array, part: Part, dtype: DType) -> Array:
            start = before.get(part, exact.zeros(batch.rows, 1))
            prefixes = start + exact.elements(part(x)).prefixes()
            before[part] = prefixes[:, -1:]
            return _finished(batch, prefixes, dtype)

        for tile in batch:
            yield _by_parts(target, partial(one_part, tile.x))

    return slices.deliver(slices.map(compute, target))


def _moment_slices(
    a: Array, axis: Axis, cast: DType | None, skip_nan: bool, **options: Any
) -> tuple[Slices, DType]:
    """The slices and the result dtype of a mean or variance."""
    skip_nan = skip_nan and not is_integer(a.dtype)  # nanmean of integers is mean, in every respect
    axes = reduced_axes(axis, a.ndim, scalar_has_axis=skip_nan)
    slices = Slices([a], axes, cast=cast, skip_nan=skip_nan, **options)
    result = inexact(a.dtype) if cast is None else cast
    target = rounding_target(result, slices.out)
    if skip_nan and (
        is_integer(result) or (slices.out is not None and is_integer(slices.out.dtype))
    ):
        raise TypeError("if the input is inexact, then dtype and out must be inexact")
    return slices, target


def all_used(slices: Slices) -> bool:
    """Whether the shape alone gives the count. NumPy then warns even if there are no slices."""
    return not slices.hides and not slices.masked and not slices.skip_nan


def _means(batch: Batch, dtype: DType) -> Array:
    empty = batch.used == 0
    batch.note(_EMPTY_MEAN, empty)

    def one_part(part: Part, dtype: DType) -> Array:
        value = summed(batch, lambda x, _: exact.row_sums(part(x)))
        rounded = exact.round_quotient(value, batch.used, dtype)
        return settled(batch, rounded, value.flags, quiet=empty & batch.slices.skip_nan)

    return _by_parts(inexact(dtype), one_part).astype(dtype)


def mean(
    a: ArrayLike, axis: Axis, dtype: DTypeLike | None, *, skip_nan: bool = False, **options: Any
) -> Any:
    a, cast = as_operand(a, complex_ok=True), as_cast(dtype, complex_ok=True)
    slices, target = _moment_slices(a, axis, cast, skip_nan, **options)
    if all_used(slices) and slices.length == 0:
        slices.events.add(_EMPTY_MEAN)
    return slices.deliver(slices.reduce(lambda batch: _means(batch, target)))


def variance(
    a: ArrayLike,
    axis: Axis,
    dtype: DTypeLike | None,
    ddof: float,
    mean: Any,
    correction: Any,
    *,
    root: bool = False,
    skip_nan: bool = False,
    **options: Any,
) -> Any:
    if mean is not NO_VALUE:
        raise TypeError("drop mean=: the variance is taken about the exact mean")
    lost = Fraction(np.asarray(degrees(ddof, correction)).item())
    a, cast = as_operand(a, complex_ok=True), as_cast(dtype, complex_ok=True)
    cast = None if cast is None else real_part(cast)
    if is_complex(a.dtype):
        target = real_part(a.dtype) if cast is None else cast
        a = a.astype(np.complex128)
        for part in np.asarray(a).real, np.asarray(a).imag:
            part[...] = part.astype(target)
        slices, _ = _moment_slices(a, axis, None, skip_nan, **options)
    else:
        slices, target = _moment_slices(a, axis, cast, skip_nan, **options)
    if all_used(slices) and slices.length <= lost:
        slices.events.add(lack_of_freedom(slices))

    def compute(batch: Batch) -> Array:
        n = batch.used.astype(object)
        freedom = np.maximum(n * lost.denominator - lost.numerator, 0)  # scaled to be whole
        no_freedom = freedom == 0
        batch.blank |= no_freedom & slices.masked
        batch.note(lack_of_freedom(slices), no_freedom)

        def centred(part: Part) -> tuple[Array, Exact]:
            sums = summed(batch, lambda x, _: exact.row_sums(part(x)))
            squares = summed(batch, lambda x, y: exact.row_dots(part(x), part(y)))
            return sums.flags, squares.times(n) + sums.squared().times(-1)

        flags, spread = centred(np.real)
        if is_complex(slices.operands[0].dtype):
            more_flags, more = centred(np.imag)
            flags, spread = flags | more_flags, spread + more
        divisor = np.maximum(n, 1) * freedom
        rounded = exact.round_quotient(
            spread.times(lost.denominator), divisor, inexact(target), root=root
        )
        flags = np.where(flags != 0, flags | UNDEFINED, 0)
        if slices.skip_nan:
            rounded[no_freedom] = np.nan
        infinite = no_freedom & np.isinf(rounded) & (flags == 0)
        batch.note("divide", infinite)
        quiet = infinite | (no_freedom & slices.skip_nan & (flags == 0))
        return settled(batch, rounded, flags, quiet).astype(target)

    return slices.deliver(slices.reduce(compute))


def degrees(ddof: Any, correction: Any) -> Any:
    if correction is not NO_VALUE and ddof != 0:
        raise ValueError("ddof and correction can't be provided simultaneously")
    return ddof if correction is NO_VALUE else correction


def lack_of_freedom(slices: Slices) -> str:
    """NumPy ends the warning with a full stop in the nan forms only."""
    skips_nan = slices.skip_nan and is_float(slices.operands[0].dtype)
    return "Degrees of freedom <= 0 for slice" + "." * skips_nan


def aligned_weights(weights: Array, shape: tuple[int, ...], axis: Axis) -> Array:
    if weights.shape == shape:
        return weights
    if not isinstance(axis, tuple):
        raise TypeError("axis must be specified when the shapes of a and weights differ")
    if weights.shape != tuple(shape[i] for i in axis):
        raise ValueError("the shape of weights must be that of a along the specified axis")
    kept = tuple(i for i in range(len(shape)) if i not in axis)
    return np.expand_dims(weights.transpose(np.argsort(axis)), kept)


def average(
    a: ArrayLike, axis: Axis, weights: ArrayLike | None, returned: bool, **options: Any
) -> Any:
    a = as_operand(a, complex_ok=True)
    axis = None if axis is None else normalize_axis_tuple(axis, a.ndim)
    operands, result = [a], inexact(a.dtype)
    if weights is not None:
        operands.append(aligned_weights(as_operand(weights), a.shape, axis))
        result = promoted(result, operands[1].dtype)
    slices = Slices(operands, reduced_axes(axis, a.ndim), **options)
    target = rounding_target(result, slices.out)

    def total_weight(batch: Batch) -> Exact:
        if weights is None:
            return exact.elements(batch.used)
        return summed(batch, lambda _, w: exact.row_sums(w))

    def compute(batch: Batch) -> Array:
        if weights is None:
            return _means(batch, target)
        return _by_parts(target, partial(weighted_means, batch))

    def weighted_means(batch: Batch, part: Part, dtype: DType) -> Array:
        top, bottom = summed(batch, lambda x, w: exact.row_dots(part(x), w)), total_weight(batch)
        weightless = (bottom.ints == 0) & (bottom.flags == 0)
        if batch.occurs(weightless) and not batch.slices.is_grouped:
            raise ZeroDivisionError("Weights sum to zero, can't be normalized")
        batch.note("Weights sum to zero in a slice or group", weightless)
        ratio = Exact(top.ints << -bottom.exponent, top.exponent, top.flags)
        flags = np.where(bottom.flags != 0, top.flags | UNDEFINED, top.flags)
        flags = np.where(weightless, NAN_INPUT, flags)
        values = settled(batch, exact.round_quotient(ratio, bottom.ints, dtype), flags)
        return np.where((flags != 0) & np.isinf(values) & (bottom.ints < 0), -values, values)

    values = slices.reduce(compute)
    if not returned:
        return slices.deliver(values)
    totals = slices.reduce(lambda batch: _finished(batch, total_weight(batch), real_part(result)))
    totals = totals.astype(result)
    return slices.deliver(values), totals[()] if weights is None else slices.wrap(totals)


def _products(slices: Slices, result: DType, *, conjugate: bool) -> Array:
    from_integers = slices.cast is None and result.kind != "b"
    target = rounding_target(result, slices.out, from_integers=from_integers)
    x_is_real, y_is_real = (not is_complex(x.dtype) for x in slices.operands)

    def terms(part: Part, x: Array, y: Array) -> Exact:
        if not is_complex(target):
            return exact.row_dots(x, y)
        x_imag = -x.imag if conjugate else x.imag
        # A real factor has no imaginary zero with which to turn an infinity into NaN.
        if x_is_real:
            return exact.row_dots(x.real, part(y))
        if y_is_real:
            return exact.row_dots(x.real if part is np.real else x_imag, y.real)
        if part is np.real:
            return exact.row_dots(x.real, y.real) + exact.row_dots(-x_imag, y.imag)
        return exact.row_dots(x.real, y.imag) + exact.row_dots(x_imag, y.real)

    def compute(batch: Batch) -> Array:
        def one_part(part: Part, dtype: DType) -> Array:
            return _finished(batch, summed(batch, lambda x, y: terms(part, x, y)), dtype)

        return _by_parts(target, one_part)

    return slices.reduce(compute)


def dot(a: ArrayLike, b: ArrayLike, **options: Any) -> Any:
    a, b = as_operand(a, complex_ok=True), as_operand(b, complex_ok=True)
    if a.ndim != 1 or b.ndim != 1:
        raise ValueError("dot takes two 1-D arrays: use vecdot for more dimensions")
    if a.shape != b.shape:
        raise ValueError(f"shapes {a.shape} and {b.shape} are not aligned")
    slices = Slices([a, b], (0,), **options)
    return slices.deliver(_products(slices, promoted(a.dtype, b.dtype), conjugate=False))


def vecdot(
    x1: ArrayLike,
    x2: ArrayLike,
    axis: int,
    dtype: DTypeLike | None,
    *,
    where: ArrayLike,
    **options: Any,
) -> Any:
    operands = [as_operand(x, complex_ok=True) for x in (x1, x2)]
    cast = as_cast(dtype, complex_ok=True)
    if cast is not None and not all(np.can_cast(x.dtype, cast, "same_kind") for x in operands):
        raise TypeError(f"cannot cast the inputs to {cast} with casting rule 'same_kind'")
    x, y = aligned_vectors(operands, axis)
    slices = Slices([x, y], (one_axis(axis, x.ndim),), cast=cast, where=where, **options)
    result = promoted(x.dtype, y.dtype) if cast is None else cast
    return slices.deliver(_products(slices, result, conjugate=True))


def aligned_vectors(operands: list[Array], axis: int) -> list[Array]:
    """Each operand counts `axis` among its own dimensions, and only the others broadcast."""
    if any(x.ndim == 0 for x in operands):
        raise ValueError("vecdot needs operands with at least one dimension")
    x, y = (np.moveaxis(x, one_axis(axis, x.ndim), -1) for x in operands)
    if x.shape[-1] != y.shape[-1]:
        raise ValueError(f"the vectors' lengths differ: {x.shape[-1]} and {y.shape[-1]}")
    ndim = max(x.ndim, y.ndim)
    return [np.moveaxis(v[(None,) * (ndim - v.ndim)], -1, axis) for v in (x, y)]


def sum_of_products(x: Array, y: Array, axis: Axis, dtype: DTypeLike | None, **options: Any) -> Any:
    """The exact sum of x * y, which broadcast: what long matrix products and einsums become."""
    cast = as_cast(dtype)
    slices = Slices([x, y], reduced_axes(axis, max(x.ndim, y.ndim)), cast=cast, **options)
    result = promoted(x.dtype, y.dtype) if cast is None else cast
    return slices.deliver(_products(slices, result, conjugate=False))


def weight_sum(a: Array, weights: Array, axis: Axis, **options: Any) -> Any:
    """The second result of `average` alone, which may be zero."""
    axis = None if axis is None else normalize_axis_tuple(axis, a.ndim)
    ones = np.ones_like(a, inexact(a.dtype))  # This keeps a mask.
    return sum_of_products(ones, aligned_weights(weights, a.shape, axis), axis, None, **options)
