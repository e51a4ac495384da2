"""The arrays that an evaluation has so far, and computing more of them in fused passes."""

from __future__ import annotations

import copy
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from .._arrays.device_array import dense_strides
from .._arrays.views import Array, strided_view, strides_of
from .._calls.call import Call
from .._graph.elementwise import BOOL
from .._graph.node import DType, Lazy, Shape, Terminal, post_order
from .._graph.reductions import ARRAY_FIELDS, INDEX_FIELDS, mapping, visible_count
from .budget import Budget, Oversized
from .hoisting import shared_terms
from .leaves import Leaves
from .lowering import TooLarge
from .placement import Place
from .planning import formulas_of, own_labels
from .running import Copies, planned, run_passes
from .short_rows import as_reduction, has_clashing_rows

Allocator: TypeAlias = Callable[[Shape, DType, str], Array]

# Temporaries that nothing needs any more are looked for after so many bytes of new ones.
_SWEEP_BYTES = 64 << 20
_SHARED_REASON = "a term that many elements of a pass have in common"
_ROWS_REASON = "a short reduction, whose rows are quicker to read in a pass of their own"
_CUT_REASON = "a cut in a formula that is too long for one pass"


def _rearranged(array: Array, node: Lazy) -> Array | None:
    """A view or a reshape of an array, as strides over the same memory if that is possible."""
    own, strides, offset = strides_of(array), [0] * node.ndim, 0
    if node._op == "view":
        for stride, (start, axis, step) in zip(own, node._detail, strict=True):
            offset += start * stride
            if axis is not None and node.shape[axis] > 1:
                strides[axis] += step * stride
        return strided_view(array, offset if node.size else 0, node.shape, tuple(strides))
    dense = dense_strides(array.shape, node.dtype)
    if any(extent > 1 and own[axis] != dense[axis] for axis, extent in enumerate(array.shape)):
        return None
    return strided_view(array, 0, node.shape, dense_strides(node.shape, node.dtype))


class Workspace:
    def __init__(
        self, roots: list[Lazy], place: Place, values: dict[Lazy, Array], budget: Budget
    ) -> None:
        """`values` has an array for each of the graph's."""
        self.budget = budget
        self.roots, self.place, self.values = roots, place, values
        self.faults: dict[Lazy, Array] = {}
        self._copies: Copies = {}
        self._unswept_bytes = 0

    def scratch(self, job: Lazy) -> Workspace:
        """A workspace with the same values and a new job's arrays, for short-lived temporaries."""
        other = copy.copy(self)
        other.values, other.faults, other._copies = dict(self.values), dict(self.faults), {}
        for node in post_order([job], other.values):
            if node._op == "array" and node not in other.values and type(node._detail) is not range:
                other.values[node] = node._detail
                self.place.runner.is_reusable = False
        return other

    def forget_copies(self) -> None:
        self._copies.clear()

    def as_view(self, node: Lazy) -> Any:
        """The node as an array, if it takes no computing."""
        chain = []
        while node not in self.values and node._op in ("view", "reshape"):
            chain.append(node)
            node = node._operands[0]
        array = self.values.get(node)
        while chain and array is not None:
            array = _rearranged(array, chain.pop())
        return None if node in self.faults else array

    def as_array(self, node: Lazy, empty: Allocator) -> Any:
        array = self.as_view(node)
        if array is None:
            array = empty(node.shape, node.dtype, "an operand that its reduction needs whole")
            self.run([mapping(node)], [array])
        return array

    def check_size(self, job: Lazy, fields: tuple[str, ...]) -> None:
        """For those of a job's operands that it needs as arrays."""
        for name in fields:
            node = getattr(job._detail, name)
            if isinstance(node, Lazy) and self.budget.refuses(node) and self.as_view(node) is None:
                raise Oversized(node)

    def for_batches(self, node: Lazy, *, is_whole: bool) -> Array:
        """A node's array. If every batch reads all of it, it is brought to the device once."""
        array, place = self.values[node], self.place
        if not is_whole or type(node) is Terminal or place.is_addressable(array):
            return array
        if id(array) not in self._copies and place.should_copy(array, array.size + 1):
            self._copies[id(array)] = array, place.addressable_copy(array)
        return self._copies.get(id(array), (array, array))[1]

    def may_fault(self, node: Lazy) -> bool:
        return any(
            (each._op == "gather" and any(axis is not None for axis in each._detail))
            or (each._detail is np.power and each.dtype.kind == "i")
            or each in self.faults
            for each in post_order([node], self.values)
        )

    def call(self, job: Lazy, out: Array | None, fields: tuple[str, ...]) -> Call:
        call: Call = job._detail
        arrays: dict[str, Any] = {
            name: self.as_array(node, self.place.empty)
            for name in fields
            if isinstance(node := getattr(call, name), Lazy)
        }
        return call.changed(out=out, device=self.place.name, **arrays)

    def terms_to_store(self, job: Lazy) -> list[Lazy]:
        on_gpu = self.place.gpu is not None
        return shared_terms(job, self.values, self.budget, on_gpu, self._is_reduced_apart)

    def run(self, jobs: list[Lazy], outs: list[Any]) -> list[Any]:
        """Runs independent reductions, first computing whatever their kernels cannot hold."""
        calls = [
            self.call(job, out, INDEX_FIELDS if own_labels(job) is None else ())
            for job, out in zip(jobs, outs, strict=True)
        ]
        cuts = [
            (node, _ROWS_REASON if self._is_reduced_apart(node) else _SHARED_REASON)
            for job in jobs
            for node in self.terms_to_store(job)
        ][::-1]
        while True:
            try:
                if not cuts:
                    return self._run_fused(jobs, calls)
                if cuts[-1][0] not in self.values:
                    self._store(*cuts[-1])
                self.sweep(cuts.pop()[0], jobs)
            except TooLarge as overflow:
                if overflow.node._op == "reduce" or self.budget.refuses(overflow.node):
                    raise Oversized(overflow.node) from None
                cuts.append((overflow.node, _CUT_REASON))

    def _run_fused(self, jobs: list[Lazy], calls: list[Call]) -> list[Any]:
        leaves = Leaves(formulas_of(jobs), self.values, self.faults)
        passes = planned(self.place, jobs, leaves, self._copies)
        return run_passes(self.place, passes, jobs, calls, leaves)

    def _is_reduced_apart(self, node: Lazy) -> bool:
        return has_clashing_rows(node, self.as_view) and not self.may_fault(node)

    def _store(self, node: Lazy, reason: str) -> None:
        """Keeps a node's elements, and where their indexes were bad. A stack goes part by part."""
        if self._is_reduced_apart(node):
            results = self.place.temporary(node.shape, node.dtype, reason)
            self.values[node] = self.run_alone(as_reduction(node), results)
            return
        may_fault = self.may_fault(node)
        stored = {}
        for op, dtype in [("quiet", node.dtype), ("faults", BOOL)][: 1 + may_fault]:
            stored[op] = whole = self.place.temporary(node.shape, dtype, reason)
            parts = node._operands if node._op == "stack" else (node,)
            for k, part in enumerate(parts):
                job = mapping(Lazy(op, (part,), None, part.shape, dtype))
                if part is node:
                    self._run_fused([job], [self.call(job, whole, ())])
                else:
                    self.run([job], [_slice(whole, node._detail, k)])
        self.values[node] = stored["quiet"]
        if may_fault:
            self.faults[node] = stored["faults"]

    def sweep(self, newest: Lazy, running: list[Lazy]) -> None:
        self._unswept_bytes += newest.size * newest.dtype.itemsize
        if self._unswept_bytes >= _SWEEP_BYTES:
            self._unswept_bytes = 0
            needed = set(post_order(self.roots + running, self.values))
            for kept in self.values, self.faults:
                for node in kept.keys() - needed:
                    del kept[node]

    def run_alone(self, job: Lazy, out: Any = None) -> Any:
        return self.run([job], [out])[0]

    def written_out(
        self, job: Lazy, empty: Allocator, count: Callable[[Workspace, Lazy], object] = run_alone
    ) -> Call:
        """The job's call, with arrays for its formulas. `count` runs what finds bad indexes."""
        call: Call = job._detail
        space = self.scratch(job)
        nodes = {
            name: node for name in ARRAY_FIELDS if isinstance(node := getattr(call, name), Lazy)
        }
        faulty = [
            name
            for name in ("x", "y", "where")
            if type(nodes.get(name)) is Lazy and space.may_fault(nodes[name])
        ]
        for node in (nodes[name] for name in faulty):
            space.values[node], space.faults[node] = [
                space.as_array(Lazy(op, (node,), None, node.shape, dtype), empty)
                for op, dtype in (("quiet", node.dtype), ("faults", BOOL))
            ]
        arrays: dict[str, Any] = {}
        for name, node in nodes.items():
            if name not in faulty:
                space.values[node] = space.as_array(node, empty)
            arrays[name] = space.values[node]
        for name in faulty:
            counting = visible_count(job, name)
            count(space.scratch(counting), counting)
        return call.changed(device=self.place.name, **arrays)


def _slice(array: Array, axis: int, k: int) -> Array:
    shape, strides = list(array.shape), list(strides_of(array))
    del shape[axis]
    return strided_view(array, k * strides.pop(axis), tuple(shape), tuple(strides))
