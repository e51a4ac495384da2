"""Calls with `offsets` or `by` that a GPU cannot hold, as slabs whose exact states are merged.

A group may lie anywhere in the input, so the extension needs all of a call's arrays at once. It
also needs room for all the states of a chunk, with groups or without.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from .._arrays.device_array import DeviceArray
from .._arrays.views import store, stretch
from .._calls.call import Call
from .._calls.complex_parts import involves_complex
from .._calls.groupings import Loop, has_group_axis, refuse_label, ungrouped, with_checked_groups
from .._core import DeviceMemoryError, describe
from .._runtime.types import Result
from .state import State, has_state, merged, result_of, stacked, state_of

Reader: TypeAlias = Callable[[Call], State]


def runs_out_of_core(call: Call) -> bool:
    """A state is finished in the call's own dtype, so cannot be rounded directly to another."""
    if call.traits.is_elementwise or not has_state(call):
        return False
    if call.out is None:
        return True
    if involves_complex(call) or call.masked:
        return False
    typed: dict[str, Any] = {
        name: np.broadcast_to(np.zeros((), array.dtype), array.shape)
        for name in ("x", "y")
        if (array := getattr(call, name)) is not None
    }
    return bool(call.out.dtype == describe(ungrouped(call).changed(dtype=call.dtype, **typed))[1])


def _slab_of(array: Any, axis: int, start: int, extent: int) -> Any:
    if isinstance(array, DeviceArray):
        return stretch(array, axis, start, extent)
    return array[(slice(None),) * axis + (slice(start, start + extent),)]


class _Slabs:
    """Halves the reduced axes, outermost first, so that a slab's positions are consecutive."""

    def __init__(self, call: Call, read: Reader, shortest: int) -> None:
        self._loop, self._read, self._shortest = Loop(call), read, max(shortest, 1)
        self.extents = [self._loop.extents[axis] for axis in self._loop.reduced]
        self._too_long = math.prod(self.extents)

    def _part(self, call: Call, extents: list[int], number: int, start: int, extent: int) -> State:
        step = math.prod(extents[number + 1 :])
        fields: dict[str, Any] = {
            name: _slab_of(getattr(call, name), axis, start, extent)
            for name, axis in self._loop.moving_along(self._loop.reduced[number]).items()
        }
        if call.offsets is not None:
            fields["offsets"] = np.clip(call.offsets - start * step, 0, extent * step)
        shape = [*extents[:number], extent, *extents[number + 1 :]]
        try:
            return self.state(call.changed(**fields), shape)
        except ValueError as error:
            if (stray := vars(error).get("stray")) is None:
                raise
        refuse_label(call.by, call.num_groups, start * step + stray)

    def state(self, call: Call, extents: list[int]) -> State:
        length = math.prod(extents)
        if length < self._too_long or length <= self._shortest:
            try:
                return self._read(call)
            except DeviceMemoryError:
                if length <= self._shortest:
                    raise
                # Its neighbours are about as long, and would fail too.
                self._too_long = length * 3 // 4
        number = next(number for number, extent in enumerate(extents) if extent > 1)
        half = extents[number] // 2
        first = self._part(call, extents, number, 0, half)
        second = self._part(call, extents, number, half, extents[number] - half)
        return merged(call, first, second, first.length)


def _halves(call: Call) -> tuple[int, list[Call]] | None:
    """Cuts the result's outermost axis that can be cut. Gives that axis too."""
    loop = Loop(call)
    kept = [axis for axis in range(len(loop.extents)) if axis not in loop.reduced]
    number = next((k for k, axis in enumerate(kept) if loop.extents[axis] > 1), None)
    if number is None:
        return None
    extent, moving = loop.extents[kept[number]], loop.moving_along(kept[number])
    if call.lengths is not None:
        own = number - len(kept) + call.lengths.ndim
        moving |= {"lengths": own} if own >= 0 and call.lengths.shape[own] > 1 else {}
    return number, [
        call.changed(
            **{name: _slab_of(getattr(call, name), axis, *span) for name, axis in moving.items()}
        )
        for span in ((0, extent // 2), (extent // 2, extent - extent // 2))
    ]


def state_of_chunk(call: Call) -> State:
    """As `state_of`, for a chunk of any size."""
    try:
        return state_of(call)
    except DeviceMemoryError:
        cut = None if has_group_axis(call) else _halves(call)
        if not (cut or has_group_axis(call)):
            raise
    if cut:
        axis, (first, second) = cut
        return stacked(call, state_of_chunk(first), state_of_chunk(second), axis)
    call, _ = with_checked_groups(call)
    slabs = _Slabs(call, state_of, 1)
    return slabs.state(call, slabs.extents)


def reduce_out_of_core(given: Call, read: Reader) -> Result:
    """`read` takes a slab's call, whose arrays are slices of the given ones."""
    call, groups = with_checked_groups(given)
    call = call.changed(name=call.traits.state_row, out=None)
    # A slab with fewer positions than groups would have more states than elements.
    slabs = _Slabs(call, read, groups)
    state = slabs.state(call, slabs.extents)
    result = result_of(call.changed(offsets=None, num_groups=groups), state, given.name)
    if given.out is None:
        return result
    store(given.out, np.asarray(result))
    return given.out
