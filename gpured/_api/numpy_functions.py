"""The builder for each of NumPy's functions that is neither a ufunc nor a reduction."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from .._calls.complex_parts import is_complex
from .._graph import (
    arranging,
    complex_steps,
    composites,
    contractions,
    elementwise,
    index_arithmetic,
    indexing,
    lookups,
    shorthands,
)
from .._graph.complex_steps import by_parts
from .._graph.node import as_operand


def _named(module: Any, names: str) -> dict[Any, Any]:
    return {getattr(np, name): getattr(module, name) for name in names.split()}


# These only move the elements of their first argument.
_ARRANGING = {
    **_named(arranging, "broadcast_to transpose moveaxis swapaxes reshape ravel"),
    **_named(arranging, "expand_dims squeeze roll stack"),
    **_named(indexing, "take take_along_axis"),
    **_named(index_arithmetic, "flip concatenate tile repeat triu tril diagonal"),
    np.lib.stride_tricks.sliding_window_view: index_arithmetic.sliding_window_view,
}
FUNCTIONS: dict[Any, Callable[..., Any]] = {
    **_ARRANGING,
    **_named(contractions, "dot einsum cross"),
    **_named(elementwise, "where clip astype"),
    **_named(composites, "round sinc nan_to_num isposinf isneginf isclose allclose select"),
    **_named(index_arithmetic, "diff pad full_like zeros_like ones_like"),
    **_named(lookups, "searchsorted digitize interp"),
    **_named(complex_steps, "real imag angle"),
    **_named(shorthands, "outer inner vdot trace trapezoid polyval meshgrid unravel_index"),
    **_named(shorthands, "tensordot convolve correlate gradient"),
    **_named(shorthands, "split array_split broadcast_arrays"),
    **_named(shorthands, "atleast_1d atleast_2d fliplr flipud"),
    **_named(shorthands, "append hstack vstack column_stack"),
    np.around: composites.round,
    np.empty_like: index_arithmetic.zeros_like,
    np.iscomplexobj: is_complex,
    np.isrealobj: lambda x: not is_complex(x),
    np.linalg.vecdot: contractions.vecdot,
    np.linalg.matmul: contractions.matmul,
    np.linalg.cross: contractions.cross,
    np.shape: lambda a: a.shape,
    np.ndim: lambda a: a.ndim,
    np.size: lambda a, axis=None: a.size if axis is None else a.shape[axis],
    np.result_type: lambda *values: np.result_type(
        *[as_operand(v).dtype if hasattr(v, "__array_function__") else v for v in values]
    ),
}
# What takes over when one of those meets a complex value.
COMPLEX_FORMS: dict[Any, Callable[..., Any]] = {
    **{function: by_parts(build) for function, build in _ARRANGING.items()},
    **dict.fromkeys([np.round, np.around], by_parts(composites.round)),
    **_named(complex_steps, "dot einsum astype"),
    np.nan_to_num: by_parts(composites.nan_to_num),
    np.where: by_parts(elementwise.where, "x y"),
    np.select: by_parts(composites.select, "choicelist default"),
    np.diff: by_parts(index_arithmetic.diff, "a prepend append"),
    np.pad: by_parts(index_arithmetic.pad, "array constant_values"),
    np.interp: by_parts(lookups.interp, "fp left right"),
    np.linalg.vecdot: complex_steps.vecdot,
    np.linalg.matmul: complex_steps.matmul,
}
