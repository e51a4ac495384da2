"""Calls on complex values that the extension's own rows do not take, as real calls."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._arrays.inputs import as_output, is_dask_backed, is_masked_array
from .._arrays.views import store
from .._calls.call import Call
from .._calls.complex_parts import check_takes_complex, from_parts, warn_of_discarding
from .._calls.masks import Runner
from .._compiler.evaluation import evaluate, keep_on_device
from .._graph.complex_reductions import (
    complex_reduction,
    has_complex_steps,
    is_taken_by_parts,
    reduce_parts,
)
from .._graph.complex_values import is_complex_formula
from .._graph.node import Lazy, is_masked, referring
from .._runtime.types import Result
from .._runtime.warnings import float_warnings_at_caller


def _is_beyond_formulas(value: Any) -> bool:
    if isinstance(value, Lazy):
        return is_masked(value)
    return is_masked_array(value) or is_dask_backed(value)


def _join_arrays(real: Any, imaginary: Any) -> Any:
    if is_dask_backed(real):
        dtype = np.result_type(real.dtype, np.complex64)
        return real.map_blocks(_join_arrays, imaginary, dtype=dtype)
    if real is np.ma.masked:
        return real
    numbers = from_parts([np.asarray(real), np.asarray(imaginary)])
    return np.ma.MaskedArray(numbers, real.mask) if is_masked_array(real) else numbers[()]


def _wholly_nan(z: Any) -> Any:
    """NaN in either part goes to both."""
    if is_dask_backed(z):
        return z.map_blocks(_wholly_nan)
    copy = z.copy()
    np.asarray(copy)[np.isnan(np.asarray(z))] = complex(np.nan, np.nan)
    return copy


def _by_array_parts(call: Call, run: Runner) -> Any:
    if not is_taken_by_parts(call) or call.lazy:
        raise TypeError(
            "this call takes complex values only without a mask or Dask; "
            "hide elements with where=, or reduce z.real and z.imag separately"
        )
    z = call.x if _is_beyond_formulas(call.x) else np.asarray(call.x)
    z = _wholly_nan(z) if call.traits.skips_nan and z.dtype.kind == "c" else z
    return reduce_parts(call.changed(out=None), (z.real, z.imag), run, _join_arrays)


def _by_formula(call: Call) -> Any:
    if call.lazy:
        if call.out is not None:
            raise TypeError("a lazy result cannot be written to out; drop out= or lazy=True")
        return complex_reduction(call)
    if isinstance(call.by, Lazy) and call.num_groups is None:
        call = call.changed(by=keep_on_device(call.by, call.device))
    # A call that runs at once needs no snapshots.
    x, y = (None if each is None else referring(each) for each in (call.x, call.y))
    return evaluate(complex_reduction(call.changed(x=x, y=y)), device=call.device)


def _deliver(result: Any, out: Any) -> Result:
    if out is None:
        return result
    target, values = as_output(out), np.asarray(result)
    if values.dtype.kind == "c" and target.dtype.kind not in "cb":
        warn_of_discarding()
        values = values.real
    with float_warnings_at_caller("cast"):
        store(target, values)
    if is_masked_array(out):
        out.mask = np.ma.getmaskarray(result)
    return out


def reduce_complex_values(call: Call, run: Runner) -> Result:
    """`run` takes real calls, and complex arrays for the rows that `takes_complex`."""
    if not has_complex_steps(call):
        check_takes_complex(call)
    row = call.traits
    formulas = {k: v for k, v in (("x", call.x), ("y", call.y)) if is_complex_formula(v)}
    if any(map(_is_beyond_formulas, (call.x, call.y, call.where, call.by))):
        if formulas and call.lazy:
            raise TypeError(
                "a complex formula cannot join masked or Dask arrays; evaluate it first"
            )
        call = call.changed(**{k: evaluate(v, device=call.device) for k, v in formulas.items()})
        return run(call) if row.takes_complex else _deliver(_by_array_parts(call, run), call.out)
    if row.takes_complex and not formulas:
        return run(call)
    return _deliver(_by_formula(call), call.out)
