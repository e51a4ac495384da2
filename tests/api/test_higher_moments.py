"""Products, ranges, skewness, kurtosis and weighted variances."""

import contextlib
import math
import pickle
import zlib

import dask.array as da
import numpy as np
import pytest
import scipy.stats
from checks import INF, NAN, assert_matches_oracle, assert_same_bits, wide_range
from lazy_checks import on_cpu, on_cpu_and_gpu
from outcomes import assert_same_outcome, outcome_of

import gpured as gr
from gpured import oracle
from gpured._runtime.settings import overridden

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


def test_a_product_is_widened_until_it_is_certain(device):
    factors = [
        7292711059831267,
        4288735653555571,
        4569227079892033,
        5634663596278459,
        5981293791885723,
    ]
    factors += [7051073229243933, 4624857949745737, 3447866141005895, 5]
    assert math.prod(factors) == 2**420 - 1
    for tie in [3, 2**52 + 1], [3, 2**52 + 3]:
        x = np.array(factors + tie, float)
        assert gr.prod(x) == float(math.prod(factors + tie))
        assert gr.cumprod(x)[-1] == float(math.prod(factors + tie))


@on_cpu
def test_a_stored_product_that_cannot_decide_says_so(device):
    total = gr.Accumulator("prod")
    total.add(np.full(200, 0.7))
    stored = total.__getstate__()[: -512 - 4]  # up to its words, which the checksum follows
    for leading, is_tie in (2**63 + 2**10 - 1, True), (2**63 + 2**11 - 1, False):
        body = stored + leading.to_bytes(8, "little") + b"\xff" * 504
        total.__setstate__(body + zlib.crc32(body).to_bytes(4, "little"))
        with pytest.raises(ArithmeticError) if is_tie else contextlib.nullcontext():
            assert math.frexp(total.result())[0] == 0.5 + 2**-53


@on_cpu
@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("name", ["prod", "ptp", "skew", "kurtosis", "std"])
def test_sixteen_lanes_have_the_oracles_bits(device, name, dtype):
    x = (1 + np.random.default_rng(3).normal(size=(270, 17)) / 8).astype(dtype)
    x[3, :6], x[5, 6] = [0, NAN, INF, -1, np.finfo(dtype).tiny / 4, -0.0], -INF
    options = {"weights": abs(x[::-1, ::-1])} if name == "std" else {}
    assert_matches_oracle(name, x, axis=0, where=x != x[7], **options)
    options = {"weights": abs(x[:, -1])} if name == "std" else {}
    assert_matches_oracle(name, x[:, 3:8].T.copy(), axis=1, **options)


@on_cpu_and_gpu
@pytest.mark.parametrize("forced", [0, 1])
@pytest.mark.parametrize("dtype", ["c8", "c16"])
def test_weighted_complex_variances_are_rounded_once(device, dtype, forced):
    rng = np.random.default_rng(4)
    z = (rng.normal(size=(8, 4)) + 1j * rng.normal(3, size=(8, 4))).astype(dtype)
    w, gappy = rng.random((8, 4), "f4"), np.where(z.real > 1, NAN * 1j, z)
    calls = [
        ("var", z, {"weights": w, "ddof": 0.5}),
        ("std", z, {"weights": np.arange(8), "axis": 0, "where": z.real < 1}),
        ("std", z, {"weights": w.T, "axis": (1, 0), "keepdims": True}),
        ("var", z, {"weights": w, "axis": 0, "by": np.arange(8) % 3, "dtype": "f4"}),
        ("var", z, {"weights": w, "axis": 1, "offsets": [0, 1, 4]}),
        ("var", z, {"weights": w, "axis": 0, "lengths": [2, 3, 8, 5]}),
        ("var", z, {"weights": w - 0.1, "axis": 1}),
        ("var", z, {"weights": w, "axis": ()}),
        ("nanstd", gappy, {"weights": w, "axis": 0}),
        ("var", np.ma.MaskedArray(z, z.real > 1), {"weights": w, "axis": 0}),
    ]
    with overridden(force_fallback=forced), np.errstate(all="ignore"):
        for name, x, options in calls:
            expected = getattr(oracle, name)(x, **options)
            assert_same_bits(getattr(gr, name)(x, **options), expected)
            chunked = getattr(gr, name)(da.from_array(x, 3), **options)
            assert_same_bits(chunked.compute(scheduler="sync"), expected)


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
@pytest.mark.parametrize(
    ("name", "options"),
    [("skew", {"nan_policy": "omit"}), ("nanvar", {}), ("nanvar", {"weights": [1, 2, 3]})],
)
def test_a_masked_moment_of_nothing_but_nan_is_masked(device, name, options):
    x = np.ma.array([[NAN, 1, NAN], [1, 2, 5], [1, 2, 3]], mask=[[0, 1, 0], [0, 0, 0], [1, 1, 1]])
    assert assert_matches_oracle(name, x, axis=1, **options).mask.tolist() == [True, False, True]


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
