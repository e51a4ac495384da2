"""Histograms, covariances and correlations."""

import warnings

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from checks import INF, NAN, assert_matches_oracle, assert_same_bits, wide_range
from lazy_checks import on_cpu, on_cpu_and_gpu

import gpured as gr
from gpured import oracle
from gpured._api import covariance
from gpured.oracle._rationals import comoment, rounded

RNG = np.random.default_rng(0)
NOISE = RNG.normal(size=(3, 30))
VALUES = np.concatenate([np.arange(31) / 10, np.arange(31) * 0.1, RNG.normal(size=200) * 3])
RULES = "auto", "fd", "doane", "scott", "stone", "rice", "sturges", "sqrt"


def assert_all_match(name, *args, **options):
    pairs = zip(
        getattr(gr, name)(*args, **options), getattr(oracle, name)(*args, **options), strict=True
    )
    for pair in pairs:
        assert_same_bits(*pair)


@on_cpu_and_gpu
@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "i1", "i8"])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"bins": 30, "range": (0, 3)},
        {"bins": [-INF, 0.1, 0.3, 0.3, INF]},
        {"bins": np.arange(-4, 5), "density": True},
    ],
    ids=str,
)
def test_bins_are_numpys_even_on_the_edges(device, dtype, options):
    x = VALUES.astype(dtype)
    assert_all_match("histogram", x, **options)
    assert_all_match(
        "histogram",
        x,
        weights=wide_range(np.random.default_rng(1), x.shape, binades=200),
        **options,
    )


@on_cpu
@pytest.mark.parametrize("rule", RULES)
def test_estimators_choose_numpys_bins(device, rule):
    assert_all_match("histogram", VALUES, rule, (-2, 5))
    assert_all_match("histogram", np.ones(4), rule)


@on_cpu_and_gpu
def test_grids_and_whole_numbers(device):
    x, y, weights = np.round(NOISE, 1)
    for bins in 3, (2, 5), [[-1, 0, 3], [0, 1]]:
        assert_all_match("histogram2d", x, y.astype("f4"), bins, weights=weights, where=x != 0)
    assert_matches_oracle("bincount", np.uint8([3, 255, 3]), np.array([2**60, 1, 1 - 2**60]))


@on_cpu
@pytest.mark.parametrize("other", ["?", "i1", "f2", "f8"])
def test_a_grid_widens_a_lone_value_in_the_common_dtype(device, other):
    assert_all_match("histogram2d", np.ones(2, other), np.float32([0.1, 0.1]), 3)


@on_cpu
def test_what_containers_hide_is_in_no_bin(device):
    expected = np.histogram([1.0, 2.0, 4.0], 3)
    for x in pd.Series([1, NAN, 2, 4]), np.ma.masked_equal([1.0, 99, 2, 4], 99):
        for pair in zip(gr.histogram(x, 3), expected, strict=True):
            assert_same_bits(*pair)
    assert gr.bincount(pd.Series([1, None, 1], dtype="Int64")).tolist() == [0, 2]
    with pytest.raises(ValueError, match="index"):
        gr.histogram(pd.Series([1, 2]), weights=pd.Series([1, 2], [1, 0]))


@on_cpu
def test_too_many_bins_are_refused_at_once(device):
    for call in (
        lambda: gr.histogram([1.0], 10**12),
        lambda: gr.bincount([10**12]),
        lambda: gr.histogram2d([1], [1], 10**6),
    ):
        with pytest.raises(MemoryError, match="bins"):
            call()


@on_cpu
def test_dask_needs_to_be_told_the_bins(device):
    x = da.from_array(np.array([1, -1, 0]), 2)
    for call in (
        lambda: gr.histogram(x),
        lambda: gr.bincount(x),
        gr.bincount(x, minlength=2).compute,
    ):
        with pytest.raises(ValueError, match=r"Dask|label"):
            call()


@on_cpu_and_gpu
@pytest.mark.parametrize(
    "x",
    [
        NOISE,
        1e15 + NOISE,
        NOISE.astype("f4"),
        2**60 + (NOISE * 9).astype(int),
        NOISE * 1e-170,
        wide_range(RNG, (3, 30), binades=900),
        np.outer([1, 3, 0], NOISE[0]),
    ],
    ids=["plain", "offset", "float32", "integers", "tiny", "wide", "collinear"],
)
def test_pairs_have_the_oracles_bits(device, x):
    weights = {"fweights": np.arange(30) % 3, "aweights": abs(NOISE[0])}
    for options in {}, {"ddof": 2, **weights}, {"by": np.arange(30) % 3 - 1, "where": NOISE[0] < 1}:
        assert_matches_oracle("cov", x, **options)
    assert_matches_oracle("corrcoef", x.T, NOISE[1], rowvar=False)
    blocks = da.from_array(x, (2, 11))
    assert_same_bits(gr.cov(blocks, **weights).compute(scheduler="sync"), oracle.cov(x, **weights))


def test_a_large_matrix_is_mirrored_from_its_bands(device, monkeypatch):
    monkeypatch.setattr(covariance, "_BANDED_ELEMENTS", 0)
    assert_matches_oracle("cov", NOISE.reshape(10, 9).copy())


@on_cpu
def test_missing_values_are_refused_with_the_way_to_use_them(device):
    frame = pd.DataFrame(NOISE.T)
    assert_same_bits(gr.cov(frame, rowvar=False), oracle.cov(NOISE))
    with pytest.raises(ValueError, match=r"\.gr\.cov"):
        gr.cov(frame[frame < 1], rowvar=False)


def test_labels_units_and_masks_of_parameters_are_never_dropped():
    import pandas as pd
    import pint

    y = np.arange(4.0)
    reversed_y, hidden = pd.Series(y, [3, 2, 1, 0]), np.ma.masked_equal([0.1, 0.5], 0.1)
    for keyword in {"by": gr.Groups(pd.Series(list("aabb")))}, {"aweights": pd.Series(y)}:
        with pytest.raises(ValueError, match=r"align|index|labels|coordinates"):
            gr.cov(reversed_y, **keyword)
    for function in gr.histogram, gr.quantile:
        with pytest.raises(ValueError, match="missing values"):
            function(y, hidden)
    with pytest.raises(TypeError, match="unit"):
        gr.histogram(y, pint.Quantity(y, "km"))
    lazy = gr.lazy(y)
    assert gr.histogram(lazy, 2, (lazy.min(), lazy.max()))[0].tolist() == [2, 2]


@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
def test_complex_covariances_are_rounded_once(device, dtype):
    a, b = np.random.default_rng(0).normal(size=(2, 9))
    z = np.array([a + 1j * b, b - 1j * (a + 1e-13 * b)])  # The real part's two terms cancel.
    rows, part = [*z.real.tolist(), *z.imag.tolist()], np.finfo(dtype).dtype
    for weights in None, np.arange(9):
        w = [1] * 9 if weights is None else weights.tolist()
        c = [[comoment(x, y, w) / (sum(w) - 1) for y in rows] for x in rows]
        both = c[0][1] + c[2][3], c[2][1] - c[0][3]
        found = gr.cov(z, fweights=weights, dtype=dtype)[0, 1]
        assert [found.real, found.imag] == [rounded(each, part) for each in both]
    c = [[comoment(x, y, [1] * 9) for y in rows] for x in rows]
    real, scale = c[0][1] + c[2][3], (c[0][0] + c[2][2]) * (c[1][1] + c[3][3])
    expected = rounded(real * abs(real) / scale, part, root=True)
    assert gr.corrcoef(gr.lazy(z), dtype=dtype)[0, 1].real == expected
    labels = np.arange(9) % 2
    assert_same_bits(gr.cov(z, by=gr.Groups(labels))[1], gr.cov(z, where=labels == 1))
    z[0, 0] = np.nan
    assert np.isnan(gr.cov(z)).tolist() == [[True, True], [True, False]]


@on_cpu
def test_complex_covariances_of_any_array_have_the_oracles_bits(device):
    rng = np.random.default_rng(1)
    z, labels = rng.normal(size=(3, 11)) + 1j * rng.normal(size=(3, 11)), np.arange(11) % 2
    calls = [
        ("cov", {"y": z.real[0], "fweights": np.arange(11), "where": labels < 1}),
        ("cov", {"by": labels, "dtype": "c8"}),
        ("corrcoef", {"where": z.real[0] < 1}),
    ]
    for name, options in calls:
        expected = getattr(oracle, name)(z, **options)
        assert_same_bits(getattr(gr, name)(z, **options), expected)
        assert_same_bits(getattr(gr, name)(da.from_array(z, (2, 4)), **options).compute(), expected)


@on_cpu
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_covariances_in_sixteen_lanes_have_the_oracles_bits(device, dtype):
    x = np.random.default_rng(2).normal(1, size=(3, 280)).astype(dtype)
    for name in "cov", "corrcoef":
        assert_matches_oracle(name, x, where=x[0] > 0)
        assert_matches_oracle(name, x[:, :34].reshape(6, 17), rowvar=False)


@on_cpu
@pytest.mark.parametrize("name", ["cov", "corrcoef"])
def test_a_matrix_has_no_integer_dtype_and_a_graph_no_warning(device, name):
    x = np.array([[1.0, 2, 4], [3, 1, 0]])
    with pytest.raises(TypeError, match="floating-point"):
        getattr(gr, name)(x, dtype=int)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        matrix = getattr(gr, name)(da.from_array(x, 2)).compute()
    assert_same_bits(matrix, getattr(oracle, name)(x))
