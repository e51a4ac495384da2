"""What each reduction is, from its row of csrc/reductions.c."""

from __future__ import annotations

from typing import NamedTuple

from .. import _core


class Traits(NamedTuple):
    name: str
    function: str | None  # the public one that offers it
    unit: str  # the rule for its result's unit
    ufunc: str | None  # NumPy's, which folds a short axis within a formula

    # Related rows
    state_row: str  # whose state it finishes; usually its own
    count_row: str  # counts the elements of operands that line up in the same way
    moduli_row: str | None  # takes the moduli of complex numbers
    unweighted_row: str | None  # serves when there are no weights
    weight_row: str | None  # totals the weights

    # Results
    is_elementwise: bool  # one for each element
    is_scan: bool
    is_window: bool
    is_position: bool
    is_extreme: bool
    is_mean: bool
    is_spread: bool  # it takes ddof
    is_range: bool
    is_product: bool
    is_selection: bool  # from the order of the elements, and perhaps several for each slice
    is_top: bool
    is_logarithm: bool  # a hidden element gives -inf
    is_smallest: bool
    is_count: bool  # of elements or of positions, so never masked
    skips_nan: bool
    minds_emptiness: bool  # an empty slice warns or raises
    needs_elements: bool  # it raises

    # Arguments
    needs_y: bool
    may_take_y: bool
    y_is_weights: bool  # with the shape of x, or of its reduced axes
    takes_vectors: bool  # and so no axis
    has_core_axis: bool  # each operand counts the axis among its own
    needs_matrix: bool
    takes_one_axis: bool
    takes_dtype: bool
    takes_times: bool

    # Complex numbers
    by_parts: bool  # a call for each part of the result
    as_pairs: bool  # each counts as two real numbers
    conjugates: bool

    @property
    def takes_complex(self) -> bool:
        return self.by_parts or self.as_pairs or self.moduli_row is not None


TRAITS = {row["name"]: Traits(**row) for row in _core.describe_reductions()}

# Rows that other code calls for its own ends.
COUNT, SUM, MAP, WEIGHT_SUM = "count", "sum", "map", "weight_sum"
SUM_OF_PRODUCTS = "sum_of_products"

# Variants of a quantile: see csrc/python/options.c.
LINEAR, IN_TICKS = 5, 64
