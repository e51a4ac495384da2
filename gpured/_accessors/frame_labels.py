"""Which group each row is in, and the index of the groups, as pandas has them."""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import gpured as gr


class Grouping(NamedTuple):
    labels: Any  # -1 for a row in no group
    index: Any
    key_columns: frozenset[Hashable]
    times: Any = None  # if pandas sorts the rows by them

    @property
    def place(self) -> dict[str, Any]:
        return {"axis": 0, "by": self.labels, "num_groups": len(self.index)}

    def observed(self) -> Grouping:
        """Without the categories that no row has."""
        levels = getattr(self.index, "levels", [self.index])
        if not any(isinstance(level, pd.CategoricalIndex) for level in levels):
            return self
        is_filled = gr.count(self.labels, **self.place) > 0
        if is_filled.all():
            return self
        numbers = np.append(np.cumsum(is_filled) - 1, -1)
        return self._replace(labels=numbers[self.labels], index=self.index[is_filled])


def _is_coded(key: Any) -> bool:
    return key.dtype.kind in "biu" or isinstance(key.dtype, pd.CategoricalDtype)


def _column_of(obj: Any, key: Any) -> Any:
    """The Series that a key stands for, if it plainly is one."""
    if isinstance(key, pd.Series):
        return key if key.index is obj.index or key.index.equals(obj.index) else None
    if isinstance(key, np.ndarray | pd.Index) and key.shape == obj.shape[:1] and _is_coded(key):
        return pd.Series(key, copy=False)
    is_name = obj.ndim == 2 and isinstance(key, str | int) and key in obj.columns
    return column if is_name and isinstance(column := obj[key], pd.Series) else None


def _codes_of(column: Any) -> tuple[Any, Callable[[Any], Any]]:
    """Integers that differ where the keys do, even missing ones, and what turns them back."""
    dtype = column.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        return column.array.codes, functools.partial(pd.Categorical.from_codes, dtype=dtype)
    if dtype.kind in "biu" and (isinstance(dtype, np.dtype) or not column.hasnans):
        return column.array, np.asarray
    codes, distinct = pd.factorize(column.array)
    return codes, functools.partial(distinct.take, allow_fill=True)


def _by_columns(columns: list[Any], options: dict[str, bool]) -> tuple[Any, Any]:
    """`Groups` finds the combinations of keys on all cores, and pandas then sees each once."""
    codes, decoders = zip(*map(_codes_of, columns), strict=True)
    groups = gr.Groups(*codes)
    keys, order = groups.keys if len(codes) > 1 else [groups.keys], np.arange(len(groups))
    if not options["sort"] and len(groups):
        order = gr.min(gr.arange(len(groups.labels)), by=groups).argsort()
    distinct = [
        pd.Series(decode(own[order]), dtype=column.dtype, name=column.name)
        for own, decode, column in zip(keys, decoders, columns, strict=True)
    ]
    numbers = np.empty(len(groups), np.int64)
    numbers[order], index = _by_pandas(distinct[0].groupby(distinct, **options))
    if np.array_equal(numbers, np.arange(len(groups))):
        return groups.labels, index
    return gr.evaluate(gr.lazy(numbers)[groups.labels]), index


def _by_pandas(grouped: Any) -> tuple[Any, Any]:
    sizes, labels = grouped.size(), grouped.ngroup().fillna(-1).to_numpy(np.int64)
    (filled,) = np.nonzero(sizes.to_numpy())
    # Unobserved categories have a place in the result, but no number.
    if len(filled) < len(sizes):
        labels = np.append(filled, -1)[labels]
    return labels, sizes.index


def _times_of(obj: Any, on: Any, level: Any) -> Any:
    if on is not None:
        return pd.Index(obj[on])
    return obj.index if level is None else obj.index.get_level_values(level)


def _by_bins(times: Any, sizes: Any) -> Any:
    """Bins take consecutive stretches of the sorted times."""
    ranked = np.repeat(np.arange(len(sizes), dtype=np.int32), sizes.to_numpy())
    (known,) = np.nonzero(times.notna()) if times.hasnans else (None,)
    if len(ranked) != len(times if known is None else known):
        raise NotImplementedError(
            ".gr resamples neither periods to a higher frequency, nor durations that include NaT"
        )
    if times.is_monotonic_increasing:
        return ranked
    labels = np.full(len(times), -1, np.int32)
    labels[times.argsort() if known is None else known[times[known].argsort()]] = ranked
    return labels


def by_time(obj: Any, rule: Any, *arguments: Any, **options: Any) -> Grouping:
    on = options.pop("on", None)
    times = _times_of(obj, on, options.pop("level", None))
    carrier = pd.Series(np.broadcast_to(False, len(times)), times, copy=False)
    sizes = carrier.resample(rule, *arguments, **options).size()
    key_columns = frozenset(() if on is None else [on])
    return Grouping(_by_bins(times, sizes), sizes.index, key_columns, times)


def _is_timed(key: Any) -> bool:
    return isinstance(key, pd.Grouper) and key.freq is not None


def _by_grouper(obj: Any, grouper: Any) -> Grouping:
    options = {name: getattr(grouper, name) for name in ("closed", "label", "origin", "offset")}
    return by_time(obj, grouper.freq, on=grouper.key, level=grouper.level, **options)


def _without_groupers(obj: Any, keys: list[Any]) -> tuple[list[Any], frozenset[Hashable]]:
    """pandas sorts the rows for a frequency, and would number them in that order."""
    plain, columns = list(keys), frozenset[Hashable]()
    for place, key in enumerate(keys):
        if _is_timed(key):
            labels, bins, own, _ = _by_grouper(obj, key)
            plain[place], columns = (
                bins.take(labels, allow_fill=True, fill_value=pd.NaT),
                columns | own,
            )
        elif isinstance(key, pd.Grouper) and key.sort:
            plain[place] = pd.Grouper(key=key.key, level=key.level, dropna=key.dropna)
    return plain, columns


def by_keys(obj: Any, by: Any, level: Any, options: dict[str, bool]) -> Grouping:
    keys = by if isinstance(by, list) else [by]
    if len(keys) == 1 and _is_timed(keys[0]):
        grouping = _by_grouper(obj, keys[0])
        return grouping._replace(times=None) if isinstance(by, list) else grouping
    if isinstance(by, pd.Grouper):  # Alone, it brings its own options.
        return by_keys(obj, by.key, by.level, options | {"sort": by.sort, "dropna": by.dropna})
    timed_columns = frozenset[Hashable]()
    if any(isinstance(key, pd.Grouper) for key in keys):
        by, timed_columns = _without_groupers(obj, keys)
    # This checks the keys. Asked for observed categories, pandas would also read them.
    key_columns = frozenset(obj.groupby(by, level=level, observed=False).exclusions) | timed_columns
    if level is None and len(keys) != len(obj):
        columns = [_column_of(obj, key) for key in keys]
        if all(each is not None for each in columns) and (keys[1:] or _is_coded(columns[0])):
            return Grouping(*_by_columns(columns, options), key_columns)
    return Grouping(*_by_pandas(obj.groupby(by, level=level, **options)), key_columns)
