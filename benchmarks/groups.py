"""Seeded labels and offsets for the grouped cases."""

import numpy as np

from .cases import Grouping
from .data import Array, for_each_chunk

# Long enough that a segment's logsumexp is far from zero, where errors in ulps would mislead.
_SHORTEST, _LONGEST = 20, 180


def make_indices(grouping: Grouping, size: int) -> Array:
    """int32 labels or int64 offsets that cover `size` elements."""
    count = grouping.count
    if count is None:
        return _random_segments(size)
    if grouping.keyword == "by":
        return np.zeros(size, np.int32) if grouping.skewed else _random_labels(count, size)
    if not grouping.skewed:
        return np.arange(count + 1, dtype=np.int64) * size // count
    offsets = np.sort(np.random.default_rng(2).integers(0, size // 10, count + 1))
    offsets[largest_group(grouping) + 1 :] += size - size // 10
    offsets[0], offsets[-1] = 0, size
    return offsets


def largest_group(grouping: Grouping) -> int:
    """The one that holds most of a skewed case's elements."""
    return 0 if grouping.keyword == "by" else (grouping.count or 0) // 2


def group_count(grouping: Grouping, indices: Array) -> int:
    return grouping.count or len(indices) - 1


def _random_labels(count: int, size: int) -> Array:
    labels = np.empty(size, np.int32)

    def fill(chunk: slice) -> None:
        rng = np.random.default_rng([3, chunk.start])
        labels[chunk] = rng.integers(0, count, len(labels[chunk]), np.int32)

    for_each_chunk(size, fill)
    return labels


def _random_segments(size: int) -> Array:
    lengths = np.random.default_rng(4).integers(_SHORTEST, _LONGEST + 1, size // _SHORTEST)
    ends = np.cumsum(lengths)
    return np.concatenate([[0], ends[ends <= size - _SHORTEST], [size]])
