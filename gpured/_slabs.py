"""Calls with `offsets` or `by` that a GPU cannot hold, as slabs whose exact states are merged.

A group may lie anywhere in the input, so the extension needs all of a call's arrays at once.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from . import _core
from ._call import Call
from ._groups import check_indices, count_groups, ungrouped
from ._inputs import stretch
from ._masked import ELEMENTWISE
from ._state import SHARED_STATES, State, has_state, merged, result_of, state_of
from ._types import Result


def slabs_may_help(call: Call, error: MemoryError) -> bool:
    """The extension adds its advice only to a call with groups, on a GPU."""
    if "of device memory" not in str(error) or _core.GROUPS_ADVICE not in str(error):
        return False
    return call.out is None and call.name not in ELEMENTWISE and has_state(call)


class _Slabs:
    """Halves the reduced axes, outermost first, so that a slab's positions are consecutive."""

    def __init__(self, call: Call) -> None:
        _, _, extents, reduced, (x, y, where), *_ = _core.describe(ungrouped(call))
        self._reduced = [axis for axis, is_reduced in enumerate(reduced) if is_reduced]
        axes = {"x": x, "x_mask": x, "y": y, "y_mask": y, "where": where, "by": self._reduced}
        self._axes = {
            name: own for name, own in axes.items() if hasattr(getattr(call, name), "shape")
        }
        self.extents = [extents[axis] for axis in self._reduced]
        self._too_long = math.prod(self.extents)

    def _part(self, call: Call, extents: list[int], place: int, start: int, extent: int) -> State:
        axis, step = self._reduced[place], math.prod(extents[place + 1 :])
        fields: dict[str, Any] = {}
        for name, axes in self._axes.items():
            array = getattr(call, name)
            if axis in axes and array.shape[axes.index(axis)] > 1:
                fields[name] = stretch(array, axes.index(axis), start, extent)
        if call.offsets is not None:
            fields["offsets"] = np.clip(call.offsets - start * step, 0, extent * step)
        return self.state(call.changed(**fields), [*extents[:place], extent, *extents[place + 1 :]])

    def state(self, call: Call, extents: list[int]) -> State:
        length = math.prod(extents)
        if length < max(self._too_long, 2):
            try:
                return state_of(call)
            except MemoryError:
                if length < 2:
                    raise
                # Its neighbours are about as long, and would fail too.
                self._too_long = length * 3 // 4
        place = next(place for place, extent in enumerate(extents) if extent > 1)
        half = extents[place] // 2
        first = self._part(call, extents, place, 0, half)
        second = self._part(call, extents, place, half, extents[place] - half)
        return merged(call, first, second, first.length)


def reduce_in_slabs(call: Call) -> Result:
    """For a call that `prepared` has been through."""
    slabs = _Slabs(call)
    own = call.changed(name=SHARED_STATES.get(call.name, call.name))
    if call.by is None:
        length = math.prod(slabs.extents)
        offsets, groups = check_indices("offsets", np.asarray(call.offsets), None, length, 1)
        own = own.changed(offsets=offsets)
    else:
        groups = count_groups(call.by, call.num_groups)
        own = own.changed(num_groups=groups)
    state = slabs.state(own, slabs.extents)
    return result_of(own.changed(offsets=None, num_groups=groups), state, call.name)
