"""Numbering the distinct keys in an array of any kind, in sorted order."""

from __future__ import annotations

import sys
from typing import Any, NamedTuple

import numpy as np

from .._arrays.containers import unwrap, without_unit
from .._arrays.coordinates import Coordinate, Coordinates
from .._arrays.device_array import DeviceArray
from .._arrays.inputs import as_array, is_dask_backed, is_masked_array
from .._compiler.evaluation import evaluate
from .._core import RESIDENT
from .._graph.node import Lazy, lazy
from .._runtime.types import Input
from . import extrema, sums
from .transfer import to_device

LABEL = np.dtype(np.int32)
_MOST_KEYS = 2**31 - 1
# Integers are looked up in a table if it has no more entries than this, or than there are keys.
_SMALL_TABLE = 1 << 16


class Numbered(NamedTuple):
    keys: Any  # the distinct ones
    labels: Any  # of the keys' shape, and on their device
    coordinates: Coordinates | None = None


def _library_of(value: Any) -> str:
    libraries = {kind.__module__.partition(".")[0] for kind in type(value).__mro__}
    return next((name for name in ("pandas", "pyarrow", "polars") if name in libraries), "")


def _device_of(array: Any) -> str:
    return array.device if isinstance(array, DeviceArray) else "cpu"


def _labelled(keys: Any, labels: Any) -> Numbered:
    if len(keys) > _MOST_KEYS:
        raise ValueError(f"there may be at most {_MOST_KEYS} distinct keys, not {len(keys)}")
    return Numbered(keys, labels.astype(LABEL))


def _by_sorting(values: Any, present: Any) -> Numbered:
    if present is True:
        keys, labels = np.unique(values, return_inverse=True)
        return _labelled(keys, labels.reshape(values.shape))
    labels = np.full(values.shape, -1, np.intp)
    keys, labels[present] = np.unique(values[present], return_inverse=True)
    return _labelled(keys, labels)


def _by_table(values: Any, present: Any, device: str) -> Numbered | None:
    """A few passes on their own device number integers, unless their range is vast."""
    given: dict[str, Any] = {"where": present, "device": device, "fill_value": 0, "lazy": True}
    ends = evaluate(extrema.min(values, **given), extrema.max(values, **given), device=device)
    low, high = map(int, ends)
    if not values.size or high - low >= min(max(values.size, _SMALL_TABLE), _MOST_KEYS):
        return None
    wide = np.dtype(np.uint64 if values.dtype.kind == "u" else np.int64)
    steps = values if low == 0 else (lazy(values).astype(wide) - wide.type(low)).astype(np.int64)
    steps = steps.astype(np.int8) if steps.dtype == bool else steps
    counts = sums.count(steps, by=steps, num_groups=high - low + 1, where=present, device=device)
    (found,) = np.nonzero(counts)
    labels: Any = lazy(steps)
    if len(found) < len(counts):
        labels = labels if present is True else np.where(present, labels, 0)  # or out of range
        labels = lazy(np.cumsum(counts > 0, dtype=LABEL) - 1)[labels]
    labels = (
        labels.astype(LABEL) if present is True else np.where(present, labels.astype(LABEL), -1)
    )
    stored = evaluate(labels, device=device) if device == "cpu" else to_device(labels, device)
    keys = (found.astype(wide) + wide.type(low)).astype(values.dtype)
    return Numbered(keys, np.asarray(stored) if device == "cpu" else stored)


def number_integers(values: Any, present: Any, device: str) -> Numbered:
    """Of arrays or lazy values."""
    if numbered := _by_table(values, present, device):
        return numbered
    keys, labels, _ = _by_sorting(np.asarray(values), present is True or np.asarray(present))
    return Numbered(keys, labels if device == "cpu" else to_device(labels, device))


def _present_in(data: Any) -> Any:
    return ~np.ma.getmaskarray(data) if is_masked_array(data) else True


def _is_missing(key: Any) -> bool:
    return key is None or type(key).__name__ in ("NAType", "MaskedConstant") or bool(key != key)


def _by_hashing(values: Any, present: Any) -> Numbered:
    items = np.where(present, values, np.array(None)).ravel().tolist()
    try:
        numbers = dict.fromkeys(items, -1)
        distinct = sorted(key for key in numbers if not _is_missing(key))
    except TypeError as error:
        raise TypeError(f"keys must be hashable, and have an order: {error}") from None
    numbers.update(zip(distinct, range(len(distinct)), strict=True))
    labels = np.fromiter(map(numbers.__getitem__, items), np.intp, len(items))
    return _labelled(np.fromiter(distinct, object, len(distinct)), labels.reshape(values.shape))


def _number_array(values: Any, present: Any = True) -> Numbered:
    kind = values.dtype.kind
    if kind in "biu":
        return number_integers(values, present, _device_of(values))
    values = np.asarray(values)
    if kind == "O" or hasattr(values.dtype, "na_object"):
        return _by_hashing(values.astype(object), present)
    if kind == "c":
        raise TypeError("complex numbers have no order; give their two parts as two keys")
    if kind in "SUT" or values.dtype.names:
        return _by_sorting(values, present)
    numbered = _by_sorting(values, np.asarray(present & (values == values)))
    return (
        numbered if kind in "mM" else numbered._replace(keys=numbered.keys + values.dtype.type(0))
    )


def _from_codes(categories: Any, codes: Any) -> Numbered:
    """A code below zero is missing."""
    used, labels, _ = number_integers(codes, lazy(codes) >= 0, "cpu")
    return Numbered(categories[used], labels)


def _pandas_keys(value: Any) -> Numbered:
    if value.ndim != 1:
        raise TypeError("give each column as a key of its own: Groups(frame[a], frame[b])")
    if hasattr(value, "levels"):
        raise TypeError("give each level as a key of its own, from index.get_level_values")
    array = getattr(value, "array", value)
    if hasattr(array, "codes"):
        return _from_codes(np.asarray(array.categories), array.codes)
    if value.dtype.kind in "biu" and (held := unwrap(value)):
        data = without_unit(held, "Groups")
        if numbered := _by_table(np.asarray(data), _present_in(data), "cpu"):
            return numbered
    series = sys.modules["pandas"].Series(array, dtype=value.dtype, copy=False)
    codes, keys = series.factorize(sort=True)
    return _labelled(np.asarray(keys), codes)


def _arrow_codes(array: Any) -> tuple[Any, Any]:
    """A code of -1 is missing. Arrow cannot unify every set of dictionaries, so they are joined."""
    arrow, chunks = sys.modules["pyarrow"], getattr(array, "chunks", [array])
    codes, entries, count = [np.empty(0, np.int64)], [arrow.array([], array.type.value_type)], 0
    for chunk in chunks:
        if not chunk.dictionary.equals(entries[-1]):
            count += len(entries[-1])
            entries.append(chunk.dictionary)
        own = chunk.indices.cast("int64").fill_null(-1).to_numpy()
        codes.append(np.where(own < 0, -1, own + count) if count else own)
    return np.concatenate(codes), arrow.chunked_array(entries)


def _arrow_keys(array: Any) -> Numbered:
    is_categorical = hasattr(array.type, "index_type")
    if not is_categorical:
        array = (array.combine_chunks() if hasattr(array, "chunks") else array).dictionary_encode()
    codes, entries = _arrow_codes(array)
    if entries.null_count:
        is_valid = entries.is_valid().to_numpy(zero_copy_only=False)
        codes = np.append(np.where(is_valid, np.cumsum(is_valid) - 1, -1), -1)[codes]
        entries = entries.drop_null()
    if getattr(entries.type, "tz", None) is not None:
        entries = np.array(entries.to_pylist(), object)
    else:
        entries = entries.to_numpy(zero_copy_only=False)
    keys, ranks, _ = _number_array(entries)
    if not is_categorical:
        return Numbered(keys, np.append(ranks, LABEL.type(-1))[codes])
    # A dictionary may hold NaN, or an entry twice. Each key takes the code of its first entry.
    distinct, firsts = np.unique(ranks, return_index=True)
    own = np.where(ranks < 0, -1, firsts[np.searchsorted(distinct, ranks)])
    return _from_codes(entries, np.append(own, -1)[codes])


def _polars_keys(series: Any) -> Numbered | None:
    if series.dtype.is_numeric() or series.dtype.is_temporal():
        return None
    ranks = series.rank("dense").cast(int).fill_null(0).to_numpy()
    return _labelled(series.drop_nulls().unique().sort().to_numpy(), ranks - 1)


def _from_sequence(items: Any) -> Any:
    """NumPy would turn a NaN among strings into a string, and large integers into floats."""
    array, objects = np.asarray(items), np.asarray(items, object)
    kinds = set(map(type, objects.flat))
    return objects if array.dtype.kind in "SUf" and (len(kinds) > 1 or int in kinds) else array


def _library_keys(value: Any) -> Numbered | None:
    library = _library_of(value)
    if library in ("pyarrow", "polars") and hasattr(value, "columns"):
        raise TypeError("give each column as a key of its own: Groups(table[a], table[b])")
    if library == "pandas":
        return _pandas_keys(value)
    return _arrow_keys(value) if library == "pyarrow" else _polars_keys(value) if library else None


def number_keys(value: Input) -> Numbered:
    if is_dask_backed(value):
        raise TypeError("finding the groups would compute a Dask array; call compute() first")
    if isinstance(value, Lazy):
        value = evaluate(value) if not value._origins & RESIDENT else to_device(value)
    if (numbered := _library_keys(value)) is not None:
        is_series = _library_of(value) == "pandas" and hasattr(value, "index")
        return numbered._replace(
            coordinates=(Coordinate(None, value.index),) if is_series else None
        )
    held = None if isinstance(value, list | tuple) else unwrap(value)
    data = value if held is None else without_unit(held, "Groups")
    if isinstance(data, list | tuple):
        data = _from_sequence(data)
    array = np.asarray(data) if isinstance(data, np.ndarray | str | bytes) else as_array(data)
    return _number_array(array, _present_in(data))._replace(coordinates=held and held.coordinates)
