"""Evaluating lazy values: the ways in."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from .. import _core
from .._arrays.device_array import DeviceArray, held_on_host
from .._arrays.inputs import as_array, as_output, is_masked_array
from .._arrays.views import Array, is_on_gpu
from .._calls.call import Call
from .._core import DeviceMemoryError
from .._graph.arranging import stack
from .._graph.node import Lazy, Terminal, is_masked, lazy
from .._graph.reductions import reduction
from .._runtime.types import Input, Result
from .budget import Budget
from .placement import stored_bytes


def current_array(node: Lazy) -> Array:
    """The extension's hook, for an array that it cannot read as it stands."""
    array = as_array(node._detail)
    if array.shape != node.shape or array.dtype.newbyteorder("=") != node.dtype:
        raise ValueError("an array's shape or dtype has changed since it entered a lazy value")
    return node._detail if is_masked_array(node._detail) else array


def on_host(value: Any) -> Result:
    array = np.asarray(value) if isinstance(value, DeviceArray) else value
    return array[()] if type(array) is np.ndarray and not array.shape else array


def as_pairs(node: Lazy) -> Lazy:
    """A complex formula as real numbers, laid out as in a complex array. Others stay unchanged."""
    return stack(node._operands, -1) if node._op == "complex" else node


def _from_pairs(node: Lazy, pairs: Any) -> Any:
    """The node's value, from a new, dense array for `as_pairs(node)`."""
    if node._op != "complex":
        return pairs
    if isinstance(pairs, DeviceArray) and pairs._gpu is not None:
        layout = pairs._address, node.shape, pairs._strides[:-1], node.dtype
        return DeviceArray._over(*layout, pairs._gpu, True, pairs)
    return np.ascontiguousarray(pairs).view(node.dtype)[..., 0]


def _evaluate(roots: tuple[Lazy, ...], device: str | None, stays: bool) -> tuple[Any, ...]:
    if Terminal not in map(type, roots):
        return _core.evaluate(roots, device, None, stays)
    pairs = _core.evaluate(tuple(map(as_pairs, roots)), device, None, stays)
    results = map(_from_pairs, roots, pairs)
    return tuple(results if stays else map(on_host, results))


def _holds_formulas(value: Any) -> bool:
    """As the results of `top_k` and `divmod` do. Stacking those would mix their dtypes."""
    return isinstance(value, tuple) and any(isinstance(each, Lazy) for each in value)


def roots_of(values: Iterable[Input]) -> tuple[Lazy, ...]:
    roots: list[Lazy] = []
    for value in values:
        if isinstance(value, Lazy):
            roots.append(value)
        else:
            roots += roots_of(value) if _holds_formulas(value) else [lazy(value)]
    return tuple(roots)


def _regrouped(value: Any, results: Iterator[Any]) -> Any:
    if not _holds_formulas(value):
        return next(results)
    return getattr(value, "_make", tuple)([_regrouped(each, results) for each in value])


def evaluate(*values: Input, device: str | None = None) -> Result:
    """Computes lazy `values`, and gives NumPy arrays or scalars: one, or a tuple of several.

    Whatever they have in common is computed once, and reductions over the same loop share a pass.
    A tuple of lazy values, such as `top_k`'s, gives a tuple.

    >>> x = gr.lazy(np.arange(100.0)) - 40
    >>> gr.evaluate(x.min(), x.max())
    (np.float64(-40.0), np.float64(59.0))
    """
    if not values:
        raise TypeError("evaluate needs at least one value")
    results = _evaluate(roots_of(values), device, False)
    if len(values) > 1 or not isinstance(values[0], Lazy):
        remaining = iter(results)
        results = tuple([_regrouped(value, remaining) for value in values])
    return results if len(results) > 1 else results[0]


def keep_on_device(node: Lazy, device: str | None) -> DeviceArray:
    if type(node) is Terminal and is_masked(node):
        raise TypeError("to_device would lose the mask; call gpured.evaluate instead")
    (result,) = _evaluate((node,), device, True)
    return result if type(result) is DeviceArray else held_on_host(result)


def reduce_lazily(call: Call) -> Result:
    """A call that has lazy arguments, or that asks for a lazy result."""
    if call.lazy:
        return reduction(call)
    if isinstance(call.by, Lazy) and call.num_groups is None:
        call = _with_counted_groups(call)
    node = reduction(call.changed(out=None))
    if call.out is None:
        return _core.evaluate((node,), call.device, None, False)[0]
    out = as_output(call.out)
    if not (out.flags.writeable if isinstance(out, np.ndarray) else out._writable):
        raise ValueError("out is read-only")
    keeps_mask = is_masked_array(call.out) and type(node) is Terminal
    _core.evaluate((node,), call.device, call.out if keeps_mask else out, is_on_gpu(out))
    return call.out


def _stored_labels(labels: Lazy, device: str | None) -> Array:
    """On the GPU if they come from there, and if it has room."""
    if any(map(is_on_gpu, _core.bind_graph([labels])[0])):
        with contextlib.suppress(DeviceMemoryError):
            return keep_on_device(labels, device)
    return np.asarray(evaluate(labels, device=device))


def _with_counted_groups(call: Call) -> Call:
    """Labels that outweigh their arrays are computed twice, rather than stored."""
    labels, budget = (
        call.by,
        Budget((), (), sum(map(stored_bytes, _core.bind_graph([call.by])[0])), None),
    )
    if budget.refuses(labels) and labels.dtype.kind in "iu":
        # A label out of range must not size the result: it raises, or else is hidden.
        valid = (labels >= 0) & (labels < np.iinfo(np.int32).max)
        largest = np.max(np.where(valid, labels.astype(np.int64), -1))
        return call.changed(num_groups=int(evaluate(largest, device=call.device)) + 1)
    return call.changed(by=_stored_labels(labels, call.device))
