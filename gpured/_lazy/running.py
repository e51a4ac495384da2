"""Running reductions over formulas, in as few passes as they allow."""

from __future__ import annotations

import math
import struct
from collections.abc import Hashable
from typing import Any

import numpy as np

from .. import _core
from .._call import Call
from .._inputs import Array, stretch
from .leaves import Leaves
from .lowering import NeedsRandomAccess
from .node import Lazy
from .placement import Place
from .planning import Part, Pass, Planner, job_key

_DOUBLE = struct.Struct("=d").pack
_MOST_REMEMBERED = 256
# Lowering costs more than a short kernel, so an optimiser's loop must not repeat it.
_remembered: dict[Hashable, list[Pass] | frozenset[int]] = {}


def _bits(scalar: Any) -> bytes:
    return _DOUBLE(scalar) if type(scalar) is np.float64 else scalar.tobytes().ljust(8, b"\0")


def _fault_error(faults: dict[str, type[Exception]]) -> Exception:
    kind = IndexError if IndexError in faults.values() else ValueError
    return kind(", or ".join(faults))


class Batch:
    """Reductions that do not depend on each other. Their calls have arrays for `out` or None, and
    for any lengths, offsets or labels."""

    def __init__(self, place: Place, jobs: list[Lazy], calls: list[Call], leaves: Leaves) -> None:
        self._place, self._jobs, self._calls, self._leaves = place, jobs, calls, leaves

    def _plan(self, key: Hashable) -> list[Pass] | frozenset[int]:
        plan = _remembered.get(key)
        if plan is None:
            try:
                plan = Planner(self._jobs, self._leaves, self._place.gpu is not None).passes()
            except NeedsRandomAccess as need:
                plan = need.arrays
            if len(_remembered) >= _MOST_REMEMBERED:
                _remembered.clear()
            _remembered[key] = plan
        return plan

    def _passes(self, copies: dict[int, tuple[Array, Array]]) -> list[Pass]:
        """Copies whichever arrays it must, or gains by, unless `copies` has them by their id."""
        place, leaves, jobs = self._place, self._leaves, self._jobs
        loose = {n for n, array in enumerate(leaves.arrays) if not place.is_addressable(array)}
        grouped, wanted = False, frozenset[int]()
        if loose:
            grouped = any(call.offsets is not None or call.by is not None for call in self._calls)
            elements = max(math.prod(job._layout.extents) for job in jobs)
            wanted = frozenset(
                number
                for number in loose
                if id(array := leaves.arrays[number]) in copies
                or (grouped and place.gpu is not None)
                or place.should_copy(array, elements)
            )
        lengths = [id(job._detail.lengths) for job in jobs]
        keys = [
            job_key(job, leaves, lengths.index(n)) for job, n in zip(jobs, lengths, strict=True)
        ]
        key = place.gpu is None, leaves.graph_key(), *keys
        while True:
            for number in wanted:
                array = leaves.arrays[number]
                if id(array) not in copies:
                    copies[id(array)] = array, self._copy(array, grouped)
                leaves.arrays[number] = copies[id(array)][1]
            loose -= wanted
            leaves.streamed = frozenset(loose)
            plan = self._plan((key, leaves.arrays_key()))
            if isinstance(plan, list):
                return plan
            wanted = plan

    def _copy(self, array: Array, grouped: bool) -> Array:
        try:
            return self._place.addressable_copy(array)
        except MemoryError as error:
            if grouped and self._place.gpu is not None:
                raise MemoryError(f"{error}. {_core.GROUPS_ADVICE}") from None
            raise

    def _formula(self, one: Pass) -> tuple[Any, ...]:
        program, arrays, nodes = one.program, self._leaves.arrays, self._leaves.nodes
        scalars = list(program.constants)
        for slot, position in program.scalars:
            scalars[slot] = _bits(nodes[position]._detail)
        streams = [
            (None if n is None else arrays[n], at, steps) for n, at, steps in program.streams
        ]
        tables = [arrays[number] for number in program.tables]
        return program.code, b"".join(scalars), one.extents, tuple(streams), tuple(tables)

    def _arguments(self, part: Part, results: list[Any]) -> tuple[Call, tuple[int, ...]]:
        call = self._calls[part.job]
        if part.region is None:
            return call.changed(**part.stand_ins), part.values
        if results[part.job] is None:
            job = self._jobs[part.job]
            results[part.job] = self._place.empty(job.shape, job.dtype)
        out = stretch(results[part.job], *part.region)
        return call.changed(out=out, **part.stand_ins), part.values

    def run(self, copies: dict[int, tuple[Array, Array]]) -> list[Any]:
        """Each job's result: its `out`, or else a new array or scalar."""
        results = [call.out for call in self._calls]
        for one in self._passes(copies):
            calls = tuple([self._arguments(part, results) for part in one.parts])
            try:
                answers = _core.reduce_formula(self._formula(one), calls)
            except IndexError:
                if not one.faults:
                    raise
                raise _fault_error(one.faults) from None
            for part, answer in zip(one.parts, answers, strict=True):
                if part.region is None:
                    results[part.job] = answer
        return results
