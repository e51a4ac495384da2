"""Which elements make each output of a reduction."""

from __future__ import annotations

import dataclasses
import math
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

import gpured

from ._spans import Array


@dataclasses.dataclass(frozen=True)
class Slices:
    """Runs gpured's reductions over host arrays of one shape, always with the same grouping."""

    shape: tuple[int, ...]
    axis: Any
    where: Any = True
    groups: dict[str, Any] = dataclasses.field(default_factory=dict)

    @property
    def axes(self) -> tuple[int, ...]:
        ndim = len(self.shape)
        return tuple(range(ndim)) if self.axis is None else normalize_axis_tuple(self.axis, ndim)

    @property
    def length(self) -> int:
        return math.prod(self.shape[axis] for axis in self.axes)

    def only(self, where: Any) -> Slices:
        return dataclasses.replace(self, where=where if self.where is True else self.where & where)

    def reduce(self, name: str, values: Any, **options: Any) -> Array:
        function, values = getattr(gpured, name), np.broadcast_to(values, self.shape)
        options |= {"axis": self.axis, "where": self.where, "device": "cpu", **self.groups}
        return np.asarray(function(values, **options))

    def count(self, values: Any = True) -> Array:
        return self.reduce("count_nonzero", values)

    def positions(self) -> Array:
        """Each element's place along the reduced axes, as `argmax` numbers it."""
        extents = [n if axis in self.axes else 1 for axis, n in enumerate(self.shape)]
        return np.arange(self.length).reshape(extents)

    def spread(self, outputs: Any) -> Any:
        """Gives each visible element the value of its output."""
        kept = [1 if axis in self.axes else n for axis, n in enumerate(self.shape)]
        if "by" in self.groups:
            labels, count = self.groups["by"], self.groups["num_groups"]
        elif "offsets" in self.groups:
            offsets = self.groups["offsets"].astype(np.int64)
            labels = np.searchsorted(offsets, np.arange(self.length), "right") - 1
            count = offsets.size - 1
        else:
            return np.reshape(outputs, kept)
        if not count:
            return np.zeros(self.shape, outputs.dtype)
        kept[self.axes[0]] = count
        taken = np.take(np.reshape(outputs, kept), labels.ravel(), self.axes[0], mode="clip")
        return taken.reshape(self.shape)
