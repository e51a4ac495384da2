"""A grouped call that has run out of memory goes on in slabs, with the outcome of the whole."""

import numpy as np
import pytest
from checks import NAN, wide_range
from outcomes import assert_same_outcome, outcome_of

import gpured as gr
from gpured import _core, _dispatch, _slabs, oracle

RNG = np.random.default_rng(1)
X, Y = wide_range(RNG, (2, 11, 3, 2), binades=90)
TIES = RNG.integers(0, 4, X.shape).astype(np.float32)
GAPS = np.where(RNG.random(X.shape) < 0.3, NAN, X)
SHOWN = RNG.random((11, 1, 2)) < 0.7
GROUPINGS = {
    "labels": {"axis": 0, "by": np.array([2, 0, -1, 1, 1, 0, 2, 0, 2, 2, 1], np.int8)},
    "an empty label": {"axis": -3, "by": np.arange(11) % 2, "num_groups": 3},
    "segments": {"axis": 0, "offsets": [1, 5, 6, 10]},
    "an empty segment": {"axis": 0, "offsets": np.array([0, 4, 4, 11], np.uint8)},
    "flat labels": {"by": RNG.integers(-1, 3, X.shape)},
    "flat segments": {"offsets": [3, 20, 21, 60]},
}
NAMES = ["sum", "mean", "var", "std", "min", "max", "argmin", "argmax"]
NAMES += [f"nan{name}" for name in NAMES]
NAMES += ["any", "all", "count", "count_nonzero", "average", "logsumexp"]
CALLS = {
    **{name: (name, GAPS if "nan" in name else TIES if "arg" in name else X, {}) for name in NAMES},
    "initial": ("sum", X, {"dtype": np.float32, "initial": 0.1}),
    "wrapping": ("sum", TIES.astype(np.int8), {"dtype": np.int8, "initial": 100}),
    "where": ("argmin", TIES, {"where": SHOWN, "fill_value": -1}),
    "ddof": ("var", X.astype(">f8"), {"ddof": 2}),
    "weights": ("average", X, {"weights": Y, "returned": True}),
    "b": ("logsumexp", TIES, {"b": Y[0, :, :1], "return_sign": True}),
    "complex": ("mean", X + 1j * Y, {}),
    "norm": ("norm", X + 1j * Y, {}),
    "masked": ("var", np.ma.MaskedArray(X, TIES > 1), {"ddof": 1}),
}


@pytest.fixture
def slabs(monkeypatch):
    """After slabs(), a grouped call fails if x has over 12 elements. Gives the sizes that ran."""
    sizes, state_of = [], _slabs.state_of

    def refuse(*args):
        raise MemoryError(f"cannot allocate 1 MiB of device memory. {_core.GROUPS_ADVICE}")

    def limited(call):
        if call.x.size > 12:
            refuse()
        sizes.append(call.x.size)
        return state_of(call)

    def shrink():
        monkeypatch.setattr(_dispatch, "_reduce_whole", refuse)
        monkeypatch.setattr(_slabs, "state_of", limited)
        return sizes

    return shrink


@pytest.mark.parametrize("device", ["cpu", "cuda"], indirect=True)
@pytest.mark.parametrize("case", CALLS)
def test_slabs_give_the_outcome_of_the_whole(device, slabs, case):
    name, x, keywords = CALLS[case]
    function = getattr(gr, name)
    expected = [outcome_of(function, x, **keywords, **groups) for groups in GROUPINGS.values()]
    sizes = slabs()
    for groups, whole in zip(GROUPINGS.values(), expected, strict=True):
        assert_same_outcome(outcome_of(function, x, **keywords, **groups), whole)
    assert len(sizes) > 2 * len(GROUPINGS)


def test_slabs_of_broadcast_and_resident_operands(device, slabs):
    labels, y = GROUPINGS["labels"]["by"], Y[:, :1, 0]
    expected = outcome_of(oracle.vecdot, X, y, axis=0, by=labels)
    resident = gr.to_device(y), gr.to_device(labels)
    sizes = slabs()
    actual = outcome_of(gr.vecdot, X, resident[0], axis=0, by=resident[1])
    assert_same_outcome(actual, expected)
    assert sum(sizes) == X.size
