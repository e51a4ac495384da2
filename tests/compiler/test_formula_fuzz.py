"""Seeded formulas, random or damaged, given straight to the extension. Best run under ASan."""

import copy
import dataclasses
import os
import random
import re
import struct
import warnings

import numpy as np
import pytest
from checks import FLOATS, assert_same_bits, resident_view, wide_range
from random_programs import Program
from simulator import KERNELS

import gpured as gr
from gpured import _core
from gpured._calls.call import Call
from gpured._calls.traits import TRAITS
from gpured._graph.reductions import stand_in

ROUNDS = int(os.environ.get("GPURED_FUZZ_ROUNDS", "300"))
ROWS, MOST_INSTRUCTIONS, _, MOST_STREAMS, MOST_TABLES, MOST_CALLS, MOST_TURNS = (
    _core.describe_programs()
)
OPCODES = tuple(row[0] for row in ROWS)
INSTRUCTION = struct.Struct("=BBhhh")
NO_VALUE = -1

BOOL, I64, U64, F32, F64 = map(np.dtype, ("?", "i8", "u8", "f4", "f8"))
DTYPES = [np.dtype(t) for t in ("?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", *FLOATS)]
TYPE_SETS = {
    "FLOATS": (F32, F64),
    "INTEGERS": (I64, U64),
    "NUMBERS": (F32, F64, I64, U64),
    "BITS": (I64, U64, BOOL),
}
OPERATIONS = [
    (name, int(values), TYPE_SETS[types], gives_bool == "1")
    for name, values, types, gives_bool in re.findall(
        r"X\((\w+), (\d), GR_(\w+), (\d),", (KERNELS / "operation_list.h").read_text()
    )
]
REDUCTIONS = list(TRAITS)
TAKE_Y = [name for name, row in TRAITS.items() if row.needs_y or row.may_take_y or row.y_is_weights]
INNER_REDUCTIONS = ["sum", "mean", "sum_of_products", "norm_2", "std", "min", "argmax", "logsumexp"]
INNER_REDUCTIONS += ["var", "max", "argmin"]
EDGES = [0, 1, 2, 7, 8, 64, 2**15, 2**31, 2**32, 2**60, 2**62, 2**63, 2**64]
ERRORS = (ValueError, TypeError, IndexError, OverflowError, ZeroDivisionError)


@dataclasses.dataclass
class Formula:
    """The arguments of `_core.reduce_formula`, as lists."""

    code: list
    scalars: list
    extents: list
    streams: list
    tables: list
    calls: list

    @classmethod
    def unpacked(cls, formula, calls):
        code, scalars, extents, streams, tables = formula
        return cls(
            [list(fields) for fields in INSTRUCTION.iter_unpack(code)],
            [word for (word,) in struct.iter_unpack("=q", scalars)],
            list(extents),
            [[array, offset, list(strides)] for array, offset, strides in streams],
            list(tables),
            [[call, list(values)] for call, values in calls],
        )

    def copy(self):
        def lists(item):
            return [lists(part) for part in item] if type(item) is list else item

        return Formula(*map(lists, vars(self).values()))

    def arguments(self, place=lambda array: array):
        code = b"".join(
            struct.pack("=BBHHH", op % 256, kind % 256, *(field % 2**16 for field in fields))
            for op, kind, *fields in self.code
        )
        scalars = b"".join(struct.pack("=Q", word % 2**64) for word in self.scalars)
        streams = [(a if a is None else place(a), at, tuple(by)) for a, at, by in self.streams]
        tables = tuple(a if a is None else place(a) for a in self.tables)
        formula = code, scalars, tuple(self.extents), tuple(streams), tables
        return formula, tuple((call, tuple(values)) for call, values in self.calls)


def outcome(formula, calls):
    """The results, or else an exception that gives a reason."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", RuntimeWarning)
            return _core.reduce_formula(formula, calls)
    except ERRORS as error:
        refusal = error
    assert str(refusal)
    return refusal


def working_type(dtype):
    if dtype in FLOATS:
        return F64 if dtype == F64 else F32
    return {"b": BOOL, "i": I64, "u": U64}[dtype.kind]


def random_array(rng, size, dtype):
    """Any bits at all, or small whole numbers. It owns its memory, so ASan guards both ends."""
    bits = np.frombuffer(rng.randbytes(size * dtype.itemsize), dtype)
    return bits.copy() if rng.random() < 0.4 else (bits.view("i1")[:size] // 8).astype(dtype)


class Generator:
    """Builds a formula whose types agree, and whose streams touch both ends of their arrays."""

    def __init__(self, rng, steps, reductions=REDUCTIONS):
        self.rng, self.types, self.links = rng, [], set()
        self.closed = set()  # the values of loops that have ended
        lengths = [2, 3, 4, 5, 16, 17, 33, 70] + [0, 1, 1100] * (rng.random() < 0.2)
        self.shape = [10**9]
        while np.prod(np.maximum(self.shape, 1)) > 5000:
            self.shape = rng.choices(lengths, k=rng.choice([0, 1, 1, 2, 2, 2, 3, 4]))
        self.formula = Formula([], [], [n for n in self.shape if n != 1], [], [], [])
        self.load()
        kinds = [self.operate] * 8 + [self.load, self.cast] * 2
        kinds += [self.coordinate, self.scalar, self.literal, self.gather, self.select, self.total]
        kinds += [self.loop]
        for _ in range(steps):
            rng.choice(kinds)()
        if self.shape and len(self.formula.streams) < MOST_STREAMS and rng.random() < 0.06:
            self.call_by_own_labels(rng.choice(reductions))
            return
        axis = rng.choice([None, *range(len(self.shape))])
        for _ in range(rng.choice([1, 1, 1, 1, 2, 3, MOST_CALLS if steps > 20 else 2])):
            self.call(rng.choice(reductions), axis)

    def emit(self, name, dtype, a=0, b=0, c=0):
        self.formula.code.append([OPCODES.index(name), _core.type_code(dtype), a, b, c])
        self.types.append(working_type(dtype))
        return len(self.types) - 1

    def recent(self):
        return max(self.rng.choices(self.usable(), k=3))

    def usable(self):
        return [value for value in range(len(self.types)) if value not in self.closed]

    def value(self, dtype):
        found = [value for value in self.usable() if self.types[value] == dtype]
        if found and self.rng.random() < 0.8:
            return max(self.rng.choices(found, k=2))
        return self.emit("cast", dtype, self.recent())

    def constant(self, word):
        self.formula.scalars.append(word)
        return len(self.formula.scalars) - 1

    def walk(self):
        """Strides in elements, the element that they start from, and how many they span."""
        extents, strides, span, start = self.formula.extents, {}, 1, 0
        for axis in self.rng.sample(range(len(extents)), len(extents)):
            strides[axis] = span * self.rng.choice([1, 1, 1, 1, 0, -1, 2])
            reach = strides[axis] * max(extents[axis] - 1, 0)
            span, start = span + abs(reach), start - min(reach, 0)
        return [strides[axis] for axis in range(len(extents))], start, span

    def stream(self, array, start, strides):
        self.formula.streams.append([array, start, strides])
        return len(self.formula.streams) - 1

    def load(self):
        if len(self.formula.streams) == MOST_STREAMS:
            return
        dtype, (strides, start, span) = self.rng.choice(DTYPES), self.walk()
        size, moved = dtype.itemsize, self.rng.choice([0, 0, 0, 1, 5])
        array = random_array(self.rng, span + moved, dtype)
        if dtype.kind in "iu" and self.rng.random() < 0.1:
            array = array.astype(dtype.newbyteorder())
        stream = self.stream(array, start * size, [stride * size for stride in strides])
        self.emit("load", dtype, stream, self.constant(moved * size) if moved else NO_VALUE)

    def coordinate(self):
        if len(self.formula.streams) < MOST_STREAMS:
            self.emit("coordinate", I64, self.stream(None, 0, self.walk()[0]))

    def scalar(self):
        word = self.rng.choice([self.rng.getrandbits(64), edge(self.rng)])
        self.emit("scalar", self.rng.choice(DTYPES), self.constant(word))

    def literal(self):
        dtype = working_type(self.rng.choice(DTYPES))
        self.emit("literal", dtype, self.rng.choice([0, 1, -1, 2, 63, 64, -(2**15)]))

    def gather(self):
        tables, dtype = self.formula.tables, self.rng.choice(DTYPES)
        if len(tables) < MOST_TABLES:
            tables.append(random_array(self.rng, self.rng.choice([1, 2, 9, 300]), dtype))
            self.emit("gather", dtype, self.value(I64), len(tables) - 1)

    def cast(self):
        self.emit("cast", self.rng.choice(DTYPES), self.recent())

    def select(self):
        dtype = self.types[self.recent()]
        self.emit("select", dtype, self.value(dtype), self.value(dtype), self.value(BOOL))

    def listed(self, dtype, length):
        """Its links may later be used as values, and its terms are none."""
        terms = [self.value(dtype) for _ in range(length)]
        terms = [self.emit("cast", dtype, term) if term in self.links else term for term in terms]
        for term in terms[1:]:
            terms[0] = self.emit("link", dtype, terms[0], term)
            self.links.add(terms[0])
        return terms[0]

    def total(self):
        rng = self.rng
        name, dtype = rng.choice(["sum", "dot", "mean"]), np.dtype(rng.choice(FLOATS))
        kinds = [F64, F64, I64, U64] if dtype == F64 else [F32]
        length = rng.choice([1, 2, 3, 3, 5, 9])
        lists = [self.listed(rng.choice(kinds), length) for _ in range(1 + (name == "dot"))]
        counts = [self.value(kinds[0]), self.emit("literal", kinds[0], length)]
        self.emit(name, dtype, *lists, *[rng.choice(counts)] * (name == "mean"))

    def load_turn(self, turns):
        dtype, (strides, start, span) = self.rng.choice(DTYPES), self.walk()
        size, step = dtype.itemsize, self.rng.choice([1, 1, 0, -1, 3, span])
        array = random_array(self.rng, span + abs(step) * (turns - 1), dtype)
        start -= min(step, 0) * (turns - 1)
        stream = self.stream(array, start * size, [stride * size for stride in strides])
        return self.emit("load_turn", dtype, stream, NO_VALUE, self.constant(step * size))

    def loop(self):
        """Its terms mix the turn, or what is loaded at each, with values from before it."""
        rng, dtype = self.rng, self.rng.choice([F32, F64, I64])
        name = rng.choice(INNER_REDUCTIONS)
        row = stand_in((9,), dtype)
        call = Call(name, row, row if TRAITS[name].needs_y else None)
        kind, _, x, y = _core.describe_loop(call)
        terms = F64 if name == "logsumexp" and dtype == I64 else dtype
        result = _core.describe(call)[1]
        outer, turns = [self.value(terms) for _ in range(2)], rng.choice([1, 2, 3, 17, 70])
        first = value = self.emit("loop", I64, self.constant(turns), self.constant(0), kind)
        if len(self.formula.streams) < MOST_STREAMS and rng.random() < 0.8:
            value = self.load_turn(turns)
        value = self.emit("cast", terms, value)
        for other in outer[: rng.randrange(3)]:
            operation = rng.choice(["add", "multiply", "minimum"])
            value = self.emit(operation, terms, value, other)
        self.closed.update(range(first, len(self.types)))
        self.emit("close", result, value, value if x == y else outer[0], first)

    def operate(self):
        name, values, types, gives_bool = self.rng.choice(OPERATIONS)
        dtype = self.rng.choice(types)
        self.emit(name, BOOL if gives_bool else dtype, *[self.value(dtype) for _ in range(values)])

    def grouping(self, axis):
        rng, length = self.rng, self.shape[axis]
        kind = rng.choice(["lengths", "offsets", "by"])
        if kind == "lengths":
            return {kind: np.array(rng.randint(0, length))}
        if kind == "offsets":
            return {kind: np.sort([rng.randint(0, length) for _ in range(4)])}
        return {kind: np.array([rng.randint(-1, 3) for _ in range(length)], int), "num_groups": 4}

    def options(self, row, axis):
        """Nearly all are in range."""
        rng = self.rng
        if row.is_window:
            axis = axis or 0
        length = int(np.prod(self.shape if axis is None else self.shape[axis : axis + 1]))
        size = rng.choice([1, 2, length, *(rng.randint(0, length + 1) for _ in range(3))])
        if row.is_window:
            return {"axis": axis, "size": size, "min_count": rng.randint(1, max(size, 1))}
        if row.is_selection:
            fractions = rng.choice([0.5, 0, 1, rng.random(), [0.9, 0.1, 0.1], []])
            return {"table": fractions, "size": size, "variant": rng.choice([0, 1, *range(14)])}
        weights = np.abs(random_array(rng, 2 * length, F64)).reshape(-1, 2)
        return {"variant": rng.randrange(4), "table": rng.choice([None, weights])}

    def call_by_own_labels(self, name):
        labels, groups = self.value(I64), self.rng.choice([1, 3, 300])
        limit = self.emit("literal", I64, groups)
        labels = self.emit(self.rng.choice(["remainder", "remainder", "fmod"]), I64, labels, limit)
        is_stray = self.emit("less", BOOL, labels, self.emit("literal", I64, -1))
        steps = np.cumprod([1, *self.formula.extents[:0:-1]])[::-1][: len(self.formula.extents)]
        position = self.emit("coordinate", I64, self.stream(None, 0, steps.tolist()))
        self.call(name, None)
        self.emit("label", I64, labels, is_stray, position)
        call = self.formula.calls[-1]
        call[0] = call[0].changed(by=stand_in(tuple(self.shape), I64), num_groups=groups)

    def call(self, name, axis):
        rng, shape = self.rng, tuple(self.shape)
        values = [self.recent(), NO_VALUE, NO_VALUE, NO_VALUE]
        dtype = rng.choice([self.types[values[0]], self.types[values[0]], rng.choice(DTYPES)])
        fields = {"x": stand_in(shape, dtype), "axis": axis, "fill_value": 1}
        fields |= self.options(TRAITS[name], axis)
        if rng.random() < (0.9 if name in TAKE_Y else 0.02):
            values[1] = self.recent()
            fields["y"] = stand_in(shape, rng.choice([dtype, self.types[values[1]]]))
        if rng.random() < 0.3:
            values[2], fields["where"] = self.value(BOOL), stand_in(shape, BOOL)
        if rng.random() < 0.08:
            values[3] = self.value(BOOL)
        if axis is not None and rng.random() < 0.2:
            fields |= self.grouping(axis)
        self.formula.calls.append([Call(name, **fields), values])


def generated(rng):
    return Generator(rng, rng.choice([0, 2, 5, 10, 20, 40, 200])).formula


def edge(rng):
    return rng.choice([1, -1]) * rng.choice(EDGES) + rng.choice([0, 0, 1, -1])


def other_number(rng, number):
    near = number + rng.choice([1, -1]) * rng.choice([1, 1, 2, 4, 8])
    return rng.choice([near, near, near, -number, 2 * number, rng.randrange(-1, 16), edge(rng)])


def other_array(rng, array):
    if array is None or rng.random() < 0.3:
        return rng.choice([None, random_array(rng, rng.choice([0, 1, 50]), rng.choice(DTYPES))])
    array = np.asarray(array).ravel()
    unaligned = np.frombuffer(b"\0" + array.tobytes(), array.dtype, offset=1)
    return rng.choice([array[1:].copy(), array[::-1], array[::2], unaligned, array.astype("c8")])


def damage(rng, formula):
    """Changes a number or an array, or else drops, repeats or moves an item of some list."""
    rows = {
        "code": formula.code,
        "scalars": [formula.scalars],
        "extents": [formula.extents],
        "streams": formula.streams,
        "strides": [strides for _, _, strides in formula.streams],
        "tables": [formula.tables],
        "values": [values for _, values in formula.calls],
        "lists": list(vars(formula).values()),
    }
    part = rng.choices(list(rows), [8, 2, 1, 3, 3, 1, 3, 3])[0]
    if not (row := rng.choice(rows[part] or [[]])):
        return
    at = rng.randrange(2 if part == "streams" else len(row))
    if part == "lists":
        item = row.pop(at)
        for _ in range(rng.choice([0, 1, 2, 2, 30, 600])):
            row.insert(rng.randint(0, len(row)), copy.copy(item) if type(item) is list else item)
    elif type(row[at]) is int:
        row[at] = other_number(rng, row[at])
    else:
        with np.errstate(all="ignore"), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            row[at] = other_array(rng, row[at])


def damaged(rng, formula):
    formula = formula.copy()
    for _ in range(rng.choice([1, 1, 1, 2, 4])):
        damage(rng, formula)
    return formula


def lowered(seeds):
    """What gpured itself makes of random expressions."""
    formulas, run = [], _core.reduce_formula

    def record(*arguments):
        formulas.append(Formula.unpacked(*arguments))
        return run(*arguments)

    with pytest.MonkeyPatch.context() as patch, warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)
        patch.setattr(_core, "reduce_formula", record)
        for seed in seeds:
            program = Program(seed)
            program.extend(6)
            gr.evaluate(*[program.lazy[name] for name in program.values[-2:]])
            _core.forget_executables()
    return formulas


def share_that_runs(formulas):
    return np.mean([type(outcome(*formula.arguments())) is tuple for formula in formulas])


def assert_agree(first, second):
    __tracebackhide__ = True
    if isinstance(second, Exception):
        assert repr(first) == repr(second)
    else:
        assert_same_bits(first, second)


@pytest.fixture(autouse=True)
def on_the_cpu(monkeypatch):
    monkeypatch.setenv("GPURED_NUM_THREADS", "3")
    with gr.use_device("cpu"):
        yield


def test_the_generator_knows_every_operation():
    assert [name for name, *_ in OPERATIONS] == list(OPCODES[OPCODES.index("negative") :])
    assert {"sum", "map", *TAKE_Y} <= set(REDUCTIONS)


def test_every_instruction_and_every_row_gets_to_run():
    rng, instructions, rows = random.Random("every"), set(), set()
    for name in REDUCTIONS * 12:
        formula = Generator(rng, 20, [name]).formula
        if type(outcome(*formula.arguments())) is tuple:
            instructions |= {OPCODES[opcode] for opcode, *_ in formula.code}
            rows.add(name)
    assert set(OPCODES) - instructions == {"position"}  # which only a row adds
    # These rely on their caller for a y of x's type, so take no formula.
    assert set(REDUCTIONS) - rows == {"falls", "moduli_1", "moduli_max", "moduli_min"}


def test_a_random_formula_gives_the_same_under_any_schedule(schedule):
    rng = random.Random("random")
    formulas = [generated(rng).arguments() for _ in range(3 * ROUNDS)]
    outcomes = [outcome(*formula) for formula in formulas]
    assert 0.5 < np.mean([type(each) is tuple for each in outcomes]) < 0.95
    schedule(vector_bits=128, task_elements=256, force_fallback=1)
    for formula, first in zip(formulas, outcomes, strict=True):
        assert_agree(outcome(*formula), first)


def test_a_damaged_random_formula_runs_or_is_refused():
    rng = random.Random("damaged")
    originals = (generated(rng) for _ in range(ROUNDS))
    assert 0.15 < share_that_runs(damaged(rng, f) for f in originals for _ in range(10)) < 0.7


def test_a_damaged_lowered_formula_runs_or_is_refused():
    rng, originals = random.Random("lowered"), lowered(range(ROUNDS // 3))
    assert share_that_runs(originals) == 1
    assert 0.15 < share_that_runs(damaged(rng, f) for f in originals for _ in range(40)) < 0.7


@pytest.mark.parametrize("part", range(5))
@pytest.mark.parametrize("wrong", [None, 1.5, b"\1", [], (None,), ((),), ((1, 2, 3),), (2,) * 99])
def test_a_part_of_the_wrong_kind_is_refused(part, wrong):
    formula, calls = Generator(random.Random(0), 5, ["sum"]).formula.arguments()
    assert isinstance(outcome((*formula[:part], wrong, *formula[part + 1 :]), calls), Exception)
    assert isinstance(outcome(formula, wrong), Exception)


def test_the_most_values_that_can_be_live_at_once():
    """Each takes a register, so the CPU's tiles are at their smallest."""
    x, count = np.arange(3000).reshape(3, 1000) % 7, (MOST_INSTRUCTIONS - 1) // 2
    load, add, kind = OPCODES.index("load"), OPCODES.index("add"), _core.type_code(I64)
    code = [[load, kind, 0, NO_VALUE, 0], *([add, kind, 0, k, 0] for k in range(count))]
    code += [[add, kind, k, count + k, 0] for k in range(count)]
    expected = x * ((count + 1) * (count + 2) // 2)
    for axis in None, 0, 1:
        call = Call("sum", stand_in(x.shape, I64), axis=axis), [2 * count, *[NO_VALUE] * 3]
        formula = Formula(code, [], x.shape, [[x, 0, x.strides]], [], [call])
        assert_same_bits(outcome(*formula.arguments()), (expected.sum(axis),))


def test_a_list_may_have_64_terms_and_no_more():
    x = wide_range(np.random.default_rng(0), 300)
    load, link, literal, mean = map(OPCODES.index, ("load", "link", "literal", "mean"))
    kind = _core.type_code(F64)

    def mean_of_copies(length):
        code = [[load, kind, 0, NO_VALUE, 0], *([link, kind, k, 0, 0] for k in range(length - 1))]
        code += [[literal, kind, length, 0, 0], [mean, kind, length - 1, length, 0]]
        call = Call("map", stand_in(x.shape, F64)), [length + 1, *[NO_VALUE] * 3]
        return outcome(*Formula(code, [], x.shape, [[x, 0, x.strides]], [], [call]).arguments())

    x[:50] = np.finfo(F64).max - np.arange(50) * 2.0**971
    assert_same_bits(mean_of_copies(63), (x,))
    assert_same_bits(mean_of_copies(64), (x,))
    assert "instruction 64 is not valid" in str(mean_of_copies(65))


def test_a_loop_keeps_its_values_and_its_reads_to_itself():
    x, kind = np.arange(40.0).reshape(10, 4), _core.type_code(F64)
    loop, load, add, close, literal = map(
        OPCODES.index, ("loop", "load_turn", "add", "close", "literal")
    )
    summing = _core.describe_loop(Call("sum", stand_in((4,), F64)))[0]
    opening = [loop, _core.type_code(I64), 0, 1, summing]
    good = [opening, [load, kind, 0, NO_VALUE, 2], [close, kind, 1, 1, 0]]

    def run(code=good, turns=4, step=8, result=2):
        call = Call("map", stand_in((10,), F64)), [result, *[NO_VALUE] * 3]
        formula = Formula(code, [turns, 0, step], [10], [[x, 0, [32]]], [], [call])
        return outcome(*formula.arguments())

    assert_same_bits(run(), (x.sum(1),))
    assert_same_bits(run(turns=MOST_TURNS, step=0), (x[:, 0] * MOST_TURNS,))
    refusals = [
        *(run(turns=turns) for turns in (0, -1, 5)),
        run(turns=MOST_TURNS + 1, step=0),
        *(run(step=step) for step in (9, -8, 2**62)),
        run(result=1),
        run(good[:2], result=1),
        run(good[1:2], result=0),
        run([*good, [add, kind, 1, 2, 0]], result=3),
        run([opening, opening, [load, kind, 0, NO_VALUE, 2], [close, kind, 2, 2, 1]], result=3),
        run([*good[:2], [literal, kind, 1, 0, 0], [close, kind, 1, 1, 0]], result=3),
    ]
    assert all("not valid" in str(refusal) for refusal in refusals)


def on_gpu(array):
    """Arrays that a GPU cannot hold as they are stay on the host, to be streamed or refused."""
    fits = array.size and array.dtype in DTYPES and array.flags.aligned
    return resident_view(array) if fits else array


def test_a_gpu_agrees_with_the_cpu(gpu):
    """Each formula that is accepted costs a compile or two."""
    rng, ran, refused = random.Random("gpu"), 0, 0
    reductions = ["sum", "nanmean", "argmax", "min", "any", "map", "cumsum", "sum_of_products"]
    reductions += ["var", "ptp", "skew", "quantile", "top_k", "move_mean", "move_max"]
    while ran < ROUNDS // (50 if gpu == "sim" else 15):
        formula = Generator(rng, 12, reductions).formula
        formula = damaged(rng, formula) if rng.random() < 0.8 else formula
        with gr.use_device("cpu"):
            expected = outcome(*formula.arguments())
        with gr.use_device("cuda"):
            actual = outcome(*formula.arguments(on_gpu))
        if type(actual) is tuple:
            assert_agree(actual, expected)
            ran += 1
        else:  # A GPU also refuses what is misaligned, or on the host and not streamed.
            assert repr(actual) == repr(expected) or "the formula's" in str(actual)
            refused += 1
    assert refused
