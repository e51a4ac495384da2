"""Reductions of complex values, as real ones over formulas of the parts."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from .._calls.call import Call
from .._calls.complex_parts import is_complex, part_dtype, warn_of_discarding
from .._calls.groupings import has_group_axis
from .._calls.traits import SUM, SUM_OF_PRODUCTS, TRAITS
from .._runtime.types import NO_VALUE
from .arranging import broadcast_to, laid_along, moveaxis, ravel, reshape, stack
from .complex_spreads import with_parts_in_turn
from .complex_steps import product_terms, real
from .complex_values import Parts, joined, parts
from .elementwise import apply, where
from .index_arithmetic import repeat
from .node import Lazy, as_node, as_operand
from .reductions import reduction

_NORM = next(row.name for row in TRAITS.values() if row.as_pairs and not row.needs_matrix)


_BY_PARTS = {
    function.__name__
    for plain_and_nan in (
        (np.sum, np.nansum),
        (np.cumsum, np.nancumsum),
        (np.mean, np.nanmean, np.average),
        (np.var, np.nanvar),
        (np.std, np.nanstd),
    )
    for function in plain_and_nan
}


def is_taken_by_parts(call: Call) -> bool:
    """Whether the real row, run on each part, gives the parts of the result or of its square."""
    return call.traits.function in _BY_PARTS


def has_complex_steps(call: Call) -> bool:
    return is_taken_by_parts(call) or call.traits.takes_complex or call.traits.may_take_y


def _spread(call: Call, both: Parts, run: Callable[[Call], Any]) -> Any:
    if call.dtype is not None:
        both = both[0].astype(call.dtype), both[1].astype(call.dtype)
    if call.y is None:
        name = f"{'nan' * call.traits.skips_nan}complex_{call.name.removeprefix('nan')}"
        exact = run(call.changed(name=name, x=both[0], y=both[1], dtype=None))
        return exact if exact is np.ma.masked else exact.astype(both[0].dtype, copy=False)

    return run(with_parts_in_turn(call, *both))


def reduce_parts(
    call: Call, both: Parts, run: Callable[[Call], Any], join: Callable[[Any, Any], Any]
) -> Any:
    """For a call that `is_taken_by_parts`. The parts are arrays of any kind that `run` takes."""
    row, dtype = call.traits, None if call.dtype is None else np.dtype(call.dtype)
    if is_complex(call.y):
        raise TypeError("weights must be real; write (w * z).sum() / w.sum()")
    if dtype is not None and dtype.kind == "b" and not row.is_spread:
        return run(call.changed(x=(both[0] != 0) | (both[1] != 0)))
    if dtype is not None and dtype.kind != "c" and not row.is_spread:
        warn_of_discarding()
        return run(call.changed(x=both[0]))
    if dtype is not None:
        call = call.changed(dtype=part_dtype(dtype))
    if row.is_spread:
        return _spread(call, both, run)
    results = []
    for part, of in zip(both, (np.real, np.imag), strict=True):
        options = {"initial": call.initial, "fill_value": call.fill_value}
        given = {k: of(v) for k, v in options.items() if v is not NO_VALUE and v is not None}
        results.append(run(call.changed(x=part, **given)))
        if row.is_count or (row.needs_y and not row.is_mean):  # The total of the weights.
            return join(results[0], np.zeros_like(results[0]))
    return join(*results)


def _paired_along(array: Lazy, axis: int) -> Lazy:
    """Joins an axis to the last, which holds the pairs."""
    array = moveaxis(array, axis, -2)
    return reshape(array, (*array.shape[:-2], 2 * array.shape[-2]))


def _over_pairs(call: Call, model: Lazy, name: str, factors: tuple[Lazy, ...]) -> Lazy:
    """A call whose factors have a further last axis to add along. `model` is the real call."""
    layout, call = model._layout, model._detail
    extents, last = (*layout.extents, 2), len(layout.extents)
    axes = tuple(axis for axis, flag in enumerate(layout.reduced) if flag)
    arrays = {
        field: laid_along(factor, (*own, last), extents)
        for field, factor, own in zip("xy", factors, layout.axes, strict=False)
    }
    if call.where is not True:
        arrays["where"] = laid_along(call.where, layout.axes[2], extents)
    call = call.changed(name=name, keepdims=False, lazy=True)
    if call.lengths is None and not has_group_axis(call):
        axis: tuple[int, ...] | None = (*axes, last)
        if name == _NORM and len(axes) > 1:  # It takes two axes, or all.
            axis = None if len(axes) == last else (axes[0], last - 1)
            if axis:
                arrays = {field: _paired_along(array, axes[1]) for field, array in arrays.items()}
        return reshape(reduction(call.changed(axis=axis, **arrays)), model.shape)

    # Groups lie along one axis, so there each position becomes two.
    first = axes[0]
    if axes != tuple(range(first, first + len(axes))):
        raise TypeError("complex values are grouped along adjacent axes; move those together")
    length = math.prod(extents[axis] for axis in axes)
    shape = (*extents[:first], 2 * length, *extents[axes[-1] + 1 : last])
    fields: dict[str, Any] = {
        field: reshape(moveaxis(array, last, axes[-1] + 1), shape)
        for field, array in arrays.items()
    }
    if call.by is not None:
        labels = broadcast_to(call.by, [extents[axis] for axis in axes])
        fields["by"] = repeat(ravel(labels), 2)
    for field in "lengths", "offsets":
        if getattr(call, field) is not None:
            fields[field] = 2 * getattr(call, field).astype(np.int64)
    if call.offsets is not None:
        fields["num_groups"] = None
    return reshape(reduction(call.changed(axis=first, **fields)), model.shape)


def _product(call: Call) -> Lazy:
    x, y = as_operand(call.x), as_operand(call.y)
    if call.dtype is not None:
        if np.dtype(call.dtype).kind != "c":
            raise TypeError(f"vecdot cannot cast complex operands to dtype={np.dtype(call.dtype)}")
        # Beside a complex factor, a real one gains no zero with which to turn an infinity into NaN.
        real_type = (
            part_dtype(np.dtype(call.dtype)) if is_complex(x) or is_complex(y) else call.dtype
        )
        x, y = (each.astype(call.dtype if is_complex(each) else real_type) for each in (x, y))
        call = call.changed(dtype=None)
    terms = product_terms(x, y, conjugates=call.traits.conjugates)
    if not (is_complex(x) and is_complex(y)):
        return joined(*[reduction(call.changed(x=a, y=b)) for a, b in terms])
    model = reduction(call.changed(x=real(x), y=real(y)))
    return joined(*[_over_pairs(call, model, SUM_OF_PRODUCTS, pair) for pair in terms])


def _logsumexp(call: Call) -> Any:
    """shift + log(sum(b exp(z - shift))). The shift keeps the terms in range."""
    z: Any = as_operand(call.x)
    weights = None if call.y is None else as_operand(call.y)
    shown: Any = call.where if call.where is True else as_node(call.where)
    if weights is not None:
        z = z.astype(np.result_type(z.dtype, weights.dtype))
        z = np.broadcast_to(z, np.broadcast_shapes(z.shape, weights.shape))
        shown = (weights != 0) & shown
    size, turn = parts(z if z.shape else z[None])
    plain = call.changed(x=size, y=None, where=shown, dtype=None)
    shift = reduction(plain.changed(name=call.traits.state_row))
    if has_group_axis(call):
        shares = reduction(plain.changed(name="softmax", keepdims=False))
    else:
        peak = reduction(plain.changed(name=np.max.__name__, keepdims=True, initial=-np.inf))
        peak = where(np.isfinite(peak), peak, 0)
        shares, shift = np.exp(size - peak), reshape(peak, shift.shape)
    # As C's cexp, where a zero or an infinite modulus needs no angle.
    turn = where(size == -np.inf, 0, turn)
    along = where((size == np.inf) & ~np.isfinite(turn), shares, shares * np.cos(turn))
    terms = joined(along, where(turn == 0, turn, shares * np.sin(turn)))
    terms = terms if weights is None else terms * weights
    a, b = (reduction(plain.changed(name=SUM, x=part)) for part in parts(terms))
    a, b = (where(shift == -np.inf, 0, part) for part in (a, b))
    modulus, angle = apply(np.hypot, a, b), apply(np.arctan2, b, a)
    if call.name.startswith("sign"):
        return joined(*[where(modulus == 0, 0, part / modulus) for part in (a, b)])
    logarithm = shift + np.log(modulus)
    return joined(logarithm, angle) if call.name == call.traits.state_row else logarithm


def complex_reduction(given: Call) -> Lazy:
    """The lazy result of a call that `has_complex_steps`."""
    call, row = given.changed(lazy=True, out=None), given.traits
    result: Lazy
    if row.may_take_y:
        result = _logsumexp(call)
    elif row.by_parts and row.needs_y:
        result = _product(call)
    elif row.moduli_row:
        result = reduction(call.changed(x=abs(as_operand(call.x))))
    elif row.as_pairs:
        both = parts(as_operand(call.x))
        model = reduction(call.changed(x=both[0]))
        result = _over_pairs(call, model, _NORM, (stack(both, -1),))
    else:
        x = as_operand(call.x)
        both = parts(x)
        if row.skips_nan:
            both = where(np.isnan(x), np.nan, both[0]), where(np.isnan(x), np.nan, both[1])
        result = reduce_parts(call, both, reduction, joined)
    return result
