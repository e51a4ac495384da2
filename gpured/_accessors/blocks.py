"""A frame's columns as arrays, their reductions, and the frames that hold the results."""

from __future__ import annotations

import copy
import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import gpured as gr

from .arrays import (
    EXTREMES,
    SPREADS,
    TOTALS,
    counted,
    keeps_elements,
    missing_value,
    reduced,
    with_missing,
)

_MASKED = {"b": pd.arrays.BooleanArray, "f": pd.arrays.FloatingArray}
_EXACT_IN_FLOAT64 = 2**53
_FLOAT64 = np.dtype(np.float64)
_LONG_COLUMN = 1 << 16
_FEWEST = {"skew": 3, "kurtosis": 4}


class Block(NamedTuple):
    """Columns of one dtype, side by side."""

    values: Any
    dtype: Any  # pandas'
    missing: Any = None  # where values cannot show it themselves

    @property
    def is_nullable(self) -> bool:
        return not isinstance(self.dtype, np.dtype | pd.DatetimeTZDtype)

    @property
    def where(self) -> dict[str, Any]:
        return {} if self.missing is None else {"where": ~self.missing}

    def is_missing(self) -> Any:
        own = np.broadcast_to(False, self.values.shape) if self.missing is None else self.missing
        return own | pd.isna(self.values) if self.values.dtype.kind in "fcmM" else own


def _plain_dtype(dtype: Any) -> Any:
    return dtype if isinstance(dtype, np.dtype) else getattr(dtype, "numpy_dtype", np.dtype(object))


def _column_block(name: Any, column: Any) -> Block:
    dtype = column.dtype
    if isinstance(dtype, pd.DatetimeTZDtype):
        return Block(column.dt.tz_convert(None).to_numpy()[:, None], dtype)
    plain = _plain_dtype(dtype)
    if plain.kind not in "biufcmM":
        hint = "" if pd.api.types.is_numeric_dtype(dtype) else ", as numeric_only=True does"
        raise TypeError(
            f"column {name!r} holds {dtype}, which .gr cannot reduce; convert it, or select the "
            f"others{hint}"
        )
    if plain is dtype:
        return Block(column.to_numpy()[:, None], dtype)
    missing = column.isna().to_numpy()
    if plain.kind in "mM":  # pandas cannot fill the gaps in Arrow's days or zoned times.
        values = column.array.__arrow_array__().to_numpy().astype(plain, copy=False)
    else:
        values = column.to_numpy(plain, na_value=plain.type(0))
    return Block(values[:, None], dtype, missing[:, None] if missing.any() else None)


def _is_one_array(frame: Any) -> bool:
    return np.may_share_memory(frame.iloc[:1].to_numpy(), frame.iloc[:, 0].to_numpy())


def blocks_of(frame: Any) -> list[Block]:
    """One for all the columns if NumPy can hold them together, and otherwise one for each. Long
    columns are not copied to that end."""
    dtypes = set(frame.dtypes)
    is_plain = len(dtypes) == 1 and isinstance(dtype := dtypes.pop(), np.dtype)
    if is_plain and dtype.kind in "biufcmM" and (len(frame) < _LONG_COLUMN or _is_one_array(frame)):
        return [Block(frame.to_numpy(), dtype)]
    return [_column_block(name, column) for name, column in frame.items()]


def labelled(result: Any, source: Any, index: Any, columns: Any) -> Any:
    """Gives a new frame its axes, and the attributes of its source."""
    result.index, result.columns, result.attrs = index, columns, copy.deepcopy(source.attrs)
    return result


def _presence_in(column: Any) -> Any:
    if _plain_dtype(column.dtype).kind in "biufmM":
        return column
    marks = pd.Series(np.where(column.isna(), np.float32("nan"), np.float32(0)), column.index)
    return marks.astype("float[pyarrow]") if isinstance(column.dtype, pd.ArrowDtype) else marks


def presence_of(frame: Any) -> Any:
    """A frame that is missing where this one is, and has only dtypes that blocks take."""
    if all(_plain_dtype(dtype).kind in "biufmM" for dtype in set(frame.dtypes)):
        return frame
    columns = [_presence_in(column) for _, column in frame.items()]
    return labelled(pd.concat(columns, axis=1), frame, frame.index, frame.columns)


def numbers_of(frame: Any) -> Any:
    keep = [pd.api.types.is_numeric_dtype(dtype) for dtype in frame.dtypes]
    return frame if all(keep) else frame.loc[:, keep]


def as_dtype(block: Block, dtype: np.dtype[Any]) -> Any:
    """Refuses to change any integer."""
    values = block.values
    if (
        values.dtype.kind in "iu"
        and dtype.kind not in "iu"
        and values.itemsize == 8
        and values.size
    ):
        largest = max(int(gr.max(values)), -int(gr.min(values)))
        if largest > _EXACT_IN_FLOAT64 and (values.astype(dtype).astype(object) != values).any():
            raise TypeError(
                f"{values.dtype} values would lose digits in {dtype}; take such columns apart, or "
                "convert them first"
            )
    return values.astype(dtype, copy=False)


def as_one_block(frame: Any) -> Block:
    blocks = blocks_of(frame)
    if len(blocks) <= 1:
        return blocks[0] if blocks else Block(np.empty(frame.shape), np.dtype(np.float64))
    kinds = {block.values.dtype.kind for block in blocks}
    if kinds & set("mM") and len({str(block.dtype).split(",")[-1] for block in blocks}) > 1:
        raise TypeError("these columns' dates or durations have different dtypes; select one kind")
    dtype = np.result_type(*(block.values.dtype for block in blocks))
    values = np.concatenate([as_dtype(block, dtype) for block in blocks], axis=1)
    model = next((block for block in blocks if block.is_nullable), blocks[0])
    if all(block.missing is None for block in blocks):
        return Block(values, model.dtype)
    return Block(values, model.dtype, np.hstack([block.is_missing() for block in blocks]))


def _array_of(block: Block, column: int) -> Any:
    values, dtype = np.ascontiguousarray(block.values[:, column]), block.dtype
    missing = np.array(block.is_missing()[:, column])
    if isinstance(dtype, pd.DatetimeTZDtype):
        return pd.DatetimeIndex(values).tz_localize("UTC").tz_convert(dtype.tz).array
    if isinstance(dtype, pd.ArrowDtype):
        import pyarrow

        array = pyarrow.array(values, mask=missing)
        if values.dtype.kind == "M" and (zone := getattr(dtype.pyarrow_dtype, "tz", None)):
            array = array.cast(pyarrow.timestamp(array.type.unit, zone))
        elif values.dtype == dtype.numpy_dtype:
            array = array.cast(dtype.pyarrow_dtype)
        return pd.arrays.ArrowExtensionArray(array)
    return _MASKED.get(values.dtype.kind, pd.arrays.IntegerArray)(values, missing)


def frame_of(block: Block) -> Any:
    """In the family of the block's dtype: NumPy's, nullable, Arrow's or zoned."""
    values = block.values
    if block.is_nullable or (values.dtype.kind == "M" and not isinstance(block.dtype, np.dtype)):
        return pd.DataFrame({j: _array_of(block, j) for j in range(values.shape[1])}, copy=False)
    if block.missing is None or not block.missing.any():
        return pd.DataFrame(values, copy=False)
    if values.dtype.kind not in "biu":
        return pd.DataFrame(with_missing(values, block.missing), copy=False)
    # Only the columns that have gaps change their dtype.
    filled = np.where(block.missing, np.nan, values.astype(np.float64))
    has_gaps = block.missing.any(axis=0)
    return pd.DataFrame({j: (filled if gaps else values)[:, j] for j, gaps in enumerate(has_gaps)})


def mapped(frame: Any, function: Callable[[Block], Any], index: Any) -> Any:
    """`function` gives a block or a frame, with a row for each of `index`."""
    parts = [function(block) for block in blocks_of(frame)]
    frames = [frame_of(part) if isinstance(part, Block) else part for part in parts]
    if not frames:
        return pd.DataFrame(index=index, columns=frame.columns)
    result = frames[0] if len(frames) == 1 else pd.concat(frames, axis=1)
    return labelled(result, frame, index, frame.columns)


def count_rows(block: Block, place: dict[str, Any]) -> Any:
    return counted(block.values, **block.where, **place)


def reduce_rows(
    block: Block, name: str, place: dict[str, Any], skipna: bool = True, **options: Any
) -> Block:
    """`place` has the keywords that say which rows go together. Each result is a row."""
    if name == "count":
        is_plain = "by" not in place or not block.is_nullable
        return Block(count_rows(block, place), np.dtype(np.int64) if is_plain else block.dtype)
    fewest, kind = max(options.pop("min_count", 0), _FEWEST.get(name, 0)), block.values.dtype.kind
    arguments = [options.pop("q")] if "q" in options else []
    if arguments and kind == "f":
        # Groups of NumPy's floats have float64 quantiles, and all others keep their dtype.
        dtype = _FLOAT64 if "by" in place and not block.is_nullable else block.values.dtype
        shape = len(arguments[0]), place.get("num_groups", 1), block.values.shape[1]
        options["out"] = np.empty(shape, dtype)
    if name in EXTREMES and not block.values.size:
        options["fill_value"] = missing_value(block.values.dtype)
    if name == "mean" and _has_wide_means(block, place):
        options["out"] = np.empty((place["num_groups"], block.values.shape[1]))
    values = reduced(
        name, block.values, *arguments, skipna=skipna, **block.where, **place, **options
    )
    gives_elements = name in EXTREMES or keeps_elements(options.get("method", ""))
    if name in SPREADS and options["ddof"] > 1:
        fewest = int(options["ddof"]) + 1
    elif gives_elements and kind in "biu":
        fewest = max(fewest, 1)
    missing = count_rows(block, place) < fewest if fewest > 0 else None
    if not skipna and block.missing is not None:
        has_gaps = gr.any(block.missing, **place)
        missing = has_gaps if missing is None else missing | has_gaps
    if name in TOTALS and "by" in place:
        values = _narrowed(values, block.values.dtype)
    if arguments:  # The quantiles of each group go together.
        missing = None if missing is None else np.repeat(missing, len(values), axis=0)
        values = np.swapaxes(values, 0, 1).reshape(-1, values.shape[-1])
        if "by" in place and not block.is_nullable and values.dtype.kind in "iu":
            values = values.astype(np.int64) if values.itemsize < 8 else values
        is_masked = block.is_nullable and not isinstance(block.dtype, pd.ArrowDtype)
        if is_masked and kind in "iu" and "by" not in place:
            return _whole_if_possible(Block(values, block.dtype, missing), block.values.dtype)
    return Block(values, block.dtype, missing)


@functools.cache
def _widens_sorted_means() -> bool:
    return bool(pd.Series([0, 1], dtype=np.float32).groupby([0, 1]).mean().dtype == _FLOAT64)


def _has_wide_means(block: Block, place: dict[str, Any]) -> bool:
    """Some versions of pandas give float64 for float32 rows that are in order and have no NaN."""
    if block.dtype != np.float32 or "by" not in place or not _widens_sorted_means():
        return False
    is_sorted = pd.Index(place["by"], copy=False).is_monotonic_increasing
    return bool(is_sorted and block.values.size and counted(block.values) == block.values.size)


def _whole_if_possible(block: Block, dtype: np.dtype[Any]) -> Block:
    """As pandas has the quantiles of a nullable column of integers."""
    known = np.where(block.is_missing(), 0, block.values)
    is_whole = ((known % 1 == 0) & (abs(known) < _EXACT_IN_FLOAT64)).all()
    return Block(known.astype(dtype), block.dtype, block.is_missing()) if is_whole else block


def _narrowed(totals: Any, dtype: np.dtype[Any]) -> Any:
    """pandas gives some totals the dtype of small integers, if that holds them."""
    if dtype.kind not in "iu" or dtype == totals.dtype:
        return totals
    narrow = totals.astype(dtype)
    return narrow if np.array_equal(narrow, totals) else totals


def scan_rows(block: Block, name: str, place: dict[str, Any], skipna: bool) -> Block:
    """A missing value stays missing. Without `skipna`, so does all that follows it."""
    values = reduced(name, block.values, skipna=skipna, **block.where, **place)
    missing = block.is_missing()
    if not skipna and block.missing is not None:
        missing = gr.cumsum(missing, **place) > 0
    if "by" in place or isinstance(block.dtype, pd.ArrowDtype):
        values = _narrowed(values, block.values.dtype)
    return Block(values, block.dtype, missing)


def find_rows(block: Block, name: str, place: dict[str, Any], skipna: bool) -> Any:
    """The positions of the extremes, all of which must exist."""
    if not skipna and block.is_missing().any():
        raise ValueError("encountered an NA value with skipna=False")
    positions = reduced(name, block.values, skipna=True, **block.where, **place)
    if (positions < 0).any():
        raise ValueError("encountered all NA values, or none at all, where an extreme was wanted")
    return positions
