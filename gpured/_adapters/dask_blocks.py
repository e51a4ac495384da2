"""The tasks in a Dask graph. Each runs on a worker, with the device that the worker has."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from .._arrays.inputs import as_array
from .._calls.call import Call
from .._calls.groupings import check_indices
from .._calls.preparing import prepared
from .._runtime.types import Result
from .._streaming.out_of_core import state_of_chunk
from .._streaming.reducing import reduce_arrays
from .._streaming.state import State, merged, moved, result_of

# The arrays that lie along one axis of a call, each with its own number for that axis.
SharedAxis = tuple[tuple[str, int], ...]


class Blocks(NamedTuple):
    """How to make the call on one block."""

    call: Call  # with no arrays but any offsets
    fields: tuple[str, ...]  # the call's arrays, in the order that tasks are given their blocks
    extents: tuple[int, ...]  # of the reduced axes, if tasks need to know where their block lies
    in_order: bool  # each block's positions follow those of the block before
    unknown_axes: tuple[SharedAxis, ...]  # cut into chunks whose sizes were not known
    in_runs: bool  # a task's first range brings its offsets, and the call has none


def _block_call(blocks: Blocks, arrays: tuple[Any, ...]) -> Call:
    named = dict(zip(blocks.fields, arrays, strict=False))
    for shared in blocks.unknown_axes:
        # A block of one element would otherwise be broadcast.
        sizes = sorted({named[field].shape[axis] for field, axis in shared})
        if len(sizes) > 1:
            raise ValueError(
                f"chunks of unknown size do not line up: one has length {sizes[0]} and another "
                f"{sizes[-1]}; call compute_chunk_sizes() on the Dask arrays"
            )
    return blocks.call._replace(**named)


def run_block(blocks: Blocks, *arrays: Any) -> Result:
    """For a block that holds whole slices."""
    return reduce_arrays(_block_call(blocks, arrays))


def ranges_of(blocks: Blocks, arrays: tuple[Any, ...]) -> tuple[int, list[tuple[int, int]]]:
    """The block's first position, and its extent and the whole's stride along each reduced axis."""
    ranges = [record.item()[:2] for record in arrays[len(blocks.fields) :]]
    strides = [math.prod(blocks.extents[d + 1 :]) for d in range(len(ranges))]
    start = sum(first * stride for (first, _), stride in zip(ranges, strides, strict=True))
    return start, [(extent, stride) for (_, extent), stride in zip(ranges, strides, strict=True)]


def local_call(blocks: Blocks, arrays: tuple[Any, ...]) -> Call:
    """After the operands come the block's (start, extent) on each axis of `blocks.extents`."""
    call = _block_call(blocks, arrays)
    if blocks.in_runs:
        call = call._replace(offsets=arrays[len(blocks.fields)].item()[2])
    start, axes = ranges_of(blocks, arrays)
    length = math.prod(extent for extent, _ in axes)
    if call.lengths is not None:
        lengths = np.asarray(as_array(call.lengths))
        check_indices("lengths", lengths, None, blocks.extents[0], 1)
        call = call._replace(lengths=np.clip(lengths.astype(np.int64) - start, 0, length))
    if call.offsets is not None:
        call = call._replace(offsets=np.clip(call.offsets - start, 0, length))
    if weighs_pairs(call):
        call = call._replace(table=call.table[start : start + length])
    return prepared(call)


def weighs_pairs(call: Call) -> bool:
    return call.table is not None and not call.traits.is_selection


def block_state(blocks: Blocks, *arrays: Any) -> State:
    call = local_call(blocks, arrays)
    state = state_of_chunk(call)
    if not call.traits.is_position or blocks.in_order or not state.length:
        return state
    start, axes = ranges_of(blocks, arrays)
    return moved(call, state, start, tuple(axes))


def merge_states(blocks: Blocks, states: list[State]) -> State:
    total = states[0]
    for state in states[1:]:
        total = merged(blocks.call, total, state, total.length if blocks.in_order else 0)
    return total


def finish_state(call: Call, ones: tuple[int, ...], state: State) -> Result:
    """`ones` are the axes that keepdims keeps, in order."""
    shape = list(state.shape)
    for axis in ones:
        shape.insert(axis, 1)
    own = call._replace(name=call.traits.state_row)
    return result_of(own, state._replace(shape=tuple(shape)), call.name)
