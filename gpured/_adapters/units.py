"""The unit of a result, for astropy's and pint's quantities. A unit is held as a quantity of 1."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from typing import Any

import numpy as np

from .._arrays.containers import unwrap
from .._arrays.inputs import is_masked_array
from .._calls.call import Call
from .._runtime.types import NO_VALUE, Result

# astropy lets these add, though their zero is arbitrary.
_OFFSET_NAMES = ("deg_C", "deg_F")


def _is_pint(one: Any) -> bool:
    return hasattr(one, "magnitude")


def _unit(one: Any) -> Any:
    return one.units if _is_pint(one) else one.unit


def as_quantity(values: Any, one: Any) -> Any:
    if _is_pint(one):
        return type(one)(values, one.units)
    if not is_masked_array(values):
        return type(one)(values, one.unit, dtype=values.dtype, copy=None)
    from astropy.utils.masked import Masked

    return Masked(as_quantity(np.ma.getdata(values), one), np.ma.getmaskarray(values))


def _number(quantity: Any, unit: Any) -> Any:
    return quantity.m_as(unit) if _is_pint(quantity) else quantity.to_value(unit)


def _absolute(one: Any) -> Any:
    """For an operation that depends on where zero is."""
    if one is None:
        return 1.0
    if str(_unit(one)) in _OFFSET_NAMES or _unit(one - one) != _unit(one):
        raise TypeError(
            f"the zero of {_unit(one)} is arbitrary, so this reduction of it has no meaning; "
            "convert to an absolute unit, such as kelvin"
        )
    return one


def _product(x: Any, y: Any) -> Any:
    if x is not None and y is not None and _is_pint(x) != _is_pint(y):
        raise TypeError("astropy's and pint's units cannot be multiplied; use one library")
    x, y = _absolute(x), _absolute(y)
    if not (ones := [one for one in (x, y) if _is_pint(one)]):
        return x * y
    # A registry may convert a product of quantities to other units, but never one of units.
    return type(ones[0])(1.0, ones[0].units * ones[1].units) if len(ones) > 1 else ones[0]


def _difference(one: Any) -> Any:
    if one is None:
        return None
    if _is_pint(one) and (one - one).magnitude != 0:  # It takes levels apart as a ratio.
        raise TypeError(f"pint has no unit for a difference of {one.units}; pass x.magnitude")
    return one - one


def _weighted(x: Any, y: Any) -> Any:
    _absolute(y)
    return x


def _truth(x: Any, y: Any) -> None:
    _absolute(x)


# A result's unit from those of x and y, by the rule that its row names.
_RULES: dict[str, Callable[[Any, Any], Any]] = {
    "none": lambda x, y: None,
    "truth": _truth,
    "x": lambda x, y: x,
    "y": lambda x, y: y,
    "total": lambda x, y: _absolute(x),
    "product": _product,
    "weighted": _weighted,
    "spread": lambda x, y: _difference(x),
    "squared_spread": lambda x, y: None if x is None else _difference(x) ** 2,
}


def _pure(name: str, values: Any, one: Any) -> Any:
    if one is None or one == 1:
        return values
    with contextlib.suppress(TypeError, ValueError):
        # No factor converts a logarithmic unit, such as the decibel.
        if _number(as_quantity(np.float64(0), one), "") == 0:
            return values * float(_number(one, ""))
    raise TypeError(
        f"{name} needs pure numbers, not {_unit(one)}; divide by a quantity of that kind"
    )


def in_unit(keyword: str, value: Any, one: Any) -> Any:
    """`initial` or `fill_value`, in the result's unit."""
    if value is NO_VALUE or value is None:
        return value
    held = unwrap(value)
    if held is not None and held.unit is not None:
        if _is_pint(held.unit) != _is_pint(one):
            raise TypeError(f"{keyword} needs a unit of the same library as the array's")
        return _number(value, _unit(one))
    # These mean the same in every unit.
    if not np.isfinite(value) or (value == 0 and _absolute(one) is one) or one == 1:
        return value
    raise TypeError(f"{keyword} needs a unit that converts to {_unit(one)}")


def reduce_quantities(call: Call, x: Any, y: Any, run: Callable[[Call], Result]) -> Result:
    """`x` and `y` are the units of the call's operands, of which at least one has one."""
    if call.traits.unit == "pure":
        name = str(call.traits.function)
        return run(call.changed(x=_pure(name, call.x, x), y=_pure(name, call.y, y)))
    one = _RULES[call.traits.unit](x, y)
    if one is None:
        return run(call)
    if call.lazy or call.out is not None:
        raise TypeError(
            f"{'a lazy value' if call.lazy else 'out'} would lose the unit {_unit(one)}; "
            "pass x.to_value(unit) or x.m_as(unit)"
        )
    options = {key: in_unit(key, getattr(call, key), one) for key in ("initial", "fill_value")}
    return as_quantity(run(call.changed(**options)), one)
