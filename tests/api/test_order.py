"""Medians, quantiles and top_k."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from checks import INF, NAN, assert_matches_oracle, assert_same_bits, wide_range
from lazy_checks import on_cpu, on_cpu_and_gpu
from outcomes import assert_same_outcome, outcome_of

import gpured as gr
from gpured import oracle
from gpured._adapters import dask_graphs
from gpured._api.order import METHODS
from gpured._calls.call import Call
from gpured._calls.preparing import prepared
from gpured._streaming import group_runs

QS = [0.0, 0.05, 0.3, 0.5, 0.9, 1.0]


def samples(size, dtype=np.float64):
    """Orders and repeats that defeat one method of selection or another."""
    rng = np.random.default_rng(size)
    noise = rng.normal(size=size).astype(dtype)
    ramp = np.sort(noise)
    yield from (noise, ramp, ramp[::-1], np.full(size, 0.1, dtype), np.round(noise))
    yield wide_range(rng, size, dtype)
    yield np.where(noise > 0, 1 + np.arange(size) * np.finfo(dtype).eps, -0.0).astype(dtype)


def assert_top_matches(x, k, **options):
    for pair in zip(gr.top_k(x, k, **options), oracle.top_k(x, k, **options), strict=True):
        assert_same_bits(*pair)


@on_cpu_and_gpu
@pytest.mark.parametrize("method", METHODS)
def test_every_method_has_numpys_ranks(device, method):
    for size in 1, 2, 8, 21:
        x = np.random.default_rng(size).normal(size=size)
        result = assert_matches_oracle("quantile", x, QS, method=method)
        np.testing.assert_allclose(result, np.quantile(x, QS, method=method), atol=1e-15)


@on_cpu_and_gpu
@pytest.mark.parametrize("dtype", ["f2", "f4", ">f8", "i1", "u8", "?"])
@pytest.mark.parametrize(
    "q", [0.25, 1, np.float32(0.25), [0.5], [[0.25], [1]], [0, 1], []], ids=repr
)
def test_dtypes_and_shapes_are_numpys(device, dtype, q):
    x = np.random.default_rng(0).integers(0, 60, (3, 5)).astype(dtype)
    for method in ["lower"] + ["linear"] * (dtype != "?"):
        expected = np.quantile(x, q, 1, method=method, keepdims=True)
        expected = expected.astype(expected.dtype.newbyteorder("="))
        assert_same_bits(gr.quantile(x, q, 1, method=method, keepdims=True), expected)


@on_cpu_and_gpu
def test_midpoints_are_exact_at_the_ends_of_the_range(device):
    for pair in [1.5e308, 1.7e308], [-1.7e308, 1.6e308], [5e-324, 1e-323], [2**53 + 1, 2**53 + 2]:
        assert_matches_oracle("quantile", np.array(pair), QS)
    assert_same_bits(gr.quantile([1, 2, INF], [0.5, 0.75, 1]), np.array([2, INF, INF]))


@pytest.mark.parametrize(
    "settings", [{}, {"held_keys": 100, "task_elements": 64, "staging_bytes": 4096}]
)
def test_no_order_or_repeats_change_a_result(device, schedule, settings):
    schedule(**settings)
    for x in samples(3000, np.float32 if device == "sim" else np.float64):
        assert_matches_oracle("quantile", x, [0.3, 0.5])
        assert_top_matches(x, 7, mode="smallest")


@pytest.mark.parametrize("settings", [{}, {"staging_bytes": 1 << 17}, {"sampled_keys": 4}])
def test_one_read_of_a_long_slice_finds_the_same(device, schedule, settings):
    schedule(**{"bracketed_length": 1, "sampled_keys": 2000, **settings})
    periodic = np.arange(60_000, dtype=np.float32) % 31  # fools a sample at even steps
    for x in *samples(60_000, np.float32), periodic, np.where(periodic > 0, NAN, periodic):
        ordered = np.sort(x)
        middle = NAN if np.isnan(ordered[-1]) else ordered[29_999:30_001].mean(dtype=float)
        np.testing.assert_equal(gr.median(x) + 0, np.float32(middle) + 0)
        assert gr.top_k(x, 4).indices.tolist() == np.argsort(-x, kind="stable")[:4].tolist()


@pytest.mark.parametrize("device", ["sim", "cuda"], indirect=True)
@pytest.mark.parametrize("dtype", [np.float32, np.int64])
def test_brackets_tell_neighbouring_keys_apart(device, schedule, dtype):
    """Their ends take every value of the last bits, which the sieve's loop leaves out."""
    schedule(bracketed_length=1, sampled_keys=2000, multiprocessors=1)
    rng, shares = np.random.default_rng(0), [0, 0.11, 0.3, 0.31, 0.5, 0.62, 0.9, 1]
    for least, values in (0, 3), (1, 40), (-3000, 3000):
        steps = rng.integers(least, least + values, 40_000)
        x = (1 + steps * 2.0**-23 if dtype == np.float32 else steps).astype(dtype)
        shown = rng.random(x.size) < 0.9
        found = gr.quantile(gr.to_device(x), shares, method="lower", where=shown)
        assert_same_bits(np.asarray(found), np.quantile(x[shown], shares, method="lower"))


@on_cpu_and_gpu
@pytest.mark.parametrize("name", ["median", "nanmedian"])
@pytest.mark.parametrize("masks", [False, True])
def test_empty_slices_warn_as_the_oracle_does(device, name, masks):
    x = np.array([[1, NAN, 4, 2], [NAN] * 4, [-INF, INF, 0, 0], [NAN, 8, 3, 6]])
    x = np.ma.MaskedArray(x, x == 0) if masks else x
    for options in (
        {},
        {"where": np.asarray(x) > 2},
        {"by": [0, 2, 2, -1]},
        {"lengths": [0, 1, 2, 3]},
    ):
        outcomes = [outcome_of(getattr(m, name), x, 1, **options) for m in (gr, oracle)]
        assert_same_bits(outcomes[0][0], outcomes[1][0])
        assert bool(outcomes[0][1]) == bool(outcomes[1][1])


@on_cpu
def test_an_empty_group_of_integers_needs_a_fill_value(device):
    options = {"method": "lower", "by": [0, 2]}
    with pytest.raises(ValueError, match="fill_value"):
        gr.quantile([5, 7], 0.5, **options)
    assert gr.quantile([5, 7], 0.5, fill_value=-1, **options).tolist() == [5, -1, 7]


@on_cpu_and_gpu
@pytest.mark.parametrize("weights", [[2, -1], [0, 0], [1, NAN], [1, INF], [0, 3], [1e300, 1e-300]])
def test_weights_are_checked_and_exact(device, weights):
    options = {"weights": weights, "method": "inverted_cdf"}
    assert_same_outcome(*(outcome_of(m.quantile, [1.0, -2.0], QS, **options) for m in (gr, oracle)))


@on_cpu_and_gpu
def test_a_fill_value_does_not_replace_a_weighted_quantile_that_is_nan(device):
    x, weights = np.float32([[NAN, 1], [NAN, 1], [2, 3], [2, 3]]), [[1, 1], [0, 1], [0, 0], [0, 1]]
    actual = gr.quantile(x, [0, 1], 1, method="inverted_cdf", weights=weights, fill_value=7)
    assert_same_bits(actual, np.float32([[NAN, NAN, 7, 3]] * 2))


def test_weighted_quantiles_of_groups(device):
    rng = np.random.default_rng(0)
    x, weights, by = rng.normal(size=40).astype("f4"), rng.integers(0, 4, 40), np.arange(40) % 3
    assert_matches_oracle("quantile", x, 0.4, weights=weights, method="inverted_cdf", by=by)


@on_cpu_and_gpu
@pytest.mark.parametrize("mode", ["largest", "smallest"])
@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "i2", "u8", "?"])
def test_top_k_pads_short_slices_and_puts_nan_last(device, mode, dtype):
    x = np.random.default_rng(0).integers(0, 5, (9, 4)).astype(dtype)
    if x.dtype.kind == "f":
        x[x == 3], x[::2] = NAN, -x[::2]
    for options in {}, {"where": x > 1}, {"by": np.arange(9) % 4 - 1}, {"offsets": [1, 1, 3, 9]}:
        for k in 0, 3, 9:
            assert_top_matches(x, k, axis=0, mode=mode, **options)
    assert_top_matches(np.ma.masked_less(x, 2), 3, mode=mode)
    assert_top_matches(x, 5, axis=None, mode=mode)


@on_cpu
def test_dates_keep_their_dtype_and_nat_acts_as_nan(device):
    days = np.array(["2030-01-04", "NaT", "2030-01-01", "2030-01-09"], "M8[D]")
    assert np.isnat(gr.median(days))
    assert gr.nanquantile(days, [0.25, 1.0]).astype(str).tolist() == ["2030-01-02", "2030-01-09"]
    assert gr.ptp(pd.Series(days)) == np.timedelta64(8, "D")
    for mode, order in ("largest", [3, 0, 2, 1]), ("smallest", [2, 0, 3, 1]):
        values, indices = gr.top_k(days, 4, mode=mode)
        assert indices.tolist() == order
        np.testing.assert_array_equal(values, days[order], strict=True)


@on_cpu
@pytest.mark.parametrize("dtype", ["f4", "f8", "i2", "u8"])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"axis": 0, "keepdims": True},
        {"axis": 0, "lengths": [0, 9, 30]},
        {"axis": 0, "by": np.arange(30) % 5 - 1},
    ],
    ids=str,
)
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_dask_counts_digits_rather_than_joining_blocks(device, monkeypatch, dtype, options):
    monkeypatch.delattr(dask_graphs, "_joined")
    x = (np.random.default_rng(0).normal(size=(30, 3)) * 50).astype("i8").astype(dtype)
    if x.dtype.kind == "f":
        x[x > 60] = NAN
    for name, values in ("quantile", x), ("nanquantile", np.ma.masked_equal(x, x[0, 0])):
        result = getattr(gr, name)(da.from_array(values, ((7, 0, 23), (2, 1))), QS[2:4], **options)
        expected = getattr(oracle, name)(values, QS[2:4], **options)
        assert_same_bits(result.compute(scheduler="sync"), expected)


@on_cpu
def test_a_large_dask_array_is_read_again_rather_than_held(device, monkeypatch):
    monkeypatch.setattr(dask_graphs, "_MOST_HELD_BYTES", 0)
    reads = []

    def block(ones, block_id):
        reads.append(block_id[0])
        return np.arange(5, dtype=np.float32) * (1 + 2 * block_id[0])

    x = da.ones(10, chunks=5).map_blocks(block, meta=np.empty(0, np.float32))
    assert gr.median(x).compute(scheduler="sync") == 3
    assert sorted(reads) == [0, 0, 1, 1]


@pytest.mark.parametrize(
    "grouping", [{"by": np.arange(40) % 7 - 1}, {"offsets": [1, 1, 3, 30]}], ids=list
)
def test_runs_of_groups_give_what_one_call_does(monkeypatch, grouping):
    """This is the way of a grouped call that a GPU has no room for."""
    monkeypatch.setattr(group_runs, "_MOST_ELEMENTS", 30)
    x = np.random.default_rng(0).normal(size=(2, 40)).astype(np.float32)
    calls = [Call(name, x, size=9) for name in ("top_k", "top_k_indices", "top_k_entries")]
    calls += [Call("quantile", x, table=q, fill_value=0) for q in (0.5, np.array(QS))]
    for call in calls:
        call = prepared(call.changed(axis=1, device="cpu", **grouping))
        assert_same_bits(group_runs.reduce_in_runs(Call.run, call), call.run())


@pytest.mark.parametrize("device", ["sim"], indirect=True)
def test_the_quantiles_of_a_long_slice_share_their_launches(device, schedule, simulator):
    schedule(bracketed_length=1, sampled_keys=20_000)
    x, launches = np.random.default_rng(0).random(200_000, np.float32), []
    resident = gr.to_device(x)
    for q in [0.5], [0.05, 0.25, 0.5, 0.75, 0.95]:
        before = simulator.variable("launches").value
        found = gr.quantile(resident, q)
        launches.append(simulator.variable("launches").value - before)
        assert_same_bits(np.asarray(found), gr.quantile(x, q, device="cpu"))
    assert launches[1] < 2 * launches[0]


@pytest.mark.parametrize("dtype", ["f4", "f8", "i8"])
@pytest.mark.parametrize("device", ["cuda"], indirect=True)
def test_many_brackets_find_the_same(device, dtype):
    x = np.random.default_rng(0).normal(0, 1000, 9_000_000).astype(dtype)
    q = [0, 1e-6, 0.05, 0.25, 0.5, 0.5, 0.5001, 0.75, 0.95, 0.999, 1]
    for each in x, np.sort(x), x // 1000:
        assert_same_bits(gr.quantile(gr.to_device(each), q), gr.quantile(each, q, device="cpu"))


def sampled_position(i, samples, count):
    """As in kernels/states/sighting.h."""
    mixed = (i + 1) * 0x9E3779B97F4A7C15 % 2**64
    scrambled = (mixed ^ mixed >> 32) * 0xD6E8FEB86659FD93 % 2**64
    return i * count // samples + (scrambled * (count // samples) >> 64)


@on_cpu
def test_a_sample_says_which_keys_to_hold(device):
    count = 140_001
    fooling = np.arange(count, dtype=float)
    sampled = count // 512
    fooling[[sampled_position(i, sampled, count) for i in range(sampled)]] = -1
    for x in *samples(count, np.float32), fooling:
        for q in 0, 0.3, 0.5, 1:
            for shown in True, np.arange(count) % 3 == 0, np.arange(count) == 5:
                expected = np.quantile(x[np.broadcast_to(shown, count)], q, method="lower")
                np.testing.assert_equal(
                    gr.quantile(x, q, method="lower", where=shown) + 0, expected + 0
                )


@on_cpu
def test_odd_arguments_are_taken_as_numpy_takes_them(device):
    for x, axis in ([[1, 2], [3, 9]], None), ([1, 2, 3, 9], 0), ([[1, 2, 3, 9]], 1):
        out = np.zeros(1)
        assert gr.percentile(x, 50, axis, out) is out
        assert out[0] == 2.5
    with pytest.raises(TypeError):
        gr.quantile([1, 2], None)


@on_cpu
@pytest.mark.parametrize("dtype", [float, int])
@pytest.mark.parametrize("name", ["quantile", "nanquantile"])
@pytest.mark.parametrize("options", [{}, {"by": [0, 0]}, {"lengths": [2, 1]}, {"fill_value": 7}])
def test_a_mask_does_not_excuse_weights_that_are_all_zero(device, dtype, name, options):
    x = np.ma.array([[1, 2], [3, 4]], dtype, mask=[[1, 1], [0, 1]])
    for weights in [0, 1], [1, 0]:
        given = {"axis": 1, "weights": weights, "method": "inverted_cdf", **options}
        outcomes = (outcome_of(getattr(each, name), x, 0.5, **given) for each in (gr, oracle))
        assert_same_outcome(*outcomes)
