"""Dask arrays give lazy results with the bits of the call in memory, whatever their chunks."""

import os
import signal

import children
import numpy as np
import pytest
from checks import INF, NAN, assert_same_bits, wide_range

import gpured as gr
from gpured import oracle
from gpured._adapters import dask_blocks

dask = pytest.importorskip("dask")
da = pytest.importorskip("dask.array")

RNG = np.random.default_rng(1)
X, Y = wide_range(RNG, (2, 11, 6, 5), binades=90)
TIES = RNG.integers(0, 4, X.shape).astype(np.float32)
GAPS = np.where(RNG.random(X.shape) < 0.1, NAN, X)
SHOWN = RNG.random((11, 1, 5)) < 0.8
LABELS = np.array([2, 0, -1, 1, 1, 0, 2, 0, 2, 2, 1])
CHUNKS = [((3, 0, 1, 7), (4, 2), (0, 5, 0)), (1, -1, 3), -1]
PLAIN = ["sum", "mean", "var", "std", "min", "max", "logsumexp", "average", "any", "all"]
PLAIN += ["count", "count_nonzero", "softmax", "log_softmax"]
SKIPPING = ["nansum", "nanmean", "nanvar", "nanstd", "nanmin", "nanmax"]
ONE_AXIS = ["argmin", "argmax", "nanargmin", "nanargmax", "cumsum", "nancumsum"]


def refuse(*args, **kwargs):
    raise AssertionError("something was computed")


def lazily(function, *args, **kwargs):
    with dask.config.set(scheduler=refuse):
        return function(*args, **kwargs)


def assert_computes(lazy, expected):
    __tracebackhide__ = True
    if isinstance(expected, tuple):
        for one, other in zip(lazy, expected, strict=True):
            assert_computes(one, other)
        return
    assert isinstance(lazy, da.Array)
    assert lazy.dtype == expected.dtype
    assert all(np.isnan(a) or a == b for a, b in zip(lazy.shape, expected.shape, strict=True))
    assert_same_bits(lazy.compute(scheduler="synchronous"), expected)


def check(name, x, *args, chunkings=CHUNKS, **keywords):
    """Other arrays go in as they are, and then as Dask arrays with chunks of their own."""
    __tracebackhide__ = True
    function = getattr(gr, name)
    expected = function(x, *args, **keywords)
    for turn, chunks in enumerate(chunkings):

        def cut(value, name=None, turn=turn):
            chunked = isinstance(value, np.ndarray) and turn != 1 and name != "offsets"
            return da.from_array(value, 2 + turn) if chunked else value

        lazy = {name: cut(value, name) for name, value in keywords.items()}
        assert_computes(
            lazily(function, da.from_array(x, chunks), *map(cut, args), **lazy), expected
        )


@pytest.mark.parametrize("name", PLAIN + SKIPPING + ONE_AXIS)
def test_every_function_for_any_chunks(name):
    x = TIES if "arg" in name else GAPS if "nan" in name else X
    for axis in (None, 0) if name in ONE_AXIS else (None, (0, 2)):
        check(name, x, axis=axis)


CALLS = {
    "keepdims": ("var", X, {"axis": (2, 0), "keepdims": True, "ddof": 1.5}),
    "no axes": ("sum", X, {"axis": ()}),
    "dtype and initial": ("sum", X, {"axis": -2, "dtype": np.float32, "initial": 0.1}),
    "wrapping initial": ("sum", TIES.astype(np.int8), {"dtype": np.int8, "initial": 100}),
    "where": ("max", X, {"axis": 0, "where": SHOWN, "initial": -INF}),
    "fill_value": ("argmin", TIES, {"axis": 1, "where": SHOWN, "fill_value": -1}),
    "flat position": ("argmax", X, {"keepdims": True, "where": SHOWN}),
    "weights": ("average", X, {"weights": Y, "axis": 0, "returned": True}),
    "turned weights": ("average", X[:5], {"weights": Y[:5, 0], "axis": (2, 0)}),
    "count as weight": ("average", TIES, {"axis": 0, "returned": True}),
    "b": ("logsumexp", TIES, {"b": Y[0, :, :1], "axis": 0, "return_sign": True}),
    "weak b": ("logsumexp", TIES, {"b": 0.1}),
    "by": ("nanmean", GAPS, {"axis": 0, "by": LABELS, "num_groups": 3}),
    "flat by": ("argmax", X, {"by": TIES.astype(int), "num_groups": 5, "fill_value": -1}),
    "softmax by": ("softmax", TIES, {"axis": 0, "by": LABELS, "num_groups": 3}),
    "lengths": ("argmax", TIES, {"axis": 0, "lengths": np.array([11, 1, 3, 4, 9], np.uint8)}),
    "one length": ("norm", X, {"axis": 0, "lengths": 5, "ord": 1}),
    "offsets": ("std", X, {"axis": 0, "offsets": np.array([1, 5, 11])}),
    "flat offsets": ("argmin", TIES, {"offsets": [3, 100, 101, 300]}),
    "scan offsets": ("cumsum", X, {"axis": 0, "offsets": [1, 5, 9]}),
    "frobenius": ("norm", X + 1j * Y, {"axis": (0, 1), "ord": "fro"}),
    "complex mean": ("mean", X + 1j * Y, {"axis": 0}),
    "complex 1-norm": ("norm", X + 1j * Y, {"axis": 0, "ord": 1}),
    "masked": ("mean", np.ma.MaskedArray(X, TIES > 0), {"axis": 0, "keepdims": True}),
    "masked, all axes": ("sum", np.ma.MaskedArray(X, TIES > 0), {"keepdims": True}),
    "wholly masked": ("max", np.ma.MaskedArray(TIES, True), {"keepdims": True}),
}


@pytest.mark.parametrize("case", CALLS)
def test_keywords(case):
    name, x, keywords = CALLS[case]
    check(name, x, chunkings=CHUNKS if x.shape == X.shape else [2, -1], **keywords)


@pytest.mark.parametrize(
    ("name", "keywords"),
    [
        ("sum", {"where": np.array([[True], [False]])}),
        ("argmax", {"fill_value": -1}),
        ("quantile", {"q": [0.25, 1], "fill_value": 0}),
    ],
)
@pytest.mark.parametrize(
    "offsets", [[3, 3, 7, 8, 8, 8, 60, 61, 64, 70, 70], [0, 2], [70], [40, 40]]
)
def test_segments_go_in_runs(name, keywords, offsets):
    x = np.random.default_rng(0).integers(0, 9, (2, 70), np.int8)
    function, reference = getattr(gr, name), getattr(oracle, name)
    for axis, chunks in (1, (1, 4)), (None, (2, 4)), (0, (4, 1)):
        own = x if axis == 1 else x.T
        options = keywords | {"axis": axis, "offsets": offsets}
        if "where" in keywords and axis != 1:
            options["where"] = keywords["where"].T
        lazy = lazily(function, da.from_array(own, chunks), **options)
        assert_computes(lazy, reference(own, **options))


@pytest.mark.parametrize("dtype", [np.int8, np.float32])
@pytest.mark.parametrize("k", [2, 9])
def test_top_entries_of_segments_go_in_runs(dtype, k):
    x = np.random.default_rng(0).integers(0, 9, (2, 70)).astype(dtype)
    offsets = [3, 3, 7, 8, 8, 8, 31, 33, 60, 61, 64, 70, 70]
    for own, axis, chunks in (x, 1, (1, 4)), (x.T, None, 2), (np.ma.masked_less(x.T, 3), 0, 4):
        tops = gr.top_k(da.from_array(own, chunks), k, axis=axis, offsets=offsets)
        for lazy, expected in zip(
            tops, oracle.top_k(own, k, axis=axis, offsets=offsets), strict=True
        ):
            assert_computes(lazy, expected)
            assert max(lazy.numblocks) > 2


def test_runs_that_differ_share_no_result():
    x = da.arange(2000, chunks=1000)
    offsets = np.arange(1999), np.r_[:1000, 999, 1001:1999]
    results = dask.compute(*(gr.sum(x, offsets=each) for each in offsets), scheduler="sync")
    for result, each in zip(results, offsets, strict=True):
        assert_same_bits(result, np.diff(each * (each - 1) // 2))


def test_a_block_meets_only_the_segments_near_it(monkeypatch):
    met, original = [], dask_blocks.state_of_chunk
    monkeypatch.setattr(
        dask_blocks, "state_of_chunk", lambda call: met.append(len(call.offsets)) or original(call)
    )
    positions = gr.argmax(da.arange(400, chunks=4), offsets=np.arange(0, 401, 2))
    assert_computes(positions, np.arange(1, 400, 2))
    assert sum(met) < 20 * 100


def test_two_operands_broadcast():
    check("vecdot", X, Y[:, :1, 0], axis=0)
    check("vecdot", X + 1j * Y, Y[0] - 1j, where=SHOWN, keepdims=True)
    check("dot", X.ravel(), Y.ravel(), chunkings=[37, 200])
    assert_computes(lazily(gr.sum, X, where=da.from_array(SHOWN, 4)), oracle.sum(X, where=SHOWN))


def test_arrays_with_no_axes_or_no_elements():
    for name in ("sum", "argmax", "cumsum", "logsumexp"):
        check(name, np.array(2.5), chunkings=[()])
    for axis in (None, 0, 1):
        check("sum", X[:0, 0], axis=axis, where=X[:0, 0] > 0, chunkings=[((0, 0), 2), -1])


def test_chunks_of_unknown_size():
    rows = TIES[:, 0, 0] > 1
    lazy, x = da.from_array(TIES, (1, 4, 5))[da.from_array(rows, 1)], TIES[rows]
    assert_computes(lazily(gr.var, lazy, where=lazy > 0), oracle.var(x, where=x > 0))
    assert_computes(lazily(gr.argmax, lazy, axis=0), oracle.argmax(x, axis=0))
    assert_computes(lazily(gr.argmin, lazy[:, 0]), oracle.argmin(x[:, 0]))
    assert_computes(lazily(gr.cumsum, lazy, axis=1), oracle.cumsum(x, axis=1))
    assert_computes(lazily(gr.vecdot, lazy, lazy, axis=0), oracle.vecdot(x, x, axis=0))
    for attempt in (
        lambda: gr.argmax(lazy),
        lambda: gr.cumsum(lazy, axis=0),
        lambda: gr.sum(lazy, axis=0, lengths=1),
        lambda: gr.sum(lazy, where=x > 0),
        lambda: gr.sum(lazy, axis=0, by=np.zeros(len(x), int)),
    ):
        with pytest.raises(ValueError, match="compute_chunk_sizes"):
            lazily(attempt)


def test_unknown_chunks_must_line_up():
    x = da.arange(4.0, chunks=2)
    a, b = x[x != 1], x[x != 2]  # in blocks of (1, 2) and (2, 1)
    for lazy in (
        gr.sum(a, where=b > 0),
        gr.vecdot(a, b),
        gr.sum(a, by=b.astype(int), num_groups=4),
        gr.vecdot(a[:, None], b[:, None]),
    ):
        with pytest.raises(ValueError, match=r"do not line up.*compute_chunk_sizes"):
            lazy.compute(scheduler="synchronous")
    assert_computes(gr.logsumexp(a, b=[2.0]), gr.logsumexp([0.0, 2.0, 3.0], b=[2.0]))


@pytest.mark.parametrize(
    ("name", "keywords"),
    [
        ("sum", {"axis": 0, "initial": 0.0, "keepdims": 0}),
        ("var", {"axis": 0, "ddof": 0}),
        ("sum", {"axis": 0, "offsets": [0, 2, 6], "where": [False] + [True] * 4}),
        ("max", {"axis": 0, "by": LABELS, "num_groups": 4, "fill_value": 0.0}),
        ("sum", {"axis": 0, "lengths": 3}),
    ],
)
def test_arguments_are_snapshots(name, keywords):
    function, arrays = getattr(gr, name), {k: np.array(v) for k, v in keywords.items()}
    lazy = function(da.from_array(X, 4), **arrays)
    for array in arrays.values():
        array[...] = 1
    assert_computes(lazy, function(X, **keywords))


def test_a_read_only_memmap_is_left_for_the_tasks_to_read(tmp_path, monkeypatch):
    path, x = tmp_path / "y.npy", da.from_array(X, 4)
    np.save(path, Y)
    writable, mapped = np.load(path, mmap_mode="r+"), np.load(path, mmap_mode="r")
    snapshot = gr.vecdot(x, writable)
    monkeypatch.setattr(f"{dask.base.tokenize.__module__}.hash_buffer_hex", hash_all_but(mapped))
    whole, turned = gr.vecdot(x, mapped), gr.vecdot(x, mapped[::-1, :1])
    masked = gr.average(x, 0, np.ma.MaskedArray(mapped, TIES > 2))
    writable[:] = X
    assert_computes(snapshot, oracle.vecdot(X, Y))
    assert_computes((whole, turned), (oracle.vecdot(X, X), oracle.vecdot(X, X[::-1, :1])))
    assert_computes(masked, gr.average(X, 0, np.ma.MaskedArray(X, TIES > 2)))


def hash_all_but(mapped):
    def hash_buffer(buffer):
        assert not np.may_share_memory(buffer, mapped)
        return dask.hashing.hash_buffer_hex(buffer)

    return hash_buffer


def test_the_query_planning_back_end():
    """Dask chooses its back end once, on import."""
    if not hasattr(da, "array_expr_enabled"):
        pytest.skip("this Dask has no query planning")
    script = """
        sys.path.insert(0, "adapters")
        from test_dask import *
        assert da.array_expr_enabled()
        for case in CALLS:
            test_keywords(case)
        test_two_operands_broadcast()
        test_arrays_with_no_axes_or_no_elements()
        test_calls_that_differ_share_no_result()
        x = da.from_array(X, 4)
        centred = x - gr.mean(x + 1, axis=0, keepdims=True)
        assert_computes(gr.sum(centred[1:]), oracle.sum((X - oracle.mean(X + 1, axis=0))[1:]))
    """
    children.run("cpu", script, DASK_ARRAY__QUERY_PLANNING="True")


def test_mistakes_raise_before_anything_is_computed():
    x, labels = da.from_array(X, 4), da.from_array(LABELS, 3)
    for error, message, attempt in (
        (TypeError, "dask.array.store", lambda: gr.sum(x, axis=0, out=np.empty((6, 5)))),
        (TypeError, "offsets", lambda: gr.sum(x, axis=0, offsets=labels)),
        (TypeError, "call compute", lambda: gr.to_device(x)),
        (TypeError, "call compute", lambda: gr.Accumulator("sum").add(x)),
        (TypeError, "call compute", lambda: gr.lazy(x)),
        (TypeError, "complex", lambda: gr.max(x + 1j)),
        (TypeError, "boolean", lambda: gr.sum(x, where=x)),
        (TypeError, "to_dask_array", lambda: gr.sum(dask.delayed(X))),
        (ValueError, "give num_groups", lambda: gr.sum(x, axis=0, by=labels)),
        (ValueError, r"by\[0\] is 2", lambda: gr.sum(x, axis=0, by=LABELS, num_groups=2)),
        (ValueError, "by has shape", lambda: gr.sum(x, axis=1, by=LABELS)),
        (ValueError, "by has shape", lambda: gr.sum(x, by=LABELS)),
        (ValueError, "lengths is 12", lambda: gr.sum(x, axis=0, lengths=12)),
        (ValueError, "lengths has shape", lambda: gr.sum(x, axis=0, lengths=TIES.astype(int))),
        (ValueError, "keepdims", lambda: gr.sum(x, axis=0, by=LABELS, keepdims=True)),
        (ValueError, "initial", lambda: gr.max(x, where=SHOWN)),
        (ValueError, "broadcast", lambda: gr.sum(x, where=SHOWN[1:])),
        (ValueError, "finite", lambda: gr.var(x, ddof=INF)),
        (np.exceptions.AxisError, "axis 3", lambda: gr.sum(x, axis=3)),
    ):
        with pytest.raises(error, match=message):
            lazily(attempt)


def test_what_the_values_cause_comes_with_compute():
    with pytest.warns(RuntimeWarning, match="Mean of empty slice"):
        gr.nanmean(da.full(6, NAN, chunks=2)).compute(scheduler="synchronous")
    with pytest.raises(ZeroDivisionError):
        gr.average(da.ones(2, chunks=1), weights=[1, -1]).compute(scheduler="synchronous")
    with pytest.raises(ValueError, match="lengths is 7"):
        gr.sum(da.ones(6, chunks=2), 0, lengths=da.full((), 7)).compute(scheduler="synchronous")


def test_calls_that_differ_share_no_result():
    x = da.from_array(X, 4)
    options = [{}, {"ddof": 1}, {"keepdims": True}, {"axis": 0}, {"dtype": "f4"}, {"where": SHOWN}]
    results = dask.compute(*(gr.var(x, **each) for each in options))
    assert_same_bits(results, tuple(oracle.var(X, **each) for each in options))


def test_threads_use_the_device_that_was_the_default(device):
    lazy = gr.sum(da.from_array(X[:, 0], (6, 5)), axis=0)
    assert_same_bits(lazy.compute(scheduler="threads"), oracle.sum(X[:, 0], axis=0))
    with gr.use_device("cuda:99"):
        lazy = gr.sum(da.from_array(X, 6))
    with pytest.raises((ValueError, gr.CudaError)):
        lazy.compute(scheduler="threads")


@pytest.mark.parametrize("chunked", [False, True], ids=["numpy", "dask"])
def test_xarray_reduce(chunked):
    xarray = pytest.importorskip("xarray")
    field = xarray.DataArray(GAPS, dims=("time", "lat", "lon"))
    field = field.chunk(time=3, lon=2) if chunked else field
    for dim, axis in (("time", 0), (["lat", "lon"], (1, 2)), (None, None)):
        result = lazily(field.reduce, gr.nanmean, dim=dim)
        assert isinstance(result.data, da.Array) == chunked
        assert_same_bits(result.values, oracle.nanmean(GAPS, axis=axis))
    spread = lazily(field.to_dataset(name="t").reduce, gr.nanstd, "time", keepdims=True, ddof=1)
    assert_same_bits(spread.t.values, oracle.nanstd(GAPS, axis=0, keepdims=True, ddof=1))
    field = field.assign_coords(year=("time", LABELS))
    yearly = lazily(field.groupby("year").reduce, gr.nansum, "time")
    assert_same_bits(yearly.values, oracle.nansum(GAPS, axis=0, by=LABELS + 1))
    assert isinstance(lazily(gr.nansum, field), da.Array) == chunked


@pytest.fixture
def client(tmp_path):
    """Two worker processes on loopback, with no dashboard."""
    distributed = pytest.importorskip("distributed")
    settings = {"temporary-directory": str(tmp_path), "distributed.scheduler.http.routes": []}
    with (
        dask.config.set(settings),
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            worker_dashboard_address=None,
            silence_logs=50,
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


def test_a_cluster_gives_the_same_bits_though_a_worker_is_killed(client, tmp_path):
    x = wide_range(np.random.default_rng(2), (4000, 3), binades=200)
    marker = tmp_path / "killed"

    def kill_own_worker_once(block, block_id=None):
        if block_id == (20, 0) and not marker.exists():
            marker.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return block

    lazy = da.from_array(x, (100, 3)).map_blocks(kill_own_worker_once, meta=x[:0])
    results = client.compute([gr.var(lazy, axis=0, device="cpu"), gr.argmax(lazy)], sync=True)
    assert marker.exists()
    assert_same_bits(tuple(results), (oracle.var(x, axis=0), oracle.argmax(x)))


@pytest.mark.parametrize("device", ["cuda"], indirect=True)
def test_workers_use_the_gpu(device, client):
    """The graph carries the default, "cuda", to the workers, and that never falls back."""
    x = np.random.default_rng(3).normal(size=(1 << 17, 4))
    lazy = da.from_array(x, (1 << 14, 4))
    results = client.compute([gr.var(lazy, axis=0), gr.argmax(lazy)], sync=True)
    assert_same_bits(tuple(results), (gr.var(x, axis=0, device="cpu"), np.argmax(x)))
