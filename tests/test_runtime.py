"""The CUDA back end's cache, memory and failures, seen through the simulated driver."""

import gc
import itertools

import numpy as np
import pytest
from checks import assert_same_bits

import gpured as gr
from gpured import _cuda

MIB = 1 << 20
VALUES = np.random.default_rng(0).standard_normal((2, 3000), np.float32)


@pytest.fixture
def restart(simulator, monkeypatch):
    """restart() gives the GPU of a new process, which has only the disk cache."""
    with gr.use_device("cuda"):
        yield lambda **options: monkeypatch.setattr(
            _cuda, "runtime", simulator.new_runtime(**options)
        )


@pytest.fixture
def compilations_after_restart(simulator, restart):
    def count(cache):
        restart(cache=cache)
        before = simulator.compilations
        assert gr.sum(np.arange(3)) == 3
        return simulator.compilations - before

    return count


def test_a_new_process_reuses_the_disk_cache(compilations_after_restart, tmp_path):
    assert compilations_after_restart(tmp_path) == 1
    assert compilations_after_restart(tmp_path) == 0


def test_a_damaged_cache_entry_is_replaced(compilations_after_restart, tmp_path):
    compilations_after_restart(tmp_path)
    (entry,) = tmp_path.iterdir()
    whole = entry.read_bytes()
    for damaged in b"", whole[:-9], whole[:-1] + bytes([whole[-1] ^ 1]), b"\xff" * len(whole):
        entry.write_bytes(damaged)
        assert compilations_after_restart(tmp_path) == 1
        assert compilations_after_restart(tmp_path) == 0


def test_a_cache_that_cannot_be_written_is_no_error(compilations_after_restart, tmp_path):
    assert compilations_after_restart(tmp_path / "missing") == 1


def test_the_cache_is_off_if_others_can_write_to_it(monkeypatch, tmp_path):
    folder = tmp_path / "kernels"
    monkeypatch.setenv("GPURED_CACHE_DIR", str(folder))
    assert _cuda.cache_folder() == str(folder)
    folder.chmod(0o777)
    assert _cuda.cache_folder() == ""


@pytest.mark.parametrize(
    ("name", "shape", "axis"),
    [
        ("sum", (1 << 28,), 0),
        ("sum", (1 << 24, 16), 1),
        ("var", (1 << 10, 1 << 18), 0),
        ("cumsum", (1 << 26,), 0),
    ],
)
def test_host_arrays_stream_in_bounded_memory(simulator, restart, name, shape, axis):
    """Only the traffic matters here, so the kernels are skipped."""
    gc.collect()
    restart()
    totals = simulator.variable("device_bytes"), simulator.variable("pinned_bytes")
    before = [total.value for total in totals]
    with simulator.changed(skips_launches=1):
        getattr(gr, name)(np.zeros(shape, np.float32), axis=axis)
    device_bytes, pinned_bytes = (t.value - b for t, b in zip(totals, before, strict=True))
    assert 0 < device_bytes <= 192 * MIB
    assert 0 < pinned_bytes <= 96 * MIB


@pytest.mark.parametrize(
    ("name", "force_fallback"), [("sum", 0), ("sum", 1), ("cumsum", 0), ("softmax", 0)]
)
def test_any_driver_call_may_fail(simulator, restart, schedule, name, force_fallback):
    schedule(staging_bytes=8192, force_fallback=force_fallback)
    function, countdown = getattr(gr, name), simulator.variable("calls_until_failure")
    expected = function(VALUES, axis=1, device="cpu")
    for call in itertools.count(1):
        restart()
        with simulator.changed(calls_until_failure=call):
            try:
                function(VALUES, axis=1)
            except gr.CudaError as error:
                failure = str(error)
            else:
                assert countdown.value > 0, f"the failure of call {call} went unreported"
                break
        assert "failed with CUDA_ERROR_SIMULATED" in failure
        assert_same_bits(function(VALUES, axis=1), expected)
    assert call > 20


def test_running_out_of_device_memory_is_a_memory_error(simulator, restart):
    restart()
    with simulator.changed(memory_limit=0):
        with pytest.raises(MemoryError, match="device memory for cuda:0"):
            gr.to_device(VALUES)
        with pytest.raises(MemoryError, match="cuda:0"):
            gr.sum(VALUES)
    assert_same_bits(gr.sum(VALUES), gr.sum(VALUES, device="cpu"))
