"""Seeded random expressions, bit for bit against NumPy. A failure prints its program."""

import contextlib

import numpy as np
import pytest
from checks import assert_same_bits
from numpy_model import canonical
from random_programs import Program

import gpured as gr
from gpured import oracle

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

# Away from the CPU, each program costs a few compiles.
PROGRAMS = {"cpu": 400, "sim": 3, "cuda": 24}


@contextlib.contextmanager
def explained(seed, steps, library=gr):
    """A program that is printed, with its seed, if building or checking it fails."""
    program = Program(seed, library)
    try:
        program.extend(steps)
        yield program
    except BaseException:
        print(f"# seed {seed}\n{program}")
        raise


def check(program, names, evaluate):
    __tracebackhide__ = True
    values = [program.lazy[name] for name in names]
    expected = [canonical(program.plain[name]) for name in names]
    assert [(v.shape, v.dtype) for v in values] == [(e.shape, e.dtype) for e in expected]
    assert_same_bits(evaluate(*values), tuple(expected) if len(names) > 1 else expected[0])


def check_together(seed, steps=7):
    with explained(seed, steps) as program:
        check(program, [program.values[-1], program.pick(program.values)], gr.evaluate)


def test_the_oracle():
    for seed in range(200):
        with explained(seed, 7, oracle) as program:
            check(program, program.values, oracle.evaluate)


def test_two_values_in_one_evaluation(device):
    for seed in range(PROGRAMS[device]):
        check_together(seed)


def test_every_step_in_one_evaluation():
    for seed in range(1000, 1060):
        with gr.use_device("cpu"), explained(seed, 12) as program:
            check(program, program.values, gr.evaluate)


@pytest.mark.parametrize("device", ["cpu", "cuda"], indirect=True)
def test_results_kept_on_the_device(device):
    for seed in range(2000, 2000 + PROGRAMS[device] // 4):
        with explained(seed, 5) as program:
            check(program, program.values[-1:], lambda value: np.asarray(gr.to_device(value)))


@pytest.mark.parametrize("device", ["cpu", "cuda"], indirect=True)
def test_reductions_into_out(device):
    for seed in range(3000, 3000 + PROGRAMS[device] // 4):
        with explained(seed, 5) as program:
            name, last = program.pick(["sum", "mean", "var"]), program.values[-1]
            axis, dtype = program.axes(program.plain[last].ndim), program.pick("efd")
            expected = np.empty(np.shape(oracle.count(program.plain[last], axis)), dtype)
            getattr(oracle, name)(program.plain[last], axis, out=expected)
            out = program.pick([np.array, gr.to_device])(np.zeros_like(expected))
            assert getattr(gr, name)(program.lazy[last], axis, out=out) is out
            assert_same_bits(np.asarray(out), expected)


@pytest.mark.parametrize("device", ["cpu", "cuda"], indirect=True)
@pytest.mark.parametrize(
    "settings",
    [
        {"force_fallback": 1},
        {"staging_bytes": 4096, "piece_length": 700, "piece_outputs": 50},
        {"task_elements": 64, "copy_bytes": 256, "lane_batches": 1, "vector_bits": 128},
    ],
    ids=["fallback", "small pieces", "small tasks"],
)
def test_no_schedule_changes_a_result(device, schedule, settings):
    schedule(**settings)
    for seed in range(min(PROGRAMS[device], 80)):
        check_together(seed)
