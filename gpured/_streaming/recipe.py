"""What an Accumulator was asked to compute, and what it holds so far."""

from __future__ import annotations

import bisect
import math
import operator
from typing import Any, NamedTuple

import numpy as np

from .._arrays.dtypes import check_dtype, dtype_named
from .._calls.call import Call
from .._calls.groupings import checked_num_groups
from .._calls.traits import TRAITS, Traits
from .._runtime.types import MOST_AXES
from .state import State

OPERATIONS = tuple(
    sorted(
        name
        for name, row in TRAITS.items()
        if name == row.function and not (row.is_elementwise or row.is_selection)
    )
)

# The stored name of each order, and its row of csrc/reductions.c.
_ORDERS = {None: "", "fro": "fro", "f": "fro", 1: "1", 2: "2", math.inf: "inf", -math.inf: "-inf"}
_NORMS = {"": "", "fro": "_fro", "1": "_1", "2": "_2", "inf": "_max", "-inf": "_min"}
MOST_POSITIONS = 2**63 - 1

# Sorted (start, stop) pairs that neither overlap nor touch.
Spans = tuple[tuple[int, int], ...]


class Recipe(NamedTuple):
    op: str
    ord: str
    axis: int | tuple[int, ...] | None
    num_groups: int | None
    dtype: str
    ddof: float

    @property
    def traits(self) -> Traits:
        return TRAITS[self.op]

    @property
    def takes_fill_value(self) -> bool:
        return self.traits.needs_elements

    def operand_counts(self) -> tuple[int, ...]:
        """Weights count as an operand."""
        if self.traits.may_take_y or self.traits.unweighted_row:
            return 1, 2
        return (2,) if self.traits.needs_y else (1,)

    def call(self, operands: int, **fields: Any) -> Call:
        name = (operands == 1 and self.traits.unweighted_row) or self.op + _NORMS[self.ord]
        dtype = dtype_named(self.dtype) if self.dtype else None
        call = Call(name, None, None, self.axis, dtype, ddof=self.ddof, num_groups=self.num_groups)
        return call.changed(**fields)


class Contents(NamedTuple):
    state: State
    spans: Spans  # for argmin and its kin: the positions that the chunks took


def _checked_axis(op: str, axis: Any) -> int | tuple[int, ...] | None:
    if axis is None:
        return -1 if TRAITS[op].has_core_axis else None
    if TRAITS[op].takes_vectors:
        raise TypeError("dot takes no axis; use vecdot")
    several = isinstance(axis, tuple) and not TRAITS[op].takes_one_axis
    given = axis if several else (axis,)
    if any(isinstance(each, bool) for each in given):
        raise TypeError("axis must be an integer, not a bool")
    axes = tuple(map(operator.index, given))
    if not all(-MOST_AXES <= each < MOST_AXES for each in axes):
        raise ValueError(f"axis {axis} is out of bounds for any array")
    if len(set(axes)) < len(axes):
        raise ValueError("duplicate value in 'axis'")
    return axes[0] if len(axes) == 1 else axes


def order_named(name: str) -> Any:
    return {stored: order for order, stored in _ORDERS.items()}.get(name, name)


def checked_recipe(op: Any, ord: Any, axis: Any, num_groups: Any, dtype: Any, ddof: Any) -> Recipe:
    if not isinstance(op, str):
        raise TypeError(f'op must be a name such as "sum", not {type(op).__name__}')
    if op not in OPERATIONS:
        raise ValueError(f"{op!r} has no mergeable state; choose from {', '.join(OPERATIONS)}")
    for keyword, given, is_taken in (
        ("ord", ord is not None, op + _NORMS["1"] in TRAITS),
        ("dtype", dtype is not None, TRAITS[op].takes_dtype),
        ("ddof", ddof != 0, TRAITS[op].is_spread),
    ):
        if given and not is_taken:
            raise TypeError(f"{op} takes no {keyword}")
    if ord not in _ORDERS:
        raise ValueError(f"ord must be None, 1, 2, inf, -inf or 'fro', not {ord!r}")
    if not math.isfinite(ddof):
        raise ValueError(f"ddof must be finite, not {ddof}")
    if dtype is not None:
        check_dtype(np.dtype(dtype))
    axis = _checked_axis(op, axis)
    if num_groups is not None:
        num_groups = checked_num_groups(num_groups)
        if isinstance(axis, tuple):
            raise ValueError(f"num_groups needs a single axis, not axis={axis}")
    dtype_name = "" if dtype is None else np.dtype(dtype).name
    return Recipe(str(op), _ORDERS[ord], axis, num_groups, dtype_name, float(ddof) + 0.0)


def joined_spans(held: Spans, given: Spans) -> Spans:
    spans = list(held)
    for start, stop in given:
        at = bisect.bisect(spans, (start, stop))
        neighbours = spans[max(at - 1, 0) : at + 1]
        for low, high in neighbours:
            if low < stop and start < high:
                raise ValueError(
                    f"position {max(low, start)} is in two chunks; "
                    "give each chunk its own place along the axis, with add(..., start=)"
                )
        first = at - (at > 0 and spans[at - 1][1] == start)
        last = at + (at < len(spans) and spans[at][0] == stop)
        ends = [start, stop, *(end for span in spans[first:last] for end in span)]
        spans[first:last] = [(min(ends), max(ends))]
    return tuple(spans)
