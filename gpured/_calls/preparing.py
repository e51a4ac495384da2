"""Giving a call arrays that the extension can read."""

from __future__ import annotations

import numpy as np

from .._arrays.dtypes import check_dtype, is_float
from .._arrays.inputs import (
    Array,
    as_array,
    as_condition,
    as_output,
    is_dask_backed,
    is_masked_array,
)
from .._arrays.operators import Operators
from .._core import in_default_float_mode
from .call import Call
from .groupings import with_indices
from .masks import with_masks


def _operands(call: Call) -> tuple[Array, Array | None]:
    x = as_array(call.x)
    if call.y is None and not call.traits.needs_y:
        return x, None
    return x, as_array(call.y)


def with_weak_numbers(call: Call) -> Call:
    """As in SciPy's logsumexp, a Python number takes the dtype of a float array beside it."""
    if not call.traits.may_take_y:
        return call
    for name, other in ("x", call.y), ("y", call.x):
        if type(getattr(call, name)) in (bool, int, float) and other is not None:
            is_lazy = isinstance(other, Operators) or is_dask_backed(other)
            dtype = (other if is_lazy else as_array(other)).dtype
            if is_float(dtype):
                number = in_default_float_mode(np.asarray, getattr(call, name), dtype)
                return call.changed(**{name: number})
    return call


def prepared(given: Call) -> Call:
    """The call with arrays that the extension can read, and masks apart from their data."""
    x, y = _operands(given)
    call = given.changed(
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
