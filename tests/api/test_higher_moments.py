"""Products, ranges, skewness, kurtosis and weighted variances."""

import pickle

import numpy as np
import pytest
import scipy.stats
from checks import INF, NAN, assert_matches_oracle, assert_same_bits, wide_range
from lazy_checks import on_cpu, on_cpu_and_gpu
from outcomes import assert_same_outcome, outcome_of

import gpured as gr
from gpured import oracle

RNG = np.random.default_rng(0)
NOISE = RNG.normal(size=(3, 40))
SAMPLES = {
    "plain": NOISE,
    "float32": NOISE.astype(np.float32),
    "offset": 1e3 + NOISE,
    "far offset": 1e15 + NOISE,
    "integers": 2**60 + (NOISE * 9).astype(int),
    "huge": NOISE * 1e300,
    "small": NOISE * 1e-80,
    "tiny": NOISE * 1e-310,
    "wide": wide_range(RNG, (3, 40)),
    "symmetric": np.c_[NOISE, -NOISE],
    "constant": np.full((3, 40), 0.1),
}
samples = pytest.mark.parametrize("x", SAMPLES.values(), ids=SAMPLES)
SPECIALS = [[], [1.0], [0, INF], [-2, INF], [2, NAN, 0], [INF, INF], [-0.0, 3], [1e308, -1e308]]


@on_cpu_and_gpu
@samples
def test_every_sample_has_the_oracles_bits(device, x):
    for name in "prod", "cumprod", "ptp":
        assert_matches_oracle(name, x, axis=1)
    for bias in True, False:
        assert_matches_oracle("skew", x, axis=1, bias=bias)
        assert_matches_oracle("kurtosis", x, axis=1, bias=bias, fisher=bias)
        assert_matches_oracle("std", x, axis=1, weights=np.arange(x.shape[1]) / 7, ddof=bias)


@pytest.mark.parametrize("forced", [0, 1])
def test_long_rows_and_the_fallback_have_them_too(device, schedule, forced):
    schedule(force_fallback=forced, task_elements=64)
    x = 1 + np.random.default_rng(1).normal(size=700).astype(np.float32) / 64
    for name in "prod", "kurtosis":
        assert_matches_oracle(name, x)


@on_cpu_and_gpu
@pytest.mark.parametrize("name", ["prod", "nanprod", "cumprod", "ptp", "skew", "kurtosis"])
@pytest.mark.parametrize("x", SPECIALS, ids=str)
def test_special_values_warn_as_the_oracle_does(device, name, x):
    (got, warned), (want, expected) = (outcome_of(getattr(m, name), x) for m in (gr, oracle))
    assert_same_outcome((got, len(warned)), (want, len(expected)))


@on_cpu_and_gpu
def test_products_round_ties_to_even_and_see_what_lies_just_below(device):
    for factors in [2.0**27 + 1, 2.0**26 + 1], [3, 1 + 2.0**-52, 1 + 2.0**-52, 1 - 2.0**-52]:
        assert_matches_oracle("cumprod", factors)
    assert_matches_oracle("prod", [1e200, 1e200], initial=2.0**-600)


@on_cpu_and_gpu
@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
def test_short_products_round_once_in_every_range(device, dtype):
    """Many are ties, subnormal or too large, as are many of their factors."""
    rng, limits = np.random.default_rng(2), np.finfo(dtype)
    bits = rng.integers(1, limits.nmant + 1, (600, 3))
    digits = (rng.integers(-(2**bits), 2**bits) | 1) / 2.0**bits
    exponents = rng.integers(limits.minexp - limits.nmant, limits.maxexp, (600, 3))
    exponents[:, 1] = limits.minexp // 2 - exponents[:, 0] // 2
    exponents[::2, 2] = np.minimum(limits.minexp - exponents[::2, :2].sum(1), limits.maxexp - 1)
    assert_matches_oracle("prod", np.ldexp(digits, exponents).astype(dtype), axis=1)
    assert_matches_oracle("prod", digits.astype(dtype), axis=1)


@on_cpu
def test_an_element_in_no_segment_gives_one(device):
    assert gr.cumprod([5, 2, 3, 5], offsets=[1, 3]).tolist() == [1, 2, 6, 1]


@on_cpu
@pytest.mark.parametrize("name", ["skew", "kurtosis"])
def test_options_are_scipys(device, name):
    x = np.where(NOISE > 1.5, NAN, NOISE)
    for options in {"axis": None}, {"axis": 1, "bias": False, "keepdims": True}:
        actual, expected = (
            getattr(m, name)(x, nan_policy="omit", **options) for m in (gr, scipy.stats)
        )
        np.testing.assert_allclose(actual, expected, rtol=1e-12, strict=True)
    with pytest.raises(ValueError, match="nan"):
        getattr(gr, name)(x, nan_policy="raise")


@on_cpu
def test_whole_weights_are_repeats(device):
    counts = np.arange(40) % 4
    repeated = np.repeat(NOISE, counts, axis=1)
    assert_same_bits(gr.var(NOISE, 1, weights=counts, ddof=1), oracle.var(repeated, 1, ddof=1))


@on_cpu_and_gpu
@samples
@pytest.mark.parametrize("name", ["prod", "ptp", "skew", "kurtosis"])
def test_stored_states_merge_to_the_bits_of_one_call(device, name, x):
    total, other = gr.Accumulator(name, axis=1), gr.Accumulator(name, axis=1)
    total.add(x[:, 7:])
    other.add(x[:, :7])
    total.merge(pickle.loads(pickle.dumps(other)))
    with np.errstate(all="ignore"):
        assert_same_bits(total.result(), getattr(oracle, name)(x, axis=1))
