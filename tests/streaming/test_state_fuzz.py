"""Seeded damage to stored states, resealed so that it reaches the parser. Best run under ASan."""

import contextlib
import os
import pickletools
import random
import struct
import warnings
import zlib

import numpy as np
import pytest
from stored_samples import COLUMNS, SAMPLES, TABLE, Sample, stored_pickles

import gpured as gr
from gpured import _core
from gpured._calls.call import Call
from gpured._streaming.state import layouts_of, state_of

ROUNDS = int(os.environ.get("GPURED_FUZZ_ROUNDS", "300"))
EDGES = [b"\0", b"\1", b"\x7f", b"\x80", b"\xff", b"\x8e\2", b"\x99\4", b"\xff" * 8 + b"\x7f"]
EDGES += [b"\xff" * 15 + b"\x7f", b"\xfe" + b"\xff" * 7 + b"\3", b"\x80" * 20]
EDGES += [struct.pack("<d", x) for x in (2.0**62, -(2.0**62), 1e308, np.inf, np.nan)]
# Enough short records for the shortcuts of csrc/stored/usual_sums.c.
USUAL = np.random.default_rng(0).normal(size=(3, 24)) * (np.arange(24) % 5)
USUAL_SAMPLES = {f"usual {op}": Sample(op, (USUAL,), COLUMNS, {}) for op in ("sum", "var", "skew")}
FUZZED = (
    SAMPLES
    | USUAL_SAMPLES
    | {
        "cut product": Sample("nanprod", (np.full((90, 2), [1 / 3, -1.1]),), COLUMNS, {}),
        "grouped range": Sample(
            "ptp", (TABLE[:, :3],), {"axis": 0, "num_groups": 2}, {"by": [1, 0, 1]}
        ),
    }
)


def first_page(name):
    """Its layout, its outputs and its bytes. Only Dask's graphs hold the sums of pairs."""
    if name == "pairs":
        call = Call("cov", TABLE, TABLE[::-1], 0, device="cpu")
        state = state_of(call)
    else:
        total = FUZZED[name].accumulate()
        state = total._contents.state
        call = total._recipe.call(len(state.dtypes))
    return layouts_of(call, state)[0], state.outputs, state.parts[0][0]


def damaged(rng, data, first=0):
    data = bytearray(data)
    for _ in range(rng.choice([1, 1, 1, 2, 5])):
        at = rng.randrange(min(first, len(data)), len(data) + 1)
        other = rng.randrange(len(data) + 1)
        patch = rng.choice(
            [rng.randbytes(1), rng.randbytes(1), rng.choice(EDGES), data[other : other + 9], b""]
        )
        data[at : at + rng.choice([len(patch), len(patch), 0, 1, 2, 8])] = patch
    return bytes(data)


def use(total, original):
    """Whatever loads must also merge and finish, or else raise."""
    with warnings.catch_warnings(), contextlib.suppress(ValueError, ArithmeticError):
        warnings.simplefilter("ignore")
        assert np.all(total.count >= 0)
        total.result()
        total.copy().merge(original)
        total.merge(total)
        total.result()


@pytest.mark.parametrize("name", FUZZED)
def test_a_damaged_state_is_refused_or_is_a_state(name):
    rng, original = random.Random(name), FUZZED[name].accumulate()
    body, accepted = original.__getstate__()[:-4], 0
    records = sum(len(page) for part in original._contents.state.parts for page in part)
    for turn in range(ROUNDS):
        data = damaged(rng, body, len(body) - records if turn % 3 else 10)
        data += struct.pack("<I", zlib.crc32(data))
        total = gr.Accumulator("sum")
        try:
            total.__setstate__(data)
        except ValueError:
            continue
        accepted += 1
        assert total.__getstate__() == data
        use(total, original)
    assert 0 < accepted < ROUNDS


def test_a_damaged_state_of_version_1_is_refused_or_migrates():
    name = "weighted exponentials"
    rng, original, accepted = random.Random(1), SAMPLES[name].accumulate(), 0
    arguments = (argument for _, argument, _ in pickletools.genops(stored_pickles(1)[name]))
    (stored,) = (argument for argument in arguments if isinstance(argument, bytes))
    for _ in range(ROUNDS):
        data, total = damaged(rng, stored[:-4], 10), gr.Accumulator("sum")
        try:
            total.__setstate__(data + struct.pack("<I", zlib.crc32(data)))
        except ValueError:
            continue
        accepted += 1
        use(total, original)
    assert 0 < accepted < ROUNDS


@pytest.mark.parametrize("name", [*FUZZED, "pairs"])
def test_records_are_never_read_beyond_their_end(name):
    """A checksum follows them in a state, and a zero in `bytes`. Here nothing does."""
    rng, (layout, outputs, page) = random.Random(name), first_page(name)
    for end in range(len(page)):
        with pytest.raises(ValueError, match="malformed"):
            _core.parse_states(layout, outputs, np.frombuffer(page[:end], np.uint8).copy())
    for _ in range(ROUNDS):
        data = damaged(rng, page)
        with contextlib.suppress(ValueError):
            _core.parse_states(layout, outputs, np.frombuffer(data, np.uint8).copy())
        with contextlib.suppress(ValueError, OverflowError):
            _core.merge_states(layout, outputs, (data,), (data,), 2**62, ((3, 2**61),))


@pytest.mark.parametrize("name", USUAL_SAMPLES)
def test_shortcuts_merge_as_records_do(name):
    """A record alone in its page is too near the end for a shortcut."""
    rng, (layout, outputs, page), accepted = random.Random(name), first_page(name), 0

    def records(data):
        for _ in range(outputs):
            yield (record := _core.parse_states(layout, 1, data))
            data = data[len(record[0]) :]

    for _ in range(ROUNDS):
        try:
            other = _core.parse_states(layout, outputs, damaged(rng, page))
            pairs = zip(records(page), records(other[0]), strict=True)
            singly = b"".join(_core.merge_states(layout, 1, *pair, 0, ())[0] for pair in pairs)
        except (ValueError, OverflowError):
            continue
        accepted += 1
        assert _core.merge_states(layout, outputs, (page,), other, 0, ()) == (singly,)
    assert accepted
