"""Calls on containers, as calls on arrays that honour what the containers knew."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._arrays.containers import Unwrapped, unwrap, without_unit
from .._arrays.inputs import is_masked_array
from .._arrays.labelling import Labelling
from .._calls.call import Call
from .._calls.groupings import paired_coordinates
from .._calls.masks import Runner
from .._core import in_default_float_mode
from .._graph.node import Lazy, labelled
from .._graph.reductions import ARRAY_FIELDS
from .._runtime.types import Result
from .alignment import aligned_by_name
from .labellings import with_labels
from .times import holds_times, reduce_times
from .units import reduce_quantities


def _containers(call: Call) -> tuple[Call, dict[str, Unwrapped]]:
    arrays = (call.x, call.y, call.where, call.lengths, call.offsets, call.by)
    operands = {
        field: held
        for field, array in zip(ARRAY_FIELDS, arrays, strict=True)
        if array is not None and (held := unwrap(array)) is not None
    }
    return with_labels(call, operands) if isinstance(call.by, Labelling) else (call, operands)


def _check_coordinates(call: Call, operands: dict[str, Unwrapped]) -> None:
    known = {field: held.coordinates for field, held in operands.items()}
    for field in ARRAY_FIELDS:
        if isinstance(node := getattr(call, field), Lazy):
            known[field] = node._coordinates
    if sum(own is not None for own in known.values()) > 1:
        paired_coordinates(call, known)


def _with_data(call: Call, operands: dict[str, Unwrapped]) -> Call:
    """A missing condition is false, and a missing label is in no group."""
    operands = aligned_by_name(call, operands)
    fields: dict[str, Any] = {}
    factors = [operands[field] for field in ("x", "y") if field in operands]
    for field, held in operands.items():
        data = held.data if field in ("x", "y") else without_unit(held, field)
        if field == "by" and held.nulls and data.dtype.kind in "iu":
            data = _with_no_group_for_nulls(data)
        elif field in ("x", "y") and held.nan:
            fields[f"{field}_nan"] = True
            if data.dtype.kind == "c":  # The kernels see one part at a time.
                data, fields[f"{field}_nan"] = _without_nan(data), False
        fields[field] = data
    is_masked = any(is_masked_array(held.data) and not held.nulls for held in factors)
    gaps = not is_masked and any(held.nan or held.nulls for held in factors)
    call = call.changed(**fields, gaps=gaps)
    _check_coordinates(call, operands)
    if not call.lazy:
        return call
    return call.changed(
        **{
            field: labelled(fields[field], held.coordinates)
            for field, held in operands.items()
            if held.coordinates and type(fields[field]) is np.ndarray and not holds_times(held.data)
        }
    )


def _with_no_group_for_nulls(labels: Any) -> Any:
    if (largest := labels.filled(0).max()) > np.iinfo(np.int64).max:
        raise ValueError(f"by holds {largest}, too large for a label; pass gpured.Groups(by)")
    return labels.astype(np.int64).filled(-1)


def _without_nan(numbers: Any) -> Any:
    if hasattr(numbers, "map_blocks"):
        return numbers.map_blocks(_without_nan)
    return np.ma.MaskedArray(np.asarray(numbers), np.isnan(np.asarray(numbers)))


def without_containers(call: Call, taker: str) -> Call:
    """For something that has no place for a unit."""
    call, operands = _containers(call)
    for held in operands.values():
        without_unit(held, taker)
    return _with_data(call, operands) if operands else call


def _check_out(out: Any) -> None:
    held = unwrap(out) if isinstance(out, np.ndarray) else None
    if held is not None and is_masked_array(held.data) and not is_masked_array(out):
        raise TypeError(f"out may be a masked array of numpy.ma's, but not a {type(out).__name__}")
    if held is not None:
        without_unit(held, "out")


def reduce_containers(call: Call, run: Runner) -> Result:
    """`run` takes a call on arrays, masked arrays, lazy values and Dask arrays."""
    call, operands = _containers(call)
    if call.out is not None:
        _check_out(call.out)
    if operands:
        call = _with_data(call, operands)
    if isinstance(call.x, list | tuple):
        call = call.changed(x=in_default_float_mode(np.asarray, call.x))
    if holds_times(call.x):
        return reduce_times(call, run)
    x, y = (operands[field].unit if field in operands else None for field in ("x", "y"))
    return run(call) if x is None and y is None else reduce_quantities(call, x, y, run)
