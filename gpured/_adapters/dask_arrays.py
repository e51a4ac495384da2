"""Dask arrays in and out. Graphs are built on `dask.array.core.Array`, whichever back end is on."""

from __future__ import annotations

import itertools
import uuid
from collections import UserDict
from typing import Any

import dask.array as da
import numpy as np
from dask.array.core import Array, slices_from_chunks
from dask.base import tokenize
from dask.core import flatten

from .._arrays.inputs import is_dask_backed, is_masked_array
from .._arrays.snapshots import is_read_only_file

_PLANS_QUERIES = da.Array is not Array


def as_graph_array(value: Any) -> Any:
    """Unwraps query planning's arrays. Whatever Dask does not back stays as it is."""
    if not isinstance(value, Array | da.Array):
        if is_dask_backed(value):
            raise TypeError(
                f"gpured takes Dask arrays, not a {type(value).__name__}; "
                "convert it with to_dask_array(), or call compute() first"
            )
        return value
    if isinstance(value, Array):
        return value
    planned = value.optimize()
    return Array(planned.__dask_graph__(), planned.name, planned.chunks, meta=planned._meta)


class _NamedGraph(UserDict[Any, Any]):
    """Spares Dask from hashing every task, with the arrays that they hold."""

    name: str

    def __dask_tokenize__(self) -> str:
        return self.name


def as_users_array(array: Any) -> Any:
    """A result as the kind of array that `dask.array` now makes."""
    if not _PLANS_QUERIES:
        return array
    from dask.array._array_expr._collection import from_graph

    graph = _NamedGraph(array.__dask_graph__())
    graph.name = array.name
    keys = list(flatten(array.__dask_keys__()))
    return from_graph(graph, array._meta, array.chunks, keys, array.name.rpartition("-")[0])


def in_blocks(array: Any, chunks: tuple[tuple[int, ...], ...]) -> Any:
    """A snapshot of an ndarray, but a file that is mapped read-only is left for tasks to read."""
    if not is_read_only_file(array) or not array.ndim:
        # `from_array` takes a copy only in later versions of Dask.
        array = array.copy()
        name = f"gpured-array-{tokenize(array, chunks)}"
    else:
        if is_masked_array(array):
            array = np.ma.MaskedArray(np.asarray(array), array.mask.copy())
        name = f"gpured-mapped-{uuid.uuid4().hex}"
    keys = itertools.product([name], *(range(len(own)) for own in chunks))
    views = (array[(*index, ...)] for index in slices_from_chunks(chunks))
    return Array(dict(zip(keys, views, strict=True)), name, chunks, meta=array)
