"""Time gpured on one CPU thread against NumPy and SciPy, and check that they agree."""

import importlib
import os
import sys
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any

import numpy as np

import gpured as gr

from . import options
from .data import MIB, Array, normal
from .failures import exit_status, report, survived
from .formulas.agreement import agrees
from .formulas.workloads import FORMULAS
from .tables import Row, limit, milliseconds, print_table
from .timing import Call, time_call

TARGETS = {
    "sum": 1.2,
    "argmax": 1.2,
    "var": 0.7,
    "logsumexp": 0.33,
    "sum of 16 elements, 1,000 times": 1.0,
    "registration cost": 1.0,
    "quaternion matrix": 1.0,
}
_DEFAULT_MIB = 256
_FORMULA_MIB = 2560  # the --size at which the formulas have their full size
_SLOW = 0.02  # a call ten times as long as this is timed once


@cache
def _values(mebibytes: int) -> Array:
    return normal("float64", mebibytes * MIB)


def _many_times(function: Callable[[Array], Any], values: Array) -> Any:
    for _ in range(1000):  # one call is too brief for the clock
        result = function(values)
    return result


def _calls(name: str, mebibytes: int) -> tuple[Call, Call]:
    """gpured's, and its rival's."""
    if formula := FORMULAS.get(name):
        inputs = [np.asarray(x) for x in formula.inputs(mebibytes / _FORMULA_MIB, "cpu")]
        ours = partial(formula.with_gpured, *inputs, device="cpu")
        return ours, partial(formula.with_arrays, np, *inputs)
    if name.startswith("sum of 16"):
        few = normal("float64", 16 * 8)
        return partial(_many_times, gr.sum, few), partial(_many_times, np.sum, few)
    rival = importlib.import_module("scipy.special") if name == "logsumexp" else np
    values = _values(mebibytes)
    return partial(getattr(gr, name), values, device="cpu"), partial(getattr(rival, name), values)


def _rows(names: list[str], mebibytes: int) -> Iterator[Row]:
    for name in names:
        with survived(name):
            calls = _calls(name, mebibytes)
            if not agrees(*(call() for call in calls)):
                report(name, "the answers differ")
            ours, theirs = (time_call(call, _SLOW)[0].median for call in calls)
            ratio = ours / theirs
            times = milliseconds(ours), milliseconds(theirs)
            yield [name, *times, f"{ratio:.2f}", limit(TARGETS[name], ratio)]


def main() -> int:
    parser = options.new_parser("benchmarks.one_thread", __doc__)
    parser.add_argument(
        "--size",
        type=options.positive,
        default=_DEFAULT_MIB,
        metavar="MIB",
        help="size of the float64 input (default: %(default)s); the formulas' inputs scale with it",
    )
    options.add_only(parser)
    arguments = parser.parse_args()
    os.environ["GPURED_NUM_THREADS"] = "1"
    print_table(
        f"One CPU thread, in ms: {arguments.size} MiB of float64, and the formulas at "
        f"{arguments.size / _FORMULA_MIB:.2g} of their full size.",
        ["Work", "gpured", "NumPy or SciPy", "Ratio", "Target"],
        _rows(options.matching(list(TARGETS), arguments.only), arguments.size),
    )
    return exit_status()


if __name__ == "__main__":
    sys.exit(main())
