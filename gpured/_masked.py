"""Masked arrays: their masks hide elements, and results with nothing behind them are masked."""

from typing import Any

import numpy as np

from ._call import Call
from ._inputs import is_masked_array
from ._types import NO_VALUE, Input, Result

NEVER_MASKED = ("argmax", "argmin", "nanargmax", "nanargmin", "count", "count_nonzero")
ELEMENTWISE = ("cumsum", "nancumsum", "softmax", "log_softmax")
VARIANCES = {"var": "count", "std": "count", "nanvar": "nancount", "nanstd": "nancount"}
# Given arrays of ones, these rows count under their own rules for lining operands up.
_COUNTERS = {"dot": "dot", "vecdot": "vecdot", "average": "weight_sum", "weight_sum": "weight_sum"}


def _mask_of(value: Input) -> Any:
    return value.mask if is_masked_array(value) and value.mask is not np.ma.nomask else None


def with_masks(call: Call, x: Input, y: Input) -> Call:
    return call._replace(x_mask=_mask_of(x), y_mask=_mask_of(y), masked=True)


def _ones_like(array: Any) -> Any:
    return None if array is None else np.broadcast_to(True, array.shape)


def _result_mask(call: Call) -> Any:
    if call.name in ELEMENTWISE:
        return np.zeros(call.x.shape, bool) if call.x_mask is None else call.x_mask.copy()
    counting = call._replace(dtype=None, out=None, initial=NO_VALUE, fill_value=NO_VALUE)
    if call.name in VARIANCES:
        return counting._replace(name=VARIANCES[call.name]).run() <= max(call.ddof, 0)
    name = _COUNTERS.get(call.name, "count")
    return counting._replace(name=name, x=_ones_like(call.x), y=_ones_like(call.y)).run() == 0


def check_weights(call: Call) -> None:
    """The kernels cannot tell weights that cancel from weights that are all masked."""
    totals = call._replace(name="weight_sum", out=None).run()
    if np.any((totals == 0) & ~_result_mask(call)):
        raise ZeroDivisionError("Weights sum to zero, can't be normalized")


def mask_result(call: Call, result: Result) -> Result:
    if call.name in NEVER_MASKED or (call.out is not None and not is_masked_array(result)):
        return result
    mask = np.reshape(_result_mask(call), result.shape)
    if call.out is not None:
        result.mask = mask
        return result
    if not result.shape:
        return np.ma.masked if mask else result
    return np.ma.MaskedArray(result, mask)
