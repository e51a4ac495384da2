"""`.gr` on a Series or a DataFrame."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

import gpured as gr

from .arrays import moving, quietly, with_missing
from .blocks import (
    Block,
    as_dtype,
    as_one_block,
    blocks_of,
    find_rows,
    frame_of,
    labelled,
    mapped,
    presence_of,
    reduce_rows,
    scan_rows,
)
from .frame_groups import GroupBy
from .frame_labels import by_keys, by_time
from .frame_methods import Reductions, as_frame, frame_for, quantile_options, shaped_like
from .offers import Offers

_WHOLE: dict[str, Any] = {"axis": 0, "keepdims": True}
_FLOAT64 = np.dtype(np.float64)


def _floats(block: Block) -> Any:
    if block.values.dtype.kind not in "biuf":
        raise TypeError(f"this needs real numbers, not {block.dtype}")
    values = as_dtype(block, _FLOAT64)
    return values if block.missing is None else with_missing(values, block.missing)


def _pairwise(frame: Any, matrix_of: Callable[..., Any], fewest: int | None) -> Any:
    """Each pair of columns takes the rows that both have."""
    blocks, fewest = [_floats(block).T for block in blocks_of(frame)], max(fewest or 0, 1)
    result = np.full((frame.shape[1],) * 2, np.nan)
    if blocks and len(frame) >= fewest:
        columns = np.ascontiguousarray(blocks[0] if len(blocks) == 1 else np.concatenate(blocks))
        present = ~np.isnan(columns)
        most_gaps = len(frame) - gr.count_nonzero(present, axis=1).min()
        with quietly():
            result[...] = matrix_of(columns, where=present if most_gaps else True)
        if len(frame) - 2 * most_gaps < fewest:
            shared = gr.count_nonzero(gr.lazy(present)[:, None] & present, axis=-1)
            result[shared < fewest] = np.nan
    return labelled(pd.DataFrame(result), frame, frame.columns, frame.columns)


def _covariances(frame: Any, min_periods: int | None, ddof: int | None) -> Any:
    ddof = 1 if ddof is None else ddof
    return _pairwise(frame, functools.partial(gr.cov, ddof=ddof), max(min_periods or 0, ddof + 1))


def _correlations(frame: Any, method: Any, min_periods: int | None) -> Any:
    if method != "pearson":
        raise NotImplementedError(f".gr offers only Pearson's correlation, not {method!r}")
    return _pairwise(frame, gr.corrcoef, min_periods)


class _Accessor(Reductions):
    def __init__(self, obj: Any) -> None:
        self._obj = obj

    def _is_across(self, axis: Any) -> bool:
        allowed = (0, "index", "rows", None, *(1, "columns") * (self._obj.ndim - 1))
        if axis not in allowed:
            raise ValueError(f"No axis named {axis} for object type {type(self._obj).__name__}")
        return axis in (1, "columns")

    def _rows(self, frame: Any, axis: Any, function: Callable[[Block], Block], index: Any) -> Any:
        """The results along an axis, each as a row."""
        if not self._is_across(axis):
            return mapped(frame, function, index)
        values, dtype, missing = as_one_block(frame)
        found = function(Block(values.T, dtype, None if missing is None else missing.T))
        missing = None if found.missing is None else found.missing.T
        across = frame_of(Block(found.values.T, found.dtype, missing))
        return labelled(across, frame, frame.index, index)

    def _one_each(self, frame: Any, axis: Any, function: Callable[[Block], Block]) -> Any:
        found = self._rows(frame, axis, function, pd.RangeIndex(1))
        if isinstance(self._obj, pd.Series):
            return found.iloc[0, 0]
        return (found.iloc[:, 0] if self._is_across(axis) else found.iloc[0]).rename(None)

    def _reduce(self, name: str, options: dict[str, Any], **shared: Any) -> Any:
        return self._reduce_axis(name, options, **shared)

    def _reduce_axis(
        self,
        name: str,
        options: dict[str, Any],
        axis: Any = 0,
        skipna: bool = True,
        numeric_only: bool = False,
    ) -> Any:
        def function(block: Block) -> Block:
            return reduce_rows(block, name, _WHOLE, skipna, **options)

        frame = frame_for(self._obj, name, numeric_only)
        if axis is not None or isinstance(self._obj, pd.Series):
            return self._one_each(frame, axis, function)
        values, dtype, missing = as_one_block(frame)
        column = Block(
            values.reshape(-1, 1), dtype, None if missing is None else missing.reshape(-1, 1)
        )
        return frame_of(function(column)).iloc[0, 0]

    def count(self, axis: Any = 0, numeric_only: bool = False) -> Any:
        if self._is_across(axis):
            present = as_frame(self._obj, numeric_only).notna().to_numpy(bool)
            return pd.Series(gr.count_nonzero(present, axis=1), self._obj.index)
        return self._reduce_axis("count", {}, numeric_only=numeric_only).astype(np.int64)

    def _quantile(self, q: Any, axis: Any, numeric_only: bool, interpolation: str) -> Any:
        options = quantile_options(q, interpolation)

        def function(block: Block) -> Block:
            return reduce_rows(block, "quantile", _WHOLE, **options)

        frame = as_frame(self._obj, numeric_only)
        if np.ndim(q):
            found = self._rows(frame, axis, function, pd.Index(options["q"]))
            return found.T if self._is_across(axis) else shaped_like(self._obj, found)
        found = self._one_each(frame, axis, function)
        return found.rename(float(q)) if isinstance(found, pd.Series) else found

    def _scan(self, name: str, axis: Any, skipna: bool, numeric_only: bool) -> Any:
        frame = as_frame(self._obj, numeric_only)
        index = frame.columns if self._is_across(axis) else frame.index
        found = self._rows(
            frame, axis, lambda own: scan_rows(own, name, {"axis": 0}, skipna), index
        )
        return shaped_like(self._obj, found)

    def cumsum(self, axis: Any = 0, skipna: bool = True, numeric_only: bool = False) -> Any:
        return self._scan("cumsum", axis, skipna, numeric_only)

    def cumprod(self, axis: Any = 0, skipna: bool = True, numeric_only: bool = False) -> Any:
        return self._scan("cumprod", axis, skipna, numeric_only)

    def _find(self, name: str, axis: Any, skipna: bool, frame: Any) -> Any:
        def function(block: Block) -> Block:
            return Block(find_rows(block, name, _WHOLE, skipna), np.dtype(np.intp))

        return self._one_each(frame, axis, function)

    def _find_label(self, name: str, axis: Any, skipna: bool, numeric_only: bool) -> Any:
        frame = as_frame(self._obj, numeric_only)
        found = self._find(name, axis, skipna, frame)
        if isinstance(self._obj, pd.Series):
            return frame.index[found]
        labels = frame.columns if self._is_across(axis) else frame.index
        return pd.Series(labels.to_flat_index().take(found.to_numpy(np.intp)), found.index).rename(
            None
        )

    def idxmin(self, axis: Any = 0, skipna: bool = True, numeric_only: bool = False) -> Any:
        return self._find_label("argmin", axis, skipna, numeric_only)

    def idxmax(self, axis: Any = 0, skipna: bool = True, numeric_only: bool = False) -> Any:
        return self._find_label("argmax", axis, skipna, numeric_only)

    def groupby(
        self,
        by: Any = None,
        level: Any = None,
        *,
        as_index: bool = True,
        sort: bool = True,
        group_keys: bool = True,
        observed: bool = True,
        dropna: bool = True,
    ) -> GroupBy:
        if isinstance(self._obj, pd.Series) and not as_index:
            raise TypeError("as_index=False only valid with DataFrame")
        options = {"sort": sort, "observed": observed, "dropna": dropna}
        return GroupBy(self._obj, by_keys(self._obj, by, level, options), as_index)

    def resample(self, rule: Any, *arguments: Any, **options: Any) -> GroupBy:
        return GroupBy(self._obj, by_time(self._obj, rule, *arguments, **options), True)

    def rolling(
        self, window: int, min_periods: int | None = None, center: bool = False, **others: Any
    ) -> Rolling:
        usual = {"closed": "right", "method": "single"}
        if unusual := [
            key
            for key, own in others.items()
            if not (own is None or (key in usual and own == usual[key]))
        ]:
            raise NotImplementedError(f".gr.rolling does not offer {', '.join(unusual)}")
        if not pd.api.types.is_integer(window):
            raise NotImplementedError(f".gr.rolling takes a count of rows, not {window!r}")
        self._obj.rolling(window, min_periods, center)  # which raises for bad arguments
        return Rolling(self._obj, window, window if min_periods is None else min_periods, center)


class SeriesAccessor(_Accessor):
    """Exact reductions of a Series, with pandas' arguments and results."""

    def quantile(self, q: Any = 0.5, interpolation: str = "linear") -> Any:
        return self._quantile(q, 0, False, interpolation)

    def argmin(self, axis: Any = None, skipna: bool = True) -> Any:
        return self._find("argmin", axis, skipna, as_frame(self._obj))

    def argmax(self, axis: Any = None, skipna: bool = True) -> Any:
        return self._find("argmax", axis, skipna, as_frame(self._obj))

    def _beside(self, other: Any) -> Any:
        own, other = self._obj.align(other, join="inner")
        return pd.DataFrame({0: own.array, 1: other.array}, copy=False)

    def cov(self, other: Any, min_periods: int | None = None, ddof: int | None = 1) -> Any:
        return _covariances(self._beside(other), min_periods, ddof).iloc[0, 1]

    def corr(self, other: Any, method: Any = "pearson", min_periods: int | None = None) -> Any:
        return _correlations(self._beside(other), method, min_periods).iloc[0, 1]


class FrameAccessor(_Accessor):
    """Exact reductions of a DataFrame, with pandas' arguments and results."""

    def quantile(
        self,
        q: Any = 0.5,
        axis: Any = 0,
        numeric_only: bool = False,
        interpolation: str = "linear",
    ) -> Any:
        return self._quantile(q, axis, numeric_only, interpolation)

    def cov(
        self, min_periods: int | None = None, ddof: int | None = 1, numeric_only: bool = False
    ) -> Any:
        """As in pandas, `ddof` applies only to a frame that has no missing value."""
        frame = as_frame(self._obj, numeric_only)
        has_no_say = ddof != 1 and frame.isna().any(axis=None)
        return _covariances(frame, min_periods, 1 if has_no_say else ddof)

    def corr(
        self, method: Any = "pearson", min_periods: int = 1, numeric_only: bool = False
    ) -> Any:
        return _correlations(as_frame(self._obj, numeric_only), method, min_periods)


class Rolling(Offers):
    """Each window has the exact reduction of its own values."""

    def __init__(self, obj: Any, window: int, fewest: int, centred: bool) -> None:
        self._obj, self._window, self._fewest, self._centred = obj, window, fewest, centred

    def __getitem__(self, columns: Any) -> Rolling:
        return Rolling(self._obj[columns], self._window, self._fewest, self._centred)

    def __getattr__(self, name: str) -> Any:
        is_column = not name.startswith("_") and name in getattr(self._obj, "columns", ())
        return self[name] if is_column else super().__getattr__(name)

    def _moving(self, name: str, values: Any, **options: Any) -> Any:
        if self._window:
            values = moving(name, values, 0, self._window, self._fewest, self._centred, **options)
        else:
            values = np.full(values.shape, np.nan)
        return values

    def _mapped(self, frame: Any, function: Callable[[Block], Any]) -> Any:
        found = mapped(frame, lambda block: Block(function(block), _FLOAT64), frame.index)
        return shaped_like(self._obj, found)

    def _reduce(self, name: str, numeric_only: bool, **options: Any) -> Any:
        frame = as_frame(self._obj, numeric_only)
        return self._mapped(frame, lambda block: self._moving(name, _floats(block), **options))

    def _counts(self, block: Block) -> Any:
        counts = self._moving("sum", ~block.is_missing())
        return counts if self._fewest else np.nan_to_num(counts)

    def count(self, numeric_only: bool = False) -> Any:
        return self._mapped(presence_of(as_frame(self._obj, numeric_only)), self._counts)

    def sum(self, numeric_only: bool = False) -> Any:
        totals = self._reduce("sum", numeric_only)
        return totals if self._fewest else totals.mask(self.count(numeric_only).to_numpy() == 0, 0)

    def mean(self, numeric_only: bool = False) -> Any:
        return self._reduce("mean", numeric_only)

    def median(self, numeric_only: bool = False) -> Any:
        return self._reduce("median", numeric_only)

    def min(self, numeric_only: bool = False) -> Any:
        return self._reduce("min", numeric_only)

    def max(self, numeric_only: bool = False) -> Any:
        return self._reduce("max", numeric_only)

    def var(self, ddof: int = 1, numeric_only: bool = False) -> Any:
        return self._reduce("var", numeric_only, ddof=ddof)

    def std(self, ddof: int = 1, numeric_only: bool = False) -> Any:
        return self._reduce("std", numeric_only, ddof=ddof)
