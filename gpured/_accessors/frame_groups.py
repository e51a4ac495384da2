"""What `.gr.groupby` and `.gr.resample` give for a Series or a DataFrame."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

import gpured as gr

from .arrays import SCANS
from .blocks import Block, find_rows, mapped, reduce_rows, scan_rows
from .frame_labels import Grouping
from .frame_methods import Reductions, as_frame, frame_for, quantile_options, shaped_like

_AGGREGATES = "sum prod mean median var std min max skew kurt count size quantile idxmin idxmax"


def _checked(name: Any, *more: str) -> str:
    offered = (*_AGGREGATES.split(), *more)
    if not isinstance(name, str) or name not in offered:
        raise TypeError(
            f".gr takes a function by one of the names {', '.join(offered)}; not {name!r}"
        )
    return name


def _titled(entry: Any) -> Any:
    """A list of aggregations holds functions, or pairs of a title and a function."""
    return entry if isinstance(entry, tuple) and len(entry) == 2 else (entry, entry)


def _size_dtype(dtype: Any) -> str:
    """The sizes of a column's groups are in the family of its dtype."""
    if isinstance(dtype, pd.ArrowDtype):
        return "int64[pyarrow]"
    is_masked = getattr(dtype, "na_value", None) is pd.NA
    return "Int64" if is_masked and getattr(dtype, "storage", None) != "python" else "int64"


class GroupBy(Reductions):
    """One call reduces all the groups. The labels are found once, and serve every call."""

    def __init__(self, obj: Any, grouping: Grouping, as_index: bool, chosen: Any = None) -> None:
        self._obj, self._grouping, self._as_index = obj, grouping, as_index
        if chosen is None and obj.ndim == 2 and grouping.key_columns:
            chosen = obj.loc[:, [name not in grouping.key_columns for name in obj.columns]]
        self._chosen = obj if chosen is None else chosen

    def __getitem__(self, columns: Any) -> GroupBy:
        if self._obj.ndim == 1 or self._chosen.ndim == 1:
            raise IndexError("a single column has no columns to select")
        return GroupBy(self._obj, self._grouping, self._as_index, self._obj[columns])

    def __getattr__(self, name: str) -> Any:
        is_column = (
            not name.startswith("_") and self._chosen.ndim == 2 and name in self._obj.columns
        )
        return self[name] if is_column else super().__getattr__(name)

    def _in_order(self) -> tuple[Any, Grouping]:
        """The rows and their labels as pandas takes them, for whatever their order decides."""
        labels, _, _, times = grouping = self._grouping
        if times is None or times.is_monotonic_increasing:
            return self._chosen, grouping
        order = times.array.argsort(kind="stable", na_position="first")
        return self._chosen.take(order), grouping._replace(labels=labels[order])

    def _delivered(self, result: Any) -> Any:
        if self._as_index:
            return result
        frame = as_frame(result)
        taken = [level for level, name in enumerate(frame.index.names) if name in frame.columns]
        if len(taken) == frame.index.nlevels:
            return frame.reset_index(drop=True)
        return (frame.droplevel(taken) if taken else frame).reset_index()

    def _reduce(self, name: str, options: dict[str, Any], **shared: Any) -> Any:
        return self._reduce_groups(name, options, self._grouping.index, **shared)

    def _reduce_groups(
        self,
        name: str,
        options: dict[str, Any],
        index: Any,
        *,
        skipna: bool = True,
        numeric_only: bool = False,
    ) -> Any:
        frame, place = frame_for(self._chosen, name, numeric_only), self._grouping.place
        found = mapped(frame, lambda own: reduce_rows(own, name, place, skipna, **options), index)
        return self._delivered(shaped_like(self._chosen, found))

    def var(self, ddof: float = 1, **shared: Any) -> Any:
        return super().var(ddof=ddof, **shared)

    def std(self, ddof: float = 1, **shared: Any) -> Any:
        return super().std(ddof=ddof, **shared)

    def count(self) -> Any:
        return self._reduce("count", {})

    def size(self) -> Any:
        labels, index = self._grouping[:2]
        name = getattr(self._chosen, "name", None) if self._chosen.ndim == 1 else None
        sizes = pd.Series(gr.count(labels, **self._grouping.place), index, name=name)
        sizes = sizes.astype(_size_dtype(self._chosen.dtype)) if self._chosen.ndim == 1 else sizes
        return sizes if self._as_index else self._delivered(sizes.rename("size"))

    def quantile(
        self, q: Any = 0.5, interpolation: str = "linear", numeric_only: bool = False
    ) -> Any:
        options, index = quantile_options(q, interpolation), self._grouping.index
        if np.ndim(q):
            fractions, repeated = options["q"], index.repeat(len(options["q"]))
            levels = [repeated.get_level_values(level) for level in range(index.nlevels)]
            index = pd.MultiIndex.from_arrays([*levels, np.tile(fractions, len(index))])
        return self._reduce_groups("quantile", options, index, numeric_only=numeric_only)

    def _find_label(self, name: str, skipna: bool, numeric_only: bool) -> Any:
        chosen, grouping = self._in_order()
        rows = chosen.index.to_flat_index()

        def function(block: Block) -> Any:
            found = find_rows(block, name, grouping.place, skipna)
            return pd.DataFrame({j: rows.take(column) for j, column in enumerate(found.T)})

        found = mapped(as_frame(chosen, numeric_only), function, grouping.index)
        return self._delivered(shaped_like(chosen, found))

    def idxmin(self, skipna: bool = True, numeric_only: bool = False) -> Any:
        return self._find_label("argmin", skipna, numeric_only)

    def idxmax(self, skipna: bool = True, numeric_only: bool = False) -> Any:
        return self._find_label("argmax", skipna, numeric_only)

    def _scan(self, name: str, numeric_only: bool, skipna: bool) -> Any:
        chosen, grouping = self._in_order()

        def function(block: Block) -> Block:
            found = scan_rows(block, name, grouping.place, skipna)
            return found._replace(missing=found.missing | (grouping.labels < 0)[:, None])

        return shaped_like(chosen, mapped(as_frame(chosen, numeric_only), function, chosen.index))

    def cumsum(self, numeric_only: bool = False, *, skipna: bool = True) -> Any:
        return self._scan("cumsum", numeric_only, skipna)

    def cumprod(self, numeric_only: bool = False, *, skipna: bool = True) -> Any:
        return self._scan("cumprod", numeric_only, skipna)

    def transform(self, func: Any, *arguments: Any, **options: Any) -> Any:
        """Gives each row its group's result, for a function's name."""
        observed = GroupBy(self._obj, self._grouping.observed(), True, self._chosen)
        found = getattr(observed, _checked(func, *SCANS))(*arguments, **options)
        if func in SCANS:
            return found
        if len(found) != len(observed._grouping.index):
            raise ValueError(f"transform needs one {func} for each group, not several")
        chosen, grouping = observed._in_order()
        columns = {
            j: column.array.take(grouping.labels, allow_fill=True)
            for j, (_, column) in enumerate(as_frame(found).items())
        }
        frame = pd.DataFrame(columns, chosen.index, copy=False)
        return (
            shaped_like(found, frame) if found.ndim == 1 else frame.set_axis(found.columns, axis=1)
        )

    def _aggregate(self, chosen: Any, func: Any, *arguments: Any, **options: Any) -> Any:
        indexed = GroupBy(self._obj, self._grouping, True, chosen)
        return getattr(indexed, _checked(func))(*arguments, **options)

    def _named(self, wanted: Any) -> Any:
        if hasattr(wanted, "aggfunc"):
            arguments, options = getattr(wanted, "args", ()), getattr(wanted, "kwargs", {})
            return self._aggregate(self._obj[wanted.column], wanted.aggfunc, *arguments, **options)
        if not isinstance(wanted, tuple) or len(wanted) != 2:
            raise TypeError(f"a named aggregation is a column and a function, not {wanted!r}")
        return self._aggregate(self._obj[wanted[0]], wanted[1])

    def agg(self, func: Any = None, *arguments: Any, **options: Any) -> Any:
        """Takes functions by name: one, a list, a dict for the columns, or named aggregations."""
        if not (func is None or isinstance(func, list | tuple | dict)):
            return getattr(self, _checked(func))(*arguments, **options)
        if not (options if func is None else func):
            raise TypeError("agg needs a function's name, or named aggregations")
        titles: Any = list(options)
        if func is None and self._chosen.ndim == 1:
            parts = [self._aggregate(self._chosen, name) for name in options.values()]
        elif func is None:
            parts = list(map(self._named, options.values()))
        elif self._chosen.ndim == 2:
            parts, titles = self._by_column(func, arguments, options)
        elif isinstance(func, dict):
            raise TypeError("a single column takes a list of names, or named aggregations")
        else:
            titles, names = map(list, zip(*map(_titled, func), strict=True))
            parts = [self._aggregate(self._chosen, name, *arguments, **options) for name in names]
        return self._delivered(pd.concat(parts, axis=1).set_axis(titles, axis=1))

    aggregate = agg

    def _by_column(
        self, func: Any, arguments: tuple[Any, ...], options: dict[str, Any]
    ) -> tuple[list[Any], Any]:
        is_table = isinstance(func, dict)
        frame = self._obj[list(func)] if is_table else self._chosen
        parts, rows, has_lists = [], [], False
        for label, column in frame.items():  # Labels may repeat.
            own = func[label] if is_table else func
            has_lists |= (is_list := isinstance(own, list | tuple))
            for title, name in map(_titled, own if is_list else [own]):
                parts.append(self._aggregate(column, name, *arguments, **options))
                rows.append((*(label if frame.columns.nlevels > 1 else [label]), title))
        if not has_lists:
            return parts, frame.columns
        return parts, pd.MultiIndex.from_tuples(rows, names=[*frame.columns.names, None])
