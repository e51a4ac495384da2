"""The loops that read plain arrays in place: csrc/cpu/stretches.c and short_rows.c."""

import pickle
import warnings

import numpy as np
import pytest
from checks import FLOATS, INF, NAN, VECTOR_BITS, assert_matches_oracle, assert_same_bits, odd_nan

import gpured as gr
from gpured import oracle

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

INTEGERS = [np.dtype(f"{kind}{size}") for kind in "iu" for size in (1, 2, 4, 8)]
EXTREMA = ["max", "min", "argmax", "argmin"]
NAN_EXTREMA = ["nanmax", "nanmin", "nanargmax", "nanargmin"]
C_FLOATS = [np.float32, np.float64]


@pytest.fixture(autouse=True, params=VECTOR_BITS)
def loops(request, schedule):
    schedule(vector_bits=request.param)
    with gr.use_device("cpu"):
        yield


@pytest.fixture
def rng():
    return np.random.default_rng(19)


def integers(rng, dtype, shape):
    """Any bits, but never the least or the greatest value."""
    if dtype is bool:
        return (rng.integers(0, 256, shape, np.uint8) * (rng.random(shape) < 0.5)).view(bool)
    return rng.integers(np.iinfo(dtype).min + 1, np.iinfo(dtype).max, shape, dtype)


def floats(rng, dtype, shape, binades=0):
    scales = rng.integers(-binades, binades + 1, shape)
    return np.ldexp(rng.standard_normal(shape), scales).astype(dtype)


def views(values):
    return values, values[1:50], values[3:132], values[::2], values[::-3]


def check_like_numpy(names, x, **options):
    """For integer results, which NumPy has exactly, and far sooner than the oracle."""
    for name in names:
        assert_same_bits(getattr(gr, name)(x, **options), getattr(np, name)(x, **options))


@pytest.mark.parametrize("dtype", [bool, *INTEGERS], ids=str)
def test_integers_in_their_own_width(rng, dtype):
    names = ["sum", "any", "all", *EXTREMA]
    values = integers(rng, dtype, 20_011)
    ends = (False, True) if dtype is bool else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    arrays = [*views(values), *(np.full(20_011, end, dtype) for end in (0, *ends))]
    for end in ends:
        for place in 0, 63, 8191, 8192, 20_010:
            for rest in values, np.full(20_011, ends[end == ends[0]], dtype):
                arrays.append(rest.copy())
                arrays[-1][[place, -1]] = end
    for x in arrays:
        clean = x != 0 if dtype is bool else x
        for name in names:
            assert_same_bits(getattr(gr, name)(x), getattr(np, name)(clean))
        assert gr.count_nonzero(x) == np.count_nonzero(clean)
    for x in views(values[:2100]):
        assert_matches_oracle("mean", x)
    for shape in (300, 65), (17, 530), (2, 20, 18):
        for x in (
            integers(rng, dtype, shape),
            np.full(shape, ends[0], dtype),
            np.full(shape, ends[1], dtype),
        ):
            for axis in -2, -1:
                check_like_numpy(names, x != 0 if dtype is bool else x, axis=axis)
    assert_matches_oracle("mean", integers(rng, dtype, (270, 17)), axis=0)


@pytest.mark.parametrize("dtype", [bool, *INTEGERS, *FLOATS], ids=str)
@pytest.mark.parametrize("rows", [1, 4, 256, 257])
def test_columns_of_every_height(rng, dtype, rows):
    is_float = dtype in FLOATS
    x = (floats if is_float else integers)(rng, dtype, (2, rows, 531))
    x[..., ::3][rng.random((2, rows, 177)) < 0.5] = 0
    x[..., 5], x[..., 6] = 0, 1
    names = ["any", "all", "count_nonzero", "max", "min"] + ["ptp"] * (dtype is not bool)
    clean = x != 0 if dtype is bool else x
    for name in names + ["sum"] * (not is_float):
        expected = getattr(np, name)(clean, axis=1)
        assert_same_bits(getattr(gr, name)(x, axis=1), expected)
        assert_same_bits(getattr(gr, name)(x[0, ::-1, 3:20], axis=0), expected[0, 3:20])
        spaced = np.zeros((2, 531, 2), expected.dtype)
        getattr(gr, name)(x, axis=1, out=spaced[..., 0])
        assert_same_bits(spaced, np.stack([expected, np.zeros_like(expected)], -1))
    if not is_float:
        check_like_numpy(["sum"], clean, axis=1, initial=3)
        check_like_numpy(["sum"], clean, axis=1, dtype=dtype)
        check_like_numpy(["max", "min"], clean, axis=1, initial=1)


def test_a_column_of_nothing_but_nan(rng):
    x = floats(rng, np.float32, (3, 40))
    x[:, 7], x[0, 8] = odd_nan(np.float32), NAN
    with pytest.warns(RuntimeWarning, match="All-NaN"):
        assert np.isnan(gr.nanmax(x, axis=0)).nonzero()[0].tolist() == [7]
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        gr.nanmin(x[:, 8:], axis=0)
        gr.max(x, axis=0)


@pytest.mark.parametrize("dtype", [*INTEGERS, *FLOATS], ids=str)
def test_ranges(rng, dtype):
    values = (floats if dtype in FLOATS else integers)(rng, dtype, 9001)
    for x in views(values):
        check_like_numpy(["ptp"], x)
        assert_same_bits(gr.ptp(gr.lazy(x) * 1), np.ptp(x))
    for odd in [NAN, INF, -INF] * (dtype in FLOATS):
        x = values[:600].copy()
        x[333] = odd
        assert_matches_oracle("ptp", x)
        assert_matches_oracle("ptp", x.reshape(30, 20), axis=0)


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int32, np.int64, np.uint64])
def test_integers_under_float_results(rng, dtype):
    """Around the largest that convert in one addition, and the largest that a double holds."""
    x, weights = integers(rng, dtype, 340), rng.random(340)
    arrays = [x != 0 if dtype is bool else x]
    if x.itemsize == 8:
        ends = [2**51 - 1, 2**51, 2**52 - 1, 2**52, 2**53 + 1]
        ends += [-(2**51), -(2**51) - 1] * (dtype == np.int64)
        arrays += [np.r_[np.array([end], dtype), x[1:] >> 14] for end in ends]
    for x in arrays:
        for name in "mean", "var", "norm", "kurtosis":
            assert_matches_oracle(name, x)
        assert_matches_oracle("average", x, weights=weights)
        assert_matches_oracle("std", x.reshape(20, 17), axis=0, where=weights.reshape(20, 17) < 0.9)


@pytest.mark.parametrize("dtype", FLOATS)
def test_extrema_and_truth_of_special_floats(rng, dtype):
    tiny = np.ones(1, f"u{np.dtype(dtype).itemsize}").view(dtype)[0]
    pools = [[0.0, -0.0], [-0.0, -tiny], [0.0, tiny], [INF, -INF, 1], [-INF], [NAN, INF, -2]]
    for pool in [*pools, [odd_nan(dtype), 0.0, -0.0]]:
        x = np.array(pool, dtype)[rng.integers(0, len(pool), (17, 49))]
        x[:, :20] = pool[-1]
        x[0] = pool[-1]
        for name in [*EXTREMA, "any", "all", "count_nonzero", "nanmax", "nanmin"]:
            assert_matches_oracle(name, x, axis=1)
        for name in ["max", "min", "nanmax", "nanmin"]:
            assert_matches_oracle(name, x, axis=0)
        for name in [*EXTREMA, *NAN_EXTREMA]:
            assert_matches_oracle(name, x[:, 18:23].copy(), axis=1)
            assert_matches_oracle(name, x)
    x = floats(rng, dtype, (17, 70))
    x[3] = x[:, 5] = NAN
    for axis in 0, 1:
        assert_matches_oracle("nanmax", x, axis=axis)


@pytest.mark.parametrize("name", ["any", "all", "argmax", "argmin", "max"])
@pytest.mark.parametrize("threads", ["1", "2"])
def test_a_result_that_is_known_early_reads_no_further(name, threads, monkeypatch):
    monkeypatch.setenv("GPURED_NUM_THREADS", threads)
    line = np.full(64, name in ("all", "argmin"))
    line[40:] ^= True
    endless = np.broadcast_to(line, (2**40, 64))
    expected = getattr(np, name)(line)
    assert_same_bits(getattr(gr, name)(endless), expected)
    assert_same_bits(getattr(gr, name)(gr.lazy(endless) & True), expected)


def test_a_dot_product_of_booleans_stops_at_the_first_true_pair():
    endless = np.broadcast_to(True, 2**50)
    assert_same_bits(gr.dot(endless, endless), np.True_)
    x = np.arange(20_000) % 2 == 0
    assert_same_bits(gr.dot(x, ~x), np.False_)
    assert_same_bits(gr.dot(x, ~x | (np.arange(20_000) == 19_998)), np.True_)


def test_a_bad_index_after_a_deciding_element_still_raises():
    indices = np.zeros(20_000, np.intp)
    indices[-1] = 5
    with pytest.raises(IndexError):
        gr.any(gr.lazy(np.ones(2))[gr.lazy(indices)] > 0)


def test_states_of_early_results_depend_only_on_the_data(rng):
    x = rng.random(20_000) < 0.5
    for name in "any", "all", "max", "argmax":
        whole, parts = gr.Accumulator(name), gr.Accumulator(name)
        whole.add(x)
        for part in np.split(x, [7, 19, 10_000]):
            parts.add(part)
        assert pickle.dumps(whole) == pickle.dumps(parts)


@pytest.mark.parametrize("dtype", C_FLOATS)
def test_sums_whose_scale_changes_as_they_go(rng, dtype):
    for steps in [0, 0, 0], [0, 3, 9], [0, 60, 0], [40, 0, -40], [-120, -135, -120]:
        x = np.ldexp(rng.standard_normal(2100), np.repeat(steps, [1024, 1024, 52])).astype(dtype)
        x = np.r_[x, -x[:-1]]
        for each in x, x[::2], x[2040:2111]:
            expected = assert_matches_oracle("sum", each)
            assert_same_bits(gr.sum(gr.lazy(each) * 1), expected)
        x[rng.random(x.size) < 0.1] = NAN
        assert_matches_oracle("nanmean", x)
    for odd in INF, NAN:
        x = floats(rng, dtype, 1100)
        x[[500, 1099]] = odd, -INF
        for name in "sum", "nansum":
            assert_matches_oracle(name, x)


@pytest.mark.parametrize("dtype", C_FLOATS)
@pytest.mark.parametrize("binades", [0, 13, 60])
def test_sums_of_columns(rng, dtype, binades):
    x = floats(rng, dtype, (133, 19), binades)
    x = np.r_[x, -x[1:]]
    assert_same_bits(gr.sum(x, axis=0), x[0])
    assert_matches_oracle("mean", x[:27], axis=0)
    wide = floats(rng, dtype, (9, 600), binades)
    assert_same_bits(gr.sum(np.r_[wide, -wide[1:]], axis=0), wide[0])
    x[260, :3] = NAN, INF, np.finfo(dtype).max
    assert_matches_oracle("sum", x, axis=0)


def factors(rng, dtype):
    """Pairs whose products are ordinary, cancel, are exact, make a tie, underflow or overflow."""
    x, y = floats(rng, dtype, (2, 1100))
    info = np.finfo(dtype)
    yield x, y
    yield x[::2], y[::-2]
    yield np.r_[x[:600], x[:600], 2.0**-40].astype(dtype), np.r_[y[:600], -y[:600], 1].astype(dtype)
    yield x * np.repeat([1, 2.0**30], [1030, 70]).astype(dtype), y
    yield np.rint(4 * x), np.rint(4 * y)
    for last in 0, info.smallest_subnormal, -info.smallest_subnormal, 2.0**-70:
        for first in [1, info.eps / 2], [1, -1], [0, 0]:
            yield (
                np.r_[first, np.zeros(70), last].astype(dtype),
                np.r_[np.ones(72), abs(last)].astype(dtype),
            )
    for scale in info.smallest_normal**0.5, info.max**0.5 / 8, info.max / 8, INF, NAN:
        yield x[:99] * dtype(scale), y[:99] * dtype(scale)


@pytest.mark.parametrize("dtype", C_FLOATS)
def test_products(rng, dtype):
    for x, y in factors(rng, dtype):
        expected = assert_matches_oracle("dot", x, y)
        assert_same_bits(gr.dot(-gr.lazy(x), -gr.lazy(y)), expected)
        assert_matches_oracle("norm", x)
        assert_matches_oracle("average", x, weights=y)


@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
def test_complex_products_and_norms(rng, dtype, schedule):
    z, w = floats(rng, np.finfo(dtype).dtype, (2, 1082)).view(dtype)
    pairs = [(z, w), (z, z), (z[::2], w[::-2]), (z.real + 0j, 1j * w.real), (z[:37], w[:37].real)]
    for x, y in pairs:
        assert_matches_oracle("dot", x, y)
        assert_matches_oracle("vecdot", x, y)
    assert_matches_oracle("vecdot", z[:120].reshape(3, 40), w[:40])
    info = np.finfo(dtype)
    arrays = [np.r_[z, w][:1061], z[:150:2], np.exp(1j * z.real[:60]), np.full(50, 3 + 4j)]
    for odd in 0, NAN, INF, complex(NAN, INF), info.max, info.smallest_subnormal:
        arrays += [np.r_[z[:60], odd], np.full(49, odd)]
    for x in arrays:
        own = x.astype(dtype)
        assert_matches_oracle("vecdot", own, own[:])
        for order in 1, INF, -INF:
            assert_matches_oracle("norm", x.astype(dtype), order)
    schedule(task_elements=135)  # Threads may then part a number's halves.
    assert_matches_oracle("vecdot", z, w)


def short_rows(rng, dtype, length):
    """Ordinary rows, and too few awkward ones to make the loop give up."""
    info = np.finfo(dtype)
    rows = floats(rng, dtype, (43, length))
    rows[:8] = np.rint(4 * rows[:8])
    rows[8:12] += 1000
    rows[12:15] = [[0.1], [-0.0], [0]]
    yield rows
    ties = [1, info.eps / 2, 0], [1, info.eps / 2, info.eps**3], [3, 1.5 * info.eps, -(info.eps**3)]
    for odd in [
        [[NAN, 1, 1], [INF, 1, 1], [INF, -INF, 1]],
        [[info.max] * 3, [-info.smallest_subnormal, 0, 0], [info.smallest_normal, 0, 0]],
        [[info.smallest_normal**0.5, 0, 0], [info.max**0.5] * 3, [1, -1, info.eps**3]],
        ties,
    ]:
        rows = np.zeros((33, length), dtype)
        rows[15:18, :3] = np.array(odd)[:, :length]
        yield rows


@pytest.mark.parametrize("dtype", C_FLOATS)
@pytest.mark.parametrize("length", [1, 2, 3, 19])
def test_short_rows(rng, dtype, length):
    for rows in short_rows(rng, dtype, length):
        for name in "sum", "mean", "var", "norm", "argmin", "max":
            assert_matches_oracle(name, rows, axis=1)
        assert_matches_oracle("std", rows.T.copy(), axis=0, ddof=1)
        assert_matches_oracle("vecdot", rows, rows[::-1, ::-1])


@pytest.mark.parametrize("dtype", [bool, *INTEGERS, *FLOATS[:2]], ids=str)
def test_short_rows_of_other_types(rng, dtype):
    rows = rng.integers(-100, 100, (2, 21, 5)).astype(dtype)
    if np.dtype(dtype).kind in "iu":
        rows[1, 3], rows[1, 4, :2] = np.iinfo(dtype).max, np.iinfo(dtype).max >> 11
    rows[0, 5], rows[0, 6, 2] = 0, 0
    for name in "sum", "mean", "std", "min", "argmax", "any", "all", "count_nonzero":
        assert_matches_oracle(name, rows[:, 1:], axis=2)
    assert_matches_oracle("vecdot", rows, rows[:, ::-1])
    if dtype is bool:
        assert not gr.vecdot(~gr.lazy(rows), rows).any()
    assert_matches_oracle("sum", rows, axis=2, dtype=np.float32)


@pytest.mark.parametrize("dtype", [np.int32, *C_FLOATS])
def test_short_segments(rng, dtype):
    sizes = rng.integers(1, 8, 45)
    sizes[[0, 20, 21, 30, 44]] = 0, 128, 129, 0, 0
    offsets = np.r_[0, sizes.cumsum()]
    x = (100 * rng.standard_normal((2, offsets[-1]))).astype(dtype)
    if dtype != np.int32:
        x[1, offsets[[3, 6, 31]]] = NAN, INF, NAN
    for name in "sum", "mean", "var", "norm":
        assert_matches_oracle(name, x, axis=1, offsets=offsets)
    for name in EXTREMA:
        assert_matches_oracle(name, x, axis=1, offsets=offsets, fill_value=0)


@pytest.mark.parametrize("dtype", [np.int64, *C_FLOATS])
@pytest.mark.parametrize("label_type", [np.int64, np.int32, np.uint8])
def test_labels(rng, dtype, label_type):
    x = (100 * rng.standard_normal(1100)).astype(dtype)
    labels = rng.integers(-(label_type != np.uint8), 9, 2200).astype(label_type)
    if dtype != np.int64:
        x[[5, 600, 1099]] = NAN, INF, -INF
    for name in "sum", "nanmean", "var", "nanstd", "count", "argmin", "nanmax":
        assert_matches_oracle(name, x, by=labels[:1100])
    assert_matches_oracle("sum", x[::-1], by=labels[::2])
    labels[1050] = 9
    with pytest.raises(ValueError, match=r"by\[1050\] is 9"):
        gr.sum(x, by=labels[:1100], num_groups=9)


def test_a_table_of_groups_too_large_for_the_cache(rng):
    x, labels = rng.integers(-99, 99, 9000).astype(float), rng.integers(0, 70_000, 9000)
    assert_same_bits(gr.sum(x, by=labels), np.bincount(labels, x))


def test_constants_beside_long_rows(rng):
    x, column = rng.standard_normal((3, 1024 + 384)), rng.standard_normal((3, 1))

    def formula(a):
        return np.where(a > 0.5, 2.0, a * column - 2.0) / (column + 2.0)

    assert_same_bits(gr.evaluate(formula(gr.lazy(x))), formula(x))
    # One constant is an operand, and then a factor of the reduction itself.
    line, twos = x.ravel(), np.broadcast_to(2.0, x.size)
    lazy_twos = gr.lazy(twos)
    assert_same_bits(gr.dot(lazy_twos + line, lazy_twos), oracle.dot(twos + line, twos))
