"""The extension's hook for calls whose arguments are not all plain arrays of real numbers."""

from __future__ import annotations

from typing import Any

import numpy as np

from ._call import Call
from ._complex import involves_complex, reduce_complex
from ._dtypes import check_dtype, is_float
from ._groups import with_indices
from ._inputs import Array, as_array, as_condition, as_output, is_masked_array
from ._masked import check_weights, mask_result, with_masks
from ._types import Result


def _operands(call: Call) -> tuple[Array, Array | None]:
    x = as_array(call.x)
    if call.y is None and call.name not in ("dot", "vecdot"):
        return x, None
    y = as_array(call.y)
    if call.name.endswith("sumexp"):
        # As in SciPy, a Python number takes the dtype of a float array beside it.
        if type(call.x) in (bool, int, float) and is_float(y.dtype):
            x = np.asarray(call.x, y.dtype)
        elif type(call.y) in (bool, int, float) and is_float(x.dtype):
            y = np.asarray(call.y, x.dtype)
    return x, y


def dispatch(*arguments: Any) -> Result:
    given = Call(*arguments)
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
        if call.name == "average" and not involves_complex(call):
            with np.errstate(all="ignore"):
                check_weights(call)
    result = reduce_complex(call) if involves_complex(call) else call.run()
    if given.out is not None:
        result = given.out
    return mask_result(call, result) if call.masked else result
