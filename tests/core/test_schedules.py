"""No edge of a warp, block, tile, task or piece, and no fallback, changes a result."""

import numpy as np
import pytest
from checks import assert_same_bits, assert_within_ulps, wide_range

import gpured as gr
from gpured import oracle
from gpured._arrays.views import strided_view

EXACT = ["sum", "var", "argmax", "cumsum"]
FAMILIES = [*EXACT, "logsumexp", "softmax"]
EDGES = [4, 16, 32, 128, 256, 512, 1024, 4096, 16384]
SIZES = [1, 2, *(edge + offset for edge in EDGES for offset in (-1, 0, 1, 4))]

# Limits so small that little arrays cross every kind of boundary.
SCHEDULES = {
    "default": {},
    "T4": {"multiprocessors": 40, "shared_bytes": 64 << 10},
    "small pieces": {"staging_bytes": 4096, "piece_length": 700, "piece_outputs": 50},
    "small tasks": {"task_elements": 64, "copy_bytes": 256, "lane_batches": 1},
    "little scratch": {"state_bytes": 4096, "staging_bytes": 1 << 14, "shared_bytes": 16 << 10},
    "portable": {"vector_bits": 128},
}
SHAPES = [
    ((9001,), 0),
    ((3, 4100), 1),
    ((700, 16), 1),
    ((301, 3), 1),
    ((2100, 4), 0),
    ((70, 130), 0),
    ((3, 600, 5), 1),
]


def check(name, values, given=None, **options):
    """Compares with the oracle or, for the exponentials, also with the CPU on a plain copy."""
    actual = getattr(gr, name)(values if given is None else given, **options)
    with np.errstate(all="ignore"):
        expected = getattr(oracle, name)(values, **options)
    if name not in ("logsumexp", "softmax"):
        assert_same_bits(actual, expected)
        return
    if name == "softmax":
        assert_within_ulps(actual, expected, 4)
    else:
        assert_within_ulps(actual, expected, 3, scale=values.max(axis=options.get("axis")))
    assert_same_bits(actual, getattr(gr, name)(values.copy(), **options, device="cpu"))


def sample(shape, dtype=np.float64):
    """Rounded normal values tie often, and a small addend to a few of them defeats plain sums."""
    rng = np.random.default_rng(shape)
    fine = rng.standard_normal(shape) * 1e-9 * (rng.random(shape) < 0.1)
    return (np.round(rng.standard_normal(shape), 1) + fine).astype(dtype)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", FAMILIES)
def test_sizes_around_every_edge(device, name, dtype):
    for size in SIZES:
        check(name, sample((size,), dtype))
    for size in SIZES[:-12]:
        check(name, sample((35, size), dtype), axis=1)
        check(name, sample((size, 35), dtype), axis=0)
        check(name, sample((35, size), dtype), axis=0)


@pytest.mark.parametrize("limits", SCHEDULES)
@pytest.mark.parametrize("name", FAMILIES)
def test_every_traversal_under_every_schedule(device, schedule, monkeypatch, name, limits):
    monkeypatch.setenv("GPURED_NUM_THREADS", "3")
    schedule(**SCHEDULES[limits])
    for shape, axis in SHAPES:
        values = sample(shape)
        check(name, values, axis=axis)
        check(name, values, gr.to_device(values), axis=axis)


@pytest.mark.parametrize("limits", SCHEDULES)
@pytest.mark.parametrize("name", ["mean", "norm", "std", "cumsum"])
def test_the_exact_states_alone_give_every_result(device, schedule, monkeypatch, name, limits):
    monkeypatch.setenv("GPURED_NUM_THREADS", "3")
    schedule(force_fallback=1, **SCHEDULES[limits])
    for shape, axis in SHAPES:
        check(name, wide_range(np.random.default_rng(1), shape, binades=300), axis=axis)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.int64])
def test_the_exact_states_take_every_type(device, schedule, dtype):
    schedule(force_fallback=1)
    rng = np.random.default_rng(2)
    x, weights = (rng.uniform(1, 9, (2, 40, 33)) * (1e18 if dtype == np.int64 else 1)).astype(dtype)
    check("mean", x, axis=1)
    check("var", x, axis=1, ddof=0.25)
    check("average", x, axis=1, weights=weights)


@pytest.mark.parametrize("limits", ["default", "small pieces"])
@pytest.mark.parametrize("axis", [0, 1])
def test_a_few_uncertain_outputs_among_certain_ones(device, schedule, axis, limits):
    schedule(**SCHEDULES[limits])
    values = sample((200, 900))
    values[[0, 57, 199], 1:] = 0
    values[[0, 57, 199], :5] = 1e300, 1.0, 1e-300, -1e300, -1.0
    values = np.ascontiguousarray(values.T) if axis == 0 else values
    check("sum", values, axis=axis)
    check("cumsum", values, axis=axis)


@pytest.mark.parametrize("limits", ["default", "small pieces"])
@pytest.mark.parametrize("name", ["sum", "logsumexp"])
def test_axes_that_cannot_be_fused(device, schedule, name, limits):
    schedule(**SCHEDULES[limits])
    values = sample((6, 7, 10, 12))
    for view in values[::-1, :, 1:, :8], values.transpose(2, 0, 3, 1)[::2]:
        for axis in None, (0, 2), (1, 3), (0, 2, 3), ():
            check(name, view, axis=axis)


@pytest.mark.parametrize("name", ["argmax", "cumsum"])
def test_positions_keep_c_order_in_any_layout(device, schedule, name):
    schedule(**SCHEDULES["small pieces"])
    values = np.round(sample((12, 30, 7)))
    for view in values.T, values[::-1, ::-1], values.transpose(1, 0, 2)[:, :, :4]:
        check(name, view)


def test_more_axes_than_a_piece_has(device):
    values = sample((2,) * 13)
    check("sum", values, gr.to_device(values), axis=tuple(range(0, 13, 2)))


def test_a_device_array_takes_results_in_place(device, schedule):
    schedule(**SCHEDULES["small pieces"])
    values = sample((130, 90))
    array, totals = gr.to_device(values), gr.to_device(np.zeros(130, np.float32))
    assert gr.sum(array, axis=1, out=totals) is totals
    assert_same_bits(np.asarray(totals), oracle.sum(values, axis=1, out=np.empty(130, np.float32)))
    gr.cumsum(array, axis=0, out=array)
    assert_same_bits(np.asarray(array), oracle.cumsum(values, axis=0))


@pytest.mark.huge
def test_positions_beyond_32_bits(device):
    column = np.zeros(2**16 + 3, np.float32)
    column[-2:] = 0.75
    values = np.broadcast_to(column[:, None], (len(column), 2**16))
    assert_same_bits(gr.argmax(values), np.intp((2**16 + 1) * 2**16))
    assert_same_bits(gr.sum(values), np.float32(1.5 * 2**16))


@pytest.mark.huge
@pytest.mark.parametrize("device", ["cuda"], indirect=True)
def test_a_resident_array_beyond_32_bits(device):
    values = np.ones(2**32 + 5, np.uint8)
    values[-3] = 7
    array = gr.to_device(values)
    assert_same_bits(gr.sum(array), np.uint64(2**32 + 11))
    assert_same_bits(gr.argmax(array), np.intp(2**32 + 2))


@pytest.mark.parametrize("name", ["sum", "mean", "count", "argmax"])
def test_more_groups_than_one_table_holds(device, schedule, name):
    schedule(state_bytes=4096)
    values = sample((5000,))
    check(name, values, by=np.random.default_rng(3).permutation(5000) % 700)


@pytest.mark.huge
@pytest.mark.parametrize("device", ["cuda"], indirect=True)
def test_groups_along_the_longest_axis_allowed(device):
    size = 2**31 - 1
    values = np.ones(size, np.uint8)
    values[-2] = 9
    array, offsets = gr.to_device(values), [0, 3, size - 1, size]
    assert_same_bits(gr.sum(array, offsets=offsets), np.uint64([3, size + 4, 1]))
    assert_same_bits(gr.argmax(array, offsets=offsets), np.intp([0, size - 2, size - 1]))
    # As its own labels, the array has one group of ones and one of a nine.
    assert_same_bits(gr.sum(array, by=array)[[1, 9]], np.uint64([size - 1, 9]))
    assert_same_bits(gr.argmax(array, by=array, fill_value=-1)[[1, 9]], np.intp([0, size - 2]))


@pytest.mark.huge
def test_a_reduced_axis_with_a_stride_beyond_31_bits(device, schedule):
    schedule(many_rows=1)
    memory, width = np.zeros(2**30 + 2048, np.float32), 40
    for start in 0, 2**29, 2**30:
        memory[start : start + 2048] = np.random.default_rng(start).normal(size=2048)
    held = gr.to_device(memory) if device == "cuda" else memory
    for offset, stride in (
        (0, 2**31),
        (4, 2**31 + 2052),
        (2**32, -(2**31)),
        (2**32 + 8, -(2**31) - 4),
    ):
        values = np.ndarray((3, width), np.float32, memory, offset, (stride, 4))
        given = strided_view(held, offset, values.shape, values.strides)
        for name in EXACT:
            check(name, values, given, axis=0)
        check("sum", values, given)
        check("sum", values, axis=0)
        assert_same_bits(gr.sum(gr.lazy(given) * 2, axis=0), oracle.sum(values * 2, axis=0))
