"""A call whose arrays the extension can read."""

from __future__ import annotations

from typing import Any, NamedTuple

from . import _core
from ._types import Result


class Call(NamedTuple):
    """The arguments of `_core.reduce`, in order."""

    name: str
    x: Any
    y: Any
    axis: Any
    dtype: Any
    out: Any
    keepdims: Any
    where: Any
    initial: Any
    ddof: Any
    device: str | None
    lengths: Any
    offsets: Any
    by: Any
    num_groups: Any
    fill_value: Any
    x_mask: Any = None
    y_mask: Any = None
    x_sign: Any = None  # true where x is negated
    pairs: bool = False  # x and y have a further last axis, of length 2, that is reduced too
    masked: bool = False  # empty slices neither warn nor raise

    def run(self) -> Result:
        return _core.reduce(*self)
