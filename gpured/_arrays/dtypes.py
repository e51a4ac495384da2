"""The dtypes that gpured takes, and their DLPack codes."""

import functools
from typing import Any

import numpy as np

_DLPACK_CODES = {"i": 0, "u": 1, "f": 2, "c": 5, "b": 6}
_DLPACK_BFLOAT16 = 4
_NAMED = {dtype.name: dtype for dtype in map(np.dtype, "?bhilBHILefdFD")}

_ALTERNATIVES = {
    "f": "use numpy for longdouble, or convert with astype(numpy.float64)",
    "c": "use numpy for clongdouble, or convert with astype(numpy.complex128)",
    "m": "only a direct reduction takes durations; for numbers, divide by a numpy.timedelta64",
    "M": "only a direct reduction takes dates; for numbers, subtract one and divide by a duration",
    "V": "pass one field at a time",
}


@functools.lru_cache(64)
def dtype_name(dtype: np.dtype[Any]) -> str:
    """NumPy takes microseconds to work it out."""
    return dtype.name


def is_float(dtype: np.dtype[Any]) -> bool:
    return dtype.kind == "f" or dtype.type.__name__ == "bfloat16"


def check_dtype(dtype: np.dtype[Any], fix: str = "") -> None:
    if dtype.char in "?bhilqnpBHILQNPefdFD" or dtype.type.__name__ == "bfloat16":
        return
    usual = "if it holds numbers, convert the array with astype(numpy.float64)"
    fix = fix or _ALTERNATIVES.get(dtype.kind, usual)
    raise TypeError(f"gpured does not support dtype {dtype}; {fix}")


def dtype_named(name: str) -> np.dtype[Any]:
    if name == "bfloat16":
        return dtype_from_dlpack(_DLPACK_BFLOAT16, 16)
    if name not in _NAMED:
        raise TypeError(f"gpured has no dtype named {name!r}")
    return _NAMED[name]


def dlpack_code(dtype: np.dtype[Any]) -> int:
    return _DLPACK_BFLOAT16 if dtype.name == "bfloat16" else _DLPACK_CODES[dtype.kind]


@functools.cache
def dtype_from_dlpack(code: int, bits: int) -> np.dtype[Any]:
    if (code, bits) == (_DLPACK_BFLOAT16, 16):
        try:
            import ml_dtypes
        except ImportError:
            raise TypeError("bfloat16 arrays need ml_dtypes; run: pip install ml_dtypes") from None
        bfloat16: np.dtype[Any] = np.dtype(ml_dtypes.bfloat16)
        return bfloat16
    for dtype in map(np.dtype, "?bhiqBHIQefdFD"):
        if (dlpack_code(dtype), 8 * dtype.itemsize) == (code, bits):
            return dtype
    raise TypeError(f"gpured does not support DLPack type {code} of {bits} bits; cast to float32")
