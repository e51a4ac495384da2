"""Reductions of bare arrays by name, with the rules that pandas and xarray share."""

from __future__ import annotations

import contextlib
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np

import gpured as gr

TOTALS, EXTREMES, SPREADS = ("sum", "prod"), ("min", "max"), ("var", "std")
POSITIONS, SCANS, SHAPES = ("argmin", "argmax"), ("cumsum", "cumprod"), ("skew", "kurtosis")
_WARNING = ("mean", "median", "quantile", *SPREADS)


@contextlib.contextmanager
def quietly() -> Iterator[None]:
    """Neither library warns of a group or a window that has no values."""
    with warnings.catch_warnings(), np.errstate(invalid="ignore", divide="ignore"):
        warnings.filterwarnings("ignore", "Mean of em|Moments of|All-NaN|Degrees of|Weights sum")
        yield


def missing_value(dtype: np.dtype[Any]) -> Any:
    """NaN or NaT, or zero for a dtype that has neither."""
    if dtype.kind in "mM":
        return np.array("NaT", dtype)[()]
    return np.nan if dtype.kind in "fc" else 0


def is_present(data: Any) -> Any:
    """Lazy where the data allows, so that no mask is stored."""
    if data.dtype.kind in "biu":
        return np.broadcast_to(True, data.shape) if type(data) is np.ndarray else data == data
    values = gr.lazy(data) if type(data) is np.ndarray and data.dtype.kind == "f" else data
    return values == values


def counted(data: Any, **place: Any) -> Any:
    """The elements that are neither NaN nor NaT."""
    return gr.count_nonzero(is_present(data), **place)


def reduced(name: str, data: Any, *arguments: Any, skipna: bool, **options: Any) -> Any:
    """An empty group has a missing value where its dtype has one, and position -1."""
    if not isinstance(skipna, int | np.bool_):
        raise ValueError(f"skipna must be True or False, not {skipna!r}")
    may_be_empty = "by" in options or "where" in options or data.dtype.kind in "fmM"
    if name in SHAPES:
        options |= {"bias": False, "nan_policy": "omit" if skipna else "propagate"}
    elif name in POSITIONS:
        options.setdefault("fill_value", -1)
    elif name in EXTREMES and may_be_empty:
        options["fill_value"] = missing_value(data.dtype)
    elif name == "quantile" and data.dtype.kind in "biu" and keeps_elements(options["method"]):
        options["fill_value"] = 0
    skips = bool(skipna) and name not in SHAPES and data.dtype.kind in "fcmM"
    return without_warnings(name, data, skips, *arguments, **options)


def _masked(block: Any, hides_nan: bool) -> Any:
    return np.ma.MaskedArray(block, np.isnan(block) if hides_nan else np.ma.nomask)


def without_warnings(name: str, data: Any, skips: bool, *arguments: Any, **options: Any) -> Any:
    """A Dask array is computed out of any filter's reach, but masked slices never warn."""
    if hasattr(data, "map_blocks") and name in _WARNING and "fill_value" not in options:
        masked = data.map_blocks(_masked, skips, meta=_masked(np.empty(0, data.dtype), False))
        is_weighted_mean = name == "mean" and "weights" in options
        found = getattr(gr, "nan" * is_weighted_mean + name)(masked, *arguments, **options)
        return found.map_blocks(np.ma.filled, np.nan, meta=np.empty(0, found.dtype))
    with quietly():
        return getattr(gr, "nan" * skips + name)(data, *arguments, **options)


def keeps_elements(method: str) -> bool:
    """Whether a quantile is always one of the elements."""
    return method in ("lower", "higher", "nearest", "inverted_cdf", "closest_observation")


def with_missing(values: Any, is_missing: Any) -> Any:
    """Integers become floats to make room."""
    if values.dtype.kind in "biu":
        values = values.astype(np.float64)
    return np.where(is_missing, np.array(missing_value(values.dtype), values.dtype), values)


def moving(
    name: str, data: Any, axis: int, window: int, fewest: int, centred: bool, **options: Any
) -> Any:
    """NaN for a window with under `fewest` values, or with none. It may be longer than the axis."""
    data = data if data.dtype.kind == "f" else data.astype(np.float64)
    ahead = min((window - 1) // 2, data.shape[axis]) if centred else 0
    behind = min(window - 1 - ((window - 1) // 2 if centred else 0), data.shape[axis])
    if ahead:
        widths = [(0, ahead * (each == axis)) for each in range(data.ndim)]
        data = np.pad(data, widths, constant_values=np.nan)
    span, after = min(behind + 1 + ahead, data.shape[axis]), (slice(None),) * axis
    if not data.size or fewest > span:
        return np.full_like(data, np.nan)[(*after, slice(ahead, None))]
    with quietly():
        values = getattr(gr, f"move_{name}")(data, span, max(fewest, 1), axis, **options)
    return values[(*after, slice(ahead, None))]
