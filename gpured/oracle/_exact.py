"""Exact arithmetic on arrays of Python integers, and rounding it once.

Arguments named x and y are tiles: 2-D arrays of float64, int64 or uint64.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from ._dtypes import Array, DType, float_format

# Non-finite terms are left out of the integers and recorded as flags, which combine by "or".
PLUS_INF, MINUS_INF, NAN_INPUT = 1, 2, 4
UNDEFINED = PLUS_INF | MINUS_INF
FLAGGED_VALUE = np.array([0, np.inf, -np.inf, np.nan, np.nan, np.nan, np.nan, np.nan])

_DIGIT_BITS = 32
_GUARDED_BITS = 60  # more than any significand and its two rounding bits

isqrt = np.frompyfunc(math.isqrt, 1, 1)
_bit_length = np.frompyfunc(int.bit_length, 1, 1)


@dataclass(frozen=True)
class Exact:
    """The numbers ints * 2**exponent, with exponent <= 0, wherever flags is 0."""

    ints: Array
    exponent: int
    flags: Array

    def __add__(self, other: "Exact") -> "Exact":
        low = min(self.exponent, other.exponent)
        ints = self._in_units(low) + other._in_units(low)
        return Exact(ints, low, self.flags | other.flags)

    def _in_units(self, exponent: int) -> Array:
        return self.ints if exponent == self.exponent else self.ints << (self.exponent - exponent)

    def __getitem__(self, index: Any) -> "Exact":
        return Exact(self.ints[index], self.exponent, self.flags[index])

    def times(self, factor: Array | int) -> "Exact":
        """Multiply by integers. The flags are unchanged."""
        return Exact(self.ints * factor, self.exponent, self.flags)

    def squared(self) -> "Exact":
        flags = self.flags & NAN_INPUT | (self.flags != 0) * np.uint8(PLUS_INF)
        return Exact(self.ints * self.ints, 2 * self.exponent, flags)

    def prefixes(self) -> "Exact":
        flags = np.bitwise_or.accumulate(self.flags, axis=1)
        return Exact(np.cumsum(self.ints, axis=1), self.exponent, flags)

    def wrapped(self, dtype: DType) -> Array:
        """Whole numbers, modulo the range of an integer dtype; for bool, whether nonzero."""
        if dtype.kind == "b":
            return self.ints.astype(bool)
        return ((self.ints >> -self.exponent) % 2**64).astype(np.uint64).astype(dtype)


def zeros(*shape: int) -> Exact:
    return Exact(np.zeros(shape, object), 0, np.zeros(shape, np.uint8))


def elements(x: Array) -> Exact:
    """Every element of x."""
    if x.dtype.kind != "f":
        return Exact(x.astype(object), 0, _flags(x))
    fraction, exponent = np.frexp(_finite(x))
    low = int(exponent.min(initial=0))
    significand = np.ldexp(fraction, 53).astype(np.int64).astype(object)
    return Exact(significand << (exponent - low), low - 53, _flags(x))


def row_sums(x: Array) -> Exact:
    total = zeros(len(x))
    for part in _float_parts(x):
        total += _scaled_row_sums(part, 0)
    if not np.isfinite(x).all():
        total.flags[:] = np.bitwise_or.reduce(_flags(x), axis=1)
    return total


def row_dots(x: Array, y: Array) -> Exact:
    total = zeros(len(x))
    # Fractions in [0.5, 1) multiply without overflow or underflow.
    for x_fraction, x_exponent in map(np.frexp, _float_parts(x)):
        for y_fraction, y_exponent in map(np.frexp, _float_parts(y)):
            for part in _two_product(x_fraction, y_fraction):
                total += _scaled_row_sums(part, x_exponent + y_exponent)
    finite = np.isfinite(x) & np.isfinite(y)
    if not finite.all():
        flags = _flags(np.where(finite, 0.0, x * y))
        flags[(flags == NAN_INPUT) & ~np.isnan(x) & ~np.isnan(y)] = UNDEFINED  # 0 * inf
        total.flags[:] = np.bitwise_or.reduce(flags, axis=1)
    return total


def _flags(x: Array) -> Array:
    flags = np.zeros(x.shape, np.uint8)
    flags[x == np.inf] = PLUS_INF
    flags[x == -np.inf] = MINUS_INF
    flags[np.isnan(x)] = NAN_INPUT
    return flags


def _finite(x: Array) -> Array:
    finite = np.isfinite(x)
    return x if finite.all() else np.where(finite, x, 0.0)


def _float_parts(x: Array) -> list[Array]:
    """float64 arrays that add up to the finite elements of x exactly."""
    if x.dtype.kind == "f":
        return [_finite(x)]
    low = x & 0xFFFFFFFF
    return [(x - low).astype(np.float64), low.astype(np.float64)]


def _two_product(x: Array, y: Array) -> tuple[Array, Array]:
    """x * y and its rounding error (Dekker)."""
    x_high, x_low = _halves(x)
    y_high, y_low = _halves(y)
    product = x * y
    return product, x_high * y_high - product + x_high * y_low + x_low * y_high + x_low * y_low


def _halves(x: Array) -> tuple[Array, Array]:
    spread = x * (2.0**27 + 1)
    high = spread - (spread - x)
    return high, x - high


def _scaled_row_sums(x: Array, scale: Array | int) -> Exact:
    """The row sums of x * 2**scale, for finite floats in rows of at most 2**19.

    Every term is cut into three digits on a common grid. Each place of the grid then adds up to
    a whole number below 2**53, so float64 adds its digits exactly.
    """
    rows = len(x)
    if not x.any():
        return zeros(rows)
    fraction, exponent = np.frexp(x)
    exponent += scale
    place = (exponent - 1) // _DIGIT_BITS  # of the leading digit
    rest = np.ldexp(fraction, exponent - place * _DIGIT_BITS)
    low = int(place.min(initial=0))
    places = int(place.max()) - low + 1
    bins = ((place - low) * rows + np.arange(rows)[:, None]).ravel()

    table = np.zeros((places + 2, rows))
    for offset in (2, 1, 0):
        digit = np.trunc(rest)
        sums = np.bincount(bins, digit.ravel(), places * rows)
        table[offset : offset + places] += sums.reshape(places, rows)
        rest -= digit
        rest *= 2.0**_DIGIT_BITS

    ints = np.zeros(rows, object)
    for sums in table[::-1].astype(np.int64):
        ints = (ints << _DIGIT_BITS) + sums
    return Exact(ints, (low - 2) * _DIGIT_BITS, np.zeros(rows, np.uint8))


def _bits(ints: Array) -> Array:
    return np.asarray(_bit_length(ints), np.int64)


def round_scaled(ints: Array, exponent: Array | int, dtype: DType) -> Array:
    """ints * 2**exponent, rounded to a float dtype with ties to even."""
    precision, tiny = float_format(dtype)
    ulp = np.maximum(_bits(ints) + exponent - precision, tiny)
    # Count quarters of an ulp, rounding down and setting the last bit if that loses anything.
    shift = ulp - 2 - exponent
    dropped = np.maximum(shift, 0).astype(object)
    kept = ints >> dropped
    quarters = kept.astype(np.int64) << np.maximum(-shift, 0) | (kept << dropped != ints)
    ulps = (quarters + 1 + (quarters >> 2 & 1)) >> 2
    return np.asarray(np.copysign(np.ldexp(ulps, ulp.astype(np.intc)), quarters), dtype)


def round_quotient(value: Exact, divisor: Array, dtype: DType, *, root: bool = False) -> Array:
    """value / divisor, or its square root, rounded once. Dividing by 0 gives inf or NaN."""
    top = np.where(divisor < 0, -value.ints, value.ints)
    bottom = np.where(divisor == 0, 1, abs(divisor)).astype(object)
    shift = np.maximum(_GUARDED_BITS * (1 + root) + _bits(bottom) - _bits(top), 0)
    shift += (value.exponent - shift) % 2
    top, exponent = top << shift, value.exponent - shift
    floor = top // bottom
    if root:
        floor, exponent = isqrt(floor), exponent // 2
    inexact = (floor * floor if root else floor) * bottom != top
    # No rounding boundary lies strictly between floor and floor + 1, so the midpoint stands in.
    rounded = round_scaled(2 * floor + inexact, exponent - 1, dtype)
    by_zero = np.sign(top).astype(np.float64) * np.inf
    return np.where(divisor == 0, by_zero.astype(dtype), rounded)


def round_float(x: Array, dtype: DType) -> Array:
    """Wider floats rounded once, which astype does not do for every pair of dtypes."""
    precision, tiny = float_format(dtype)
    ulp = np.maximum(np.frexp(x)[1] - precision, tiny)
    rounded = np.ldexp(np.rint(np.ldexp(x, -ulp)), ulp).astype(np.float64)
    return np.where(np.isnan(rounded), np.nan, rounded).astype(dtype)
