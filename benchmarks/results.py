"""The figures of one run."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from .accuracy import PROMISED_ULPS
from .cases import Case
from .timing import Timing

GPURED = "gpured"
GPURED_ON_CPU = "gpured CPU"
OURS = (GPURED, GPURED_ON_CPU)


@dataclass
class Measurement:
    """One library on one case."""

    on_gpu: bool
    timing: Timing | None = None
    first_call: float | None = None  # seconds, compiling included
    error: float | None = None  # see accuracy.error; None until the oracle has answered
    failure: str | None = None
    out_of_time: bool = False


@dataclass
class Results:
    device: str
    size_mib: int
    config: str
    cases: dict[Case, dict[str, Measurement]]
    versions: dict[str, str] = field(default_factory=dict)
    absent: dict[str, str] = field(default_factory=dict)  # why each of these peers did not run
    memory: list[dict[str, Any]] = field(default_factory=list)
    group_memory: dict[str, Any] = field(default_factory=dict)
    seconds: dict[str, float] = field(default_factory=dict)  # spent on each stage of the run

    def time(self, case: Case, library: str) -> float | None:
        measurement = self.cases[case].get(library)
        return measurement.timing.median if measurement and measurement.timing else None

    def rival(self, case: Case) -> tuple[str, float] | None:
        """What gpured is compared with: the fastest peer, on the same device if there is one."""
        if case.baseline:
            time = self.time(case.baseline, GPURED)
            other = "normal data" if case.baseline.layout == case.layout else case.baseline.title
            return (f"gpured, {other}", time) if time else None
        peers = [
            (measurement.on_gpu != (self.device == "cuda"), measurement.timing.median, name)
            for name, measurement in self.cases[case].items()
            if measurement.timing and name not in OURS
        ]
        if not peers:
            return None
        _, time, name = min(peers)
        return name, time

    def ratio(self, case: Case) -> float | None:
        time, rival = self.time(case, GPURED), self.rival(case)
        return time / rival[1] if time and rival else None

    def is_wrong(self, case: Case, library: str) -> bool:
        """Whether this is gpured breaking its promise."""
        error = self.cases[case][library].error or 0
        return library in OURS and error > PROMISED_ULPS.get(case.operation, 0)

    def faults(self) -> list[Case]:
        """The cases in which gpured failed or was wrong."""
        return [
            case
            for case, row in self.cases.items()
            if any(row[name].failure or self.is_wrong(case, name) for name in row if name in OURS)
        ]

    def save(self, path: Path) -> None:
        cases = [
            {
                "case": case.title,
                "dtype": case.dtype,
                "ratio": self.ratio(case),
                "rival": (self.rival(case) or [None])[0],
                "target": case.target,
                "libraries": {name: asdict(measurement) for name, measurement in row.items()},
            }
            for case, row in self.cases.items()
        ]
        path.write_text(json.dumps({**vars(self), "cases": cases}, indent=1) + "\n")
