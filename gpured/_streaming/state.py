"""Exact partial results: taken from a chunk, merged in any order, and finished.

A state is immutable, and its records are already in the stored format. Each function takes a
`Call` for the reduction's name and options; only `state_of` reads the arrays in it.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .. import _core
from .._arrays.device_array import DeviceArray
from .._arrays.dtypes import dtype_name, dtype_named
from .._arrays.views import strided_view, strides_of
from .._calls.call import Call
from .._calls.complex_parts import (
    from_parts,
    involves_complex,
    part_calls,
    part_dtype,
    warn_of_discarded_parts,
)
from .._calls.masks import (
    announce_no_weight,
    announce_only_nan,
    counting,
    is_nan_form,
    spare_elements,
)
from .._calls.traits import COUNT, TRAITS
from .._runtime.types import NO_VALUE, Result

if TYPE_CHECKING:
    from numpy.typing import NDArray

_PAGE_RECORDS = 4096  # as in csrc/stored/pages.h
# Finishing asks only whether there were positions, or more of them than ddof.
_LONGEST_STAND_IN = 2**20


class State(NamedTuple):
    dtypes: tuple[str, ...]  # of the one or two operands
    shape: tuple[int, ...]  # of the result
    length: int  # positions, hidden ones too
    masked: bool  # a chunk was a masked array
    gaps: bool  # a chunk came with its missing values hidden, such as pandas' NaN or Arrow's nulls
    parts: tuple[tuple[bytes, ...], ...]  # pages for the real part, and for any imaginary one
    padded: bool = False  # in an average: a chunk had `lengths`, which make its slices groups

    @property
    def outputs(self) -> int:
        return math.prod(self.shape)


def has_state(call: Call) -> bool:
    """Neither an order nor a sum of square roots has an exact form of bounded size."""
    if call.traits.is_selection:
        return False
    return not (call.traits.moduli_row and not call.traits.is_extreme and involves_complex(call))


def _averages_groups(call: Call, state: State) -> bool:
    return bool(call.traits.weight_row) and (state.padded or call.num_groups is not None)


def _stand_ins(call: Call, state: State) -> list[Call]:
    """For each part, a call on constant arrays with the rules of the call on all the chunks."""
    shape = (min(state.outputs, 1), min(state.length, _LONGEST_STAND_IN))
    dtypes = [dtype_named(name) for name in state.dtypes]
    if call.traits.moduli_row:
        dtypes = [part_dtype(dtype) for dtype in dtypes]
    x, y, *_ = *(np.broadcast_to(np.zeros((), dtype), shape) for dtype in dtypes), None
    stand_in = Call(call.name, x, y, -1, call.dtype, ddof=call.ddof, masked=state.masked)
    stand_in = stand_in._replace(initial=call.initial, fill_value=call.fill_value)
    stand_in = stand_in._replace(gaps=state.gaps or _averages_groups(call, state))
    stand_in = stand_in._replace(variant=call.variant)
    if call.table is not None:
        stand_in = stand_in._replace(table=np.zeros((shape[1], 2)))
    if call.traits.takes_vectors:
        stand_in = stand_in._replace(x=np.empty(0, x.dtype), y=np.empty(0, dtypes[1]), axis=None)
    if call.traits.needs_matrix:
        stand_in = stand_in._replace(axis=None)
    if call.traits.needs_elements and call.num_groups is not None:
        stand_in = stand_in._replace(offsets=np.zeros(1, np.int64))
    return part_calls(stand_in)


@functools.lru_cache(256)
def _layouts(name: str, dtype: Any, dtypes: tuple[str, ...]) -> tuple[_core.RecordLayout, ...]:
    calls = _stand_ins(Call(name, None, dtype=dtype), State(dtypes, (), 1, False, False, ()))
    return tuple(map(_core.state_layout, calls))


def layouts_of(call: Call, state: State) -> tuple[_core.RecordLayout, ...]:
    return _layouts(call.name, call.dtype, state.dtypes)


def _flat_counts(counts: Any, shape: tuple[int, ...]) -> NDArray[np.int64]:
    spread = counts if np.size(counts) == 1 else np.broadcast_to(counts, shape)
    return np.ascontiguousarray(spread, np.int64).reshape(-1)


def _count_visible(call: Call, shape: tuple[int, ...], length: int) -> Any:
    """Broadcasts to `shape`. Operands and masks are read only if they can hide something."""
    has_mask = call.x_mask is not None or call.y_mask is not None
    hides = has_mask or call.where is not True or call.x_nan or call.y_nan
    if not hides and call.lengths is call.offsets is call.by is None:
        return length
    counter = counting(call, with_nan=True)
    arrays = (counter.x, counter.y, call.where, call.lengths, call.offsets, call.by)
    if not any(isinstance(array, DeviceArray) for array in arrays):
        counter = counter.changed(device="cpu")
    if hides:
        return counter.run()
    if call.lengths is not None:
        return np.asarray(call.lengths)
    if call.by is not None:
        x = np.broadcast_to(True, call.by.shape)
        sizes = counter._replace(name=COUNT, x=x, y=None, axis=None).run()
    else:
        sizes = np.diff(np.asarray(call.offsets))
    axes = np.atleast_1d(0 if call.axis is None else call.axis)
    axes_after = len(shape) - 1 - int(axes[0]) % (len(shape) - 1 + len(axes))
    return sizes.reshape(-1, *(1,) * axes_after)


def _counts(
    call: Call, shape: tuple[int, ...], length: int, counts_itself: bool
) -> tuple[Any, Any]:
    """As `_core.export_states` asks for them."""
    skips_nan = is_nan_form(call)
    if counts_itself and not skips_nan:
        return None, None
    visible = _flat_counts(_count_visible(call, shape, length), shape)
    if counts_itself:
        return None, visible
    if not skips_nan:
        return visible, None
    return _flat_counts(counting(call).run(), shape), visible


def _moduli(call: Call) -> Any:
    """Rounding is monotonic, so the extreme of rounded moduli is the rounded extreme."""
    x = strided_view(call.x, 0, (*call.x.shape, 1), (*strides_of(call.x), 0))
    (squares,) = part_calls(Call("norm_2", x, axis=-1, device=call.device))
    with np.errstate(over="ignore"):
        return np.asarray(squares.run())


def state_of(call: Call) -> State:
    """Reads a chunk, in a call that `prepared` has been through."""
    if not has_state(call):
        raise TypeError(
            "the 1-norm of complex numbers has no exact state of bounded size; "
            "use gpured.norm on the whole axis, or accumulate numpy.abs of each chunk"
        )
    dtypes = tuple(dtype_name(operand.dtype) for operand in (call.x, call.y) if operand is not None)
    # With a fill value, nothing objects to a chunk that is empty or wholly hidden.
    reading = call.changed(keepdims=False, initial=NO_VALUE, fill_value=0)
    if call.traits.moduli_row and involves_complex(call):
        reading = reading._replace(x=_moduli(call))
    warn_of_discarded_parts(reading)
    calls = part_calls(reading)
    count: Callable[..., tuple[Any, Any]] = functools.partial(_counts, reading)
    if len(calls) > 1:
        count = functools.cache(count)
    shapes, lengths, parts = zip(*[_core.export_states(part, count) for part in calls], strict=True)
    padded = bool(call.traits.weight_row) and call.lengths is not None
    return State(dtypes, shapes[0], lengths[0], call.masked, call.gaps, parts, padded)


def merged(
    call: Call, first: State, second: State, start: int = 0, axes: tuple[tuple[int, int], ...] = ()
) -> State:
    """`start` and `axes` move the second's positions, as in `_core.merge_states`."""
    if first.dtypes != second.dtypes:
        held, given = (" and ".join(state.dtypes) for state in (first, second))
        raise ValueError(f"every chunk needs the same operands and dtypes: {held}, not {given}")
    if first.shape != second.shape:
        raise ValueError(
            f"every chunk must reduce to the same shape: {first.shape}, not {second.shape}"
        )
    parts = tuple(
        _core.merge_states(layout, first.outputs, a, b, start, axes)
        for layout, a, b in zip(layouts_of(call, first), first.parts, second.parts, strict=True)
    )
    masked, gaps = first.masked or second.masked, first.gaps or second.gaps
    length, padded = first.length + second.length, first.padded or second.padded
    return State(first.dtypes, first.shape, length, masked, gaps, parts, padded)


def stacked(call: Call, first: State, second: State, axis: int) -> State:
    """The outputs of one and then the other, along an axis before which all have extent 1."""
    outputs = first.outputs + second.outputs
    parts = tuple(
        _core.parse_states(layout, outputs, memoryview(b"".join(a + b)))
        for layout, a, b in zip(layouts_of(call, first), first.parts, second.parts, strict=True)
    )
    shape = list(first.shape)
    shape[axis] += second.shape[axis]
    return first._replace(shape=tuple(shape), parts=parts)


def moved(call: Call, state: State, start: int, axes: tuple[tuple[int, int], ...] = ()) -> State:
    """The state with its positions moved."""
    pages = (bytes(_PAGE_RECORDS),) * len(state.parts[0])
    return merged(call, state._replace(length=0, parts=(pages,)), state, start, axes)


def counts_of(call: Call, state: State) -> NDArray[np.int64]:
    """The elements that entered each output, or -1 if none was even visible."""
    layout = layouts_of(call, state)[0]
    return _core.finish_states(layout, state.outputs, state.parts[0], None).reshape(state.shape)


def _finished_parts(call: Call, state: State, name: str) -> list[Any]:
    stand_ins = _stand_ins(call._replace(name=name), state)
    return [
        _core.finish_states(layout, state.outputs, pages, stand_in).reshape(state.shape)
        for layout, pages, stand_in in zip(
            layouts_of(call, state), state.parts, stand_ins, strict=True
        )
    ]


def result_of(call: Call, state: State, name: str | None = None) -> Result:
    """What the call on all the chunks gives. `name` picks another finish of the same state."""
    masks = state.masked and not call.traits.is_count
    counts = counts_of(call, state) if state.masked or state.gaps else np.zeros(0)
    is_grouped = _averages_groups(call, state)
    # The extension cannot tell weights that cancel from weights that are all hidden.
    if (weight_row := TRAITS[name or call.name].weight_row) and (
        masks or (state.gaps and not is_grouped)
    ):
        with np.errstate(all="ignore"):
            (weights,) = _finished_parts(call, state, weight_row)
        if np.any((weights == 0) & (counts > 0)):
            announce_no_weight(is_grouped=is_grouped)
    if state.masked and (counts == 0).any():
        announce_only_nan(call)
    values = from_parts(_finished_parts(call, state, name or call.name))
    if call.dtype is not None:
        values = values.astype(dtype_named(call.dtype.name), copy=False)
    if not masks:
        return values[()]
    mask = counts <= spare_elements(call) if call.traits.is_spread else counts < 0
    if not state.shape:
        return np.ma.masked if mask else values[()]
    return np.ma.MaskedArray(values, mask)
