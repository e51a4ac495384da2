"""Runs a kernel over sizes and probes, and finds the smallest size that fails."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ._arguments import Arguments, on_host, same_bits
from ._judge import Expectation, Finding, distance, quietly
from ._poison import FILL_BYTES
from ._probes import SIZES, Maker
from ._stale_memory import StaleMemory

_SEVERITY = ("exact", "rounding", "tie", "inconclusive", "bug")
_SCANNED_GAP = 32
_LARGEST_BLOCK = 1024
_RETRIES = 3


class Trial(NamedTuple):
    size: int
    probe: str
    inputs: tuple[Any, ...]
    finding: Finding


def _severity(finding: Finding) -> tuple[int, float]:
    share = finding.error / finding.bound if finding.bound else finding.error
    return _SEVERITY.index(finding.verdict), share


def _differ_widely(a: Finding, b: Finding) -> bool:
    if a.verdict != b.verdict or a.index is None or b.index is None:
        return a.verdict != b.verdict
    with quietly():
        gap = distance(a.actual[(*a.index, None)], b.actual[(*a.index, None)])
    return bool(gap > 2 * a.bound)


class Sweep:
    def __init__(
        self,
        kernel: Callable[..., Any],
        reference: Callable[..., Any],
        makers: dict[str, Maker],
        memory: StaleMemory,
        *,
        ties: str,
        repeats: int,
        seed: int,
    ) -> None:
        self._kernel, self._reference, self._makers = kernel, reference, makers
        self._memory, self._ties, self._repeats, self._seed = memory, ties, repeats, seed
        self._passed: set[int] = set()

    def _results(self, size: int, arguments: Arguments, first_fill: int) -> Iterator[Any]:
        for run in range(first_fill, first_fill + self._repeats):
            try:
                with self._memory.filled(FILL_BYTES[run % len(FILL_BYTES)]):
                    result = self._kernel(*arguments.values)
            except Exception as error:
                if hasattr(error, "add_note"):
                    error.add_note(f"check_kernel was running the kernel at size {size}")
                raise
            # The result may be a view of an argument, or a buffer that the next run reuses.
            yield np.array(on_host(result, "the kernel's result"))
            arguments.restore()

    def _trial(self, size: int, number: int, probe: str, *draw: int) -> Trial:
        # The inputs depend on nothing that came before, so one size can be run again by itself.
        inputs = self._makers[probe](np.random.default_rng([self._seed, size, number, *draw]), size)
        with quietly():
            expectation = Expectation(self._reference(*inputs), self._ties)
        results = list(self._results(size, Arguments(inputs), number))
        others = (b for a, b in itertools.pairwise(results) if not same_bits(a, b))
        findings = [expectation.judge(result) for result in (results[0], *others)]
        worst = max(findings, key=_severity)
        worst.varies = worst.verdict == "bug" and any(_differ_widely(worst, f) for f in findings)
        return Trial(size, probe, inputs, worst)

    def _telling_trials(self, size: int) -> list[Trial]:
        """All that fail, or else the least reassuring one."""
        trials = [self._trial(size, *each) for each in enumerate(self._makers)]
        if failures := [trial for trial in trials if trial.finding.verdict == "bug"]:
            return failures
        self._passed.add(size)
        # A probe with a tight bound settles what looser ones left open.
        if any(not t.finding.is_blind and np.isfinite(t.finding.actual).any() for t in trials):
            for finding in (trial.finding for trial in trials):
                if finding.verdict == "inconclusive" and np.isfinite(finding.error):
                    finding.verdict = "rounding"
        return [max(trials, key=lambda trial: _severity(trial.finding))]

    def run(self, sizes: Sequence[int]) -> list[Trial]:
        """The failures at the first size that has any, or else the least reassuring trial."""
        worst: list[Trial] = []
        for size in sizes:
            trials = self._telling_trials(size)
            if trials[0].finding.verdict == "bug":
                return trials
            worst = [max(worst + trials, key=lambda trial: _severity(trial.finding))]
        return worst

    def _failures(self, size: int) -> list[Trial]:
        if size in self._passed:
            return []
        try:
            trials = self._telling_trials(size)
        except Exception:  # Nobody promised that this size works, and a real failure is in hand.
            self._passed.add(size)
            return []
        return trials if size not in self._passed else []

    def shrunk(self, failures: list[Trial]) -> list[Trial]:
        """Tries the usual sizes, then bisects what is left, and scans the last few."""
        smaller = (size for size in SIZES if size < failures[0].size)
        failures = next(filter(None, map(self._failures, smaller)), failures)
        good = max((size for size in self._passed if size < failures[0].size), default=0)
        while failures[0].size - good > _SCANNED_GAP:
            middle = (good + failures[0].size) // 2
            if found := self._failures(middle):
                failures = found
            else:
                good = middle
        return next(filter(None, map(self._failures, range(good + 1, failures[0].size))), failures)

    def evidence(self, size: int, draw: int) -> list[Finding]:
        """The failures on new data that could bear out a guess at their cause."""
        try:
            findings = [self._trial(size, *each, draw).finding for each in enumerate(self._makers)]
        except Exception:  # A real failure is in hand.
            return []
        return [
            f for f in findings if f.verdict == "bug" and f.index is not None and not f.is_blind
        ]


class Retries:
    """More failures of a kernel that failed at `size`. It runs again only if they are asked for."""

    def __init__(self, sweep: Sweep, size: int, sizes: Sequence[int]) -> None:
        self._sweep, self._size, self._sizes = sweep, size, sizes

    @functools.cached_property
    def same_size(self) -> list[Finding]:
        found = (self._sweep.evidence(self._size, 1 + draw) for draw in range(_RETRIES))
        return next(filter(None, found), [])

    @functools.cached_property
    def larger(self) -> list[Finding]:
        """At a size that the user allowed, by preference one with more blocks."""
        far = [n for n in self._sizes if n >= self._size + _LARGEST_BLOCK]
        near = [n for n in reversed(self._sizes) if self._size < n < self._size + _LARGEST_BLOCK]
        found = (self._sweep.evidence(n, 1) for n in (far + near)[:_RETRIES])
        return next(filter(None, found), [])
