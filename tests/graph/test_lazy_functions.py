"""NumPy's functions that are several steps: the same bits, with nothing stored."""

import re

import numpy as np
import pytest
import xarray as xr
from checks import INF, NAN, assert_same_bits, assert_within_ulps
from lazy_checks import assert_gives, assert_like_numpy, in_numpy, lazily, normal, on_cpu_and_gpu
from numpy_model import uniform
from scipy import special

import gpured as gr

SIZES = [0, 0.125, 0.5, 1, 1 + 1e-6, 1.5, 2.5, 2.675, 15, 25, 180, 2**23 + 1, 1e22, INF]
EDGES = np.array([*SIZES, *np.negative(SIZES), NAN, -0.0])
KNOTS, HEIGHTS = np.array([-15, 0, 0.5, 1, 2.5, 180]), np.array([3, -1, 4, 1, -5, 9.0])

COMPOSITES = [
    *(f"np.round(x, {decimals})" for decimals in (0, 1, 2, -1, 30)),
    *("np.nan_to_num(x)", "np.nan_to_num(x, nan=-1, posinf=7, neginf=-7)"),
    *("np.isclose(x, y)", "np.isclose(x, 15, 0.4, 0, True)", "np.isposinf(x)", "np.isneginf(x)"),
    *("np.select([x < y, x < 2], [x, y], -3)", "np.subtract.outer(y, x)"),
    *("np.polyval([2, -1, 3], x)", "np.polyval(y[:3], x)", "x.conj() + x.real + x.imag"),
]
REARRANGEMENTS = [
    *("np.diff(x, 2, 0)", "np.diff(x > 0)", "np.diff(x, prepend=0, append=x[:, :2])"),
    *("np.outer(x[:2], x[0])", "np.flip(x)", "np.fliplr(x) - np.flipud(x)"),
    "np.pad(x, ((1, 0), (2, 3)), constant_values=((7, 8), (9, 10)))",
    "np.pad(x[:0], 2, constant_values=5)",
    *(f"np.pad(x, {width}, '{mode}')" for width in (4, 5, 16) for mode in ("wrap", "reflect")),
    *("np.pad(x, (5, 1), 'symmetric')", "np.pad(x[:1], 3, 'reflect')", "np.pad(x, 2, 'edge')"),
    *("np.concatenate([x, x[:0], x[:2] > 0])", "np.concatenate([x.T, x[0]], None)"),
    *("np.append(x, 1)", "np.append(x, x[:1], 0)"),
    *("np.hstack([x[0], 3, x[1]])", "np.vstack([x, x[0]])", "np.column_stack([x[:, 0], x])"),
    *("np.column_stack([x[0], x[1]])", "np.atleast_2d(x[0])", "np.atleast_1d(x[0, 0])"),
    *("np.tile(x, (2, 1, 3))", "x.repeat(3, 0)", "np.repeat(x.T, 2)", "np.tile(x, 0)"),
    *("np.triu(x, 1)", "np.tril(x[0], -2)", "x.diagonal(-1)", "np.diagonal(x, 9)"),
    *("np.zeros_like(x)", "np.ones_like(x, bool)", "np.full_like(x, 2.5, shape=(2, 3))"),
    *("np.meshgrid(x[0], x[:, 0], x[1, :2])[1]", "np.meshgrid(x[0], x[1], sparse=True)[0]"),
    *("np.split(x, [1, -2], 1)[1]", "np.split(x, 5)[4]", "np.array_split(x, 3, -1)[1]"),
    *(
        "np.broadcast_arrays(x[0], x[:, :1])[1]",
        "np.gradient(x)[0]",
        "np.gradient(x[:2], 3, 0.7)[0]",
    ),
    "np.gradient(x, 0.3, axis=1)",
    "np.lib.stride_tricks.sliding_window_view(x, (2, 3))",
    "np.lib.stride_tricks.sliding_window_view(x[::-1], (2, 3), (0, 0))",
]


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.int32])
@pytest.mark.parametrize("formula", COMPOSITES)
def test_composites_have_numpys_bits(on_the_cpu_and_quietly, formula, dtype):
    x = np.array([-25, -15, -7, 0, 5, 15, 1001]) if dtype is np.int32 else EDGES
    assert_like_numpy(formula, x=x.astype(dtype)[:, None], y=x.astype(dtype))


@pytest.mark.parametrize("formula", REARRANGEMENTS)
@pytest.mark.filterwarnings("ignore:np.append converted:FutureWarning")  # from NumPy 2.6
def test_rearrangements_are_numpys_and_store_nothing(on_the_cpu_and_quietly, formula):
    for dtype in np.int16, np.float64:
        assert_like_numpy(formula, x=(normal(5, 7) * 50).astype(dtype))
    value = lazily(formula.replace("x", "(x + 1)").replace("a(x + 1)is", "axis"), x=normal(5, 7))
    assert gr.explain(gr.sum(value, lazy=True)).temporary_bytes == 0


def test_one_kernel_of_every_kind_of_index(device):
    x, i = normal(9, 40), np.arange(40)

    def job(x, i, u):
        padded = np.pad(np.triu(x, -1), ((0, 0), (2, 2)), "reflect")
        windows = np.lib.stride_tricks.sliding_window_view(padded, 5, axis=1)
        return np.searchsorted(KNOTS, windows.max(-1)) * i + np.concatenate([u[1:], x[:1]])

    expected = job(x, i, uniform((9, 40), 3, np.float32))
    assert_gives(job(gr.lazy(x), gr.arange(40), gr.random((9, 40), 3, np.float32)), expected)


@on_cpu_and_gpu
def test_sums_that_numpy_spells_otherwise_are_exact(device):
    x = np.diag([1e16, 1, -1e16])
    assert_gives(np.trace(gr.lazy(x)), np.float64(1))
    assert_gives(np.inner(gr.lazy(x.sum(0)), np.ones((2, 3))), np.ones(2))
    y, places = np.arange(24.0).reshape(2, 4, 3) ** 2, np.array([0, 1, 3, 7.0])
    for options in {}, {"dx": 0.5, "axis": 0}, {"x": places, "axis": 1}, {"x": y % 5}:
        assert_gives(np.trapezoid(gr.lazy(y), **options), np.trapezoid(y, **options))


@pytest.mark.parametrize("mode", ["valid", "same", "full"])
@pytest.mark.parametrize("function", [np.convolve, np.correlate])
def test_convolutions_are_numpys(on_the_cpu_and_quietly, function, mode):
    for lengths in (50, 40), (9, 4), (4, 9), (3, 8), (6, 6), (1, 1):
        x, y = ((normal(length) * 9).round() for length in lengths)
        infinite = np.r_[INF, y[1:]]
        for a, v in (x, y), (x.astype(int), y.astype(int)), (x + 2j, y * 1j), (x + 0.5, infinite):
            actual, expected = gr.evaluate(function(gr.lazy(a), v, mode)), function(a, v, mode)
            np.testing.assert_array_equal(actual, expected, strict=True)


@pytest.mark.parametrize(
    "formula",
    [
        *("np.tensordot(x, x.T, 1)", "np.tensordot(x, x, ([2, 0], [2, 0]))"),
        *("np.tensordot(x[0], x[1, 0], 0)", "np.tensordot(x, x[0])", "np.tensordot(x, x, (1, -2))"),
        *("np.add.reduce(x)", "np.add.reduce(x > 0, None, keepdims=True)"),
        *("np.multiply.reduce(x, 1)", "np.maximum.reduce(x, (0, 2), None, initial=9)"),
        *("np.minimum.reduce(x)", "np.logical_and.reduce(x)", "np.logical_or.reduce(x > 9, -1)"),
        *("np.add.accumulate(x)", "np.multiply.accumulate(x, 1)"),
    ],
)
def test_contractions_and_ufuncs_methods_are_numpys(on_the_cpu_and_quietly, formula):
    x = (normal(4, 3, 40) * 9).astype(np.int32)
    assert_gives(lazily(formula, x=x), eval(formula, {"np": np, "x": x}))


def test_what_is_replaced_hides_its_nan_and_its_bad_indexes(on_the_cpu_and_quietly):
    table = gr.lazy(np.array([2.0, NAN]))
    assert float(np.triu(table[np.array([[1, 0], [9, 1]])], 1).sum()) == 2
    assert float(np.zeros_like(table[np.array([9])]).sum()) == 0
    assert float(np.pad(table[np.array([9, 0])], 1)[[0, 2]].sum()) == 2
    for rearranged in np.pad(table[[9, 0]], 1), np.concatenate([table, table[[9]]]):
        with pytest.raises(IndexError):
            gr.sum(rearranged)


@pytest.mark.parametrize(
    "formula",
    [
        *("np.pad(x, -1)", "np.pad(x, 1, 'mean')", "np.pad(x[:0], 1, 'wrap')", "np.diff(x, -1)"),
        *("np.concatenate([x, x.T])", "np.concatenate([x[0, 0]])", "np.repeat(x, -1)"),
        *("np.diagonal(x[0])", "gr.sliding_window_view(x, 3)", "gr.sliding_window_view(x, 9, 0)"),
        *("np.searchsorted(x, 1)", "np.searchsorted(x[0], 1, 'up')", "np.digitize(x, [1, 3, 2])"),
        *("np.interp(x, [1, 2], [3])", "np.interp(x, [1], [3], period=0)"),
        *("gr.random(-1, 0)", "gr.random(3, -1)", "gr.random((2**40, 2**40), 0)"),
        "gr.arange(2**60)",
    ],
)
def test_bad_arguments_are_refused_at_once(formula):
    with pytest.raises(ValueError, match=r"\w"):
        lazily(formula, x=normal(5, 7))


@on_cpu_and_gpu
@pytest.mark.parametrize(
    "formula",
    [
        *("np.zeros_like(d) + b", "np.ones_like(d * 1j, float) * b", "np.concatenate([b, d])"),
        *("np.interp(d, b, b)", "np.searchsorted(b, d)", "1j * d + b", "d + 1j * b"),
        *("z * b", "z.imag + b", "np.zeros_like(z) + b"),
    ],
)
def test_a_buffer_beside_a_device_array_is_taken_as_it_is(device, formula):
    arrays = {"d": np.arange(3.0) + 1, "z": np.arange(3) + 2j}
    buffer = np.array([1.0, 2, 4])
    expected = in_numpy(formula, b=buffer, **arrays)
    value = eval(formula, {"np": np, "b": buffer} | {k: gr.to_device(v) for k, v in arrays.items()})
    buffer[:] = -1
    assert_gives(value, expected)


def test_joining_many_parts_takes_logarithmic_space(on_the_cpu_and_quietly):
    parts = [np.full(50 + k % 3, k) for k in range(200)]
    value = np.concatenate(list(map(gr.lazy, parts)))
    assert_same_bits(gr.evaluate(value), np.concatenate(parts))
    stored = [what for step, what, _ in gr.explain(value).rows if step.startswith("temporary")]
    elements = sum(int(re.search(r"\[(\d+)", what)[1]) for what in stored)
    assert elements < 2 * np.log2(len(parts)) * value.size


def test_an_unsupported_special_function_names_what_works():
    x = gr.lazy(np.ones(3))
    for function, fix in (special.gamma, "gammaln"), (special.j0, "numpy.interp in a table"):
        with pytest.raises(TypeError, match=fix):
            function(x)


def test_a_window_keeps_its_axis_name_but_not_its_labels():
    x = xr.DataArray(normal(4, 3), {"t": np.arange(4)}, ("t", "y"))
    means = gr.sliding_window_view(x, 2, axis=0).mean(-1)
    assert (means + x[1:]).shape == (3, 3)
    with pytest.raises(ValueError, match="would pair"):
        means + x[1:].T


# Tables


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_positions_in_tables_of_every_length(on_the_cpu_and_quietly, dtype):
    x, ordered = EDGES.astype(dtype), np.sort(np.repeat(EDGES, 2))
    for length in [*range(10), len(ordered)]:
        table = ordered[np.linspace(0, len(ordered) - 1, length).astype(int)]
        for side in "left", "right":
            assert_like_numpy(f"np.searchsorted(t, x, '{side}')", x=x, t=table)
    for formula in "t, x, sorter=o", "t[o], 0.5":
        assert_like_numpy(f"np.searchsorted({formula})", x=x, t=HEIGHTS, o=np.argsort(HEIGHTS))
    for formula in "x, t", "x, t, True", "x, t[::-1]", "x, t[::-1], True":
        assert_like_numpy(f"np.digitize({formula})", x=x, t=KNOTS)


@pytest.mark.parametrize("options", ["", "left=-7, right=np.nan", "period=360"])
def test_interp(on_the_cpu_and_quietly, options):
    """NumPy's last step may be fused, which is a rounding of the largest height."""
    x = np.concatenate([EDGES, normal(50) * 20])
    for heights in HEIGHTS, np.where(HEIGHTS < 2, INF, HEIGHTS), HEIGHTS[:2]:
        arrays = {"x": x, "t": KNOTS[: len(heights)], "h": heights}
        formula = f"np.interp(x, t, h, {options})"
        assert_within_ulps(
            gr.evaluate(lazily(formula, **arrays)), in_numpy(formula, **arrays), 2, 9
        )
        assert_gives(lazily(formula, **arrays | {"x": arrays["t"]}), heights)


@on_cpu_and_gpu
def test_a_long_table_takes_one_pass(device):
    knots, x = np.arange(2.0**20), np.random.default_rng(0).integers(0, 2**22 - 4, 300) / 4
    value = np.interp(gr.lazy(x), gr.to_device(knots), gr.to_device(3 * knots))
    assert gr.explain(value).passes == 1
    assert_gives(value, 3 * x)


# Values from nothing


@on_cpu_and_gpu
def test_arange(device):
    for bounds in [0], [-3], [1000], [2, 9], [9, -4, -3]:
        assert_gives(gr.arange(*bounds), np.arange(*bounds))
    assert_same_bits(gr.evaluate(gr.arange(2**59)[-1:-8:-3]), 2**59 - np.array([1, 4, 7]))
    assert_same_bits(gr.sum(np.ones(3), by=gr.arange(3)), np.ones(3))
    assert "arange(4) + 1" in repr(gr.arange(4) + 1)


@on_cpu_and_gpu
def test_arange_as_an_index_is_checked(device):
    x, i = gr.lazy(np.arange(5.0)), gr.arange(8)
    assert_gives(x[i[:5][::-1]], np.arange(5.0)[::-1])
    assert gr.sum(x[i], where=i < 5) == 10
    for index in i, i[:, None], i[5]:
        with pytest.raises(IndexError):
            gr.sum(x[index])


def test_unravel_index(on_the_cpu_and_quietly):
    flat = np.array([[0, 59], [17, 42]])
    for order in "CF":
        values = np.unravel_index(gr.lazy(flat), (3, 4, 5), order)
        assert_same_bits(gr.evaluate(*values), np.unravel_index(flat, (3, 4, 5), order))
    with pytest.raises(IndexError):
        gr.evaluate(*np.unravel_index(gr.lazy(flat) - 1, (6, 10)))


@on_cpu_and_gpu
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_random_has_the_bits_of_philox(device, dtype):
    for shape, seed in ((), 0), (0, 1), ((3, 5, 7), 2**70 + 3), (10_003, [1, 2]):
        assert_gives(gr.random(shape, seed, dtype), uniform(shape, seed, dtype)[()])
    # Philox gives 32 bytes for each step of its counter.
    skipped = np.random.Philox(7).advance((2**58 - 64) * np.dtype(dtype).itemsize // 32)
    last = gr.random((2**29, 2**29), 7, dtype).T[-64:, -1]
    assert_same_bits(gr.evaluate(last), np.random.Generator(skipped).random(64, dtype))


def test_random_without_a_seed_draws_one_once():
    u, v = gr.random(4, None), gr.random(4, None)
    assert u.tolist() == u.tolist() != v.tolist()
