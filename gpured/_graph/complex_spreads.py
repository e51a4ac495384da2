"""A weighted variance of complex values, as one of real values, twice as many."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from .._arrays.inputs import as_array, is_dask_backed, is_masked_array
from .._calls.call import Call
from .._calls.groupings import count_groups
from .node import Lazy, lazy

_OF_PARTS = 1  # the variant of kernels/states/powers.h


def _is_deferred(value: Any) -> bool:
    return isinstance(value, Lazy) or is_dask_backed(value)


def _in_turn(first: Any, second: Any, axis: int) -> Any:
    """The axis counts from the end."""
    at = first.ndim + axis
    pairs = (np.ma.stack if is_masked_array(first) else np.stack)([first, second], at + 1)
    return pairs.reshape(*first.shape[:at], 2 * first.shape[at], *first.shape[at + 1 :])


def with_parts_in_turn(call: Call, real: Any, imaginary: Any) -> Call:
    """The last reduced axis has each real part, and then its imaginary one with the weight negated.

    A weight that is itself negative becomes infinite, and so gives NaN and a warning.
    """

    def alike(value: Any) -> Any:
        if _is_deferred(value):
            return value
        return lazy(value) if isinstance(real, Lazy) else np.asanyarray(value)

    def doubled(value: Any, axis: int) -> Any:
        is_broadcast = value.ndim < -axis or value.shape[axis] != real.shape[last]
        return value if is_broadcast else _in_turn(value, value, axis)

    weights = alike(call.y)
    shown: Any = True if call.where is True else alike(call.where)
    axes = normalize_axis_tuple(range(real.ndim) if call.axis is None else call.axis, real.ndim)
    if weights.shape != real.shape:
        if call.axis is None or weights.shape != tuple(real.shape[axis] for axis in axes):
            return call.changed(x=real)  # for its error
        weights = weights.transpose(np.argsort(axes).tolist())
    if not axes:
        real, imaginary, weights = (each[..., None] for each in (real, imaginary, weights))
        shown = shown if isinstance(shown, bool) else shown[..., None]
        call, axes = call.changed(axis=-1, keepdims=False), (real.ndim - 1,)
    last = max(axes) - real.ndim
    dtype = np.result_type(real.dtype, weights.dtype)
    weights = abs(weights.astype(dtype)) * np.where(weights < 0, np.inf, 1).astype(dtype)
    fields = {
        "x": _in_turn(real, imaginary, last),
        "y": _in_turn(weights, -weights, last if weights.shape == real.shape else -1),
        "axis": tuple(sorted(axes)) if isinstance(call.axis, tuple) else call.axis,
        "where": True if shown is True else doubled(shown, last),
        "by": None if call.by is None else doubled(alike(call.by), -1),
    }
    if call.by is not None and call.num_groups is None and not _is_deferred(call.by):
        fields["num_groups"] = count_groups(as_array(call.by), None)[0]
    for field in "lengths", "offsets":
        if getattr(call, field) is not None:
            ends = alike(getattr(call, field))
            fields[field] = 2 * ends.astype(np.int64) if ends.dtype.kind in "iu" else ends
    return call.changed(variant=_OF_PARTS, **fields)
