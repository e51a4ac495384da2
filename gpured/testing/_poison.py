"""Values that no kernel would compute, which mark memory that was never written."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, SupportsIndex

import numpy as np

from .._arrays.dtypes import check_dtype, is_float
from ._spans import Array

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

# Its leading bytes are a quiet NaN in every float dtype, and a huge value in every integer one.
_MARK = 0x7FFA_7FFA_7FFA_7FFA
# For GPU memory. As floats, they are NaN and huge numbers of both signs: `max` may ignore a NaN.
FILL_BYTES = (0xFF, 0x7B, 0xFB)


def _mark(size: int) -> int:
    return _MARK >> 64 - 8 * size


def poisoned(
    shape: SupportsIndex | Sequence[SupportsIndex], dtype: DTypeLike = np.float64
) -> Array:
    """An output buffer of a `shape` and `dtype`, in which slots left unwritten show.

    Floats hold a NaN of their own, which reports recognise, and integers a huge value. It is an
    ndarray: copy it to the device as you would any other.

    >>> gr.testing.poisoned(3)
    array([nan, nan, nan])
    """
    resolved = np.dtype(dtype)
    check_dtype(resolved)
    if resolved.kind == "b":
        raise TypeError("a bool has no spare value to show an unwritten slot; use int8")
    buffer = np.empty(shape, resolved)
    size = resolved.itemsize // 2 if resolved.kind == "c" else resolved.itemsize
    buffer.reshape(-1).view(_unsigned(resolved, size))[:] = _mark(size)
    return buffer


def _unsigned(dtype: np.dtype[Any], size: int) -> np.dtype[Any]:
    return np.dtype(f"u{size}").newbyteorder(dtype.byteorder)


def _bits(values: Array) -> Array:
    part = np.asarray(values).real
    return part.view(_unsigned(part.dtype, part.itemsize))


def is_poison(values: Array) -> Any:
    """Where `poisoned`'s value is. Arithmetic may have changed the sign of a NaN."""
    if values.dtype.kind == "c":
        return is_poison(values.real) | is_poison(values.imag)
    if not (values.dtype.kind in "iu" or is_float(values.dtype)) or values.itemsize > 8:
        return np.zeros(values.shape, bool)
    bits = _bits(values)
    if is_float(values.dtype):
        bits = bits & (1 << 8 * bits.itemsize - 1) - 1
    return bits == _mark(bits.itemsize)


def may_be_data(dtype: np.dtype[Any]) -> bool:
    """Whether poison's value is an ordinary one, as 127 is in a byte."""
    return dtype.kind in "iu" and dtype.itemsize < 4


def is_fill(values: Array) -> Any:
    """Where a value that filled GPU memory is. -1 is too common an integer to count."""
    bits = _bits(values)
    fills = FILL_BYTES if is_float(values.dtype) else FILL_BYTES[1:]
    words = [int.from_bytes(bytes([byte]) * bits.itemsize, "little") for byte in fills]
    return np.isin(bits, np.array(words, bits.dtype)) & (bits.itemsize > 1)
