"""Ctrl-C, other signals, and the progress bar."""

import contextlib
import itertools
import os
import signal
import sys
import threading
import time
import types
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scenarios import SCENARIOS, SCHEDULE, VALUES, is_right

import gpured as gr
from gpured._calls import groupings
from gpured._runtime.hooks import hooks


def ones(*shape, resident=False):
    """Any number of elements, in no memory."""
    one = np.ones(1, np.float32)
    if not resident:
        return np.broadcast_to(one, shape)
    held = gr.to_device(one)
    if held._gpu is None:
        return ones(*shape)
    strides = [0] * len(shape)
    return gr.DeviceArray._over(held._address, shape, strides, one.dtype, held._gpu, False, held)


@pytest.fixture
def long_calls(device, schedule, monkeypatch):
    monkeypatch.setenv("GPURED_NUM_THREADS", "3")
    if device == "sim":  # It is some hundred thousand times slower than a GPU.
        schedule(piece_work=1 << 22)
    return device


@contextlib.contextmanager
def handling(number, handler):
    previous = signal.signal(number, handler)
    try:
        yield
    finally:
        signal.signal(number, previous)


def assert_stops(call, device, wait=lambda: None):
    """The main thread's CPU time stands in for the clock, which a busy machine would stretch.

    A GPU's time is divided among the processes that use it.
    """
    sharers = int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", "1")) if device == "cuda" else 1
    clock = time.pthread_getcpuclockid(threading.get_ident())
    clock = time.CLOCK_MONOTONIC if device == "cuda" else clock
    sent = []

    def press():
        wait()
        sent.append(time.clock_gettime(clock))
        os.kill(os.getpid(), signal.SIGINT)

    timer = threading.Timer(1.5 if device == "cuda" else 0.05, press)
    with handling(signal.SIGINT, signal.default_int_handler):
        try:
            # On a busy machine, the timer can go off before `start` returns.
            with pytest.raises(KeyboardInterrupt):  # noqa: PT012
                timer.start()
                call()
        finally:
            timer.cancel()
    assert time.clock_gettime(clock) - sent[0] < 0.5 * sharers


def pairwise():
    x = gr.lazy(np.zeros(10**7, np.float32))
    return gr.sum(np.exp(x[:, None] - x), axis=1)


ENDLESS = {
    "pairwise": pairwise,
    "one output": lambda: gr.sum(ones(10**14, resident=True)),
    "streamed": lambda: gr.sum(ones(10**14)),
    "rows": lambda: gr.sum(ones(10**6, 10**8, resident=True), axis=1),
    "segments": lambda: gr.sum(ones(10**7, 10**7, resident=True), axis=1, offsets=[0, 10**7]),
}


@pytest.mark.parametrize("name", ENDLESS)
def test_ctrl_c_stops_a_call_of_hours(long_calls, name):
    if name == "segments" and long_calls == "sim":
        pytest.skip("one segment takes the simulator too long")
    assert_stops(ENDLESS[name], long_calls)
    assert is_right("resident")


def line(length):
    return gr.lazy(np.zeros(length, np.float32))


def gaps(length, width):
    x = gr.lazy(np.zeros((length, width), np.float32))
    return x[:, None] - x


ENDLESS_STATISTICS = {
    "median": lambda: gr.median(ones(10**13, resident=True)),
    "medians of rows": lambda: gr.median(ones(10**7, 10**6, resident=True), axis=1),
    "weighted quantile": lambda: gr.quantile(
        ones(10**13), 0.5, weights=ones(10**13), method="inverted_cdf"
    ),
    "top_k": lambda: gr.top_k(ones(10**7, 10**6, resident=True), 1),
    "product": lambda: gr.prod(ones(10**14, resident=True)),
    "covariance": lambda: gr.cov(ones(3, 10**13, resident=True)),
    "histogram": lambda: gr.histogram(line(10**7)[:, None] - line(10**7), 4, (0, 1)),
    "groups": lambda: gr.sum(
        ones(10**7, 10**7, resident=True), 1, by=gr.Groups(np.zeros(10**7, "i1"))
    ),
    "accumulator": lambda: gr.Accumulator("var").add(ones(10**14, resident=True)),
    "inner loop": lambda: gr.evaluate(abs(gaps(10**5, 300)).sum(-1).max()),
    "batches": lambda: gr.evaluate(
        gr.move_max(gr.random((10**11, 50), 0), 9, lazy=True)[:, 9:].sum()
    ),
}


@pytest.mark.parametrize("device", ["cpu", "cuda"], indirect=True)
@pytest.mark.parametrize("name", ENDLESS_STATISTICS)
def test_ctrl_c_stops_a_statistic_of_hours(long_calls, name):
    assert_stops(ENDLESS_STATISTICS[name], long_calls)
    assert is_right("resident")


def test_ctrl_c_stops_the_exact_fallback(long_calls, schedule):
    schedule(force_fallback=1)
    rows = 10**6 if long_calls == "cuda" else 10**5
    assert_stops(lambda: gr.sum(ones(rows, 10 * rows, resident=True), axis=1), long_calls)
    assert is_right("fallback")


def test_ctrl_c_stops_a_sort_by_label(monkeypatch):
    monkeypatch.setattr(groupings, "count_groups", lambda *_: (1, False))  # a call of its own
    labels = np.broadcast_to(np.uint8(0), 1 << 29)
    assert_stops(lambda: gr.argmax(ones(2, 1 << 29), axis=1, by=labels, device="cpu"), "cpu")


def test_ctrl_c_ends_the_wait_for_a_compilation(simulator, restart, monkeypatch, tmp_path):
    restart(cache=tmp_path)
    has_begun, may_finish, build = threading.Event(), threading.Event(), simulator.build

    def build_slowly(*source):
        has_begun.set()
        may_finish.wait()
        return build(*source)

    monkeypatch.setattr(simulator, "images", {})
    monkeypatch.setattr(simulator, "build", build_slowly)
    assert_stops(lambda: gr.sum(np.arange(3)), "sim", has_begun.wait)
    may_finish.set()
    while not list(tmp_path.glob("*.kernel")):
        time.sleep(0.01)
    before = simulator.compilations
    assert gr.sum(np.arange(3)) == 3
    assert simulator.compilations == before


def test_ctrl_c_ends_the_wait_for_another_thread(simulator, restart):
    restart()
    array = gr.to_device(VALUES)
    gr.sum(array)
    launches = simulator.variable("launches")
    before = launches.value
    with ThreadPoolExecutor(1) as pool, simulator.changed(stalled=1):
        other = pool.submit(gr.sum, array, device="cuda")
        while launches.value == before:
            time.sleep(0.001)
        assert_stops(lambda: gr.sum(array), "sim")
        assert not other.done()
    assert other.result() == gr.sum(array)


def test_a_handler_that_does_not_raise_leaves_the_call_running(long_calls):
    sums = []

    def handler(*_):
        if len(sums) == 3:
            raise TimeoutError
        sums.append(is_right("streamed"))
        signal.setitimer(signal.ITIMER_REAL, 0.01)

    def call():
        signal.setitimer(signal.ITIMER_REAL, 0.01)
        ENDLESS["one output"]()

    with handling(signal.SIGALRM, handler), pytest.raises(TimeoutError):
        call()
    assert sums == [True] * 3


@pytest.fixture
def at_every_chance(device, schedule, monkeypatch):
    """at_every_chance(action) runs it wherever a signal handler could run during a call."""
    monkeypatch.setenv("GPURED_NUM_THREADS", "3")
    schedule(**SCHEDULE, attend_milliseconds=0, progress_milliseconds=0, unpolled_elements=2000)
    bar = types.SimpleNamespace(close=lambda: None)

    def install(action):
        busy = []

        def attend(*_):
            if not busy:
                busy.append(True)
                try:
                    action()
                finally:
                    busy.clear()
            return bar

        monkeypatch.setattr(hooks, "open_bar", attend)
        monkeypatch.setattr(hooks, "advance_bar", attend)

    return install


@pytest.mark.parametrize("threads", ["1", "3"])
@pytest.mark.parametrize("name", SCENARIOS)
def test_a_call_can_stop_anywhere(at_every_chance, device, monkeypatch, name, threads):
    assert is_right(name)
    monkeypatch.setenv("GPURED_NUM_THREADS", threads)
    for last in itertools.count():
        chances = itertools.count()

        def stop(chances=chances, last=last):
            if next(chances) == last:
                raise TimeoutError

        at_every_chance(stop)
        with contextlib.suppress(TimeoutError):
            assert is_right(name)
            assert next(chances) <= last, "the exception was lost"
            break
    assert last or threads == "3" or name == "batches"  # Python has its turn between those.


@pytest.mark.parametrize("name", SCENARIOS)
def test_a_handler_may_call_gpured_anywhere(at_every_chance, name):
    def intrude():
        assert gr.sum(np.arange(5000, dtype=np.float32)) == 4999 * 2500
        gr.free_memory()

    at_every_chance(intrude)
    assert is_right(name)


def test_a_handler_may_wait_for_another_thread_that_calls_gpured(gpu, at_every_chance):
    sums = []
    with ThreadPoolExecutor(1) as pool:
        at_every_chance(
            lambda: sums or sums.append(pool.submit(gr.sum, np.arange(3), device="cuda").result())
        )
        assert is_right("streamed")
    assert sums == [3]


@pytest.mark.filterwarnings("ignore:.*fork")  # Python's warning, and JAX's if it is loaded
@pytest.mark.parametrize("device", ["cpu"], indirect=True)
def test_a_call_does_not_go_on_in_a_forked_child(at_every_chance):
    parent, forked = os.getpid(), []
    at_every_chance(lambda: forked or forked.append(os.fork()))
    try:
        assert gr.sum(ones(1 << 24)) == 1 << 24
    finally:
        if os.getpid() != parent:
            os._exit(sys.exc_info()[0] is not RuntimeError)
    assert os.waitpid(forked[0], 0)[1] == 0


def test_few_pieces_are_queued_at_once(simulator, restart, schedule):
    restart()
    schedule(piece_work=1 << 14)
    with simulator.changed(longest_queue=0, launches=0):
        assert gr.sum(ones(1 << 17, resident=True)) == 1 << 17
        assert simulator.variable("launches").value > 100
        assert simulator.variable("longest_queue").value <= 8


@pytest.fixture
def hurried(schedule, monkeypatch):
    monkeypatch.setenv("GPURED_NUM_THREADS", "1")
    monkeypatch.setenv("GPURED_PROGRESS", "1")
    schedule(attend_milliseconds=0, progress_milliseconds=0, staging_bytes=1 << 20)


@pytest.mark.usefixtures("hurried")
def test_the_bar_follows_a_long_call(device, monkeypatch, capsys):
    pytest.importorskip("tqdm")
    seen, advance = [], hooks.advance_bar
    monkeypatch.setattr(hooks, "advance_bar", lambda *a: (advance(*a), seen.append(a[0].n)))
    assert gr.sum(ones(1 << 22)) == 1 << 22
    assert seen == sorted(seen)
    assert len(set(seen)) >= 4
    assert 3 << 20 <= seen[-1] <= 1 << 22
    assert "/4.19M" in capsys.readouterr().err


def test_there_is_no_bar_unless_asked_for_and_the_call_is_long(schedule, monkeypatch, capsys):
    schedule(attend_milliseconds=0, progress_milliseconds=10**6)
    monkeypatch.setenv("GPURED_PROGRESS", "1")
    gr.sum(VALUES)
    schedule(progress_milliseconds=0)
    monkeypatch.delenv("GPURED_PROGRESS")
    gr.sum(VALUES)
    assert capsys.readouterr().err == ""


@pytest.mark.usefixtures("hurried")
@pytest.mark.parametrize(("choice", "message"), [("1", "pip install tqdm"), ("yes", "0 or 1")])
def test_a_bar_that_cannot_be_shown_only_warns(monkeypatch, choice, message):
    monkeypatch.setitem(sys.modules, "tqdm.auto", None)
    monkeypatch.setenv("GPURED_PROGRESS", choice)
    with pytest.warns(RuntimeWarning, match=message) as caught:
        assert gr.sum(ones(1 << 16)) == 1 << 16
    assert [warning.filename for warning in caught] == [__file__]
