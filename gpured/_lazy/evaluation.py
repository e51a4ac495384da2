"""Evaluating lazy values: nested reductions first, each once, and then whatever uses them."""

from __future__ import annotations

import math
from collections.abc import Collection
from typing import Any

import numpy as np

from .._call import Call
from .._core import in_default_float_mode
from .._device_array import DeviceArray, held_on_host
from .._dispatch import reduce_arrays
from .._inputs import Array, as_array, as_output, is_masked_array, strided_view, strides_of
from .._types import Input, Result
from .elementwise import BOOL
from .leaves import Leaves
from .lowering import TooLarge
from .node import Lazy, Shape, Terminal, is_masked, lazy, post_order
from .placement import Place, copy_into
from .planning import formulas_of
from .reductions import ARRAY_FIELDS, INDEX_FIELDS, layout_of, mapping, reduction, visible_count
from .running import Batch

# Temporaries that nothing needs any more are looked for after so many bytes of new ones.
_SWEEP_BYTES = 64 << 20


def _current_array(node: Lazy) -> Array:
    if type(node._detail) is DeviceArray and node._detail._gpu is not None:
        return node._detail
    array = as_array(node._detail)
    if array.shape != node.shape or array.dtype.newbyteorder("=") != node.dtype:
        raise ValueError("an array's shape or dtype has changed since it entered a lazy value")
    return array


def _rearranged(array: Array, node: Lazy) -> Array | None:
    """A view or a reshape of an array, as strides over the same memory if that is possible."""
    own, strides, offset = strides_of(array), [0] * node.ndim, 0
    if node._op == "view":
        for stride, (start, axis, step) in zip(own, node._detail, strict=True):
            offset += start * stride
            if axis is not None and node.shape[axis] > 1:
                strides[axis] += step * stride
        return strided_view(array, offset if node.size else 0, node.shape, tuple(strides))
    size = node.dtype.itemsize
    for axis, extent in enumerate(array.shape):
        if extent > 1 and own[axis] != size * math.prod(array.shape[axis + 1 :]):
            return None
    strides = [size * math.prod(node.shape[axis + 1 :]) for axis in range(node.ndim)]
    return strided_view(array, 0, node.shape, tuple(strides))


def _may_fault(nodes: list[Lazy]) -> bool:
    return any(node._op == "gather" or node._detail is np.power for node in nodes)


def _levels(order: list[Lazy]) -> list[list[Lazy]]:
    """The reductions, by how many others must come before them."""
    depths: dict[Lazy, int] = {}
    levels: list[list[Lazy]] = []
    for node in order:
        depth = max([depths.get(each, 0) for each in node._operands], default=0) if depths else 0
        if node._op == "reduce":
            if depth == len(levels):
                levels.append([])
            levels[depth].append(node)
            depth += 1
        if depth:
            depths[node] = depth
    return levels


class _Evaluation:
    def __init__(self, roots: list[Lazy], device: str | None, *, stays: bool = False) -> None:
        self._roots = roots
        self._order = order = post_order(roots)
        self._values: dict[Lazy, Any] = {}
        self._faults: dict[Lazy, Array] = {}
        self._copies: dict[int, tuple[Array, Array]] = {}
        self._unswept_bytes = 0
        sources = [node for node in order if node._op in ("array", "reduce")]
        self._reductions = [node for node in sources if node._op == "reduce"]
        for node in self._reductions:
            device = node._detail.device if device is None else device
        self.place = Place(device, order, self._take_arrays(sources), stays)

    def _take_arrays(self, nodes: list[Lazy]) -> Collection[Array]:
        """Views each array as it is now, and gives them all, once each."""
        given: dict[tuple[int, Shape], Array] = {}
        for node in nodes:
            source = node._detail
            if node._op != "array" or type(source) is range:
                continue
            array = given.get((id(source), node.shape))
            if array is None:
                array = given[id(source), node.shape] = _current_array(node)
            self._values[node] = (
                source if type(node) is Terminal and is_masked_array(source) else array
            )
        return given.values()

    def _as_view(self, node: Lazy) -> Any:
        """The node as an array, if it takes no computing."""
        chain = []
        while node not in self._values and node._op in ("view", "reshape"):
            chain.append(node)
            node = node._operands[0]
        array = np.asarray(node._detail) if node._op == "scalar" else self._values.get(node)
        while chain and array is not None:
            array = _rearranged(array, chain.pop())
        return None if node in self._faults else array

    def _as_array(self, node: Lazy) -> Any:
        array = self._as_view(node)
        if array is None:
            array = self.place.empty(node.shape, node.dtype)
            self._run([mapping(node)], [array])
        return array

    def _call(self, job: Lazy, out: Array | None, fields: tuple[str, ...]) -> Call:
        call: Call = job._detail
        arrays: dict[str, Any] = {
            name: self._as_array(node)
            for name in fields
            if isinstance(node := getattr(call, name), Lazy)
        }
        return call.changed(out=out, device=self.place.name, **arrays)

    def _run(self, jobs: list[Lazy], outs: list[Any]) -> list[Any]:
        """Runs independent reductions, first computing whatever their kernels cannot hold."""
        calls = [self._call(job, out, INDEX_FIELDS) for job, out in zip(jobs, outs, strict=True)]
        cuts: list[Lazy] = []
        while True:
            try:
                if not cuts:
                    return self._run_fused(jobs, calls)
                self._store(cuts[-1])
                self._sweep(cuts.pop(), jobs)
            except TooLarge as overflow:
                cuts.append(overflow.node)

    def _run_fused(self, jobs: list[Lazy], calls: list[Call]) -> list[Any]:
        leaves = Leaves(formulas_of(jobs), self._values, self._faults)
        return Batch(self.place, jobs, calls, leaves).run(self._copies)

    def _store(self, node: Lazy) -> None:
        """Keeps a node's elements, and where their indexes were bad. A stack goes part by part."""
        beneath = post_order([node], self._values)
        may_fault = _may_fault(beneath) or not self._faults.keys().isdisjoint(beneath)
        stored = {}
        for op, dtype in [("quiet", node.dtype), ("faults", BOOL)][: 1 + may_fault]:
            stored[op] = whole = self.place.empty(node.shape, dtype)
            parts = node._operands if node._op == "stack" else (node,)
            for k, part in enumerate(parts):
                job = mapping(Lazy(op, (part,), None, part.shape, dtype))
                if part is node:
                    self._run_fused([job], [self._call(job, whole, ())])
                else:
                    self._run([job], [_slice(whole, node._detail, k)])
        self._values[node] = stored["quiet"]
        if may_fault:
            self._faults[node] = stored["faults"]

    def _sweep(self, newest: Lazy, running: list[Lazy]) -> None:
        self._unswept_bytes += newest.size * newest.dtype.itemsize
        if self._unswept_bytes >= _SWEEP_BYTES:
            self._unswept_bytes = 0
            needed = set(post_order(self._roots + running, self._values))
            for kept in self._values, self._faults:
                for node in kept.keys() - needed:
                    del kept[node]

    def _reduce_stored(self, job: Lazy, out: Any) -> Any:
        """Beside a complex or masked array, a formula is written out first."""
        call, fields = job._detail, {}
        for name in ("x", "y"):
            node = getattr(call, name)
            if type(node) is Lazy and _may_fault(post_order([node], self._values)):
                counting = visible_count(job, name)
                self._take_arrays(post_order([counting], self._values))
                self._run([counting], [None])
                fields[name] = Lazy("quiet", (node,), None, node.shape, node.dtype)
        return reduce_arrays(self._call(reduction(call.changed(**fields)), out, ARRAY_FIELDS))

    def _reduce(self, jobs: list[Lazy], outs: dict[Lazy, Any]) -> None:
        """Plain arrays take the extension's own kernels, unless they might share a pass."""
        fused = []
        joining = sum(job._layout.joins for job in jobs)
        for job in jobs:
            operands, out = formulas_of([job]), outs.get(job)
            alone = joining < 2 or not job._layout.joins
            if Terminal in map(type, (job, *operands)) or (
                out is not None and out.dtype.kind == "c"
            ):
                self._values[job] = self._reduce_stored(job, out)
            elif alone and all(self._as_view(node) is not None for node in operands):
                self._values[job] = reduce_arrays(self._call(job, out, ARRAY_FIELDS))
            else:
                fused.append(job)
        if fused:
            results = self._run(fused, [outs.get(job) for job in fused])
            self._values.update(zip(fused, results, strict=True))

    def run(self, out: Array | None = None) -> list[Any]:
        """The roots' values, which may be on the device. `out` is a new array for the only root."""
        return in_default_float_mode(self._run_levels, out)

    def _run_levels(self, out: Array | None) -> list[Any]:
        roots = self._roots
        if len(roots) == len(self._reductions) == 1 and roots[0] is self._reductions[0]:
            self._reduce(roots, {roots[0]: out})
            return [self._values[roots[0]]]
        levels = _levels(self._order)
        used = {each for node in self._order for each in node._operands}
        for jobs in levels:
            kept = [job for job in jobs if job in used and type(job) is Lazy]
            outs = {job: self.place.empty(job.shape, job.dtype) for job in kept}
            self._reduce(jobs, outs if out is None else {**outs, roots[0]: out})
            for job in kept:
                self._sweep(job, [])
        return [self._root(root, out) for root in roots]

    def _root(self, root: Lazy, out: Array | None) -> Any:
        if root._op == "reduce":
            return self._values[root]
        view = self._as_view(root)
        if view is None:
            return self._run([mapping(root)], [out])[0]
        result = np.empty(root.shape, root.dtype) if out is None else out
        copy_into(result, view)
        return result


def _slice(array: Array, axis: int, k: int) -> Array:
    shape, strides = list(array.shape), list(strides_of(array))
    del shape[axis]
    return strided_view(array, k * strides.pop(axis), tuple(shape), tuple(strides))


def _on_host(value: Any) -> Result:
    array = np.asarray(value) if isinstance(value, DeviceArray) else value
    return array[()] if type(array) is np.ndarray and not array.shape else array


def evaluate(*values: Input, device: str | None = None) -> Result:
    """Computes lazy values, and gives NumPy arrays or scalars: one, or a tuple of several.

    Whatever they have in common is computed once, and reductions over the same loop share a pass.

    >>> x = gr.lazy(np.arange(100.0)) - 40
    >>> gr.evaluate(x.min(), x.max())
    (np.float64(-40.0), np.float64(59.0))
    """
    if not values:
        raise TypeError("evaluate needs at least one value")
    roots = [value if isinstance(value, Lazy) else lazy(value) for value in values]
    results = tuple(map(_on_host, _Evaluation(roots, device).run()))
    return results if len(results) > 1 else results[0]


def keep_on_device(node: Lazy, device: str | None) -> DeviceArray:
    if is_masked(node):
        raise TypeError("to_device would lose the mask; call gpured.evaluate instead")
    evaluation = _Evaluation([node], device, stays=True)
    gpu = evaluation.place.gpu
    if gpu is None:
        return held_on_host(evaluation.run(np.empty(node.shape, node.dtype))[0])
    result = DeviceArray._empty(node.shape, node.dtype, gpu)
    evaluation.run(result)
    return result


def reduce_lazily(call: Call) -> Result:
    """A call that has lazy arguments, or that asks for a lazy result."""
    if call.lazy:
        return reduction(call)
    if isinstance(call.by, Lazy) and call.num_groups is None:
        labels = _Evaluation([call.by], call.device)
        call = call.changed(by=labels.run(labels.place.empty(call.by.shape, call.by.dtype))[0])
    if call.out is None:
        return _on_host(_Evaluation([reduction(call)], call.device).run()[0])
    return _reduce_into(reduction(call.changed(out=None)), call)


def _reduce_into(node: Lazy, call: Call) -> Result:
    """`out` is written last: it may overlap the inputs, and must survive a failed call."""
    out = as_output(call.out)
    evaluation = _Evaluation([node], call.device, stays=isinstance(out, DeviceArray))
    if type(node) is Terminal or out.dtype.kind == "c":
        evaluation.run(call.out if is_masked_array(call.out) else out)
        return call.out
    layout_of(node._detail.changed(out=out))
    empty = evaluation.place.empty if isinstance(out, DeviceArray) else np.empty
    result = empty(out.shape, out.dtype.newbyteorder("="))
    evaluation.run(result)
    copy_into(out, result)
    return call.out
