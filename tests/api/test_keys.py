"""`Groups`: keys of every kind, against Python's own sorting."""

import pickle
import pickletools

import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr
from checks import NAN, assert_same_bits

import gpured as gr
from gpured import oracle

ON_A_GPU = pytest.mark.usefixtures("device")
WORDS = ["b", None, "", "b", "é", None]
DATES = np.array(["2031-05-01", "NaT", "1901-01-01", "2031-05-01", "2031-05-02", "NaT"], "M8[s]")
BIG = 2**63 - 1
PATTERN = [1, -1, 0, 1, 2, -1]


def with_gaps(keys):
    return [None if label < 0 else keys[label] for label in PATTERN]


GAPPY = {
    "list": WORDS,
    "NaN among words": [NAN if word is None else word for word in WORDS],
    "large integers": with_gaps([-1, BIG, BIG + 1]),
    "tuples": np.fromiter(with_gaps([(0, "b"), (1, "a"), (1, "b")]), object),
    "floats": np.array([-0.0, NAN, -np.inf, 0, 5e-324, NAN]),
    "strings": np.array(WORDS, np.dtypes.StringDType(na_object=None)),
    "dates": DATES,
    "masked": np.ma.masked_equal(np.int8([0, 9, -128, 0, 127, 9]), 9),
    "masked words": np.ma.masked_equal(["b", "?", "a", "b", "c", "?"], "?"),
    "series": pd.Series(WORDS),
    "zoned": pd.Series(DATES).dt.tz_localize("Asia/Tokyo"),
    "nullable": pd.array(with_gaps([-BIG, BIG - 1, BIG]), "Int64"),
    "categorical": pd.Series(pd.Categorical(with_gaps("zya"), list("qzyba"))),
    "pandas' array": pd.Series(with_gaps([0.5, 1.5, 2])).array,
    "index": pd.Index(with_gaps([0.5, 1.5, 2])),
    "arrow": pa.chunked_array([WORDS[:2], WORDS[2:]]),
    "arrow floats": pa.array([2.0, NAN, 1, 2, 3, None]),
    "arrow dictionary": pa.DictionaryArray.from_arrays(with_gaps([0, 2, 3]), list("zyba")),
    "polars": pl.Series(WORDS),
    "polars enum": pl.Series(with_gaps("zya"), dtype=pl.Enum(list("qzyba"))),
    "polars integers": pl.Series(with_gaps([3, 4, 70_000])),
    "xarray": xr.DataArray(DATES),
}


@pytest.mark.parametrize("kind", GAPPY)
def test_keys_are_sorted_and_missing_ones_skipped(kind):
    groups = gr.Groups(GAPPY[kind])
    assert groups.labels.tolist() == PATTERN
    assert len(groups) == len(groups.keys) == 3
    assert_same_bits(gr.sum(np.arange(6.0), by=groups, device="cpu"), np.array([2.0, 3, 4]))


def test_arrow_dictionaries_that_arrow_cannot_unify():
    parts = ["b", None], ["a", None, "b"]
    groups = gr.Groups(pa.chunked_array([pa.array(p).dictionary_encode("encode") for p in parts]))
    assert (groups.keys.tolist(), groups.labels.tolist()) == (["b", "a"], [0, -1, 1, -1, 0])
    codes = pa.array(range(100), "int8")
    chunks = [pa.DictionaryArray.from_arrays(codes, np.arange(100) + k) for k in (0, 0, 100)]
    assert gr.Groups(pa.chunked_array(chunks)).labels.tolist() == [*range(100), *range(200)]
    assert len(gr.Groups(pa.chunked_array([], chunks[0].type))) == 0


@pytest.mark.parametrize("seed", range(12))
def test_several_keys_give_the_sorted_combinations(seed):
    rng = np.random.default_rng(seed)
    pools = [[0, 1, 2], [-5, 9, 300], [-BIG, 0, BIG], [True, False], ["a", "", "ab"], [0.5, -1]]
    pools += [np.uint64([2**64 - 3, 2**64 - 1]), np.int8([-128, 127])]
    shape = [(), (0,), (40,), (5, 6)][seed % 4]
    columns = [np.asarray(rng.choice(pools[i], shape)) for i in rng.integers(0, len(pools), 3)]
    rows = list(zip(*(column.ravel().tolist() for column in columns), strict=True))
    groups, distinct = gr.Groups(*columns), sorted(set(rows))
    assert list(zip(*(keys.tolist() for keys in groups.keys), strict=True)) == distinct
    assert [keys.dtype for keys in groups.keys] == [column.dtype for column in columns]
    assert groups.labels.shape == shape
    assert groups.labels.ravel().tolist() == [distinct.index(row) for row in rows]


@ON_A_GPU
def test_integer_keys_and_their_labels_stay_on_their_device():
    x, keys = np.array([1.0, 2, 4, 8]), gr.to_device([7, -3, 7, 20])
    for groups in gr.Groups(keys), gr.Groups(keys * 2**40):
        assert getattr(groups.labels, "device", "cpu") == keys.device
        totals = gr.sum(x, by=groups)
        assert_same_bits(totals, np.array([2.0, 5, 8]))
        assert_same_bits(np.asarray(groups.expand(totals)), np.array([5.0, 2, 5, 8]))
        assert_same_bits(gr.sum(da.from_array(x, 3), by=groups).compute(), totals)


@ON_A_GPU
def test_one_groups_serves_every_kind_of_input():
    x, groups = np.arange(6.0), gr.Groups(WORDS)
    expected, total = oracle.sum(x, by=PATTERN), gr.Accumulator("sum", num_groups=3)
    total.add(x, by=groups)
    assert_same_bits(total.result(), expected)
    assert_same_bits(oracle.sum(x, by=groups), expected)
    for values in x, gr.to_device(x), gr.lazy(x), gr.to_device(x / 2) * 2, pd.Series(x):
        assert_same_bits(gr.sum(values, by=groups), expected)
        assert_same_bits(gr.evaluate(gr.sum(values, by=groups, lazy=True)), expected)
    lazily = groups.expand(gr.sum(x, by=groups, lazy=True))
    assert_same_bits(gr.evaluate(lazily), np.array([3, NAN, 2, 3, 4, NAN]))


@ON_A_GPU
def test_a_kept_sort_serves_only_the_walks_that_it_suits():
    rng = np.random.default_rng(0)
    x, keys = rng.integers(-9, 9, (20, 30)), rng.integers(0, 7, (20, 30))
    groups = gr.Groups(keys)
    for values in x, np.asfortranarray(x), x[::-1], x:
        for name in "median", "cumsum":
            expected = getattr(oracle, name)(values, by=keys)
            assert_same_bits(getattr(gr, name)(values, by=groups), expected)
    for part in groups.labels[0], groups.labels.T:
        assert_same_bits(gr.cumsum(part, by=part), oracle.cumsum(part, by=part))


@pytest.mark.parametrize("device", ["sim"], indirect=True)
def test_a_sort_is_done_once_and_freed_with_its_groups(device, simulator):
    keys = np.arange(3000) % 7
    x, launches = gr.to_device(keys), simulator.variable("launches")

    def cost(**groups):
        before = launches.value
        gr.cumsum(x, **groups)
        return launches.value - before

    gr.free_memory()
    held, groups = simulator.variable("device_bytes").value, gr.Groups(keys)
    first, second = cost(by=groups), cost(by=groups)
    assert second <= first - 6
    del groups
    gr.free_memory()
    assert simulator.variable("device_bytes").value == held


def test_groups_are_a_snapshot_whose_pickle_names_no_private_module():
    keys = pd.Series([1, 0, 1], index=list("abc"), dtype=np.int32)
    groups = gr.Groups(keys)
    keys.iloc[0] = 0
    data = pickle.dumps(groups)
    assert not any("gpured." in str(argument) for _, argument, _ in pickletools.genops(data))
    for each in groups, pickle.loads(data):
        assert each.labels.tolist() == [1, 0, 1]
        assert not each.labels.flags.writeable
        with pytest.raises(ValueError, match="indexes or columns differ"):
            gr.sum(keys[::-1], by=each)


def test_keys_with_dimensions_pair_by_name():
    x = xr.DataArray(np.arange(8.0).reshape(2, 2, 2), dims=("t", "y", "x"))
    groups = gr.Groups(xr.DataArray([["a", "b"], ["a", "a"]], dims=("x", "y")))
    assert_same_bits(gr.sum(x, axis=(1, 2), by=groups), np.array([[4.0, 2], [16, 6]]))


def test_expand_fills_the_gaps_and_takes_any_axis():
    groups = gr.Groups([[2, None], [1, 2]])
    assert_same_bits(groups.expand([10, 20]), np.array([[20, NAN], [10, 20]]))
    assert_same_bits(groups.expand([BIG, 20], fill_value=-1), np.array([[20, -1], [BIG, 20]]))
    assert_same_bits(groups.expand(np.float32([[1, 2]]), -1), np.float32([[[2, NAN], [1, 2]]]))
    assert groups.expand(DATES[2:4]).tolist()[0][1] is None
    assert groups.expand(["a", "b"], fill_value="none").tolist() == [["b", "none"], ["a", "b"]]
    assert groups.expand(np.ma.masked_less([1.0, 2], 2)).mask.tolist() == [[0, 0], [1, 0]]
    assert_same_bits(gr.Groups([3, 1]).expand([BIG, 5]), np.array([5, BIG]))


@pytest.mark.parametrize("place", [np.asarray, np.ma.asarray, gr.lazy, gr.to_device])
@pytest.mark.parametrize("dtype", [np.int64, np.uint64])
def test_expand_never_rounds_an_integer(dtype, place):
    groups, large = gr.Groups([1, None, 0]), np.array([7, 2**53 + 1], dtype)
    for fill in {}, {"fill_value": 0.5}, {"fill_value": np.float32(0)}:
        with pytest.raises(ValueError, match="last digits"):
            groups.expand(place(large), **fill)
    assert np.asarray(groups.expand(place(large), fill_value=0)).tolist() == [2**53 + 1, 0, 7]
    assert_same_bits(np.asarray(groups.expand(place(large - 1))), np.array([2**53, NAN, 6]))


def test_expand_takes_values_that_are_indexed_by_the_keys():
    frame = pd.DataFrame({"word": list("bab"), "day": DATES[[0, 2, 4]], "x": [1.0, 2, 4]})
    for keys in ["word"], ["day"], ["word", "day"]:
        groups, grouped = gr.Groups(*(frame[key] for key in keys)), frame.groupby(keys)["x"]
        for totals in grouped.sum(), grouped.sum().reset_index(drop=True):
            assert_same_bits(groups.expand(totals), grouped.transform("sum").to_numpy())
            with pytest.raises(ValueError, match="not the groups' keys"):
                groups.expand(totals[::-1])


@pytest.mark.parametrize("hidden", [-BIG, -100, 0, 999, BIG])
def test_what_a_missing_key_holds_does_not_matter(hidden):
    keys = np.ma.array([12, hidden, 10], mask=[False, True, False])
    assert gr.Groups(keys).labels.tolist() == [1, -1, 0]
    assert gr.Groups(keys, [0, 0, 1]).labels.tolist() == [1, -1, 0]
    assert gr.Groups([0, 1, 2, 3, 4, 5], [1, None, 1, None, None, None]).keys[0].tolist() == [0, 2]


def test_arrows_dictionaries_may_hold_nulls_and_repeats():
    for entries in ["b", None, "a", "b"], [BIG, None, 5, BIG], [2.0, NAN, 1.0, 2.0]:
        groups = gr.Groups(pa.DictionaryArray.from_arrays([3, 1, 2, 0, None], entries))
        assert groups.keys.tolist() == entries[::2]
        assert groups.labels.tolist() == [0, -1, 1, 0, -1]


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (gr.Groups, TypeError, "at least one"),
        (lambda: gr.Groups([1, 2], [1]), ValueError, "one shape"),
        (lambda: gr.Groups([1, "a"]), TypeError, "have an order"),
        (lambda: gr.Groups([1j]), TypeError, "complex"),
        (lambda: gr.Groups(pd.DataFrame({"a": [1]})), TypeError, "each column"),
        (lambda: gr.Groups(da.arange(3)), TypeError, "compute"),
        (lambda: gr.Groups(pd.Series([1, 2]), pd.Series([1, 2])[::-1]), ValueError, "differ"),
        (lambda: gr.sum([1], by=gr.Groups([5]), num_groups=2), ValueError, "has 1 groups"),
        (lambda: gr.Groups([5]).expand([1, 2]), ValueError, "2 values"),
        (lambda: gr.Groups([5, None]).expand([BIG]), ValueError, "fill_value"),
        (lambda: gr.Groups([5, None]).expand(gr.to_device([BIG])), ValueError, "fill_value"),
        (lambda: gr.Groups([5]).expand([1], fill_value=np.ma.masked), TypeError, "masked"),
        (lambda: gr.Groups(pd.MultiIndex.from_tuples([(1, 2)])), TypeError, "each level"),
    ],
)
def test_mistakes_are_named(call, error, message):
    with pytest.raises(error, match=message):
        call()
