"""One suite for the CPU, the simulated driver and a real GPU, and for "auto" beside each GPU."""

import contextlib
import gc
import sys
from importlib.machinery import PathFinder

import numpy as np
import pytest
import simulator as simulation
from placements import in_every_place

import gpured as gr
from gpured import _core
from gpured._runtime import cuda
from gpured._runtime.settings import overridden

DEVICES = ("cpu", "sim", "cuda", "sim-auto", "auto")
# The GPU that is present when no device is named.
BESIDE = {"sim-auto": "sim", "auto": "cuda"}
# These tests steer host arrays through one back end's own machinery.
NAME_THEIR_DEVICE = {"core", "runtime", "streaming"}


class PlainImports:
    """pytest rewrites every module of an installed plugin's package, and runpy cannot run those."""

    @staticmethod
    def find_spec(name, path=None, target=None):
        return PathFinder.find_spec(name, path) if name == "gpured.__main__" else None


sys.meta_path.insert(0, PlainImports)


def pytest_addoption(parser):
    parser.addoption(
        "--require-gpu", action="store_true", help="fail, rather than skip, without a usable GPU"
    )
    parser.addoption(
        "--devices", default=",".join(DEVICES), help="the devices to test (default: %(default)s)"
    )
    parser.addoption(
        "--setting",
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="override a number of csrc/settings.h throughout, such as weak_fp64=1",
    )


def device_of(item):
    if "device" in item.fixturenames:
        return item.callspec.params["device"]
    return "sim" if "simulator" in item.fixturenames else "cpu"


def pytest_collection_modifyitems(config, items):
    wanted = config.getoption("devices").split(",")
    if not set(wanted) <= set(DEVICES):
        raise pytest.UsageError(f"--devices takes some of {', '.join(DEVICES)}")

    def is_wanted(item):
        device = device_of(item)
        too_slow = device.startswith("sim") and item.get_closest_marker("huge")
        steers = item.path.parent.name in NAME_THEIR_DEVICE or "schedule" in item.fixturenames
        needs_gpu = "gpu" in item.fixturenames
        pointless = (needs_gpu or steers) if device in BESIDE else needs_gpu and device == "cpu"
        crowded = hasattr(config, "workerinput") and item.get_closest_marker("alone")
        return device in wanted and not (too_slow or pointless or crowded)

    config.hook.pytest_deselected(items=[item for item in items if not is_wanted(item)])
    items[:] = filter(is_wanted, items)


def pytest_collection_finish():
    """The libraries and the tests themselves last, so no later collection need scan them."""
    gc.freeze()


@pytest.fixture(scope="session", autouse=True)
def chosen_settings(pytestconfig):
    pairs = (setting.split("=") for setting in pytestconfig.getoption("setting"))
    with overridden(**{name: int(value) for name, value in pairs}):
        yield


@pytest.fixture(scope="session")
def simulator():
    if not simulation.IS_SUPPORTED:
        pytest.skip("the simulated driver needs x86-64 Linux")
    return simulation.Simulator()


@pytest.fixture(params=DEVICES)
def device(request, monkeypatch):
    """Makes a device the default, with no fallback, and gives its label.

    "auto" gives the label of its GPU, and repeats every reduction with its arrays elsewhere.
    """
    label = BESIDE.get(request.param, request.param)
    if label == "sim":
        monkeypatch.setattr(cuda, "runtime", request.getfixturevalue("simulator").runtime)
    if label == "cuda" and cuda.runtime.driver() is None:
        stop = pytest.fail if request.config.getoption("require_gpu") else pytest.skip
        stop(cuda.runtime.problem)
    if request.param not in BESIDE:
        with gr.use_device("cpu" if label == "cpu" else "cuda"):
            yield label
        return
    monkeypatch.delenv("GPURED_DEVICE", raising=False)
    reduce = in_every_place(_core.reduce)
    for name, module in list(sys.modules.items()):
        if name.startswith("gpured._api.") and hasattr(module, "reduce"):
            monkeypatch.setattr(module, "reduce", reduce)
    yield label


@pytest.fixture
def gpu(device):
    """As `device`, for a test that means nothing on the CPU."""
    return device


@pytest.fixture
def on_the_cpu_and_quietly():
    with gr.use_device("cpu"), np.errstate(all="ignore"):
        yield


@pytest.fixture
def restart(simulator, monkeypatch):
    """restart() gives the GPU of a new process, which has only the disk cache."""

    def replace_runtime(**options):
        monkeypatch.setattr(cuda, "runtime", simulator.new_runtime(**options))

    with gr.use_device("cuda"):
        yield replace_runtime


@pytest.fixture
def schedule():
    """schedule(name=value, ...) overrides csrc/settings.h until the test ends."""
    with contextlib.ExitStack() as undo:
        yield lambda **settings: undo.enter_context(overridden(**settings))
