"""What evaluation costs: compiles, launches and memory. The simulator counts them."""

import threading

import numpy as np
import pytest
from checks import assert_same_bits, traced_peak, wide_range
from lazy_checks import assert_gives, normal, on_cpu, on_simulator

import gpured as gr
from gpured import oracle
from gpured._runtime import cuda


def passes(simulator, *values):
    """How many reducing kernels an evaluation launches, after a check of its results."""
    before = simulator.variable("reducing_launches").value
    assert_same_bits(gr.evaluate(*values), oracle.evaluate(*values))
    return simulator.variable("reducing_launches").value - before


@on_simulator
def test_scalars_long_extents_and_indexes_are_not_compiled_in(
    device, simulator, monkeypatch, tmp_path
):
    monkeypatch.setattr(cuda, "runtime", simulator.new_runtime(cache=tmp_path))

    def compiles(length=300, scale=2.5, row=1, start=4, shift=3):
        picks = np.random.default_rng(length).integers(0, length // 3, length)
        plain = normal(5, length + start), normal(length // 3), picks
        terms, expected = (
            np.roll(x[row, start:], shift) * scale + table[i]
            for x, table, i in (map(gr.to_device, plain), plain)
        )
        before = simulator.compilations
        assert_same_bits(gr.sum(terms), oracle.sum(expected))
        return simulator.compilations - before

    assert compiles() == 1
    for scale in (0.0, 1.0, -1.0, 2, 1e10):
        assert not compiles(scale=scale)
    for row, start, shift in [(0, 0, 0), (-1, 1, -7), (3, 33, 1)]:
        assert not compiles(row=row, start=start, shift=shift)
    for length in (40, 256, 301, 399):
        assert not compiles(length)


@on_simulator
def test_a_formula_with_a_short_sum_is_one_kernel(device, simulator):
    x, centre = gr.to_device(normal(300, 100)), gr.to_device(normal(3))
    value = np.sqrt(((x[..., None] - centre) ** 2).sum(-1)).sum(1, where=x > 0)
    expected = oracle.evaluate(value)
    before = simulator.variable("launches").value
    assert_same_bits(gr.evaluate(value), expected)
    assert simulator.variable("launches").value - before == 1


@on_simulator
def test_a_stacked_axis_takes_one_pass(device, simulator):
    x = gr.to_device(normal(300, 100))
    stacked = np.stack([x, x * x, abs(x)], -1).sum(1)
    assert passes(simulator, stacked) == 1
    before = simulator.variable("launches").value
    gr.to_device(stacked)
    assert simulator.variable("launches").value - before == 2  # One merge serves all three.


@on_simulator
def test_sums_that_share_a_merge_are_each_redone_where_uncertain(device):
    values = normal(300, 100)
    values[5, :3], values[200, 1] = (2.0**60, 1, -(2.0**60)), np.inf
    x = gr.to_device(values)
    stacked = np.stack([np.minimum(abs(x), 2), x, 2 * x], -1).sum(1)
    assert_same_bits(gr.evaluate(stacked), oracle.evaluate(stacked))


@on_simulator
def test_the_passes_of_a_new_formula_compile_side_by_side(device, simulator, monkeypatch, tmp_path):
    monkeypatch.setattr(cuda, "runtime", simulator.new_runtime(cache=tmp_path))
    monkeypatch.setenv("GPURED_NUM_THREADS", "2")
    x, together = gr.to_device(normal(300, 100)), threading.Barrier(2, timeout=20)
    build = simulator.build

    def build_beside_another(*arguments):
        together.wait()
        return build(*arguments)

    monkeypatch.setattr(simulator, "images", {})
    monkeypatch.setattr(simulator, "build", build_beside_another)
    value, before = (x - (x * x).max(1, keepdims=True)).min(1), simulator.compilations
    assert_same_bits(gr.evaluate(value), oracle.evaluate(value))
    assert simulator.compilations - before == 2


@on_simulator
def test_sibling_reductions_take_one_pass(device, simulator):
    x = gr.to_device(normal(300, 100))
    assert passes(simulator, x.sum(1), (x * x).sum(1), abs(x).sum(1)) == 1


@on_simulator
def test_an_uncertain_output_costs_a_shared_pass_one_more_launch(device, simulator):
    x = normal(300, 100)
    x[7] = np.r_[1, 2.0**-53, 2.0**-200, np.zeros(97)]
    x = gr.to_device(x)
    assert passes(simulator, x.sum(1), x.max(1), x.argmin(1)) == 2


@on_simulator
def test_a_nested_reduction_is_computed_once(device, simulator):
    x = gr.to_device(normal(300, 100))
    total = x.sum(1, keepdims=True)
    assert passes(simulator, ((x - total) * (x + total) / total).sum(1), total) == 2


def nearest(points, centres):
    return gr.argmin(((gr.lazy(points)[:, None] - centres) ** 2).sum(-1), axis=1)


def check_nearest(found, points, centres):
    assert_same_bits(found[:50], ((points[:50, None] - centres) ** 2).sum(-1).argmin(1))


@on_cpu
def test_pairs_are_never_stored_on_the_host(device):
    points, centres = normal(3000, 3), normal(2000, 3)
    nearest(points[:50], centres)
    found, peak = traced_peak(nearest, points, centres)
    check_nearest(found, points, centres)
    assert peak < len(points) * len(centres) / 10


@on_simulator
def test_pairs_are_never_stored_on_the_device(device, simulator, schedule, monkeypatch):
    schedule(staging_bytes=1 << 16, state_bytes=1 << 16)
    monkeypatch.setattr(cuda, "runtime", simulator.new_runtime())
    points, centres = normal(1500, 3), normal(1000, 3)
    room = len(points) * len(centres)  # one byte a pair
    with simulator.changed(memory_limit=simulator.variable("device_bytes").value + room):
        check_nearest(nearest(points, centres), points, centres)


@pytest.mark.parametrize("device", ["cuda"], indirect=True)
def test_more_pairs_than_a_gpu_could_hold(device):
    points, centres = normal(250_000, 2, dtype=np.float32), normal(200_000, 2, dtype=np.float32)
    check_nearest(nearest(points, centres), points, centres)


def test_host_leaves_larger_than_the_staging_buffers(device, schedule):
    schedule(staging_bytes=4096, piece_length=700, piece_outputs=50)
    x, y, table = normal(3001, 3), normal(3, 3002).astype(">f8"), normal(2000)
    picks = np.random.default_rng(0).integers(-2000, 2000, 3001)

    def terms(wrap):
        return (wrap(x)[::-1] * wrap(y).T[1:] + wrap(table)[picks, None]) * wrap(x)[7]

    assert_gives(terms(gr.lazy).sum(0), oracle.sum(terms(np.asarray), 0))
    assert_gives(terms(gr.lazy), terms(np.asarray))


@pytest.mark.parametrize("forced", [0, 1])
def test_the_fallback_computes_the_formula_again(device, schedule, forced):
    schedule(force_fallback=forced)
    x = wide_range(np.random.default_rng(0), (3, 200), binades=600)
    x = np.concatenate([x, -x, np.tile([1, 2.0**-53, 2.0**-200], (3, 1))], 1)
    rows = np.array([2, 0, -2])

    def terms(wrap):
        return np.stack([wrap(x)[rows] * 2, abs(wrap(x))], -1)

    assert_gives(terms(gr.lazy).sum(1), oracle.sum(terms(np.asarray), 1))


@on_cpu
def test_a_tuple_of_formulas_gives_a_tuple(device):
    x = gr.lazy([1.5, 7.0, 4.0])
    top = gr.top_k(x, 2, lazy=True)
    for evaluate in gr.evaluate, oracle.evaluate:
        assert_same_bits(evaluate(top).indices, np.array([1, 2]))
        plain, (whole, rest), total = evaluate((1, 2), divmod(x, 2), x.sum())
        assert [each.tolist() for each in (plain, whole, rest)] == [[1, 2], [0, 3, 2], [1.5, 1, 0]]
        assert total == 12.5
    assert gr.explain(top) == gr.explain(*top)
