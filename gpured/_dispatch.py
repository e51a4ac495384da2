"""The extension's hook for calls whose arguments are not all plain arrays of real numbers."""

from __future__ import annotations

import contextlib
import functools
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

# Evaluating a lazy value comes back here, so its functions are looked up when called.
import gpured

from ._call import Call
from ._complex import check_takes_complex, involves_complex, reduce_complex
from ._core import DeviceMemoryError, in_default_float_mode
from ._dtypes import check_dtype, is_float
from ._group_runs import reduce_in_runs
from ._groups import has_group_axis, with_indices
from ._inputs import Array, as_array, as_condition, as_output, is_dask_backed, is_masked_array
from ._masked import mask_result, result_mask, with_masks
from ._operators import Operators
from ._slabs import reduce_in_slabs, slabs_serve
from ._state import state_of
from ._types import Result


def _operands(call: Call) -> tuple[Array, Array | None]:
    x = as_array(call.x)
    if call.y is None and call.name not in ("dot", "vecdot"):
        return x, None
    return x, as_array(call.y)


def with_weak_numbers(call: Call) -> Call:
    """As in SciPy's logsumexp, a Python number takes the dtype of a float array beside it."""
    if not call.name.endswith("sumexp"):
        return call
    for name, other in ("x", call.y), ("y", call.x):
        if type(getattr(call, name)) in (bool, int, float) and other is not None:
            is_lazy = isinstance(other, Operators) or is_dask_backed(other)
            dtype = (other if is_lazy else as_array(other)).dtype
            if is_float(dtype):
                number = in_default_float_mode(np.asarray, getattr(call, name), dtype)
                return call.changed(**{name: number})
    return call


def dispatch(*arguments: Any) -> Result:
    call = with_weak_numbers(Call(*arguments))
    arrays = (call.x, call.y, call.where, call.lengths, call.offsets, call.by)
    if "dask" in sys.modules and any(map(is_dask_backed, arrays)):
        from ._dask import reduce_dask

        return reduce_dask(call)
    lazy = gpured._lazy
    if call.lazy or lazy.Lazy in map(type, arguments) or lazy.Terminal in map(type, arguments):
        return lazy.reduce_lazily(call)
    return reduce_arrays(call)


def prepared(given: Call) -> Call:
    """The call with arrays that the extension can read, and masks apart from their data."""
    x, y = _operands(given)
    call = given._replace(
        x=x,
        y=y,
        dtype=None if given.dtype is None else np.dtype(given.dtype),
        out=None if given.out is None else as_output(given.out),
        where=True if given.where is True else as_condition(given.where),
    )
    call = with_indices(call)
    if call.dtype is not None:
        check_dtype(call.dtype)
    if is_masked_array(given.x) or is_masked_array(given.y):
        call = with_masks(call, given.x, given.y)
    return call


def reduce_arrays(given: Call) -> Result:
    call = prepared(given)
    try:
        return _reduce(call, given, _run)
    except DeviceMemoryError:
        if not has_group_axis(call):
            raise
    if slabs_serve(call):
        with contextlib.suppress(DeviceMemoryError):
            result = reduce_in_slabs(call, state_of)
            return result if given.out is None else given.out
    return _reduce(call, given, functools.partial(reduce_in_runs, _run))


def _run(call: Call) -> Result:
    return reduce_complex(call) if involves_complex(call) else call.run()


def _reduce(call: Call, given: Call, run: Callable[[Call], Result]) -> Result:
    if involves_complex(call):
        check_takes_complex(call.name)
    mask = result_mask(call, given.out, run) if call.masked else None
    result = run(call)
    if given.out is not None:
        result = given.out
    return result if mask is None else mask_result(result, mask, is_out=given.out is not None)
