"""Pickled Groups and DeviceArrays: every release opens those of tests/pickles_v1.txt."""

import io
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from checks import NAN, assert_same_bits

import gpured as gr

WORDS = ["b", "a", None, "b"]
VALUES = np.array([1.0, 2.0, 4.0, 8.0])
TABLE = np.arange(6, dtype=np.float32).reshape(2, 3)
# How each was made, its keys, and its labels. Never change a sample.
GROUPS = {
    "words": (lambda: gr.Groups(WORDS), [["a", "b"]], [1, 0, -1, 1]),
    "pairs": (
        lambda: gr.Groups([7, 7, 3, 7], [0.5, NAN, 2, 0.5]),
        [[3, 7], [2, 0.5]],
        [1, -1, 0, 1],
    ),
    "resident": (lambda: gr.Groups(gr.to_device([5, 9, 5, 0])), [[0, 5, 9]], [1, 2, 1, 0]),
    "indexed": (lambda: gr.Groups(pd.Series([2, 1, 2, 1], range(4, 8))), [[1, 2]], [1, 0, 1, 0]),
}


def stored(name):
    lines = (Path(__file__).parents[1] / "pickles_v1.txt").read_text().splitlines()
    return bytes.fromhex(dict(line.split(": ") for line in lines)[name])


def names_in(data):
    """What a pickle takes from gpured."""
    names = set()

    class Listing(pickle.Unpickler):
        def find_class(self, module, name):
            names.add(f"{module}.{name}")
            return super().find_class(module, name)

    Listing(io.BytesIO(data)).load()
    return {name for name in names if name.startswith("gpured")}


@pytest.mark.parametrize("name", GROUPS)
def test_groups_open(name):
    make, keys, labels = GROUPS[name]
    for data in stored(name), pickle.dumps(make()):
        groups = pickle.loads(data)
        assert names_in(data) == {"gpured.Groups"}
        columns = groups.keys if len(keys) > 1 else [groups.keys]
        assert [column.tolist() for column in columns] == keys
        assert_same_bits(groups.labels, np.array(labels, np.int32))
        assert_same_bits(gr.sum(VALUES, by=groups), gr.oracle.sum(VALUES, by=labels))


def test_stored_groups_keep_their_index():
    groups = pickle.loads(stored("indexed"))
    assert np.array_equal(gr.sum(pd.Series(VALUES, range(4, 8)), by=groups), [10, 5])
    with pytest.raises(ValueError, match="index"):
        gr.sum(pd.Series(VALUES), by=groups)


def test_groups_of_a_later_version_are_refused():
    groups = gr.Groups(WORDS)
    version, *fields = groups.__getstate__()
    assert version == 1
    with pytest.raises(ValueError, match="version 2"):
        groups.__setstate__((2, *fields, None))


def test_a_device_array_opens_on_the_default_device(device):
    for data in stored("array"), pickle.dumps(gr.to_device(TABLE)):
        array = pickle.loads(data)
        assert names_in(data) == {"gpured.to_device"}
        assert type(array) is gr.DeviceArray
        assert (array.device == "cpu") == (device == "cpu")
        assert_same_bits(np.asarray(array), TABLE)
