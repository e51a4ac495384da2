"""What `.gr.groupby` and `.gr.resample` give for a DataArray or a Dataset."""

from __future__ import annotations

import functools
import importlib.util
import math
from collections.abc import Hashable, Iterator
from typing import Any

import numpy as np
import xarray as xr

import gpured as gr

from .arrays import SPREADS, counted, with_missing
from .variables import (
    Dims,
    Reductions,
    coordinates_of,
    dims_of,
    is_numeric,
    mapped,
    reduce_data,
    reduce_variable,
    scanned,
    without_scalars,
)


def _names_in(given: Any) -> Iterator[Any]:
    if isinstance(given, str):
        yield from (given, given.partition(".")[0])
    elif isinstance(given, list | tuple | dict):
        for each in given:
            yield from _names_in(each)


def with_keys_computed(obj: Any, group: Any) -> tuple[Any, Any]:
    """Only a key's values can tell the groups, where no grouper names them."""
    if isinstance(group, xr.DataArray):
        return obj, group.compute()
    names = () if isinstance(group, dict) else _names_in(group)
    for name in dict.fromkeys(names):
        if name in obj.coords and obj[name].chunks:
            obj = obj.assign_coords({name: obj[name].variable.compute()})
        elif name in getattr(obj, "data_vars", ()) and obj[name].chunks:
            obj = obj.assign({name: obj[name].variable.compute()})
    return obj, group


def stand_in(obj: Any, *keys: Any) -> Any:
    """The object with no data but its keys. xarray would copy the rest to stack dimensions."""
    if isinstance(obj, xr.DataArray):
        return obj.copy(deep=False, data=np.broadcast_to(False, obj.shape))
    named = set(_names_in(keys))
    return obj.copy(
        data={
            name: array.data
            if name in named or not isinstance(name, str)
            else np.broadcast_to(False, array.shape)
            for name, array in obj.data_vars.items()
        }
    )


def _is_by_flox(options: dict[str, Any]) -> bool:
    """xarray's results differ in small ways when flox makes them."""
    is_able = xr.get_options()["use_flox"] and options.get("method", "linear") == "linear"
    return is_able and importlib.util.find_spec("flox") is not None


@functools.cache
def _flox_scans() -> bool:
    """Whether xarray, while it may use flox, moves the dimension of a running sum to the end."""
    sample = xr.DataArray([[0.0]], {"key": ("a", [0])}, ("a", "b"))
    return bool(sample.groupby("key").cumsum().dims[0] == "b")


class GroupBy(Reductions):
    """One call reduces all the groups of a variable. The labels are found once."""

    def __init__(self, obj: Any, grouped: Any, *, is_resampled: bool = False) -> None:
        self._obj, groupers = obj, grouped.groupers
        self._names = tuple(each.codes.dims[0] if is_resampled else each.name for each in groupers)
        self._shape = tuple(len(each.full_index) for each in groupers)
        self._coords: dict[Hashable, Any] = {}
        for name, each in zip(self._names, groupers, strict=True):
            self._coords |= coordinates_of(name, each.full_index, each.codes.attrs)
        codes = [each.codes.variable for each in groupers]
        self._labels = codes[0]
        for own, count in zip(codes[1:], self._shape[1:], strict=True):
            self._labels = (self._labels * count + own).where((self._labels >= 0) & (own >= 0), -1)

    @functools.cached_property
    def _empty_groups(self) -> Any:
        """None if there are known to be none."""
        labels = self._labels.data
        is_empty = gr.count(labels, by=labels, num_groups=math.prod(self._shape)) == 0
        return is_empty if self._labels.chunks or is_empty.any() else None

    def _reduce_variable(
        self, name: str, variable: Any, dims: Dims, options: dict[str, Any]
    ) -> Any:
        lacking = {dim: n for dim, n in self._labels.sizes.items() if dim not in variable.dims}
        variable = variable.set_dims({**lacking, **variable.sizes}) if lacking else variable
        own = {dim: n for dim, n in variable.sizes.items() if dim in dims}
        axes = variable.get_axis_num(list(own))
        labels = self._labels.set_dims(own).transpose(*own).data
        place = {"axis": axes, "by": labels, "num_groups": math.prod(self._shape)}
        has_empties, by_flox = self._empty_groups is not None, _is_by_flox(options)
        fewest = options.get("min_count") if by_flox else None
        values = reduce_data(
            name, variable.data, place, options | {"min_count": None} if fewest else options
        )
        if fewest:  # flox counts even where nothing is skipped.
            values = with_missing(values, counted(variable.data, **place) < fewest)
        kept = [dim for dim in variable.dims if dim not in own]
        before = ["quantile"] * np.ndim(options.get("q", 0)) + kept[: axes[0]]
        after = kept[axes[0] :]
        if has_empties:
            if values.dtype.kind in "iu" and values.dtype.itemsize <= 2 and not by_flox:
                values = values.astype(np.float32)
            is_empty = self._empty_groups.reshape(-1, *[1] * len(after))
            values = with_missing(values, values == 0 if name == "count" and by_flox else is_empty)
        shape = (*values.shape[: len(before)], *self._shape, *values.shape[len(before) + 1 :])
        result = xr.Variable((*before, *self._names, *after), values.reshape(shape))
        return result.transpose(*self._order(result.dims, by_flox))

    def _for_each_group(self, variable: Any, options: dict[str, Any]) -> Any:
        """Repeats a result that the groups have no part in. Only flox gives it to empty ones."""
        sizes = dict(zip(self._names, self._shape, strict=True))
        if _is_by_flox(options):
            fractions = {"quantile": len(options["q"])} if np.ndim(options.get("q", 0)) else {}
            return variable.set_dims({**sizes, **fractions, **variable.sizes})
        variable = variable.set_dims({**sizes, **variable.sizes})
        if self._empty_groups is not None:
            variable = variable.where(
                ~xr.Variable(self._names, self._empty_groups.reshape(self._shape))
            )
        return variable.transpose(*self._order(variable.dims, False))

    def _order(self, dims: Dims, by_flox: bool) -> list[Hashable]:
        """In an array, the groups of one dimension take its place."""
        others = [dim for dim in dims if dim not in self._names]
        is_one = len(self._names) == 1
        if isinstance(self._obj, xr.Dataset):
            are_first = is_one and (self._labels.ndim == 1 or not by_flox)
            order = [*self._names, *others] if are_first else [*others, *self._names]
            return sorted(order, key=lambda dim: by_flox and dim == "quantile")
        places = {dim: place for place, dim in enumerate(self._obj.dims)}
        last = len(places)
        is_along = (is_one or by_flox) and self._labels.ndim == 1
        places |= dict.fromkeys(self._names, places[self._labels.dims[0]] if is_along else last)
        places["quantile"] = last + 1 if is_one or by_flox else last
        return sorted([*others, *self._names], key=places.__getitem__)

    def _reduce(self, name: str, dim: Any, keep_attrs: bool | None, **options: Any) -> Any:
        dims = dims_of(self._obj, dim, self._labels.dims)
        if not {*self._labels.dims} <= {*dims}:
            raise NotImplementedError(
                f".gr reduces groups over all of {self._labels.dims}; for {dims}, drop groupby"
            )
        by_flox = _is_by_flox(options)

        def function(variable: Any) -> Any:
            is_dropped = isinstance(self._obj, xr.Dataset) and not is_numeric(name, variable)
            if {*variable.dims} & {*self._labels.dims}:
                return None if is_dropped else self._reduce_variable(name, variable, dims, options)
            if by_flox and is_dropped:
                return None
            is_kept = by_flox and not variable.dims and name not in ("count", *SPREADS)
            found = variable if is_kept else reduce_variable(name, variable, dims, options, True)
            return None if found is None else self._for_each_group(found, options)

        fractions: dict[Hashable, Any] = {"quantile": options["q"]} if "q" in options else {}
        obj = without_scalars(self._obj) if fractions and not by_flox else self._obj
        if isinstance(obj, xr.Dataset):
            obj = obj.drop_vars([key for key in self._names if key in obj.data_vars])
        return mapped(obj, function, dims, keep_attrs, {**self._coords, **fractions})

    def _scan(self, name: str, dim: Any, keep_attrs: bool | None, skipna: bool | None) -> Any:
        dims = dims_of(self._obj, dim, self._labels.dims)
        if dims != self._labels.dims or len(dims) > 1:
            raise NotImplementedError(f".gr.{name} runs along the one dimension of its groups")
        groups = {"by": self._labels.data, "num_groups": math.prod(self._shape)}
        found = scanned(self._obj, name, dims, keep_attrs, skipna, **groups)
        if name == "cumsum" and _is_by_flox({}) and _flox_scans():
            found = found.transpose(..., *dims)
        is_grouped = self._labels >= 0
        return found if not is_grouped.chunks and is_grouped.all() else found.where(is_grouped)
