"""The thread pool, and calls from several Python threads."""

import os
import pickle
import sys
import sysconfig
import threading
from concurrent.futures import ThreadPoolExecutor

import children
import numpy as np
import pytest
from checks import assert_same_bits

import gpured as gr
from gpured import _core, oracle

THREADS = 8


def at_once(work, count=THREADS):
    """What work(0), work(1) and so on give, on threads that start together and swap often."""
    start, interval = threading.Barrier(count), sys.getswitchinterval()
    sys.setswitchinterval(1e-4)
    try:
        with ThreadPoolExecutor(count) as pool:
            return list(pool.map(lambda k: (start.wait(), work(k))[1], range(count)))
    finally:
        sys.setswitchinterval(interval)


def test_the_environment_sets_the_thread_count(monkeypatch):
    monkeypatch.setenv("GPURED_NUM_THREADS", "5")
    assert _core.describe_cpu()[1] == 5


@pytest.mark.skipif(sys.platform != "linux", reason="needs CPU affinity")
def test_the_default_is_the_cores_that_the_process_may_use(monkeypatch):
    monkeypatch.delenv("GPURED_NUM_THREADS", raising=False)
    cores = os.sched_getaffinity(0)
    assert _core.describe_cpu()[1] == len(cores)
    os.sched_setaffinity(0, {min(cores)})
    try:
        assert _core.describe_cpu()[1] == 1
    finally:
        os.sched_setaffinity(0, cores)


@pytest.mark.parametrize("count", ["0", "-1", "two", "2.5", "100000"])
def test_a_bad_thread_count_is_refused(monkeypatch, count):
    monkeypatch.setenv("GPURED_NUM_THREADS", count)
    with pytest.raises(ValueError, match="GPURED_NUM_THREADS"):
        gr.sum(np.ones(1 << 20), device="cpu")


def test_the_environment_is_not_read_without_the_gil(schedule, monkeypatch):
    """Another thread could be changing it, which would crash."""
    values, labels = np.ones((2, 1 << 16)), np.zeros(1 << 16, int)

    def spoil_the_setting(done, total):
        if total == values.size:
            monkeypatch.setenv("GPURED_NUM_THREADS", "spoilt")

    schedule(attend_milliseconds=0, progress_milliseconds=0)
    monkeypatch.setattr("gpured._runtime.hooks.hooks.open_bar", spoil_the_setting)
    assert_same_bits(gr.sum(values, 1, by=labels, device="cpu"), np.full((2, 1), 65536.0))
    assert os.environ["GPURED_NUM_THREADS"] == "spoilt"


def test_other_python_threads_run_during_a_call(device):
    values, go, ran = np.ones(1 << 20), threading.Event(), threading.Event()
    gr.sum(values)  # Compiling would release the GIL for its own reasons.
    other = threading.Thread(target=lambda: go.wait() and ran.set())
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)  # Now the GIL only changes hands when it is released.
    try:
        other.start()
        go.set()
        assert any(gr.sum(values) and ran.is_set() for _ in range(1000))
    finally:
        sys.setswitchinterval(interval)
        other.join()


def test_sixteen_threads_call_at_once(device, schedule, monkeypatch):
    monkeypatch.setenv("GPURED_NUM_THREADS", "3")
    schedule(task_elements=256, copy_bytes=1024, staging_bytes=1 << 14)
    place = "cpu" if device == "cpu" else "cuda"
    arrays = list(np.random.default_rng(0).standard_normal((16, 3, 4000), np.float32))
    offsets = np.array([0, 7, 4000])

    def totals(values):
        with gr.use_device(place):
            resident = gr.to_device(values)
            streamed, held = gr.sum(values, axis=1), gr.sum(resident, axis=1)
            gr.free_memory()
            return (
                streamed,
                held,
                gr.sum(resident * 2, axis=1),
                gr.sum(values, axis=1, offsets=offsets),
            )

    results = at_once(lambda k: totals(arrays[k]), len(arrays))
    for values, result in zip(arrays, results, strict=True):
        whole = oracle.sum(values, axis=1)
        assert_same_bits(
            result, (whole, whole, 2 * whole, oracle.sum(values, axis=1, offsets=offsets))
        )


def test_formulas_are_planned_and_forgotten_at_once():
    """There are more forms than the extension remembers, and the threads share each."""
    values = np.arange(300.0)

    def totals(k):
        sizes = np.roll(np.arange(1, 300), k * 3)[: 300 if k < 2 else 40]
        for size in sizes:
            x = gr.lazy(values[:size])
            if k == 0 and size % 100 == 0:
                _core.forget_executables()
            total = gr.sum(x * 2, lazy=True)
            assert gr.evaluate(total + k, device="cpu") == size * (size - 1) + k

    at_once(totals)


def test_one_formula_is_extended_and_evaluated_at_once(device):
    place = "cpu" if device == "cpu" else "cuda"
    values = np.arange(64, dtype=np.float32)
    shared = gr.to_device(values) * 2

    def totals(k):
        with gr.use_device(place):
            return [gr.sum(shared + values * k) for _ in range(20)]

    assert at_once(totals) == [[2016 * (2 + k)] * 20 for k in range(THREADS)]


@pytest.mark.parametrize("groups", [3, 5000], ids=["merged", "held back"])
def test_an_accumulator_is_added_to_merged_and_read_at_once(groups):
    total = gr.Accumulator("sum", num_groups=groups, device="cpu")
    total.add([0, 0, 0], by=[0, 1, 2])
    part = total.copy()
    part.add([1, 2, 3], by=[0, 1, 2])

    def use(k):
        for _ in range(10):
            total.add([1, 2, 3], by=[0, 1, 2]) if k % 4 else total.merge(part)
            if k % 2:
                seen = pickle.loads(pickle.dumps(total)) if k == 1 else total
                first, second, third = seen.result()[:3]
                assert (second, third) == (2 * first, 3 * first)

    at_once(use)
    assert total.result()[:3].tolist() == [10 * THREADS * k for k in (1, 2, 3)]


def test_groups_are_first_used_at_once(device):
    place = "cpu" if device == "cpu" else "cuda"
    rng = np.random.default_rng(0)
    values = rng.integers(-99, 99, 500)
    keys = rng.integers(0, 9, (5, values.size))
    shared = [gr.Groups(each) for each in keys]

    def sums(k):
        return tuple(gr.cumsum(values, by=groups, device=place) for groups in shared)

    for results in at_once(sums):
        assert_same_bits(results, tuple(oracle.cumsum(values, by=each) for each in keys))


def test_everything_is_first_used_at_once_and_while_the_environment_grows():
    script = """
        from concurrent.futures import ThreadPoolExecutor
        import ml_dtypes
        names = "median prod ptp move_sum cov histogram Groups Accumulator explain oracle".split()
        start, done = threading.Barrier(len(names) + 1), threading.Event()

        def use(name):
            start.wait()
            assert getattr(gr, name)
            values = np.ones(4, ml_dtypes.bfloat16)
            while not done.is_set():
                assert gr.sum(values) == 4

        with ThreadPoolExecutor(len(names)) as pool:
            results = pool.map(use, names)
            start.wait()
            for k in range(2000):
                os.environ[f"UNRELATED_{k}"] = "1"
                os.environ["GPURED_NUM_THREADS"] = str(1 + k % 3)
            done.set()
            list(results)
    """
    children.run("cpu", script)


def test_a_python_without_a_gil_is_left_without():
    script = "print(getattr(sys, '_is_gil_enabled', lambda: True)())"
    has_gil = not sysconfig.get_config_var("Py_GIL_DISABLED")
    assert children.run("cpu", script) == f"{has_gil}\n"
