"""The order of an evaluation's work: nested reductions first, and then whatever uses them."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import Any

from .. import _core
from .._arrays.views import Array
from .._calls.call import Call
from .._calls.groupings import has_group_axis
from .._core import DeviceMemoryError
from .._graph.node import Lazy, Terminal, post_order
from .._graph.reductions import ARRAY_FIELDS, INDEX_FIELDS, mapping
from .._streaming.reducing import reduce_arrays
from .batching import run_in_batches, splits_for
from .budget import Oversized
from .executable import Recorder
from .oversize import reduce_oversize
from .planning import formulas_of, own_labels
from .two_sweeps import run_in_two_sweeps
from .workspace import Workspace

# Beside a job with so many times its elements, sharing a pass does not repay compiling one.
_MINOR_SHARE = 1 << 16
_NESTED_REASON = "a reduction that is computed before the formula around it"
_WHOLE_REASON = "a large reduction, stored because no loop or batch can serve the formula around it"


def _levels(space: Workspace, order: Iterable[Lazy]) -> list[list[Lazy]]:
    """The reductions to compute, by how many others must come before them."""
    depths: dict[Lazy, int] = {}
    levels: list[list[Lazy]] = []
    for node in order:
        depth = max([depths.get(each, 0) for each in node._operands], default=0) if depths else 0
        if node._op == "reduce" and node not in space.budget.deferred and node not in space.values:
            if depth == len(levels):
                levels.append([])
            levels[depth].append(node)
            depth += 1
        if depth:
            depths[node] = depth
    return levels


def _run_call(space: Workspace, job: Lazy, call: Call, *, is_plain: bool) -> Any:
    function, arguments = (_core.reduce, call) if is_plain else (reduce_arrays, (call,))
    result = space.place.runner.run(function, arguments, (job.shape, job.dtype), jobs=(job,))
    return result if call.out is None else call.out


def _reduce(space: Workspace, jobs: list[Lazy], outs: dict[Lazy, Any]) -> None:
    """Plain arrays take the extension's own kernels, unless they might share a pass. Beside a
    complex or masked array, a formula is written out first."""
    fused = []
    joining = sum(job._layout.joins for job in jobs)
    most_elements = max((math.prod(job._layout.extents) for job in jobs), default=0)
    is_recorded = isinstance(space.place.runner, Recorder)
    for job in jobs:
        operands, out = formulas_of([job]), outs.get(job)
        is_minor = math.prod(job._layout.extents) * _MINOR_SHARE < most_elements
        alone = joining < 2 or not job._layout.joins or is_minor
        try:
            if Terminal in map(type, (job, *operands)) or (
                out is not None and out.dtype.kind == "c"
            ):
                space.check_size(job, ARRAY_FIELDS)
                call = space.written_out(job, space.place.empty).changed(out=out)
                space.values[job] = _run_call(space, job, call, is_plain=False)
            elif alone and all(space.as_view(node) is not None for node in operands):
                space.check_size(job, INDEX_FIELDS)
                call = space.call(job, out, ARRAY_FIELDS)
                is_plain = is_recorded and not call.gaps
                space.values[job] = _run_call(space, job, call, is_plain=is_plain)
            elif has_group_axis(job._detail):
                space.check_size(job, INDEX_FIELDS if own_labels(job) is None else ())
                space.values[job] = space.run_alone(job, out)
            else:
                fused.append(job)
            continue
        except DeviceMemoryError:
            pass  # The exception holds on to device memory until this block ends.
        space.values[job] = reduce_oversize(space, job, out)
    if fused:
        results = space.run(fused, [outs.get(job) for job in fused])
        space.values.update(zip(fused, results, strict=True))


def _make_way(space: Workspace, jobs: list[Lazy], outs: dict[Lazy, Any], large: Lazy) -> list[Lazy]:
    """Runs in batches some of the jobs that need a large node. If that cannot be done yet, gives
    any reduction that must be stored first."""
    budget, above = space.budget, {large: None}
    for node in post_order(jobs, space.values):
        if node not in space.values and not above.keys().isdisjoint(node._operands):
            above[node] = None
    users = [job for job in jobs if job in above]
    splits, whole = splits_for(space, users, outs, large) if budget.refuses(large) else ([], [])
    if splits and not whole:
        run_in_batches(space, splits, outs, large, reduce_nested)
        return []
    # The outermost is stored, which may let it take batches of what lies beneath it.
    between = [node for node in post_order(users[:1], space.values) if node in above]
    choices = whole or [node for node in between if node in budget.deferred]
    stored = choices[-1] if choices and budget.refuses(large) else large
    budget.admit(stored)
    if stored._op != "reduce":
        return []
    if type(stored) is Lazy:
        outs[stored] = space.place.temporary(stored.shape, stored.dtype, _WHOLE_REASON)
    return [stored]


def _run(space: Workspace, level: list[Lazy], outs: dict[Lazy, Any]) -> None:
    pending = [level]
    while pending:
        jobs = [job for job in pending[-1] if job not in space.values]
        try:
            _reduce(space, jobs, outs)
            pending.pop()
            continue
        except Oversized as oversized:
            large = oversized.node
        jobs = [job for job in jobs if job not in space.values]
        pending.append(_make_way(space, jobs, outs, large))


def reduce_nested(space: Workspace, order: Iterable[Lazy], outs: dict[Lazy, Array]) -> None:
    """Gives a value to each reduction among some nodes, but for those that the budget defers."""
    used = {each for node in post_order(space.roots, space.values) for each in node._operands}
    for jobs in _levels(space, order):
        kept = [job for job in jobs if job in used and type(job) is Lazy and job not in outs]
        own = {job: space.place.temporary(job.shape, job.dtype, _NESTED_REASON) for job in kept}
        _run(space, jobs, own | outs)
        for job in kept:
            space.sweep(job, [])


def _root(space: Workspace, root: Lazy, out: Array | None) -> Any:
    if root._op == "reduce":
        return space.values[root]
    view = space.as_view(root)
    if view is None:
        job = mapping(root)
        _run(space, [job], {} if out is None else {job: out})
        return space.values.pop(job)
    result = space.place.runner.empty(root.shape, root.dtype, None) if out is None else out
    space.place.copy(result, view)
    return result


def compute(space: Workspace, order: Iterable[Lazy], out: Array | None) -> list[Any]:
    """The roots' values, which may be on the device. `out` overlaps nothing."""
    root, order = space.roots[0], list(order)
    if out is not None and space.place.gpu is not None and root._op != "reduce":
        last = dict.fromkeys([[], *_levels(space, order)][-1])
        reduce_nested(space, [node for node in order if node not in last], {})
        if last and run_in_two_sweeps(space, list(last), out):
            return [out]
        order = post_order([root], space.values)
    reduce_nested(space, order, {} if out is None else {root: out})
    return [_root(space, root, out) for root in space.roots]
