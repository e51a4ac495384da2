"""Poison in GPU memory, and gpured.testing's verdicts on real CuPy and Numba kernels."""

import ctypes
import importlib
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest

import gpured as gr
from gpured.testing import _stale_memory, assert_repeatable, check_kernel

ROOT = Path(__file__).parents[2]
SHARED_BYTES = 227 << 10


class RecordingDriver:
    """Enough of the driver to see what is filled, and that all is given back."""

    def __init__(self, *, context=1, room=1 << 30, failing=None):
        self.context, self.room, self.failing = context, room, failing
        self.calls, self.live, self.filled, self.launches = [], {}, set(), []
        self.end = 1 << 40

    def __getattr__(self, name):
        def call(*arguments):
            self.calls.append(name)
            handler = getattr(type(self), "on_" + name, lambda *_: 0)
            plain = [getattr(argument, "_obj", argument) for argument in arguments]
            return 999 if name == self.failing else handler(self, *plain) or 0

        return call

    def on_cuCtxGetCurrent(self, context):
        context.value = self.context

    def on_cuCtxGetId(self, context, number):
        number.value = self.context

    def on_cuDeviceGetAttribute(self, value, attribute, device):
        value.value = {16: 132, 97: SHARED_BYTES}[attribute]

    def on_cuModuleLoadData(self, module, image):
        module.value = 1

    def on_cuMemAlloc_v2(self, address, size):
        if sum(self.live.values()) + size.value > self.room:
            return 2
        address.value, self.end = self.end, self.end + size.value
        self.live[address.value] = size.value

    def on_cuMemsetD8_v2(self, address, byte, size):
        assert self.live[address.value] == size.value
        self.filled.add(byte.value)

    def on_cuMemFree_v2(self, address):
        del self.live[address.value]

    def on_cuLaunchKernel(self, function, *arguments):
        assert arguments[6] == SHARED_BYTES
        self.launches.append([ctypes.c_uint.from_address(at).value for at in arguments[8]])


@pytest.fixture
def driver_with(monkeypatch):
    def install(libraries=(), **options):
        driver = RecordingDriver(**options)
        monkeypatch.setattr(_stale_memory, "loaded_driver", lambda: driver)
        monkeypatch.setattr(_stale_memory, "sys", SimpleNamespace(modules=dict(libraries)))
        return driver

    with gr.use_device("cpu"):
        yield install


@pytest.mark.parametrize("room", [1 << 30, 5000])
def test_each_run_follows_a_different_poison(driver_with, room):
    driver, held = driver_with(room=room), []

    def kernel():
        held.append(sum(driver.live.values()))
        return 0

    assert_repeatable(kernel, repeats=30)
    words = [0xFFFFFFFF, 0x7B7B7B7B, 0xFBFBFBFB] * 10
    assert driver.launches == [[word, SHARED_BYTES] for word in words]
    assert driver.filled == {0xFF, 0x7B, 0xFB}
    assert max(held) <= 16 << 20
    assert not driver.live
    assert driver.calls.count("cuModuleLoadData") == driver.calls.count("cuModuleUnload") == 1


def test_without_a_context_nothing_is_touched(driver_with):
    driver = driver_with(context=None)
    check_kernel(np.sum, "sum", sizes=[3])
    assert set(driver.calls) == {"cuCtxGetCurrent"}


def test_nothing_is_freed_in_a_context_that_was_reset(driver_with):
    driver = driver_with()

    def resetting():
        driver.context, driver.calls = 2, []
        return 0

    assert_repeatable(resetting)
    assert set(driver.calls) == {"cuCtxGetCurrent", "cuCtxGetId"}


@pytest.mark.parametrize("failing", ["cuModuleLoadData", "cuMemsetD8_v2", "cuLaunchKernel"])
def test_a_failure_to_poison_warns_once(driver_with, failing):
    driver = driver_with(failing=failing)
    with pytest.warns(RuntimeWarning, match=f"not being poisoned: {failing}") as caught:
        assert check_kernel(np.sum, "sum", sizes=[3]).ok
    assert len(caught) == 1
    assert not driver.live


def test_numbas_allocations_are_filled_only_during_a_run(driver_with):
    class Context:
        def memalloc(self, bytesize):
            return mock.Mock()

    context, memories = Context(), []
    cuda = mock.Mock(current_context=lambda: context)
    driver_with({"numba": SimpleNamespace(config=None), "numba.cuda": cuda})
    assert_repeatable(lambda: memories.append(context.memalloc(8)) or 0, repeats=2)
    assert [memory.memset.call_args.args for memory in memories] == [(0xFF,), (0x7B,)]
    with pytest.raises(ZeroDivisionError):
        assert_repeatable(lambda: 1 / 0)
    assert not vars(context)


def test_only_a_bounded_part_of_pytorchs_own_cache_is_claimed(driver_with):
    def segment(kind, mebibytes, state="inactive", **fields):
        blocks = [{"size": mebibytes << 20, "state": state}]
        return {"device": 0, "stream": 0, "segment_type": kind, "blocks": blocks} | fields

    torch = mock.Mock()
    torch.cuda.OutOfMemoryError = MemoryError
    torch.cuda.current_device.return_value = torch.cuda.current_stream().cuda_stream = 0
    torch.cuda.memory_snapshot.return_value = [
        segment("large", 40_000),
        segment("large", 20, segment_pool_id=(0, 0)),
        segment("small", 2),
        segment("large", 21, "active_allocated"),
        segment("large", 22, stream=7),
        segment("large", 23, segment_pool_id=(0, 1)),
    ]
    driver_with({"torch": torch})
    assert_repeatable(lambda: 0, repeats=2)
    assert [call.args[0][0] >> 20 for call in torch.full.call_args_list] == [1, 1, 20] * 2


def on_a_real_gpu(test):
    # The libraries warn about their own affairs, and some right kernels are inconclusive.
    quiet = pytest.mark.filterwarnings("ignore", "error:GPU memory is not being poisoned")
    return quiet(pytest.mark.parametrize("device", ["cuda"], indirect=True)(test))


@pytest.fixture
def load(monkeypatch):
    monkeypatch.syspath_prepend(ROOT)

    def load(name, *libraries):
        vars(np).setdefault("row_stack", np.vstack)  # numba-cuda still looks for this alias.
        for library in libraries:
            module = pytest.importorskip(library)
            if not (module.cuda if library == "torch" else module).is_available():
                pytest.skip(f"this {library} has no CUDA")
        return importlib.import_module(f"benchmarks.validator.{name}")

    return load


# Another process's kernels can overwrite the poison before ours run.
needs_the_gpu_alone = pytest.mark.alone
each_library = pytest.mark.parametrize(
    ("name", "library"), [("with_cupy", "cupy"), ("with_numba", "numba.cuda")]
)


def misjudged(cases):
    with gr.use_device("cpu"):
        reports = [(case, case.check()) for case in cases]
    return {case.name: report for case, report in reports if report.ok != case.is_right}


@on_a_real_gpu
@pytest.mark.parametrize("is_right", [True, False])
@each_library
def test_real_kernels(device, load, name, library, is_right):
    cases = [case for case in load(name, library).CASES if case.is_right == is_right]
    cases = [case for case in cases if "stale shared memory" not in case.name]
    assert len(cases) >= 5
    assert not misjudged(cases)


@on_a_real_gpu
@needs_the_gpu_alone
@each_library
def test_real_kernels_that_read_stale_shared_memory(device, load, name, library):
    cases = [case for case in load(name, library).CASES if "stale shared memory" in case.name]
    assert cases
    assert not misjudged(cases)


@on_a_real_gpu
@pytest.mark.parametrize(
    ("kind", "library"),
    [
        pytest.param("Shared memory", "cupy", marks=needs_the_gpu_alone),
        ("CuPy", "cupy"),
        ("Numba", "numba.cuda"),
        ("PyTorch", "torch"),
    ],
)
def test_unset_memory_holds_poison(device, load, kind, library):
    reach = load("reach", library)
    read, small, _ = reach.KINDS[kind]
    assert reach.poisoned_share(read, small) > 0.9
