"""Segments on Dask arrays, taken in runs of neighbours.

A block has a state for every segment of its call. So each run is a call of its own, on only the
few blocks that it touches, and the work grows no faster than the chunks do.
"""

from __future__ import annotations

import itertools
from typing import Any, NamedTuple

import numpy as np


class Run(NamedTuple):
    offsets: Any
    blocks: range  # never empty

    @property
    def groups(self) -> int:
        return len(self.offsets) - 1


def runs_of(offsets: Any, edges: Any, step: int) -> list[Run]:
    """`edges` are the positions at which blocks meet, with both ends. Runs break every `step`."""
    groups, count = len(offsets) - 1, len(edges) - 1
    # A segment that crosses a break may be long, and so is a run by itself.
    crossing = np.searchsorted(offsets, edges[step:-1:step])
    breaks = np.union1d(crossing - 1, crossing)
    ends = np.array([0, *breaks[(breaks > 0) & (breaks < groups)], groups])
    firsts = np.minimum(np.searchsorted(edges, offsets[ends[:-1]], "right") - 1, count - 1)
    stops = np.maximum(np.searchsorted(edges, offsets[ends[1:]]), firsts + 1)
    return [
        Run(offsets[start : end + 1], range(first, stop))
        for (start, end), first, stop in zip(itertools.pairwise(ends), firsts, stops, strict=True)
    ]


def repeated(array: Any, axis: int, blocks: list[int]) -> Any:
    """Those blocks along an axis, unless the array is broadcast along it."""
    if array.numblocks[axis] == 1 or blocks == list(range(array.numblocks[axis])):
        return array
    return array.blocks[(slice(None),) * axis + (blocks,)]
