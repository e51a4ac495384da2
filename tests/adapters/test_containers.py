"""Masks, nulls and names of other libraries' containers are honoured or refused."""

import pickle

import astropy.units as u
import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr
from astropy.nddata import CCDData
from astropy.table import MaskedColumn
from astropy.utils.masked import Masked
from checks import NAN, assert_same_bits, traced_peak
from lazy_checks import on_cpu
from outcomes import assert_same_outcome, outcome_of

import gpured as gr
from gpured import oracle

BIG = 2**53 + 1
RNG = np.random.default_rng(0)
VALUES, WEIGHTS = RNG.normal(size=(2, 12, 5))
GONE = RNG.random((12, 5)) < 0.3
GONE[:, 2] = True
GAPPED = np.where(GONE, NAN, VALUES)


def by_columns(table, column):
    return lambda values, gone: table({str(k): column(values[:, k], gone[:, k]) for k in range(5)})


FRAMES = {
    "pandas": lambda values, gone: pd.DataFrame(np.where(gone, NAN, values)),
    "xarray": lambda values, gone: xr.DataArray(np.where(gone, NAN, values)),
    "nullable": by_columns(pd.DataFrame, pd.arrays.FloatingArray),
    "arrow": by_columns(pa.table, lambda values, gone: pa.array(values, mask=gone)),
    "polars": by_columns(pl.DataFrame, lambda v, gone: pl.Series(pa.array(v, mask=gone))),
}
frames = pytest.mark.parametrize("make", FRAMES.values(), ids=FRAMES)


@pytest.mark.parametrize("make", [FRAMES["pandas"], FRAMES["arrow"]])
@pytest.mark.parametrize("name", ["sum", "mean", "var", "max", "argmin", "cumsum"])
def test_missing_values_give_the_nan_forms_outcome(device, make, name):
    for keywords in {"axis": 0}, {"axis": 1}, {"axis": 0, "offsets": [0, 1, 1, 12]}:
        got, want = (
            outcome_of(getattr(gr, name), make(VALUES, GONE), **keywords),
            outcome_of(getattr(gr, f"nan{name}"), GAPPED, **keywords),
        )
        assert_same_outcome(got, want)


@frames
@pytest.mark.parametrize("name", ["norm", "count", "count_nonzero", "all", "logsumexp", "softmax"])
def test_missing_values_are_hidden_where_there_is_no_nan_form(device, make, name):
    function = getattr(gr, name)
    assert_same_bits(function(make(VALUES, GONE), axis=0), function(VALUES, axis=0, where=~GONE))


@on_cpu
@frames
def test_a_missing_weight_or_factor_hides_its_pair(device, make):
    gapped = make(WEIGHTS, GONE)
    assert_same_bits(gr.vecdot(VALUES, gapped), oracle.vecdot(VALUES, WEIGHTS, where=~GONE))
    with pytest.warns(RuntimeWarning, match="Weights sum to zero"):
        means, totals = gr.average(VALUES, 0, gapped, returned=True)
    kept = [0, 1, 3, 4]
    expected = oracle.average(VALUES[:, kept], 0, WEIGHTS[:, kept], where=~GONE[:, kept])
    assert_same_bits(means, np.insert(expected, 2, NAN))
    assert_same_bits(totals, oracle.sum(WEIGHTS, 0, where=~GONE))


@on_cpu
def test_weights_that_cancel_raise_as_for_an_array(device):
    with pytest.raises(ZeroDivisionError):
        gr.average(pd.Series([1.0, NAN, 5.0]), weights=[1, 7, -1])


@on_cpu
@frames
@pytest.mark.filterwarnings("ignore:Mean of empty", "ignore:All-NaN")
def test_every_route_hides_missing_values(device, make):
    frame, expected = make(VALUES, GONE), oracle.nanmean(GAPPED, axis=0)
    lazy = gr.mean(frame, axis=0, lazy=True)
    assert_same_bits(gr.evaluate(lazy), expected)
    assert_same_bits(oracle.evaluate(lazy), expected)
    assert_same_bits(gr.mean(frame, axis=0, where=gr.lazy(VALUES) < 9), expected)
    assert_same_bits(
        gr.mean(frame, axis=0, where=da.ones((12, 5), dtype=bool, chunks=4)).compute(), expected
    )
    for name in "mean", "max", "count":
        total = gr.Accumulator(name, axis=0)
        total.add(make(VALUES[:4], GONE[:4]))
        total.add(make(VALUES[4:], GONE[4:]))
        restored = pickle.loads(pickle.dumps(total))
        assert_same_bits(restored.result(), getattr(gr, name)(frame, axis=0))


@on_cpu
def test_a_dask_backed_data_array_hides_nan_and_pairs_by_name(device):
    field = xr.DataArray(GAPPED, dims=("time", "site")).chunk(time=5)
    weights = xr.DataArray(abs(WEIGHTS[:, 0]), dims="time")
    expected = oracle.average(VALUES, weights=np.tile(abs(WEIGHTS[:, :1]), 5), where=~GONE)
    assert_same_bits(gr.average(field, weights=weights).compute(), expected)
    numbers = xr.DataArray([1 + 2j, complex(1, NAN), 4j])
    assert gr.sum(numbers) == gr.sum(numbers.chunk(2)).compute() == 1 + 6j


@on_cpu
@pytest.mark.parametrize(
    "column",
    [
        pa.array([7, BIG, None, 2])[1:],
        pa.chunked_array([[BIG], [None, 2]]),
        pa.array([BIG, None, 2]).dictionary_encode(),
        pa.chunked_array([pa.array([k, None]).dictionary_encode("encode") for k in (BIG, 2)]),
        pd.Categorical([BIG, None, 2], [2, BIG]),
        pd.array([BIG, None, 2], "Int64"),
        pd.Index(pd.array([BIG, None, 2], "UInt64")),
        pl.Series([[BIG, None, 2]], dtype=pl.Array(pl.Int64, 3)),
        MaskedColumn([BIG, 5, 2], mask=[0, 1, 0]),
        [BIG, np.ma.masked, 2],
        [[np.ma.array([BIG, 5], mask=[0, 1])], [np.array([1, 1])]],
    ],
    ids=lambda column: type(column).__name__,
)
def test_integers_keep_their_digits_beside_a_gap(device, column):
    assert gr.sum(column).item() == BIG + 2


@on_cpu
def test_a_table_without_columns_keeps_its_rows(device):
    assert_same_bits(gr.sum(pa.table({"a": [1, 2]}).select([]), axis=1), np.zeros(2))


@on_cpu
def test_a_huge_label_is_not_taken_for_a_missing_one(device):
    with pytest.raises(ValueError, match=str(2**64 - 1)):
        gr.sum([1, 2], by=pa.array([2**64 - 1, None], pa.uint64()), num_groups=2)


@on_cpu
def test_a_missing_condition_is_false_and_a_missing_label_has_no_group(device):
    x = [1.0, 2.0, 4.0]
    assert gr.sum(x, where=pd.array([True, None, True])) == 5
    assert gr.sum(x, where=Masked(np.ones(3, bool), mask=[0, 1, 0])) == 5
    assert gr.sum(x, by=pa.array([1, None, 0], pa.uint8())).tolist() == [4, 1]


@on_cpu
def test_an_images_mask_and_an_array_likes_are_honoured(device):
    class Variable:
        units = "K"

        def __array__(self, dtype=None, copy=None):
            return np.ma.array([1.0, 1e20], mask=[0, 1])

    assert gr.sum(Variable()) == 1
    assert gr.sum(CCDData([[1.0, 1e20]], mask=[[False, True]], unit="adu")) == 1 * u.adu


class WithMask(np.ndarray):
    mask = np.array([False, True])


@on_cpu
@pytest.mark.parametrize(
    ("value", "cause"),
    [
        (np.ones(2).view(WithMask), "lose the mask"),
        (pd.DataFrame({"a": pd.array([BIG], "Int64"), "b": [0.5]}), "lose digits"),
        (pd.DataFrame({"a": [BIG], "b": [0.5]}), "lose digits"),
        (pd.DataFrame({"a": pd.to_timedelta([1]), "b": [1]}), "one kind"),
        (pa.array([[1, None]]), "Arrow's type"),
        (pl.Series([[1, None]]), "polars' type"),
        (da.ones(2).map_blocks(Masked, meta=Masked(np.ones(0))), "unit or mask"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_what_cannot_be_honoured_is_refused(device, value, cause):
    with pytest.raises(TypeError, match=cause):
        gr.sum(value)


@on_cpu
@pytest.mark.parametrize("taker", [gr.to_device, gr.lazy, oracle.sum])
@pytest.mark.parametrize(
    "value", [pa.array([1, None]), Masked(np.ones(2), [0, 1]), [np.ma.masked, 1], np.ones(2) * u.m]
)
def test_nothing_else_drops_a_mask_or_a_unit(device, taker, value):
    with pytest.raises(TypeError, match=r"mask|unit"):
        taker(value)


@on_cpu
def test_the_oracle_refuses_what_it_would_read_otherwise(device):
    series = pd.Series([1.0, 2.0])
    assert oracle.dot(series, series) == 5
    with pytest.raises(TypeError, match="to_numpy"):
        oracle.sum(pd.Series([1.0, NAN]))
    with pytest.raises(TypeError, match="to_numpy"):
        oracle.dot(series, series[::-1])


@on_cpu
@pytest.mark.parametrize(
    "make",
    [
        lambda values, gone: pd.Series(np.where(gone, NAN, values)),
        lambda values, gone: pd.Series(pd.arrays.FloatingArray(values, gone)),
        lambda values, gone: pa.array(values, mask=gone),
        lambda values, gone: Masked(values, gone),
    ],
)
def test_values_are_read_in_place(device, make):
    values = np.ones(1 << 20)
    column = make(values, np.arange(values.size) % 2 == 0)
    total, peak = traced_peak(gr.sum, column)
    assert total == values.size / 2
    assert peak < values.nbytes / 4


FIELD = xr.DataArray(VALUES[:5], {"y": list("abcde"), "x": range(5)}, ("y", "x"))
FRAME = FIELD.to_pandas()


@on_cpu
def test_lengths_pair_with_the_kept_dimensions(device):
    cube = xr.DataArray(np.arange(8.0).reshape(2, 2, 2), dims=("a", "b", "t"))
    lengths = xr.DataArray([[1, 2], [0, 1]], dims=("b", "a"))
    assert gr.sum(cube, axis=2, lengths=lengths).tolist() == [[0, 0], [9, 6]]
    with pytest.raises(ValueError, match="length 1 along 'x'"):
        gr.sum(FIELD, where=FIELD[:, :1] > 0)


@on_cpu
@pytest.mark.parametrize(
    "build",
    [
        lambda f: f - f.mean(axis=1),
        lambda f: f * f.T,
        lambda f: f @ f,
        lambda f: np.where(f > 0, f, FRAME.iloc[::-1]),
        lambda f: np.stack([f, gr.lazy(FRAME.T)]),
        lambda f: f - gr.max(FRAME, axis=1, lazy=True),
        lambda f: gr.sum(f * 2, where=FRAME.T > 0),
        lambda f: pickle.loads(pickle.dumps(f + 1)) * FRAME.T,
    ],
)
def test_coordinates_follow_a_formula(device, build):
    with pytest.raises(ValueError, match="differ"):
        build(gr.lazy(FRAME))


@on_cpu
@pytest.mark.parametrize("start", [FIELD, FRAME], ids=["xarray", "pandas"])
@pytest.mark.parametrize(
    "build",
    [
        lambda f: f[1:] - f[:-1],
        lambda f: f - np.roll(f, 1, 0),
        lambda f: f[:, None] - f,
        lambda f: f - f.max(axis=0) - f.min(axis=1, keepdims=True),
        lambda f: f[[4, 3, 2, 1, 0]] * f,
        lambda f: f.ravel() * f.T.ravel(),
    ],
)
def test_indexing_pairs_by_position(device, start, build):
    assert_same_bits(gr.evaluate(build(gr.lazy(start))), build(VALUES[:5]))
