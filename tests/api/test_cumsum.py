"""Every prefix of cumsum is its own exact sum, rounded once."""

import numpy as np
import pytest
from checks import (
    FLOATS,
    INF,
    NAN,
    assert_matches_oracle,
    assert_same_bits,
    finfo,
    odd_nan,
    wide_range,
)

import gpured as gr

pytestmark = pytest.mark.usefixtures("device")


def hard_prefixes(dtype):
    info = finfo(dtype)
    eps, big, tiny = float(info.eps), float(info.max), float(info.smallest_subnormal)
    cases = [
        ([big, big, -big, -big], [big, INF, big, 0]),
        ([-big, -big, big, tiny], [-big, -INF, -big, -big]),
        ([big, tiny, -big, tiny], [big, big, tiny, 2 * tiny]),
        ([1, eps / 2, tiny, -tiny], [1, 1, 1 + eps, 1]),
        ([1 + eps, eps / 2, -tiny, tiny], [1 + eps, 1 + 2 * eps, 1 + eps, 1 + 2 * eps]),
        ([1, eps / 2, eps / 2, -1], [1, 1, 1 + eps, eps]),
        ([-0.0, -0.0, -tiny, tiny], [0, 0, -tiny, 0]),
        ([1, INF, -big, -INF], [1, INF, INF, NAN]),
        ([big, big, -INF, big], [big, INF, -INF, -INF]),
        ([1, NAN, INF, 1], [1, NAN, NAN, NAN]),
    ]
    rows, prefixes = (np.array(part, dtype) for part in zip(*cases, strict=True))
    rows[-1, 1] = odd_nan(dtype)
    return rows, prefixes


@pytest.mark.parametrize("dtype", FLOATS)
def test_hard_prefixes(dtype):
    rows, prefixes = hard_prefixes(dtype)
    with np.errstate(all="ignore"):
        assert_same_bits(gr.cumsum(rows, axis=1), prefixes)


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_hard_prefixes_carry_across_long_gaps(dtype, axis):
    rows, prefixes = hard_prefixes(dtype)
    gap = 5003
    sparse = np.zeros((len(rows), 4 * gap), dtype)
    sparse[:, ::gap] = rows
    expected = np.repeat(prefixes, gap, axis=1)
    if axis == 0:
        sparse, expected = np.ascontiguousarray(sparse.T), expected.T
    with np.errstate(all="ignore"):
        assert_same_bits(gr.cumsum(sparse, axis), expected)


@pytest.mark.parametrize("binades", [2, 200])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_long_walk_out_and_back(dtype, binades):
    steps = wide_range(np.random.default_rng(0), 15_000, dtype, binades)
    prefixes = assert_matches_oracle("cumsum", np.concatenate([steps, -steps[::-1]]))
    assert_same_bits(prefixes[:-1], prefixes[-2::-1])
    assert_same_bits(prefixes[-1], dtype(0))


@pytest.mark.parametrize("shape", [(1, 1100 * 128 * 8), (3, 40 * 128 * 8 + 5), (7, 130)])
def test_tiles_of_long_rows_find_all_that_precedes_them(schedule, shape):
    schedule(scan_threads=128, batch_bytes=32)  # 1,024 elements to a tile on a GPU
    values = np.random.default_rng(0).integers(-(2**62), 2**62, shape)
    assert_same_bits(gr.cumsum(values, 1), np.cumsum(values, 1))


def test_float16_does_not_stall():
    counts = np.arange(1, 5001).astype(np.float16)
    assert_same_bits(gr.cumsum(np.ones(5000, np.float16)), counts)


@pytest.mark.parametrize("axis", [None, 0, 1, -1])
def test_axes_follow_c_order_whatever_the_layout(axis):
    values = np.arange(60.0).reshape(3, 4, 5).T[::-1]
    assert_same_bits(gr.cumsum(values, axis), np.cumsum(values, axis))


@pytest.mark.parametrize("dtype", [bool, np.int8, np.int64, np.uint64])
def test_integers_widen_and_wrap_as_in_numpy(dtype):
    values = np.random.default_rng(1).integers(0, 2**64, 10_001, np.uint64).astype(dtype)
    assert_same_bits(gr.cumsum(values), np.cumsum(values))


def test_dtype_casts_the_inputs_first():
    assert_same_bits(gr.cumsum([1.75, 1.75], dtype=np.int64), np.int64([1, 2]))


def test_a_float_out_is_rounded_to_directly():
    out = np.empty(3, np.float32)
    assert gr.cumsum([1, 2.0**-24, 2.0**-80], out=out) is out
    assert_same_bits(out, np.float32([1, 1, 1 + 2**-23]))
    assert_same_bits(gr.cumsum(np.full(2, 2**62), out=np.empty(2)), [2.0**62, 2.0**63])


def test_hidden_elements_and_nans_add_nothing():
    values = np.array([NAN, 1e300, NAN, 1, -1e300])
    prefixes = [0, 1e300, 1e300, 1e300, 1]
    assert_same_bits(gr.nancumsum(values), prefixes)
    assert_same_bits(gr.cumsum(values, where=~np.isnan(values)), prefixes)


def test_empty_and_zero_dimensional_inputs():
    assert_same_bits(gr.cumsum(np.empty((2, 0)), axis=1), np.empty((2, 0)))
    assert_same_bits(gr.cumsum(2.5), [2.5])


def test_a_prefix_that_overflows_warns_though_the_total_fits():
    with pytest.warns(RuntimeWarning, match="overflow"):
        assert_same_bits(gr.cumsum([1e308, 1e308, -1e308]), [1e308, INF, 1e308])
