"""Carrying on when one measurement fails."""

import contextlib
import sys
from collections.abc import Iterator

_faults: list[str] = []


class UnavailableError(Exception):
    """The library is installed, but cannot use the device."""


class WorkerError(Exception):
    """Another process failed. The message is already a description."""


def describe(problem: Exception) -> str:
    if isinstance(problem, ModuleNotFoundError):
        return f"{problem.name} is not installed"
    if isinstance(problem, UnavailableError | WorkerError):
        return str(problem)
    return f"{type(problem).__name__}: {' '.join(str(problem).split())[:200]}"


def report(what: str, why: str, *, is_fault: bool = True) -> None:
    """A fault is gpured's own, and sets the exit status."""
    print(f"{what}: {why}", file=sys.stderr, flush=True)
    if is_fault:
        _faults.append(what)


@contextlib.contextmanager
def survived(what: str, *, is_fault: bool = True) -> Iterator[None]:
    try:
        yield
    except Exception as problem:
        report(what, describe(problem), is_fault=is_fault)


def exit_status() -> int:
    return 1 if _faults else 0
