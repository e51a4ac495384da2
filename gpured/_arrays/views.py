"""Views of, and stores to, an array on either device."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from .. import _core
from .device_array import DeviceArray
from .slots import Slot

if TYPE_CHECKING:
    from numpy.typing import NDArray


# An array of either device, or a Slot for one.
Array: TypeAlias = Any


def is_on_gpu(array: Array) -> bool:
    return array.on_gpu if type(array) is Slot else getattr(array, "_gpu", None) is not None


def is_aligned(array: Array) -> bool:
    """And in native byte order."""
    if isinstance(array, DeviceArray):
        return True
    return bool(
        array.dtype.isnative and (array.is_aligned if type(array) is Slot else array.flags.aligned)
    )


def strides_of(array: Array) -> tuple[int, ...]:
    strides: tuple[int, ...] = array._strides if isinstance(array, DeviceArray) else array.strides
    return strides


def _address_of(array: Array) -> int:
    return int(array._address if isinstance(array, DeviceArray) else array.ctypes.data)


def are_same_elements(a: Array, b: Array) -> bool:
    """Whether two arrays view the same memory in the same way."""
    first, second = (
        (is_on_gpu(v), _address_of(v), v.dtype, v.shape, strides_of(v)) for v in (a, b)
    )
    return first == second


def strided_view(
    array: Array, offset: int, shape: tuple[int, ...], strides: tuple[int, ...]
) -> Array:
    """Other elements of the same memory. The offset and the strides are in bytes."""
    if type(array) is Slot:
        return array.view(offset, shape, strides)
    if isinstance(array, DeviceArray):
        address = array._address + offset
        return DeviceArray._over(address, shape, strides, array.dtype, array._gpu, True, array)
    # Raw bytes, because as_strided cannot describe bfloat16.
    raw = array.view(f"V{array.itemsize}")
    start = np.lib.stride_tricks.as_strided(raw, (2,), (offset,))[1:]
    return np.lib.stride_tricks.as_strided(start, shape, strides).view(array.dtype)


def stretch(array: Array, axis: int, start: int, extent: int) -> Array:
    """A view of so many consecutive elements along an axis."""
    shape, strides = list(array.shape), strides_of(array)
    shape[axis] = extent
    return strided_view(array, start * strides[axis], tuple(shape), strides)


def store(out: Array, values: NDArray[Any]) -> None:
    """Writes a result that was assembled on the host."""
    if out.shape != values.shape:
        raise ValueError(f"out has shape {out.shape}, but the result has shape {values.shape}")
    if isinstance(out, DeviceArray):
        _core.copy(out, values.astype(out.dtype))
    else:
        np.copyto(out, values, casting="unsafe")
