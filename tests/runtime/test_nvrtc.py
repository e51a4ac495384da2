"""Real NVRTC compiles a covering set of kernels, which the simulated driver accepts but skips."""

import re

import ml_dtypes
import numpy as np
import pytest
from every_kernel import call_every_state, call_the_other_traversals
from scipy import special
from simulator import KERNELS

import gpured as gr
from gpured import _core
from gpured._compiler.assembler import OPCODES
from gpured._runtime import cuda
from gpured._runtime.nvrtc import installed_nvrtcs
from gpured._runtime.settings import overridden


def call_every_operation():
    """One kernel for each type."""
    names = "negative absolute sign add subtract multiply minimum maximum less less_equal equal"
    numbers = f"{names} floor_divide remainder fmod power"
    floats = f"{numbers} floor ceil rint trunc isnan isfinite isinf copysign signbit divide sqrt "
    floats += " ".join(name for name, row in OPCODES.items() if row.ulps)
    integers = f"{numbers} invert bitwise_and bitwise_or bitwise_xor left_shift right_shift"
    for dtype, names in ("f4", floats), ("f8", floats), ("i8", integers), ("u8", integers):
        x, y = (gr.lazy(np.ones(40, dtype)) for _ in range(2))
        functions = [getattr(np, name, None) or getattr(special, name) for name in names.split()]
        gr.to_device(sum((f(*(x, y)[: getattr(f, "nin", 1)]) for f in functions), x))
    gr.to_device(gr.random(40, 0))


def call_every_total():
    for dtype in "f2", "f4", "f8", "i8":
        x = gr.lazy(np.ones((40, 3), dtype))
        gr.to_device(x.sum(1) + x.mean(1) + x @ np.ones(3, "f2"))


def cached_sources(folder):
    """An entry starts with three 8-byte fields. The first is the length of the source next."""
    entries = (path.read_bytes() for path in folder.glob("*.kernel"))
    return b"".join(entry[24:][: int.from_bytes(entry[:8], "little")] for entry in entries).decode()


@pytest.fixture
def compiled(simulator, monkeypatch, tmp_path):
    """compiled(architecture, *calls) gives the sources of the kernels that those needed."""
    nvrtc = next(installed_nvrtcs(), None)
    if nvrtc is None:
        pytest.skip("NVRTC was not found")
    monkeypatch.setattr(cuda, "runtime", simulator.new_runtime(nvrtc, tmp_path))

    def sources_of(architecture, *calls, target=None):
        with simulator.changed(runs_kernels=0, architecture=architecture), gr.use_device("cuda"):
            for call in calls:
                call()
        sources = cached_sources(tmp_path)
        assert f"sm_{target or architecture}," in sources
        return sources

    return sources_of


def test_every_kernel_and_state_compiles(compiled):
    sources = compiled(75, call_every_state, call_the_other_traversals)
    kernels = {path.name for path in KERNELS.rglob("*.cu")}
    assert set(re.findall(r"(\w+\.cu)\"", sources)) == kernels
    states = set(re.findall(r'X\((\w+), +"', (KERNELS / "states" / "list.h").read_text()))
    assert set(re.findall(r"typedef gr_(\w+) gr_state", sources)) == states
    for feature in "GR_EXPORTS 1", "GR_PAIRWISE 1", "gr_gather(", "gr_bracket_sum":
        assert feature in sources


def test_the_instructions_of_later_architectures_compile(compiled):
    """Only conversions of halves, and float32 extrema, differ from those for sm_75."""

    def call():
        for dtype in np.float16, ml_dtypes.bfloat16:
            x = gr.to_device(np.ones((64, 256), dtype))
            gr.softmax(x, axis=1)
            gr.max(x)

    assert "sm_75" not in compiled(90, call)


def test_a_gpu_newer_than_nvrtc_gets_the_nearest_minor_architecture(compiled):
    assert "sm_79" not in compiled(79, lambda: gr.sum(np.arange(3)), target=75)


def test_inner_loops_and_their_filter_compile(compiled):
    def call():
        x = gr.lazy(np.ones((300, 40), np.float32))
        gaps = x[:, None] - x
        gr.sum(gaps.std(-1), axis=1, where=np.linalg.norm(gaps, axis=-1) < 2)

    assert "GR_INNER_FALLBACK" not in compiled(75, call)
    with overridden(force_fallback=1):
        sources = compiled(75, call)
    assert "GR_INNER_FALLBACK" in sources
    assert "gr_filter_end" in sources


def test_every_total_compiles(compiled):
    sources = compiled(75, call_every_total)
    assert {"add", "add_product", "divide"} <= set(re.findall(r"gr_estimate_(\w+)", sources))


def test_every_operation_compiles(compiled):
    opcodes = [row[0] for row in _core.describe_programs()[0]]
    used = re.findall(r"gr_op_(\w+)", compiled(75, call_every_operation), re.IGNORECASE)
    assert set(used) == set(opcodes[opcodes.index("negative") :])
