"""Complex reductions, as real ones over views of the parts."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._arrays.device_array import DeviceArray
from .._arrays.dtypes import is_float
from .._arrays.inputs import Array
from .._arrays.views import are_same_elements, store
from .._runtime.types import MOST_AXES, NO_VALUE, Result
from .._runtime.warnings import float_warnings_at_caller, warn
from .call import Call
from .moduli import settle_moduli
from .squeezing import without_spare_axis

_REAL, _IMAGINARY = 0, 1


def is_complex(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return any(map(is_complex, value))
    kind = getattr(getattr(value, "dtype", None), "kind", "")  # A Dask Delayed has any attribute.
    return type(value) is complex or (isinstance(kind, str) and kind == "c")


def involves_complex(call: Call) -> bool:
    requested = call.dtype is not None and call.dtype.kind == "c"
    return requested or any(map(is_complex, (call.x, call.y, call.out)))


def warn_of_discarding() -> None:
    warn("Casting complex values to real discards the imaginary part", np.exceptions.ComplexWarning)


def part_dtype(dtype: np.dtype[Any]) -> np.dtype[Any]:
    return np.empty(0, dtype).real.dtype


def part_view(array: Array, which: int, *, pairs: bool = False) -> Array:
    """One part of each number. With `pairs`, a last axis holds that part and then the other."""
    if not is_complex(array):
        return np.broadcast_to(np.zeros((), array.dtype), array.shape) if which else array
    dtype = part_dtype(array.dtype)
    shape = array.shape + (2,) * pairs
    step = (-dtype.itemsize if which else dtype.itemsize,) * pairs
    if isinstance(array, DeviceArray):
        address, strides = array._address + which * dtype.itemsize, array._strides + step
        return DeviceArray._over(address, shape, strides, dtype, array._gpu, False, array)
    part = array.imag if which else array.real
    return np.lib.stride_tricks.as_strided(part, shape, array.strides + step, writeable=False)


def _run_on_host(call: Call) -> Any:
    """Runs a real call into a new ndarray, rounding directly to the parts of any `out`."""
    out = call.out
    direct = out is not None and (is_complex(out) or is_float(out.dtype))
    scratch = np.empty(out.shape, part_dtype(out.dtype).newbyteorder("=")) if direct else None
    return np.asarray(call._replace(out=scratch).run())


def _sum_part(call: Call, which: int) -> Call:
    initial = call.initial
    if initial is not NO_VALUE and initial is not None:
        initial = np.imag(initial) if which else np.real(initial)
    return call._replace(x=part_view(call.x, which), initial=initial)


def _dot_part(call: Call, which: int) -> Call:
    x, y, conjugates = call.x, call.y, call.traits.conjugates
    if is_complex(x) and is_complex(y):
        # (a + bi)(c + di) = (ac - bd) + (ad + bc)i, and conjugating negates b.
        signs = np.array([False, True]) if conjugates == bool(which) else None
        x, y = part_view(x, _REAL, pairs=True), part_view(y, which, pairs=True)
        return call._replace(x=x, y=y, x_sign=signs, pairs=True)
    if is_complex(x):
        return call._replace(x=part_view(x, which), x_sign=np.array(conjugates and bool(which)))
    return call._replace(y=part_view(y, which))


def check_takes_complex(call: Call) -> None:
    if not call.traits.takes_complex:
        raise TypeError(
            "this does not take complex numbers; reduce z.real and z.imag separately, or abs(z)"
        )


def warn_of_discarded_parts(call: Call) -> None:
    to_real = call.dtype is not None and call.dtype.kind not in "cb"
    if to_real and call.traits.by_parts and call.y is None and is_complex(call.x):
        warn_of_discarding()


def part_calls(call: Call) -> list[Call]:
    """Real calls for the result's real part and, unless the result is real, its imaginary part."""
    if not involves_complex(call):
        return [call]
    check_takes_complex(call)
    # A number is true if either part is.
    as_truth = call.y is None and call.dtype is not None and call.dtype.kind == "b"
    if not call.traits.by_parts or as_truth:
        pairs = is_complex(call.x)
        return [call._replace(x=part_view(call.x, _REAL, pairs=pairs), pairs=pairs)]
    part_of = _sum_part if call.y is None else _dot_part
    if call.dtype is not None and call.dtype.kind != "c":
        if call.y is not None and (is_complex(call.x) or is_complex(call.y)):
            raise TypeError(f"vecdot cannot cast complex operands to dtype={call.dtype}")
        return [part_of(call, _REAL)]
    if call.dtype is not None:
        call = call._replace(dtype=part_dtype(call.dtype))
    return [part_of(call, which) for which in (_REAL, _IMAGINARY)]


def from_parts(parts: list[Any]) -> Any:
    if len(parts) == 1:
        return parts[0]
    result = np.empty(parts[0].shape, np.result_type(parts[0], np.complex64))
    result.real, result.imag = parts
    return result


def _norm_of_moduli(call: Call) -> Any:
    real, imaginary = part_view(call.x, _REAL), part_view(call.x, _IMAGINARY)
    norms = _run_on_host(call.changed(name=call.traits.moduli_row, x=real, y=imaginary))
    settle_moduli(call, norms)
    return norms


def _adds_pairs_at_once(call: Call) -> bool:
    """Whether the extension takes both parts in one pass: see csrc/python/complex_pairs.c."""
    options = call.y, call.dtype, call.lengths, call.offsets, call.by
    return (
        call.traits.by_parts
        and isinstance(call.x, DeviceArray)
        and call.x._gpu is not None
        and is_complex(call.x)
        and call.initial is NO_VALUE
        and all(option is None for option in options)
        and (call.out is None or call.out.dtype == call.x.dtype)
    )


def _is_sum_of_squares(call: Call) -> bool:
    """The imaginary part then cancels exactly, which only the slow exact state could show."""
    x, y = call.x, call.y
    return call.traits.conjugates and is_complex(x) and is_complex(y) and are_same_elements(x, y)


def _result(call: Call) -> Any:
    if call.traits.moduli_row and is_complex(call.x):
        return _norm_of_moduli(call)
    if any(array is not None and array.ndim == MOST_AXES for array in (call.x, call.y)):
        # The pairs need an axis of their own.
        call, shape = without_spare_axis(call)
        return _result(call).reshape(shape)
    if _adds_pairs_at_once(call):
        return np.asarray(call.changed(out=None).run())
    first, *others = part_calls(call)
    real = _run_on_host(first)
    if others and _is_sum_of_squares(call) and np.isfinite(real).all():
        return from_parts([real, np.zeros_like(real)])
    return from_parts([real, *map(_run_on_host, others)])


def reduce_complex(call: Call) -> Result:
    warn_of_discarded_parts(call)
    result = _result(call)
    if call.out is None:
        return result[()]
    if result.dtype.kind == "c" and call.out.dtype.kind not in "cb":
        warn_of_discarding()
        result = result.real
    with float_warnings_at_caller("cast"):
        store(call.out, result)
    return call.out
