"""Formulas that a GPU runs over staged positions: windows, shared terms, whole sums and tallies."""

import numpy as np
import pytest
from checks import assert_same_bits, wide_range
from lazy_checks import lazily, normal

import gpured as gr
from gpured import oracle

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
on_real_gpu = pytest.mark.parametrize("device", ["cuda"], indirect=True)
SQUARED = "((x[:, None] - y) ** 2).sum(-1)"
PATCHES = "gr.sliding_window_view(x, y.shape)"
SHELLS = f"np.minimum(np.sqrt({SQUARED}) * 9, 40).astype(np.int32) - 1"


def check(formula, **arrays):
    __tracebackhide__ = True
    values = lazily(f"({formula},)", **arrays)
    assert_same_bits(gr.evaluate(*values), gr.evaluate(*values, device="cpu"))


def test_windows_have_exact_moments(gpu):
    x, y = normal(22, 19, dtype="f4"), normal(7, 5, dtype="f4")
    x[:9, :7], x[20, 3] = 0.1, np.inf
    patches = np.lib.stride_tricks.sliding_window_view(x, y.shape)
    actual = gr.evaluate(*lazily(f"({PATCHES} * y).mean((2, 3)), {PATCHES}.std((2, 3))", x=x, y=y))
    assert_same_bits(actual, (oracle.mean(patches * y, (2, 3)), oracle.std(patches, (2, 3))))


def test_a_costly_term_of_each_row_weighs_the_columns(gpu):
    x, y = normal(330, 40, dtype="f4"), normal(330, 3, dtype="f4")
    x[:, 1], x[9, 2], y[165:] = 1, np.nan, -y[:165]
    x[:, 3] = wide_range(np.random.default_rng(0), 330, binades=60)
    weights = np.tanh(gr.lazy(y).sum(1))
    assert_same_bits(
        gr.evaluate(weights @ x), oracle.vecdot(gr.evaluate(weights, device="cpu"), x.T)
    )


@pytest.mark.parametrize("forced", [0, 1])
def test_all_pairs_give_one_result(gpu, schedule, forced):
    schedule(many_rows=8, force_fallback=forced, piece_length=9000)
    x, y = normal(70, 2), normal(301, 2)
    value = gr.lazy(x[:, :1]) * y[:, 0] - gr.lazy(x[:, 1:]) * y[:, 1]
    expected = x[:, :1] * y[:, 0] - x[:, 1:] * y[:, 1]
    assert_same_bits(gr.evaluate(value.mean()), oracle.mean(expected))


def test_shifted_slices_under_a_condition(gpu, schedule):
    schedule(many_rows=8)
    x, lengths = normal(3, 25, 140), np.random.default_rng(0).integers(0, 140, (3, 24, 1))
    steps, shown = x[:, 1:, 1:] - x[:, :-1, :-1], np.arange(139) < lengths
    lazy, options = gr.lazy(x), {"where": gr.arange(139) < lengths, "lazy": True}
    value = lazy[:, 1:, 1:] - lazy[:, :-1, :-1]
    actual = gr.evaluate(gr.sum(value, **options), gr.var(value, **options))
    assert_same_bits(actual, (oracle.sum(steps, where=shown), oracle.var(steps, where=shown)))


def test_a_histogram_of_pairs(gpu, schedule):
    schedule(many_rows=8)
    x, y = normal(131, 2), normal(290, 2)
    squares, labels = lazily(f"{SQUARED}, {SHELLS}", x=x, y=y)
    known = oracle.evaluate(labels)
    expected = np.bincount(known[known >= 0], minlength=40)
    assert_same_bits(gr.count(squares, by=labels, num_groups=40), expected)
    expected = oracle.sum(oracle.evaluate(squares), by=known, num_groups=40)
    assert_same_bits(gr.sum(squares, by=labels, num_groups=40), expected)
    with pytest.raises(ValueError, match="by"):
        gr.count(squares, by=labels, num_groups=known.max())


@on_real_gpu
@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
@pytest.mark.parametrize("shape", [(300, 9000), (3001, 700)])
@pytest.mark.parametrize(
    "formula",
    [
        f"np.exp(-{SQUARED}).sum()",
        f"{SQUARED}.max(), {SQUARED}.std(), gr.logsumexp(-{SQUARED}, lazy=True)",
        f"gr.sum(1 / {SQUARED}, where=(np.sqrt({SQUARED}) < 1) & ({SQUARED} > 0), lazy=True)",
        f"gr.count({SQUARED}, by={SHELLS}, num_groups=40)",
        f"gr.var({SQUARED} * y[:, 0], by={SHELLS}, num_groups=40)",
        f"gr.max({SQUARED}, by={SHELLS} * 2000 + 1999, num_groups=80_000, initial=0)",
    ],
)
def test_all_pairs_of_many_shapes(gpu, formula, shape, dtype):
    check(formula, x=normal(shape[0], 3, dtype=dtype), y=normal(shape[1], 3, dtype=dtype))


@on_real_gpu
@pytest.mark.parametrize("dtype", ["u1", "f4", "f8"])
@pytest.mark.parametrize("shapes", [((400, 333), (15, 13)), ((50_000,), (301,))])
def test_windows_of_many_shapes(gpu, shapes, dtype):
    x, y = (abs(40 * normal(*shape)).astype(dtype) for shape in shapes)
    axes = tuple(range(-y.ndim, 0))
    moments = ", ".join(f"{PATCHES}.{name}({axes})" for name in ("mean", "var", "max"))
    check(f"({PATCHES} * np.sqrt(y)).sum({axes}), {moments}", x=x, y=y)


@on_real_gpu
@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("shape", [(1500, 1001), (20_000, 100), (40, 200, 300)])
def test_stencils_and_weighted_columns_of_many_shapes(gpu, shape, dtype):
    x = normal(*shape, dtype=dtype)
    check("np.hypot(x[1:, ..., 1:] - x[:-1, ..., 1:], x[1:, ..., :-1]).sum()", x=x)
    check("np.tanh(x[:, 0]) @ x", x=x.reshape(-1, shape[-1]))
