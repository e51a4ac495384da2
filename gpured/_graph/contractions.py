"""Sums of products: matmul, vecdot, dot, einsum and cross."""

from __future__ import annotations

import functools
import math
import operator
import re
from collections import Counter
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from .._calls.call import Call
from .._calls.traits import SUM, SUM_OF_PRODUCTS
from .._runtime.types import MOST_AXES, Input
from .arranging import (
    broadcast_to,
    expand_dims,
    laid_along,
    moveaxis,
    reshape,
    stack,
    swapaxes,
)
from .elementwise import apply, broadcast_shapes, cast
from .indexing import index
from .node import DType, Lazy, as_node
from .reductions import reduction, reduction_of_pair
from .totals import SHORT_AXIS, as_last_axis, as_terms, short_dot, short_sum

_TERM = re.compile(r"([a-zA-Z]*)(\.\.\.)?([a-zA-Z]*)")


def _product(factors: list[Lazy]) -> Lazy:
    return functools.reduce(functools.partial(apply, np.multiply), factors)


@functools.cache
def _product_dtype(a: DType, b: DType) -> DType:
    """Unlike result_type, this has an answer for bfloat16 beside any other dtype."""
    return np.multiply.resolve_dtypes((a, b, None))[-1]


def _contract(factors: list[Lazy], summed: int) -> Lazy:
    """Sums the product over its last axes, exactly. The last multiplication is exact too."""
    dtype = functools.reduce(_product_dtype, [factor.dtype for factor in factors])
    if not summed:
        return _product([cast(factor, dtype) for factor in factors])
    if len(factors) > 2:
        factors = [_product([cast(factor, dtype) for factor in factors[:-1]]), factors[-1]]
    factors = [as_terms(factor, dtype) for factor in factors]
    axes = tuple(range(-summed, 0))
    if 1 <= math.prod(factors[0].shape[-summed:]) <= SHORT_AXIS:
        rows = [as_last_axis(factor, axes) for factor in factors]
        return short_sum(rows[0]) if len(rows) == 1 else short_dot(rows[0], rows[1], dtype)
    if len(factors) == 1:
        return reduction(Call(SUM, factors[0], axis=axes, dtype=dtype))
    return reduction_of_pair(SUM_OF_PRODUCTS, factors[0], factors[1], axes)


def _contract_vectors(function: Any, a: Lazy, b: Lazy) -> Lazy:
    if a.shape[-1] != b.shape[-1]:
        raise ValueError(
            f"{function.__name__}: the summed axes have lengths {a.shape[-1]} and {b.shape[-1]}"
        )
    return _contract([a, b], 1)


def _with_axes(function: Any, *values: Input) -> list[Lazy]:
    nodes = [as_node(value) for value in values]
    if not all(node.shape for node in nodes):
        raise ValueError(f"{function.__name__} needs arrays of at least one dimension")
    return nodes


def vecdot(x1: Input, x2: Input, /, *, axis: int = -1, keepdims: bool = False) -> Lazy:
    if isinstance(axis, bool | np.bool_):
        raise TypeError("vecdot's axis must be an integer, not a bool")
    axis = operator.index(axis)
    a, b = (moveaxis(node, axis, -1) for node in _with_axes(np.vecdot, x1, x2))
    result = _contract_vectors(np.vecdot, a, b)
    return expand_dims(result, axis) if keepdims else result


def _matmul_of_deep_stacks(a: Lazy, b: Lazy) -> Lazy:
    """Joins the stacking axes into one, to make room for the summed axis."""
    stacking = broadcast_shapes(a.shape[:-2], b.shape[:-2])
    a, b = (
        reshape(broadcast_to(x, stacking + x.shape[-2:]), (math.prod(stacking), *x.shape[-2:]))
        for x in (a, b)
    )
    return reshape(matmul(a, b), (*stacking, a.shape[-2], b.shape[-1]))


def matmul(x1: Input, x2: Input, /) -> Lazy:
    a, b = _with_axes(np.matmul, x1, x2)
    fewest, most = sorted((len(a.shape), len(b.shape)))
    if most == MOST_AXES and fewest > 1:
        return _matmul_of_deep_stacks(a, b)
    if len(b.shape) > 1:
        b = swapaxes(b, -1, -2)
        if fewest > 1:
            a, b = expand_dims(a, -2), expand_dims(b, -3)
    return _contract_vectors(np.matmul, a, b)


def dot(a: Input, b: Input) -> Lazy:
    a, b = as_node(a), as_node(b)
    if not a.shape or not b.shape:
        return apply(np.multiply, a, b)
    a = expand_dims(a, tuple(range(a.ndim - 1, a.ndim + b.ndim - 2)))
    return _contract_vectors(np.dot, a, swapaxes(b, -1, -2) if b.ndim > 1 else b)


def cross(
    a: Input, b: Input, axisa: int = -1, axisb: int = -1, axisc: int = -1, axis: int | None = None
) -> Lazy:
    if axis is not None:
        axisa = axisb = axisc = axis
    a, b = _with_axes(np.cross, a, b)
    a, b = moveaxis(a, axisa, -1), moveaxis(b, axisb, -1)
    if a.shape[-1] != 3 or b.shape[-1] != 3:
        raise ValueError(f"cross needs vectors of length 3, not {a.shape[-1]} and {b.shape[-1]}")
    u, v = ([index(node, (..., k)) for k in range(3)] for node in (a, b))
    parts = [u[i] * v[j] - u[j] * v[i] for i, j in ((1, 2), (2, 0), (0, 1))]
    return stack(parts, normalize_axis_index(axisc, parts[0].ndim + 1))


def _labels(term: str, spanned: int) -> list[Any]:
    """Letters, and for the axes under an ellipsis, their negative distance from its end."""
    match = _TERM.fullmatch(term)
    if match is None:
        raise ValueError(f"einsum subscripts must be letters and at most one '...', not {term!r}")
    return [*match[1], *range(-spanned if match[2] else 0, 0), *match[3]]


def _extents(terms: list[list[Any]], nodes: list[Lazy]) -> dict[Any, int]:
    extents: dict[Any, int] = {}
    for labels, node in zip(terms, nodes, strict=True):
        if len(labels) != node.ndim:
            raise ValueError(f"einsum has {len(labels)} subscripts for shape {node.shape}")
        for label, extent in zip(labels, node.shape, strict=True):
            known = extents.get(label, 1)
            if extent != node.shape[labels.index(label)] or len({1, known, extent}) > 2:
                name = label if isinstance(label, str) else "..."
                raise ValueError(f"einsum's axes for {name!r} have different lengths")
            extents[label] = known if extent == 1 else extent
    return extents


def einsum(subscripts: str, /, *operands: Input, optimize: Any = False) -> Lazy:
    if not isinstance(subscripts, str):
        raise TypeError("a lazy einsum takes its subscripts as a string")
    inputs, arrow, output = subscripts.replace(" ", "").partition("->")
    texts, nodes = inputs.split(","), [as_node(operand) for operand in operands]
    if len(texts) != len(nodes):
        raise ValueError(f"einsum has subscripts for {len(texts)} operands, not {len(nodes)}")
    terms = [
        _labels(t, n.ndim - len(t.replace(".", ""))) for t, n in zip(texts, nodes, strict=True)
    ]
    extents = _extents(terms, nodes)
    if not arrow:
        uses = Counter(letter for letter in inputs if letter.isalpha())
        output = "..." + "".join(sorted(letter for letter, count in uses.items() if count == 1))
    spanned = sum(isinstance(label, int) for label in extents)
    kept = _labels(output, spanned)
    if len(set(kept)) < len(kept) or not set(kept) <= set(extents) or (spanned and -1 not in kept):
        raise ValueError(f"einsum's output {output!r} does not fit its inputs {inputs!r}")
    order = kept + [label for label in extents if label not in kept]
    shape = tuple(extents[label] for label in order)
    factors = [laid_along(n, map(order.index, t), shape) for t, n in zip(terms, nodes, strict=True)]
    return _contract(factors, len(order) - len(kept))
