"""Tasks that select from slices which span several blocks.

The top entries of blocks merge. A quantile takes rounds: each counts the elements by one more digit
of their keys, within the range that is known to hold each wanted rank.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._arrays.device_array import DeviceArray
from .._arrays.dtypes import is_float
from .._calls.call import Call
from .._calls.groupings import Loop, has_group_axis
from .._calls.masks import announce_only_nan, counting, is_nan_form, rank_axis
from .._calls.traits import COUNT, LINEAR
from .._compiler.evaluation import reduce_lazily
from .._graph.node import lazy
from .._runtime.types import Result
from .._streaming.reducing import reduce_arrays
from .dask_blocks import Blocks, local_call, ranges_of

_INDICES = "top_k_indices"
_MOST_COUNTS = 1 << 20  # that a block gives in a round, unless digits would be under 4 bits


class Top(NamedTuple):
    values: Any
    indices: Any  # from `start`
    start: int  # not zero only in a run of segments
    length: int  # of the slices so far
    axis: int
    masked: bool


def block_top(blocks: Blocks, *arrays: Any) -> Top:
    call = local_call(blocks, arrays)
    loop = Loop(call.changed(size=0))
    length = math.prod(loop.extents[axis] for axis in loop.reduced)
    call = call.changed(size=min(call.size, length))
    values, indices = call.run(), call.changed(name=_INDICES).run()
    start, _ = ranges_of(blocks, arrays)
    return Top(values, indices, start, length, rank_axis(call, indices.ndim), call.masked)


def merge_tops(blocks: Blocks, tops: list[Top]) -> Top:
    """Neighbours come in order, so the first of equals is still the earliest."""
    axis, starts = tops[0].axis, np.cumsum([0, *(top.length for top in tops)])
    values = np.concatenate([top.values for top in tops], axis)
    moved = [np.where(t.indices < 0, -1, t.indices + s) for t, s in zip(tops, starts, strict=False)]
    indices = np.concatenate(moved, axis)
    size = min(blocks.call.size, values.shape[axis])
    call = Call(
        blocks.call.name, values, axis=axis, where=indices >= 0, variant=blocks.call.variant
    )
    call = call.changed(size=size, device="cpu")
    ranks = call.changed(name=_INDICES).run()
    indices = np.where(ranks < 0, -1, np.take_along_axis(indices, ranks, axis))
    masked = any(top.masked for top in tops)
    return Top(call.run(), indices, tops[0].start, int(starts[-1]), axis, masked)


def finish_top(call: Call, top: Top) -> Result:
    """A run of segments may have fewer positions than there are ranks."""
    lacking = [(0, (call.size - n) * (d == top.axis)) for d, n in enumerate(top.indices.shape)]
    indices = np.pad(
        np.where(top.indices < 0, -1, top.indices + top.start), lacking, constant_values=-1
    )
    if call.traits.is_count:
        return indices
    values = np.pad(
        top.values, lacking, constant_values=np.nan if is_float(top.values.dtype) else 0
    )
    return np.ma.MaskedArray(values, indices < 0) if top.masked else values


class Search(NamedTuple):
    """Arrays have the shape of one quantile's result, after an axis for the wanted ranks: those
    below each quantile, and then those above."""

    dtype: np.dtype[Any]
    masked: bool
    shift: int  # a digit's last bit
    bits: int
    sizes: Any  # each slice's numbers, its elements, and those with any NaN that is skipped
    lows: Any  # the least key in each range
    ranks: Any  # within the range; None in the first round
    fractions: Any = None


class Round(NamedTuple):
    search: Search
    counts: Any  # with a last axis for the digits


def digit_bits(call: Call, outputs: float, width: int) -> int:
    ranks = 2 * np.size(call.table) * outputs
    return next((b for b in (16, 8) if b <= width and ranks * 2**b <= _MOST_COUNTS), 4)


def _reinterpreted(array: Any, dtype: np.dtype[Any]) -> Any:
    if not isinstance(array, DeviceArray):
        return array.view(dtype.newbyteorder(array.dtype.byteorder))
    fields = array._address, array.shape, array._strides, dtype, array._gpu, False, array
    return DeviceArray._over(*fields)


def _toggled(words: Any, dtype: np.dtype[Any]) -> Any:
    """Turns sign-extended bits into keys that rise with the values, and back."""
    width = 8 * dtype.itemsize
    if is_float(dtype):
        return words ^ ((words >> 63) & (2 ** (width - 1) - 1))
    return words if dtype.kind == "i" else words ^ -(2 ** (width - 1))


def _outputs(call: Call, shape: tuple[int, ...]) -> tuple[Any, Any]:
    """Each element's output, as a flat index into `shape`, and whether it counts there."""
    loop = Loop(call)
    x = lazy(call.x)
    shown = (x == x) & (call.where if call.where is True else lazy(call.where))
    if call.x_mask is not None:
        shown = shown & ~lazy(call.x_mask)
    kept = [1 if axis in loop.reduced else n for axis, n in enumerate(loop.extents)]
    along = [n if axis in loop.reduced else 1 for axis, n in enumerate(loop.extents)]
    outputs = np.arange(math.prod(shape))
    if call.lengths is not None:
        lengths = np.broadcast_to(
            call.lengths, [n for a, n in enumerate(kept) if a not in loop.reduced]
        )
        shown = shown & (lazy(np.arange(math.prod(along)).reshape(along)) < lengths.reshape(kept))
    if not has_group_axis(call):
        return lazy(outputs.reshape(kept)), shown
    labels = call.by
    if labels is None:
        labels = np.searchsorted(call.offsets, np.arange(math.prod(along)), "right") - 1
    labels = lazy(labels).reshape(along).astype(np.int64)
    axis = min(loop.reduced, default=0)
    firsts = outputs.reshape(shape).take(0, axis).reshape(kept)
    shown = shown & (labels >= 0) & (labels < shape[axis])
    return labels * math.prod(shape[axis + 1 :]) + firsts, shown


def _first_search(call: Call, bits: int) -> Search:
    counters = counting(call.changed(x_nan=True)), counting(call), counting(call, with_nan=True)
    sizes = np.array([reduce_arrays(each.changed(keepdims=False)) for each in counters])
    width = 8 * call.x.dtype.itemsize
    lows = np.full((1, *sizes.shape[1:]), -(2 ** (width - 1)))
    return Search(
        call.x.dtype.newbyteorder("="), call.masked, width - bits, bits, sizes, lows, None
    )


def count_digits(blocks: Blocks, bits: int, search: Search | None, *arrays: Any) -> Round:
    call = local_call(blocks, arrays)
    search = search or _first_search(call, bits)
    counts = np.zeros((*search.lows.shape, 2**bits), np.int64)
    if not counts.size or not call.x.size:
        return Round(search, counts)
    outputs, shown = _outputs(call, search.lows.shape[1:])
    words = lazy(_reinterpreted(call.x, np.dtype(f"i{search.dtype.itemsize}"))).astype(np.int64)
    leading = _toggled(words, search.dtype) >> search.shift
    found: dict[bytes, Any] = {}
    for rank, lows in enumerate(search.lows):
        if (key := lows.tobytes()) not in found:
            digits = leading - lazy(np.ravel(lows) >> search.shift)[np.where(shown, outputs, 0)]
            is_inside = shown & (digits >= 0) & (digits < 2**bits)
            labels = np.where(is_inside, (outputs << bits) + digits, -1)
            counter = Call(COUNT, words, by=labels, num_groups=counts[0].size, device=call.device)
            found[key] = reduce_lazily(counter)
        counts[rank] = found[key].reshape(counts.shape[1:])
    return Round(search, counts)


def merge_rounds(rounds: list[Round]) -> Round:
    search = rounds[0].search
    if search.ranks is None:
        search = search._replace(
            sizes=sum(each.search.sizes for each in rounds),
            masked=any(each.search.masked for each in rounds),
        )
    return Round(search, sum(each.counts for each in rounds))


def _aimed(call: Call, search: Search) -> Search:
    sizes, which = np.unique(search.sizes[0], return_inverse=True)
    shape, wanted = (np.size(call.table), len(sizes)), np.ravel(call.table).tolist()
    places = [_core.quantile_place(n, q, call.variant) for q in wanted for n in sizes.tolist()]
    which = which.reshape(search.sizes.shape[1:])
    below = np.array([rank for rank, _ in places], np.int64).reshape(shape)[:, which]
    fractions = np.array([fraction for _, fraction in places]).reshape(shape)[:, which]
    return search._replace(
        ranks=np.concatenate([below, below + (fractions > 0)]), fractions=fractions
    )


def narrowed(call: Call, done: Round) -> Search:
    search = _aimed(call, done.search) if done.search.ranks is None else done.search
    is_before = np.cumsum(done.counts, -1) <= search.ranks[..., None]
    if (is_before[..., -1] & (search.sizes[0] > 0)).any():
        raise RuntimeError("a Dask array gave other values when it was computed again")
    digits = np.minimum(is_before.sum(-1), 2**search.bits - 1)
    return search._replace(
        lows=search.lows + (digits << search.shift),
        ranks=search.ranks - (done.counts * is_before).sum(-1),
        shift=search.shift - search.bits,
    )


def finish_quantiles(
    call: Call, ones: tuple[int, ...], dtype: np.dtype[Any], done: Round
) -> Result:
    """`ones` are the axes that keepdims keeps, and `dtype` is the result's."""
    search = narrowed(call, done)
    numbers, elements, visible = search.sizes
    words = _toggled(search.lows, search.dtype).astype(f"i{search.dtype.itemsize}")
    pairs = words.view(search.dtype).reshape(2, *search.fractions.shape)
    values = pairs[0, ...].astype(dtype)
    for fraction in set(search.fractions[search.fractions > 0].tolist()):
        alike = search.fractions == fraction
        between = Call(call.name, pairs[:, alike], axis=0, table=fraction, variant=LINEAR)
        values[alike] = between.changed(out=values[alike], device="cpu").run()
    if (numbers < elements).any():
        values[:, numbers < elements] = np.nan
    if (elements == 0).any():
        if search.masked and is_nan_form(call.changed(x=pairs)) and (elements < visible).any():
            announce_only_nan(call)
        nothing = Call(call.name, np.zeros(int(visible.any()), search.dtype), table=call.table)
        options: dict[str, Any] = {
            "masked": search.masked,
            "gaps": call.gaps,
            "where": np.array(False),
        }
        missing = nothing.changed(variant=call.variant, fill_value=call.fill_value, **options)
        values[:, elements == 0] = missing.changed(device="cpu").run().flat[0]
    if search.masked:
        values = np.ma.MaskedArray(values, np.broadcast_to(visible == 0, values.shape).copy())
    values = np.expand_dims(values, tuple(axis + 1 for axis in ones))
    return values if np.ndim(call.table) else values[0]
