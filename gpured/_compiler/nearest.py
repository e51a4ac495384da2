"""Searches for the least of some distances, which a GPU runs through a filter.

csrc/cuda/tiled.c takes a pass of its own whose value is the result of a loop. This module only sees
to it that the pass has that form, so a mistake here costs time and changes no result.
"""

from __future__ import annotations

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from .._calls.call import Call
from .._calls.groupings import has_group_axis
from .._calls.traits import SUM, SUM_OF_PRODUCTS
from .._graph.node import Lazy
from .._graph.reductions import reduction
from .._graph.totals import OF_PRODUCTS, OF_TERMS
from .loops import loop_form, turns_of

_FEWEST_OUTPUTS, _FEWEST_POSITIONS, _FEWEST_TERMS = 32, 8, 1 << 16


class Distance(NamedTuple):
    chain: list[Lazy]  # from the search's operand down to the sum
    points: list[Lazy]  # the two values that it subtracts, which the filter needs as arrays
    as_loop: Lazy  # that sum, as a reduction


def _beneath(node: Lazy) -> list[Lazy]:
    """A node, and those that it only rearranges."""
    chain = [node]
    while chain[-1]._op in ("view", "reshape"):
        chain.append(chain[-1]._operands[0])
    return chain


def _points_of(gap: Lazy) -> list[Lazy]:
    """The two sides of a difference, if many of its elements share each of theirs."""
    gap = _beneath(gap)[-1]
    if gap._detail is not np.subtract or gap.dtype not in ("f4", "f8"):
        return []
    sides = [_beneath(side)[-1] for side in gap._operands]
    return sides if all(side.size * _FEWEST_POSITIONS <= gap.size for side in sides) else []


def _points_in(total: Lazy) -> list[Lazy]:
    """Likewise, for a sum of a difference's squares or magnitudes, or its norm."""
    term, *others = {_beneath(operand)[-1] for operand in total._operands}
    if others:
        return []
    if any(term._detail is ufunc for ufunc in (np.square, np.absolute, np.multiply)):
        return _points_of(term._operands[0]) if len(set(term._operands)) == 1 else []
    is_norm = total._op == "reduce" and total._detail.traits.function == np.linalg.norm.__name__
    return _points_of(term) if is_norm or len(total._operands) == 2 else []


def distance_in(job: Lazy) -> Distance | None:
    call = job._detail
    seeks_least = call.traits.is_smallest and (call.traits.is_extreme or call.traits.is_position)
    shows_all = call.where is True and call.lengths is None and not has_group_axis(call)
    if not seeks_least or not shows_all or call.traits.skips_nan or job.size < _FEWEST_OUTPUTS:
        return None
    chain = _beneath(call.x)
    if chain[-1]._detail is np.sqrt:
        chain += _beneath(chain[-1]._operands[0])
    total = chain[-1]
    if total._op not in ("total", "reduce") or not (points := _points_in(total)):
        return None
    if total._op == "total" and total._detail not in (OF_TERMS, OF_PRODUCTS):
        return None
    if total._op == "total":
        name = SUM if total._detail == OF_TERMS else SUM_OF_PRODUCTS
        x, y = (*total._operands, None)[:2]
        total = reduction(Call(name, x, y, axis=-1))
    is_long = turns_of(job) >= _FEWEST_POSITIONS and total.size * turns_of(total) >= _FEWEST_TERMS
    return Distance(chain, points, total) if is_long and loop_form(total) is not None else None


def only_searched(order: Collection[Lazy], roots: Collection[Lazy]) -> set[Lazy]:
    """The distances that nothing but searches needs. Those are quicker if none is stored."""
    searches = {
        node: found for node in order if node._op == "reduce" and (found := distance_in(node))
    }
    if not searches:
        return set()
    within = {node for found in searches.values() for node in found.chain[:-1]} | searches.keys()
    needed = {each for node in order if node not in within for each in node._operands} | set(roots)
    return {found.chain[-1] for found in searches.values() if needed.isdisjoint(found.chain)}
