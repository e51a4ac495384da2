"""Masks and missing values: they hide elements, and some results have nothing behind them."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from .._arrays.dtypes import is_float
from .._arrays.inputs import is_masked_array
from .._arrays.views import store
from .._runtime.types import NO_VALUE, Input, Result
from .._runtime.warnings import warn
from .call import Call
from .groupings import without_strays
from .traits import WEIGHT_SUM

Runner: TypeAlias = Callable[[Call], Result]


def _mask_of(value: Input) -> Any:
    return value.mask if is_masked_array(value) and value.mask is not np.ma.nomask else None


def with_masks(call: Call, x: Input, y: Input) -> Call:
    """With `gaps`, a mask only marks the missing values, and the result takes none."""
    return call.changed(x_mask=_mask_of(x), y_mask=_mask_of(y), masked=not call.gaps)


def is_nan_form(call: Call) -> bool:
    return call.traits.skips_nan and is_float(call.x.dtype)


def counting(call: Call, *, with_nan: bool = False) -> Call:
    """The call that counts the elements of each result. `with_nan` adds a nan form's NaNs."""
    x_nan = call.x_nan or (is_nan_form(call) and not with_nan)
    x, y = (
        array if array is None or is_read else np.broadcast_to(True, array.shape)
        for array, is_read in ((call.x, x_nan), (call.y, call.y_nan))
    )
    options: dict[str, Any] = {"initial": NO_VALUE, "fill_value": NO_VALUE}
    if with_nan and call.by is not None and is_nan_form(call):
        options["by"] = without_strays(call.by, call.num_groups)  # A NaN may hide one.
    return call.changed(
        name=call.traits.count_row, x=x, y=y, x_nan=x_nan, dtype=None, out=None, **options
    )


def announce_only_nan(call: Call) -> None:
    """Warns or raises as a nan form does of a slice in which nothing but NaN is visible."""
    if call.traits.skips_nan and call.traits.minds_emptiness and not call.traits.is_spread:
        options: dict[str, Any] = {"initial": call.initial, "fill_value": call.fill_value}
        weights = np.ones(1) if call.traits.needs_y else None
        Call(call.name, np.array([np.nan]), weights, device="cpu", table=0.5, **options).run()


def spare_elements(call: Call) -> float:
    """A variance of no more elements than this is masked."""
    return 0 if call.traits.y_is_weights else max(call.ddof, 0)


def rank_axis(call: Call, ndim: int) -> int:
    """Where top_k's entries lie, in a result of so many axes."""
    is_grouped = call.offsets is not None or call.by is not None
    return ndim - 1 if call.axis is None else int(call.axis % (ndim - is_grouped)) + is_grouped


def announce_no_weight(*, is_grouped: bool) -> None:
    if not is_grouped:
        raise ZeroDivisionError("Weights sum to zero, can't be normalized")
    warn("Weights sum to zero in a slice or group")


def _is_grouped(call: Call) -> bool:
    return not (call.lengths is call.offsets is call.by is None)


def _check_weights(call: Call, empty: Any, run: Runner) -> None:
    """The kernels cannot tell weights that cancel from weights that are all hidden."""
    with np.errstate(all="ignore"):
        totals = run(call.changed(name=call.traits.weight_row, out=None))
    if np.any((totals == 0) & ~empty):
        announce_no_weight(is_grouped=_is_grouped(call))


def _check_weights_of_ranks(call: Call, run: Runner) -> None:
    """Likewise for a quantile. A call on one weightless element warns or raises as it should."""
    if call.fill_value is not NO_VALUE and call.fill_value is not None:
        return
    counter = counting(call)
    with np.errstate(all="ignore"):
        totals = run(counter.changed(name=WEIGHT_SUM, y=call.y))
    if np.any((totals == 0) & (run(counter) > 0)):
        alone = Call(call.name, np.zeros(1, call.x.dtype), np.zeros(1), 0, device="cpu", table=0.5)
        alone.changed(offsets=np.arange(2) if _is_grouped(call) else None).run()


def run_with_gaps(call: Call, run: Runner) -> Result:
    """An average of nothing is NaN, but weights that cancel still raise."""
    if call.traits.weight_row and not _is_grouped(call):
        try:
            return run(call.changed(gaps=False))
        except ZeroDivisionError:
            _check_weights(call, run(counting(call)) == 0, run)
    return run(call)


def _empty_results(call: Call, run: Runner) -> Any:
    if call.traits.is_elementwise:
        return np.zeros(call.x.shape, bool) if call.x_mask is None else call.x_mask.copy()
    counts = run(counting(call))
    if call.traits.is_top:
        ranks = np.expand_dims(counts, -1) <= np.arange(call.size)
        return np.moveaxis(ranks, -1, rank_axis(call, ranks.ndim))
    if call.traits.is_spread:
        return counts <= spare_elements(call)
    empty = counts == 0
    if call.traits.is_selection and call.y is not None:
        _check_weights_of_ranks(call, run)
    if is_nan_form(call) and empty.any():
        unseen = run(counting(call, with_nan=True)) == 0
        if (empty & ~unseen).any():
            announce_only_nan(call)
        return unseen
    if call.traits.weight_row:
        _check_weights(call, empty, run)
    return empty


def _run_into_plain_out(call: Call, empty: Any, run: Runner) -> None:
    """With no mask to mark the empty results, only NaN can."""
    out = call.out
    if not is_float(out.dtype) and out.dtype.kind != "c":
        raise ValueError(
            f"part of the result is masked, which a plain out of {out.dtype} cannot show; "
            "give a masked array, or one of floats"
        )
    values = run(call.changed(out=np.empty(out.shape, out.dtype)))
    values[np.reshape(empty, out.shape)] = np.nan
    store(out, values)


def run_masked(call: Call, out: Input, run: Runner) -> Result:
    """`out` is as the user gave it. The mask is found first, since `out` may overlap the inputs."""
    if call.traits.is_count:
        if is_nan_form(call):
            _empty_results(call, run)
        return run(call)
    empty = _empty_results(call, run)
    if call.traits.is_selection and np.ndim(call.table):
        empty = np.repeat(np.expand_dims(empty, 0), len(call.table), 0)
    if out is None:
        result = run(call)
        if not result.shape:
            return np.ma.masked if empty else result
        return np.ma.MaskedArray(result, np.reshape(empty, result.shape))
    has_default = any(v is not NO_VALUE and v is not None for v in (call.initial, call.fill_value))
    if is_masked_array(out):
        run(call)
        out.mask = np.reshape(empty, out.shape)
    elif empty.any() and not has_default:
        _run_into_plain_out(call, empty, run)
    else:
        run(call)
    return out
