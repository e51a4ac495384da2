"""Reductions over data that arrives in chunks."""

from __future__ import annotations

import contextlib
import copyreg
import operator
import threading
from collections.abc import Callable
from copy import deepcopy
from types import MemberDescriptorType
from typing import TYPE_CHECKING, Any, SupportsIndex

import numpy as np

from .. import _core
from .._adapters.containers import without_containers
from .._calls.preparing import prepared, with_weak_numbers
from .._compiler.evaluation import evaluate, keep_on_device
from .._graph.node import Lazy, Terminal
from .._runtime.types import NO_VALUE, Axes, Input, Result
from .._streaming import state_format
from .._streaming.backlog import Backlog, held_back
from .._streaming.out_of_core import state_of_chunk
from .._streaming.recipe import (
    MOST_POSITIONS,
    Contents,
    Recipe,
    checked_recipe,
    joined_spans,
    order_named,
)
from .._streaming.state import State, counts_of, merged, moved, result_of
from .names import name_of

if TYPE_CHECKING:
    from numpy.typing import DTypeLike
    from typing_extensions import Self


def _computed(value: Input, device: str | None) -> Input:
    if type(value) is Terminal:  # It may be masked, which a DeviceArray cannot be.
        return evaluate(value, device=device)
    with contextlib.suppress(_core.DeviceMemoryError):
        return keep_on_device(value, device)
    return evaluate(value, device=device)


class Accumulator:
    """A reduction of chunks, with the bits of one call on their concatenation along `axis`.

    `op` is the reduction or its name, and the keywords are its own. Accumulators merge in any
    order, and pickle to bytes that depend only on the data. A call that fails changes nothing.

    >>> spread = gr.Accumulator("var", ddof=1)
    >>> for chunk in [1e15 + 1, 1e15 + 2], [1e15 + 3]:
    ...     spread.add(chunk)
    >>> spread.result()
    np.float64(1.0)
    """

    __slots__ = ("__weakref__", "_device", "_held", "_is_busy", "_lock", "_recipe")
    __module__ = "gpured"  # Pickles name the class by this.

    def __init__(
        self,
        op: str | Callable[..., Any],
        *,
        axis: Axes = None,
        num_groups: SupportsIndex | None = None,
        dtype: DTypeLike | None = None,
        ddof: float = 0,
        ord: float | str | None = None,
        device: str | None = None,
    ) -> None:
        if device is not None:
            _core.check_device(device)
        self._recipe: Recipe = checked_recipe(name_of(op), ord, axis, num_groups, dtype, ddof)
        self._device = device
        # Contents are immutable, and one assignment replaces them.
        self._held: Contents | Backlog | None = None
        self._lock = threading.RLock()
        self._is_busy = False

    def add(
        self,
        *operands: Input,
        where: Input = True,
        weights: Input = None,
        by: Input = None,
        lengths: Input = None,
        start: SupportsIndex | None = None,
    ) -> None:
        """Takes in a chunk, whose `operands` are one array, or two for `dot` and `vecdot`.

        `where`, `by` and `lengths` describe this chunk alone, as they would in a single call.
        `weights` serves `average`, and is `b` for `logsumexp`. `start` is the chunk's position
        along the axis, for `argmax` and the like; by default it follows the furthest chunk so far.

        >>> totals = gr.Accumulator("sum", num_groups=2)
        >>> totals.add([1, 10], by=[0, 1])
        >>> totals.add([2, 3], by=[0, 0])
        >>> totals.result()
        array([ 6, 10])
        """
        recipe = self._recipe
        wanted = recipe.operand_counts()[0]
        if len(operands) != wanted:
            arity = "one array" if wanted == 1 else "two arrays"
            raise TypeError(f"add takes {arity} for {recipe.op}, not {len(operands)}")
        if weights is not None:
            if wanted + 1 not in recipe.operand_counts():
                raise TypeError(f"{recipe.op} takes no weights; average and logsumexp do")
            operands += (weights,)
        if (by is None) != (recipe.num_groups is None):
            raise ValueError(
                "by and num_groups go together: Accumulator(..., num_groups=k).add(..., by=)"
            )
        position = None if start is None else operator.index(start)
        if position is not None and position < 0:
            raise ValueError(f"start must not be negative, but is {start}")
        arrays = dict(zip(("x", "y"), operands, strict=False), where=where, by=by, lengths=lengths)
        call = recipe.call(len(operands), device=self._device, **arrays)
        call = without_containers(call, "an Accumulator")
        for name in arrays:
            if isinstance(value := getattr(call, name), Lazy):
                call = call.changed(**{name: _computed(value, self._device)})
        call = prepared(with_weak_numbers(call))
        may_wait = by is not None and (position is None or not recipe.traits.is_position)
        if may_wait and self._replace(lambda: held_back(self._held, call)):
            return
        chunk = state_of_chunk(call)
        if not chunk.length and all(
            isinstance(each, list | tuple) and not each for each in operands[:wanted]
        ):
            return  # An empty list is float64 only for want of a dtype.
        self._replace(lambda: self._joined(self._placed(chunk, position)))

    def merge(self, other: Accumulator) -> None:
        """Takes in all that `other` holds. It must have the same settings, and is not changed.

        >>> early, late = gr.Accumulator("argmax"), gr.Accumulator("argmax")
        >>> early.add([3.0, 1.0], start=0)
        >>> late.add([2.0, 5.0], start=2)
        >>> late.merge(early)
        >>> late.result()
        np.int64(3)
        """
        if not isinstance(other, Accumulator):
            raise TypeError(f"merge takes an Accumulator, not {type(other).__name__}")
        if other._recipe != self._recipe:
            raise ValueError(f"cannot merge {other!r} into {self!r}")
        if (contents := other._contents) is not None:
            self._replace(lambda: self._joined(contents))

    def result(self, *, fill_value: Any = None) -> Result:
        """The reduction of everything so far, with its warnings and errors. More can be added.

        For `min`, `max` and their kin, `fill_value` is the result of an output with no elements.

        >>> peaks = gr.Accumulator("max", num_groups=3)
        >>> peaks.add([4, 9], by=[0, 2])
        >>> peaks.result(fill_value=-1)
        array([ 4, -1,  9])
        """
        if fill_value is not None and not self._recipe.takes_fill_value:
            raise TypeError(f"{self._recipe.op} takes no fill_value")
        state = self._state()
        fill = NO_VALUE if fill_value is None else fill_value
        return result_of(self._recipe.call(len(state.dtypes), fill_value=fill), state)

    @property
    def count(self) -> Result:
        """The elements in each output: those that were visible and, in a `nan` form, not NaN.

        >>> means = gr.Accumulator("nanmean", axis=0)
        >>> means.add([[1.0, np.nan], [2.0, 5.0]])
        >>> means.count
        array([2, 1])
        """
        if self._contents is None and self._recipe.axis is not None:
            return np.int64(0)
        state = self._state()
        return np.maximum(counts_of(self._recipe.call(len(state.dtypes)), state), 0)

    def copy(self) -> Self:
        """An independent accumulator with the same contents. It takes no time or memory.

        >>> total = gr.Accumulator("sum")
        >>> total.add([1.0])
        >>> before = total.copy()
        >>> total.add([2.0])
        >>> before.result(), total.result()
        (np.float64(1.0), np.float64(3.0))
        """
        twin = type(self).__new__(type(self))
        Accumulator.__init__(twin, self._recipe.op, device=self._device)
        twin._recipe, twin._held = self._recipe, self._held
        twin._set_attributes(self._attributes())
        return twin

    __copy__ = copy

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        twin = memo[id(self)] = self.copy()
        twin._set_attributes(deepcopy(self._attributes(), memo))
        return twin

    def __reduce__(self) -> tuple[Any, ...]:
        state: Any = self.__getstate__()
        if type(self) is Accumulator:
            return Accumulator, (self._recipe.op,), state
        if type(self).__getstate__ is Accumulator.__getstate__:
            state = state, self._attributes()
        # A subclass's __init__ may take other arguments, so loading does not call it.
        return copyreg.__newobj__, (type(self),), state  # type: ignore[attr-defined]

    def __getstate__(self) -> bytes:
        return state_format.dump(self._recipe, self._contents)

    def __setstate__(self, data: bytes | tuple[bytes, dict[str, Any]]) -> None:
        stored, attributes = data if isinstance(data, tuple) else (data, {})
        recipe, contents = state_format.load(stored)
        if not hasattr(self, "_lock"):
            Accumulator.__init__(self, recipe.op)
        with self._lock:
            self._recipe, self._held = recipe, contents
        self._set_attributes(attributes)

    def __repr__(self) -> str:
        op, order, axis, num_groups, dtype, ddof = self._recipe
        options: dict[str, object] = {
            "axis": axis,
            "num_groups": num_groups,
            "dtype": dtype or None,
        }
        options |= {"ddof": ddof or None, "ord": order_named(order)}
        shown = "".join(f", {key}={value!r}" for key, value in options.items() if value is not None)
        return f"Accumulator({op!r}{shown})"

    def _attributes(self) -> dict[str, Any]:
        """Those that a subclass has added, in its __dict__ or in slots."""
        slots = {
            name: getattr(self, name)
            for owner in type(self).__mro__
            if owner is not Accumulator
            for name, member in vars(owner).items()
            if isinstance(member, MemberDescriptorType) and hasattr(self, name)
        }
        return getattr(self, "__dict__", {}) | slots

    def _set_attributes(self, attributes: dict[str, Any]) -> None:
        for name, value in attributes.items():
            object.__setattr__(self, name, value)

    @property
    def _contents(self) -> Contents | None:
        held = self._held
        return held.contents() if isinstance(held, Backlog) else held

    def _state(self) -> State:
        """With no chunks, that of an empty float64 array."""
        if (contents := self._contents) is not None:
            return contents.state
        recipe = self._recipe
        if recipe.axis is not None:
            raise ValueError("the result's shape is unknown until a chunk is added")
        empty = np.empty((0, 0) if recipe.ord == "fro" else 0)
        by = None if recipe.num_groups is None else empty.astype(np.intp)
        y = empty if recipe.traits.takes_vectors else None
        return state_of_chunk(recipe.call(1, x=empty, y=y, by=by, device="cpu"))

    def _placed(self, chunk: State, start: int | None) -> Contents:
        if not self._recipe.traits.is_position or not chunk.length:
            return Contents(chunk, ())
        if start is None:
            start = self._contents.spans[-1][1] if self._contents and self._contents.spans else 0
        if start + chunk.length > MOST_POSITIONS:
            raise OverflowError("positions must be below 2**63")
        state = moved(self._recipe.call(1), chunk, start) if start else chunk
        return Contents(state, ((start, start + chunk.length),))

    def _replace(self, new: Callable[[], Contents | Backlog | None]) -> bool:
        """Holds what `new` gives, unless that is None.

        Other threads wait their turn. A signal handler on this one could wait for ever.
        """
        with self._lock:
            if self._is_busy:
                raise RuntimeError("a signal handler cannot add to an accumulator that is in use")
            try:
                self._is_busy = True
                if (held := new()) is not None:
                    self._held = held
                return held is not None
            finally:
                self._is_busy = False

    def _joined(self, new: Contents) -> Contents:
        if self._contents is None:
            return new
        state, spans = self._contents
        if state.length + new.state.length > MOST_POSITIONS:
            raise OverflowError("an accumulator holds fewer than 2**63 positions")
        call = self._recipe.call(len(state.dtypes))
        return Contents(merged(call, state, new.state), joined_spans(spans, new.spans))
