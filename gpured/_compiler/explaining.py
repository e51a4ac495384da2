"""What evaluating some lazy values would do."""

from __future__ import annotations

import html
from typing import NamedTuple

from .. import _core
from .._arrays.slots import Slot
from .._calls.traits import MAP
from .._graph.formula_text import formula_text
from .._graph.node import Lazy
from .._runtime.types import Input
from .evaluation import as_pairs, roots_of
from .executable import TRANSFER_REASON, Executable, Recorder, slots_in
from .requests import Request, recorded

_HEADINGS = ("step", "what", "detail")


class Explanation(NamedTuple):
    """What `explain` gives. It prints as text, and as a table in a notebook."""

    device: str
    passes: int
    temporary_bytes: int  # the most at once, without the results
    transferred_bytes: int  # likewise, of arrays that are brought whole from another device
    rows: tuple[tuple[str, str, str], ...]

    @property
    def _summary(self) -> str:
        passes = "1 pass" if self.passes == 1 else f"{self.passes} passes"
        text = f"{passes} on {self.device}, with {self.temporary_bytes:,} bytes of temporaries"
        moved = self.transferred_bytes
        return f"{text} and {moved:,} of arrays brought there" if moved else text

    def __repr__(self) -> str:
        lines = (f"  {step}: {what}\n      {detail}" for step, what, detail in self.rows)
        return "\n".join([self._summary, *lines])

    def _repr_html_(self) -> str:
        def row(cells: tuple[str, ...], tag: str) -> str:
            return "<tr>" + "".join(f"<{tag}>{html.escape(c)}</{tag}>" for c in cells) + "</tr>"

        body = row(_HEADINGS, "th") + "".join(row(cells, "td") for cells in self.rows)
        return f"<table><caption>{html.escape(self._summary)}</caption>{body}</table>"


def _described(slot: Slot) -> str:
    return f"{slot.dtype.name}[{', '.join(map(str, slot.shape))}]"


def _job_text(job: Lazy) -> str:
    node = job._operands[0] if job._detail.name == MAP else job
    return formula_text(node._operands[0] if node._op == "quiet" else node)


class _Report:
    def __init__(self) -> None:
        self.rows: list[tuple[str, str, str]] = []
        self.passes, self._counts = 0, {"copy": 0, "temporary": 0}

    def describe(
        self, recorder: Recorder, executable: Executable, names: dict[int, str], when: str
    ) -> None:
        """`names` has those of the slots so far."""
        slots = recorder.slots
        for k, step in enumerate(executable.steps):
            if isinstance(made := step.targets, int) and made in recorder.reasons:
                kind = "copy" if recorder.reasons[made] == TRANSFER_REASON else "temporary"
                self._counts[kind] += 1
                names[made] = f"{kind} {self._counts[kind]}"
                size = f"{_described(slots[made])}, {slots[made].nbytes:,} bytes"
                self.rows.append((names[made] + when, size, recorder.reasons[made]))
            if k in recorder.passes:
                self.passes += 1
                used = sorted(set(slots_in(step.arguments)) & names.keys())
                reads = ", ".join(f"{names[n]} ({_described(slots[n])})" for n in used)
                jobs = "; ".join(map(_job_text, recorder.passes[k]))
                looped = ", ".join(recorder.loops.get(k, ()))
                loops = f"; for each element, loops over {looped}" if looped else ""
                self.rows.append(
                    (f"pass {self.passes}{when}", jobs, f"uses {reads or 'no array'}{loops}")
                )
            if inner := recorder.batches.get(k):
                known = {
                    n: names[a.number] for n, a in enumerate(inner.arrays) if a.number in names
                }
                each = f", in each of {inner.repeats:,} batches"
                self.describe(inner.recorder, inner.executable, known, each)


def explain(*values: Input, device: str | None = None) -> Explanation:
    """Tells how `evaluate` would compute lazy `values`, and computes nothing.

    The report has each pass with what it reads, and each temporary with the reason for it.

    >>> x = gr.lazy(np.ones((5000, 100)))
    >>> report = gr.explain(((x - x.mean(axis=0)) ** 2).sum(), device="cpu")
    >>> report.passes, report.temporary_bytes
    (2, 800)
    """
    if not values:
        raise TypeError("explain needs at least one value")
    roots = tuple(map(as_pairs, roots_of(values)))
    arrays, numbers = _core.bind_graph(roots)
    recorder, executable = recorded(
        Request(roots, None, device, None, False, False, arrays, numbers)
    )
    report = _Report()
    report.describe(recorder, executable, {k: f"array {k + 1}" for k in range(len(arrays))}, "")
    gpu = executable.gpu
    name = "cpu" if gpu is None else f"cuda:{_core.describe_gpu(gpu)[0]}"
    held, moved = (recorder.peak_bytes(executable, of_transfers=each) for each in (False, True))
    return Explanation(name, report.passes, held, moved, tuple(report.rows))
