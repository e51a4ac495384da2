"""A call whose arrays the extension can read."""

from __future__ import annotations

from typing import Any, NamedTuple

from .. import _core
from .._runtime.types import NO_VALUE, Result
from .traits import TRAITS, Traits


class Call(NamedTuple):
    """The arguments of `_core.reduce`, in order."""

    name: str
    x: Any
    y: Any = None
    axis: Any = None
    dtype: Any = None
    out: Any = None
    keepdims: Any = False
    where: Any = True
    initial: Any = NO_VALUE
    ddof: Any = 0
    device: str | None = None
    lengths: Any = None
    offsets: Any = None
    by: Any = None
    num_groups: Any = None
    fill_value: Any = NO_VALUE
    lazy: bool = False
    x_mask: Any = None
    y_mask: Any = None
    x_sign: Any = None  # true where x is negated
    pairs: bool = False  # x and y have a further last axis, of length 2, that is reduced too
    masked: bool = False  # empty slices neither warn nor raise
    gaps: bool = False  # missing values are hidden, so empty slices are those of the nan forms
    quiet: bool = False  # as within a formula, overflow and invalid values give no warning
    x_nan: bool = False  # NaN in x marks an element as missing
    y_nan: bool = False
    table: Any = None  # a quantile's fractions, or two weights for each pair in a covariance
    variant: int = 0  # of the finish, such as a quantile's method
    size: int = 0  # top_k's k, or a window's length
    min_count: int = 0  # of a window's elements

    @property
    def traits(self) -> Traits:
        return TRAITS[self.name]

    def changed(self, **fields: Any) -> Call:
        """As `_replace`, in a third of the time."""
        values = list(self)
        for name, value in fields.items():
            values[_FIELD_NUMBERS[name]] = value
        return tuple.__new__(Call, values)

    def run(self) -> Result:
        return _core.reduce(*self)


_FIELD_NUMBERS = {name: number for number, name in enumerate(Call._fields)}
