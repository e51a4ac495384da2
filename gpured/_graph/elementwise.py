"""Nodes that compute element by element, with NumPy's broadcasting and promotion."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any

import numpy as np

from .._arrays.dtypes import check_dtype, is_float
from .._core import in_default_float_mode
from .._runtime.types import Input
from .node import ARITHMETIC, NOT_REAL, DType, Lazy, NotReal, Shape, as_node, number, scalar

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

BOOL, INDEX, _F64 = np.dtype(bool), np.dtype(np.int64), np.dtype(np.float64)
COMPARISONS = {np.less, np.less_equal, np.greater, np.greater_equal, np.equal, np.not_equal}
_LOGICAL = {np.logical_and, np.logical_or, np.logical_xor, np.logical_not}
_of_like_floats = Lazy._of_like_floats
_WEAK = (int, float)
_ABSENT = object()
# NumPy computes these powers of floats by another route, and so must we, to agree.
_SIMPLE_POWERS: dict[float, np.ufunc] = {2: np.square, 0.5: np.sqrt, -1: np.reciprocal}


@functools.lru_cache(maxsize=1024)
def broadcast_shapes(*shapes: Shape) -> Shape:
    ndim = max(map(len, shapes))
    result = [1] * ndim
    for shape in shapes:
        for axis, extent in enumerate(shape, ndim - len(shape)):
            if extent != 1 and result[axis] not in (1, extent):
                listed = " and ".join(map(str, shapes))
                raise ValueError(f"operands of shapes {listed} cannot be broadcast together")
            if extent != 1:
                result[axis] = extent
    return tuple(result)


def cast(node: Lazy, dtype: DType) -> Lazy:
    return node if node.dtype == dtype else Lazy("cast", (node,), None, node.shape, dtype)


def astype(x: Input, dtype: DTypeLike, /, *, copy: bool = True) -> Lazy:
    target = np.dtype(dtype)
    check_dtype(target)
    if target.kind == "c":
        raise NotReal(NOT_REAL)
    return cast(as_node(x), target.newbyteorder("="))


def _converted(value: Any, dtype: DType) -> Lazy:
    """Casts a node, or makes one of a Python number."""
    return cast(value, dtype) if type(value) is Lazy else number(value, dtype)


@functools.cache
def _loop(ufunc: np.ufunc, *kinds: Any) -> tuple[DType, ...]:
    """The dtypes of the inputs and the result. A Python number's kind is its type."""
    if ufunc in _LOGICAL:
        return (BOOL,) * (len(kinds) + 1)
    return ufunc.resolve_dtypes((*kinds, None))


def _comparand(value: Any) -> Any:
    """Integers compare exactly with a Python int that their own dtype cannot hold."""
    if type(value) is Lazy:
        return value
    if -(2**63) <= value < 2**64:
        return scalar(np.int64(value) if value < 2**63 else np.uint64(value))
    return scalar(np.float64(np.inf if value > 0 else -np.inf))


def apply(ufunc: np.ufunc, a: Input, b: Input = _ABSENT) -> Lazy:
    if ufunc in ARITHMETIC and (node := _of_like_floats(ufunc, a, b)) is not None:
        return node
    if type(a) is not Lazy and type(a) not in _WEAK:
        a = as_node(a)
    if b is _ABSENT:
        dtype, result = _loop(ufunc, a.dtype)
        return Lazy("ufunc", (cast(a, dtype),), ufunc, a.shape, result)

    if type(b) is not Lazy and type(b) not in _WEAK:
        b = as_node(b)
    a_kind: Any = a.dtype if type(a) is Lazy else type(a)
    b_kind: Any = b.dtype if type(b) is Lazy else type(b)
    a_dtype, b_dtype, result = _loop(ufunc, a_kind, b_kind)
    if a_dtype is not a_kind or b_dtype is not b_kind:
        if ufunc in COMPARISONS and (a_kind is int or b_kind is int) and not is_float(a_dtype):
            return apply(ufunc, _comparand(a), _comparand(b))
        a, b = _converted(a, a_dtype), _converted(b, b_dtype)
    shape = a.shape
    if b.shape and b.shape != shape:
        shape = broadcast_shapes(shape, b.shape) if shape else b.shape
    return Lazy("ufunc", (a, b), ufunc, shape, result)


def power(base: Input, exponent: Input) -> Lazy:
    node = apply(np.power, base, exponent)
    base, exponent = node._operands
    given = exponent._operands[0] if exponent._op == "cast" else exponent
    if given._op != "scalar":
        return node
    if not is_float(node.dtype) and given._detail < 0:
        raise ValueError("Integers to negative integer powers are not allowed.")
    simpler = _SIMPLE_POWERS.get(float(given._detail))
    return node if simpler is None else apply(simpler, base)


def power_operator(base: Input, exponent: Input) -> Lazy:
    """NumPy's `** 2` is `square`, whose dtype for booleans is not that of `power`."""
    is_two = type(exponent) is int and exponent == 2
    return apply(np.square, base) if is_two and base.dtype.kind in "bf" else power(base, exponent)


def float_power(x1: Input, x2: Input) -> Lazy:
    return power(cast(as_node(x1), _F64), cast(as_node(x2), _F64))


def _rescaled(x: Input, numerator: float, denominator: float) -> Lazy:
    node = as_node(x)
    dtype = _loop(np.deg2rad, node.dtype)[-1]
    working = _F64 if dtype == _F64 else np.dtype(np.float32)
    factor = in_default_float_mode(lambda: working.type(numerator) / working.type(denominator))
    return cast(apply(np.multiply, cast(node, working), factor), dtype)


def deg2rad(x: Input) -> Lazy:
    return _rescaled(x, np.pi, 180)


def rad2deg(x: Input) -> Lazy:
    return _rescaled(x, 180, np.pi)


def weak_or_node(value: Input) -> Any:
    return value if type(value) in _WEAK else as_node(value)


def _common_dtype(*values: Any) -> DType:
    return np.result_type(*(value.dtype if type(value) is Lazy else value for value in values))


def where(condition: Input, x: Input = None, y: Input = None, /, *, hides: bool = False) -> Lazy:
    if x is None or y is None:
        raise TypeError("a lazy where needs x and y; for indexes, call gpured.evaluate first")
    x, y = weak_or_node(x), weak_or_node(y)
    dtype = _common_dtype(x, y)
    operands = cast(as_node(condition), BOOL), _converted(x, dtype), _converted(y, dtype)
    shape = broadcast_shapes(operands[0].shape, operands[1].shape, operands[2].shape)
    return Lazy("where", operands, hides, shape, dtype)


def clip(
    a: Input, a_min: Input = None, a_max: Input = None, *, min: Input = None, max: Input = None
) -> Lazy:
    node = as_node(a)
    low, high = (min if a_min is None else a_min), (max if a_max is None else a_max)
    if node.dtype.kind in "iu":  # As in NumPy, a Python int beyond the dtype's range is no bound.
        limits = np.iinfo(node.dtype)
        low = None if type(low) is int and low < limits.min else low
        high = None if type(high) is int and high > limits.max else high
    bounds = {np.maximum: low, np.minimum: high}
    given = {ufunc: weak_or_node(bound) for ufunc, bound in bounds.items() if bound is not None}
    node = cast(node, _common_dtype(node, *given.values()))
    for ufunc, bound in given.items():
        node = apply(ufunc, node, bound)
    return node
