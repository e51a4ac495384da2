"""The graph of a lazy value. Graphs can be thousands of nodes deep, so nothing recurses over one.

| _op     | _operands          | _detail                                                       |
|---------|--------------------|---------------------------------------------------------------|
| array   |                    | The user's array, read when evaluated; or a range that counts |
| scalar  |                    | A NumPy scalar                                                |
| cast    | x                  |                                                               |
| ufunc   | Of the loop's type | The ufunc, or a function like one: `numpy.sinc` or `philox`   |
| where   | condition, a, b    | Whether a false condition hides bad indexes in a              |
| view    | x                  | For each axis of x, (start, the result's axis or None, step)  |
| reshape | x                  |                                                               |
| roll    | x                  | (axis, shift)                                                 |
| window  | x                  | The axis that windows slide along. They lie on a new last one |
| stack   | The parts          | The axis                                                      |
| gather  | x, index arrays    | The user's number for each axis indexed, or None if unchecked |
| fold    | x                  | The ufunc that runs along the last axis, from left to right   |
| total   | See `totals.py`    | "sum", "dot" or "mean": exact along the last axis             |
| complex | real, imaginary    | Both have the node's shape                                    |
| reduce  | The call's arrays  | The `Call`, with nodes for its arrays                         |
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable
from typing import Any, TypeAlias

import numpy as np

from .. import _core
from .._arrays.containers import unwrap, without_unit
from .._arrays.coordinates import Coordinates
from .._arrays.device_array import DeviceArray
from .._arrays.dtypes import check_dtype
from .._arrays.foreign import shared_interface
from .._arrays.inputs import as_array, is_masked_array
from .._arrays.operators import Operators
from .._core import BARE, LABELLED, MOST_NODES, REFERS, RESIDENT
from .._runtime.hooks import hooks
from .._runtime.types import Input
from .formula_text import formula_text
from .inheriting import coordinates_of, take_snapshots

Shape: TypeAlias = tuple[int, ...]
DType: TypeAlias = "np.dtype[Any]"


class NotReal(TypeError):
    """A builder of real nodes was given a complex value. `complex_steps.py` may take over."""


NOT_REAL = "this takes only real numbers; apply it to z.real and z.imag, or to abs(z)"
LOSES_MASK = (
    "a formula would lose the mask or the nulls; fill them, and hide them with where= in the "
    "reduction, as in gpured.sum(gpured.lazy(x.data) * 2, where=~x.mask)"
)
ARITHMETIC = {np.add, np.subtract, np.multiply, np.divide}
# NumPy converts whatever it is given, so a larger result must be asked for by name.
_MOST_IMPLICIT_BYTES = 1 << 30


def _arithmetic(ufunc: np.ufunc, general: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    """Most operators in a formula join floats of one dtype, which the extension does by itself."""

    def method(self: Any, other: Any) -> Any:
        node = _of_like_floats(ufunc, self, other)
        return general(self, other) if node is None else node

    return method


class Lazy(_core.Node, Operators):
    """A formula over arrays. `gpured.evaluate`, or any of gpured's reductions, computes it."""

    __slots__ = ()

    __add__ = _arithmetic(np.add, Operators.__add__)
    __sub__ = _arithmetic(np.subtract, Operators.__sub__)
    __mul__ = _arithmetic(np.multiply, Operators.__mul__)
    __truediv__ = _arithmetic(np.divide, Operators.__truediv__)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **kwargs: Any) -> Any:
        """An operator comes here too, if a NumPy scalar is on its left."""
        is_plain = ufunc in ARITHMETIC and method == "__call__" and not kwargs
        if is_plain and (node := _of_like_floats(ufunc, *inputs)) is not None:
            return node
        return Operators.__array_ufunc__(self, ufunc, method, *inputs, **kwargs)

    def _count_nodes(self) -> int:
        return _census.weight_of(self)

    def _inherit(self) -> None:
        if self._origins & LABELLED:
            self._coordinates = coordinates_of(self)
        if self._origins & ~LABELLED == BARE | RESIDENT:
            take_snapshots(self)

    def _value(self) -> Any:
        return hooks.evaluate(self)

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        if copy is False:
            raise ValueError("a lazy value cannot reach NumPy without a copy")
        if is_masked(self):
            raise TypeError("a plain array would lose the mask; call gpured.evaluate")
        size = self.size * self.dtype.itemsize
        if size > _MOST_IMPLICIT_BYTES and size > _bytes_of_arrays(self):
            raise TypeError(
                f"this formula's elements would take {size / 2**30:.3g} GiB, more than its arrays; "
                "reduce it with gpured, or call gpured.evaluate to store them all the same"
            )
        return np.asarray(self._value(), dtype)

    def __copy__(self) -> Lazy:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return _from_rows, (_as_rows(self),)

    def __repr__(self) -> str:
        return f"Lazy(shape={self.shape}, dtype={self.dtype}, formula={formula_text(self)})"


_of_array, _of_like_floats = Lazy._of_array, Lazy._of_like_floats


class Terminal(Lazy):
    """A complex or masked value, which no real node but a reduction has as an operand."""

    __slots__ = ("_parts",)
    _parts: tuple[Lazy, Lazy]  # of a complex array or reduction, once a formula has needed them


class _Census:
    """Counts graphs that may be too large, seldom enough that building one takes linear time."""

    def __init__(self) -> None:
        self._waiting = 0

    def weight_of(self, node: Lazy) -> int:
        self._waiting -= 1
        if self._waiting > 0:
            return MOST_NODES
        self._waiting = 0
        count = len(post_order([node]))
        self._waiting = min(count // 8, MOST_NODES - count + MOST_NODES // 50)
        return count


_census = _Census()


def walk(
    roots: Iterable[Lazy], known: dict[Lazy, Any]
) -> tuple[dict[Lazy, int], list[Lazy], Hashable]:
    """As `_core.walk_graph`, for a graph within the limit."""
    walked = _core.walk_graph(roots, known)
    if len(walked[0]) > MOST_NODES:
        raise ValueError(
            f"a lazy expression may have at most {MOST_NODES:,} nodes; compute part of it with "
            "gpured.to_device, or replace a Python loop with an array axis"
        )
    return walked


def post_order(roots: Iterable[Lazy], known: dict[Lazy, Any] | None = None) -> list[Lazy]:
    """Each node once, after its operands. Those of `known` nodes are left out."""
    return list(walk(roots, known or {})[0])


def is_masked(node: Lazy) -> bool:
    return type(node) is Terminal and any(is_masked_array(n._detail) for n in post_order([node]))


def _bytes_of_arrays(root: Lazy) -> int:
    sizes = {
        id(node._detail): node.size * node.dtype.itemsize
        for node in post_order([root])
        if node._op == "array" and type(node._detail) is not range
    }
    return sum(sizes.values())


def _as_rows(root: Lazy) -> list[tuple[Any, ...]]:
    """The graph with row numbers for nodes, so that pickle and deepcopy need not recurse."""
    numbers = {node: k for k, node in enumerate(post_order([root]))}
    rows = []
    for node in numbers:
        detail = node._detail
        if node._op == "reduce":
            arrays = {
                name: numbers[v] for name, v in detail._asdict().items() if isinstance(v, Lazy)
            }
            detail = detail.changed(**dict.fromkeys(arrays)), arrays, node._layout
        operands = [numbers[each] for each in node._operands]
        fields = node._origins, node._coordinates
        rows.append((type(node), node._op, operands, detail, node.shape, node.dtype, *fields))
    return rows


def _from_rows(rows: list[tuple[Any, ...]]) -> Lazy:
    nodes: list[Lazy] = []
    for kind, op, operands, detail, shape, dtype, origins, coordinates in rows:
        if op == "reduce":
            call, fields, layout = detail
            detail = call.changed(**{name: nodes[k] for name, k in fields.items()})
        nodes.append(kind(op, tuple(nodes[k] for k in operands), detail, shape, dtype))
        nodes[-1]._origins, nodes[-1]._coordinates = origins, coordinates
        if op == "reduce":
            nodes[-1]._layout = layout
    return nodes[-1]


def scalar(value: Any) -> Lazy:
    return Lazy("scalar", (), value, (), value.dtype)


def number(value: Any, dtype: DType) -> Lazy:
    """A node for a Python number, rounded to nearest whatever the thread's mode."""
    return scalar(_core.in_default_float_mode(dtype.type, value))


def labelled(array: Input, coordinates: Coordinates | None) -> Lazy:
    node = as_operand(array)
    if coordinates:
        node._coordinates = coordinates
        node._origins |= LABELLED
    return node


def _array_node(value: Input) -> Lazy:
    array = as_array(value)
    masked = is_masked_array(value)
    # Whatever had to be converted, such as a list, is converted once.
    source = array if type(array) is np.ndarray and not masked else value
    if source is not value and shared_interface(value):  # Each evaluation waits for the GPU.
        source = value
    kind = Terminal if masked or array.dtype.kind == "c" else Lazy
    dtype = array.dtype if array.dtype.isnative else array.dtype.newbyteorder("=")
    node = kind("array", (), source, array.shape, dtype)
    if type(value) is DeviceArray:
        node._detail, node._origins = value, RESIDENT
    elif not isinstance(value, list | tuple | int | float | complex | np.generic):
        node._origins = BARE
    return node


def as_operand(value: Input) -> Lazy:
    """A node for anything that a reduction takes."""
    if isinstance(value, Lazy):
        return value
    if (node := _of_array(value)) is not None:
        return node
    if isinstance(value, np.generic) and value.dtype.kind != "c":
        check_dtype(value.dtype)
        return scalar(value)
    held = unwrap(value)
    if held is None:
        return _array_node(value)
    node = _array_node(without_unit(held, "a formula"))
    return labelled(node, held.coordinates)


def referring(value: Input) -> Lazy:
    """As `as_operand`, but no formula over the node takes snapshots."""
    node = as_operand(value)
    if node is value and not node._origins & REFERS:  # Others may hold it as it is.
        node = type(node)(node._op, node._operands, node._detail, node.shape, node.dtype)
        node._origins, node._coordinates = value._origins, value._coordinates
        if node._op == "reduce":
            node._layout = value._layout
    node._origins |= REFERS
    return node


def as_node(value: Input) -> Lazy:
    """A node for anything that a formula takes."""
    node = value if type(value) is Lazy else as_operand(value)
    if type(node) is Lazy:
        return node
    if node.dtype.kind == "c":
        raise NotReal(NOT_REAL)
    raise TypeError(LOSES_MASK)


def lazy(x: Input) -> Lazy:
    """Starts a formula. Operators and NumPy functions on the result stay lazy, and are fused.

    It refers to `x` without copying it, and reads it when the formula is computed, as it does the
    formula's other arrays.

    >>> x = gr.lazy([1.0, 2.0, 3.0])
    >>> gr.sum((x[:, None] - x) ** 2)  # the differences are never stored
    np.float64(12.0)
    """
    node = referring(x)
    if type(node) is Terminal and is_masked_array(node._detail):
        raise TypeError(LOSES_MASK)
    return node
