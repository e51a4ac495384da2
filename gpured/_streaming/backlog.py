"""Chunks with far fewer positions than an Accumulator has groups.

Merging a chunk's state rewrites the record of every group. So such chunks are copied and held back,
until there are enough to repay that or the state is wanted.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from .._arrays.dtypes import dtype_name
from .._calls.call import Call
from .._calls.complex_parts import involves_complex
from .out_of_core import state_of_chunk
from .recipe import MOST_POSITIONS, Contents, joined_spans
from .state import State, merged

_ARRAYS = ("x", "y", "where", "x_mask", "y_mask")
# Holding a chunk takes about as much memory as this many more positions.
_CHUNK_POSITIONS = 64


class _Chunks(NamedTuple):
    last: dict[str, Any]
    earlier: _Chunks | None
    weight: int  # positions, and the allowance for each chunk


class Backlog:
    """Contents, and later chunks that differ only in their arrays. It never changes."""

    def __init__(self, before: Contents, form: Call, chunks: _Chunks) -> None:
        self._before, self._form, self._chunks = before, form, chunks
        self._contents: Contents | None = None

    def contents(self) -> Contents:
        if self._contents is None:
            self._contents = self._folded()
        return self._contents

    def _folded(self) -> Contents:
        held = []
        chunks: _Chunks | None = self._chunks
        while chunks:
            held.append(chunks.last)
            chunks = chunks.earlier
        arrays = {
            name: np.concatenate(
                [chunk[name] for chunk in reversed(held)], 0 if name == "by" else self._form.axis
            )
            for name in held[0]
        }
        state, spans = self._before
        later = state_of_chunk(self._form.changed(**arrays))
        start = spans[-1][1] if spans else 0
        if self._form.traits.is_position:
            spans = joined_spans(spans, ((start, start + later.length),))
        return Contents(merged(self._form, state, later, start), spans)


def _lines_up(call: Call, arrays: dict[str, Any], state: State) -> bool:
    """Whether the call is sure to succeed and to merge, but for its labels."""
    x, axis = call.x, call.axis
    dtypes = tuple(dtype_name(operand.dtype) for operand in (x, call.y) if operand is not None)
    if dtypes != state.dtypes or any(array.shape != x.shape for array in arrays.values()):
        return False
    if call.traits.needs_matrix or (call.dtype is not None and involves_complex(call)):
        return False
    if axis is None:
        row = call.traits
        is_flattened = not (row.takes_vectors or row.as_pairs or row.moduli_row)
        return bool((x.ndim == 1 or is_flattened) and call.by.shape == x.shape)
    if not isinstance(axis, int) or not -x.ndim <= axis < x.ndim:
        return False
    shape = list(x.shape)
    length, shape[axis] = shape[axis], call.num_groups
    return bool(call.by.shape == (length,) and tuple(shape) == state.shape)


def held_back(held: Contents | Backlog | None, call: Call) -> Contents | Backlog | None:
    """What is held once a prepared call's chunk follows it, or None if the chunk cannot wait."""
    by, groups = call.by, call.num_groups
    if held is None or not isinstance(by, np.ndarray) or call.lengths is not None:
        return None
    arrays = {
        name: array
        for name in _ARRAYS
        if (array := getattr(call, name)) is not None and array is not True
    }
    is_small = 0 < by.size < groups - _CHUNK_POSITIONS
    if not is_small or not all(isinstance(array, np.ndarray) for array in arrays.values()):
        return None
    form = call.changed(**dict.fromkeys(arrays, ...), by=None)
    if isinstance(held, Backlog) and held._form == form and held._contents is None:
        before, earlier = held._before, held._chunks
    else:
        before, earlier = held.contents() if isinstance(held, Backlog) else held, None
    furthest = max(before.state.length, before.spans[-1][1] if before.spans else 0)
    if furthest > MOST_POSITIONS // 2 or not _lines_up(call, arrays, before.state):
        return None
    if int(by.min()) < -1 or int(by.max()) >= groups:
        return None
    copies = {name: a.flatten() if call.axis is None else a.copy() for name, a in arrays.items()}
    copies["by"] = by.astype(np.int64).reshape(-1)
    weight = by.size + _CHUNK_POSITIONS + (earlier.weight if earlier else 0)
    backlog = Backlog(before, form, _Chunks(copies, earlier, weight))
    return backlog if weight < groups else backlog.contents()
