"""The GPU's ways of reading narrow types, unaligned rows and transposes, and of holding rows.

Each case costs the simulator a compilation, so it takes only those marked for it.
"""

import warnings

import numpy as np
import pytest
from checks import INF, NAN, assert_same_bits, odd_nan, resident_view, wide_range
from ml_dtypes import bfloat16

import gpured as gr
from gpured import oracle

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def cases(names, simulated, others):
    rows = [("sim", *case) for case in simulated]
    rows += [("cuda", *case) for case in (*simulated, *others)]
    return pytest.mark.parametrize(f"device {names}".split(), rows, indirect=["device"])


def sample(dtype, shape):
    rng = np.random.default_rng(shape)
    if np.dtype(dtype).kind == "b":
        return rng.random(shape) < 0.5
    if np.dtype(dtype).kind not in "iu":
        return (3 * rng.standard_normal(shape)).astype(dtype)
    limits = np.iinfo(dtype)
    return rng.integers(limits.min, limits.max, shape, dtype, endpoint=True)


def assert_right(name, view, **options):
    resident = {
        key: resident_view(value) if isinstance(value, np.ndarray) else value
        for key, value in options.items()
    }
    actual = getattr(gr, name)(resident_view(view), **resident)
    if name == "logsumexp":
        assert_same_bits(actual, gr.logsumexp(view, device="cpu", **options))
    else:
        assert_same_bits(actual, getattr(oracle, name)(view, **options))


DTYPES = {
    "sum": ["i1", "u2", "f2", bfloat16],
    "mean": ["u1", "i4", "f8"],
    "var": ["i2", bfloat16, "f4"],
    "norm": ["i1", "f4"],
    "min": ["u1", "f2"],
    "argmax": ["?", "u2", bfloat16],
    "count_nonzero": ["?"],
}


@cases(
    "name dtype",
    [("std", "u2"), ("argmin", "i1"), ("norm", "f2")],
    [(name, dtype) for name, dtypes in DTYPES.items() for dtype in dtypes],
)
def test_rows_at_every_alignment(device, schedule, name, dtype):
    schedule(ragged_elements=1, multiprocessors=1)
    assert_right(name, sample(dtype, (17, 1201))[:, 1:-1], axis=1)
    assert_right(name, sample(dtype, (40_003,))[3:-1], axis=0)


@cases(
    "name dtype", [], [("sum", "i1"), ("mean", "u4"), ("var", "i2"), ("std", "u1"), ("max", "u2")]
)
def test_integers_at_their_limits(device, name, dtype):
    values = sample(dtype, (20_000, 4))
    values[:, 0], values[:, 1] = values.min(), values.max()
    assert_right(name, values, axis=0)
    assert_right(name, values, axis=1)
    assert_right(name, values.T.copy(), axis=1)


@cases("name dtype", [("mean", "i2")], [("sum", "f2"), ("var", "u1"), ("logsumexp", "f4")])
def test_unaligned_rows_with_hidden_elements(device, schedule, name, dtype):
    schedule(ragged_elements=1)
    values, shown = sample(dtype, (5, 701)), sample("?", (5, 701))
    assert_right(name, values, axis=1, where=shown)
    if device == "cuda":
        assert_right(name, values[:, 1:], axis=1, where=shown[:, :-1])
        assert_right(name, values, axis=1, where=np.array([[True], [True], [False]] * 2)[:5])
        assert_right(name, values, axis=1, lengths=np.array([0, 1, 9, 700, 701]))


@cases("name dtype", [("argmax", "f4")], [("argmin", "f2"), ("nanargmax", "f8"), ("argmin", "u1")])
def test_the_first_extremum_of_a_transpose_is_first_in_its_own_order(device, schedule, name, dtype):
    values = np.clip(sample("f4", (65, 131)), -5, 5).astype(dtype, casting="unsafe")
    assert_right(name, values.T)
    assert_right(name, np.zeros_like(values).T)
    if dtype != "u1":
        values[3, 90] = values[40, 7] = odd_nan(dtype)
    assert_right(name, values.T)
    schedule(piece_length=1000)
    assert_right(name, values.T)
    if device == "cuda":
        assert_right(name, sample(dtype, (9, 8, 32)).transpose(2, 0, 1)[::-1])


@cases(
    "name dtype width",
    [("std", "f4", 3)],
    [
        (name, dtype, width)
        for name in ("norm", "nanvar")
        for dtype, width in [("f4", 2), ("f4", 13), ("f4", 40), ("f2", 4), (bfloat16, 2)]
    ],
)
def test_rows_that_plain_doubles_cannot_round(device, name, dtype, width):
    rng, shape = np.random.default_rng(width), (300, width)
    ties = rng.integers(0, 5000, shape)
    offset = 4000 + rng.standard_normal(shape)
    odd = rng.choice([0, 0, 1, 1, NAN, INF, -INF, 6e4], shape)
    parts = [part.astype(dtype) for part in (ties, offset, odd, wide_range(rng, shape, dtype))]
    options = {} if name == "norm" else {"ddof": width % 2}
    assert_right(name, np.concatenate(parts), axis=1, **options)


def test_a_tiled_product_of_unaligned_rows(gpu, schedule):
    schedule(ragged_elements=1)
    rows = sample("f4", (20, 136))
    x, y = rows[:, None, 1:-2], rows[::-1, 1:-2]
    assert_same_bits(gr.vecdot(resident_view(x), resident_view(y)), oracle.vecdot(x, y))


@cases("dtype length", [("f4", 70_002)], [("f2", 70_004), ("f2", 70_006), ("f4", 70_001)])
def test_lengths_that_only_short_packets_divide(device, dtype, length):
    values = sample(dtype, (length,))
    x = gr.to_device(values)
    assert_same_bits(np.asarray(gr.cumsum(x, out=x.copy())), oracle.cumsum(values))
    assert_same_bits(np.asarray(gr.to_device(x * 3)), values * 3)
    assert_same_bits(gr.evaluate(x.mean(), x.std()), (oracle.mean(values), oracle.std(values)))


def awkward_logits(dtype, width):
    values = sample(dtype, (19, width))
    values[1] = 2
    values[2] = -INF
    values[3, -1], values[4, 0] = odd_nan(dtype), INF
    values[5, ::2], values[6, 1:] = -INF, -INF
    values[7] *= 60
    values[8, 0], values[8, -1] = 6e4, -6e4
    values[9, :2] = 20
    if dtype != "f2":
        values[10] += 2**19
        values[11, 0] = 2**19
    return values


def assert_softmax_as_on_the_cpu(name, view, axis, **options):
    def outcome(values, **more):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            result = np.asarray(getattr(gr, name)(values, axis, **options, **more))
        return result, {str(warning.message) for warning in caught}

    actual, complaints = outcome(resident_view(view), out=resident_view(np.ones_like(view)))
    expected, expected_complaints = outcome(view, device="cpu")
    assert_same_bits(actual, expected)
    assert complaints == expected_complaints


@cases(
    "name dtype width",
    [
        ("softmax", "f4", 21),
        ("log_softmax", "f2", 1104),
        ("softmax", "f2", 801),
        ("softmax", "f4", 602),
    ],
    [
        (name, dtype, width)
        for name in ("softmax", "log_softmax")
        for dtype, widths in [
            ("f4", [2, 12, 255, 711, 914, 1001, 16_384, 30_001]),
            ("f2", [7, 3012, 4095, 50_257]),
            (bfloat16, [128, 333, 5094]),
            ("f8", [1001]),
        ]
        for width in widths
    ],
)
def test_softmax_of_rows(device, schedule, name, dtype, width):
    schedule(ragged_elements=1)
    assert_softmax_as_on_the_cpu(name, awkward_logits(dtype, width), 1)


@cases("name", [], [("softmax",), ("log_softmax",)])
def test_softmax_of_other_short_slices(device, name):
    values = awkward_logits("f4", 30)
    assert_softmax_as_on_the_cpu(name, values.T.copy(), 0)
    assert_softmax_as_on_the_cpu(name, values[:, ::2], 1)
    assert_softmax_as_on_the_cpu(name, values.reshape(19, 5, 6)[:, :, :4], (1, 2))
    assert_softmax_as_on_the_cpu(name, values, 1, where=sample("?", values.shape))
    assert_softmax_as_on_the_cpu(name, values, 1, lengths=np.arange(19))
    scaled = getattr(gr, name)(gr.to_device(values) * 0.5, 1, lazy=True)
    assert_same_bits(
        np.asarray(gr.to_device(scaled)), getattr(gr, name)(values / 2, 1, device="cpu")
    )


@cases("width scale", [(21, 1)], [(w, s) for w in (2, 3, 10, 12, 32) for s in (0.01, 1, 8, 60)])
def test_softmax_of_short_rows_whose_sums_tie(device, width, scale):
    """Most elements are hidden in most rows, so many sums have few bits."""
    values = scale * sample("f4", (3000, width))
    values[:, 2:][np.random.default_rng(0).random((3000, width - 2)) < 0.9] = -INF
    values[::7, 0] = 0
    assert_softmax_as_on_the_cpu("softmax", values, 1)


@pytest.mark.parametrize("device", ["sim"], indirect=True)
def test_a_softmax_whose_sums_tie_is_one_kernel(device, simulator):
    values = np.random.default_rng(0).random((1000, 21), np.float32) / 8 + np.float32(0.125)
    values[:, 2:] = -INF
    x, launches = gr.to_device(values), simulator.variable("launches")
    out, before = gr.to_device(values), launches.value
    gr.softmax(x, 1, out=out)
    assert launches.value - before == 1
    assert_same_bits(np.asarray(out), gr.softmax(values, 1, device="cpu"))


@cases("dtype", [], [("f2",), (bfloat16,)])
def test_every_half_is_read_and_written_exactly(device, dtype):
    halves = np.arange(1 << 16, dtype=np.uint16).view(dtype)
    singles = np.where(np.isnan(halves), np.float32(NAN), halves.astype("f4"))
    assert_same_bits(np.asarray(gr.to_device(gr.to_device(halves).astype("f4"))), singles)
    assert_same_bits(
        np.asarray(gr.to_device(gr.to_device(singles).astype(dtype))), singles.astype(dtype)
    )
