"""Checks on arguments, with NumPy's exception types."""

import operator
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index
from numpy.typing import ArrayLike, DTypeLike

from ._dtypes import Array, DType, supported

Axis = int | tuple[int, ...] | None


class _NoValue:
    def __repr__(self) -> str:
        return "<no value>"


NO_VALUE: Any = _NoValue()


def as_operand(a: ArrayLike, *, complex_ok: bool = False) -> Array:
    """A plain or masked array of a supported dtype. Arrays are not copied."""
    array: Array = a if isinstance(a, np.ma.MaskedArray) else np.asarray(a)
    supported(array.dtype, complex_ok=complex_ok)
    return array


def as_cast(dtype: DTypeLike | None, *, complex_ok: bool = False) -> DType | None:
    return None if dtype is None else supported(dtype, complex_ok=complex_ok)


def as_initial(initial: Any, dtype: DType) -> Array:
    """`initial` as a 1 x 1 array, converted as NumPy converts it: by assignment."""
    cell = np.empty((1, 1), dtype)
    cell[0, 0] = initial
    return cell


def as_where(where: ArrayLike, shape: tuple[int, ...]) -> Array:
    mask = np.asarray(where, dtype=None if hasattr(where, "dtype") else bool)
    if mask.dtype != bool:
        raise TypeError(f"where must be boolean, not {mask.dtype}")
    return np.broadcast_to(mask, shape)


def check_out(out: Array | None, shape: tuple[int, ...]) -> None:
    if out is None:
        return
    if not isinstance(out, np.ndarray):
        raise TypeError(f"out must be an array, not {type(out).__name__}")
    supported(out.dtype, complex_ok=True)
    if out.shape != shape:
        raise ValueError(f"out has shape {out.shape}, but the result has shape {shape}")
    if not out.flags.writeable:
        raise ValueError("out is read-only")


def one_axis(axis: Any, ndim: int) -> int:
    if isinstance(axis, bool | np.bool_):
        raise TypeError("axis must be an integer, not a bool")
    return normalize_axis_index(operator.index(axis), ndim)


def reduced_axes(axis: Axis, ndim: int, *, scalar_has_axis: bool = True) -> tuple[int, ...]:
    """The axes to reduce. Most of NumPy's reductions let a 0-d array have axis 0 or -1."""
    if axis is None:
        return tuple(range(ndim))
    if not isinstance(axis, tuple):
        index = one_axis(axis, max(ndim, int(scalar_has_axis)))
        return (index,) if ndim else ()
    axes = tuple(one_axis(each, ndim) for each in axis)
    if len(set(axes)) < len(axes):
        raise ValueError("duplicate value in 'axis'")
    return axes


def single_axis(axis: int | None, ndim: int) -> tuple[int, ...]:
    """As reduced_axes, for operations that refuse a tuple."""
    if isinstance(axis, tuple):
        raise TypeError("axis must be an integer or None, not a tuple")
    return reduced_axes(axis, ndim)
