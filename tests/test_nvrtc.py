"""Real NVRTC compiles a covering set of kernels, which the simulated driver accepts but skips."""

import re

import every_traversal
import numpy as np
import pytest
from simulator import KERNELS

import gpured as gr
from gpured import _cuda


def call_every_state():
    single, double = np.ones(1 << 16, np.float32), np.arange(1.0, 10.0)
    gr.sum(np.ones((6, 7, 10, 12), np.int8), axis=(0, 2))
    gr.cumsum(single)
    gr.softmax(single)
    gr.argmax(single[:64].astype(np.float16))
    gr.average(single[:9], weights=single[:9])
    gr.logsumexp(double, b=double)
    gr.norm(double.astype(np.complex64), 1)
    gr.to_device(gr.to_device(single))
    gr.argmax(double, by=np.arange(9) % 2)
    with every_traversal.settings(force_fallback=1):
        gr.sum(double)
        gr.dot(double, double)
        gr.nanvar(double, where=double > 2)
        gr.cumsum(double)


def cached_sources(folder):
    """An entry starts with three 8-byte fields. The first is the length of the source next."""
    entries = (path.read_bytes() for path in folder.glob("*.kernel"))
    return b"".join(entry[24:][: int.from_bytes(entry[:8], "little")] for entry in entries).decode()


@pytest.mark.parametrize("architecture", [75, 90])
def test_every_kernel_and_state_compiles(simulator, monkeypatch, tmp_path, architecture):
    try:
        nvrtc = _cuda.find_nvrtc()
    except gr.CudaError as error:
        pytest.skip(str(error))
    monkeypatch.setattr(_cuda, "runtime", simulator.new_runtime(nvrtc, tmp_path))
    with simulator.changed(runs_kernels=0, architecture=architecture), gr.use_device("cuda"):
        call_every_state()

    sources = cached_sources(tmp_path)
    assert f"sm_{architecture}," in sources
    kernels = {path.name for path in KERNELS.rglob("*.cu")}
    assert set(re.findall(r"(\w+\.cu)\"", sources)) == kernels
    states = set(re.findall(r'X\((\w+), "', (KERNELS / "states" / "list.h").read_text()))
    assert set(re.findall(r"typedef gr_(\w+) gr_state", sources)) == states
