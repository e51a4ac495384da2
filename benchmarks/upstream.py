"""Run the tests that NumPy, SciPy and Bottleneck ship, with gpured's functions in place of theirs.

The tests are those of the installed packages. One counts only if it calls a replaced function, and
not if gpured refuses its dtype or its type of array. The exit status is 1 if under 97% pass.
"""

import collections
import functools
import importlib
import re
import sys
from collections.abc import Callable, Generator
from pathlib import Path
from typing import Any

import pytest
from scipy._lib._array_api import xp_capabilities_table

import gpured as gr

from . import options
from .tables import print_table

LEAST_SHARE = 0.97
# For each library's functions, its modules of tests and the tests in each.
SUITES = {
    "numpy": {
        "numpy.lib.tests.test_nanfunctions": "",
        "numpy.lib.tests.test_function_base": (
            "Median|Quantile|Percentile|Cov|CorrCoef|Bincount|Prod|Cumprod|Ptp|Amax|Amin"
        ),
        "numpy.lib.tests.test_histograms": "TestHistogram(?!dd)",
        "numpy.lib.tests.test_twodim_base": "Histogram2d",
    },
    "scipy.special": {"scipy.special.tests.test_logsumexp": "TestLogSumExp"},
    "scipy.stats": {"scipy.stats.tests.test_stats": "TestSkew|TestKurtosis(?!Test)"},
    "bottleneck": {"bottleneck.tests.reduce_test": "", "bottleneck.tests.move_test": ""},
}
# Tests compare these with NumPy's own `sum` and the like, which therefore stay.
REPLACED = (
    "nan.*|move_.*|median|quantile|percentile|cov|corrcoef|histogram.*|bincount"
    "|(cum)?prod|ptp|am(in|ax)|logsumexp|skew|kurtosis"
)
UNSUPPORTED = "does not support dtype|complex numbers|needs? real|real weights|works only in min"


class Tally:
    """A pytest plugin."""

    def __init__(self, wanted: dict[str, str]) -> None:
        self.wanted, self.was_called = wanted, False
        self.outcomes: dict[str, collections.Counter[str]] = collections.defaultdict(
            collections.Counter
        )
        self.failures: list[list[str]] = []

    def standing_in(self, ours: Callable[..., Any], theirs: Callable[..., Any]) -> Any:
        @functools.wraps(theirs)
        def function(*args: Any, **kwargs: Any) -> Any:
            caller = sys._getframe(1).f_globals["__name__"]
            if ".tests." not in caller:  # The libraries, and gpured, go on using the original.
                return theirs(*args, **kwargs)
            self.was_called = True
            return ours(*args, **kwargs)

        vars(function).update(getattr(theirs, "__dict__", {}))
        if theirs in xp_capabilities_table:  # SciPy's tests look their subjects up here.
            xp_capabilities_table[function] = xp_capabilities_table[theirs]
        return function

    def pytest_collection_modifyitems(self, items: list[Any]) -> None:
        items[:] = [
            item for item in items if re.search(self.wanted[item.module.__name__], item.nodeid)
        ]

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, item: Any, call: Any) -> Generator[None, Any, Any]:
        report = yield
        was_called, self.was_called = self.was_called and call.when == "call", False
        if was_called and not report.skipped:
            reason = "" if report.passed else call.excinfo.exconly().strip()
            is_refused = re.search(UNSUPPORTED, str(report.longrepr) if reason else "")
            outcome = "passed" if report.passed else "unsupported" if is_refused else "failed"
            self.outcomes[item.module.__name__][outcome] += 1
            if outcome == "failed":
                self.failures.append(
                    [item.nodeid.partition("::")[2], " ".join(reason.split())[:110]]
                )
        return report


def main() -> int:
    parser = options.new_parser("benchmarks.upstream", __doc__)
    options.add_only(parser)
    options.add_device(parser)
    arguments = parser.parse_args()
    wanted = {module: tests for own in SUITES.values() for module, tests in own.items()}
    tally, paths = Tally(wanted), []
    for name in SUITES:
        library = importlib.import_module(name)
        for function in filter(re.compile(REPLACED).fullmatch, gr.__all__):
            if hasattr(library, function):
                setattr(
                    library,
                    function,
                    tally.standing_in(getattr(gr, function), getattr(library, function)),
                )
    for module in options.matching(list(wanted), arguments.only):
        package, *rest = module.split(".")
        folder = Path(str(importlib.import_module(package).__file__)).parent
        paths.append(str(folder.joinpath(*rest).with_suffix(".py")))
    with gr.use_device(options.choose_device(arguments.device)):
        for path in paths:
            flags = [
                "-qq",
                "--tb=no",
                "-rN",
                "--disable-warnings",
                "-p",
                "no:cacheprovider",
                "-c",
                "/dev/null",
            ]
            status = pytest.main([*flags, f"--rootdir={Path(path).parent}", path], [tally])
            if status not in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED):
                sys.exit(f"the tests in {path} could not be run")
    total: collections.Counter[str] = sum(tally.outcomes.values(), collections.Counter())
    kinds = "passed", "failed", "unsupported"
    print_table(
        "The failures. docs/differences.md explains them.", ["Test", "Reason"], tally.failures
    )
    rows = [
        [name, *(str(own[kind]) for kind in kinds)]
        for name, own in {**tally.outcomes, "all": total}.items()
    ]
    share = total["passed"] / max(total["passed"] + total["failed"], 1)
    print_table(
        f"{share:.1%} of the supported tests pass.", ["Module", *map(str.title, kinds)], rows
    )
    return int(share < LEAST_SHARE)


if __name__ == "__main__":
    sys.exit(main())
