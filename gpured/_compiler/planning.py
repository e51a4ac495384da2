"""Dividing reductions into parts, and gathering the parts that can share a pass."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterator
from typing import Any, NamedTuple

from .._graph.node import Lazy, Shape, Terminal, post_order
from .._graph.reductions import Layout, stand_in
from .._graph.totals import SHORT_AXIS
from .affine import ZERO, Affine, Index, combine
from .assembler import MOST_JOINED, NO_VALUE, Program
from .budget import bytes_of
from .leaves import Leaves
from .lowering import Lowering, TooLarge, Value
from .nearest import distance_in

# What a thread's registers hold of states, beside a formula.
_JOINED_STATE_BYTES = 480
# Fewer labels are stored, which spares a GPU the compiling of their formula into each kernel.
_FEWEST_OWN_LABELS = 4096
# A pass of so many elements unrolls a short axis, if that leaves at most this share of the work.
_FEWEST_UNROLLED, _UNROLLED_SHARE = 1 << 16, 0.6


class _Stretch(NamedTuple):
    """A reduction, or a stretch of one of its kept axes."""

    job: int
    axis: int | None = None
    start: int = 0
    extent: int = 0


class Part(NamedTuple):
    """A stretch, as the extension takes it."""

    job: int
    stand_ins: dict[str, Any]
    values: tuple[int, ...]  # of x, y, where and the fault
    region: tuple[int, int, int] | None  # of the result: its axis, the start and the extent


class Pass(NamedTuple):
    program: Program
    extents: Shape
    parts: list[Part]
    faults: dict[str, type[Exception]]
    loops: list[str]
    turning: dict[int, int]  # as in a Lowering, unless a filter stages those arrays


def operands_of(node: Lazy) -> tuple[Any, Any, Any]:
    """A reduction's x, y and where, with None for those that it lacks."""
    call = node._detail
    return call.x, call.y, None if call.where is True else call.where


def own_labels(job: Lazy) -> Lazy | None:
    """The labels, if the pass is to compute them: a long formula, with one result a group."""
    call = job._detail
    source = labels = call.by
    if labels is None or labels.size < _FEWEST_OWN_LABELS:
        return None
    while source._op in ("view", "reshape"):
        source = source._operands[0]
    is_stored = source._op == "array" and type(source._detail) is not range
    is_simple = job.size == call.num_groups and 0 < job.size < 2**31
    if is_stored or not is_simple or call.traits.is_elementwise or call.traits.is_selection:
        return None
    return None if Terminal in map(type, (job, *job._operands)) else labels


def formulas_of(jobs: list[Lazy]) -> list[Lazy]:
    return [
        node for job in jobs for node in (*operands_of(job), own_labels(job)) if node is not None
    ]


class Planner:
    def __init__(self, jobs: list[Lazy], leaves: Leaves, on_gpu: bool) -> None:
        self._jobs, self._leaves, self._on_gpu = jobs, leaves, on_gpu
        # A GPU filters a search that has a pass to itself.
        self._searches = {
            k: found
            for k, job in enumerate(jobs)
            if on_gpu and (found := distance_in(job)) and found.chain[-1] not in leaves.numbers
        }

    def _layout(self, stretch: _Stretch) -> Layout:
        layout: Layout = self._jobs[stretch.job]._layout
        return layout

    def _extents(self, stretch: _Stretch) -> Shape:
        extents = enumerate(self._layout(stretch).extents)
        return tuple(stretch.extent if axis == stretch.axis else n for axis, n in extents)

    def _loop_axes(self, stretch: _Stretch) -> list[int]:
        """The formula's loop leaves out axes of length 1."""
        return [axis for axis, extent in enumerate(self._extents(stretch)) if extent != 1]

    def _loop_index(self, stretch: _Stretch) -> Index:
        axes = self._loop_axes(stretch)
        return tuple(
            Affine(
                stretch.start if axis == stretch.axis else 0,
                ((axes.index(axis), 1),) if axis in axes else (),
            )
            for axis in range(len(self._layout(stretch).extents))
        )

    def _region(self, stretch: _Stretch) -> tuple[int, int, int] | None:
        if stretch.axis is None:
            return None
        layout = self._layout(stretch)
        dropped = (
            sum(layout.reduced[: stretch.axis]) if len(layout.shape) < len(layout.extents) else 0
        )
        return stretch.axis - dropped, stretch.start, stretch.extent

    def _part(self, lowering: Lowering, stretch: _Stretch) -> Part:
        loop, extents, code = self._loop_index(stretch), self._extents(stretch), lowering.code
        fields = zip(("x", "y", "where"), operands_of(self._jobs[stretch.job]), strict=True)
        stand_ins, values = {}, []
        for (name, node), axes in zip(fields, self._layout(stretch).axes, strict=True):
            if node is None:
                values.append(Value(NO_VALUE))
                continue
            own = list(zip(node.shape, axes, strict=True))
            stand_ins[name] = stand_in(
                tuple(1 if n == 1 else extents[a] for n, a in own), node.dtype
            )
            index = tuple(ZERO if n == 1 else loop[axis] for n, axis in own)
            empty = 0 in extents
            values.append(
                Value(code.literal(0, node.dtype)) if empty else lowering.lower(node, index)
            )
        job = self._jobs[stretch.job]
        if (labels := own_labels(job)) is not None:
            stand_ins["by"] = stand_in(labels.shape, labels.dtype)
            along = [loop[axis] for axis, flag in enumerate(job._layout.reduced) if flag]
            at = tuple(along[len(along) - labels.ndim :])
            steps = [math.prod(labels.shape[axis + 1 :]) for axis in range(labels.ndim)]
            position = combine(0, zip(at, steps, strict=True))
            given = lowering.lower(labels, at)
            values[0] = lowering.with_labels(values[0], given, job.size, position)
        return Part(stretch.job, stand_ins, lowering.results(values), self._region(stretch))

    def _lowered(self, stretches: list[_Stretch]) -> tuple[Lowering, Pass]:
        extents = tuple(extent for extent in self._extents(stretches[0]) if extent != 1)
        lowering = Lowering(self._leaves, extents)
        if search := self._searches.get(stretches[0].job):
            lowering.as_loops[search.chain[-1]] = search.as_loop
        parts = [self._part(lowering, stretch) for stretch in stretches]
        numbers = lowering.code.numbering()
        parts = [part._replace(values=tuple(numbers[v] for v in part.values)) for part in parts]
        turning = {} if search else lowering.turning
        program = lowering.code.program()
        return lowering, Pass(program, extents, parts, lowering.faults, lowering.loops, turning)

    def _can_divide(self, stretch: _Stretch, axis: int) -> bool:
        layout, lengths = self._layout(stretch), self._jobs[stretch.job]._detail.lengths
        kept = [each for each, reduced in enumerate(layout.reduced) if not reduced]
        along = dict(zip(kept[::-1], () if lengths is None else lengths.shape[::-1], strict=False))
        return layout.joins and axis in kept and along.get(axis, 1) == 1

    def _repays_unrolling(self, stretches: list[_Stretch], cost: int) -> bool:
        """Whether stretches share much of their work. `cost` is that of an element of the whole."""
        try:
            return (
                self._lowered(stretches)[0].code.cost() <= _UNROLLED_SHARE * len(stretches) * cost
            )
        except TooLarge:
            return False

    def _stretches(self, job: int, has_stack: bool) -> list[_Stretch]:
        """A short kept axis is unrolled if it runs over a stack, or if most of the formula does not
        vary along it. Each of its outputs is then a reduction of its own."""
        whole = _Stretch(job)
        extents = self._layout(whole).extents
        longest = (
            SHORT_AXIS if has_stack else MOST_JOINED * (math.prod(extents) >= _FEWEST_UNROLLED)
        )
        short = {
            variable: axis
            for variable, axis in enumerate(self._loop_axes(whole))
            if 0 < extents[axis] <= longest and self._can_divide(whole, axis)
        }
        lowering = self._lowered([whole])[0] if short else None
        for variable, axis in short.items():
            stretches = [_Stretch(job, axis, start, 1) for start in range(extents[axis])]
            if lowering and (
                variable in lowering.stacked_axes
                or (not has_stack and self._repays_unrolling(stretches, lowering.code.cost()))
            ):
                return stretches
        return [whole]

    def _state_bytes(self, stretches: list[_Stretch]) -> int:
        return sum(self._layout(stretch).state_bytes for stretch in stretches)

    def _is_lone(self, job: Lazy) -> bool:
        """A GPU stores the states of a joined pass, and reads them again to finish them. Over bare
        windows that saves no arithmetic, and may cost more than reading their array again."""
        beneath = post_order(formulas_of([job]), self._leaves.numbers)
        arrays = [each for each in beneath if each in self._leaves.numbers]
        steps = {each._op for each in beneath if each not in self._leaves.numbers}
        is_bare = "window" in steps and steps <= {"window", "view", "reshape"}
        stored = job.size * job._layout.state_bytes
        return self._on_gpu and is_bare and stored > sum(map(bytes_of, arrays))

    def _teams(self) -> list[list[_Stretch]]:
        """Stretches share a pass if they have one loop and an array in common."""
        teams: list[list[_Stretch]] = []
        # Those with room, by their loop and one of their arrays.
        open_teams: dict[Hashable, list[_Stretch]] = {}
        numbers = self._leaves.numbers
        for job, node in enumerate(self._jobs):
            beneath = post_order(formulas_of([node]), numbers)
            arrays = sorted({numbers[each] for each in beneath if each in numbers}) or [-1]
            has_stack = any(each._op == "stack" for each in beneath)
            for stretch in self._stretches(job, has_stack):
                extents, layout = self._extents(stretch), self._layout(stretch)
                loop = tuple((extents[d], layout.reduced[d]) for d in self._loop_axes(stretch))
                joins = layout.joins and job not in self._searches and not self._is_lone(node)
                keys = [(loop, id(node._detail.lengths), array) for array in arrays * joins]
                known = (open_teams[key] for key in keys if key in open_teams)
                team = next((team for team in known if self._has_room(team, stretch)), [])
                if not team:
                    teams.append(team)
                team.append(stretch)
                open_teams.update(dict.fromkeys(keys, team))
        return teams

    def _has_room(self, team: list[_Stretch], stretch: _Stretch) -> bool:
        fits = self._state_bytes([*team, stretch]) <= _JOINED_STATE_BYTES
        return fits and len(team) < MOST_JOINED

    def _passes(self, team: list[_Stretch]) -> Iterator[Pass]:
        try:
            _, plain = self._lowered(team)
        except TooLarge:
            if len(team) == 1:
                raise
            yield from self._passes(team[: len(team) // 2])
            yield from self._passes(team[len(team) // 2 :])
            return
        yield plain

    def one_pass(self) -> Pass:
        """For jobs that are known to have the same loop."""
        return self._lowered([_Stretch(job) for job in range(len(self._jobs))])[1]

    def passes(self) -> list[Pass]:
        return [each for team in self._teams() for each in self._passes(team)]
