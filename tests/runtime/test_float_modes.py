"""Another library's rounding mode or flush-to-zero changes no result, and is left as it was."""

import contextlib
import ctypes
import platform
import warnings
from fractions import Fraction

import children
import numpy as np
import pytest
from checks import assert_same_bits

import gpured as gr
from gpured import oracle

# For each machine: the control register's place in fenv_t, its bits that only record exceptions,
# and the bits of each mode.
MACHINES = {
    "x86_64": (7, 0x3F, [0x2000, 0x4000, 0x6000, 0x8040]),
    "aarch64": (0, 0, [0x800000, 0x400000, 0xC00000, 0x1000000]),
}
if platform.machine() not in MACHINES or platform.libc_ver()[0] != "glibc":
    pytest.skip("sets the modes through glibc's fenv_t", allow_module_level=True)
CONTROL, FLAGS, BITS = MACHINES[platform.machine()]
MODES = dict(zip(["downward", "upward", "toward zero", "flush to zero"], BITS, strict=True))
LIBM = ctypes.CDLL(None)


def environment():
    words = (ctypes.c_uint32 * 8)()
    LIBM.fegetenv(words)
    return words


@contextlib.contextmanager
def float_mode(bits):
    saved, changed = environment(), environment()
    changed[CONTROL] |= bits
    LIBM.fesetenv(changed)
    try:
        yield
        assert environment()[CONTROL] | FLAGS == changed[CONTROL] | FLAGS
    finally:
        LIBM.fesetenv(saved)


def accumulated(name, values):
    total = gr.Accumulator(name, axis=1)
    total.add(values[:, :100])
    total.add(values[:, 100:])
    return total.result()


X = np.random.default_rng(0).standard_normal((8, 300), np.float32)
TINY = X * np.float32(2.0**-140)
NUMBERS = (X[:4] + 1j * X[4:]).astype(np.complex64)
TINY_NUMBERS = TINY.view(np.complex64)
MASKED = np.ma.masked_less(TINY, 0)
MANY = np.broadcast_to(np.float32(1), 2**24 + 1)
CALLS = {
    "sum": lambda library: library.sum(X, axis=1),
    "subnormals": lambda library: library.sum(TINY, axis=1),
    "masked": lambda library: library.sum(MASKED, axis=1),
    "initial": lambda library: (
        library.sum(X[:, :0], axis=1, initial=0.1),
        library.sum(X[:, :0], axis=1, initial=-1e-40),
    ),
    "fill_value": lambda library: library.max(X[0], offsets=[0, 0], fill_value=0.1),
    "ddof": lambda library: library.var(X, axis=1, ddof=Fraction(1, 2)),
    "list": lambda library: library.sum([2**53 + 1, 0.0, 2**53 + 3, 5e-324]),
    "complex": lambda library: library.sum(NUMBERS, axis=1),
    "complex into wider": lambda library: library.sum(
        TINY_NUMBERS, axis=1, dtype=np.complex64, out=np.empty(8, np.complex128)
    ),
    "formula": lambda library: (
        library.sum(gr.lazy(X) * 0.1 + 1e-40, axis=1)
        if library is gr
        else library.sum(X * 0.1 + 1e-40, axis=1)
    ),
    "evaluate": lambda library: (
        gr.evaluate(gr.lazy(TINY) * 0.7 + 1e-40) if library is gr else TINY * 0.7 + 1e-40
    ),
    "accumulated": lambda library: tuple(
        accumulated(name, values) if library is gr else getattr(oracle, name)(values, axis=1)
        for name, values in [("var", X), ("mean", TINY), ("sum", TINY_NUMBERS)]
    ),
    "moduli": lambda library: library.norm(TINY_NUMBERS[0], 1),
    "cast into out": lambda library: (
        library.sum(np.array([2**24 + 1, 2**24 + 3]), axis=(), dtype=int, out=X[0, :2].copy()),
        library.sum(TINY, axis=1, out=np.empty(8, ">f8")),
    ),
}


# The conversions are the same on every device, and the simulator's kernels run on the CPU.
@pytest.mark.parametrize("device", ["cpu", "cuda"], indirect=True)
@pytest.mark.parametrize("name", CALLS)
def test_no_mode_changes_a_result(device, name):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        expected = CALLS[name](oracle)
    for bits in MODES.values():
        with float_mode(bits):
            result = CALLS[name](gr)
        assert_same_bits(result, expected)


@pytest.mark.parametrize("mode", MODES)
def test_no_mode_changes_a_conversion_outside_the_extension(mode):
    with float_mode(MODES[mode]):
        _, count = gr.average(MANY, returned=True, device="cpu")
        held = gr.to_device([2**53 + 1, 2**53 + 3, TINY[0, 0]], "cpu")
    assert_same_bits(count, np.float32(2**24))
    assert_same_bits(np.asarray(held), np.array([2.0**53, 2.0**53 + 4, TINY[0, 0]]))


@pytest.mark.parametrize("mode", MODES)
def test_no_mode_changes_an_accumulators_fill_value(mode):
    largest = gr.Accumulator("max", axis=1, device="cpu")
    largest.add(X[:1, :0])
    with float_mode(MODES[mode]):
        results = tuple(largest.result(fill_value=value) for value in (0.1, 0.7, 1e-40))
    assert_same_bits(results, tuple(np.float32([value]) for value in (0.1, 0.7, 1e-40)))


def test_threads_that_start_under_another_mode_do_not_keep_it():
    script = f"""
        import ctypes
        values, libm = np.full(1 << 20, 2.0**-1074), ctypes.CDLL(None)
        words = (ctypes.c_uint32 * 8)()
        libm.fegetenv(words)
        words[{CONTROL}] |= {MODES["toward zero"] | MODES["flush to zero"]}
        libm.fesetenv(words)
        assert gr.sum(values).view(np.int64) == values.size
    """
    children.run("cpu", script, GPURED_NUM_THREADS="4")
