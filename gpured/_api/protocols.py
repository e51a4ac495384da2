"""NumPy's protocols: which builder each operator, ufunc and function goes to.

Builders of real nodes raise `NotReal` for a complex value, so real formulas never test for one.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from .._compiler.ufuncs import UFUNCS, is_scipys
from .._graph import contractions, elementwise, indexing
from .._graph.node import Lazy, NotReal, as_operand
from .alternatives import EVALUATE, unsupported
from .numpy_reductions import reducing

_SPECIAL_UFUNCS: dict[np.ufunc, Callable[..., Any]] = {
    np.power: elementwise.power,
    np.float_power: elementwise.float_power,
    np.deg2rad: elementwise.deg2rad,
    np.radians: elementwise.deg2rad,
    np.rad2deg: elementwise.rad2deg,
    np.degrees: elementwise.rad2deg,
    np.matmul: contractions.matmul,
    np.vecdot: contractions.vecdot,
    np.divmod: lambda a, b: tuple(
        elementwise.apply(ufunc, a, b) for ufunc in (np.floor_divide, np.remainder)
    ),
}
_ORDINARY_UFUNCS = UFUNCS - _SPECIAL_UFUNCS.keys()
# The function that a ufunc's method is, but for its default axis.
_METHODS: dict[tuple[np.ufunc, str], Any] = {
    (np.add, "reduce"): np.sum,
    (np.multiply, "reduce"): np.prod,
    (np.maximum, "reduce"): np.max,
    (np.minimum, "reduce"): np.min,
    (np.logical_and, "reduce"): np.all,
    (np.logical_or, "reduce"): np.any,
    (np.add, "accumulate"): np.cumsum,
    (np.multiply, "accumulate"): np.cumprod,
}


def _on_complex(ufunc: np.ufunc, *inputs: Any, **options: Any) -> Lazy:
    from .._graph import complex_steps

    return complex_steps.call_ufunc(ufunc, *inputs, **options)


def apply(ufunc: np.ufunc, *inputs: Any) -> Lazy:
    try:
        return elementwise.apply(ufunc, *inputs)
    except NotReal:
        pass
    return _on_complex(ufunc, *inputs)


def power(base: Any, exponent: Any) -> Lazy:
    try:
        return elementwise.power_operator(base, exponent)
    except NotReal:
        pass
    return _on_complex(np.power, base, exponent)


def matmul(a: Any, b: Any) -> Any:
    return call_ufunc(np.matmul, "__call__", (a, b), {})


def index(x: Any, key: Any) -> Lazy:
    if x.dtype.kind != "c":
        return indexing.index(x, key)
    from .._graph.complex_steps import by_parts

    return by_parts(indexing.index)(x, key)


def _without_out(name: str, kwargs: dict[str, Any]) -> dict[str, Any]:
    if kwargs.get("out") is not None:
        raise TypeError(
            f"a lazy {name} cannot write to out; write a = a + b for a += b, or else {EVALUATE}"
        )
    return {key: value for key, value in kwargs.items() if key != "out"}


def call_ufunc(
    ufunc: np.ufunc, method: str, inputs: tuple[Any, ...], kwargs: dict[str, Any]
) -> Any:
    if ufunc in _ORDINARY_UFUNCS and method == "__call__" and not kwargs:
        return apply(ufunc, *inputs)
    if ufunc not in UFUNCS and ufunc not in _SPECIAL_UFUNCS and not is_scipys(ufunc):
        raise unsupported(ufunc.__name__, is_elementwise=True)
    if function := _METHODS.get((ufunc, method)):
        given = {key: value for key, value in kwargs.items() if key != "dtype" or value is not None}
        return call_function(function, inputs, {"axis": 0, **given})
    if method == "outer":
        a, b = map(as_operand, inputs)
        inputs = a[(..., *[None] * b.ndim)], b
    elif method != "__call__":
        raise unsupported(f"{ufunc.__name__}.{method}")
    if kwargs:
        kwargs = _without_out(ufunc.__name__, kwargs)
    if kwargs and ufunc is not np.vecdot:
        raise TypeError(
            f"a lazy {ufunc.__name__} does not take {', '.join(kwargs)}; use astype or numpy.where"
        )
    if ufunc not in _SPECIAL_UFUNCS:
        return apply(ufunc, *inputs)
    try:
        return _SPECIAL_UFUNCS[ufunc](*inputs, **kwargs)
    except NotReal:
        pass
    return _on_complex(ufunc, *inputs, **kwargs)


@functools.cache
def _builders(function: Any) -> tuple[Callable[..., Any], Callable[..., Any] | None]:
    """For real values, and what takes over if that meets a complex one."""
    from .numpy_functions import COMPLEX_FORMS, FUNCTIONS

    build = FUNCTIONS.get(function) or reducing(function)
    if build is None:
        raise unsupported(function.__name__, f"{function.__module__}.")
    return build, COMPLEX_FORMS.get(function)


def call_function(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    build, complex_form = _builders(function)
    if kwargs:
        kwargs = _without_out(function.__name__, kwargs)
    try:
        return build(*args, **kwargs)
    except NotReal:
        if complex_form is None:
            raise
    return complex_form(*args, **kwargs)
