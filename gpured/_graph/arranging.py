"""Nodes that rearrange elements without computing any."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from .._runtime.types import MOST_AXES, Input
from .elementwise import cast
from .node import Lazy, Shape, as_node

Mapping: TypeAlias = tuple[tuple[int, int | None, int], ...]


def view(node: Lazy, shape: Shape, mapping: Mapping) -> Lazy:
    if len(shape) > MOST_AXES:
        raise ValueError(f"an array may have at most {MOST_AXES} dimensions")
    return Lazy("view", (node,), mapping, shape, node.dtype)


def laid_along(node: Lazy, axes: Iterable[int], shape: Shape) -> Lazy:
    """Puts the node's axes on these axes of a shape, and broadcasts it over the rest."""
    mapping = tuple(
        (0, axis, 1) if extent == shape[axis] else (0, None, 0)
        for axis, extent in zip(axes, node.shape, strict=True)
    )
    return view(node, shape, mapping)


def as_shape(shape: Any) -> Shape:
    return tuple(map(operator.index, shape if np.iterable(shape) else [shape]))


def broadcast_to(array: Input, shape: Any, subok: bool = False) -> Lazy:
    node, wanted = as_node(array), as_shape(shape)
    axes = range(len(wanted) - node.ndim, len(wanted))
    fits = axes.start >= 0 and min(wanted, default=0) >= 0
    if not fits or any(own not in (1, wanted[a]) for a, own in zip(axes, node.shape, strict=True)):
        raise ValueError(f"cannot broadcast shape {node.shape} to {wanted}")
    return laid_along(node, axes, wanted)


def transpose(a: Input, axes: Any = None) -> Lazy:
    node = as_node(a)
    order = range(node.ndim)[::-1] if axes is None else normalize_axis_tuple(axes, node.ndim)
    if len(order) != node.ndim:
        raise ValueError("axes don't match array")
    shape = tuple(node.shape[axis] for axis in order)
    return laid_along(node, map(order.index, range(node.ndim)), shape)


def moveaxis(a: Input, source: Any, destination: Any) -> Lazy:
    node = as_node(a)
    sources = normalize_axis_tuple(source, node.ndim, "source")
    destinations = normalize_axis_tuple(destination, node.ndim, "destination")
    if len(sources) != len(destinations):
        raise ValueError("source and destination must have the same number of axes")
    if sources == destinations:
        return node
    order = [axis for axis in range(node.ndim) if axis not in sources]
    for number, axis in sorted(zip(destinations, sources, strict=True)):
        order.insert(number, axis)
    return transpose(node, order)


def swapaxes(a: Input, axis1: int, axis2: int) -> Lazy:
    node = as_node(a)
    order = list(range(len(node.shape)))
    first, second = normalize_axis_index(axis1, len(order)), normalize_axis_index(axis2, len(order))
    order[first], order[second] = second, first
    shape = tuple([node.shape[axis] for axis in order])
    return view(node, shape, tuple([(0, axis, 1) for axis in order]))


def reshape(a: Input, shape: Any, order: str = "C") -> Lazy:
    node, given = as_node(a), as_shape(shape)
    if order == "F":
        return transpose(reshape(transpose(node), given[::-1]))
    if order != "C":
        raise ValueError(f"a lazy value has no layout, so order must be 'C' or 'F', not {order!r}")
    known = math.prod(extent for extent in given if extent != -1)
    missing = node.size // known if known and given.count(-1) == 1 else -1
    wanted = tuple(missing if extent == -1 else extent for extent in given)
    if math.prod(wanted) != node.size or min(wanted, default=0) < 0 or len(wanted) > MOST_AXES:
        raise ValueError(f"cannot reshape array of size {node.size} into shape {given}")
    return node if wanted == node.shape else Lazy("reshape", (node,), None, wanted, node.dtype)


def ravel(a: Input, order: str = "C") -> Lazy:
    return reshape(a, -1, order)


def expand_dims(a: Input, axis: Any) -> Lazy:
    node = as_node(a)
    ndim = node.ndim + len(as_shape(axis))
    new, extents = normalize_axis_tuple(axis, ndim), iter(node.shape)
    return reshape(node, [1 if number in new else next(extents) for number in range(ndim)])


def squeeze(a: Input, axis: Any = None) -> Lazy:
    node = as_node(a)
    single = [number for number, extent in enumerate(node.shape) if extent == 1]
    dropped = single if axis is None else normalize_axis_tuple(axis, node.ndim)
    if not set(dropped) <= set(single):
        raise ValueError("cannot select an axis to squeeze out which has size not equal to one")
    return reshape(node, [n for number, n in enumerate(node.shape) if number not in dropped])


def roll(a: Input, shift: Any, axis: Any = None) -> Lazy:
    node = as_node(a)
    if axis is None:
        return reshape(roll(ravel(node), shift, 0), node.shape)
    axes = normalize_axis_tuple(axis, node.ndim, allow_duplicate=True)
    for steps, along in np.broadcast(shift, axes):
        detail = int(along), operator.index(steps) % max(node.shape[along], 1)
        node = Lazy("roll", (node,), detail, node.shape, node.dtype)
    return node


def stack(arrays: Sequence[Input], axis: int = 0) -> Lazy:
    parts = [as_node(part) for part in arrays]
    shape = parts[0].shape
    if any(part.shape != shape for part in parts):
        raise ValueError("all input arrays must have the same shape")
    axis = normalize_axis_index(axis, len(shape) + 1)
    dtype = np.result_type(*[part.dtype for part in parts])
    operands = tuple(cast(part, dtype) for part in parts)
    return Lazy("stack", operands, axis, (*shape[:axis], len(parts), *shape[axis:]), dtype)
