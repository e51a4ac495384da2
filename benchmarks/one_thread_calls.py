"""Time everyday calls on one CPU thread against the fastest of NumPy, SciPy, Bottleneck and pandas.

Times are the process's own, and the least of several turns. Every answer is checked.
"""

import os

# NumPy's BLAS reads these as it loads.
os.environ.update(OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1", GPURED_NUM_THREADS="1")

import statistics
import sys
from collections.abc import Iterable, Iterator
from functools import partial
from time import process_time
from typing import Any

import numpy as np

import gpured as gr
from gpured._runtime.settings import overridden

from . import options
from .data import MIB
from .everyday import Contest, contests, small_chunks
from .failures import exit_status, report, survived
from .tables import Row, limit, milliseconds, print_table
from .timing import Call

MEAN_TARGET, WORST_TARGET, GROWTH_TARGET = 1.2, 5, 15
_DEFAULT_MIB = 32
_TURNS = 5
_TURN_SECONDS = 0.004  # a briefer call is repeated
# Of the largest magnitude. Far above the peers' rounding, and far below a mistake's.
_TOLERANCES = {"e": 1e-2, "f": 1e-3}


def _agree(ours: Any, theirs: Any) -> bool:
    ours, theirs = np.asarray(ours), np.asarray(theirs)
    if ours.shape != theirs.shape or ours.dtype.kind not in "fc":
        return np.array_equal(ours, theirs)
    tolerance = _TOLERANCES.get(ours.dtype.char, 1e-9) * np.abs(ours).max()
    return bool(np.abs(ours - theirs).max() <= tolerance)


def _turn(call: Call, repeats: int) -> float:
    start = process_time()
    for _ in range(repeats):
        call()
    return (process_time() - start) / repeats


def _times(contest: Contest, turn_seconds: float) -> tuple[float, float, str]:
    """gpured's time, and the fastest peer's with its name. They take turns."""
    name, ours, peers = contest
    answer = ours()
    for peer, theirs in peers.items():
        if not _agree(answer, theirs()):
            report(name, f"the answer differs from {peer}'s")
    calls = [ours, *peers.values()]
    repeats = [max(1, int(turn_seconds / max(_turn(call, 1), 1e-6))) for call in calls]
    own, *others = np.min([list(map(_turn, calls, repeats)) for _ in range(_TURNS)], axis=0)
    return own, *min(zip(others, peers, strict=True))


def _with_vectors(bits: int, call: Call) -> Any:
    with overridden(vector_bits=bits):
        return call()


def _against_avx2(contest: Contest) -> Contest:
    name, ours, _ = contest
    return name, partial(_with_vectors, 512, ours), {"AVX2": partial(_with_vectors, 256, ours)}


def _rows(chosen: Iterable[Contest], turn_seconds: float) -> Iterator[Row]:
    ratios = []
    for contest in chosen:
        with survived(contest[0]):
            ours, theirs, peer = _times(contest, turn_seconds)
            ratios.append(ratio := ours / theirs)
            times = milliseconds(ours), milliseconds(theirs)
            yield [contest[0], *times, peer, f"{ratio:.2f}", limit(WORST_TARGET, ratio)]
    if ratios:
        mean = statistics.geometric_mean(ratios)
        yield ["geometric mean", "", "", "", f"{mean:.2f}", limit(MEAN_TARGET, mean)]


def _growth(chunks: int) -> Iterator[Row]:
    with survived("growth"):
        few, many = (_times(small_chunks(count), 0)[0] for count in (chunks, 10 * chunks))
        times = milliseconds(few), milliseconds(many)
        yield ["Accumulator", *times, f"{many / few:.1f}", limit(GROWTH_TARGET, many / few)]


def main() -> int:
    parser = options.new_parser("benchmarks.one_thread_calls", __doc__)
    parser.add_argument(
        "--size",
        type=options.positive,
        default=_DEFAULT_MIB,
        metavar="MIB",
        help="size of a float64 input (default: %(default)s); others have as many elements",
    )
    parser.add_argument(
        "--against-avx2", action="store_true", help="take gpured's own AVX2 loops as the only peer"
    )
    options.add_only(parser)
    options.add_json(parser)
    arguments = parser.parse_args()
    elements, share = arguments.size * MIB // 8, min(arguments.size / _DEFAULT_MIB, 1)
    chosen = (
        _against_avx2(contest) if arguments.against_avx2 else contest
        for contest in contests(elements)
        if any(text in contest[0] for text in arguments.only)
    )
    chunks = max(round(60 * share), 2)
    with gr.use_device("cpu"):
        print_table(
            f"One CPU thread, in ms: {elements:,} elements.",
            ["Call", "gpured", "Fastest peer", "Peer", "Ratio", "Target"],
            _rows(chosen, _TURN_SECONDS * share),
            arguments.json,
        )
        print_table(
            "Chunks of 1,000 elements, with 100 groups for each chunk, in ms.",
            ["Work", f"{chunks} chunks", f"{10 * chunks} chunks", "Growth", "Target"],
            _growth(chunks),
        )
    return exit_status()


if __name__ == "__main__":
    sys.exit(main())
