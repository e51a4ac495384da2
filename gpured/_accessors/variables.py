"""Reductions of xarray's variables, and the objects that hold the results."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

import gpured as gr

from .arrays import EXTREMES, SPREADS, counted, reduced, with_missing
from .offers import Offers

Dims = tuple[Hashable, ...]
_OWN = "<this array>"


def dims_of(obj: Any, dim: Any, default: Iterable[Hashable]) -> Dims:
    if dim is None or dim is ...:
        return tuple(default if dim is None else obj.dims)
    is_one = (
        isinstance(dim, str)
        or not isinstance(dim, Iterable)
        or (isinstance(dim, tuple) and dim in obj.dims)
    )
    dims = (dim,) if is_one else tuple(dim)
    if unknown := [each for each in dims if each not in obj.dims]:
        raise ValueError(
            f"Dimensions {tuple(unknown)} not found in data dimensions {tuple(obj.dims)}"
        )
    return dims


def keeps_attrs(keep_attrs: bool | None) -> bool:
    """Asks xarray, whose default has changed over time."""
    if keep_attrs is not None:
        return keep_attrs
    return bool(xr.Variable((), 0, {"kept": True}).reduce(np.asarray).attrs)


def is_numeric(name: str, variable: Any) -> bool:
    """Whether a Dataset keeps a variable that this function would reduce."""
    if not isinstance(variable.dtype, np.dtype):
        return False
    kinds = "biufcmM" if name in ("mean", "median", "quantile") else "biufcm"
    return name == "count" or name in EXTREMES or variable.dtype.kind in kinds


def reduce_data(name: str, data: Any, place: dict[str, Any], options: dict[str, Any]) -> Any:
    """`place` has the keywords that say which elements go together."""
    if name == "count":
        if data.dtype.kind in "biufcmM":
            return counted(data, **place)
        return gr.count_nonzero(xr.Variable(range(data.ndim), data).notnull().data, **place)
    options = dict(options)
    skipna, fewest = options.pop("skipna", None), options.pop("min_count", None)
    skips = data.dtype.kind in "fc" or (name == "mean" and data.dtype.kind in "mM")
    skips = skips if skipna is None else skipna
    arguments = [options.pop("q")] if "q" in options else []
    values = reduced(name, data, *arguments, skipna=skips, **place, **options)
    if not (fewest and skips):
        return values
    return with_missing(values, counted(data, **place) < fewest)


def reduce_variable(
    name: str, variable: Any, dims: Dims, options: dict[str, Any], is_in_dataset: bool
) -> Any:
    """Most functions leave an array as it is if it has none of `dims`."""
    axes = tuple(axis for axis, own in enumerate(variable.dims) if own in dims)
    is_number = not variable.dims and variable.dtype.kind in "biufc"
    is_ranked = name == "quantile" and not (is_in_dataset and variable.dims)
    if not (axes or is_number or is_ranked or name in ("count", *SPREADS)):
        return variable
    if is_in_dataset and not is_numeric(name, variable):
        return None
    kept = ["quantile"] * np.ndim(options.get("q", 0)) + [d for d in variable.dims if d not in dims]
    axis = axes[0] if len(axes) == 1 else None if len(axes) == variable.ndim else axes
    return xr.Variable(kept, reduce_data(name, variable.data, {"axis": axis}, options))


def mapped(
    obj: Any,
    function: Callable[[Any], Any],
    gone: Dims,
    keep_attrs: bool | None,
    new_coords: dict[Hashable, Any] | None = None,
) -> Any:
    """`function` gives each variable's result, or None to drop it from a Dataset."""
    is_array, keeps = isinstance(obj, xr.DataArray), keeps_attrs(keep_attrs)
    dataset = obj.to_dataset(name=_OWN) if is_array else obj
    results = {}
    for name, array in dataset.data_vars.items():
        if (result := function(array.variable)) is not None:
            results[name] = result.copy(deep=False)
            results[name].attrs = dict(array.attrs) if keeps else {}
    stale = [name for name, each in dataset.coords.items() if {*each.dims} & {*gone}]
    stale += [name for name in new_coords or () if name in dataset.coords and name not in stale]
    kept = dataset.drop_vars([*dataset.data_vars, *stale])
    for name, own in (new_coords or {}).items():
        kept = kept.assign_coords(own if isinstance(own, xr.Coordinates) else {name: own})
    result = kept.assign(results)
    if is_array:
        return result[_OWN].rename(obj.name) if obj.name is not None else _unnamed(result[_OWN])
    result.attrs = dict(obj.attrs) if keeps else {}
    return result


def _unnamed(array: Any) -> Any:
    array.name = None
    return array


def without_scalars(obj: Any) -> Any:
    """xarray's quantiles drop such coordinates."""
    return obj.drop_vars([name for name, each in obj.coords.items() if not each.dims])


def coordinates_of(name: Hashable, index: Any, attrs: Any) -> dict[Hashable, Any]:
    if isinstance(index, pd.RangeIndex):  # The groups are the positions along a bare dimension.
        return {}
    if isinstance(index, pd.MultiIndex):
        return {name: xr.Coordinates.from_pandas_multiindex(index, name)}
    return {name: xr.Variable((name,), index, dict(attrs))}


class Reductions(Offers):
    """The reductions of whole objects and of their groups, with xarray's arguments."""

    def _reduce(self, name: str, dim: Any, keep_attrs: bool | None, **options: Any) -> Any:
        raise NotImplementedError

    def sum(
        self,
        dim: Any = None,
        *,
        skipna: bool | None = None,
        min_count: int | None = None,
        keep_attrs: bool | None = None,
    ) -> Any:
        return self._reduce("sum", dim, keep_attrs, skipna=skipna, min_count=min_count)

    def prod(
        self,
        dim: Any = None,
        *,
        skipna: bool | None = None,
        min_count: int | None = None,
        keep_attrs: bool | None = None,
    ) -> Any:
        return self._reduce("prod", dim, keep_attrs, skipna=skipna, min_count=min_count)

    def mean(
        self, dim: Any = None, *, skipna: bool | None = None, keep_attrs: bool | None = None
    ) -> Any:
        return self._reduce("mean", dim, keep_attrs, skipna=skipna)

    def median(
        self, dim: Any = None, *, skipna: bool | None = None, keep_attrs: bool | None = None
    ) -> Any:
        return self._reduce("median", dim, keep_attrs, skipna=skipna)

    def min(
        self, dim: Any = None, *, skipna: bool | None = None, keep_attrs: bool | None = None
    ) -> Any:
        return self._reduce("min", dim, keep_attrs, skipna=skipna)

    def max(
        self, dim: Any = None, *, skipna: bool | None = None, keep_attrs: bool | None = None
    ) -> Any:
        return self._reduce("max", dim, keep_attrs, skipna=skipna)

    def var(
        self,
        dim: Any = None,
        *,
        skipna: bool | None = None,
        ddof: float = 0,
        keep_attrs: bool | None = None,
    ) -> Any:
        return self._reduce("var", dim, keep_attrs, skipna=skipna, ddof=ddof)

    def std(
        self,
        dim: Any = None,
        *,
        skipna: bool | None = None,
        ddof: float = 0,
        keep_attrs: bool | None = None,
    ) -> Any:
        return self._reduce("std", dim, keep_attrs, skipna=skipna, ddof=ddof)

    def count(self, dim: Any = None, *, keep_attrs: bool | None = None) -> Any:
        return self._reduce("count", dim, keep_attrs)

    def quantile(
        self,
        q: Any,
        dim: Any = None,
        *,
        method: str = "linear",
        keep_attrs: bool | None = None,
        skipna: bool | None = None,
    ) -> Any:
        fractions = np.asarray(q, np.float64)
        return self._reduce("quantile", dim, keep_attrs, q=fractions, method=method, skipna=skipna)

    def cumsum(
        self, dim: Any = None, *, skipna: bool | None = None, keep_attrs: bool | None = None
    ) -> Any:
        return self._scan("cumsum", dim, keep_attrs, skipna)

    def cumprod(
        self, dim: Any = None, *, skipna: bool | None = None, keep_attrs: bool | None = None
    ) -> Any:
        return self._scan("cumprod", dim, keep_attrs, skipna)

    def _scan(self, name: str, dim: Any, keep_attrs: bool | None, skipna: bool | None) -> Any:
        raise NotImplementedError


def scanned(
    obj: Any, name: str, dims: Dims, keep_attrs: bool | None, skipna: bool | None, **groups: Any
) -> Any:
    def function(variable: Any) -> Any:
        own = [dim for dim in variable.dims if dim in dims]
        if not own:  # Groups each have a copy, which are then joined.
            return (
                variable.set_dims({dims[0]: obj.sizes[dims[0]], **variable.sizes})
                if groups
                else variable
            )
        if isinstance(obj, xr.Dataset) and not is_numeric(name, variable):
            return None
        if len(own) > 1:
            raise NotImplementedError(f".gr.{name} runs along one dimension, not {tuple(own)}")
        place = {"axis": variable.get_axis_num(own[0]), **groups}
        return xr.Variable(
            variable.dims, reduce_data(name, variable.data, place, {"skipna": skipna})
        )

    return mapped(obj, function, (), keep_attrs)
