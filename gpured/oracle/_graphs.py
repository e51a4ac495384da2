"""Whole lazy graphs, evaluated a node at a time."""

import functools
import inspect
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, ParamSpec

import numpy as np

from ._arguments import refuse_containers
from ._dtypes import Array, is_float
from ._faults import Faults, node_faults, raise_any, raise_visible
from ._nodes import FIELD_OF, Node, is_lazy, node_value

P = ParamSpec("P")


def post_order(roots: Sequence[Node]) -> list[Node]:
    """Each node once, after its operands. Graphs can be too deep for recursion."""
    order, seen = [], set()
    pending = [(root, False) for root in reversed(roots)]
    while pending:
        node, ready = pending.pop()
        if ready:
            order.append(node)
        elif id(node) not in seen:
            seen.add(id(node))
            pending += [(node, True), *((each, False) for each in reversed(node._operands))]
    return order


def _values_and_faults(roots: Sequence[Node]) -> list[tuple[Array, Faults]]:
    order = post_order(roots)
    uses = Counter(id(each) for node in order for each in node._operands)
    uses.update(map(id, roots))
    known: dict[int, tuple[Array, Faults]] = {}
    for node in order:
        operands = [known[id(each)][0] for each in node._operands]
        faults = node_faults(node, operands, [known[id(each)][1] for each in node._operands])
        known[id(node)] = node_value(node, operands), faults
        for each in node._operands:
            uses[id(each)] -= 1
            if not uses[id(each)]:
                del known[id(each)]
    return [known[id(root)] for root in roots]


def _as_result(value: Array) -> Any:
    result = value.copy()
    if is_float(result.dtype):
        data = np.asarray(result)
        if (nans := np.isnan(data)).any():
            data[nans] = np.nan
    return result if result.ndim else result[()]


def evaluate(*values: Any) -> Any:
    """Computes lazy `values` with NumPy, a whole array for each step. Several give a tuple.

    Reductions are the oracle's own. `exp`, `log`, `power` and the other transcendental functions
    are NumPy's, which may differ from gpured's by an ulp or so. All else has gpured's bits.

    >>> gr.oracle.evaluate(gr.lazy([1.0, 2.0]) / 4)
    array([0.25, 0.5 ])
    """
    if not values:
        raise TypeError("evaluate needs at least one value")
    computed = iter(_values_and_faults([value for value in values if is_lazy(value)]))
    results = []
    for value in values:
        if isinstance(value, tuple) and any(map(is_lazy, value)):
            results.append(getattr(value, "_make", tuple)(map(evaluate, value)))
            continue
        array, faults = next(computed) if is_lazy(value) else (np.asanyarray(value), None)
        raise_any(faults)
        results.append(_as_result(array))
    return results[0] if len(results) == 1 else tuple(results)


def taking_lazy(function: Callable[P, Any]) -> Callable[P, Any]:
    """Makes a reduction evaluate its lazy arguments first."""
    signature = inspect.signature(function)

    @functools.wraps(function)
    def wrapper(*args: P.args, **kwargs: P.kwargs) -> Any:
        refuse_containers((*args, *kwargs.values()))
        if not any(map(is_lazy, (*args, *kwargs.values()))):
            return function(*args, **kwargs)
        bound = signature.bind(*args, **kwargs)
        bound.apply_defaults()
        lazy = {k: v for k, v in bound.arguments.items() if is_lazy(v) and k != "out"}
        faults = {}
        for name, (value, marks) in zip(lazy, _values_and_faults([*lazy.values()]), strict=True):
            bound.arguments[name] = value
            if marks is not None:
                faults[FIELD_OF.get(name, name)] = marks
        if faults:
            fields = {FIELD_OF.get(k, k): v for k, v in bound.arguments.items()}
            raise_visible(function.__name__, fields, dict(faults))
        return function(*bound.args, **bound.kwargs)

    wrapper.__module__ = "gpured.oracle"  # where pickle finds it
    return wrapper
