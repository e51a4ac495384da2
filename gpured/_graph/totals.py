"""Nodes that reduce a short last axis within the formula.

A "fold" runs a ufunc from left to right. A "total" is a float, exact and rounded once:

| _detail | _operands                                                                    |
|---------|------------------------------------------------------------------------------|
| sum     | The terms, and perhaps a scalar to start from                                |
| dot     | Two factors, which broadcast but for their last axis                         |
| mean    | The terms, and perhaps their count, where zeros stand in for the hidden ones |

Terms and factors have the total's dtype, or else are 64-bit integers, which it might round.
"""

from __future__ import annotations

import math

import numpy as np

from .._arrays.dtypes import is_float
from .arranging import moveaxis, reshape
from .elementwise import apply, broadcast_shapes, cast
from .node import DType, Lazy, Shape

SHORT_AXIS = 32
# These are the instructions' names too.
OF_TERMS, OF_PRODUCTS, OVER_COUNT = "sum", "dot", "mean"
_LONGEST_SQUARED_LENGTH = 4


def as_last_axis(node: Lazy, axes: Shape) -> Lazy:
    """Joins some axes into one, in C order."""
    if axes in ((-1,), (len(node.shape) - 1,)):
        return node
    node = moveaxis(node, axes, range(-len(axes), 0))
    kept = node.shape[: node.ndim - len(axes)]
    return reshape(node, (*kept, math.prod(node.shape[len(kept) :])))


def as_terms(node: Lazy, dtype: DType) -> Lazy:
    """The elements as they enter a sum of this dtype, which for a float means unrounded."""
    is_wide = node.dtype.kind in "iu" and node.dtype.itemsize == 8
    return node if is_wide and is_float(dtype) else cast(node, dtype)


def fold(ufunc: np.ufunc, terms: Lazy) -> Lazy:
    return Lazy("fold", (terms,), ufunc, terms.shape[:-1], terms.dtype)


def is_squared_length(terms: Lazy, length: int) -> bool:
    """Whether a sum is one of the few squares that cannot cancel, and so are added as written."""
    if terms._op != "ufunc" or terms.dtype not in ("f4", "f8") or length > _LONGEST_SQUARED_LENGTH:
        return False
    if terms._detail is not np.multiply:
        return terms._detail is np.square
    a, b = terms._operands
    # A DeviceArray gets a new node at each use.
    return a is b or (a._op == b._op == "array" and a._detail is b._detail)


def short_sum(terms: Lazy, initial: Lazy | None = None) -> Lazy:
    operands = (terms,) if initial is None else (terms, initial)
    if is_float(terms.dtype) and terms.shape[-1] + (initial is not None) > 2:
        return Lazy("total", operands, OF_TERMS, terms.shape[:-1], terms.dtype)
    # Integers wrap in any order, and one addition is already rounded once.
    total = fold(np.add, terms)
    return total if initial is None else apply(np.add, total, initial)


def short_dot(x: Lazy, y: Lazy, dtype: DType) -> Lazy:
    if not is_float(dtype):
        return fold(np.add, apply(np.multiply, x, y))
    return Lazy("total", (x, y), OF_PRODUCTS, broadcast_shapes(x.shape, y.shape)[:-1], dtype)


def short_mean(terms: Lazy, shown: Lazy | None, dtype: DType) -> Lazy:
    """`shown` marks the terms that count. An integer mean is a float64 one, cast."""
    inexact = dtype if is_float(dtype) else np.dtype("f8")
    operands = [as_terms(terms, inexact)]
    if shown is not None:
        operands.append(fold(np.add, cast(shown, np.dtype("f8" if inexact == "f8" else "f4"))))
    return cast(Lazy("total", tuple(operands), OVER_COUNT, terms.shape[:-1], inexact), dtype)
