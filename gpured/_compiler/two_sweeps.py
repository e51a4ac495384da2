"""A formula of each row's own reductions, such as a layer norm, as one pass on a GPU.

The extension runs the reductions before the map if its kernel cannot serve, so this module only has
to tell where that kernel is likely to.
"""

from __future__ import annotations

from .._arrays.views import Array, is_on_gpu
from .._calls.call import Call
from .._calls.traits import MAP
from .._graph.node import Lazy, Terminal, post_order
from .._graph.reductions import reduction
from .assembler import MOST_JOINED
from .leaves import Leaves
from .loops import turns_of
from .lowering import TooLarge
from .planning import Planner, formulas_of
from .running import run_passes
from .workspace import Workspace

_FEWEST_ROWS, _SHORTEST_ROW, _MOST_ROW_BYTES = 64, 256, 64 << 10
_REASON = "a reduction of each row, which the pass that computes it goes on to use"


def _is_over_rows(job: Lazy, root: Lazy) -> bool:
    layout, length = job._layout, turns_of(job)
    is_trailing = list(layout.reduced) == sorted(layout.reduced)
    fits = _SHORTEST_ROW <= length <= _MOST_ROW_BYTES // root.dtype.itemsize
    is_plain = (
        layout.joins
        and job._detail.lengths is None
        and Terminal not in map(type, (job, *job._operands))
    )
    return is_plain and is_trailing and fits and layout.extents == root.shape


def run_in_two_sweeps(space: Workspace, jobs: list[Lazy], out: Array | None) -> bool:
    """`jobs` are the last reductions before the only root. Tells whether it has been written."""
    root, place = space.roots[0], space.place
    if out is None or not is_on_gpu(out) or space.budget.deferred or len(jobs) >= MOST_JOINED:
        return False
    if not all(_is_over_rows(job, root) for job in jobs) or jobs[0].size < _FEWEST_ROWS:
        return False
    flags = {job._layout.reduced for job in jobs}
    if len(flags) > 1 or any(map(space.terms_to_store, jobs)):
        return False
    axes = tuple(axis for axis, is_reduced in enumerate(flags.pop()) if is_reduced)
    every = [*jobs, reduction(Call(MAP, root, axis=axes))]
    sources = [node for node in post_order([root], space.values) if node in space.values]
    if not all(place.is_addressable(space.values[node]) for node in sources):
        return False
    results = {job: place.empty(job.shape, job.dtype, _REASON) for job in jobs}
    leaves = Leaves(formulas_of(every), space.values | results, space.faults)
    try:
        one = Planner(every, leaves, on_gpu=False).one_pass()
    except TooLarge:
        return False
    calls = [space.call(job, results.get(job, out), ()) for job in every]
    run_passes(place, [one], every, calls, leaves)
    return True
