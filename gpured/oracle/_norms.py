"""Vector and Frobenius norms, exact for complex input too."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from . import _exact as exact
from ._arguments import Axis, as_operand, reduced_axes
from ._dtypes import Array, DType, inexact, is_complex, real_part, rounding_target
from ._exact import Exact
from ._extrema import row_extremes
from ._slices import Batch, Slices
from ._sums import settled, summed


def norm(x: ArrayLike, order: float | str | None, axis: Axis, **options: Any) -> Any:
    x = as_operand(x, complex_ok=True)
    axes = reduced_axes(axis, x.ndim, scalar_has_axis=False)
    orders = {1: (None, 2, 1, np.inf, -np.inf), 2: (None, "fro")}.get(len(axes), ())
    if order not in orders and not (order is None and axis is None):
        raise ValueError(f"no norm of order {order!r} over {len(axes)} axes: use numpy.linalg.norm")
    slices = Slices([x], axes, **options)
    if order == -np.inf and slices.empty_axis:
        raise ValueError("the norm of order -inf needs at least one element")
    target = rounding_target(real_part(inexact(x.dtype)), slices.out)

    def compute(batch: Batch) -> Array:
        if order in (np.inf, -np.inf):
            return _extreme_magnitude(batch, target, largest=order == np.inf)
        if order != 1:
            squares = summed(batch, _sum_of_squares)
            return settled(batch, _root(squares, target), squares.flags)
        if is_complex(x.dtype):
            return _sum_of_moduli(batch, target)
        total = summed(batch, lambda x, _: exact.row_sums(_magnitudes(x)))
        return settled(batch, exact.round_scaled(total.ints, total.exponent, target), total.flags)

    return slices.deliver(slices.reduce(compute))


def _magnitudes(x: Array) -> Array:
    """abs of real values. Unsigned, even that of the most negative integer is right."""
    return np.abs(x).view(np.uint64 if x.dtype.kind == "i" else x.dtype)


def _root(squares: Exact, dtype: DType) -> Array:
    return exact.round_quotient(squares, np.ones(1, int), dtype, root=True)


def _sum_of_squares(x: Array, _: Array) -> Exact:
    return exact.row_dots(x.real, x.real) + exact.row_dots(x.imag, x.imag)


def _squared_moduli(x: Array) -> Exact:
    return exact.elements(x.real).squared() + exact.elements(x.imag).squared()


def _extreme_magnitude(batch: Batch, dtype: DType, *, largest: bool) -> Array:
    """Rounding keeps order, so each tile's extreme can be rounded before they are compared."""
    if not largest and batch.occurs(batch.used == 0):
        raise ValueError("the norm of order -inf needs at least one visible element")
    found = []
    for tile in batch:
        usable = tile.used & np.isfinite(tile.x)
        if is_complex(tile.x.dtype):
            squares = _squared_moduli(tile.x)
            ceiling = squares.ints.max(initial=0)
            pick, start = (np.maximum, 0) if largest else (np.minimum, ceiling)
            ints = pick.reduce(squares.ints, axis=1, where=usable, initial=start)
            rounded = _root(Exact(ints, squares.exponent, np.zeros(batch.rows, np.uint8)), dtype)
        else:
            best = exact.elements(row_extremes([(_magnitudes(tile.x), usable)], largest=largest))
            rounded = exact.round_scaled(best.ints, best.exponent, dtype)
        found.append(np.where(usable.any(axis=1), rounded.astype(float), 0 if largest else np.inf))

    infinities = batch.count(lambda tile: np.isinf(tile.x))
    infinite = infinities > 0 if largest else infinities == batch.used
    has_nan = batch.count(lambda tile: np.isnan(tile.x)) > 0
    rounded = np.max(found, axis=0) if largest else np.min(found, axis=0)
    flags = infinite * exact.PLUS_INF | has_nan * exact.NAN_INPUT
    return settled(batch, rounded.astype(dtype), flags)


def _sum_of_moduli(batch: Batch, dtype: DType) -> Array:
    """Bracket the sum ever more tightly, until both ends round alike.

    That happens: either every square root is exact, or their sum is irrational and so not a tie.
    """
    extra_bits = 32
    while True:
        low = high = exact.zeros(batch.rows)
        for tile in batch:
            squares = _squared_moduli(tile.x)
            scaled, exponent = squares.ints << 2 * extra_bits, squares.exponent // 2 - extra_bits
            roots = exact.isqrt(scaled)
            flags = np.bitwise_or.reduce(squares.flags, axis=1)
            floor = roots.sum(axis=1)
            low += Exact(floor, exponent, flags)
            high += Exact(floor + (roots * roots != scaled).sum(axis=1), exponent, flags)
        below, above = (exact.round_scaled(end.ints, end.exponent, dtype) for end in (low, high))
        if np.array_equal(below, above):
            return settled(batch, below, low.flags)
        extra_bits *= 4
