"""Short sums, means and products within a formula (kernels/totals), against the oracle's sums."""

import itertools

import numpy as np
import pytest
from checks import FLOATS, INF, NAN, VECTOR_BITS, assert_same_bits, finfo, traced_peak, wide_range
from lazy_checks import assert_gives, lazily, normal, on_cpu, on_cpu_and_gpu
from random_programs import DTYPES, sample

import gpured as gr
from gpured import oracle

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def straining(seed, dtype, length, rows=120):
    """Rows of many kinds: ordinary, wide, cancelling, tied, tiny, huge and not finite."""
    rng, info, shape = np.random.default_rng([seed, length]), finfo(dtype), (rows, length)
    tiny, huge, digits = float(info.smallest_subnormal), float(info.max), info.nmant + 1
    signs = rng.choice([-1.0, 1.0], shape)
    wide = wide_range(rng, shape, dtype).astype(float)
    opposed = wide.copy()
    opposed[:, 1::2] = -wide[:, : length - 1 : 2]
    # A tie in the sum or the mean, which far smaller terms decide.
    tied = signs * 2.0 ** rng.integers(-5 * digits, -digits, shape) * (rng.random(shape) < 0.6)
    tied[:, :2] = (signs * [1, *[2.0**-digits] * (length - 1)])[:, :2]
    tied[:, :2] *= rng.choice([1, 1.5, length], (rows, 1))
    kinds = [
        rng.normal(size=shape),
        rng.integers(-3, 4, shape),
        rng.integers(-(2**digits), 2**digits, shape),
        np.exp(-20 * rng.normal(size=shape) ** 2),
        signs * 2.0 ** (digits // 2 * rng.integers(-5, 2, shape)),
        wide_range(rng, shape, dtype, binades=3 * digits),
        wide,
        opposed,
        tied,
        tiny * rng.integers(-4, 5, shape),
        tiny**0.5 * rng.normal(size=shape) * 2.0 ** rng.integers(-2, digits + 4, (rows, 1)),
        tiny * rng.normal(size=shape) * 2.0 ** rng.integers(digits - 4, 2 * digits, (rows, 1)),
        signs * rng.choice([huge, huge / 2, huge * 2.0**-digits, tiny, 0], shape),
        rng.choice([0.0, -0.0], shape, p=[0.1, 0.9]),
        rng.choice([INF, -INF, NAN, huge, -huge, *[0, 1] * length], shape),
    ]
    with np.errstate(all="ignore"):
        return rng.permuted(np.concatenate([kind.astype(dtype) for kind in kinds]), axis=1)


def check_totals(x, y):
    __tracebackhide__ = True
    lazy, ones, shown = gr.lazy(x), np.ones_like(y), np.signbit(y.astype(float))
    pairs = [
        (lazy.sum(-1), oracle.sum(x, -1)),
        (lazy.mean(-1), oracle.mean(x, -1)),
        (lazy.mean(-1, where=shown), oracle.mean(x, -1, where=shown)),
        (np.vecdot(lazy, y), oracle.vecdot(x, y)),
        (np.vecdot(lazy, ones), oracle.vecdot(x, ones)),
    ]
    for value, expected in pairs:
        assert_same_bits(gr.evaluate(value), expected)


@pytest.mark.parametrize("dtype", FLOATS)
def test_straining_rows_on_every_device(device, dtype):
    check_totals(straining(0, dtype, 5, rows=30), straining(1, dtype, 5, rows=30))


@on_cpu
@pytest.mark.parametrize("bits", VECTOR_BITS)
@pytest.mark.parametrize("length", [1, 2, 3, 4, 7, 32])
@pytest.mark.parametrize("dtype", FLOATS)
def test_straining_rows_of_every_length(device, schedule, dtype, length, bits):
    schedule(vector_bits=bits)
    x, y = (straining(seed + bits, dtype, length, rows=60) for seed in range(2))
    check_totals(x, y)
    check_totals(np.asfortranarray(x), y[::-1])


@on_cpu_and_gpu
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_products_whose_rounded_values_cancel(device, dtype):
    a, b = wide_range(np.random.default_rng(0), (2, 300, 16), dtype, binades=120)
    x, y = np.hstack([a, -(a * b)]), np.hstack([b, np.ones_like(b)])
    assert_gives(np.vecdot(gr.lazy(x), y), oracle.vecdot(x, y))


def test_64_bit_integers_are_not_rounded_first(device):
    rng = np.random.default_rng(0)
    x = rng.integers(-(2**63), 2**63, (200, 3)) >> rng.integers(0, 16, (200, 1))
    x[:2] = [[-(2**63)] * 3, [2**53 + 1, -(2**53), 0]]
    for y in x.astype(np.uint64), np.ones((200, 3), np.float32):
        assert_gives(np.vecdot(gr.lazy(x), y), oracle.vecdot(x, y))
    assert_gives(gr.lazy(x).mean(1), oracle.mean(x, 1))


@on_cpu
@pytest.mark.parametrize("length", [3, 33])
def test_products_of_every_pair_of_dtypes(device, length):
    rng = np.random.default_rng(length)
    for dtypes in itertools.product(DTYPES, repeat=2):
        x, y = (sample(rng, (20, length), dtype, awkward=True) for dtype in dtypes)
        assert_gives(np.einsum("ij,ij->i", gr.lazy(x), y), oracle.vecdot(x, y))


@on_cpu
@pytest.mark.parametrize("length", [1, 2, 5])
@pytest.mark.parametrize("dtype", DTYPES)
def test_keywords_act_as_in_gpureds_spelling(device, dtype, length):
    rng = np.random.default_rng(length)
    x, shown = sample(rng, (30, length), dtype, awkward=True), rng.random((30, length)) < 0.7
    shown[:, 0] = True
    for cast in [None, *(FLOATS if dtype in FLOATS else [bool, np.int8, np.int64, *FLOATS])]:
        for name, more in [("sum", {}), ("sum", {"initial": 2.7}), ("mean", {})]:
            for where in True, shown:
                options = {"axis": 1, "dtype": cast, "where": where, **more}
                expected = getattr(oracle, name)(x, **options)
                assert_gives(getattr(np, name)(gr.lazy(x), **options), expected)


@on_cpu
@pytest.mark.parametrize("start", [gr.lazy, gr.to_device])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_only_a_squared_length_is_added_as_written(device, dtype, start):
    for length in 3, 4, 5:
        x = normal(200, length, dtype=dtype)
        d, squares = start(x), x * x
        exact = oracle.sum(squares, 1)
        assert (exact != squares.sum(1)).any()
        for value in (d**2).sum(1), (d * d).sum(1), np.sum(np.square(d), axis=-1):
            assert_gives(value, squares.sum(1) if length <= 4 else exact)
        assert_gives((d * x.copy()).sum(1), exact)
        assert_gives((d**2).sum(1, initial=-1), oracle.sum(squares, 1, initial=-1))
        assert_gives((d**2).mean(1), oracle.mean(squares, 1))
        assert_gives(np.vecdot(d, d), oracle.vecdot(x, x))


@on_cpu
@pytest.mark.parametrize("name", ["nansum", "nanmean", "average", "var", "std", "cumsum", "norm"])
def test_numpys_other_sums_are_exact_when_short(device, name):
    x, function = (
        straining(0, np.float32, 3, rows=10),
        getattr(np.linalg if name == "norm" else np, name),
    )
    assert_gives(function(gr.lazy(x), axis=1), getattr(oracle, name)(x, axis=1))


def test_totals_of_pairs(device):
    p, q = normal(40, 3, dtype=np.float32), normal(70, 3, dtype=np.float32)
    q[::9, :2] = [1e30, -1e30]
    distances = abs(gr.lazy(p)[:, None] - q).sum(-1) + (gr.lazy(p) * 0 + 1) @ q.T
    expected = oracle.sum(abs(p[:, None] - q), -1) + oracle.sum(q, -1)
    assert_same_bits(gr.sum(distances, axis=1), oracle.sum(expected, axis=1))


@on_cpu
@pytest.mark.parametrize(
    "formula", ["(p[:, None] - p).sum(-1)", "(p[:, None] * p).mean(-1)", "p @ p.T"]
)
def test_a_total_takes_no_temporary(device, formula):
    value = lazily(formula, p=normal(1000, 8))
    assert traced_peak(gr.max, value)[1] < value.size


@on_cpu
@pytest.mark.parametrize("formula", ["t[i].sum(1)", "t[i].mean(1)", "t[i] @ t", "t @ t[i].T"])
def test_a_bad_index_in_a_term_raises_where_it_shows(device, formula):
    t, i = np.array([1.0, 2.0, 4.0]), np.array([[0, 1, 2], [0, 9, 2]])
    value = lazily(formula, t=t, i=i)
    for library in gr, oracle:
        with pytest.raises(IndexError):
            library.evaluate(value)
        first = eval(formula, {"t": t, "i": i[:1]})[0]
        assert_same_bits(library.sum(value, where=np.array([True, False])), first)


@on_cpu
def test_a_total_too_large_for_one_pass_is_cut(device):
    x, y = straining(0, np.float64, 32, rows=5), normal(75, 32)
    a, b = gr.lazy(x), gr.lazy(y)
    with np.errstate(all="ignore"):
        for _ in range(6):
            a, b, x, y = a * 0.7 - a, b * b - 0.5, x * 0.7 - x, y * y - 0.5
    assert_gives(np.vecdot(a, b), oracle.vecdot(x, y))
    assert_gives(a.mean(1, where=b < 0), oracle.mean(x, 1, where=y < 0))
