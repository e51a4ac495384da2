"""Lowering a graph to a program, by pushing each node's index down to the arrays."""

from __future__ import annotations

import math
from collections.abc import Generator
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .._arrays.views import strides_of
from .._graph.node import Lazy, Shape
from .._graph.totals import OF_PRODUCTS, OF_TERMS, OVER_COUNT, SHORT_AXIS, is_squared_length
from .affine import ZERO, Affine, Index, Variables, combine
from .assembler import BOOL, I64, NO_VALUE, U64, Assembler, Stream
from .leaves import Leaves
from .loops import loop_form, rows_of, turns_of
from .ufuncs import emit_ufunc

_DEEPEST_QUOTIENT = 16
# Each cut starts from the root again, so a longer chain is halved first.
_LONGEST_DESCENT = 1000
# A loop is not run again for more elements than this that share its result.
_MOST_REPEATS = 4


class Value(NamedTuple):
    number: int
    fault: int = NO_VALUE  # a boolean value that is true where a bad index went into this one


_Steps: TypeAlias = Generator[tuple[Lazy, Index], Value, Value]


class TooLarge(Exception):
    """The program does not fit one kernel. It may once this node has been computed."""

    def __init__(self, node: Lazy) -> None:
        self.node = node


class NeedsRandomAccess(Exception):
    """These arrays cannot be streamed after all."""

    def __init__(self, arrays: frozenset[int]) -> None:
        self.arrays = arrays


def _broadcast(index: Index, operand: Lazy) -> Index:
    own = index[len(index) - len(operand.shape) :]
    return tuple(ZERO if n == 1 else form for form, n in zip(own, operand.shape, strict=True))


def _viewed(node: Lazy, index: Index) -> Index:
    return tuple(
        Affine(start) if axis is None else combine(start, [(index[axis], step)])
        for start, axis, step in node._detail
    )


class Lowering:
    """One program, for any number of values over the same loop."""

    def __init__(self, leaves: Leaves, extents: Shape) -> None:
        self.code = Assembler()
        self.stacked_axes: set[int] = set()  # loop axes that choose among a stack's parts
        self.as_loops: dict[Lazy, Lazy] = {}  # for some short totals, a reduction to run instead
        self.loops: list[str] = []  # for `explain`
        self.turning: dict[int, int] = {}  # the arrays that loops walk, and their steps in bytes
        self.faults: dict[str, type[Exception]] = {}  # what a fault could mean
        self._leaves = leaves
        self._variables = Variables(self.code, len(extents))
        self._elements = math.prod(extents)
        self._loops: dict[int, int] = {}  # each loop's value, by the variable for its turn
        self._rows: dict[Lazy, dict[int, Lazy]] = {}  # kept alive, since `_done` goes by identity
        self._done: dict[tuple[int, Index], Value] = {}
        self._bulkiest: tuple[float, Lazy | None] = 0, None

    def lower(self, root: Lazy, index: Index) -> Value:
        """Each node's steps are a generator, which yields for the values of its operands."""
        code = self.code
        stack = [(root, index, code.bulk(), self._steps(root, index))]
        value: Any = None
        while stack:
            node, index, bulk, steps = stack[-1]
            try:
                operand, at = steps.send(value)
            except StopIteration as finished:
                value = self._done[id(node), index] = finished.value
                if code.is_overfull() and node._op != "faults":
                    raise self._overflow([(entry[0], entry[2]) for entry in stack]) from None
                if code.bulk() - bulk >= self._bulkiest[0] and self._can_cut(node):
                    self._bulkiest = code.bulk() - bulk, node
                stack.pop()
            else:
                value = self._done.get((id(operand), at))
                if value is None:
                    stack.append((operand, at, code.bulk(), self._steps(operand, at)))
        return Value(*value)

    def results(self, values: list[Value]) -> tuple[int, ...]:
        """The values for a reduction's x, y and where, and then their fault."""
        x, y, where = values
        # A bad index in the condition always counts, so it must not be able to hide itself.
        shown = where.number if where.fault == NO_VALUE else self._either(*where)
        return x.number, y.number, shown, self._either(x.fault, y.fault, where.fault)

    def with_labels(self, x: Value, labels: Value, groups: int, position: Affine) -> Value:
        """Makes the program give its own labels. Gives x, with their faults too."""
        code, number = self.code, labels.number
        if labels.fault != NO_VALUE:  # It must not hide behind a label of -1.
            number = code.select(labels.fault, code.literal(0, code.types[number]), number)
        is_signed = code.types[number] == I64
        # From -1, the labels then count from zero, and any below that is huge.
        moved = code.apply("add", number, code.literal(1, I64)) if is_signed else number
        limit = code.constant("groups", groups + is_signed)
        is_stray = code.apply("less_equal", code.cast(limit, U64), code.cast(moved, U64))
        flat = self._variables.emit("label", position)
        code.emit("label", code.types[number], number, is_stray, flat)
        return Value(x.number, self._either(x.fault, labels.fault))

    def _can_cut(self, node: Lazy) -> bool:
        plain = node._op in ("view", "window", "scalar", "array", "quiet", "faults")
        return not plain and node not in self._leaves.numbers

    def _overflow(self, unfinished: list[tuple[Lazy, float]]) -> Exception:
        """Cuts a finished node that is much of the program, or else one that began late in it."""
        if self._leaves.streamed:
            return NeedsRandomAccess(self._leaves.streamed)
        total, (bulk, finished) = self.code.bulk(), self._bulkiest
        being_cut = 2 if unfinished[0][0]._op in ("quiet", "faults") else 0
        nodes = [(node, began) for node, began in unfinished[being_cut:] if self._can_cut(node)]
        if len(nodes) > _LONGEST_DESCENT:
            return TooLarge(nodes[len(nodes) // 2][0])
        late = [node for node, began in nodes if began >= total / 2]
        if finished is not None and (bulk >= total / 4 or not late):
            return TooLarge(finished)
        if nodes:
            return TooLarge(late[0] if late else nodes[-1][0])
        return ValueError("this index has too many arrays for one kernel; index in two steps")

    def _either(self, *faults: int) -> int:
        result = NO_VALUE
        for fault in faults:
            if fault not in (NO_VALUE, result):
                result = (
                    fault if result == NO_VALUE else self.code.apply("bitwise_or", result, fault)
                )
        return result

    def _fault_value(self, value: Value) -> int:
        return self.code.literal(0, BOOL) if value.fault == NO_VALUE else value.fault

    def _choose(self, condition: int, a: Value, b: Value) -> Value:
        """Only the chosen value's fault counts."""
        number = self.code.select(condition, a.number, b.number)
        if a.fault == b.fault:
            return Value(number, a.fault)
        return Value(number, self.code.select(condition, *map(self._fault_value, (a, b))))

    def _read(self, number: int, dtype: Any, index: Index) -> int:
        array = self._leaves.arrays[number]
        strides, streamed = strides_of(array), number in self._leaves.streamed
        offset = combine(0, zip(index, strides, strict=True))
        if offset.is_strided:
            stream = Stream(number, offset.constant, self._variables.strides(offset))
            return self.code.load(stream, dtype, displaces=not streamed)
        if streamed:
            raise NeedsRandomAccess(frozenset([number]))
        (variable, step), *others = offset.terms
        if variable in self._loops and Affine(0, tuple(others)).is_strided:
            stream = Stream(number, offset.constant, self._variables.strides(offset))
            self.turning[number] = step
            return self.code.load_turn(stream, dtype, self._loops[variable], step)
        lowest = sum(min(0, (n - 1) * step) for n, step in zip(array.shape, strides, strict=True))
        within = self._variables.emit(("array", number), combine(-lowest, [(offset, 1)]))
        return self.code.gather(number, within, dtype)

    def _steps(self, node: Lazy, index: Index) -> _Steps:
        code, leaves = self.code, self._leaves
        if 0 in node.shape:  # Only a bad index can lead here.
            return Value(code.literal(0, node.dtype))
        if node in leaves.numbers:
            number = self._read(leaves.numbers[node], node.dtype, index)
            if node not in leaves.fault_numbers:
                return Value(number)
            self.faults["an index is out of bounds, or an integer power is negative"] = IndexError
            return Value(number, self._read(leaves.fault_numbers[node], BOOL, index))
        if node._op == "scalar":
            return Value(code.scalar(leaves.positions[node], node.dtype))
        if type(node._detail) is range:
            return Value(self._variables.emit(range, index[0]))
        if node._op in ("view", "reshape", "roll", "window"):
            return (yield node._operands[0], self._rearranged(node, index))
        steps: _Steps = getattr(self, f"_{node._op}")(node, index)
        return (yield from steps)

    def _rearranged(self, node: Lazy, index: Index) -> Index:
        if node._op == "view":
            return _viewed(node, index)
        if node._op == "window":
            *own, shift = index
            own[node._detail] = combine(0, [(own[node._detail], 1), (shift, 1)])
            return tuple(own)
        if self._variables.depth(index) > _DEEPEST_QUOTIENT:
            raise TooLarge(node)
        if node._op == "reshape":
            return self._variables.reshaped(id(node), index, node.shape, node._operands[0].shape)
        axis, shift = node._detail
        moved = combine(node.shape[axis] - shift, [(index[axis], 1)])
        wrapped = self._variables.modulo(id(node), moved, node.shape[axis])
        return (*index[:axis], wrapped, *index[axis + 1 :])

    def _operands(self, node: Lazy, index: Index) -> Generator[Any, Value, list[Value]]:
        values = []
        for operand in node._operands:
            values.append((yield operand, _broadcast(index, operand)))
        return values

    def _cast(self, node: Lazy, index: Index) -> _Steps:
        value = yield node._operands[0], index
        return Value(self.code.cast(value.number, node.dtype), value.fault)

    def _ufunc(self, node: Lazy, index: Index) -> _Steps:
        values = yield from self._operands(node, index)
        faults = [value.fault for value in values]
        if node._detail is np.power and node.dtype.kind == "i":
            self.faults["Integers to negative integer powers are not allowed"] = ValueError
            faults.append(self.code.apply("less", values[1].number, self.code.literal(0, I64)))
        number = emit_ufunc(self.code, node._detail, node.dtype, *[v.number for v in values])
        return Value(number, self._either(*faults))

    def _where(self, node: Lazy, index: Index) -> _Steps:
        condition, a, b = yield from self._operands(node, index)
        chosen = self._choose(condition.number, a, b)
        faults = [chosen.fault] if node._detail else [a.fault, b.fault]
        return Value(chosen.number, self._either(condition.fault, *faults))

    def _fold(self, node: Lazy, index: Index) -> _Steps:
        (terms,) = node._operands
        number, fault = yield terms, (*index, ZERO)
        for k in range(1, terms.shape[-1]):
            term = yield terms, (*index, Affine(k))
            number = emit_ufunc(self.code, node._detail, node.dtype, number, term.number)
            fault = self._either(fault, term.fault)
        # A sum of zeros is +0, as squares and magnitudes already are.
        signed = terms._detail is not np.absolute and not is_squared_length(terms, terms.shape[-1])
        if node._detail is np.add and self.code.types[number].kind == "f" and signed:
            number = self.code.apply("add", number, self.code.literal(0, node.dtype))
        return Value(number, fault)

    def _total(self, node: Lazy, index: Index) -> _Steps:
        if node in self.as_loops:
            return (yield from self._reduce(self.as_loops[node], index, node))
        code, name, length = self.code, node._detail, node._operands[0].shape[-1]
        rows = node._operands[: 2 if name == OF_PRODUCTS else 1]
        lists: list[list[Value]] = [[] for _ in rows]
        for k in range(length):
            for row, terms in zip(rows, lists, strict=True):
                terms.append((yield row, _broadcast((*index, Affine(k)), row)))
        for other in node._operands[len(rows) :]:
            value = yield other, _broadcast(index, other)
            if name == OF_TERMS:
                lists[0].append(value)
            else:
                lists.append([value])
        if name == OVER_COUNT and len(lists) == 1:
            lists.append([Value(code.literal(length, node.dtype))])
        arguments = [code.listed([term.number for term in terms]) for terms in lists]
        fault = self._either(*[term.fault for terms in lists for term in terms])
        return Value(code.emit(name, node.dtype, *arguments), fault)

    def _reduce(self, node: Lazy, index: Index, original: Lazy | None = None) -> _Steps:
        """One that has not been computed, because its result is large."""
        code, form = self.code, loop_form(node)
        failure = TooLarge(node if original is None else original)
        if form is None or self._elements > _MOST_REPEATS * node.size:
            raise failure
        rows = self._rows[node] = self._rows.get(node) or rows_of(node)
        kept = self._variables.reshaped(id(node), index, node.shape, rows[0].shape[:-1])
        loop = code.open_loop(form.kind, turns_of(node), node._detail.ddof)
        self.loops.append(f"the {turns_of(node):,} terms of {node._detail.name}")
        turn = self._variables.of(loop)
        self._loops[turn.terms[0][0]] = loop
        operands = {}
        for number, row in rows.items():
            operands[number], fault = yield row, _broadcast((*kept, turn), row)
            if fault != NO_VALUE:
                raise failure
        value = code.close_loop(loop, node.dtype, *form.emit(code, operands))
        if code.has_nested_loops:
            raise failure
        return Value(value)

    def _stack(self, node: Lazy, index: Index) -> _Steps:
        axis, parts = node._detail, node._operands
        choice, rest = index[axis], index[:axis] + index[axis + 1 :]
        if not choice.terms:
            return (yield parts[choice.constant], rest)
        if len(parts) > SHORT_AXIS:
            raise TooLarge(node)
        self.stacked_axes.update(variable for variable, _ in choice.terms)
        chosen = self._variables.emit(id(node), choice)
        value = yield parts[0], rest
        for k, part in enumerate(parts[1:], 1):
            other = yield part, rest
            is_chosen = self.code.apply("equal", chosen, self.code.literal(k, I64))
            value = self._choose(is_chosen, other, value)
        return value

    def _gather(self, node: Lazy, index: Index) -> _Steps:
        code, (source, *arrays) = self.code, node._operands
        split = len(index) - source.ndim + len(arrays)
        chosen: list[Affine] = []
        faults = []
        for array, axis, extent in zip(arrays, node._detail, source.shape, strict=False):
            at = _broadcast(index[:split], array)
            if array._op == "view" and isinstance(array._operands[0]._detail, range):
                chosen.extend(_viewed(array, at))
                continue
            given = yield array, at
            if axis is None:  # The index is known to be in range.
                faults.append(given.fault)
                chosen.append(self._variables.of(code.cast(given.number, I64)))
                continue
            size, number = code.constant((id(node), axis), extent), code.cast(given.number, I64)
            if array.dtype.kind == "i":
                negative = code.apply("less", number, code.literal(0, I64))
                number = code.select(negative, code.apply("add", number, size), number)
            beyond = code.apply("less_equal", code.cast(size, U64), code.cast(number, U64))
            self.faults[f"an index is out of bounds for axis {axis} with size {extent}"] = (
                IndexError
            )
            faults += [given.fault, beyond]
            chosen.append(self._variables.of(number))
        value = yield source, (*chosen, *index[split:])
        return Value(value.number, self._either(*faults, value.fault))

    # A node that is cut from a large graph is stored as these two, since hidden faults never raise.

    def _quiet(self, node: Lazy, index: Index) -> _Steps:
        return Value((yield node._operands[0], index).number)

    def _faults(self, node: Lazy, index: Index) -> _Steps:
        return Value(self._fault_value((yield node._operands[0], index)))
