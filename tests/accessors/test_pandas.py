"""`.gr` beside pandas itself, on seeded frames of values that pandas reduces exactly."""

import operator
import tracemalloc
import warnings
from fractions import Fraction

import dask.array
import numpy as np
import pandas as pd
import pytest
from checks import NAN, assert_same_bits
from lazy_checks import on_cpu_and_gpu

import gpured as gr
import gpured.pandas
from gpured import oracle

pytest.importorskip("pandas", minversion="3")  # which Python 3.10 cannot have
pytestmark = pytest.mark.usefixtures("on_the_cpu_and_quietly")

NUMBERS = ["f8", "f4", "i8", "u1", "bool", "Int64", "Float32", "boolean", "int64[pyarrow]"]
PLAIN = ["sum", "prod", "mean", "median", "min", "max", "count", "var", "std"]
INEXACT = {"var", "std", "skew", "kurt", "cov", "corr"}


def frame_of(seed):
    """Seeds 0 and 1 give long frames, and the rest few rows, and so empty groups."""
    rng = np.random.default_rng(seed)
    n = 40 if seed < 2 else int(rng.integers(1, 9))

    def column(dtype, choices, gaps=0.25):
        values = pd.Series(rng.choice(choices, n)).astype(dtype)
        return values.mask(rng.random(n) < gaps) if gaps else values

    columns = {dtype: column(dtype, [-2, -0.5, 0.25, 1, 2]) for dtype in ("f8", "f4", "Float32")}
    columns |= {dtype: column(dtype, [1, 2, 2], 0) for dtype in ("i8", "u1")}
    columns |= {dtype: column(dtype, [-1, 1, 2]) for dtype in ("Int64", "int64[pyarrow]")}
    columns |= {"bool": column(bool, [0, 1], 0), "boolean": column("boolean", [True, False])}
    days = np.datetime64("2031-01-20") + np.sort(rng.choice(90, n, replace=False)).astype("m8[D]")
    frame = pd.DataFrame(columns).assign(
        word=column(str, ["b", "a", "c"]),
        kind=column(pd.CategoricalDtype(list("zxyw")), list("xyz")),
        key=column("i2", [-7, 0, 300], 0),
        when=rng.permutation(days).astype("M8[s]"),
    )
    frame["zoned"] = frame["when"].dt.tz_localize("Europe/Oslo").mask(rng.random(n) < 0.2)
    frame["span"] = (frame["when"] - frame["when"].min()).mask(rng.random(n) < 0.2)
    return frame.set_axis(pd.DatetimeIndex(days, name="day"))


FRAMES = [frame_of(seed) for seed in range(4)]


def agrees(call, frame, name=""):
    """`call` takes the frame, and a function that inserts `.gr` or does not."""
    __tracebackhide__ = True
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            expected = call(frame, lambda obj: obj)
    except ValueError:
        with pytest.raises(ValueError):  # noqa: PT011
            call(frame, lambda obj: obj.gr)
        return
    actual = call(frame, lambda obj: obj.gr)
    closeness = {"rtol": 1e-5, "atol": 1e-6} if name in INEXACT else {"check_exact": True}
    if isinstance(expected, pd.DataFrame):
        pd.testing.assert_frame_equal(actual, expected, **closeness)
    elif isinstance(expected, pd.Series):
        pd.testing.assert_series_equal(actual, expected, **closeness)
    elif pd.isna(expected):
        assert str(actual) == str(expected)
    else:
        assert actual == (pytest.approx(expected, 1e-5, 1e-6) if name in INEXACT else expected)
        assert np.asarray(actual).dtype.kind == np.asarray(expected).dtype.kind


@pytest.mark.parametrize("name", [*PLAIN, "skew", "kurt", "cumsum", "idxmax"])
@pytest.mark.parametrize("dtype", NUMBERS)
def test_each_dtype_whole_and_in_groups(dtype, name):
    for frame, skipna in (FRAMES[0], True), (FRAMES[3], True), (FRAMES[2], False):
        reduce = operator.methodcaller(name, **{} if name == "count" else {"skipna": skipna})
        agrees(lambda x, g, reduce=reduce: reduce(g(x[dtype])), frame, name)
        agrees(
            lambda x, g, reduce=reduce: reduce(
                g(x).groupby("key" if len(x) > 9 else "word")[dtype]
            ),
            frame,
            name,
        )


@pytest.mark.parametrize("interpolation", ["linear", "lower", "midpoint"])
@pytest.mark.parametrize("dtype", ["f8", "f4", "i8", "Int64", "Float32"])
def test_quantiles(dtype, interpolation):
    for frame, q in (FRAMES[1], 0.25), (FRAMES[3], [0.75, 0.5]):
        options = {"q": q, "interpolation": interpolation}
        agrees(lambda x, g, o=options: g(x[dtype]).quantile(**o), frame)
        agrees(lambda x, g, o=options: g(x[[dtype, "f8"]]).quantile(**o), frame)
        agrees(lambda x, g, o=options: g(x).groupby("kind")[dtype].quantile(**o), frame)


SOME = ["f8", "i8", "Int64"]
SPLITS = {
    "integers": lambda x, g: g(x).groupby("key")[SOME],
    "nullable and boolean": lambda x, g: g(x).groupby(["Int64", "bool"])["f8"],
    "categories": lambda x, g: g(x).groupby(["kind", x["key"] // 2])["f8"],
    "unobserved": lambda x, g: g(x).groupby(["kind", "key"], observed=False)[SOME],
    "unsorted": lambda x, g: g(x).groupby("kind", sort=False, observed=False, dropna=False)[SOME],
    "missing keys": lambda x, g: g(x).groupby(["word", "f4"], dropna=False).i8,
    "flat": lambda x, g: g(x[["word", "key", *SOME]]).groupby(["word", "key"], as_index=False),
    "level": lambda x, g: g(x.set_index("key", append=True)[SOME]).groupby(level="key"),
    "function": lambda x, g: g(x["f8"]).groupby(lambda day: day.month),
    "other index": lambda x, g: g(x["i8"]).groupby(x["key"][::-2]),
    "weeks": lambda x, g: g(x[SOME]).resample("W"),
    "on a column": lambda x, g: g(x[["zoned", "f8"]]).resample("10D", on="zoned", label="right"),
    "grouper": lambda x, g: g(x).groupby(pd.Grouper(key="when", freq="MS"))["f8"],
    "groupers": lambda x, g: g(x).groupby([pd.Grouper(key="when", freq="MS"), "word"])["f8"],
    "vast integers": lambda x, g: g(x).groupby(x["i8"] * -(10**15))["Int64"],
    "arrays": lambda x, g: g(x).groupby([x.index.month, x["key"].to_numpy()])["int64[pyarrow]"],
    "as they come": lambda x, g: g(x).groupby(["zoned", "key", "word"], sort=False)["f8"],
    "no rows": lambda x, g: g(x[:0]).groupby("key")[["f8", "i8"]],
}


@pytest.mark.parametrize("name", ["sum", "max", "size"])
@pytest.mark.parametrize("split", SPLITS)
def test_groups_have_pandas_labels_and_order(split, name):
    for frame in FRAMES[1::2]:
        agrees(lambda x, g: getattr(SPLITS[split](x, g), name)(), frame)


def with_attrs(frame):
    frame.attrs = {"unit": "m"}
    return frame


CALLS = {
    "mixed columns": lambda x, g: g(x[["f4", "i8", "Int64"]]).sum(min_count=5),
    "numbers only": lambda x, g: g(x).mean(numeric_only=True),
    "count anything": lambda x, g: g(x).count(),
    "count in groups": lambda x, g: g(x).groupby("key").count(),
    "count across": lambda x, g: g(x).count(axis=1),
    "across": lambda x, g: g(x[SOME]).max(axis="columns"),
    "across, no skipping": lambda x, g: g(x[["f4", "u1"]]).sum(axis=1, skipna=False),
    "running across": lambda x, g: g(x[["f8", "f4"]]).cumsum(axis=1),
    "quantiles across": lambda x, g: g(x[["f8", "i8"]]).quantile([0.5, 1], axis=1),
    "label across": lambda x, g: g(x[["f8", "i8"]]).idxmin(axis=1),
    "everything": lambda x, g: g(x[["f8", "i8"]]).max(axis=None),
    "no integers": lambda x, g: g(x["i8"][:0]).max(),
    "nothing to count": lambda x, g: g(x[[]]).count(),
    "two levels": lambda x, g: g(pd.concat({"a": x[SOME]}, axis=1)).groupby(x["key"]).agg(["max"]),
    "no columns": lambda x, g: g(x[["word"]]).sum(numeric_only=True),
    "dates": lambda x, g: g(x[["when", "zoned", "span"]]).min(),
    "dates in groups": lambda x, g: g(x).groupby("kind", observed=False)[["when", "zoned"]].max(),
    "durations": lambda x, g: g(x).groupby("key")["span"].agg(["sum", "median"]),
    "running product": lambda x, g: g(x).groupby("key")[SOME].cumprod(),
    "running in time": lambda x, g: g(x).groupby(pd.Grouper(key="when", freq="MS"))["f8"].cumsum(),
    "first in time": lambda x, g: g(x).groupby(pd.Grouper(key="when", freq="YS"))["i8"].idxmax(),
    "spread in time": lambda x, g: g(x).resample("MS", on="when")["i8"].transform("sum"),
    "a lone grouper": lambda x, g: g(x).groupby(pd.Grouper(key="kind"))["f8"].sum(),
    "a sorted grouper": lambda x, g: (
        g(x).groupby(pd.Grouper(key="word", sort=True), sort=False)["f8"].sum()
    ),
    "a level's grouper": lambda x, g: g(x["f8"]).groupby(pd.Grouper(level="day")).sum(),
    "sorted float32": lambda x, g: g(x["f4"].dropna()).resample("MS").mean(),
    "few values": lambda x, g: g(x).groupby("key")[SOME].min(min_count=3),
    "freedom": lambda x, g: g(x).groupby("key")[["i8"]].var(3).isna(),
    "transform": lambda x, g: g(x).groupby("word")[SOME].transform("max"),
    "transform of unobserved": lambda x, g: (
        g(x.dropna(subset="kind")).groupby("kind", observed=False)["i8"].transform("min")
    ),
    "attributes": lambda x, g: pd.Series(g(with_attrs(x[SOME])).groupby("i8").sum().attrs),
    "Arrow's words": lambda x, g: (
        g(x["word"].astype("large_string[pyarrow]")).resample("W").count()
    ),
    "sparse count": lambda x, g: g(x["f8"].astype("Sparse[float]")).count(),
    "Arrow's running bytes": lambda x, g: g(x["i8"].astype("int8[pyarrow]")).cumsum(),
    "usual window": lambda x, g: g(x["f8"]).rolling(2, closed="right", method="single").max(),
    "skipping unsaid": lambda x, g: g(x["f8"]).sum(skipna=None),
    "lists": lambda x, g: g(x).groupby("key").agg({"f8": ["min", "size"], "i8": "sum"}),
    "named": lambda x, g: g(x).groupby("key", as_index=False).agg(n=pd.NamedAgg("word", "count")),
    "named column": lambda x, g: g(x).groupby("word")["f8"].agg(low="min", high="max"),
    "titles": lambda x, g: g(x).groupby("key")["f8"].agg([("low", "min"), "max"]),
    "titles for columns": lambda x, g: g(x).groupby("key").agg({"f8": [("low", "min")]}),
    "lists with options": lambda x, g: g(x).groupby("key")[["f8"]].agg(["sum"], min_count=5),
    "repeated labels": lambda x, g: (
        g(x[["f8", "i8"]].set_axis(["a", "a"], axis=1)).groupby(x["key"]).agg(["min", "max"])
    ),
    "flat quantiles": lambda x, g: g(x).groupby("key", as_index=False)[["f8"]].quantile([0, 1]),
    "any window": lambda x, g: g(x[SOME]).rolling(3, min_periods=0).sum(),
    "window counts": lambda x, g: g(x[["f8", "word"]]).rolling(4, 2, center=True).count(),
    "long window": lambda x, g: g(x).rolling(12, 2, center=True)["f4"].median(),
    "corr": lambda x, g: g(x[["f8", "i8", "Int64", "bool"]]).corr(min_periods=3),
    "quantiles of bytes": lambda x, g: g(x).groupby("key")["u1"].quantile(0.5, "lower"),
    "quantiles of Arrow's integers": lambda x, g: g(x["int64[pyarrow]"]).quantile([0, 1]),
    "cov": lambda x, g: g(x[["f8", "i8", "u1"]]).cov(),
}


@pytest.mark.parametrize("call", CALLS)
def test_options(call):
    for frame in FRAMES[::3]:
        agrees(CALLS[call], frame, call)


@pytest.mark.parametrize("first", ["u1", "f8"])
def test_ddof_applies_only_to_a_frame_without_gaps(first):
    agrees(lambda x, g: g(x[[first, "i8"]]).cov(ddof=0), FRAMES[0], "cov")


def test_long_columns_are_not_copied():
    x, y = np.arange(2.0**17).reshape(2, -1)
    frame = pd.DataFrame({"x": x, "y": y}, copy=False)
    tracemalloc.start()
    try:
        agrees(lambda x, g: g(x).sum(), frame)
        tracemalloc.reset_peak()
        frame.gr.sum()
        assert tracemalloc.get_traced_memory()[1] < x.nbytes
    finally:
        tracemalloc.stop()


@on_cpu_and_gpu
def test_values_are_exact_where_pandas_rounds(device):
    frame = pd.DataFrame({"key": [4, 4, 4, 9, 9], "x": [1e17, 1, -1e17, 0.1, NAN]})
    assert frame.gr.groupby("key")["x"].mean().tolist() == [1 / 3, 0.1]
    assert frame["x"].gr.sum() == float(1 + Fraction(0.1))
    assert pd.Series([2**62 + 1, None, 2**62 + 3], dtype="Int64").gr.var() == 2


@pytest.mark.parametrize("kind", ["timestamp[us, tz=Asia/Tokyo]", "date32", "date64"])
def test_arrows_days_and_zoned_times(kind):
    days = pd.to_datetime(["2031-01-05", None, "2031-01-01", None], utc="tz" in kind)
    times = pd.Series(days).astype(f"{kind}[pyarrow]")
    assert (times.gr.max(), times.gr.count(), times.gr.idxmin()) == (times[0], 2, 2)
    pd.testing.assert_series_equal(
        times.gr.groupby([0, 0, 0, 1]).min(),
        times[2:].reset_index(drop=True),
        check_index_type=False,
    )


@on_cpu_and_gpu
@pytest.mark.parametrize("name", ["cov", "corr"])
def test_each_pair_of_many_columns_takes_its_own_rows(name, device):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(1e9, 1, (2700, 40))).mask(rng.random((2700, 40)) < 0.2)
    frame.iloc[1:, 3], frame.iloc[::2, 4], frame.iloc[1::2, 5] = NAN, NAN, NAN
    matrix = getattr(frame.gr, name)()
    assert matrix.isna().equals(getattr(frame, name)().isna())
    for pair in [0, 39], [39, 21], [7, 7], [4, 6]:
        rows = frame[pair].dropna().to_numpy().T
        assert (
            matrix.loc[pair[0], pair[1]]
            == {"cov": oracle.cov, "corr": oracle.corrcoef}[name](rows)[0, 1]
        )


@pytest.mark.parametrize("library", [gr, oracle])
def test_a_condition_for_each_element_means_complete_pairs(library):
    x = np.array([[1, 2, 4, NAN], [3, NAN, 1, 7]])
    expected = [[7 / 3, -3], [-3, 28 / 3]]
    assert library.cov(x, where=x == x).tolist() == expected
    assert library.cov(x.T, rowvar=False, where=x.T == x.T).tolist() == expected
    for bad in {"y": x, "where": x == x}, {"where": (x == x)[:1]}:
        with pytest.raises(ValueError, match="an entry for each observation"):
            library.cov(x, **bad)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("cov", {"by": np.arange(30) % 3 - 1}),
        ("cov", {"fweights": np.arange(30) % 3, "aweights": np.arange(30) / 7}),
        ("corrcoef", {"by": np.arange(30) % 2}),
    ],
)
def test_complete_pairs_take_groups_and_weights(name, options):
    rng = np.random.default_rng(1)
    x = np.where(rng.random((3, 30)) < 0.2, NAN, rng.normal(size=(3, 30)))
    expected = getattr(oracle, name)(x, where=x == x, **options)
    for place in np.asarray, gr.lazy, lambda a: dask.array.from_array(a, (2, 11)):
        actual = getattr(gr, name)(place(x), where=place(x) == place(x), **options)
        assert_same_bits(np.asarray(actual), expected)


def test_aggregations_pass_their_arguments_on():
    groups = pd.DataFrame({"key": [0, 0], "x": [1.0, 3.0]}).gr.groupby("key")
    assert groups["x"].agg(["var", "std"], 0).to_numpy().tolist() == [[1, 1]]
    if hasattr(pd.NamedAgg("x", "sum"), "kwargs"):
        assert groups.agg(top=pd.NamedAgg("x", "quantile", q=1))["top"].tolist() == [3]


def test_results_do_not_share_memory_and_can_be_changed():
    frame = pd.DataFrame({"key": [0, 1], "x": pd.array([1, None], "Int64"), "y": [2.0, 3]})
    before = frame.copy()
    for result in frame.gr.cumsum(), frame.gr.groupby("key").max(), frame.gr.rolling(1).sum():
        result.iloc[:, -2:] = 7
    pd.testing.assert_frame_equal(frame, before)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: x.gr.mean(), TypeError, "column 'word' holds"),
        (lambda x: x[SOME].gr.var(1), TypeError, "positional"),
        (lambda x: x.gr.ewm, AttributeError, "does not offer 'ewm'"),
        (lambda x: x.gr.groupby("key").apply, AttributeError, "does not offer 'apply'"),
        (lambda x: x.gr.groupby("key")["f8"].agg(np.sum), TypeError, "by one of the names"),
        (lambda x: x.gr.groupby("key").agg([]), TypeError, "needs a function"),
        (lambda x: x.gr.groupby("key").agg(n="sum"), TypeError, "a column and a function"),
        (lambda x: x.gr.groupby("key").f8.transform("quantile", [0, 1]), ValueError, "several"),
        (lambda x: x.gr.groupby("key")["none"], KeyError, "none"),
        (lambda x: x["f8"].gr.sum(axis=1), ValueError, "No axis named 1"),
        (lambda x: x["f8"].gr.rolling("3D"), NotImplementedError, "count of rows"),
        (lambda x: x[SOME].gr.corr("kendall"), NotImplementedError, "Pearson"),
        (lambda x: x[["f8"]].assign(n=2**60 + 1).gr.sum(axis=1), TypeError, "lose digits"),
    ],
)
def test_what_is_not_offered_is_named(call, error, message):
    with pytest.raises(error, match=message):
        call(FRAMES[0])
