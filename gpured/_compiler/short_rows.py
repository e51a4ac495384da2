"""Short reductions that a large pass does better to read as results than to compute itself."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from .._arrays.views import is_on_gpu, strides_of
from .._calls.call import Call
from .._calls.traits import SUM_OF_PRODUCTS, TRAITS
from .._graph.node import Lazy
from .._graph.reductions import reduction
from .._graph.totals import OF_PRODUCTS

# From so many terms in all, the saving repays a pass.
_FEWEST_TERMS = 1 << 24
_SHORTEST_REPEATED, _SHORTEST_CLASHING = 8, 16
_HALF_LINE, _LINE = 64, 128  # of a GPU's cache, in bytes
_FOLDS = {row.ufunc: name for name, row in TRAITS.items() if row.ufunc and not row.is_mean}


def _length(node: Lazy) -> int:
    return node._operands[0].shape[-1] if node._op in ("total", "fold") else 0


def is_repeated(node: Lazy, uses: int) -> bool:
    """As in x - x.mean(1, keepdims=True), where each element would add up its whole row."""
    length = _length(node)
    return length >= _SHORTEST_REPEATED and uses >= max(node.size * length, _FEWEST_TERMS // length)


def has_clashing_rows(node: Lazy, as_view: Callable[[Lazy], Any]) -> bool:
    """Within a formula, each of a GPU's threads reads its row element by element. That is far
    slower than a reduction's packets if rows are long, or fall in the same banks of the cache."""
    length, factors = _length(node), 1 + (node._op == "total" and node._detail == OF_PRODUCTS)
    if length < _SHORTEST_CLASHING or node.size * length < _FEWEST_TERMS:
        return False
    if [each.dtype for each in node._operands] != [node.dtype] * factors:
        return False
    pending = list(node._operands)
    seen = set(pending)
    while pending:
        term = pending.pop()
        if term.shape != (*node.shape, length):
            continue
        if (array := as_view(term)) is not None:
            *_, step = strides = strides_of(array)
            row = length * term.dtype.itemsize
            is_dense = abs(step) == term.dtype.itemsize and all(
                abs(stride) >= row for n, stride in zip(node.shape, strides, strict=False) if n > 1
            )
            if is_on_gpu(array) and is_dense and (row > _LINE or row % _HALF_LINE == 0):
                return True
        elif term._op in ("cast", "ufunc", "where"):
            pending += [each for each in term._operands if each not in seen]
            seen.update(term._operands)
    return False


def as_reduction(node: Lazy) -> Lazy:
    """The job that gives the bits of a node with clashing rows."""
    if node._op == "fold":
        name = _FOLDS[node._detail.__name__]
    else:
        name = SUM_OF_PRODUCTS if node._detail == OF_PRODUCTS else node._detail
    dtype = node.dtype if TRAITS[name].takes_dtype and node._op == "fold" else None
    x, y, *_ = *node._operands, None
    return reduction(Call(name, x, y, (-1,), dtype, quiet=True))
