"""Inner reductions whose results are too large to store: loops, batches and computed labels."""

import numpy as np
import pytest
from checks import assert_same_bits, traced_peak, wide_range
from lazy_checks import lazily, normal, on_cpu, on_cpu_and_gpu
from numpy_model import canonical
from random_programs import Program

import gpured as gr
from gpured import _core, oracle
from gpured._compiler import budget, hoisting, planning

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


@pytest.fixture
def tight(monkeypatch):
    """Makes every inner result of more than a few elements count as large."""
    for name, value in {"_SHARE": 0, "_SPARE_BYTES": 200, "_ROW_BYTES": 200}.items():
        monkeypatch.setattr(budget, name, value)
    monkeypatch.setattr(planning, "_FEWEST_OWN_LABELS", 1)
    _core.forget_executables()
    yield
    _core.forget_executables()


def check(*values):
    """Gives the explanation, after a check of the results."""
    __tracebackhide__ = True
    assert_same_bits(gr.evaluate(*values), oracle.evaluate(*values))
    return gr.explain(*values)


def pairs(formula, x, y):
    return lazily(formula.replace("D", "(x[:, None] - y)"), x=x, y=y)


def hard(rows, width, dtype, seed):
    """Terms that cancel, tie, overflow or are not numbers."""
    rng = np.random.default_rng(seed)
    if np.dtype(dtype).kind != "f":
        return rng.integers(0, 2**64, (rows, width), np.uint64).astype(dtype)
    with np.errstate(over="ignore"):
        x = wide_range(rng, (rows, width), binades=np.finfo(dtype).maxexp // 2).astype(dtype)
    x[0], x[1] = 0, rng.integers(0, 4, width)
    if seed:
        x[2, 1], x[3, 2], x[4] = np.nan, np.inf, np.finfo(dtype).max
        x[5] = np.r_[1, np.finfo(dtype).eps / 2, np.finfo(dtype).tiny, np.zeros(width - 3)]
    return x


LOOPS = [
    "D.sum(-1)",
    "D.mean(-1)",
    "np.vecdot(D, y)",
    "np.linalg.norm(D, axis=-1)",
    "np.linalg.norm(D, 1, axis=-1)",
    "np.linalg.norm(D, np.inf, axis=-1)",
    "D.var(-1)",
    "D.std(-1, ddof=1)",
    "D.min(-1)",
    "D.argmax(-1)",
    "(D > 0).all(-1)",
    "np.count_nonzero(D > y[0], axis=-1)",
    "np.nansum(D, axis=-1)",
    "D.sum(-1, where=y > 0)",
]


@on_cpu
@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "i1", "i8"])
@pytest.mark.parametrize("formula", LOOPS)
def test_a_loop_gives_the_bits_of_its_own_pass(device, tight, formula, dtype):
    inner = pairs(formula, hard(6, 35, dtype, 1), hard(34, 35, dtype, 0))
    report = check(inner[::-1])
    assert report.passes == 1
    assert "loops over the 35 terms" in str(report)


@pytest.mark.parametrize("forced", [0, 1])
@pytest.mark.parametrize(
    ("formula", "dtype"),
    [("(D * y).sum(-1)", "f4"), ("np.linalg.norm(D, axis=-1)", "f8"), ("D.std(-1)", "f4")],
)
def test_an_uncertain_loop_is_redone_before_use(device, tight, schedule, formula, dtype, forced):
    schedule(force_fallback=forced)
    inner = pairs(formula, hard(9, 37, dtype, 1), hard(21, 37, dtype, 0))
    assert check(inner * 2).passes == 1


def test_one_uncertain_loop_in_a_later_band_is_redone(device, tight, schedule):
    schedule(piece_outputs=64)
    x, y = np.ones((9, 37)), np.ones((21, 37))
    x[7] = [2.0**200, 1, 2.0**-53, 2.0**-200, -(2.0**200), *[0] * 32]
    expected = np.full((9, 21), 37.0)
    expected[7] = 1 + 2.0**-52
    value = (gr.lazy(x)[:, None] * y).sum(-1) * 2
    assert "loops over the 37 terms" in str(gr.explain(value))
    assert_same_bits(gr.evaluate(value), 2 * expected)


@on_cpu_and_gpu
@pytest.mark.parametrize("width", [3, 70, 300])
@pytest.mark.parametrize(
    "formula",
    [
        "gr.logsumexp(D, axis=-1, lazy=True).max(1)",
        "np.linalg.norm(D, axis=-1).sum(0)",
        "np.linalg.norm(D, axis=-1).argmin()",
        "np.linalg.norm(D / np.linalg.norm(D, axis=-1, keepdims=True) - y, axis=-1).min(1)",
        "np.linalg.norm(np.roll(D, 2, -1) * gr.arange(y.shape[1]), axis=-1).mean(1)",
        "np.linalg.norm((D[..., None] * y[0, :3]).sum(-1), axis=-1).max(0)",
        "gr.sum(D[..., 0], where=np.linalg.norm(D, axis=-1) > 2, lazy=True)",
        "y[:, 0][abs(D).argmax(-1) % 17].sum(1)",
        "gr.max(D.var(-1), axis=1, by=np.arange(33) % 3, lazy=True)",
    ],
)
def test_loops_anywhere_in_a_formula(device, tight, formula, width):
    value = pairs(formula, normal(20, width), normal(33, width))
    if "logsumexp" in formula:  # The oracle's may differ by an ulp.
        assert_same_bits(gr.evaluate(value), gr.evaluate(value._operands[0]).max(1))
    else:
        check(value)


BATCHES = [
    "np.cumsum(D, -1).max((1, 2))",
    "np.cumsum(D, -1).sum((0, 1))",
    "np.cumsum(D, 1)[::-2].var()",
    "np.cumsum(D, -1).argmax()",
    "np.diff(np.cumsum(D, -1), axis=0).mean((1, 2))",
    "np.nanmean(D, axis=-1).min(0)",
    "np.nanstd(np.roll(D, 1, 0), axis=-1).min(1)",
    "np.nanmax(D, axis=-1) @ y",
    "np.nanmax(D.reshape(-1, 5), axis=-1).mean(where=gr.arange(23 * 11) % 3 > 0)",
    "np.take_along_axis(np.cumsum(D, -1), abs(D).argmax(-1)[..., None], -1).sum(1)",
    "gr.max(np.cumsum(D, -1), axis=1, lengths=np.arange(23)[:, None] % 9 + 1, lazy=True)",
    "gr.mean(np.cumsum(D, 1), axis=1, offsets=[0, 4, 11], lazy=True)",
    "gr.var(np.cumsum(D, -1), by=(D > 0) * 2, num_groups=3, lazy=True)",
    "gr.mean(np.cumsum(D, -1), axis=1, by=np.arange(11) % 3, lazy=True).max(0)",
    "np.quantile(D, [0.1, 0.5], axis=-1).min(-1)",
    "gr.top_k(D, 2, lazy=True).indices.sum((0, 1))",
    "np.cumprod(D, -1).mean((0, 1))",
    "(np.cumsum(D, -1) * (1 + 2j)).sum((1, 2))",
    "np.cumsum(gr.random((40, 9), 3), 1).mean(1).std(ddof=1)",
]


@on_cpu_and_gpu
@pytest.mark.parametrize("formula", BATCHES)
def test_batches_give_the_bits_of_the_whole(device, tight, formula):
    assert "batches" in str(check(pairs(formula, normal(23, 5), normal(11, 5))))


def test_batches_of_kept_and_reduced_axes_are_shared(device, tight):
    walks = np.cumsum(gr.lazy(normal(40, 35)), 1)
    assert str(check(walks.max(1), walks.sum(0))).count("cumsum(x0)\n") == 1


@on_cpu
def test_batches_are_replayed_with_new_arrays_and_scalars(device, tight):
    for seed, scale in (0, 2.5), (1, -7.0):
        x = gr.lazy(normal(30, 9, seed=seed))
        check(np.cumsum(x * scale, 1).max(1) - scale)


@on_cpu
def test_what_no_batch_can_serve_is_stored(device, tight):
    table = np.cumsum(gr.lazy(normal(30, 30)), 1)
    assert "no loop or batch" in str(check(np.cumsum(table, 0).max()))


@on_cpu
def test_a_bad_index_raises_from_within_a_large_reduction(device, tight):
    x, picks = gr.lazy(normal(20, 50)), np.arange(50)
    picks[44] = 50
    with pytest.raises(IndexError, match="out of bounds"):
        gr.evaluate((x[:, None] * x[:, picks]).sum(-1).max(1))
    check((x[:, None] * x[:, picks]).sum(-1, where=picks < 50).max(1))


@on_cpu
def test_a_long_formula_over_pairs_is_cut_in_batches(device):
    x = gr.lazy(normal(150, 2))
    d = x[:, None] - x
    report = check(sum(abs(d[..., k % 2] - k / 100) for k in range(200)).min(1))
    assert report.temporary_bytes < 150 * 150 * 8 / 3


@on_cpu
def test_random_programs_with_no_room(device, tight):
    for seed in range(300):
        program = Program(seed)
        program.extend(7)
        name = program.values[-1]
        try:
            assert_same_bits(gr.evaluate(program.lazy[name]), canonical(program.plain[name]))
        except BaseException:
            print(f"# seed {seed}\n{program}")
            raise


def test_temporaries_do_not_grow_with_the_paths():
    def needed(paths):
        payoff = np.exp(np.cumsum(gr.random((paths, 52), 0) - 0.5, 1)).mean(1)
        return gr.explain(payoff.mean(), payoff.std(), device="cpu").temporary_bytes

    assert max(map(needed, (10**6, 10**8, 10**11))) < 64 << 20


@on_cpu
def test_distances_in_many_dimensions_are_not_stored(device):
    x, y = normal(600, 40, dtype="f4"), normal(500, 40, dtype="f4")
    nearest = pairs("np.linalg.norm(D, axis=-1).argmin(1)", x, y)
    gr.evaluate(nearest[:1])
    found, peak = traced_peak(gr.evaluate, nearest)
    assert_same_bits(found[:9], oracle.argmin(oracle.norm(x[:9, None] - y, axis=-1), 1))
    assert peak < len(x) * len(y)


def binned(name, x, bins=5, **keywords):
    gap = abs(x[:, None] - x)
    labels = np.where(gap > 0.1, (gap * 5).astype(np.int16), -1)
    return getattr(gr, name)(gap, by=labels, num_groups=bins, lazy=True, **keywords)


@pytest.mark.parametrize("name", ["count", "sum"])
def test_labels_are_computed_in_the_pass(device, name):
    x = gr.lazy(np.random.default_rng(0).random(90))
    assert check(binned(name, x)).temporary_bytes <= x.size * 8


@on_cpu_and_gpu
@pytest.mark.parametrize("name", ["var", "norm", "argmin", "mean", "median"])
def test_any_reduction_takes_computed_labels(device, name):
    x = gr.lazy(np.random.default_rng(0).random(90))
    check(binned(name, x, where=x < 0.97))


@on_cpu
def test_a_computed_label_out_of_range_raises_unless_hidden(device):
    x = gr.lazy(np.r_[np.linspace(0, 0.5, 89), 0.95])
    with pytest.raises(ValueError, match=r"by\[0, 89\] is 4, .* \[0, 4\)"):
        gr.evaluate(binned("sum", x, 4))
    check(binned("sum", x, 4, where=abs(x[:, None] - x) < 0.8))


@on_cpu
def test_a_stray_in_a_batch_is_named_by_its_place_in_the_whole(device, tight):
    labels = np.zeros((30, 9), int)
    labels[22, 3] = 7
    with pytest.raises(ValueError, match=r"by\[22, 3\] is 7"):
        gr.sum(np.cumsum(gr.lazy(normal(30, 9)), 1), by=labels, num_groups=2)


@on_cpu
def test_labels_over_pairs_are_not_stored_to_count_the_groups(device):
    x = np.arange(700)
    labels = (gr.lazy(x)[:, None] + x) % 7
    gr.count(labels[:99], by=labels[:99])
    counts, peak = traced_peak(lambda: gr.count(labels, by=labels))
    assert_same_bits(counts, np.full(7, 70_000))
    assert peak < labels.size


def test_a_term_is_computed_along_its_own_axes(device, monkeypatch):
    monkeypatch.setattr(hoisting, "_LEAST_SAVING", {False: 1, True: 1})
    _core.forget_executables()
    x, y = gr.lazy(normal(40)), gr.lazy(normal(50))
    report = check((np.sqrt(abs(x))[:, None] * np.sqrt(y * y + 1)).sum(1))
    _core.forget_executables()
    assert str(report).count("in common") == 2


@on_cpu_and_gpu
def test_the_components_of_a_force_share_their_distance(device):
    x = gr.lazy(normal(150, 3))
    d = x[:, None] - x
    forces = (d / np.sqrt((d * d).sum(-1) + 1)[..., None]).sum(1)
    assert check(forces).passes == 1


def test_explain_counts_an_upload_apart_from_temporaries(gpu):
    x = normal(200, 300)
    report = gr.explain(np.roll(gr.lazy(x), 1, 0).sum(), device="cuda")
    assert (report.temporary_bytes, report.transferred_bytes) == (0, x.nbytes)


def test_a_selection_takes_a_short_sum(device):
    x = gr.lazy(normal(40, 5))
    check(np.median((x[:, None] * x).sum(-1), axis=1))
