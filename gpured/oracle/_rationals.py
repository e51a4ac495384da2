"""Statistics of one slice, as a list of Python numbers, in rational arithmetic."""

import math
from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from ._dtypes import Array, DType, is_float
from ._exact import Exact, round_quotient
from ._slices import Batch

Numbers = Sequence[Any]


class Row(NamedTuple):
    x: Numbers
    y: Numbers
    positions: list[int]
    is_blank: bool  # its result is masked, so it neither warns nor raises


def rows_of(batch: Batch) -> Iterator[Row]:
    """The elements that each row uses."""
    tiles = list(batch)
    x, y, used = (np.concatenate([t[field] for t in tiles], axis=1) for field in (0, 1, 3))
    for i in range(batch.rows):
        kept = np.flatnonzero(used[i])
        yield Row(x[i, kept].tolist(), y[i, kept].tolist(), kept.tolist(), bool(batch.blank[i]))


def rounded(value: Fraction, dtype: DType, *, root: bool = False) -> Any:
    """With `root`, the square root of the magnitude, with the value's sign."""
    top, bottom = (np.array([n], object) for n in (abs(value.numerator), value.denominator))
    with np.errstate(all="ignore"):
        size: Array = round_quotient(Exact(top, 0, np.zeros(1, np.uint8)), bottom, dtype, root=root)
    return -size[0] if value < 0 else size[0]


def as_result(element: Any, dtype: DType) -> Any:
    return (
        rounded(Fraction(element), dtype) if is_float(dtype) and type(element) is int else element
    )


def are_finite(values: Numbers) -> bool:
    return all(map(math.isfinite, values))


def has_nan(values: Numbers) -> bool:
    return any(map(math.isnan, values))


def in_order(values: Numbers) -> list[Any]:
    """-0 comes before +0."""
    return sorted(values, key=lambda value: (value, math.copysign(1, value)))


def between(low: Any, high: Any, fraction: float, dtype: DType) -> Any:
    if fraction == 0 or repr(low) == repr(high):
        return as_result(low, dtype)
    if not are_finite([low, high]):
        return math.nan if low == -high else low + high
    return rounded(Fraction(low) + Fraction(fraction) * (Fraction(high) - Fraction(low)), dtype)


def quantile_of(values: Numbers, q: float, method: Any, dtype: DType) -> Any:
    """NumPy gives the rank, from a ramp, and then the fraction, from a step."""
    if has_nan(values):
        return math.nan
    ordered, ramp = in_order(values), np.arange(len(values), dtype=float)
    rank = int(np.quantile(ramp, q, method=method))
    fraction = float(np.quantile((ramp > rank).astype(float), q, method=method))
    if fraction == 0 and rank and (rest := np.quantile(ramp - rank, q, method=method)) < 0:
        rank, fraction = rank - 1, float(1 + rest)  # The ramp's value was rounded up.
    return between(ordered[rank], ordered[min(rank + 1, len(values) - 1)], fraction, dtype)


def running_products(values: Numbers, dtype: DType) -> Iterator[tuple[Any, str | None]]:
    """Each with the fault that it meets, starting from the empty one."""
    size, sign, specials = Fraction(1), 1.0, set[str]()
    for value in [1, *values]:
        sign *= math.copysign(1, value)
        if math.isfinite(value) and value:
            size *= abs(Fraction(value))
        else:
            specials.add(repr(abs(float(value))))
        if "nan" in specials or len(specials) > 1:
            yield math.nan, None if "nan" in specials else "invalid"
        elif specials:
            yield sign * float(*specials), None
        else:
            result = rounded(size, dtype)
            yield result if sign > 0 else -result, "overflow" if np.isinf(result) else None


def comoment(x: Numbers, y: Numbers, weights: Numbers) -> Fraction:
    """The weighted sum of the products of the deviations. The weights must not total zero."""
    w, a, b = ([Fraction(value) for value in values] for values in (weights, x, y))
    products = sum(wi * ai * bi for wi, ai, bi in zip(w, a, b, strict=True))
    sums = [sum(wi * v for wi, v in zip(w, values, strict=True)) for values in (a, b)]
    return Fraction(products - Fraction(sums[0] * sums[1], sum(w)))


def parts_of(values: Numbers) -> list[Any]:
    """The real parts, and then the imaginary ones."""
    return [value.real for value in values] + [value.imag for value in values]


def complex_comoment(x: Numbers, y: Numbers, weights: Numbers) -> tuple[Fraction, Fraction]:
    """The parts of `comoment`, with the conjugate of y."""
    if complex not in map(type, [*x, *y]):
        return comoment(x, y, weights), Fraction()
    a, b, c, d = ([getattr(v, part) for v in z] for z in (x, y) for part in ("real", "imag"))
    ac, bd, bc, ad = (comoment(*pair, weights) for pair in ((a, c), (b, d), (b, c), (a, d)))
    return ac + bd, bc - ad


def central_moments(values: Numbers) -> list[Fraction]:
    """The second, third and fourth."""
    mean = sum(map(Fraction, values), Fraction()) / len(values)
    deviations = [Fraction(value) - mean for value in values]
    return [sum((d**k for d in deviations), Fraction()) / len(values) for k in (2, 3, 4)]
