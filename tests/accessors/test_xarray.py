"""`.gr` beside xarray itself, on seeded data whose values xarray reduces exactly."""

import importlib.util
import warnings

import dask
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from checks import NAN
from lazy_checks import on_cpu_and_gpu

import gpured.xarray  # noqa: F401

pytest.importorskip("xarray", minversion="2025.11")  # which Python 3.10 cannot have
pytestmark = pytest.mark.usefixtures("on_the_cpu_and_quietly")

NAMES = ["sum", "prod", "mean", "median", "min", "max", "count", "var", "std", "quantile"]
FLOX = [False, True] if importlib.util.find_spec("flox") else [False]


def dataset_of(seed):
    rng = np.random.default_rng(seed)
    sizes = {"time": int(rng.integers(6, 14)), "y": 3, "x": 2}

    def variable(dtype, *dims):
        shape = [sizes[dim] for dim in dims]
        values = rng.choice([-2, -0.5, 1, 2] if dtype[0] == "f" else [-1, 1, 2], shape)
        values = np.where(rng.random(shape) < 0.3, NAN, values) if dtype[0] == "f" else values
        return dims, values.astype(dtype), {"about": dtype}

    days = np.datetime64("2031-01-20", "ns") + np.sort(
        rng.choice(200, sizes["time"], False)
    ).astype("m8[D]")
    coords = {"time": days, "y": ("y", [5.0, 1, 3], {"units": "m"}), "level": 2}
    coords |= {"zone": ("y", ["b", "a", "b"]), "basin": (("x", "y"), [[1, NAN, 4], [4, 4, 0]])}
    fields = {"a": variable("f8", *rng.permutation(list(sizes)).tolist())}
    fields |= {"b": variable("f4", "y", "time", "x"), "c": variable("i8", "time", "x", "y")}
    return xr.Dataset(fields, coords, {"title": "run"})


DATASETS = [dataset_of(seed) for seed in range(2)]


def agrees(call, data, name=""):
    """`call` takes the data, and a function that inserts `.gr` or does not."""
    __tracebackhide__ = True
    with xr.set_options(use_bottleneck=False), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        expected = call(data, lambda obj: obj)
    actual = call(data, lambda obj: obj.gr)
    assert type(actual) is type(expected)
    is_array = isinstance(actual, xr.DataArray)
    for own, other in (
        [(actual, expected)] if is_array else [(actual[k], expected[k]) for k in expected]
    ):
        assert (own.dims, own.dtype) == (other.dims, other.dtype)
        if name in ("var", "std", "sum_of_squares"):
            np.testing.assert_allclose(own, other, 1e-5, 1e-6)
            own.values = other.values
    xr.testing.assert_identical(actual, expected)


def method(obj, name, *arguments, **options):
    return getattr(obj, name)(*[[0.25, 1]] * (name == "quantile"), *arguments, **options)


def each_form(dataset):
    return dataset, dataset["a"], dataset["c"].rename(None)


@pytest.mark.parametrize("name", NAMES)
def test_whole_reductions(name):
    dataset = DATASETS[0].assign(d=DATASETS[0]["b"].isel(x=0, time=0, drop=True))
    for data in each_form(dataset):
        for dim in "time", ["x", "time"], None:
            agrees(lambda x, g, dim=dim: method(g(x), name, dim), data, name)


SPLITS = {
    "months": lambda x: x.groupby("time.month"),
    "words": lambda x: x.groupby("zone"),
    "map": lambda x: x.groupby("basin"),
    "bins": lambda x: x.groupby_bins("y", [0, 2, 2.5, 4]),
    "two keys": lambda x: x.groupby(["zone", "time.season"]),
    "two keys of one dimension": lambda x: x.groupby(["time.month", "time.season"]),
    "gappy": lambda x: x.resample(time="20D", label="right"),
}


@pytest.mark.parametrize("flox", FLOX)
@pytest.mark.parametrize("name", ["sum", "count", "quantile"])
@pytest.mark.parametrize("split", SPLITS)
def test_groups_have_xarrays_coordinates_and_order(split, name, flox):
    with xr.set_options(use_flox=flox):
        for data in each_form(DATASETS[flox]):
            agrees(lambda x, g: method(SPLITS[split](g(x)), name), data, name)


@pytest.mark.parametrize("name", ["sum", "mean", "std", "sum_of_weights", "sum_of_squares"])
def test_weights_pair_by_name(name):
    dataset = DATASETS[0]
    for weights in (
        dataset["y"].copy(data=[1, 0, 1]).isel(y=[2, 1]),
        xr.DataArray([[1, 0.5], [0, 0]], {"z": [7, 8]}, ("z", "x")),
    ):
        for dim in "y", ["x", "y"], None:
            agrees(
                lambda x, g, w=weights, dim=dim: method(g(x).weighted(w), name, dim),
                dataset["a"],
                name,
            )


CALLS = {
    "no skipping": lambda x, g: g(x).max("y", skipna=False, keep_attrs=False),
    "few values": lambda x, g: g(x["a"]).sum("x", min_count=2),
    "running": lambda x, g: g(x).cumsum("time"),
    "running in groups": lambda x, g: g(x["c"]).groupby("time.month").cumsum(),
    "running beside others": lambda x, g: (
        g(x[["a"]].assign(d=x["y"].variable.to_base_variable())).groupby("time.month").cumprod()
    ),
    "position": lambda x, g: g(x[["c"]]).argmax("time"),
    "words dropped": lambda x, g: g(x.assign(name=x["zone"].variable)).mean("y"),
    "words counted": lambda x, g: g(x["zone"].astype(object).where(x["y"] > 1)).count(),
    "dates": lambda x, g: g(x["time"].shift(time=1)).mean(),
    "further dimensions": lambda x, g: g(x).groupby("time.month").sum(...),
    "a variable for a key": lambda x, g: g(x.reset_coords("zone")).groupby("zone").mean(),
    "a scalar": lambda x, g: g(x.assign(s=3.0)).quantile([0.5, 1], "x"),
    "scalars": lambda x, g: g(x.assign(s=3, t=NAN)).prod("x"),
    "a scalar's mean": lambda x, g: g(x.assign(s=3)).mean(),
    "no dimensions": lambda x, g: g(x["a"]).sum([]),
    "weights that are truths": lambda x, g: g(x["b"]).weighted(x["y"] > 2).mean("y"),
    "stacked": lambda x, g: g(x["a"].stack(cell=["x", "y"])).groupby("cell").sum(),
    "blocks": lambda x, g: g(x).coarsen(time=4, x=2, boundary="pad").max(),
    "block counts": lambda x, g: g(x["a"]).coarsen(time=3, boundary="trim").count(),
    "long window": lambda x, g: g(x).rolling(time=20, center=True, min_periods=3).sum(),
    "window counts": lambda x, g: g(x).rolling(y=2, min_periods=1).count(),
    "weights in a dataset": lambda x, g: g(x[["a", "c"]]).weighted(x["y"]).mean("y", skipna=False),
}


@pytest.mark.parametrize("call", CALLS)
def test_options(call):
    for dataset in DATASETS:
        agrees(CALLS[call], dataset)


def never(*arguments, **options):
    raise AssertionError("a Dask array was computed")


EAGER = {"words counted", "dates", "a variable for a key", "a scalar's mean"}


@pytest.mark.parametrize("call", [*SPLITS, *sorted(CALLS.keys() - EAGER)])
def test_dask_stays_lazy_and_gives_the_same_values(call):
    dataset = DATASETS[0]
    chunked = dataset.assign({k: v.variable.chunk({"time": 4, "y": 2}) for k, v in dataset.items()})
    run = CALLS.get(call, lambda x, g: SPLITS[call](g(x)).mean())
    with dask.config.set(scheduler=never):
        lazy = run(chunked, lambda obj: obj.gr)
    assert lazy.chunks
    xr.testing.assert_identical(lazy.compute(scheduler="sync"), run(dataset, lambda obj: obj.gr))


@pytest.mark.parametrize("flox", FLOX)
@pytest.mark.parametrize(("name", "skipna"), [("a", None), ("a", False), ("c", None)])
def test_too_few_values_in_a_group(name, skipna, flox):
    with xr.set_options(use_flox=flox):
        agrees(lambda x, g: g(x).groupby("zone").sum(min_count=2, skipna=skipna), DATASETS[0][name])


@pytest.mark.parametrize("flox", FLOX)
@pytest.mark.parametrize("split", ["gappy", "two keys of one dimension"])
@pytest.mark.parametrize("name", ["sum", "max", "quantile"])
def test_variables_that_the_groups_do_not_divide(name, split, flox):
    dataset = DATASETS[0][["a"]].assign(d=("x", [NAN, 2]), s=3)
    with xr.set_options(use_flox=flox):
        agrees(lambda x, g: method(SPLITS[split](g(x)), name), dataset)


@pytest.mark.parametrize("flox", FLOX)
def test_words_that_the_groups_do_not_divide(flox):
    dataset = DATASETS[0][["a"]].assign(d=("x", ["p", "q"]))
    with xr.set_options(use_flox=flox):
        agrees(lambda x, g: g(x).groupby("zone").sum(), dataset)


@pytest.mark.parametrize("name", ["min", "max", "count", "mean", "quantile"])
def test_missing_times_are_as_without_flox(name):
    """flox takes NaT for the least integer."""
    spans = (DATASETS[0]["a"] * 3360).astype("m8[s]")
    dataset = xr.Dataset({"span": spans, "date": np.datetime64("2031-01-01", "s") + spans})
    with xr.set_options(use_flox=False):
        agrees(lambda x, g: method(g(x).groupby("zone"), name), dataset)
        expected = method(dataset.gr.groupby("zone"), name)
    actual = method(dataset.gr.groupby("zone"), name).drop_vars("level", errors="ignore")
    assert actual.broadcast_equals(expected.drop_vars("level", errors="ignore"))


def test_small_integers_take_float32_for_their_empty_groups():
    with xr.set_options(use_flox=False):
        agrees(lambda x, g: SPLITS["bins"](g(x)).min(), DATASETS[0]["c"].astype(np.int16))


def test_a_window_may_be_told_to_skip():
    agrees(lambda x, g: g(x).rolling(time=3, min_periods=1).max(skipna=True), DATASETS[0]["a"])


def test_a_key_in_chunks_is_computed_unless_its_groups_are_named():
    array, grouper = DATASETS[0]["a"], xr.groupers.UniqueGrouper(labels=np.array([0.0, 1, 2, 4]))
    xr.testing.assert_identical(array.chunk().gr.groupby("zone").max(), array.groupby("zone").max())
    chunked = array.chunk(y=2)
    with dask.config.set(scheduler=never):
        lazy = chunked.gr.groupby(basin=grouper).max()
    xr.testing.assert_equal(lazy.sel(basin=[0, 1, 4]), array.groupby("basin").max())


@on_cpu_and_gpu
def test_values_are_exact_where_xarray_rounds(device):
    days = pd.to_datetime(["2031-01-05", "2031-01-06", "2031-01-07", "2031-03-01"])
    flux = xr.DataArray([1e17, 1, -1e17, 0.1], {"time": days})
    assert flux.gr.groupby("time.month").mean().values.tolist() == [1 / 3, 0.1]
    assert flux[:3].gr.weighted(xr.full_like(flux, 0.1)).sum() == 0.1


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: x.gr.mean("height"), ValueError, "height"),
        (lambda x: x.gr.rolling_exp, AttributeError, "does not offer 'rolling_exp'"),
        (lambda x: x.gr.weighted(x["y"]).quantile, AttributeError, "does not offer 'quantile'"),
        (lambda x: x.gr.cumsum(), NotImplementedError, "one dimension"),
        (lambda x: x.gr.rolling(x=2, y=2), NotImplementedError, "one dimension"),
        (lambda x: x.gr.rolling(x=2).sum(skipna=False), NotImplementedError, "always skips"),
        (lambda x: x.gr.rolling(x=2).sum(ddof=1), TypeError, "rolling sum does not take ddof"),
        (lambda x: x.gr.groupby("zone").sum("x"), NotImplementedError, "drop groupby"),
    ],
)
def test_what_is_not_offered_is_named(call, error, message):
    with pytest.raises(error, match=message):
        call(DATASETS[0]["a"])
