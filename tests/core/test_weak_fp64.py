"""The states in fixed point, which a GPU with slow float64 arithmetic uses."""

from functools import partial

import numpy as np
import pytest
from checks import (
    INF,
    NAN,
    assert_matches_oracle,
    assert_same_bits,
    finfo,
    pack,
    resident_view,
    wide_range,
)

import gpured as gr
from gpured import oracle
from gpured._runtime import cuda
from gpured._runtime.settings import overridden

both_floats = pytest.mark.parametrize("dtype", [np.float32, np.float64])
NAMES = ["sum", "mean", "var", "std", "norm"]
WIDTH = 48


@pytest.fixture
def weak(gpu):
    with overridden(weak_fp64=1), np.errstate(all="ignore"):
        yield gpu


def ordinary_rows(dtype, count=6, width=WIDTH):
    """Rows that the fixed point must settle alone: ties, exact zeros and large offsets too."""
    rng = np.random.default_rng(width)
    normal = rng.standard_normal((count, width))
    whole = rng.integers(-3, 4, (count, width))
    kinds = [
        normal,
        normal * 1e-20,
        np.abs(normal) * 1e15,
        normal + 1 / finfo(dtype).eps / 64,
        np.broadcast_to(normal[:, :1], normal.shape),
        normal * np.geomspace(1e-3, 1e3, width),
        np.where(whole > 0, normal, 0),
        1 + whole * finfo(dtype).eps,
        whole,
        np.zeros((1, width)),
    ]
    return np.concatenate(kinds).astype(dtype)


def hard_rows(dtype):
    rng = np.random.default_rng(1)
    info = finfo(dtype)
    huge, tiny, half = float(info.max), float(info.smallest_subnormal), float(info.eps) / 2
    cases = [
        [1, half],
        [1, half, tiny],
        [1, half, -tiny],
        [-1, -half, *[0] * 40, -(half**4)],
        [1e30, 1, -1e30],
        [half**4, *[0] * 20, 1, half],
        [huge, huge],
        [huge, -huge, 1],
        [huge / 16] * 15,
        [tiny, 3 * tiny, -0.0],
        [-0.0] * WIDTH,
        [INF, 1],
        [huge, -INF],
        [INF, *[0] * 30, -INF],
        [*[1] * 30, NAN, INF],
    ]
    spreads = [wide_range(rng, (6, WIDTH), dtype, binades) for binades in (40, 70, 110, 200, None)]
    cancelling = [np.hstack([x[:, 1:24], x[:, :2], -x[:, 1:24]]) for x in spreads]
    return np.concatenate([pack(cases, dtype), *spreads, *cancelling, ordinary_rows(dtype, 2)])


def lanes_apart(rows):
    """Long enough for a team to share each row, with parts of unlike magnitudes."""
    long = np.zeros((len(rows), 16 * WIDTH), rows.dtype)
    long[:, ::16] = rows
    return long


def assert_as_on_the_cpu(name, *arguments, **options):
    """For inputs that would take the oracle long, or that it gives only within some ulps."""
    with gr.use_device("cpu"):
        expected = getattr(gr, name)(*arguments, **options)
    assert_same_bits(getattr(gr, name)(*arguments, **options), expected)


@both_floats
@pytest.mark.parametrize("name", NAMES)
def test_hard_rows(weak, dtype, name):
    rows = hard_rows(dtype)
    assert_matches_oracle(name, rows, axis=1)
    assert_as_on_the_cpu(name, lanes_apart(rows), axis=1)


@both_floats
def test_ordinary_data_needs_no_second_pass(simulator, monkeypatch, dtype):
    monkeypatch.setattr(cuda, "runtime", simulator.runtime)
    rows, passes = lanes_apart(ordinary_rows(dtype, 2)), simulator.variable("reducing_launches")
    calls = [partial(getattr(gr, name), rows, axis=1) for name in NAMES]
    with overridden(weak_fp64=1), gr.use_device("cuda"):
        for call in *calls, partial(gr.vecdot, rows, rows[::-1].copy()):
            before = passes.value
            call()
            assert passes.value == before + 1


@pytest.mark.filterwarnings("ignore:Degrees of freedom")
@both_floats
def test_options_of_the_finish(weak, dtype):
    rows = hard_rows(dtype)
    for initial in 0.1, -1e30, INF:
        assert_matches_oracle("sum", rows, axis=1, initial=initial)
    for ddof in 1, -3, -(2.0**62), 0.5, WIDTH:
        assert_as_on_the_cpu("std", rows, axis=1, ddof=ddof)


def test_the_exact_float32_sum_carries_before_a_limb_overflows(weak):
    rows = np.full((300, 16 * WIDTH), np.ldexp(2 - 2.0**-23, 33), np.float32)
    rows[::2] *= -1
    with overridden(force_fallback=1, lane_batches=WIDTH, multiprocessors=1):
        assert_same_bits(gr.sum(rows, axis=1), (rows[:, 0].astype(float) * 16 * WIDTH).astype("f4"))


def test_64_bit_integers_are_exact(weak):
    rows = np.random.default_rng(3).integers(-(2**63), 2**63, (20, WIDTH))
    rows[:5] >>= 50
    rows[5:10] = 2**62 + rows[:5]
    rows[10] = -(2**63)
    for name in "mean", "std", "norm":
        assert_matches_oracle(name, rows, axis=1)


@pytest.mark.filterwarnings("ignore:Mean of empty slice")
def test_other_spellings(weak):
    rows = hard_rows(np.float32)
    assert_matches_oracle("nanvar", rows.T.copy(), axis=0, where=rows.T != 1)
    assert_as_on_the_cpu("mean", rows.ravel(), offsets=np.r_[0, 0, 5 : rows.size : 37])
    x = gr.lazy(ordinary_rows(np.float32))
    assert_as_on_the_cpu("evaluate", (x * 3).sum(1), (x - 1).std(1))


@pytest.mark.huge
@pytest.mark.parametrize("device", ["cuda"], indirect=True)
def test_counts_beyond_32_bits(weak):
    row = np.float64([2 - 2.0**-52, -31.9, 31.3])
    values = resident_view(np.broadcast_to(np.tile(row, 2**15), (2**16, 3 * 2**15)))
    for name in "mean", "var", "std":
        assert_same_bits(getattr(gr, name)(values), getattr(oracle, name)(row))


@both_floats
def test_hard_products(weak, dtype):
    x = hard_rows(dtype)
    for y in x[::-1].copy(), np.ones_like(x), np.nan_to_num(1 / x), -x:
        assert_matches_oracle("vecdot", x, y)


def test_logsumexp_has_the_bits_of_the_cpu(weak):
    rng = np.random.default_rng(2)
    scales = np.geomspace(1e-9, 1e6, 200)[:, None]
    normal = rng.standard_normal((200, WIDTH))
    lone = np.where(np.arange(WIDTH) == 7, 0, normal - np.linspace(5, 220, 200)[:, None])
    rows = np.concatenate([normal * scales, lone, hard_rows(np.float32)]).astype(np.float32)
    for x in rows, rows[:200].reshape(4, -1):
        assert_as_on_the_cpu("logsumexp", x, axis=1)
