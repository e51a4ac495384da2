"""Compiling the kernels of a new executable side by side, before its steps need them in turn."""

from __future__ import annotations

from typing import Any

import numpy as np

from .. import _core
from .._arrays.device_array import DeviceArray
from .._arrays.views import Array
from .executable import Executable, Recorder, Step, slots_in


def _nothing() -> None:
    pass


def _reads_no_indices(recorder: Recorder, k: int) -> bool:
    """But for lengths that the user gave, which are there to be checked before any step has run."""
    return all(
        call.by is None
        and call.offsets is None
        and (call.lengths is None or call.lengths._op == "array")
        for call in (job._detail for job in recorder.passes[k])
    )


def foresee(
    recorder: Recorder, executable: Executable, arrays: list[Array], scalars: list[Any]
) -> None:
    """Replays the steps that allocate, and takes each pass only as far as choosing its kernel."""
    steps: list[Step] = []
    absent: set[int] = set()
    for k, step in enumerate(executable.steps):
        if step.function in (DeviceArray._empty, np.empty):
            steps.append(step)
            continue
        if (
            step.function is _core.reduce_formula
            and _reads_no_indices(recorder, k)
            and absent.isdisjoint(slots_in(step.arguments))
        ):
            steps.append(step._replace(function=_core.foresee_formula, targets=()))
        else:
            steps.append(Step(_nothing, (), (), step.released, None))
        absent.update(step.targets if isinstance(step.targets, tuple) else [step.targets])
    if sum(step.function is _core.foresee_formula for step in steps) > 1:
        _core.replay(executable._replace(steps=tuple(steps), results=None), arrays, scalars)
