"""Every driver call and every allocation fails in turn."""

import gc
import itertools
import platform
from pathlib import Path

import children
import numpy as np
import pytest
import simulator as simulation
from scenarios import SCENARIOS, SCHEDULE, is_right

import gpured as gr

OUT_OF_MEMORY, UNKNOWN = 2, 999


def fail_in_turn(simulator, attempt, status=UNKNOWN, before_each=gr.free_memory):
    """Returns the exceptions' messages. After each, `attempt` must work, and nothing may leak."""
    held = [simulator.variable(name) for name in ("device_bytes", "pinned_bytes", "programs")]
    messages = []
    gc.collect()
    before_each()
    before = [total.value for total in held]
    for call in itertools.count(1):
        before_each()
        with simulator.changed(calls_until_failure=call, failure=status):
            try:
                assert attempt()
            except (gr.CudaError, MemoryError) as error:
                messages.append(f"{type(error).__name__}: {error}")
            was_reached = simulator.variable("calls_until_failure").value == 0
        assert simulator.library.sim_context_depth() == 0
        assert not was_reached or attempt()
        gr.free_memory()
        assert [total.value for total in held] == before
        if not was_reached:
            return messages, call - 1


@pytest.mark.parametrize("name", SCENARIOS)
def test_any_driver_call_may_fail(simulator, restart, schedule, name):
    restart()
    schedule(**SCHEDULE)
    assert is_right(name)
    messages, calls = fail_in_turn(simulator, lambda: is_right(name))
    # A failure to free an array is put off, rather than reported.
    assert len(messages) >= calls - 2 > 10
    assert all("CudaError: cu" in message and "SIMULATED" in message for message in messages)


@pytest.mark.parametrize("name", SCENARIOS)
def test_a_passing_shortage_of_memory_is_survived(simulator, restart, schedule, name):
    restart()
    schedule(**SCHEDULE)
    assert is_right(name)
    messages, calls = fail_in_turn(simulator, lambda: is_right(name), OUT_OF_MEMORY)
    if name in ("streamed", "resident", "tallied labels"):  # These retry any step.
        assert len(messages) < calls // 10
    assert not any("of device memory" in message for message in messages)
    assert all(message.startswith("MemoryError") for message in messages)


def test_any_step_of_the_first_call_may_fail(simulator, restart, tmp_path):
    modules, loaded = simulator.variable("modules"), []

    def attempt():
        if gr._runtime.cuda.runtime._is_open and gr._runtime.cuda.runtime.driver() is None:
            restart(cache=tmp_path / "missing")  # A driver that failed to open stays closed.
        return gr.sum(np.arange(3)) == 3

    def new_process():
        loaded.append(modules.value)
        restart(cache=tmp_path / "missing")

    messages, calls = fail_in_turn(simulator, attempt, before_each=new_process)
    assert len(messages) == calls
    for step in "cuInit", "cuDevicePrimaryCtxRetain", "NVRTC", "cuModuleLoadData", "cuEventCreate":
        assert any(step in message for message in messages)
    assert set(np.diff(loaded[1:])) == {1}


HOST_FAILURES = """
import ctypes, itertools
from scenarios import SCENARIOS, SCHEDULE, is_right
from gpured._runtime.settings import overridden

shim = ctypes.CDLL(os.environ["LD_PRELOAD"])
start, end, until_failure, live = (
    ctypes.c_longlong.in_dll(shim, name)
    for name in ("code_start", "code_end", "until_failure", "live_count")
)
code = next(line for line in open("/proc/self/maps") if "r-xp" in line and "gpured/_core" in line)
start.value, end.value = (int(address, 16) for address in code.split()[0].split("-"))

def fail_in_turn(attempt, before_each=gr.free_memory, kept=0):
    for call in itertools.count(1):
        before_each()
        before, until_failure.value = live.value, call
        try:
            assert attempt()
        except MemoryError as error:
            print(error)
        was_reached, until_failure.value = until_failure.value <= 0, 0
        assert attempt()
        gr.free_memory()
        assert live.value - before == kept, (call, live.value - before)
        if not was_reached:
            return

with overridden(**SCHEDULE):
    for name in SCENARIOS:
        until_failure.value = 1  # The first thread, and the first kernel, are among these.
        try:
            assert is_right(name)
        except MemoryError:
            pass
        until_failure.value = 0
        assert is_right(name)
        fail_in_turn(lambda: is_right(name))

if "simulator" in globals():
    def new_process():
        gr._runtime.cuda.runtime = simulator.new_runtime(cache=os.environ["CACHE"])
        for name in os.listdir(os.environ["CACHE"]):
            os.unlink(os.path.join(os.environ["CACHE"], name))

    # The driver, its GPUs and one kernel stay.
    fail_in_turn(lambda: gr.sum(np.arange(3)) == 3, new_process, kept=3)
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="replaces glibc's malloc")
def test_any_host_allocation_may_fail(device, tmp_path):
    shim, cache = tmp_path / "failing_malloc.so", tmp_path / "cache"
    source = Path(__file__).parents[1] / "failing_malloc.c"
    built = simulation.run_compiler("-O1", "-D_GNU_SOURCE", source, "-o", shim, "-ldl")
    assert built.returncode == 0, built.stderr.decode()
    cache.mkdir()
    options = {"LD_PRELOAD": str(shim), "CACHE": str(cache), "GPURED_NUM_THREADS": "8"}
    messages = children.run(device, HOST_FAILURES, **options).splitlines()
    assert messages
    assert all("no host memory" in message for message in messages)


# These calls stay in C. CPython leaks or crashes if it cannot make a named tuple or a lambda.
PYTHON_FAILURES = """
import _testcapi
x = np.arange(6).reshape(2, 3)
out, resident = np.empty(2, np.int16), gr.to_device(x)
watched = x, out, resident, x.dtype
calls = [
    (lambda: gr.sum(x, axis=1), [3, 12]),
    (lambda: gr.sum(resident, axis=1, out=out), [3, 12]),
]
if resident.device != "cpu":  # On the host, NumPy's __array_interface__ would crash.
    calls.append((lambda: gr.to_device(x), x.tolist()))
for call, expected in calls:
    call()
    before, failures = list(map(sys.getrefcount, watched)), 0
    for allocation in range(300):
        _testcapi.set_nomemory(allocation, allocation + 1)
        try:
            result = call()
        except (MemoryError, SystemError):  # Python and NumPy lose some of their own errors.
            result = expected
            failures += 1
        finally:
            _testcapi.remove_mem_hooks()
        assert np.asarray(result).tolist() == np.asarray(call()).tolist() == expected
    del result
    assert failures and list(map(sys.getrefcount, watched)) == before
"""


def test_any_python_allocation_may_fail(device):
    pytest.importorskip("_testcapi")
    children.run(device, PYTHON_FAILURES)
