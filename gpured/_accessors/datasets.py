"""`.gr` on a DataArray or a Dataset."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np
import xarray as xr

import gpured as gr

from .arrays import SPREADS, is_present, moving, quietly, with_missing, without_warnings
from .dataset_groups import GroupBy, stand_in, with_keys_computed
from .offers import Offers
from .variables import (
    Reductions,
    dims_of,
    mapped,
    reduce_data,
    reduce_variable,
    scanned,
    without_scalars,
)


class Accessor(Reductions):
    """Exact reductions of a DataArray or a Dataset, with xarray's arguments and results."""

    def __init__(self, obj: Any) -> None:
        self._obj = obj

    def _reduce(self, name: str, dim: Any, keep_attrs: bool | None, **options: Any) -> Any:
        obj, dims = self._obj, dims_of(self._obj, dim, self._obj.dims)
        is_dataset = isinstance(obj, xr.Dataset)

        def function(variable: Any) -> Any:
            return reduce_variable(name, variable, dims, options, is_dataset)

        if name != "quantile":
            return mapped(obj, function, dims, keep_attrs)
        if not is_dataset:  # Some versions keep a quantile's attributes whatever they are told.
            sample = xr.DataArray([0.0], attrs={"kept": True})
            keep_attrs = bool(sample.quantile(0, keep_attrs=keep_attrs).attrs)
        return mapped(without_scalars(obj), function, dims, keep_attrs, {"quantile": options["q"]})

    def _scan(self, name: str, dim: Any, keep_attrs: bool | None, skipna: bool | None) -> Any:
        return scanned(self._obj, name, dims_of(self._obj, dim, self._obj.dims), keep_attrs, skipna)

    def _find(self, name: str, dim: Any, keep_attrs: bool | None, skipna: bool | None) -> Any:
        if dim is ... or isinstance(dim, list | tuple):
            raise NotImplementedError(f".gr.{name} takes one dimension, not {dim!r}")
        return self._reduce(name, dim, keep_attrs, skipna=skipna, fill_value=None)

    def argmin(
        self, dim: Any = None, *, keep_attrs: bool | None = None, skipna: bool | None = None
    ) -> Any:
        return self._find("argmin", dim, keep_attrs, skipna)

    def argmax(
        self, dim: Any = None, *, keep_attrs: bool | None = None, skipna: bool | None = None
    ) -> Any:
        return self._find("argmax", dim, keep_attrs, skipna)

    def groupby(self, group: Any = None, **groupers: Any) -> GroupBy:
        obj, group = with_keys_computed(self._obj, group)
        return GroupBy(obj, stand_in(obj, group, groupers).groupby(group, **groupers))

    def groupby_bins(self, group: Any, *arguments: Any, **options: Any) -> GroupBy:
        return GroupBy(
            self._obj, stand_in(self._obj, group).groupby_bins(group, *arguments, **options)
        )

    def resample(self, indexer: Any = None, **options: Any) -> GroupBy:
        grouped = stand_in(self._obj, indexer, options).resample(indexer, **options)
        return GroupBy(self._obj, grouped, is_resampled=True)

    def rolling(self, *arguments: Any, **options: Any) -> Rolling:
        return Rolling(self._obj, self._obj.rolling(*arguments, **options))

    def coarsen(self, *arguments: Any, **options: Any) -> Coarsen:
        return Coarsen(self._obj.coarsen(*arguments, **options))

    def weighted(self, weights: Any) -> Weighted:
        return Weighted(self._obj, self._obj.weighted(weights).weights)


class _Windows(Offers):
    """`options` are `skipna`, `ddof` for a spread, and in a coarsening, `min_count`."""

    def _reduce(self, name: str, keep_attrs: bool | None, options: dict[str, Any]) -> Any:
        raise NotImplementedError

    def sum(self, keep_attrs: bool | None = None, **options: Any) -> Any:
        return self._reduce("sum", keep_attrs, options)

    def mean(self, keep_attrs: bool | None = None, **options: Any) -> Any:
        return self._reduce("mean", keep_attrs, options)

    def median(self, keep_attrs: bool | None = None, **options: Any) -> Any:
        return self._reduce("median", keep_attrs, options)

    def var(self, keep_attrs: bool | None = None, **options: Any) -> Any:
        return self._reduce("var", keep_attrs, options)

    def std(self, keep_attrs: bool | None = None, **options: Any) -> Any:
        return self._reduce("std", keep_attrs, options)

    def min(self, keep_attrs: bool | None = None, **options: Any) -> Any:
        return self._reduce("min", keep_attrs, options)

    def max(self, keep_attrs: bool | None = None, **options: Any) -> Any:
        return self._reduce("max", keep_attrs, options)

    def count(self, keep_attrs: bool | None = None) -> Any:
        return self._reduce("count", keep_attrs, {})


class Rolling(_Windows):
    """Each window has the exact reduction of its own values."""

    def __init__(self, obj: Any, rolling: Any) -> None:
        if len(rolling.dim) != 1:
            raise NotImplementedError(f".gr.rolling runs along one dimension, not {rolling.dim}")
        self._obj, self._dim = obj, rolling.dim[0]
        self._window = rolling.window[0], rolling.min_periods, rolling.center[0]

    def _reduce(self, name: str, keep_attrs: bool | None, options: dict[str, Any]) -> Any:
        if options.pop("skipna", None) is False:
            raise NotImplementedError(
                ".gr.rolling always skips NaN; without min_periods, a window that has one gives NaN"
            )
        if unknown := options.keys() - {"ddof"} if name in SPREADS else options.keys():
            raise TypeError(f"a rolling {name} does not take {', '.join(sorted(unknown))}")

        def function(variable: Any) -> Any:
            if self._dim not in variable.dims:
                return variable
            axis = variable.get_axis_num(self._dim)
            if name == "count":  # The sum of ones, with NaN for whatever is missing.
                ones = np.where(variable.notnull().data, 1.0, np.nan)
                return xr.Variable(variable.dims, moving("sum", ones, axis, *self._window))
            if variable.dtype.kind not in "biuf":
                raise TypeError(f"a rolling {name} needs real numbers, not {variable.dtype}")
            values = moving(name, variable.data, axis, *self._window, **options)
            return xr.Variable(variable.dims, values)

        return mapped(self._obj, function, (), keep_attrs)


class Coarsen(_Windows):
    """Exact reductions of blocks. xarray coarsens the coordinates."""

    def __init__(self, coarsen: Any) -> None:
        self._coarsen = coarsen

    def _reduce(self, name: str, keep_attrs: bool | None, options: dict[str, Any]) -> Any:
        def function(data: Any, axis: Any) -> Any:
            return reduce_data(name, data, {"axis": tuple(axis)}, options)

        return self._coarsen.reduce(function, keep_attrs)

    def prod(self, keep_attrs: bool | None = None, **options: Any) -> Any:
        return self._reduce("prod", keep_attrs, options)


def _weighted_total(data: Any, weights: Any, axes: tuple[int, ...], skips: bool) -> Any:
    """`weights` have the shape of the data, or of its reduced axes."""

    def flat(array: Any) -> Any:
        own = axes if array.ndim == data.ndim else tuple(range(array.ndim))
        last = np.moveaxis(array, own, tuple(range(-len(own), 0)))
        length = math.prod(data.shape[axis] for axis in axes)
        return last.reshape(*last.shape[: last.ndim - len(own)], length)

    rows = flat(data)
    rows = rows.astype(np.int64) if rows.dtype == weights.dtype == bool else rows
    return gr.vecdot(rows, flat(weights), where=is_present(rows) if skips else True)


def _total_weight(data: Any, weights: Any, axes: tuple[int, ...]) -> Any:
    present = np.asarray(is_present(data)) if isinstance(data, np.ndarray) else is_present(data)
    total = _weighted_total(present, weights, axes, False)
    return with_missing(total, total == 0)


class Weighted(Offers):
    """Weights are frequencies. A slice whose weights sum to zero has NaN for a mean."""

    def __init__(self, obj: Any, weights: Any) -> None:
        self._obj, self._weights = xr.align(obj, weights, join="inner", copy=False)

    def _reduce(self, compute: Callable[..., Any], dim: Any, keep_attrs: bool | None) -> Any:
        weights = self._weights.variable
        own_coords = self._weights.coords.to_dataset().drop_vars(self._obj.coords, errors="ignore")
        sizes: dict[Hashable, int] = {**self._obj.sizes, **weights.sizes}
        whole = xr.Variable(list(sizes), np.broadcast_to(False, list(sizes.values())))
        dims = dims_of(whole, dim, sizes)

        def function(variable: Any) -> Any:
            full = variable.set_dims({**variable.sizes, **weights.sizes})
            own = {dim: n for dim, n in full.sizes.items() if dim in dims}
            shape = own if own and {*weights.dims} <= {*own} else dict(full.sizes)
            lazily = weights.chunk() if variable.chunks and shape is not own else weights
            spread = lazily.set_dims(shape).transpose(*shape).data
            with quietly():
                values = compute(full.data, spread, full.get_axis_num(list(own)))
            return xr.Variable([dim for dim in full.dims if dim not in own], values)

        kept = {k: v.variable for k, v in own_coords.coords.items() if not {*v.dims} & {*dims}}
        return mapped(self._obj, function, dims, keep_attrs, kept)

    def _moment(self, name: str, dim: Any, skipna: bool | None, keep_attrs: bool | None) -> Any:
        if self._weights.dtype == bool:  # xarray divides by their count, an int64.
            counts = Weighted(self._obj, self._weights.astype(np.int64))
            return counts._moment(name, dim, skipna, keep_attrs)

        def compute(data: Any, weights: Any, axes: tuple[int, ...]) -> Any:
            values = without_warnings(name, data, True, axes, weights=weights)
            if skipna is not False or data.dtype.kind not in "fc":
                return values
            return with_missing(values, ~gr.all(is_present(data), axes))

        return self._reduce(compute, dim, keep_attrs)

    def mean(
        self, dim: Any = None, *, skipna: bool | None = None, keep_attrs: bool | None = None
    ) -> Any:
        return self._moment("mean", dim, skipna, keep_attrs)

    def var(
        self, dim: Any = None, *, skipna: bool | None = None, keep_attrs: bool | None = None
    ) -> Any:
        return self._moment("var", dim, skipna, keep_attrs)

    def std(
        self, dim: Any = None, *, skipna: bool | None = None, keep_attrs: bool | None = None
    ) -> Any:
        return self._moment("std", dim, skipna, keep_attrs)

    def sum(
        self, dim: Any = None, *, skipna: bool | None = None, keep_attrs: bool | None = None
    ) -> Any:
        def compute(data: Any, weights: Any, axes: tuple[int, ...]) -> Any:
            return _weighted_total(
                data, weights, axes, skipna is not False and data.dtype.kind in "fc"
            )

        return self._reduce(compute, dim, keep_attrs)

    def sum_of_weights(self, dim: Any = None, *, keep_attrs: bool | None = None) -> Any:
        return self._reduce(_total_weight, dim, keep_attrs)

    def sum_of_squares(
        self, dim: Any = None, *, skipna: bool | None = None, keep_attrs: bool | None = None
    ) -> Any:
        """The variance times the sum of the weights, each rounded before the product is."""
        variance = self.var(dim, skipna=skipna, keep_attrs=keep_attrs)
        weight = self.sum_of_weights(dim)
        product = variance * weight
        product = product if skipna is False else product.where(weight.notnull(), 0)
        return product.assign_attrs(variance.attrs)
