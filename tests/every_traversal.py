"""Runs every kind of kernel over every traversal, and compares the bits with the CPU's.

It is small enough for compute-sanitizer (`make check-gpu`), and needs only NumPy.
"""

import itertools
import pickle
import warnings

import numpy as np
from every_kernel import call_every_state, call_the_other_traversals

import gpured as gr
from gpured._runtime.settings import overridden

ROWS = (3, 20000), 1  # split among blocks
WARP_ROWS = (70, 1028), 1
SHORT_ROWS = (301, 3), 1
COLUMNS = (70, 130), 0
LONG_COLUMNS = (5000, 4), 0
NESTED = (6, 7, 10, 12), (0, 2)
LAYOUTS = ROWS, WARP_ROWS, SHORT_ROWS, COLUMNS, LONG_COLUMNS


def sample(shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def compare(name, layouts, *, resident, **options):
    function = getattr(gr, name)
    for shape, axis in layouts:
        values = sample(shape)
        expected = function(values, axis=axis, device="cpu", **options)
        given = gr.to_device(values, "cuda") if resident else values
        actual = np.asarray(function(given, axis=axis, device="cuda", **options))
        assert actual.tobytes() == expected.tobytes(), f"{name} of {shape} along {axis}"


def resident_arrays():
    compare("sum", [*LAYOUTS, NESTED], resident=True)
    for name in "argmax", "cumsum", "softmax":
        compare(name, LAYOUTS, resident=True)
    compare("cumsum", [((2, 300_000), 1)], resident=True)  # over a group of tiles


def host_pieces():
    with overridden(staging_bytes=1 << 16):
        for name in "sum", "cumsum", "softmax":
            compare(name, [ROWS, LONG_COLUMNS], resident=False)


def weak_fp64():
    with overridden(weak_fp64=1):
        for name in "std", "logsumexp":
            compare(name, [ROWS], resident=True)


def forced_fallback():
    with overridden(force_fallback=1, staging_bytes=1 << 14):
        compare("sum", [((2, 5000), 1), COLUMNS], resident=False)
        compare("cumsum", [((2, 5000), 1)], resident=False)
        compare("logsumexp", [((2, 5000), 1)], resident=False, b=0.3)


def resident_softmax():
    for forced, (shape, axis) in itertools.product([0, 1], [ROWS, WARP_ROWS, COLUMNS]):
        values = sample(shape)
        out = gr.to_device(values, "cuda")
        with overridden(force_fallback=forced):
            gr.softmax(out, axis, out=out, device="cuda")
        assert np.asarray(out).tobytes() == gr.softmax(values, axis, device="cpu").tobytes(), shape


def held_softmax():
    for shape in (301, 10), (9, 1101), (33, 64), (9, 602):
        name = "log_softmax" if shape[1] % 2 else "softmax"
        values = sample(shape)
        values[1, 2] = np.nan
        out = gr.to_device(values, "cuda")
        getattr(gr, name)(gr.to_device(values, "cuda"), 1, out=out)
        expected = getattr(gr, name)(values, 1, device="cpu")
        assert np.asarray(out).tobytes() == expected.tobytes(), shape


def ragged_rows():
    with overridden(ragged_elements=1):
        for name in "sum", "softmax":
            compare(name, [((5, 1027), 1)], resident=True)


def groups():
    rng = np.random.default_rng(0)
    line, table = [((30000,), 0)], [((30000, 3), 0)]
    compare("sum", [WARP_ROWS], resident=True, lengths=rng.integers(0, 1029, 70))
    # Empty segments, short ones, and two long enough to be deferred.
    offsets = np.r_[5, np.sort(rng.integers(5, 3000, 400)), 9000, 29990]
    for name in "sum", "cumsum", "softmax":
        compare(name, line + table, resident=True, offsets=offsets)
    for count in 3, 5000:  # tallied in shared memory, and in global memory
        compare("sum", line, resident=True, by=rng.integers(-1, count, 30000))
    labels = rng.integers(-1, 5000, 30000)
    compare("sum", line, resident=True, by=labels, dtype=np.float64)  # in pairs of words
    spread = np.exp(8 * sample(30000).astype(np.float64))  # in outer digits, and in spills
    for cached in 1 << 20, 1:  # in one sweep, and in two
        with overridden(cached_table_bytes=cached, shared_bytes=48_000, weak_fp64=-1):
            totals = gr.sum(gr.to_device(spread, "cuda"), by=labels, device="cuda")
        assert totals.tobytes() == gr.sum(spread, by=labels, device="cpu").tobytes()
    keys, values = gr.Groups(labels), sample(30000).astype(np.float64)
    with overridden(shared_bytes=48_000, multiprocessors=3, task_elements=16):
        for name in "mean", "mean", "var", "var":  # the second of each goes by buckets
            result = getattr(gr, name)(gr.to_device(values, "cuda"), by=keys, device="cuda")
            assert result.tobytes() == getattr(gr, name)(values, by=keys, device="cpu").tobytes()
    compare("count_nonzero", line, resident=True, by=labels % 40)
    labels = np.r_[rng.integers(-1, 40, 10000), np.full(20000, 7)]
    for name in "argmax", "softmax":
        compare(name, line + table, resident=True, by=labels)
    with overridden(force_fallback=1):
        compare("sum", line, resident=True, by=labels)


def copies():
    values = sample((70, 130))
    copy = gr.to_device(gr.to_device(values.T, "cuda"))
    assert np.array_equal(np.asarray(copy), values.T)


def short_rows():
    with overridden(many_rows=1):
        compare("sum", [SHORT_ROWS, ((1030, 12), 1)], resident=True)
        compare("min", [((5, 1030), 0)], resident=True, where=sample((5, 1030)) > 0, initial=9)
        compare("logsumexp", [SHORT_ROWS], resident=True)


def compare_formulas(build, *arrays, resident=True, **options):
    """`build` takes the arrays as lazy values, and gives those to evaluate together."""
    with overridden(task_elements=1 << 10):
        expected = gr.evaluate(*build(*map(gr.lazy, arrays), **options), device="cpu")
    given = [gr.to_device(array, "cuda") if resident else gr.lazy(array) for array in arrays]
    actual = gr.evaluate(*build(*given, **options), device="cuda")
    assert [x.tobytes() for x in actual] == [x.tobytes() for x in expected], build.__name__


def joined_formulas():
    def siblings(x, axis):
        return x.sum(axis), (x * x).sum(axis), (x + 1).argmax(axis)

    def stacked(x, axis):
        return [np.stack([x, x * x, abs(x)], -1).sum(axis)]

    def nearest(points, centres):
        distances = abs(points[:, None] - centres)
        return distances.argmin(1), distances.min(1)

    def density(points, centres):
        return [gr.logsumexp(-abs(points[:, None] - centres), axis=1, lazy=True)]

    for shape, axis in ROWS, WARP_ROWS, COLUMNS:
        compare_formulas(siblings, sample(shape), axis=axis)
    compare_formulas(stacked, sample(WARP_ROWS[0]), axis=1)
    compare_formulas(nearest, sample((131,)), sample((67,)))
    for forced in 0, 1:
        with overridden(force_fallback=forced):
            compare_formulas(density, sample((131,)), sample((67,)))


def tiled_formulas():
    def searched(points, centres):
        return [abs(points[:, None] - centres).sum(-1).argmin(1)]

    def multiplied(a, b):
        return [a.T @ b]

    centres = sample((70, 20))
    centres[1:3] = centres[0]  # ties, which the whole block settles
    compare_formulas(searched, sample((131, 20)), centres)
    compare_formulas(multiplied, sample((100, 20)), sample((100, 35)))
    variables = sample((19, 70))
    assert np.array_equal(gr.cov(gr.to_device(variables, "cuda")), gr.cov(variables, device="cpu"))
    rows = sample((64, 2050))
    with overridden(many_rows=1):
        resident = gr.to_device(rows, "cuda")
        scaled = gr.to_device(resident / resident.max(1, keepdims=True))
    assert np.array_equal(np.asarray(scaled), rows / rows.max(1, keepdims=True))


def paired_formulas():
    def windowed(image, weights):
        return [(gr.sliding_window_view(image, weights.shape) * np.exp(weights)).sum((2, 3))]

    def pooled(x, y):
        gaps = abs(x[:, None] - y)
        return [gaps.sum(), gaps.max(), gr.sum(gaps, by=gaps.astype(int), num_groups=20)]

    compare_formulas(windowed, sample((22, 19)), sample((7, 5)))
    with overridden(many_rows=8):
        compare_formulas(pooled, sample((531,)), sample((67,)))


def indexed_formulas():
    rng = np.random.default_rng(0)
    arrays = sample((9000,)), sample((50,)), rng.integers(-60, 60, 9000)
    groupings = {"offsets": [5, 5, 40, 8990]}, {"by": rng.integers(-1, 5, 9000)}

    def gathered(x, table, index):
        """The mask hides every index that is out of range."""
        terms, shown = np.exp(x) * table[index], abs(index) < 50
        return [gr.sum(terms, where=shown, **grouping) for grouping in ({}, *groupings)]

    def streamed(x, table, index):
        return [(x[1:] * x[:-1] + table[index[1:] // 2]).sum(), x[::-1] - x]

    compare_formulas(gathered, *arrays)
    with overridden(staging_bytes=1 << 14):
        compare_formulas(streamed, *arrays, resident=False)


def exported_states():
    def stored(op, values, axis, device):
        total = gr.Accumulator(op, axis=axis)
        with gr.use_device(device):
            total.add(gr.to_device(values))
        return pickle.dumps(total)

    cases = [("var", 0, ROWS), ("sum", 0, SHORT_ROWS), ("sum", 1, COLUMNS), ("skew", 0, COLUMNS)]
    for op, forced, (shape, axis) in cases:
        values = sample(shape)
        with overridden(force_fallback=forced):
            assert stored(op, values, axis, "cuda") == stored(op, values, axis, "cpu"), shape


def selections():
    compare("median", [*LAYOUTS, NESTED], resident=True)
    offsets = [5, 6, 40, 300, 29990]
    compare("median", [((30000,), 0)], resident=True, offsets=offsets)
    with overridden(staging_bytes=1 << 16):
        compare("median", [ROWS], resident=False)
    with overridden(bracketed_length=1, sampled_keys=2000):
        compare("quantile", [((40000,), 0)], resident=True, q=[0, 0.3, 0.31, 0.9])
        ties = np.round(sample(150_001).astype(np.float64), 1)  # which threads file many times
        with overridden(multiprocessors=1):
            found = gr.quantile(gr.to_device(ties, "cuda"), [0.4, 0.5], device="cuda")
        assert np.array_equal(found, gr.quantile(ties, [0.4, 0.5], device="cpu"))
    for shape, axis in *LAYOUTS, ((100_000,), 0):
        values = np.round(sample(shape), 1)  # with ties
        expected = gr.top_k(values, 3, axis=axis, device="cpu").indices
        actual = gr.top_k(gr.to_device(values, "cuda"), 3, axis=axis, device="cuda").indices
        assert np.array_equal(actual, expected), f"top_k of {shape} along {axis}"


def windows():
    for name in "move_mean", "move_max", "move_median":
        compare(name, [((3, 700), 1), COLUMNS], resident=True, window=20)
        compare(name, [((3, 700), 1), ((700, 3), 0)], resident=True, window=300)
    with overridden(force_fallback=1):
        compare("move_mean", [((3, 700), 1)], resident=True, window=20)
        compare("move_mean", [((2, 5000), 1)], resident=True, window=4200)


STAGES = (
    resident_arrays,
    host_pieces,
    weak_fp64,
    forced_fallback,
    resident_softmax,
    held_softmax,
    ragged_rows,
    groups,
    copies,
    short_rows,
    joined_formulas,
    tiled_formulas,
    paired_formulas,
    indexed_formulas,
    exported_states,
    selections,
    windows,
)

if __name__ == "__main__":
    for stage in STAGES:
        stage()
        print(f"{stage.__name__}: ok", flush=True)
    warnings.simplefilter("ignore", RuntimeWarning)  # of empty groups and constant data
    with gr.use_device("cuda"):
        call_every_state()
        call_the_other_traversals()
    print("every kernel: ok")
