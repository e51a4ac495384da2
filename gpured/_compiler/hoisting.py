"""Terms that are best computed before a pass, mostly because they vary along only some axes."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from .._calls.groupings import has_group_axis
from .._graph.node import Lazy, post_order
from .assembler import OPCODES
from .budget import Budget, bytes_of
from .loops import turns_of
from .nearest import distance_in
from .planning import formulas_of
from .short_rows import is_repeated

_REARRANGING = "array", "scalar", "view", "reshape", "roll", "window", "stack"
# The elements that must share a term. An unrolled stack shares terms among its parts anyway.
_FEWEST_USES, _FEWEST_USES_IN_STACK = 16, 64
# In float64 operations: the least that a term must cost, and that storing it must save. A GPU
# pays for a pass with a compile, and its compiler takes cheap terms out of loops.
_LEAST_COST = {False: 3, True: 16}
_LEAST_SAVING = {False: 1 << 23, True: 1 << 34}
_COSTS = {"gather": 16, "total": 16, "fold": 4, "philox": 128}
_DEAREST = 1 << 16


def _own_cost(node: Lazy) -> int:
    name = node._detail.__name__ if node._op == "ufunc" else node._op
    if name in _REARRANGING:
        return 0
    return _COSTS.get(name, OPCODES[name].cost if name in OPCODES else 1)


def _costs(order: list[Lazy], stored: dict[Lazy, Any]) -> dict[Lazy, float]:
    """For an element of each node. One that needs a deferred reduction is never worth storing."""
    costs: dict[Lazy, float] = {}
    for node in order:
        if node in stored or node._op == "reduce":
            costs[node] = 0 if node in stored else -math.inf
        else:
            beneath = sum(costs[operand] for operand in set(node._operands))
            costs[node] = min(_own_cost(node) + beneath, _DEAREST)
    return costs


def shared_terms(
    job: Lazy,
    stored: dict[Lazy, Any],
    budget: Budget,
    on_gpu: bool,
    is_reduced_apart: Callable[[Lazy], bool],
) -> list[Lazy]:
    if on_gpu and (search := distance_in(job)) and search.chain[-1] not in stored:
        computed = [node for node in search.points if node not in stored and _own_cost(node)]
        return [node for node in computed if node._op != "reduce" and not budget.refuses(node)]
    formulas = formulas_of([job])
    elements = math.prod(job._layout.extents)
    if has_group_axis(job._detail):
        elements = max(node.size for node in formulas)
    if elements * _DEAREST < _LEAST_SAVING[on_gpu]:
        return []
    order = post_order(formulas, stored)
    has_stack = any(node._op == "stack" for node in order)
    fewest = _FEWEST_USES_IN_STACK if has_stack else _FEWEST_USES
    costs, room = _costs(order, stored), budget.limit(job) // 2
    uses, chosen = dict.fromkeys(formulas, elements), []
    for node in reversed(order):
        if node in stored or not (count := uses.get(node)):
            continue
        is_short = is_repeated(node, count) or (count >= node.size and is_reduced_apart(node))
        if is_short and costs[node] > 0 and bytes_of(node) <= room:
            chosen.append(node)
            room -= bytes_of(node)
            continue
        if _own_cost(node) and 0 < node.size * fewest <= count and bytes_of(node) <= room:
            if costs[node] >= max(_LEAST_COST[on_gpu], _LEAST_SAVING[on_gpu] / count):
                chosen.append(node)
                room -= bytes_of(node)
            continue
        count *= turns_of(node) if node._op == "reduce" else 1
        uses.update({operand: max(count, uses.get(operand, 0)) for operand in node._operands})
    return chosen[::-1]
