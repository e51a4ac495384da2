"""An Accumulator gives the outcome of one call on all its chunks, and equal bytes however fed."""

import copy
import itertools
import pickle
import signal
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from checks import INF, NAN, VECTOR_BITS, assert_same_bits, bfloat16, finfo, odd_nan, wide_range
from outcomes import assert_same_outcome, outcome_of

import gpured as gr
from gpured import oracle

SUMS = ["sum", "nansum", "mean", "nanmean", "var", "nanvar", "std", "nanstd"]
POSITIONS = ["argmin", "argmax", "nanargmin", "nanargmax"]
EXTREMA = ["min", "max", "nanmin", "nanmax", *POSITIONS]
# A name, its options, and the keyword of any second operand.
REDUCTIONS = [
    *((op, {}, None) for op in (*SUMS, *EXTREMA, "average", "logsumexp")),
    *((op, {}, None) for op in ("any", "all", "count", "count_nonzero")),
    *(("norm", {"ord": order}, None) for order in (None, 1, 2, INF, -INF)),
    ("var", {"ddof": 2.5}, None),
    ("nanstd", {"ddof": 1}, None),
    ("sum", {"dtype": np.float32}, None),
    ("average", {}, "weights"),
    ("logsumexp", {}, "b"),
    ("vecdot", {}, "x2"),
]
only_cpu = pytest.mark.parametrize("device", ["cpu"], indirect=True)


def label(reduction):
    op, options, second = reduction
    return "-".join(map(str, (op, *options.items(), *filter(None, [second]))))


def sample(rng, kind, shape):
    if kind == "ordinary":
        return rng.normal(280, 10, shape).astype(np.float32)
    if kind == "wide":
        return wide_range(rng, shape)
    if kind == "special":
        pool = [0.0, -0.0, 1.5, -1.5, 1.7e308, -1.7e308, 5e-324, INF, -INF, NAN, odd_nan(float)]
        return rng.choice(pool, shape, p=[0.16] * 4 + [0.08] * 3 + [0.03] * 4)
    if kind == "sparse":
        return rng.choice(np.array([NAN, INF, -INF, 2], bfloat16), shape, p=[0.8, 0.09, 0.09, 0.02])
    if kind == "complex":
        return wide_range(rng, (*shape, 2), np.float32, 40).view(np.complex64)[..., 0]
    if kind == "masked":
        values = rng.choice([NAN, 1, -1, 0.1], shape, p=[0.4, 0.2, 0.2, 0.2])
        return np.ma.MaskedArray(values, rng.random(shape) < 0.8)
    if kind == "bool":
        return rng.random(shape) < 0.1
    return rng.integers(np.iinfo(kind).min, np.iinfo(kind).max, shape, kind, endpoint=True)


def one_call(module, reduction, x, y=None, **keywords):
    op, options, second = reduction
    if second == "x2":
        return module.vecdot(x, y, **options, **keywords)
    return getattr(module, op)(x, **options, **keywords, **({second: y} if second else {}))


def accumulated(reduction, cuts, order, x, y=None, *, axis=0, num_groups=None, **arrays):
    """Cuts axis 0, and deals the chunks to three accumulators that are merged through pickles."""
    op, options, second = reduction
    workers = [gr.Accumulator(op, axis=axis, num_groups=num_groups, **options) for _ in range(3)]
    ranges = list(itertools.pairwise([0, *cuts, len(x)]))
    for turn, (start, stop) in enumerate(ranges[i] for i in order):
        own = {name: array[start:stop] for name, array in arrays.items() if name != "lengths"}
        if "lengths" in arrays:
            own["lengths"] = np.clip(arrays["lengths"] - start, 0, stop - start)
        operands = [x[start:stop], y[start:stop]] if second == "x2" else [x[start:stop]]
        if second in ("weights", "b"):
            own["weights"] = y[start:stop]
        position = start if axis == 0 else x[:start].size
        workers[turn % 3].add(*operands, **own, start=position)
    for other in workers[1:]:
        workers[0].merge(pickle.loads(pickle.dumps(other)))
    return workers[0]


def check(reduction, rng, x, y=None, fill_value=None, **keywords):
    """Compares with the one call on the CPU, which the other tests hold to the oracle."""
    __tracebackhide__ = True
    keywords.setdefault("axis", 0)
    filling = {} if fill_value is None else {"fill_value": fill_value}
    cuts = np.sort(rng.integers(0, len(x) + 1, 4))
    expected = outcome_of(one_call, gr, reduction, x, y, **keywords, **filling, device="cpu")
    total = accumulated(reduction, cuts, rng.permutation(5), x, y, **keywords)
    assert_same_outcome(outcome_of(total.result, **filling), expected)
    with gr.use_device("cpu"):
        whole = accumulated(reduction, [], [0], x, y, **keywords)
    assert pickle.dumps(total) == pickle.dumps(whole)
    return total


@only_cpu
@pytest.mark.parametrize("reduction", REDUCTIONS, ids=label)
def test_every_reduction_on_every_kind_of_data(device, reduction):
    rng = np.random.default_rng(1)
    op, shape = reduction[0], (7, 40)
    kinds = ["ordinary", "wide", "special", "sparse", "masked", "bool", "int8", "int64", "uint64"]
    if op in ("sum", "mean", "vecdot", "norm") and reduction[1] not in (
        {"ord": 1},
        {"dtype": np.float32},
    ):
        kinds.append("complex")
    for kind in kinds:
        x, y = sample(rng, kind, shape), sample(rng, kind, shape)
        check(reduction, rng, x, y)
        check(reduction, rng, x[:0], y[:0])
        check(reduction, rng, x[:, :0], y[:, :0])
        if op != "vecdot" and reduction[1].get("ord") is None:
            check(reduction, rng, x, y, axis=None)
        hiding = [
            {"by": rng.integers(-1, 3, 7), "num_groups": 4},
            {"by": np.arange(7) % 2, "num_groups": 2},
            {"lengths": rng.integers(0, 8, 40)},
            {"where": rng.random(shape) < 0.4},
            {"where": rng.random((7, 1)) < 0.8, "by": rng.integers(0, 2, 7), "num_groups": 2},
        ]
        for keywords in hiding:
            if op in EXTREMA:
                check(reduction, rng, x, y, fill_value=1, **keywords)
            if "where" not in keywords or op not in EXTREMA:
                check(reduction, rng, x, y, **keywords)


# Each of these compiles kernels of its own.
STATES = {
    "sum": (("sum", {}, None), "special"),
    "moments": (("var", {}, None), "ordinary"),
    "product": (("vecdot", {}, "x2"), "wide"),
    "weighted": (("average", {}, "weights"), "ordinary"),
    "wrap": (("all", {}, None), "bool"),
    "extremum": (("argmin", {}, None), "special"),
    "counted_extremum": (("nanargmax", {}, None), "sparse"),
    "expsum": (("logsumexp", {}, None), "special"),
    "weighted_expsum": (("logsumexp", {}, "b"), "special"),
}


@pytest.mark.parametrize("state", STATES)
def test_every_state_gives_the_cpus_bytes(device, state):
    rng = np.random.default_rng(2)
    reduction, kind = STATES[state]
    x, y = sample(rng, kind, (2, 12, 150))
    with gr.use_device("cpu"):
        expected = accumulated(reduction, [], [0], x, y)
    assert pickle.dumps(accumulated(reduction, [6], [1, 0], x, y)) == pickle.dumps(expected)


def rows_of_every_spread(rng, dtype):
    """Each row has its own scale and spread, on both sides of what a batch or a state can hold."""
    info = finfo(dtype)
    edges = [info.maxexp // 2, info.maxexp * 15 // 32, info.maxexp // 5, info.maxexp // 4]
    tops = [0, info.maxexp, info.minexp + 9, *edges, *(-edge for edge in edges)]
    spreads = [0, 18, 19, 20, 23, 24, 25, 26, 43, 44, 45, 90, 250]
    top, spread = np.array(list(itertools.product(tops, spreads))).T[..., None]
    shape = len(top), 128
    # Full significands of one sign, most of them at the top, leave a batch's sum no spare bit.
    fractions = np.where(rng.random(shape) < 0.7, 1 - info.epsneg, rng.uniform(0.5, 0.99, shape))
    depths = spread * rng.choice([0, 0.5, 1], shape, p=[0.8, 0.05, 0.15])
    rows = np.ldexp(fractions, top - depths.astype(int)).astype(dtype)
    signed = rows * rng.choice([-1, 0, 1], shape).astype(dtype)
    signed[::7, :2] = rng.choice([NAN, INF, -INF, 0], signed[::7, :2].shape)
    return np.concatenate([rows, signed])


EXPANDED = [(op, {}, None) for op in ("sum", "norm", "var", "skew", "kurtosis")]
EXPANDED += [("vecdot", {}, "x2"), ("average", {}, "weights")]
SPREADS = [("cuda", *pair) for pair in itertools.product(EXPANDED, ["f4", "f8", "i8"])]
SPREADS += [("sim", EXPANDED[k], dtype) for k in (2, 4) for dtype in ("f4", "f8")]
SPREADS += [("sim", EXPANDED[-1], dtype) for dtype in ("f8", "i8")]


@pytest.mark.parametrize(
    ("device", "reduction", "dtype"),
    SPREADS,
    ids=lambda value: value if isinstance(value, str) else label(value),
    indirect=["device"],
)
def test_a_gpu_keeps_every_bit_of_any_spread(device, reduction, dtype):
    rng = np.random.default_rng(12)
    if dtype == "i8":
        x, y = sample(rng, "int64", (2, 64, 128)) >> np.arange(64)[:, None]
    else:
        x, y = (rows_of_every_spread(rng, dtype) for _ in range(2))
    op, _, second = reduction
    stored = []
    for name in "cuda", "cpu":
        total = gr.Accumulator(op, axis=1, device=name)
        total.add(x, *[y][: second == "x2"], weights=y[::-1] if second == "weights" else None)
        stored.append(pickle.dumps(total))
    assert stored[0] == stored[1]


@pytest.mark.parametrize("device", ["sim"], indirect=True)
def test_a_gpu_reads_widely_spread_chunks_once(device, simulator):
    launches = simulator.variable("launches")
    x = wide_range(np.random.default_rng(13), (286, 128), binades=100)
    before = launches.value
    gr.Accumulator("var", axis=1).add(x)
    assert launches.value == before + 1


def test_states_survive_pieces_and_a_pool_that_is_too_small(device, schedule):
    x = wide_range(np.random.default_rng(3), (9001, 3), binades=2000)
    schedule(staging_bytes=1 << 14, task_elements=64, spare_pool_words=0)
    total = gr.Accumulator("sum", axis=0)
    total.add(x)
    total.add(x[:2000])
    assert_same_bits(total.result(), oracle.sum(np.concatenate([x, x[:2000]]), axis=0))


@pytest.mark.parametrize("shape", [(900,), (900, 3)], ids=["tallied", "sorted"])
@pytest.mark.parametrize("op", ["nanmean", "nansum"])
def test_monthly_totals(device, op, shape):
    rng = np.random.default_rng(4)
    celsius = np.where(rng.random(shape) < 0.1, NAN, sample(rng, "ordinary", shape))
    month = rng.integers(-1, 12, len(celsius))
    total = gr.Accumulator(op, axis=0, num_groups=12)
    for part in (slice(500), slice(500, None)):
        total.add(gr.to_device(celsius[part]), by=month[part])
    assert_same_bits(total.result(), getattr(oracle, op)(celsius, axis=0, by=month))
    assert_same_bits(total.count, oracle.count(celsius, 0, by=month, where=~np.isnan(celsius)))


def test_lazy_chunks(device):
    x = sample(np.random.default_rng(10), "ordinary", (2, 50, 3))
    total = gr.Accumulator("nanmean", axis=0)
    for chunk in x:
        total.add(gr.lazy(chunk) * 3, where=gr.lazy(chunk) > 275)
    assert_same_bits(total.result(), oracle.nanmean(x * 3, axis=(0, 1), where=x > 275))


@pytest.mark.parametrize("device", ["cuda"], indirect=True)
@pytest.mark.parametrize("op", ["sum", "nanvar", "norm", "nanargmax", "logsumexp"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_large_device_arrays_give_the_cpus_bytes(device, op, dtype):
    x = np.random.default_rng(5).normal(size=(1 << 6, 1 << 17)).astype(dtype)
    for axis in (None, 0):
        there, here = (gr.Accumulator(op, axis=axis, device=name) for name in ("cuda", "cpu"))
        there.add(gr.to_device(x[:3]))
        there.add(gr.to_device(x[3:40]))
        there.add(x[40:])
        here.add(x)
        assert pickle.dumps(there) == pickle.dumps(here)


@pytest.mark.parametrize("device", ["cuda"], indirect=True)
@pytest.mark.parametrize("op", ["sum", "var", "count", "argmax"])
def test_skewed_groups_give_the_cpus_bytes(device, op):
    rng = np.random.default_rng(11)
    labels = np.minimum(rng.geometric(0.3, 100_000), 20) - 2
    for binades in (10, 200):
        x = wide_range(rng, labels.shape, binades=binades)
        there, here = (gr.Accumulator(op, num_groups=20, device=name) for name in ("cuda", "cpu"))
        there.add(x, by=labels)
        here.add(x, by=labels)
        assert pickle.dumps(there) == pickle.dumps(here)


@only_cpu
@pytest.mark.parametrize(
    ("dtype", "bits"), [(np.float32, 512), *((np.float64, bits) for bits in VECTOR_BITS)]
)
def test_long_chunks_are_exact_at_every_scale(device, schedule, bits, dtype):
    """Spreads on both sides of what the vector loops can cut, near both ends of the range."""
    schedule(vector_bits=bits, force_fallback=1)
    rng, top = np.random.default_rng(6), finfo(dtype).maxexp
    scales = [0, top - 45, 45 - top, top // 2 - 20, -top // 2, -top * 3 // 8, top * 7 // 16]
    for scale, binades in itertools.product(scales, (2, 18, 40, 80)):
        x, y = wide_range(rng, (2, 65, 17), dtype, binades)
        x, y = np.ldexp(x, scale), np.ldexp(y, scale)
        y[rng.random(y.shape) < 0.1] = 0
        for op, operands in (("sum", [x]), ("vecdot", [x, y]), ("var", [x])):
            for arrays, axis in ((operands, 0), ([each.ravel() for each in operands], -1)):
                # Chunks of two go through the scalar loops.
                vector, scalar = (gr.Accumulator(op, axis=axis) for _ in range(2))
                vector.add(*arrays)
                step = 2 if axis == 0 else 47
                for i in range(0, len(arrays[0]), step):
                    scalar.add(*(each[i : i + step] for each in arrays))
                assert pickle.dumps(vector) == pickle.dumps(scalar)


@only_cpu
@pytest.mark.parametrize("binades", [4, 120, 450, 1100])
def test_merged_totals_carry_and_cancel_across_words(device, binades):
    rng = np.random.default_rng(14)
    scales = np.ldexp(1.0, rng.integers(-binades // 2, binades // 2, (5, 3000)))
    x = rng.choice([0, 1, -1, 127, 128, -128, 255, 2**53 - 1, 1 - 2**53], scales.shape) * scales
    x[3, ::2], x[4, ::3] = -x[0, ::2], -x[1, ::3]
    total = gr.Accumulator("var", axis=0)
    for row in x:
        total.add(row[None])
    whole = gr.Accumulator("var", axis=0)
    whole.add(x)
    assert pickle.dumps(pickle.loads(pickle.dumps(total))) == pickle.dumps(whole)


@only_cpu
def test_what_rounding_would_lose_between_chunks(device):
    cases = [
        ("sum", [1e308, 1e308, -1e308, 5e-324, -1e308]),
        ("sum", [1.0, 2.0**-53, 2.0**-200]),
        ("mean", [2**63 - 1, 2**63 - 1, 1]),
        ("var", [1e15 + 1, 1e15 + 2, 1e15 + 4]),
        ("norm", [3e-170, 4e-170]),
        ("std", [1e300, -1e300, 1e-300]),
    ]
    for op, values in cases:
        total = gr.Accumulator(op)
        for value in values:
            total.add([value])
        assert_same_bits(total.result(), getattr(oracle, op)(values))


@only_cpu
def test_options_that_change_dtypes_and_axes(device):
    rng = np.random.default_rng(7)
    x, y = rng.normal(size=(2, 9, 4, 5)) * 100
    z = x + 1j * y
    check(("mean", {"dtype": np.int16}, None), rng, x)
    check(("nansum", {"dtype": np.int8}, None), rng, np.where(y > 0, x, NAN))
    check(("sum", {"dtype": np.complex64}, None), rng, x)
    check(("vecdot", {}, "x2"), rng, z, x.astype(np.int32))
    check(("var", {}, None), rng, x.astype(">f8"), axis=(2, 0))
    check(("average", {}, "weights"), rng, x, y[:, 0], axis=(0, 2))
    check(("norm", {"ord": "fro"}, None), rng, z, axis=(0, 1))
    check(("std", {}, None), rng, x, axis=None, by=rng.integers(0, 3, x.shape), num_groups=3)
    check(("max", {}, None), rng, x.astype(np.float16))
    check(("logsumexp", {}, None), rng, x * 1e5)
    check(("logsumexp", {}, None), rng, np.sign(x) * 1e19)
    check(("logsumexp", {}, "b"), rng, np.sign(x) * 1e19, y)

    total = gr.Accumulator("dot")
    total.add(z[0, 0], z[1, 0])
    total.add(z[0, 1], z[1, 1])
    assert_same_bits(total.result(), oracle.dot(z[0, :2].ravel(), z[1, :2].ravel()))
    with pytest.warns(np.exceptions.ComplexWarning):
        gr.Accumulator("sum", dtype=float).add(z)


@only_cpu
def test_a_python_weight_takes_the_dtype_of_logsumexps_chunk(device):
    total = gr.Accumulator("logsumexp")
    total.add(np.zeros(2, np.float32), weights=0.25)
    total.add(np.zeros(1, np.float32), weights=np.float32([0.5]))
    assert_same_bits(total.result(), np.float32(0))


@only_cpu
def test_one_masked_chunk_masks_the_result(device):
    plain, masked = np.array([[NAN, 1.0]]), np.ma.MaskedArray([[2.0, 3.0]], True)
    total = gr.Accumulator("nanmax", axis=0)
    total.add(plain, where=[True, False])
    total.add(masked)
    with pytest.warns(RuntimeWarning, match="All-NaN"):
        assert_same_bits(total.result(), np.ma.MaskedArray([NAN, 0], [False, True]))


@only_cpu
def test_many_outputs_take_a_few_bytes_each(device):
    x = sample(np.random.default_rng(8), "ordinary", (6, 100_000))
    tracemalloc.start()
    total = gr.Accumulator("var", axis=0)
    total.add(x[:3])
    total.add(x[3:])
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held < 24 * 100_000
    assert_same_bits(pickle.loads(pickle.dumps(total)).result(), gr.var(x, axis=0))


@only_cpu
def test_positions_follow_on_unless_placed(device):
    first, second = gr.Accumulator("argmax"), gr.Accumulator("argmax")
    first.add([1, 5])
    first.add([[0, 7], [7, 0]])
    second.add([9])
    assert first.result() == 3
    with pytest.raises(ValueError, match=r"position 0 is in two chunks.*start="):
        first.merge(second)
    first.add([0, 8], start=2**40)
    first.add([8], start=6)
    assert first.result() == 6
    first.add([9])
    assert first.result() == 2**40 + 2
    with pytest.raises(OverflowError):
        first.add([1, 2], start=2**63 - 2)


@only_cpu
def test_an_extreme_under_where_needs_no_initial(device):
    total = gr.Accumulator("max", axis=1)
    total.add([[1, 9], [3, 4]], where=[[True, False], [False, False]])
    with pytest.raises(ValueError, match="give fill_value"):
        total.result()
    total.add([[0], [2]])
    assert total.result().tolist() == [1, 2]


@only_cpu
def test_before_the_first_chunk(device):
    assert_same_bits(gr.Accumulator("sum").result(), np.float64(0))
    assert_same_bits(gr.Accumulator("dot", num_groups=2).result(), np.zeros(2))
    assert_same_bits(gr.Accumulator("sum", num_groups=2).count, np.zeros(2, np.int64))
    assert gr.Accumulator("min").result(fill_value=3) == 3
    assert gr.Accumulator("sum", axis=1).count == 0
    with pytest.raises(ValueError, match="shape is unknown"):
        gr.Accumulator("sum", axis=1).result()


@only_cpu
@pytest.mark.parametrize("duplicate", [gr.Accumulator.copy, copy.copy, copy.deepcopy])
def test_copies_are_independent(device, duplicate):
    total = gr.Accumulator("mean", axis=0, dtype="f4")
    total.add([1, 2])
    twin = duplicate(total)
    twin.add([6])
    total.merge(total)
    assert (total.result(), total.count, twin.result(), twin.count) == (1.5, 4, 3, 3)
    assert repr(twin) == "Accumulator('mean', axis=0, dtype='float32')"


@only_cpu
@pytest.mark.parametrize("op", ["mean", "std", "norm", "logsumexp"])
def test_counts_up_to_the_limit(device, op):
    values = [1.7e308, -3.0] if op in ("mean", "std") else [1.0, 1.0]
    total = gr.Accumulator(op)
    total.add(values)
    for _ in range(61):
        total.merge(total)
    with pytest.raises(OverflowError):
        total.merge(total)
    assert total.count == 2**62
    expected = {"norm": 2.0**31, "logsumexp": pytest.approx(1 + 62 * np.log(2), 1e-15)}
    assert total.result() == expected.get(op, getattr(oracle, op)(values))


def test_a_signal_handler_cannot_deadlock_an_accumulator(monkeypatch):
    """Handlers run within a long merge, as this stand-in for one does."""
    total = gr.Accumulator("sum", device="cpu")
    total.add([1.0])
    with monkeypatch.context() as patch:
        patch.setattr("gpured._api.accumulator.merged", lambda *states: total.add([4.0]))
        with pytest.raises(RuntimeError, match="signal handler"):
            total.add([2.0])
    total.add([8.0])
    assert total.result() == 9


@only_cpu
def test_threads_may_share_an_accumulator(device):
    chunks = wide_range(np.random.default_rng(9), (32, 2, 5000), binades=20)
    total = gr.Accumulator("sum", axis=0)
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(total.add, chunks))
    assert_same_bits(total.result(), gr.sum(chunks, axis=(0, 1)))


@only_cpu
def test_failures_change_nothing(device):
    x = np.ones((2, 3))
    total = gr.Accumulator("average", axis=0, num_groups=2)
    total.add(x, by=[0, 1])
    before = pickle.dumps(total)
    narrow = gr.Accumulator("average", axis=0, num_groups=2)
    narrow.add(x[:, :2], by=[0, 1])
    failures = [
        (ValueError, "by and num_groups", lambda: total.add(x)),
        (ValueError, r"by\[1\] is 2", lambda: total.add(x, by=[0, 2])),
        (ValueError, "float64, not float32", lambda: total.add(x.astype("f4"), by=[0, 1])),
        (ValueError, "same operands", lambda: total.add(x, weights=x, by=[0, 1])),
        (ValueError, r"\(2, 3\), not \(2, 2\)", lambda: total.merge(narrow)),
        (ValueError, "cannot merge", lambda: total.merge(gr.Accumulator("average", axis=0))),
        (
            ValueError,
            "cannot merge",
            lambda: total.merge(gr.Accumulator("mean", axis=0, num_groups=2)),
        ),
        (ValueError, "negative", lambda: total.add(x, by=[0, 1], start=-1)),
        (ValueError, "corrupt", lambda: total.__setstate__(narrow.__getstate__()[:-1])),
        (TypeError, "takes an Accumulator", lambda: total.merge(x)),
        (TypeError, "one array", lambda: total.add(x, x, by=[0, 1])),
        (TypeError, "complex", lambda: total.add(x + 0j, weights=x, by=[0, 1])),
        (TypeError, "no fill_value", lambda: total.result(fill_value=0)),
    ]
    for error, message, action in failures:
        with pytest.raises(error, match=message):
            action()
        assert pickle.dumps(total) == before


@only_cpu
def test_an_interrupt_leaves_whole_chunks(device):
    x = np.ones((2, 300_000), np.float32)
    total = gr.Accumulator("sum", axis=0)
    total.add(x)

    def add_until_interrupted(seconds):
        signal.setitimer(signal.ITIMER_REAL, seconds, 5)
        while True:
            total.add(x)

    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        for seconds in np.linspace(0.001, 0.04, 5):
            with pytest.raises(KeyboardInterrupt):
                add_until_interrupted(seconds)
            signal.alarm(0)
            assert set(total.result()) == set(total.count) == {total.count[0]}
    finally:
        signal.alarm(0)
        signal.signal(signal.SIGALRM, previous)


@pytest.mark.parametrize(
    ("error", "message", "op", "options"),
    [
        (ValueError, "no mergeable state", "cumsum", {}),
        (TypeError, "must be a name", sum, {}),
        (TypeError, "takes no ddof", "mean", {"ddof": 1}),
        (TypeError, "takes no dtype", "max", {"dtype": float}),
        (TypeError, "takes no ord", "sum", {"ord": 1}),
        (TypeError, "use vecdot", "dot", {"axis": 0}),
        (TypeError, "integer", "argmax", {"axis": (0, 1)}),
        (TypeError, "dtype object", "sum", {"dtype": object}),
        (ValueError, "ord must be", "norm", {"ord": 3}),
        (ValueError, "finite", "var", {"ddof": NAN}),
        (ValueError, "num_groups", "sum", {"num_groups": -1}),
        (ValueError, "single axis", "sum", {"num_groups": 2, "axis": (0, 1)}),
        (ValueError, "device", "sum", {"device": "tpu"}),
    ],
)
def test_bad_settings(error, message, op, options):
    with pytest.raises(error, match=message):
        gr.Accumulator(op, **options)


def test_what_has_no_state():
    with pytest.raises(TypeError, match="no exact state of bounded size"):
        gr.Accumulator("norm", ord=1).add([1j])
    with pytest.raises(TypeError, match="takes no weights"):
        gr.Accumulator("sum").add([1], weights=[1])


class Labelled(gr.Accumulator):
    __slots__ = ("__dict__", "unit", "unset")

    def __init__(self, label, unit):
        super().__init__("var", ddof=1)
        self.labels, self.unit, self.owner = [label], unit, self


class Forgetful(gr.Accumulator):
    def __getstate__(self):
        return {"stored": super().__getstate__()}

    def __setstate__(self, state):
        super().__setstate__(state["stored"])


@pytest.mark.parametrize("protocol", [0, 2, 5, "copy", "deepcopy"])
def test_a_subclass_keeps_its_class_and_attributes(protocol):
    total = Labelled("height", "m")
    total.add([1.0, 2.0])
    if isinstance(protocol, str):
        twin = getattr(copy, protocol)(total)
    else:
        twin = pickle.loads(pickle.dumps(total, protocol))
    twin.add([3.0])
    assert (type(twin), twin.labels, twin.unit) == (Labelled, ["height"], "m")
    assert (twin.labels is total.labels) == (protocol == "copy")
    assert twin.owner is (total if protocol == "copy" else twin)
    assert not hasattr(twin, "unset")
    assert (total.result(), twin.result()) == (0.5, 1.0)


def test_a_subclass_may_choose_what_is_pickled():
    total = Forgetful("sum")
    total.add([1.0, 2.0])
    total.callback = lambda: None
    twin = pickle.loads(pickle.dumps(total))
    assert (type(twin), twin.result(), vars(twin)) == (Forgetful, 3.0, {})
