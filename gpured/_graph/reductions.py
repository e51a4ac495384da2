"""Nodes that reduce: in a pass of their own, or as part of the formula if the axis is short."""

from __future__ import annotations

import functools
import math
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._arrays.device_array import DeviceArray
from .._arrays.dtypes import check_dtype
from .._arrays.inputs import as_array, as_condition, is_masked_array
from .._arrays.operators import Operators
from .._calls.call import Call
from .._calls.complex_parts import check_takes_complex, part_dtype
from .._calls.groupings import (
    broadcast_labels_shape,
    check_grouping,
    checked_num_groups,
    count_groups,
    count_segments,
    has_group_axis,
)
from .._calls.traits import COUNT, MAP
from .._core import REFERS, RESIDENT
from .._runtime.types import MOST_AXES, NO_VALUE
from .arranging import broadcast_to, laid_along, reshape
from .elementwise import BOOL, cast, where
from .node import (
    DType,
    Lazy,
    Shape,
    Terminal,
    as_node,
    as_operand,
    is_masked,
    number,
    referring,
    scalar,
)
from .totals import SHORT_AXIS, as_last_axis, fold, is_squared_length, short_mean, short_sum

INDEX_FIELDS = ("lengths", "offsets", "by")
ARRAY_FIELDS = ("x", "y", "where", *INDEX_FIELDS)
_OPTIONS = ("axis", "keepdims", "initial", "ddof", "fill_value")
_ARRAYS_OF = attrgetter(*ARRAY_FIELDS)


class Layout(NamedTuple):
    """A call's result, and the loop that gives it."""

    shape: Shape
    dtype: DType
    extents: Shape
    reduced: Shape  # 1 for a reduced axis
    axes: tuple[Shape, Shape, Shape]  # the loop's axis for each axis of x, y and where
    state_bytes: int
    joins: bool  # whether it can share a pass


@functools.lru_cache(maxsize=256)
def stand_in(shape: Shape, dtype: DType) -> DeviceArray:
    """An array with no memory, which gives the extension an operand's shape and dtype."""
    return DeviceArray._over(0, shape, (0,) * len(shape), dtype, None, True, None)


def _real(dtype: DType) -> DType:
    return part_dtype(dtype) if dtype.kind == "c" else dtype


def with_stand_ins(call: Call) -> Call:
    """A call over nodes, as the extension can describe it."""
    fields: dict[str, Any] = {
        name: stand_in(node.shape, _real(node.dtype))
        for name, node in zip(ARRAY_FIELDS, _ARRAYS_OF(call), strict=True)
        if isinstance(node, Lazy)
    }
    if call.offsets is not None:
        fields["num_groups"] = count_segments(call.offsets.shape)
    if call.dtype is not None:
        fields["dtype"] = _real(call.dtype)
    return call.changed(**fields)


def layout_of(call: Call) -> Layout:
    """Checks a call over nodes as the extension would, without reading any element."""
    return Layout(*_core.describe(with_stand_ins(call)))


def _fixed(value: Any) -> Any:
    """An option, as it is now: it may be an array, or a tuple of them."""
    if type(value) is tuple:
        return tuple(map(_fixed, value))
    return np.array(value)[()] if isinstance(value, np.ndarray | Operators) else value


def _over_nodes(call: Call) -> Call:
    def node_of(value: Any) -> Lazy:
        """A call that runs at once needs no snapshots."""
        return as_operand(value) if call.lazy or isinstance(value, Lazy) else referring(value)

    fields: dict[str, Any] = {"x": node_of(call.x), "lazy": False}
    if call.y is not None:
        fields["y"] = node_of(call.y)
    if isinstance(call.where, Lazy):
        if call.where.dtype != BOOL:
            raise TypeError(f"where must be boolean, not {call.where.dtype}")
        fields["where"] = as_node(call.where)
    elif call.where is not True:
        # A condition that needed no converting stays the user's own array.
        plain = hasattr(call.where, "dtype") and not is_masked_array(call.where)
        condition = as_condition(call.where)
        fields["where"] = node_of(call.where if plain else condition)
    for name, indices in check_grouping(call).items():
        fields[name] = node_of(indices)
    if call.lazy:
        fields |= {name: _fixed(getattr(call, name)) for name in _OPTIONS}
        if call.device is not None:
            _core.check_device(call.device)
    if call.dtype is not None:
        fields["dtype"] = np.dtype(call.dtype)
        check_dtype(fields["dtype"])
    if call.num_groups is not None:
        fields["num_groups"] = checked_num_groups(call.num_groups)
    elif call.by is not None:
        if fields["by"]._op != "array":
            raise ValueError("a lazy result by lazy labels needs num_groups, to know its shape")
        fields["num_groups"] = count_groups(as_array(fields["by"]._detail), None)[0]
    call = call.changed(**fields)
    if call.by is not None and (shape := broadcast_labels_shape(call, call.by.shape)):
        return call.changed(by=broadcast_to(call.by, shape))
    return call


def _kind_of_result(call: Call, real: DType) -> tuple[type[Lazy], DType]:
    """The node's class and dtype, given the dtype that real operands would give."""
    factors = [node for node in (call.x, call.y) if node is not None]
    dtypes = [node.dtype for node in factors] if call.dtype is None else [call.dtype]
    if any(each.kind == "c" for each in (*dtypes, call.x.dtype)):
        check_takes_complex(call)
        if call.traits.by_parts and any(each.kind == "c" for each in dtypes):
            return Terminal, np.result_type(real, np.complex64)
    takes_mask = not call.gaps and not call.traits.is_count
    return Terminal if takes_mask and any(map(is_masked, factors)) else Lazy, real


def reduction(given: Call) -> Lazy:
    """The node of an exact reduction."""
    if given.out is not None:
        raise TypeError("a lazy result cannot be written to out; drop out= or lazy=True")
    call = _over_nodes(given)
    operands = tuple([node for node in _ARRAYS_OF(call) if isinstance(node, Lazy)])
    layout = layout_of(call)
    is_ordinary = call.dtype is None and Terminal not in map(type, operands)
    kind, dtype = (Lazy, layout.dtype) if is_ordinary else _kind_of_result(call, layout.dtype)
    node = kind("reduce", operands, call, layout.shape, dtype)
    node._layout = layout
    if given.lazy and not node._origins & RESIDENT:
        node._origins |= REFERS
    return node


@functools.lru_cache(maxsize=256)
def _layout_of_pair(name: str, axes: Shape, *arrays: tuple[Shape, DType]) -> Layout:
    x, y = (stand_in(*array) for array in arrays)
    return layout_of(Call(name, x, y, axes))


def reduction_of_pair(name: str, x: Lazy, y: Lazy, axes: Shape) -> Lazy:
    """As `reduction`, for real nodes and no other option, in a tenth of the time."""
    layout = _layout_of_pair(name, axes, (x.shape, x.dtype), (y.shape, y.dtype))
    node = Lazy("reduce", (x, y), Call(name, x, y, axes), layout.shape, layout.dtype)
    node._layout = layout
    return node


def mapping(node: Lazy) -> Lazy:
    """The job of writing out a formula's elements."""
    return reduction(Call(MAP, node))


def visible_count(job: Lazy, operand: str) -> Lazy:
    """Counts the elements of a reduction's x or y that it sees, which raises if any is faulty."""
    call, layout = job._detail, job._layout
    axes = dict(zip(("x", "y", "where"), layout.axes, strict=True))

    def spread(node: Lazy, name: str) -> Lazy:
        return laid_along(node, axes[name], layout.extents)

    shown: Any = True if call.where is True else spread(call.where, "where")
    for name in ("x", "y"):
        node = getattr(call, name)
        if node is not None and node._op == "array" and is_masked_array(node._detail):
            shown = ~spread(as_node(np.ma.getmaskarray(node._detail)), name) & shown
    reduced = tuple(axis for axis, flag in enumerate(layout.reduced) if flag)
    groups = {name: getattr(call, name) for name in (*INDEX_FIELDS, "num_groups")}
    axis = reduced[0] if len(reduced) == 1 else None if all(layout.reduced) else reduced
    terms = spread(getattr(call, operand), operand)
    return reduction(Call(COUNT, terms, axis=axis, where=shown, **groups))


def _short_total(call: Call, dtype: DType, axes: Shape, length: int) -> Lazy:
    terms, shown = call.x if call.dtype is None else cast(call.x, dtype), None
    if call.where is not True:
        terms = where(call.where, terms, scalar(terms.dtype.type(0)), hides=True)
        shown = as_last_axis(broadcast_to(call.where, terms.shape), axes)
    row = as_last_axis(terms, axes)
    if call.traits.is_mean:
        return short_mean(row, shown, dtype)
    if call.initial is not NO_VALUE and call.initial is not None:
        return short_sum(cast(row, dtype), number(call.initial, dtype))
    return fold(np.add, row) if is_squared_length(terms, length) else short_sum(cast(row, dtype))


def in_numpy_spelling(node: Lazy) -> Lazy:
    """Turns a reduction into part of the formula, if it is short enough and of such a kind."""
    call = node._detail
    if call.x.size > SHORT_AXIS * node.size:
        return node
    grouped = call.lengths is not None or has_group_axis(call)
    if not call.traits.ufunc or grouped or type(call.x) is not Lazy or type(node) is not Lazy:
        return node
    ufunc = getattr(np, call.traits.ufunc)
    if ufunc is not np.add and (call.where is not True or call.initial is not NO_VALUE):
        return node
    layout = node._layout
    axes = tuple(axis for axis, reduced in enumerate(layout.reduced) if reduced)
    length = math.prod(layout.extents[axis] for axis in axes)
    if not 1 <= length <= SHORT_AXIS or call.x.ndim - len(axes) == MOST_AXES:
        return node
    if ufunc is np.add:
        total = _short_total(call, node.dtype, axes, length)
        return total if total.shape == node.shape else reshape(total, node.shape)
    return reshape(fold(ufunc, as_last_axis(cast(call.x, node.dtype), axes)), node.shape)
