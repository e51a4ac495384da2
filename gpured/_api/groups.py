"""Groups of real keys."""

from __future__ import annotations

from typing import Any, SupportsIndex

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from .._adapters.units import as_quantity, in_unit
from .._arrays.containers import Unwrapped, unwrap, without_unit
from .._arrays.coordinates import Coordinate, broadcast
from .._arrays.device_array import DeviceArray
from .._arrays.inputs import as_array, is_dask_backed
from .._arrays.labelling import Labelling
from .._compiler.evaluation import evaluate
from .._graph.node import Lazy, lazy
from .._runtime.types import NO_VALUE, Input, Result
from . import extrema
from .keys import Numbered, number_integers, number_keys

_PICKLE_VERSION = 1


def _combined(columns: tuple[Any, ...], labels: Any, more: Numbered) -> tuple[tuple[Any, ...], Any]:
    """The combinations that occur with a further key, and their labels."""
    homes = [each.device for each in (labels, more.labels) if isinstance(each, DeviceArray)]
    first, second, count = lazy(labels), lazy(more.labels), max(len(more.keys), 1)
    pairs, labels, _ = number_integers(
        first.astype(np.int64) * count + second, (first >= 0) & (second >= 0), [*homes, "cpu"][0]
    )
    return (*(column[pairs // count] for column in columns), more.keys[pairs % count]), labels


def _check_digits(integers: Any, dtype: np.dtype[Any]) -> None:
    """Lazy integers are computed for this, if they are wide enough to fail it."""
    if integers.dtype.kind not in "iu" or integers.dtype.itemsize < 8 or dtype.kind not in "fc":
        return
    values = np.ma.filled(integers, 0) if isinstance(integers, np.ndarray) else integers
    ends = (end(values, fill_value=0, lazy=True) for end in (extrema.min, extrema.max))
    if max(abs(int(end)) for end in evaluate(*ends)) > 2**53:
        raise ValueError(
            "a float in the gaps would cost these integers their last digits; give fill_value as "
            f"an integer that {integers.dtype} holds"
        )


def _filled_dtype(values: Any, fill_value: Any) -> tuple[np.dtype[Any], Any]:
    dtype = values.dtype
    if fill_value is not NO_VALUE:
        is_bare = dtype.kind in "SU" or fill_value is None
        dtype = np.result_type(dtype, np.asarray(fill_value) if is_bare else fill_value)
    elif dtype.kind in "mM":
        fill_value = np.array("NaT", dtype)[()]
    else:
        roomy = np.float64 if dtype.kind in "biu" else object if dtype.kind in "SUT" else dtype
        dtype, fill_value = np.dtype(roomy), np.nan
    _check_digits(values, dtype)
    return dtype, fill_value


def _only_counts(index: Any) -> bool:
    return type(index).__name__ == "RangeIndex" and (index.start, index.step) == (0, 1)


class Groups(Labelling):
    """The groups that one or more arrays of keys define, for the `by` of any reduction.

    Keys are integers, floats, booleans, strings, dates or categoricals, and all have one shape. The
    groups are the combinations that occur, in sorted order, or that of the categories. A position
    with a missing key is in none. Later changes to the keys do not show.

    >>> groups = gr.Groups(["Oslo", "Lima", None, "Oslo"])
    >>> groups.keys.tolist(), groups.labels.tolist()
    (['Lima', 'Oslo'], [1, 0, -1, 1])
    >>> gr.mean([2.0, 19.0, 7.0, 5.0], by=groups)
    array([19. ,  3.5])
    """

    __module__ = "gpured"  # Pickles name the class by this.

    def __init__(self, *keys: Input) -> None:
        if not keys:
            raise TypeError("Groups needs at least one array of keys")
        first, *others = parts = [number_keys(each) for each in keys]
        if len(shapes := {part.labels.shape for part in parts}) > 1:
            raise ValueError(f"the keys must have one shape, not {' and '.join(map(str, shapes))}")
        known = [part.coordinates for part in parts if part.coordinates]
        coordinates = broadcast(first.labels.ndim, known) if known else None
        columns, labels = (first.keys,), first.labels
        for part in others:
            columns, labels = _combined(columns, labels, part)
        self._start(columns, labels, coordinates)

    def _start(self, columns: tuple[Any, ...], labels: Any, coordinates: Any) -> None:
        own = coordinates and tuple(Coordinate(*each) for each in coordinates)
        Labelling.__init__(self, labels, len(columns[0]), own)
        self._columns = columns
        self._has_gaps: bool | None = None
        for column in columns:
            column.flags.writeable = False

    @property
    def keys(self) -> Any:
        """Each group's key: an array, or a tuple with one for each of several keys."""
        return self._columns if len(self._columns) > 1 else self._columns[0]

    @property
    def labels(self) -> Any:
        """Each position's group as an int32, or -1. They are on a GPU if integer keys were."""
        return self._labels

    def expand(
        self, values: Input, axis: SupportsIndex = 0, *, fill_value: Any = NO_VALUE
    ) -> Result:
        """Gives each position its group's entry in `values`. The labels' axes replace `axis`.

        Where a key is missing, that is `fill_value`, or else NaN. The result is lazy if the values
        are, or if they or the labels are on a GPU. Integers that a float would round are refused.

        >>> groups, x = gr.Groups(["b", "a", "b"]), np.array([1.0, 5.0, 3.0])
        >>> x - groups.expand(gr.mean(x, by=groups))
        array([-1.,  0.,  1.])
        """
        if is_dask_backed(values):
            raise TypeError("expand takes no Dask array; compute() the groups' values first")
        held = unwrap(values) or Unwrapped(values)
        if held.coordinates:
            self._check_order(
                held.coordinates[
                    normalize_axis_index(axis.__index__(), len(held.coordinates))
                ].labels
            )
        if np.ma.is_masked(fill_value):
            raise TypeError("fill_value cannot be masked; afterwards, mask where labels < 0")
        if held.unit is not None:
            fill_value = in_unit("fill_value", fill_value, held.unit)
            bare = self._expanded(held.data, axis, fill_value)
            return as_quantity(evaluate(bare) if isinstance(bare, Lazy) else bare, held.unit)
        if (fill := unwrap(fill_value)) is not None:
            without_unit(fill, "fill_value")
        return self._expanded(held.data, axis, fill_value)

    def _check_order(self, index: Any) -> None:
        """An index that only counts the values says nothing of their groups."""
        if index is None or len(index) != len(self) or _only_counts(index):
            return
        levels = [np.asarray(index.get_level_values(level)) for level in range(index.nlevels)]
        if len(levels) != len(self._columns) or not all(map(np.array_equal, levels, self._columns)):
            raise ValueError(
                "the values' index is not the groups' keys, in their order; reindex by the keys, "
                "or pass to_numpy() to pair them by position"
            )

    def _expanded(self, values: Any, axis: SupportsIndex, fill_value: Any) -> Result:
        if isinstance(values, list | tuple):
            values = np.asarray(values)
        elif not isinstance(values, np.ndarray | Lazy):
            values = as_array(values)
        axis = normalize_axis_index(axis.__index__(), values.ndim)
        if values.shape[axis] != len(self):
            raise ValueError(
                f"there are {len(self)} groups, but {values.shape[axis]} values along axis {axis}"
            )
        is_plain = type(values) is np.ndarray and values.dtype.kind in "biuf"
        if isinstance(values, np.ndarray) and (self._home() is None or not is_plain):
            return self._taken(values, axis, fill_value)
        if not len(self):
            return lazy(self._taken(np.asarray(values), axis, fill_value))
        labels = lazy(self._labels)
        taken = lazy(values)[(slice(None),) * axis + (labels,)]
        if not self._misses_keys():
            return taken
        dtype, fill = _filled_dtype(values, fill_value)
        is_grouped = (labels >= 0)[(..., *[None] * (values.ndim - 1 - axis))]
        return np.where(is_grouped, taken.astype(dtype), dtype.type(fill))

    def _misses_keys(self) -> bool:
        if self._has_gaps is None:
            self._has_gaps = bool(self._labels.size and self._labels.min() < 0)
        return self._has_gaps

    def _taken(self, values: Any, axis: int, fill_value: Any) -> Any:
        if self._misses_keys():  # Label -1 takes the last value.
            dtype, fill = _filled_dtype(values, fill_value)
            blank = np.full((*values.shape[:axis], 1, *values.shape[axis + 1 :]), fill, dtype)
            join = np.concatenate if type(values) is np.ndarray else np.ma.concatenate
            values = join([values.astype(dtype), blank], axis)
        return values.take(self._labels_for(None), axis)

    def __repr__(self) -> str:
        return f"<Groups: {len(self)} among keys of shape {self._labels.shape}>"

    def __getstate__(self) -> tuple[Any, ...]:
        coordinates = [(*each,) for each in self._coordinates or ()] or None
        return _PICKLE_VERSION, self._columns, self._labels_for(None), coordinates

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        version, *fields = state
        if version != _PICKLE_VERSION:
            raise ValueError(
                f"this Groups was pickled in version {version} of its format; upgrade gpured"
            )
        columns, labels, coordinates = fields
        # Buffers that were passed out of band are still the caller's.
        self._start(tuple(map(np.array, columns)), np.array(labels), coordinates)
