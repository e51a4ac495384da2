"""Comparing whole outcomes: a result with its warnings, or else an exception."""

import warnings

import numpy as np
from checks import assert_same_bits


def outcome_of(function, *args, **kwargs):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            result = function(*args, **kwargs)
        except (ValueError, TypeError, ZeroDivisionError) as error:
            return error, set()
    return result, {(warning.category, str(warning.message)) for warning in caught}


def assert_same_outcome(actual, expected):
    __tracebackhide__ = True
    (got, got_warnings), (want, want_warnings) = actual, expected
    assert type(got) is type(want), f"got {got!r}, expected {want!r}"
    if want is not np.ma.masked and not isinstance(want, Exception):
        assert_same_bits(got, want)
    assert got_warnings == want_warnings, f"warned {got_warnings}, expected {want_warnings}"
