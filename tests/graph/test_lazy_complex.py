"""Complex formulas and reductions, beside NumPy in higher precision and beside the oracle."""

import pickle

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from checks import INF, NAN, assert_matches_oracle, assert_same_bits
from lazy_checks import assert_gives, lazily, normal, on_cpu_and_gpu
from placements import PLACES
from scipy import special

import gpured as gr
from gpured import oracle

both_dtypes = pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
LABELS = np.arange(40) % 4 - 1
OPTIONS = [
    {},
    {"axis": 0},
    {"axis": 1, "where": np.arange(40) % 3 > 0},
    {"axis": 1, "lengths": [40, 3, 17]},
    {"axis": 1, "offsets": [2, 9, 40]},
    {"axis": 1, "by": LABELS, "num_groups": 3},
]
BY_PARTS = "sum mean var std cumsum average nansum nanmean nanvar nanstd nancumsum".split()  # noqa: SIM905


def numbers(*shape, dtype=np.complex128, seed=0):
    return (normal(*shape, 2, seed=seed) @ [1, 1j]).astype(dtype)


def numpy_gives(formula, **arrays):
    return eval(formula, {"np": np, **arrays})


def assert_near(actual, expected, eps_count, scale=0):
    error = np.abs(actual - expected) / np.finfo(np.asarray(actual).dtype).eps
    assert (error <= eps_count * (np.abs(expected) + scale)).all()


@both_dtypes
@pytest.mark.parametrize(
    "formula",
    [
        *("-z + w - 2j", "z.conj() * 2", "z.real * w.imag", "x + 1j * x", "z[:, None] == z"),
        *("np.where(x > 0, z, 1j)", "np.select([x > 0], [z], w)", "np.isnan(z) | np.isinf(w)"),
        *("z[::-2, None].T", "z[[3, -1]]", "np.roll(z, 2)", "np.stack([z, x])", "np.diff(z)"),
        *("np.concatenate([x, z])", "np.pad(z, 2, constant_values=1j)", "np.tile(z, 2)"),
        *("np.round(z, 1)", "np.nan_to_num(z)", "np.zeros_like(z)", "np.full_like(z, 1 + 2j)"),
        *("x.astype(z.dtype)", "z.astype(np.complex64)", "z.astype(bool)", "z + np.complex64(1j)"),
    ],
)
def test_steps_that_work_by_parts_have_numpys_bits(on_the_cpu_and_quietly, formula, dtype):
    z, w = numbers(2, 9, dtype=dtype)
    arrays = {"z": z, "w": w, "x": normal(9, dtype=z.real.dtype)}
    assert_gives(lazily(formula, **arrays), numpy_gives(formula, **arrays))


@both_dtypes
@pytest.mark.parametrize(
    "formula",
    [
        *("z * w", "z / w", "(z * 1e30) / (w * 1e30)", "1 / z", "z / w.real", "z ** 2", "z ** -3"),
        *("np.exp(8 * z)", "np.exp(1j * z.real)", "np.log(4 + z)", "np.sqrt(z)", "z ** 0.5"),
        *("np.sin(z)", "np.cos(z)", "abs(z * 1e30)", "np.angle(z)", "np.angle(z, True)"),
        *("np.outer(z, w)", "z @ w", "np.vdot(z, w)", "np.dot(z.real, w)", "np.linalg.norm(z * 2)"),
        *("z[:36].reshape(6, 6) @ w[:12].reshape(6, 2)", "np.einsum('i,i', z, w)"),
        *("np.linalg.norm(z * 2, 1)", "np.vecdot(z, w) * z", "np.trapezoid(z + 5)"),
    ],
)
def test_other_steps_are_within_a_few_roundings(on_the_cpu_and_quietly, formula, dtype):
    z, w = numbers(2, 50, dtype=dtype)
    actual = gr.evaluate(lazily(formula, z=z, w=w))
    assert actual.dtype == numpy_gives(formula, z=z, w=w).dtype
    assert_near(actual, numpy_gives(formula, z=np.clongdouble(z), w=np.clongdouble(w)), 4)


def test_edges(on_the_cpu_and_quietly):
    z = np.array([0, -4, complex(-4, -0.0), complex(INF, 0), 1e-300j])
    np.testing.assert_allclose(gr.evaluate(np.sqrt(gr.lazy(z))), np.sqrt(z), rtol=1e-15)
    assert gr.evaluate(gr.lazy(z[:1]) ** np.array([0, 0.5])).tolist() == [1, 0]
    assert gr.evaluate(np.exp(gr.lazy(z[3]))) == INF
    assert gr.evaluate(gr.lazy(INF) * 1j) == complex(0, INF)  # A real factor has no imaginary zero.


def test_a_formula_stays_on_the_device_and_reads_its_arrays_late(device):
    z, out = numbers(40), np.zeros((), complex)
    resident = gr.to_device(z)
    value = resident.conj() + gr.lazy(z) * 2
    z += 1
    kept = gr.to_device(value)
    assert_same_bits(np.asarray(kept), np.asarray(resident).conj() + z * 2)
    assert gr.sum(value, out=out) is out
    assert_same_bits(out[()], oracle.sum(np.asarray(kept)))


def test_a_formula_pickles(on_the_cpu_and_quietly):
    z = numbers(5)
    value = gr.lazy(z) - gr.sum(z, lazy=True)
    assert_gives(pickle.loads(pickle.dumps(value)), z - oracle.sum(z))


@both_dtypes
@pytest.mark.parametrize("name", BY_PARTS)
def test_reductions(on_the_cpu_and_quietly, name, dtype):
    z = numbers(3, 40, dtype=dtype) + 100
    if name.startswith("nan"):  # NaN in either part hides the element.
        z[0, 1], z[1, 7] = complex(NAN, 1), complex(1, NAN)
    extra = {"weights": abs(z)} if name == "average" else {}
    for options in OPTIONS[: 5 if "cumsum" in name else 6]:
        expected = assert_matches_oracle(name, z, **options, **extra)
        assert_gives(getattr(gr, name)(gr.lazy(z) + 0, **options, **extra, lazy=True), expected)
    wide = getattr(np, name)(np.clongdouble(z), axis=1, **extra)
    assert_near(getattr(gr, name)(z, axis=1, **extra), wide, 1)
    assert getattr(gr, name)(z, **extra).dtype == getattr(np, name)(z, **extra).dtype


@pytest.mark.parametrize("name", ["var", "nanstd", "cumsum", "nanmean", "average"])
def test_reductions_of_containers(on_the_cpu_and_quietly, name):
    z = numbers(3, 40, dtype=np.complex64)
    function, expected = getattr(gr, name), getattr(oracle, name)(z, axis=1)
    assert_same_bits(function(da.from_array(z, (2, 7)), axis=1).compute(), expected)
    assert_same_bits(function(z.astype(">c8"), axis=1), expected)
    assert_same_bits(function(z, axis=1, out=np.empty_like(expected)), expected)
    assert_matches_oracle(name, np.ma.masked_where(z.real > 1, z), axis=1)
    series = pd.Series(np.where(z[0].real > 1, NAN, z[0]))
    nan_form = {"average": "nanmean"}.get(name, "nan" + name.removeprefix("nan"))
    assert_same_bits(function(series), getattr(oracle, nan_form)(series.to_numpy()))


@on_cpu_and_gpu
def test_sums_and_products_of_formulas_are_exact(device):
    z = np.array([1e16 + 1j, 1 + 1e16j, -1e16 - 1e16j])
    assert complex((2 * gr.lazy(z)).sum()) == 2 + 2j
    assert complex(np.cumsum(gr.lazy(z))[-1]) == 1 + 1j
    z, w = numbers(2, 3, 40)
    for options in OPTIONS[1:]:
        for name, others in ("vecdot", [w]), ("vecdot", [w.real]), ("norm", []):
            expected = getattr(oracle, name)(z, *others, **options)
            assert_same_bits(getattr(gr, name)(gr.lazy(z) + 0, *others, **options), expected)
            assert_gives(getattr(gr, name)(z, *others, **options, lazy=True) + 0, expected)


@pytest.mark.parametrize("name", ["sum", "nansum", "nanmean", "cumsum", "nancumsum", "var"])
def test_real_values_take_a_complex_dtype(on_the_cpu_and_quietly, name):
    x = normal(3, 5)
    for given, plain in (gr.lazy(x) * 2, x * 2), (masked := np.ma.masked_less(x, 0), masked):
        expected = getattr(oracle, name)(plain, 0, complex)
        assert_same_bits(getattr(gr, name)(given, 0, complex), expected)


@pytest.mark.parametrize("axis", [None, (0, 1), (2, 0), (1, 2)])
def test_the_frobenius_norm_of_a_formula(axis):
    z = numbers(2, 3, 5)
    for options in {}, {"where": np.arange(5) != 1, "keepdims": True}:
        expected = oracle.norm(z, axis=axis, **options)
        assert_same_bits(gr.norm(gr.lazy(z) + 0, axis=axis, **options, device="cpu"), expected)
    assert_same_bits(gr.norm(gr.lazy(z[0]) + 0, "fro", device="cpu"), oracle.norm(z[0]))


@pytest.mark.parametrize("place", PLACES.values())
def test_the_parts_of_an_array_wherever_it_is_held(gpu, place):
    z = numbers(3, 40)
    held = gr.lazy(place(z))
    assert_same_bits(gr.evaluate(held.real, held.imag.T), (z.real, z.imag.T))
    assert_same_bits(gr.var(place(z), axis=1), oracle.var(z, axis=1))


def test_average_gives_the_total_weight(on_the_cpu_and_quietly):
    z, weights = numbers(3, 40), np.arange(40.0)
    for options in {}, {"weights": weights}:
        totals = assert_matches_oracle("average", z, 1, returned=True, **options)[1]
        assert_same_bits(totals, np.average(z, 1, returned=True, **options)[1])
    with pytest.raises(TypeError, match="weights must be real"):
        gr.average(z, weights=z)


@both_dtypes
def test_logsumexp(on_the_cpu_and_quietly, dtype):
    z, weights = numbers(2, 3, 40, dtype=dtype)
    z = z / 2 + 1000
    for options in OPTIONS:
        for b in None, abs(weights), weights + 3:
            expected = oracle.logsumexp(z, b=b, **options)
            actual = gr.logsumexp(z, b=b, **options)
            assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
            assert_near(actual.real, expected.real, 1)
            assert_near(actual.imag, expected.imag, 16, scale=1)
    for found in gr.logsumexp(z, 1, return_sign=True), oracle.logsumexp(z, 1, return_sign=True):
        for actual, expected in zip(found, special.logsumexp(z, 1, return_sign=True), strict=True):
            assert actual.dtype == expected.dtype
            assert_near(actual, expected, 16)
    assert gr.logsumexp(z, where=False) == -INF


@pytest.mark.parametrize("device", ["cpu", "sim", "cuda"], indirect=True)
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("name", ["var", "nanstd"])
def test_variances_are_rounded_once(device, name):
    z = numbers(7, 5)
    z[0], z[1], z[2], z[3] = z[0] * 1e200, z[1] * 1e-160, z[2] + 1e15, 1 + 2j
    z[4, 0], z[5, 0] = complex(1, INF), complex(INF, NAN)
    for ddof in 0, 1.5, 5:
        assert_matches_oracle(name, z, axis=1, ddof=ddof)
    assert_matches_oracle(name, z[:, :0], axis=1)
    assert_matches_oracle(name, z[6], dtype=np.float32)


@pytest.mark.usefixtures("on_the_cpu_and_quietly")
@pytest.mark.parametrize("dtype", [None, np.complex128])
def test_a_real_factor_has_no_imaginary_zero(dtype):
    x, z = np.array([2.0, 1.0]), np.array([complex(np.inf, 1), 3j])
    for vecdot in gr.vecdot, gr.oracle.vecdot:
        for place in np.asarray, gr.lazy:
            assert complex(vecdot(x, place(z), dtype=dtype)) == complex(np.inf, 5)
            assert complex(vecdot(place(z), x, dtype=dtype)) == complex(np.inf, -5)
