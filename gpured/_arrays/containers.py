"""What other libraries' containers hold beside their numbers: masks, nulls, units and names.

A container is known by its classes' names, so no library is imported.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, NoReturn, TypeAlias

import numpy as np

from .._core import in_default_float_mode
from .._runtime.types import MOST_AXES, Input
from .coordinates import UNKNOWN, Coordinate, Coordinates, broadcast
from .foreign import shared_interface
from .inputs import is_masked_array
from .operators import Operators


class Unwrapped(NamedTuple):
    data: Any  # an array that knows no more than a mask of np.ma's
    nulls: bool = False  # that mask marks missing values, so results take none
    nan: bool = False  # NaN and NaT mark missing values
    unit: Any = None  # as an astropy or pint quantity of 1
    coordinates: Coordinates | None = None


Reader: TypeAlias = Callable[[Any], Unwrapped | None]


def _contents(value: Input) -> Unwrapped:
    return unwrap(value) or Unwrapped(value)


def _hiding(held: Unwrapped, mask: Any, *, nulls: bool = False) -> Unwrapped:
    """Without copying the data. Where there are no nulls, no mask is needed."""
    if nulls and not mask.any():
        return held
    mask = np.broadcast_to(np.asarray(mask, bool), np.shape(held.data))
    return held._replace(data=np.ma.MaskedArray(held.data, mask), nulls=nulls)


def _refuse_time_zone(fix: str) -> NoReturn:
    raise TypeError(f"a NumPy result would lose the time zone; first convert to UTC with {fix}")


# Masks and units


def _masked_array(value: Any) -> Unwrapped:
    unit = _contents(np.ma.getdata(value)).unit
    return Unwrapped(value, unit=_column(value).unit if unit is None else unit)


def _column(value: Any) -> Unwrapped:
    unit = getattr(value, "unit", None)
    return Unwrapped(np.asarray(value), unit=None if unit is None else 1.0 * unit)


def _astropy_masked(value: Any) -> Unwrapped:
    return _hiding(_contents(value.unmasked), value.mask)


def _nddata(value: Any) -> Unwrapped:
    held = _contents(value.data)
    held = held if value.unit is None else held._replace(unit=1.0 * value.unit)
    return held if value.mask is None else _hiding(held, value.mask)


def _pint(value: Any) -> Unwrapped:
    return _contents(value.magnitude)._replace(unit=type(value)(1.0, value.units))


# Missing values and names


def _xarray(value: Any) -> Unwrapped:
    known = value.coords.variables if hasattr(type(value), "coords") else {}
    coordinates = tuple(
        Coordinate(
            name, known[name].to_index() if name in known and known[name].ndim == 1 else None
        )
        for name in value.dims
    )
    return _contents(value.data)._replace(nan=True, coordinates=coordinates)


def _pandas_array(value: Any) -> Unwrapped:
    if getattr(value.dtype, "tz", None) is not None:
        _refuse_time_zone("tz_convert(None)")
    if hasattr(value.dtype, "units"):
        raise TypeError(f"dtype {value.dtype} would lose its unit; pass x.pint.quantity")
    return Unwrapped(np.asarray(value), nan=True)


def _pandas_nullable(value: Any) -> Unwrapped:
    # Every public accessor copies the values to fill the gaps.
    return _hiding(Unwrapped(value._data), value._mask, nulls=True)


def _pandas_categorical(value: Any) -> Unwrapped:
    categories = _contents(value.categories).data
    data = categories[value.codes] if categories.size else np.zeros(value.shape, categories.dtype)
    return _hiding(Unwrapped(data), value.codes < 0, nulls=True)


def _pandas_index(value: Any) -> Unwrapped:
    if isinstance(value.dtype, np.dtype):
        return Unwrapped(value.to_numpy(), nan=True)
    return _contents(value.array)


def _pandas_series(value: Any) -> Unwrapped:
    return _pandas_index(value)._replace(coordinates=(Coordinate(None, value.index),))


def _pandas_frame(value: Any) -> Unwrapped:
    dtypes = set(value.dtypes)
    if len(dtypes) <= 1 and all(isinstance(dtype, np.dtype) for dtype in dtypes):
        held = Unwrapped(value.to_numpy(), nan=True)
    else:
        held = _columns([_pandas_index(column) for _, column in value.items()], len(value))
    axes = Coordinate(None, value.index), Coordinate(None, value.columns)
    return held._replace(coordinates=axes)


def _arrow_array(value: Any) -> Unwrapped:
    kind = value.type
    if hasattr(kind, "index_type"):
        return _arrow_array(value.dictionary_decode())
    if getattr(kind, "tz", None) is not None:
        _refuse_time_zone(f"cast(pyarrow.timestamp({kind.unit!r}))")
    if kind.num_fields or kind.num_buffers != 2 or hasattr(kind, "storage_type"):
        raise TypeError(f"gpured does not support Arrow's type {kind}; cast it to a numeric one")
    # Without its validity bitmap, an array converts in place and keeps its type.
    values = type(value).from_buffers(kind, len(value), [None, value.buffers()[1]], 0, value.offset)
    held = Unwrapped(values.to_numpy(zero_copy_only=False))
    if not value.null_count:
        return held
    return _hiding(held, value.is_null().to_numpy(zero_copy_only=False), nulls=True)


def _arrow_chunks(value: Any) -> Unwrapped:
    if hasattr(value.type, "index_type"):  # Arrow cannot join every pair of dictionaries.
        value = value.cast(value.type.value_type)
    return _arrow_array(value.chunk(0) if value.num_chunks == 1 else value.combine_chunks())


def _polars_series(value: Any) -> Unwrapped:
    dtype = value.dtype
    if getattr(dtype, "time_zone", None) is not None:
        _refuse_time_zone('dt.convert_time_zone("UTC").dt.replace_time_zone(None)')
    name = type(dtype).__name__
    if name == "Array":
        if value.null_count():
            raise TypeError("a polars Array may have null elements, but no null rows; drop those")
        flat = _polars_series(value.reshape((-1,)))
        return flat._replace(data=flat.data.reshape(len(value), *dtype.shape))
    if dtype.is_nested() or name.endswith("Int128"):
        raise TypeError(f"gpured does not support polars' type {dtype}; cast it to a numeric one")
    if not value.null_count():
        return Unwrapped(value.to_numpy())
    is_exact = dtype.is_integer() or name == "Boolean"  # These would become floats or objects.
    filled = value.fill_null(strategy="zero") if is_exact else value
    return _hiding(Unwrapped(filled.to_numpy()), value.is_null().to_numpy(), nulls=True)


# Containers of containers


def _hidden(held: Unwrapped) -> Any:
    mask = np.ma.getmaskarray(held.data)
    return mask | np.isnan(np.ma.getdata(held.data)) if held.nan and _has_nan(held) else mask


def _has_nan(held: Unwrapped) -> bool:
    return np.ma.getdata(held.data).dtype.kind in "fcmM"


def _stacked(parts: Sequence[Unwrapped]) -> Unwrapped:
    """Along a new first axis."""
    arrays = [np.asarray(part.data) for part in parts]
    kinds = {array.dtype.kind for array in arrays}
    if len(kinds) > 1 and kinds & set("mM"):
        raise TypeError("dates, durations and numbers cannot be reduced together; select one kind")
    data = in_default_float_mode(np.stack, arrays)
    for array, row in zip(arrays, data, strict=True):
        if array.dtype.kind in "iu" and data.dtype.kind == "f":
            with np.errstate(invalid="ignore"):
                is_changed = row.astype(array.dtype) != array
            if is_changed.any():
                raise TypeError(
                    f"beside other dtypes, {array.dtype} values would lose digits in {data.dtype}; "
                    "reduce them apart, or convert them first"
                )
    units = [part.unit for part in parts]
    if len({str(unit) for unit in units}) > 1:
        raise TypeError("the items' units differ; join them into one quantity with numpy.stack")
    inner = broadcast(data.ndim - 1, (part.coordinates for part in parts))
    is_labelled = any(part.coordinates for part in parts)
    held = Unwrapped(data, unit=units[0], coordinates=(UNKNOWN, *inner) if is_labelled else None)
    is_masked = any(is_masked_array(part.data) and not part.nulls for part in parts)
    return _hiding(held, np.stack(list(map(_hidden, parts))), nulls=not is_masked)


def _columns(parts: Sequence[Unwrapped], rows: int) -> Unwrapped:
    if not parts:
        return Unwrapped(np.empty((rows, 0)))
    held = _stacked(parts)
    return held._replace(data=held.data.T)


def _table(value: Any) -> Unwrapped:
    columns = value.get_columns() if hasattr(value, "get_columns") else value.columns
    return _columns(list(map(_contents, columns)), len(value))


def _holds_containers(items: Any) -> bool:
    for _ in range(MOST_AXES):
        readers = set(map(_reader_of, set(map(type, items))))
        if readers - {None, _sequence}:
            return True
        if _sequence not in readers:
            break
        items = list(itertools.chain.from_iterable(i for i in items if isinstance(i, list | tuple)))
    return False


def _sequence(value: Any) -> Unwrapped | None:
    if not _holds_containers(value):
        return None
    parts = [_contents(item) for item in value]
    typed = [part.data for part in parts if part.data is not np.ma.masked]
    if typed and len(typed) < len(parts):  # That constant is float64 only for want of a dtype.
        blank = Unwrapped(np.ma.MaskedArray(np.zeros_like(typed[0], shape=()), True))
        parts = [blank if part.data is np.ma.masked else part for part in parts]
    return _stacked(parts)


# Anything else


def _dask(value: Any) -> None:
    held = _contents(value._meta)
    if held.unit is not None or (held.data is not value._meta and is_masked_array(held.data)):
        raise TypeError(
            f"a Dask array of {type(value._meta).__name__} would lose its unit or mask; "
            "give one of NumPy's plain or masked arrays"
        )


def _unknown(value: Any) -> Unwrapped | None:
    """An array subclass or an array-like, which may convert to something that is known."""
    if hasattr(value, "__cuda_array_interface__") or shared_interface(value):
        return None
    array = in_default_float_mode(np.asanyarray, value)
    if array is not value and type(array) is not np.ndarray:
        return _contents(array)
    for name in "mask", "unit", "units":
        known = getattr(value, name, None)
        if not (known is None or isinstance(known, str) or callable(known)):
            raise TypeError(
                f"gpured would lose the {name} of a {type(value).__name__}; pass "
                + ("numpy.ma.array(x, mask=x.mask)" if name == "mask" else "numpy.asarray(x)")
            )
    return Unwrapped(array)


# The first match wins.
_READERS: dict[tuple[str, str], Reader] = {
    ("astropy", "Masked"): _astropy_masked,
    ("numpy", "MaskedArray"): _masked_array,
    ("astropy", "Quantity"): _column,
    ("astropy", "BaseColumn"): _column,
    ("astropy", "NDData"): _nddata,
    ("pint", "PlainQuantity"): _pint,
    ("xarray", "DataArray"): _xarray,
    ("xarray", "Variable"): _xarray,
    ("pandas", "DataFrame"): _pandas_frame,
    ("pandas", "Series"): _pandas_series,
    ("pandas", "Index"): _pandas_index,
    ("pandas", "BaseMaskedArray"): _pandas_nullable,
    ("pandas", "ArrowExtensionArray"): lambda value: _arrow_chunks(value.__arrow_array__()),
    ("pandas", "Categorical"): _pandas_categorical,
    ("pandas", "ExtensionArray"): _pandas_array,
    ("pyarrow", "Array"): _arrow_array,
    ("pyarrow", "ChunkedArray"): _arrow_chunks,
    ("pyarrow", "Table"): _table,
    ("pyarrow", "RecordBatch"): _table,
    ("polars", "Series"): _polars_series,
    ("polars", "DataFrame"): _table,
    ("dask", "Array"): _dask,
    ("builtins", "list"): _sequence,
    ("builtins", "tuple"): _sequence,
}


@functools.lru_cache(maxsize=256)
def _reader_of(kind: type) -> Reader | None:
    names = {(base.__module__.partition(".")[0], base.__name__) for base in kind.__mro__}
    for name, reader in _READERS.items():
        if name in names:
            return reader
    if issubclass(kind, np.ndarray):
        return None if kind is np.ndarray else _unknown
    is_bare = issubclass(kind, np.generic | Operators) or not hasattr(kind, "__array__")
    return (
        None
        if is_bare or hasattr(kind, "__dlpack__") or hasattr(kind, "__dask_graph__")
        else _unknown
    )


def unwrap(value: Input) -> Unwrapped | None:
    """None for whatever holds numbers alone."""
    reader = _reader_of(type(value))  # type: ignore[arg-type]
    return None if reader is None else reader(value)


def is_known_container(kind: type) -> bool:
    return _reader_of(kind) not in (None, _unknown)


def without_unit(held: Unwrapped, taker: str) -> Any:
    """The data, for something that has no place for a unit."""
    if held.unit is not None and held.unit != 1:
        raise TypeError(f"{taker} would lose the unit; pass x.to_value(unit) or x.m_as(unit)")
    return held.data
