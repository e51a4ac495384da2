"""Calls on Dask arrays, as graphs: a state for each block, a tree of merges, and a finish.

This module imports Dask, and so loads only once a Dask array has been met.
"""

from __future__ import annotations

import copy
import itertools
import math
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from dask.array.blockwise import blockwise
from dask.array.core import Array, normalize_chunks
from dask.array.overlap import ensure_minimum_chunksize, overlap_internal, trim_internal
from dask.base import tokenize
from dask.graph_manipulation import bind
from dask.highlevelgraph import HighLevelGraph

from .. import _core
from .._arrays.inputs import is_dask_backed, is_masked_array
from .._calls.call import Call
from .._calls.groupings import check_indices, count_groups, refuse_label, ungrouped
from .._calls.masks import is_nan_form
from .._calls.preparing import prepared
from .._graph.reductions import Layout
from .._runtime.config import default_device
from .._streaming.reducing import reduce_arrays
from .._streaming.state import has_state
from .dask_arrays import as_graph_array, as_users_array, in_blocks
from .dask_blocks import (
    Blocks,
    SharedAxis,
    block_state,
    finish_state,
    merge_states,
    run_block,
    weighs_pairs,
)
from .dask_runs import Run, repeated, runs_of
from .dask_selection import (
    block_top,
    count_digits,
    digit_bits,
    finish_quantiles,
    finish_top,
    merge_rounds,
    merge_tops,
    narrowed,
)

_FIELDS = ("x", "y", "where", "lengths", "by")
_OPTIONS = ("axis", "keepdims", "initial", "ddof", "num_groups", "fill_value")
_FAN_IN = 8
# A larger input is computed again for each round of a quantile, rather than held.
_MOST_HELD_BYTES = 1 << 30
# So many slices in a block, if each is this short, take less room whole than their digits' counts.
_MANY_SLICES, _SHORT_SLICE = 1024, 1 << 17
_UNKNOWN = "the chunk sizes must be known for this; call compute_chunk_sizes() on the Dask arrays"

Chunks = tuple[Any, ...]


class _Operand(NamedTuple):
    array: Any
    axes: tuple[int, ...]  # the axis of the call that each of its own lies along


def _is_known(extents: Chunks) -> bool:
    return not any(map(math.isnan, extents))


def _constant_like(array: Any, value: int, shape: Chunks) -> Any:
    constant = np.broadcast_to(np.array(value, array.dtype), shape)
    return (
        np.ma.MaskedArray(constant) if is_masked_array(getattr(array, "_meta", array)) else constant
    )


def _without_dask(given: Call) -> Call:
    """Checks dtypes and keywords, with constants of the same shape for the Dask arrays."""
    constants = {
        field: _constant_like(array, 0, tuple(1 if math.isnan(n) else n for n in array.shape))
        for field in _FIELDS
        if isinstance(array := getattr(given, field), Array)
    }
    if "where" in constants:
        constants["where"] = np.asarray(constants["where"])
    return prepared(given._replace(**constants, lazy=False))


def _sample_result(call: Call, arrays: dict[str, Any]) -> Any:
    """The same call on one element raises what the options deserve, and shows the result's type."""
    ones = {
        field: _constant_like(array, field != "by", (1,) * array.ndim)
        for field, array in arrays.items()
    }
    offsets = None if call.offsets is None else np.arange(2)
    sample = call._replace(**ones, offsets=offsets, num_groups=None, ddof=0, device="cpu")
    table = np.ones((1, 2)) if weighs_pairs(call) else call.table
    sample = sample._replace(size=min(call.size, 1), min_count=1, table=table)
    with np.errstate(all="ignore"):
        return reduce_arrays(sample)


def _line_up(call: Call, arrays: dict[str, Any]) -> tuple[dict[str, _Operand], list[bool]]:
    """Gives each array's axes, and whether each axis of the call is reduced."""
    try:
        layout = Layout(*_core.describe(ungrouped(call)))
    except ValueError as error:
        if all(_is_known(array.shape) for array in arrays.values()):
            raise
        raise ValueError(_UNKNOWN) from error
    reduced = layout.reduced
    found = dict(zip(("x", "y", "where"), layout.axes, strict=True))
    found["by"] = tuple(d for d, gone in enumerate(reduced) if gone)
    if "lengths" in arrays:
        kept = [d for d, gone in enumerate(reduced) if not gone]
        found["lengths"] = tuple(kept[max(len(kept) - arrays["lengths"].ndim, 0) :])
    for field, array in arrays.items():
        if array.ndim != len(found[field]):
            raise ValueError(f"{field} has shape {array.shape}, which cannot fit axis={call.axis}")
    dims = max(arrays[field].ndim for field in ("x", "y") if field in arrays)
    operands = {field: _Operand(array, found[field]) for field, array in arrays.items()}
    return operands, list(map(bool, reduced[:dims]))


def _common_chunks(operands: dict[str, _Operand], axis: int) -> Chunks:
    """Those of the first Dask array that is not broadcast along the axis."""
    along = {
        field: array.chunks[d] if isinstance(array, Array) else (array.shape[d],)
        for field, (array, axes) in operands.items()
        for d in range(array.ndim)
        if axes[d] == axis
    }
    leading = next((along[f] for f in ("x", "y") if f in along and sum(along[f]) != 1), (1,))
    extent = sum(leading)
    # Labels alone do not broadcast.
    full = {f: own for f, own in along.items() if sum(own) != 1 or extent == 1 or f == "by"}
    for field, own in full.items():
        if not _is_known(leading + own):
            # Unknown chunks may match if there are as many. Each task checks its own.
            if _is_known(leading) or _is_known(own) or len(own) != len(leading):
                raise ValueError(_UNKNOWN)
        elif sum(own) != extent:
            shape = operands[field].array.shape
            raise ValueError(f"{field} has shape {shape}, but axis {axis} has length {extent}")
    lazy = [chunks for f, chunks in full.items() if isinstance(operands[f].array, Array)]
    return tuple(lazy[0]) if lazy else (extent,)


def _joined(chunks: list[Chunks], axes: list[int], itemsize: int) -> list[Chunks]:
    """One block along `axes`, with the other axes cut finer if blocks would grow too large."""
    if all(len(chunks[d]) == 1 for d in axes):
        return chunks
    if not all(_is_known(chunks[d]) for d in axes):
        raise ValueError(_UNKNOWN)
    shape = tuple(map(sum, chunks))
    if not _is_known(shape) or 0 in shape:
        return [(shape[d],) if d in axes else own for d, own in enumerate(chunks)]
    wanted = tuple(-1 if d in axes else "auto" for d in range(len(shape)))
    return list(normalize_chunks(wanted, shape, dtype=np.dtype((np.void, itemsize))))


def _cut(operand: _Operand, chunks: list[Chunks]) -> Any:
    array = operand.array
    wanted = tuple(
        chunks[axis] if extent != 1 or sum(chunks[axis]) == 1 else (1,)
        for axis, extent in zip(operand.axes, array.shape, strict=True)
    )
    if not isinstance(array, Array):
        return in_blocks(array, wanted)
    changed = {d: own for d, own in enumerate(wanted) if _is_known(own) and own != array.chunks[d]}
    if changed and array.size == 0:  # Dask leaves some empty arrays as they are.
        return in_blocks(_constant_like(array, 0, array.shape), wanted)
    return array.rechunk(changed) if changed else array


def _ranges(chunks: Chunks, runs: Sequence[Run] = ()) -> Any:
    """A block for each chunk, which holds its start and extent. With runs, there is one for each
    chunk of each run, which holds the run's offsets too."""
    if not _is_known(chunks):
        raise ValueError(_UNKNOWN)
    pairs = list(zip(itertools.accumulate(chunks, initial=0), chunks, strict=False))
    triples = [(*pairs[block], run.offsets) for run in runs for block in run.blocks]
    records = np.array(triples, "i8,i8,O") if runs else np.array(pairs, "i8,i8")
    return in_blocks(records, ((1,) * len(records),))


def _count_groups(call: Call, arrays: dict[str, Any], length: float) -> Call:
    """Checks the indices that are at hand, and sets num_groups for offsets too."""
    if call.offsets is not None:
        if math.isnan(length):
            raise ValueError(_UNKNOWN)
        given = np.array(call.offsets)
        offsets, groups, _ = check_indices("offsets", given, None, int(length), 1)
        return call._replace(offsets=offsets, num_groups=groups)
    if isinstance(arrays.get("lengths"), np.ndarray) and not math.isnan(length):
        check_indices("lengths", arrays["lengths"], None, int(length), 1)
    if "by" not in arrays:
        return call
    labels = arrays["by"]
    if isinstance(labels, Array):
        if call.num_groups is None:
            raise ValueError("give num_groups: finding it would compute the Dask array in by")
        labels = np.empty(0, labels.dtype)
    groups, has_strays = count_groups(labels, call.num_groups)
    hides = call.where is not True or call.masked or call.gaps or is_nan_form(call)
    if has_strays and not hides:  # Otherwise only the blocks can tell.
        refuse_label(labels, call.num_groups, int(np.argmax((labels < -1) | (labels >= groups))))
    return call._replace(num_groups=groups)


def _result_axes(call: Call, chunks: list[Chunks], reduced: list[bool]) -> list[int | Chunks]:
    """For each axis of the result: the call's axis, or else the chunks of a new one."""
    if call.traits.is_elementwise:
        flattens = call.traits.is_scan and call.axis is None
        return [(math.prod(map(sum, chunks)),)] if flattens else list(range(len(chunks)))
    if call.num_groups is not None and call.axis is None:
        return [(call.num_groups,)]
    new = (1,) if call.num_groups is None else (call.num_groups,)
    gone = [d for d, is_gone in enumerate(reduced) if is_gone]
    stay = gone if call.keepdims else gone[: call.num_groups is not None]
    return [new if d in stay else d for d in range(len(reduced)) if d in stay or d not in gone]


def _with_rank_axis(
    call: Call, axes: list[int | Chunks], reduced: list[bool]
) -> list[int | Chunks]:
    if call.traits.is_top:
        at = min(reduced.index(True) + (call.num_groups is not None), len(axes)) if reduced else 0
        return [*axes[:at], (call.size,), *axes[at:]]
    return [call.table.shape, *axes] if call.traits.is_selection and np.ndim(call.table) else axes


def _merge_tree(layer: dict[Any, Any], key: tuple[Any, ...], leaves: list[Any], merge: Any) -> Any:
    """Adds tasks that merge neighbours, and returns the key of the last."""
    level = 0
    while len(leaves) > 1:
        level += 1
        groups = [leaves[i : i + _FAN_IN] for i in range(0, len(leaves), _FAN_IN)]
        leaves = [(*key, level, i) for i in range(len(groups))]
        layer.update((leaf, (merge, group)) for leaf, group in zip(leaves, groups, strict=True))
    return leaves[0]


def _unknown_axes(operands: dict[str, _Operand], chunks: list[Chunks]) -> tuple[SharedAxis, ...]:
    """Those along which only a task can tell whether its blocks line up."""
    return tuple(
        tuple(
            (field, own)
            for field, (array, axes) in operands.items()
            for own, along in enumerate(axes)
            if along == axis and math.isnan(array.shape[own])
        )
        for axis, cut in enumerate(chunks)
        if len(cut) > 1 and not _is_known(cut)
    )


class _Grid:
    """A call's blocks: tasks on each, and trees that combine those along the reduced axes."""

    def __init__(
        self, call: Call, operands: dict[str, _Operand], chunks: list[Chunks], reduced: list[bool]
    ) -> None:
        self._chunks, self._reduced = chunks, reduced
        self.gone = gone = [d for d in range(len(chunks)) if reduced[d]]
        self.is_split = any(len(chunks[d]) > 1 for d in gone)
        in_order = all(len(chunks[d]) == 1 for d in gone[1:])
        located = call.lengths is not None or call.offsets is not None or weighs_pairs(call)
        located = self.is_split and (located or (call.traits.is_position and not in_order))
        no_arrays: dict[str, Any] = dict.fromkeys(operands)
        task = call._replace(**no_arrays, x_mask=None, y_mask=None, masked=False)
        if call.offsets is not None:
            task = task._replace(num_groups=None)
        if self.is_split:
            task = task._replace(name=call.traits.state_row)
        self._inputs = [(_cut(operand, chunks), operand.axes) for operand in operands.values()]
        extents = tuple(sum(chunks[d]) for d in gone) if located else ()
        self.runs: list[Run] = []
        if located and call.offsets is not None:
            edges = np.cumsum([0, *chunks[gone[0]]]) * math.prod(extents[1:])
            self.runs = runs_of(call.offsets, edges, _FAN_IN)
            blocks = [block for run in self.runs for block in run.blocks]
            self._inputs = [
                (repeated(array, axes.index(gone[0]), blocks) if gone[0] in axes else array, axes)
                for array, axes in self._inputs
            ]
            task, in_order = task._replace(offsets=None), False
        for d in gone if located else ():
            self._inputs.append((_ranges(chunks[d], self.runs if d == gone[0] else ()), (d,)))
        unknown = _unknown_axes(operands, chunks)
        self.blocks = Blocks(task, tuple(operands), extents, in_order, unknown, bool(self.runs))

    def tasks(self, function: Any, earlier: Any = None) -> Any:
        """An array of what `function` gives for each block, after any result of an earlier tree."""
        loop, inputs = tuple(range(len(self._chunks))), self._inputs
        if earlier is not None:
            if self.runs:
                numbers = [number for number, run in enumerate(self.runs) for _ in run.blocks]
                earlier = repeated(earlier, self.gone[0], numbers)
            inputs = [(earlier, loop)] + [
                (array if array.nbytes <= _MOST_HELD_BYTES else bind(array, earlier), axes)
                for array, axes in inputs
            ]
        return blockwise(
            function,
            loop,
            *itertools.chain.from_iterable(inputs),
            token=f"gpured-{self.blocks.call.name}-block",
            align_arrays=False,
            meta=np.empty((0,) * len(loop), object),
        )

    def combined(
        self,
        title: str,
        parts: Any,
        axes: list[int | Chunks],
        meta: Any,
        merge: Any,
        finish: Any,
        place: int = 0,
    ) -> Any:
        """Unless the reduced axes are split, the parts are the results. Each run has a tree of its
        own, and a block of the result along axis `place`."""
        name, reduced = f"gpured-{title}-{tokenize(parts.name, title)}", self._reduced
        layer: dict[Any, Any] = {}
        ranges = [range(len(own)) for own in self._chunks]
        ends = itertools.accumulate((len(run.blocks) for run in self.runs), initial=0)
        spans = list(itertools.starmap(range, itertools.pairwise(ends)))
        outer = [range(1) if gone else own for own, gone in zip(ranges, reduced, strict=True)]
        if spans:
            outer[self.gone[0]] = range(len(spans))
        for kept in itertools.product(*outer):
            index = [kept[axis] if isinstance(axis, int) else 0 for axis in axes]
            if not self.is_split:
                layer[(name, *index)] = (parts.name, *kept)
                continue
            line = [own if reduced[d] else [kept[d]] for d, own in enumerate(ranges)]
            if spans:
                index[place] = kept[self.gone[0]]
                line[self.gone[0]] = spans[index[place]]
            leaves = [(parts.name, *at) for at in itertools.product(*line)]
            total = _merge_tree(layer, (name.replace("-", "-merge-", 1), *index), leaves, merge)
            layer[(name, *index)] = (finish, total)
        chunks = tuple(self._chunks[axis] if isinstance(axis, int) else axis for axis in axes)
        return Array(HighLevelGraph.from_collections(name, layer, [parts]), name, chunks, meta=meta)


def _slices_in_a_block(chunks: list[Chunks], reduced: list[bool]) -> float:
    return math.prod(max(own) for own, gone in zip(chunks, reduced, strict=True) if not gone)


def _last_round(grid: _Grid, call: Call, rules: Call, slices: float, reduced: list[bool]) -> Any:
    width = 8 * call.x.dtype.itemsize
    groups = max((run.groups for run in grid.runs), default=call.num_groups)
    bits, place = digit_bits(call, slices * (groups or 1), width), grid.gone[0]
    axes: list[int | Chunks] = [(1,) if gone else d for d, gone in enumerate(reduced)]
    axes[place] = (1,) * max(len(grid.runs), 1)
    parts = grid.tasks(partial(count_digits, grid.blocks, bits, None))
    for _ in range(width // bits - 1):
        finish = partial(narrowed, rules)
        search = grid.combined("search", parts, axes, parts._meta, merge_rounds, finish, place)
        parts = grid.tasks(partial(count_digits, grid.blocks, bits), search)
    return parts


def _graph(
    call: Call,
    operands: dict[str, _Operand],
    chunks: list[Chunks],
    reduced: list[bool],
    sample: Any,
) -> Any:
    grid = _Grid(call, operands, chunks, reduced)
    if chunks or call.num_groups is not None or call.traits.is_selection:
        axes = _with_rank_axis(call, _result_axes(call, chunks, reduced), reduced)
    else:
        axes = [(1,)] * sample.ndim
    place = 0
    if grid.runs:
        place = grid.gone[0] * (call.axis is not None) + (
            call.traits.is_selection and np.ndim(call.table)
        )
        axes[place] = tuple(run.groups for run in grid.runs)
    ones, blocks = tuple(grid.gone) if call.keepdims else (), grid.blocks
    rules = blocks.call._replace(name=call.name, offsets=None, num_groups=call.num_groups)
    merge: Any
    if not (grid.is_split and call.traits.is_selection):
        parts = grid.tasks(partial(block_state if grid.is_split else run_block, blocks))
        merge, finish = partial(merge_states, blocks), partial(finish_state, rules, ones)
    elif call.traits.is_top:
        parts = grid.tasks(partial(block_top, blocks))
        merge, finish = partial(merge_tops, blocks), partial(finish_top, rules)
    else:
        parts = _last_round(grid, call, rules, _slices_in_a_block(chunks, reduced), reduced)
        merge, finish = merge_rounds, partial(finish_quantiles, rules, ones, sample.dtype)
    empty = np.empty((0,) * len(axes), sample.dtype)
    meta = np.ma.MaskedArray(empty) if is_masked_array(sample) else empty
    return grid.combined(call.name, parts, axes, meta, merge, finish, place)


def _moving(
    call: Call, operands: dict[str, _Operand], chunks: list[Chunks], axis: int, sample: Any
) -> Any:
    """Each block borrows the end of the one before, and its results for that are dropped."""
    if not _is_known(chunks[axis]):
        raise ValueError(_UNKNOWN)
    chunks[axis], depth = ensure_minimum_chunksize(call.size, chunks[axis]), (call.size - 1, 0)
    for field, operand in operands.items():
        array, axes = _cut(operand, chunks), operand.axes
        if axis in axes and array.shape[axes.index(axis)] > 1:
            array = overlap_internal(array, {axes.index(axis): depth})
        operands[field] = _Operand(array, axes)
    chunks[axis] = operands["x"].array.chunks[axis]
    overlapping = _graph(call, operands, chunks, [False] * len(chunks), sample)
    return trim_internal(overlapping, {axis: depth}, "none")


def _needs_whole_slices(call: Call, chunks: list[Chunks], reduced: list[bool]) -> bool:
    row = call.traits
    if not row.is_selection:
        return row.is_elementwise or row.is_product or not has_state(call)
    length = math.prod(sum(own) for own, gone in zip(chunks, reduced, strict=True) if gone)
    are_many = _slices_in_a_block(chunks, reduced) >= _MANY_SLICES and length <= _SHORT_SLICE
    return row.y_is_weights or (are_many and not row.is_top)


def reduce_dask(given: Call) -> Any:
    """The call as a lazy Dask array. Nothing is computed."""
    if given.out is not None:
        raise TypeError("out= cannot take a Dask result; use dask.array.store, or compute() it")
    if is_dask_backed(given.offsets):
        raise TypeError("offsets set the result's shape, so compute() them first, or use by=")
    if given.device is not None:
        _core.check_device(given.device)
    given = given._replace(**{field: as_graph_array(getattr(given, field)) for field in _FIELDS})
    # use_device does not reach other threads, let alone other machines.
    call = _without_dask(given)._replace(device=given.device or default_device.get(None))
    arrays = {}
    for field in _FIELDS:
        own, plain = getattr(given, field), getattr(call, field)
        if plain is not None and plain is not True:
            arrays[field] = (
                own if isinstance(own, Array) or is_masked_array(own) else np.asarray(plain)
            )
    operands, reduced = _line_up(call, arrays)
    sample = _sample_result(call, arrays)
    # Tasks run later, by when the caller may have changed an option that is an array.
    call = call._replace(**{name: copy.deepcopy(getattr(call, name)) for name in _OPTIONS})
    gone = [d for d, is_gone in enumerate(reduced) if is_gone]
    if call.traits.y_is_weights and isinstance(call.axis, tuple):
        # A square block would not tell which way round the weights go.
        weights, axes = operands["y"]
        operands["y"] = _Operand(weights.transpose(np.argsort(axes).tolist()), tuple(sorted(axes)))
        call = call._replace(axis=tuple(gone))
    chunks = [_common_chunks(operands, d) for d in range(len(reduced))]
    call = _count_groups(call, arrays, math.prod(sum(chunks[d]) for d in gone))
    if call.traits.is_window:
        return as_users_array(_moving(call, operands, chunks, gone[0], sample))
    if _needs_whole_slices(call, chunks, reduced):
        chunks = _joined(chunks, gone, call.x.dtype.itemsize)
    elif call.offsets is not None or call.traits.is_top:
        chunks = _joined(chunks, gone[1:], call.x.dtype.itemsize)
    return as_users_array(_graph(call, operands, chunks, reduced, sample))
