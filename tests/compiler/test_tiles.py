"""The GPU's tiled kernels: pairs, the filtered search for the nearest point, and contractions."""

import numpy as np
import pytest
from checks import assert_same_bits, wide_range
from lazy_checks import lazily, normal

import gpured as gr
from gpured import oracle

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
on_real_gpu = pytest.mark.parametrize("device", ["cuda"], indirect=True)


def check(formula, **arrays):
    """Against the CPU, whose inner reductions the oracle checks elsewhere."""
    __tracebackhide__ = True
    values = lazily(f"({formula},)", **arrays)
    assert_same_bits(gr.evaluate(*values), gr.evaluate(*values, device="cpu"))


def clouds(outputs, positions, width, dtype):
    """Some points are repeated, nearly or exactly as far as others, tiny, huge or not numbers."""
    rng = np.random.default_rng([outputs, positions, width])
    x, y = (rng.normal(size=(count, width)).astype(dtype) for count in (outputs, positions))
    y[1:7] = [rng.permutation(y[0]) for _ in range(6)]
    y[-1], y[-2] = y[7], np.nextafter(y[0], 0)
    y[:7] /= 4
    x[0], x[1], x[2], x[3, 0], x[4, -1] = 0, y[7], np.sqrt(np.finfo(dtype).max), np.inf, np.nan
    return x, y


SQUARED = "((x[:, None] - y) ** 2).sum(-1)"


@pytest.mark.parametrize("splits", [1, 3])
def test_the_nearest_point_is_the_exact_one(gpu, schedule, splits):
    schedule(multiprocessors=splits, waves=1)
    x, y = clouds(140, 150, 21, "f4")
    for scale in 1, 2.0**-68:
        value = lazily(f"{SQUARED}.argmin(1)", x=x * scale, y=y * scale)
        assert_same_bits(gr.evaluate(value), oracle.evaluate(value))


def test_the_least_norm_is_the_exact_one(gpu):
    x, y = clouds(70, 90, 35, "f8")
    check("np.linalg.norm(x[:, None] - y, axis=-1).min(1)", x=x, y=y)
    y[80, 3] = np.nan
    check("np.linalg.norm(x[:, None] - y, axis=-1).min(1)", x=x, y=y)


@on_real_gpu
@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("shape", [(3000, 9, 128), (40, 9000, 16), (1000, 300, 50)])
@pytest.mark.parametrize(
    "formula",
    [
        f"{SQUARED}.argmin(1), gr.min(np.sqrt({SQUARED}), 1, lazy=True)",
        "abs(y[:, None] - x).sum(-1).argmin(0)",
        "np.linalg.norm(x[:, None, 1:4] - y[::-1, :3], axis=-1).argmin(1)",
    ],
)
def test_searches_of_many_shapes(gpu, formula, shape, dtype):
    x, y = clouds(*shape, dtype)
    check(formula, x=x, y=y)
    check(formula, x=np.asfortranarray(x.round()), y=y.round())


def columns(length, count, seed=0):
    """Some cancel against others, are zero, tie, span many binades or are not numbers."""
    rng = np.random.default_rng([length, count, seed])
    x = rng.normal(size=(length, count)).astype("f4")
    x[:, 0], x[:, 1], x[:, 2] = 0, 1, rng.integers(0, 2**23, length)
    x[:, 3] = wide_range(rng, length, binades=60)
    x[length // 2 :, 3] = -x[: length - length // 2, 3]
    x[7, 4], x[9, 5] = np.inf, np.nan
    return x


@pytest.mark.parametrize("splits", [1, 4])
def test_a_matrix_product_is_exact(gpu, schedule, splits):
    schedule(multiprocessors=splits)
    x, y = columns(210, 20), columns(210, 35, 1)
    assert_same_bits(gr.evaluate(gr.lazy(x).T @ y), oracle.vecdot(x.T[:, None], y.T))


@on_real_gpu
@pytest.mark.parametrize("shape", [(20_000, 100, 100), (50, 700, 300), (4096, 9, 130)])
@pytest.mark.parametrize("formula", ["x.T @ y", "(y.T * 3) @ (x - x[0])", "a @ b.T"])
def test_matrix_products_of_many_shapes(gpu, formula, shape):
    x, y = columns(shape[0], shape[1]), columns(shape[0], shape[2], 1)
    check(formula, x=x, y=y, a=x.T.copy(), b=y.T.copy())


def test_pairs_with_several_reductions(gpu):
    x, y = normal(300, 2, dtype="f4"), normal(290, 2, dtype="f4")
    x[5] = np.inf
    shown = "gr.arange(300)[:, None] > gr.arange(290)"
    check(f"gr.sum({SQUARED}, 1, where={shown}, lazy=True), {SQUARED}.argmax(1)", x=x, y=y)


@pytest.mark.parametrize("special", [[np.nan], [np.inf], [-np.inf], [np.inf, -np.inf]])
def test_a_float32_sum_of_pairs_that_are_not_finite(gpu, special):
    x, y = normal(300, dtype="f4"), normal(290, dtype="f4")
    x[5], y[: len(special)] = np.nan, special
    assert_same_bits(gr.evaluate((gr.lazy(x)[:, None] - y).sum(1)), oracle.sum(x[:, None] - y, 1))


@on_real_gpu
@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
@pytest.mark.parametrize("shape", [(130, 5000), (3001, 700)])
@pytest.mark.parametrize(
    "formula",
    [
        f"(np.exp(-{SQUARED}) * y[:, 0]).sum(1)",
        f"gr.logsumexp(-{SQUARED}, axis=0, lazy=True)",
        f"((x[:, None] - y) / (1 + {SQUARED})[..., None]).sum(1)",
        f"{SQUARED}.var(1), ({SQUARED} < 1).sum(1), (x @ y.T).argmin(1)",
    ],
)
def test_pairs_of_many_shapes(gpu, formula, shape, dtype):
    check(formula, x=normal(shape[0], 3, dtype=dtype), y=normal(shape[1], 3, dtype=dtype))


def test_a_long_aligned_formula_reads_packets(gpu):
    x = gr.to_device(normal(260, 256, dtype="f4"))
    value = x * x[:, :1] + gr.arange(256).astype("f4")
    assert_same_bits(gr.evaluate(value), oracle.evaluate(value))


@pytest.mark.parametrize(
    "formula",
    [
        f"({SQUARED} <= EDGE).sum(1)",
        "(np.linalg.norm(x[:, None] - y, axis=-1) * (4 / EDGE**0.5)).astype(np.int8).sum(1)",
    ],
)
def test_a_comparison_or_a_bin_takes_the_exact_distance(gpu, formula):
    """The edge is a distance, which several points have in other orders of addition."""
    x, y = clouds(260, 270, 33, "f4")
    x[10:40] = 0
    edge = oracle.sum(y[0] ** 2)
    for near in edge, np.nextafter(edge, 0):
        check(formula.replace("EDGE", f"np.float32({float(near)})"), x=x, y=y)


def layer_norm(x):
    return (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True, ddof=1) + 1e-5)


def check_stored(value):
    __tracebackhide__ = True
    assert_same_bits(np.asarray(gr.to_device(value)), gr.evaluate(value, device="cpu"))


@pytest.mark.parametrize(("forced", "width"), [(0, 2100), (1, 2100), (0, 300)])
def test_a_layer_norm_is_one_kernel(gpu, schedule, request, forced, width):
    schedule(many_rows=1, force_fallback=forced, piece_outputs=50)
    x = normal(70, width, dtype="f4")
    x[3, 9], x[4] = np.nan, 7
    value = layer_norm(gr.to_device(x))
    check_stored(value)
    if gpu == "sim" and not forced:
        launches = request.getfixturevalue("simulator").variable("launches")
        before = launches.value
        gr.to_device(value)
        assert launches.value - before == 2  # one for each piece


def test_another_rows_reduction_waits_for_all_rows(gpu, schedule):
    schedule(many_rows=1)
    x = gr.to_device(normal(64, 256))
    check_stored(x - x.max(1)[::-1, None])


@on_real_gpu
@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
@pytest.mark.parametrize("shape", [(1500, 257), (40, 30, 768), (1100, 4096)])
def test_rows_of_many_shapes(gpu, shape, dtype):
    x = gr.to_device(normal(*shape, dtype=dtype))
    check_stored(layer_norm(x) * x[(0,) * (len(shape) - 1)])
    check_stored(x - gr.logsumexp(x, axis=-1, keepdims=True, lazy=True))


def test_a_search_stores_the_points_that_a_formula_gives(gpu):
    x, y = clouds(140, 150, 21, "f4")
    formula = "(((x / 3)[:, None] - y * 2) ** 2).sum(-1).argmin(1)"
    check(formula, x=x, y=y)
    assert gr.explain(lazily(formula, x=x, y=y)).temporary_bytes == x.nbytes + y.nbytes


def test_a_float64_sine_and_cosine_share_their_work_and_keep_their_bits(gpu):
    steps = np.arange(-400, 400) * (np.pi / 4)  # at the ends of quadrants, and between them
    x = np.r_[steps, steps * 2**20, 1e9 * normal(999, dtype="f8"), -0.0, 5e-324, np.inf, np.nan]
    check("np.cos(x) + 1j * np.sin(x)", x=x)


def test_a_shared_float32_divisor_gives_the_rounded_quotient(gpu):
    """Most dividends lie as near as they can to a tie's product with their row's divisor."""
    rng, shape = np.random.default_rng(0), (200, 4096)
    divisors = (rng.uniform(-2, 2, 200) * 2.0 ** rng.integers(-130, 127, 200)).astype("f4")[:, None]
    divisors[:6, 0] = 0, np.inf, np.nan, 1, 1 - 2.0**-24, -3
    ties = (rng.integers(2**23, 2**24, shape) + 0.5) * 2.0 ** rng.integers(-60, 20, (200, 1))
    x = (ties * np.nan_to_num(divisors, nan=1, posinf=1)).astype("f4")
    x[:, 0], x[:, 1] = 0, -0.0
    x[::2, 2::9] = rng.integers(0, 2**32, x[::2, 2::9].shape, np.uint32).view("f4")
    actual, expected = gr.evaluate(gr.lazy(x) / divisors), x / divisors
    assert_same_bits(actual, np.where(np.isnan(expected), np.float32("nan"), expected))
