"""The oracle's answers for a sample of each case's outputs, and errors against them."""

import contextlib
import ctypes
import multiprocessing
import os
import signal
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass

import numpy as np

from gpured import oracle

from .cases import WHOLE, Case, Grouping, Layout
from .data import CORES, MIB, Array, Datasets
from .groups import group_count, largest_group

PROMISED_ULPS = {"logsumexp": 3, "softmax": 4}  # every other operation is exact
_SAMPLE_ELEMENTS = 2**20
_SAMPLE_OUTPUTS = 4096
_SAMPLE_GROUPS = 1024
_PR_SET_PDEATHSIG = 1


def as_slice(indices: range) -> slice:
    return slice(indices.start, indices.stop, indices.step)


@dataclass(frozen=True)
class Question:
    """A call of the oracle on some rows or columns of a matrix, a stretch or some groups."""

    operation: str
    dataset: tuple[str, str]
    layout: Layout
    part: range

    def operands(self, datasets: Datasets) -> list[Array]:
        part = as_slice(self.part)
        index = (slice(None), part) if self.layout.axis == 0 else part
        return [operand[index] for operand in self.layout.operands(datasets[self.dataset])]


@dataclass(frozen=True)
class Probe:
    """Some of a result (None: a scalar result), and the question that has the same answer."""

    outputs: range | None
    question: Question


def _sample(outputs: int, wanted: int) -> range:
    # An odd step meets every position in a warp or tile, and the last output is always included.
    step = outputs // wanted | 1
    return range((outputs - 1) % step, outputs, step)


def _group_probes(case: Case, grouping: Grouping, datasets: Datasets) -> list[Probe]:
    indices, size = datasets[case.index_set], datasets[case.dataset].size
    count = group_count(grouping, indices)
    sample = _sample(count, min(max(_SAMPLE_ELEMENTS * count // size, 8), _SAMPLE_GROUPS))
    found = []
    if grouping.skewed:
        # The largest group is a stretch of the vector, which the oracle reads without a copy.
        g = largest_group(grouping)
        stretch = range(size) if grouping.keyword == "by" else range(indices[g], indices[g + 1])
        found.append(Probe(range(g, g + 1), Question(case.operation, case.dataset, WHOLE, stretch)))
        sample = sample[1:] if sample[0] == g else sample
    return [*found, Probe(sample, Question(case.operation, case.dataset, case.layout, sample))]


def probes(case: Case, datasets: Datasets) -> list[Probe]:
    def ask(operation: str, part: range) -> Question:
        return Question(operation, case.dataset, case.layout, part)

    if case.layout.grouping:
        return _group_probes(case, case.layout.grouping, datasets)
    shape = case.layout.operands(datasets[case.dataset])[0].shape
    if case.operation == "cumsum":
        assert case.layout == WHOLE
        head = range(min(shape[0], _SAMPLE_ELEMENTS))
        ends = shape[0] // 3, shape[0]
        later = [Probe(range(end - 1, end), ask("sum", range(end))) for end in ends]
        return [Probe(head, ask("cumsum", head)), *later]
    if case.layout.axis is None:
        return [Probe(None, ask(case.operation, range(shape[0])))]
    length, outputs = shape[case.layout.axis], shape[1 - case.layout.axis]
    sample = _sample(outputs, min(max(_SAMPLE_ELEMENTS // length, 2), _SAMPLE_OUTPUTS))
    return [Probe(sample, ask(case.operation, sample))]


def error(answer: Array, expected: Array) -> float:
    """The largest error in ulps of the expected value; for indices, how many are wrong."""
    if expected.dtype.kind == "i":
        return float(np.count_nonzero(answer != expected))
    with np.errstate(all="ignore"):
        ulps = np.abs(answer.astype(np.float64) - expected) / np.spacing(np.abs(expected))
    return float(np.where(np.isnan(ulps), np.inf, ulps).max())


_datasets: Datasets = {}  # filled in the workers only


def _start_worker(datasets: Datasets) -> None:
    _datasets.update(datasets)
    os.nice(19)
    # If a library crashes the parent, a worker must not live on and hold its output open.
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
    # Once it has freed a large block, glibc reuses the oracle's temporaries without page faults.
    np.empty(16 * MIB, np.uint8)


def _answer_for_groups(question: Question, grouping: Grouping) -> Array:
    function, part = getattr(oracle, question.operation), question.part
    values = _datasets[question.dataset]
    indices = _datasets[question.layout.name, question.dataset[1]]
    if grouping.keyword == "offsets":
        return np.array([function(values[indices[g] : indices[g + 1]]) for g in part])
    sampled = np.zeros(group_count(grouping, indices), bool)
    sampled[as_slice(part)] = True
    members = np.flatnonzero(sampled[indices])
    labels = (indices[members] - part.start) // part.step
    return np.asarray(function(values[members], by=labels, num_groups=len(part)))


def _answer(question: Question) -> Array:
    if question.layout.grouping:
        return _answer_for_groups(question, question.layout.grouping)
    axis = {} if question.layout.axis is None else {"axis": question.layout.axis}
    return np.ravel(getattr(oracle, question.operation)(*question.operands(_datasets), **axis))


class References:
    """Worker processes that put the questions to the oracle.

    A pass over 1 GiB takes the oracle tens of seconds, so it works while the libraries compile,
    and the workers are suspended whenever a call is being timed. They are forked, to share the
    data: create this before importing any peer.
    """

    def __init__(self, cases: Sequence[Case], datasets: Datasets) -> None:
        self.probes = {case: probes(case, datasets) for case in cases}
        questions = {probe.question for group in self.probes.values() for probe in group}
        self._pool = ProcessPoolExecutor(
            min(max(CORES - 2, 1), len(questions)),
            multiprocessing.get_context("fork"),
            _start_worker,
            (datasets,),
        )
        longest_first = sorted(questions, key=lambda q: -q.operands(datasets)[0].size)
        self._answers = {q: self._pool.submit(_answer, q) for q in longest_first}
        self._workers = multiprocessing.active_children()

    def ready(self, case: Case) -> bool:
        return all(self._answers[probe.question].done() for probe in self.probes[case])

    def expected(self, case: Case) -> Array:
        """The answers to the case's probes, joined. Waits for them."""
        return np.concatenate([self._answers[p.question].result() for p in self.probes[case]])

    @contextlib.contextmanager
    def suspended(self) -> Iterator[None]:
        try:
            self._signal(signal.SIGSTOP)
            yield
        finally:
            self._signal(signal.SIGCONT)

    def close(self) -> None:
        self._signal(signal.SIGKILL)
        self._pool.shutdown()

    def _signal(self, number: int) -> None:
        for worker in self._workers:
            if worker.pid and worker.is_alive():
                os.kill(worker.pid, number)
