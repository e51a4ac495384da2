"""Takes one library at a time through the cases."""

import contextlib
import math
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path
from time import perf_counter

import numpy as np

from . import memory
from .accuracy import References, as_slice, error
from .cases import SEGMENTS, Case
from .data import MIB, Array, generate
from .failures import describe
from .groups import make_indices
from .peers import PEERS, Gpured, GpuredOnCpu, Library, NumPy
from .results import GPURED, GPURED_ON_CPU, OURS, Measurement, Results
from .tables import milliseconds
from .timing import time_call


class Runner:
    def __init__(self, results: Results, json_path: Path | None, time_limit: float) -> None:
        self.results, self.json_path = results, json_path
        self.deadline = perf_counter() + time_limit
        self.unchecked: dict[tuple[Case, str], Array] = {}
        with self._stage("data"):
            self.datasets = generate((c.dataset for c in results.cases), results.size_mib * MIB)
            for case in results.cases:
                if case.layout.grouping and case.index_set not in self.datasets:
                    size = self.datasets[case.dataset].size
                    self.datasets[case.index_set] = make_indices(case.layout.grouping, size)
            self.references = References(list(results.cases), self.datasets)

    def run(self, named_peers: list[str] | None) -> None:
        """Measure gpured, then the named peers or else every one that is installed."""
        with contextlib.closing(self.references):
            self._run_library(GPURED, Gpured)
            if any(case.from_host for case in self.results.cases):
                self._run_library(GPURED_ON_CPU, GpuredOnCpu)
                # By now the kernel is cached, so the compiler's memory is not counted.
                with self._stage("memory"):
                    sizes = self.results.size_mib, 4 * self.results.size_mib
                    self.results.memory = [memory.measure(size) for size in sizes]
            if self.results.device == "cuda" and any(c.layout.grouping for c in self.results.cases):
                with self._stage("memory of groups"):
                    self.results.group_memory = memory.measure_groups(self.results.size_mib)
            peers = {n: p for n, p in PEERS.items() if named_peers is None or n in named_peers}
            for peer in filter(self._cases_of, peers.values()):
                peer.start_loading(self.results.device)
            for name, peer in peers.items():
                self._run_library(name, peer, named=named_peers is not None)
            with self._stage("waiting for the oracle"):
                self._check(wait=True)

    @contextlib.contextmanager
    def _stage(self, name: str) -> Iterator[None]:
        start = perf_counter()
        yield
        self.results.seconds[name] = perf_counter() - start
        print(f"{name}: {self.results.seconds[name]:.1f} s", file=sys.stderr, flush=True)
        self._save()

    def _save(self) -> None:
        if self.json_path:
            self.results.save(self.json_path)

    def _is_late(self, name: str) -> bool:
        return name not in OURS and perf_counter() > self.deadline

    def _cases_of(self, kind: type[Library]) -> list[Case]:
        """Cases that share their data come together, to upload it once."""
        return [
            case
            for case in sorted(self.results.cases, key=lambda case: case.dataset)
            if (kind.runs_groups if case.layout.grouping else kind.runs)(case)
        ]

    def _run_library(self, name: str, kind: type[Library], *, named: bool = True) -> None:
        cases = self._cases_of(kind)
        if not cases:
            return
        with self._stage(name), warnings.catch_warnings():
            if name not in OURS:
                warnings.simplefilter("ignore")
            library = self._load(name, kind)
            if library is None:
                return
            for case in cases:
                if name in OURS or self._wants(case, library, named):
                    self._record(case, name, library)
            with contextlib.suppress(Exception):  # after a fault on the device, all calls fail
                library.release()

    def _load(self, name: str, kind: type[Library]) -> Library | None:
        if self._is_late(name) and kind is not NumPy:  # NumPy is loaded already
            self.results.absent[name] = "out of time"
            return None
        try:
            library = kind(self.results.device)
        except Exception as problem:
            self.results.absent[name] = describe(problem)
        else:
            self.results.versions[name] = library.version
            return library
        return None

    def _wants(self, case: Case, peer: Library, named: bool) -> bool:
        if case.baseline and case.layout != SEGMENTS:  # there the peers are shown for interest
            return False
        if named or peer.on_gpu or self.results.device == "cpu" or case.from_host:
            return True
        # A CPU library takes seconds over what a GPU does in a millisecond, and cannot win.
        return not any(
            measurement.on_gpu and name not in OURS
            for row in self.results.cases.values()
            for name, measurement in row.items()
        )

    def _record(self, case: Case, name: str, library: Library) -> None:
        late = self._is_late(name) and not case.from_host  # these two cases are brief
        measurement = Measurement(library.on_gpu, out_of_time=late)
        if not measurement.out_of_time:
            try:
                self.unchecked[case, name] = self._measure(case, library, measurement)
            except Exception as problem:
                measurement.failure = describe(problem)
        self.results.cases[case][name] = measurement
        if not late:
            figure = measurement.failure or f"{milliseconds(self.results.time(case, name))} ms"
            print(f"{name}: {case.name}: {figure}", file=sys.stderr, flush=True)
        self._check(wait=False)
        self._save()

    def _measure(self, case: Case, library: Library, measurement: Measurement) -> Array:
        """Fill in the times, and return the outputs that the oracle is asked about."""
        flat = self.datasets[case.dataset]
        if grouping := case.layout.grouping:
            call = library.prepare_groups(case, grouping, flat, self.datasets[case.index_set])
        else:
            call = library.prepare(case, flat)
        start = perf_counter()
        call()
        measurement.first_call = perf_counter() - start
        rival = self.results.rival(case)
        with self.references.suspended():
            measurement.timing, result = time_call(call, rival[1] if rival else math.inf)
        if case.wants_float:
            return np.array([result], case.dtype)
        probes = self.references.probes[case]
        parts = (as_slice(probe.outputs) if probe.outputs else None for probe in probes)
        return np.concatenate([library.download(result, part).ravel() for part in parts])

    def _check(self, *, wait: bool) -> None:
        for case, name in list(self.unchecked):
            if wait or self.references.ready(case):
                measurement = self.results.cases[case][name]
                answer = self.unchecked.pop((case, name))
                try:
                    measurement.error = error(answer, self.references.expected(case))
                except Exception as problem:
                    measurement.failure = f"could not be checked: {describe(problem)}"
