"""The limit on device memory, a GPU that is nearly full, the pool, and growth over many calls."""

import contextlib
import ctypes
import gc
import sys
import warnings

import numpy as np
import pytest
from checks import assert_same_bits
from scenarios import KEYS, POINTS, SCENARIOS, SCHEDULE, SHORT, is_right

import gpured as gr
from gpured import _core, oracle

MIB = 1 << 20
BYTE = np.dtype(np.uint8)
# Small whole numbers, which NumPy adds exactly.
VALUES = np.random.default_rng(0).integers(-8, 9, (4, 1 << 18)).astype(np.float32)


def current_gpu():
    return _core.choose_gpu("cuda", None, True)


def temporary(size):
    return _core.Strided._empty((size,), BYTE, current_gpu())


@pytest.fixture
def limit(device, monkeypatch):
    """limit(size) leaves that many bytes, beyond any arrays that other tests still hold.

    It gives the bytes of those.
    """

    def leave(size):
        gc.collect()
        gr.free_memory()
        monkeypatch.setenv("GPURED_MEMORY_LIMIT", "1GiB")
        held = 1024 * MIB - _core.available_memory(current_gpu())
        monkeypatch.setenv("GPURED_MEMORY_LIMIT", str(held + size))
        return held

    return leave


@pytest.fixture
def usage(simulator, restart):
    """usage() gives the device and pinned bytes of a newly started simulated GPU."""
    gc.collect()
    restart()
    totals = simulator.variable("device_bytes"), simulator.variable("pinned_bytes")
    before = [total.value for total in totals]
    yield lambda: tuple(total.value - start for total, start in zip(totals, before, strict=True))
    gr.free_memory()


@pytest.mark.parametrize(("setting", "most"), [("", 192 * MIB), ("8MiB", 8 * MIB)])
@pytest.mark.parametrize(
    ("name", "shape", "axis"),
    [
        ("sum", (1 << 26,), 0),
        ("sum", (1 << 22, 16), 1),
        ("var", (1 << 8, 1 << 18), 0),
        ("cumsum", (1 << 25,), 0),
    ],
)
def test_host_arrays_stream_in_bounded_memory(
    simulator, usage, monkeypatch, name, shape, axis, setting, most
):
    """Only the traffic matters here, so the kernels are skipped."""
    monkeypatch.setenv("GPURED_MEMORY_LIMIT", setting)
    with simulator.changed(skips_launches=1):
        getattr(gr, name)(np.zeros(shape, np.float32), axis=axis)
    device_bytes, pinned_bytes = usage()
    assert 0 < device_bytes <= most
    assert 0 < pinned_bytes <= most // 2


def test_a_memmap_streams_under_a_limit_below_its_size(gpu, limit, tmp_path):
    VALUES.tofile(tmp_path / "values")
    mapped = np.memmap(tmp_path / "values", VALUES.dtype, "r", shape=VALUES.shape)
    gr.sum(mapped)  # Its buffers must make way.
    limit(2 * MIB)
    for axis in 0, 1:
        assert_same_bits(gr.sum(mapped, axis=axis), VALUES.sum(axis))
    assert_same_bits(gr.cumsum(mapped[0]), VALUES[0].cumsum())
    assert 0 < gr.free_memory() <= 2 * MIB


def test_lowering_the_limit_frees_what_was_kept(usage, monkeypatch):
    gr.sum(VALUES)
    temporary(8 * MIB)
    monkeypatch.setenv("GPURED_MEMORY_LIMIT", "2MiB")
    gr.sum(VALUES[0, :100])
    assert usage()[0] <= 2 * MIB


def test_arrays_count_towards_the_limit(gpu, limit):
    limit(6 * MIB)
    first = gr.to_device(VALUES)
    assert _core.available_memory(current_gpu()) == 2 * MIB
    sizes = r"allocate 4 MiB of device memory for cuda:0: gpured holds .*, and GPURED_MEMORY_LIMIT"
    with pytest.raises(MemoryError, match=sizes):
        gr.to_device(VALUES)
    del first
    assert gr.sum(gr.to_device(VALUES)) == VALUES.sum()


@pytest.mark.parametrize(
    "groups", [{"offsets": [0, 5, VALUES.size]}, {"by": np.zeros(VALUES.size, np.int8)}]
)
def test_groups_over_the_limit_are_cut_into_slabs(gpu, limit, groups):
    values = VALUES.ravel()
    expected = [values[:5].sum(), values[5:].sum()] if "offsets" in groups else [values.sum()]
    limit(3 * MIB)
    assert_same_bits(gr.sum(values, **groups), np.array(expected))
    assert 0 < gr.free_memory() <= 3 * MIB


FLAT = VALUES.ravel()
SIGNS = (FLAT > 0).astype(np.int8)
BY_SIGN = np.array([FLAT[FLAT <= 0].sum(dtype="f8"), FLAT[FLAT > 0].sum(dtype="f8")])


def accumulated(chunk, labels):
    total = gr.Accumulator("sum", num_groups=2)
    total.add(chunk, by=labels)
    return total.result()


OVERSIZE = {
    "formula": (lambda: gr.sum(gr.lazy(FLAT) * 2, by=SIGNS), 2 * BY_SIGN.astype("f4")),
    "lazy labels": (
        lambda: gr.sum(FLAT, by=(gr.lazy(FLAT) > 0).astype(int), num_groups=2),
        BY_SIGN.astype("f4"),
    ),
    "out": (lambda: gr.sum(FLAT, by=SIGNS, out=np.zeros(2)), BY_SIGN),
    "chunk": (lambda: accumulated(FLAT, SIGNS), BY_SIGN.astype("f4")),
    "lazy chunk": (lambda: accumulated(-gr.lazy(FLAT), SIGNS), -BY_SIGN.astype("f4")),
    "scan": (
        lambda: gr.cumsum(FLAT, offsets=[0, 5, FLAT.size]),
        np.r_[FLAT[:5].cumsum(), FLAT[5:].cumsum()],
    ),
    "nested scan": (lambda: gr.max(gr.lazy(FLAT).cumsum() + 1), FLAT.cumsum().max() + 1),
    "formula beside a mask": (
        lambda: gr.vecdot(np.ma.masked_less(FLAT, 0), gr.lazy(FLAT) * 0 + 1),
        np.float32(BY_SIGN[1]),
    ),
    "many groups": (
        lambda: gr.sum(np.ones(4), by=[0, 1, 2, 1 << 18]),
        np.bincount([0, 1, 2, 1 << 18]).astype("f8"),
    ),
}


@pytest.mark.parametrize("case", OVERSIZE)
def test_calls_that_cannot_simply_stream_stay_under_the_limit(gpu, limit, case):
    call, expected = OVERSIZE[case]
    limit(3 * MIB)
    assert_same_bits(call(), expected)
    assert 0 < gr.free_memory() <= 3 * MIB


@pytest.mark.parametrize("hides", [False, True])
def test_states_that_do_not_fit_are_taken_in_parts(gpu, limit, hides):
    x = VALUES[:3, : 3 * 20_001].reshape(3, 3, -1).transpose(1, 2, 0)
    lengths = np.arange(20_001) % 4 if hides else None
    total = gr.Accumulator("sum", axis=2)
    limit(700 << 10)
    total.add(x, lengths=lengths)
    assert 0 < gr.free_memory() <= 700 << 10
    shown = np.arange(3) < lengths[:, None] if hides else True
    assert_same_bits(total.result(), x.sum(2, where=shown))


@pytest.mark.parametrize("name", SCENARIOS)
def test_any_limit_is_kept_or_the_call_is_refused(gpu, limit, schedule, monkeypatch, name):
    """Buffers come in multiples of 64 KiB, so each in turn is the one that does not fit."""
    schedule(**SCHEDULE)
    assert is_right(name)
    held = limit(MIB)
    for size in range(1 << 10, 600 << 10, 48 << 10):
        monkeypatch.setenv("GPURED_MEMORY_LIMIT", str(held + size))
        with contextlib.suppress(MemoryError):
            assert is_right(name)
        assert gr.free_memory() <= size
    monkeypatch.setenv("GPURED_MEMORY_LIMIT", str(held + MIB))
    assert _core.available_memory(current_gpu()) == MIB, "something leaked"
    assert is_right(name)


def test_a_table_over_the_limit_is_refused(gpu, limit):
    limit(2 * MIB)
    with pytest.raises(MemoryError, match=r"4 MiB .*GPURED_MEMORY_LIMIT"):
        gr.sum(gr.lazy(FLAT)[SIGNS])


@pytest.mark.parametrize(
    ("text", "size"),
    [("4096", 4096), ("1.5 kB", 1500), ("3MB", 3 * 10**6), ("0.5gib", 1 << 29), ("2e3B", 2000)],
)
def test_the_limit_takes_units(usage, monkeypatch, text, size):
    monkeypatch.setenv("GPURED_MEMORY_LIMIT", text)
    assert _core.available_memory(current_gpu()) == size


@pytest.mark.parametrize("text", ["0", "-1", "lots", "1G", "nan", "1,5GB", "50%"])
def test_a_bad_limit_is_refused(usage, monkeypatch, text):
    with monkeypatch.context() as patch:
        patch.setenv("GPURED_MEMORY_LIMIT", text)
        with pytest.raises(ValueError, match="GPURED_MEMORY_LIMIT must be a positive size"):
            gr.sum(VALUES)


def test_a_nearly_full_gpu_takes_smaller_pieces(simulator, usage):
    taken = simulator.variable("device_bytes").value
    with simulator.changed(memory_limit=taken + 3 * MIB):
        assert gr.sum(VALUES) == VALUES.sum()
    gr.sum(VALUES)
    assert usage()[0] >= VALUES.nbytes, "the pieces stayed small"


def test_a_full_gpu_raises_with_the_sizes(simulator, usage):
    taken = simulator.variable("device_bytes").value
    with simulator.changed(memory_limit=taken + 1024):
        with pytest.raises(MemoryError, match=r"4 MiB .* cuda:0: .* free memory is 1 KiB"):
            gr.to_device(VALUES)
        with pytest.raises(MemoryError, match="free memory is 1 KiB"):
            gr.sum(VALUES)
    assert gr.sum(VALUES) == VALUES.sum()


@pytest.mark.alone
@pytest.mark.parametrize("device", ["cuda"], indirect=True)
def test_filling_a_real_gpu(device):
    values = np.tile(VALUES, 32)
    gr.sum(values)
    gr.free_memory()
    spare, filler = temporary(24 * MIB), []
    try:
        for size in 1 << 32, 1 << 27, 1 << 21:
            with contextlib.suppress(MemoryError):
                while True:
                    filler.append(gr.DeviceArray._empty((size,), BYTE, current_gpu()))
        with pytest.raises(MemoryError, match=r"128 MiB .* free memory is"):
            gr.to_device(values)
        del spare
        assert gr.sum(values) == 32 * VALUES.sum()
    finally:
        filler.clear()


def test_temporaries_are_reused_without_the_driver(simulator, usage):
    sizes = 1, 1000, 1000, MIB, 3 * MIB
    addresses = {array._address for array in [temporary(size) for size in sizes]}
    with simulator.changed(calls_until_failure=1):
        again = [temporary(size - size // 100) for size in sizes]
    assert {array._address for array in again} == addresses
    assert len(addresses) == len(sizes)


def test_the_pool_is_bounded(usage):
    [temporary(512) for _ in range(1000)]
    assert usage()[0] == 128 * 512
    [temporary(96 * MIB) for _ in range(6)]
    assert 4 * 96 * MIB < usage()[0] <= 2**34 // 32  # of the simulated GPU's memory


def test_the_pool_and_the_buffers_make_way_for_an_array(gpu, limit):
    limit(8 * MIB)
    gr.sum(VALUES)
    temporary(4 * MIB)
    assert gr.DeviceArray._empty((8 * MIB,), BYTE, current_gpu()).size == 8 * MIB


def test_free_memory_returns_all_but_arrays(usage):
    assert gr.free_memory() == 0
    array = gr.to_device(VALUES[0])
    gr.sum(VALUES[0], offsets=[0, 5, 9])
    held = usage()[0]
    assert gr.free_memory() == held - array.nbytes > 0
    assert usage() == (array.nbytes, 0)
    assert gr.sum(array) == VALUES[0].sum()


class _Heap(ctypes.Structure):
    _fields_ = [("fields", ctypes.c_size_t * 10)]


def heap_bytes():
    library = ctypes.CDLL(None)
    if not hasattr(library, "mallinfo2"):
        pytest.skip("needs glibc's mallinfo2")
    library.mallinfo2.restype = _Heap
    fields = library.mallinfo2().fields
    return fields[4] + fields[7]  # mapped, and in use


def test_nothing_grows_over_many_calls(device, monkeypatch):
    monkeypatch.setenv("GPURED_MEMORY_LIMIT", "1GiB")
    x, labels = VALUES[:2, :16].copy(), np.arange(16) % 3
    resident, out, masked = gr.to_device(x), np.empty(2, np.float32), np.ma.masked_less(x, 0)
    numbers, initial = x.astype(np.complex64), 2.5

    def fails():
        with contextlib.suppress(ValueError):
            gr.sum(x, axis=1, out=x)

    quick = [
        lambda: gr.sum(x, axis=1, initial=initial),
        lambda: gr.sum(resident, axis=1, out=out),
        lambda: gr.cumsum(x, axis=1),
        lambda: np.asarray(gr.to_device(x)),
        lambda: resident.__dlpack__(),
        fails,
    ]
    slow = [
        lambda: gr.sum(masked, axis=1),
        lambda: gr.sum(numbers),
        lambda: gr.argmax(x, axis=1, by=labels),
        lambda: gr.mean(x[:0]),
        lambda: gr.sum((resident - initial) ** 2, axis=1),
        lambda: gr.evaluate(gr.sum(x, lazy=True), gr.max(gr.lazy(x)[:, labels], lazy=True)),
    ]
    # The simulator is far slower, and gets 3,600 calls.
    calls, rounds = (quick + slow, 300) if device == "sim" else (quick * 16 + slow, 1000)
    watched = x, labels, resident, out, masked, numbers, initial, x.dtype, labels.dtype, None, True

    def measure(rounds):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            for _ in range(rounds):
                for call in calls:
                    call()
        gc.collect()
        # Python's cache of methods keeps thousands of the names that C code looks up.
        (getattr(sys, "_clear_internal_caches", None) or sys._clear_type_cache)()
        on_gpu = device != "cpu"
        kept = gr.free_memory() if on_gpu else 0
        available = _core.available_memory(current_gpu()) if on_gpu else 0
        counts = [sys.getallocatedblocks(), *map(sys.getrefcount, watched)]
        return (kept, available), np.array(counts), heap_bytes()

    measure(20)
    before, after = measure(20), measure(rounds)
    assert after[0] == before[0]
    # Python's own caches vary a little. A leak in any one call would add `rounds` at least.
    blocks, *references = after[1] - before[1]
    assert blocks < 0.8 * rounds  # Earlier tests' blocks may be freed meanwhile.
    assert np.abs(references).max() < 0.8 * rounds, references
    assert after[2] - before[2] < 24 * rounds + (MIB if device == "cuda" else 0)
    assert_same_bits(out, oracle.sum(x, axis=1))


@pytest.mark.parametrize("device", ["cpu", "cuda"], indirect=True)
def test_no_scenario_grows(device, schedule):
    def measure(rounds):
        for _ in range(rounds):
            assert all(map(is_right, SCENARIOS))
        gc.collect()
        (getattr(sys, "_clear_internal_caches", None) or sys._clear_type_cache)()
        return sys.getallocatedblocks(), [sys.getrefcount(each) for each in (SHORT, KEYS, POINTS)]

    schedule(**SCHEDULE)
    rounds, before = 40, measure(5)
    after = measure(rounds)
    assert after[0] - before[0] < 0.8 * rounds
    assert after[1] == before[1]
