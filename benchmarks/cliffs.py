"""Look for shapes, data and GPUs on which gpured slows down. Results are not checked here.

shapes         sums of every length and layout, against the speed of a bare read
certificate    sums that must all be redone exactly, against normal data
shared-memory  the main reductions with a T4's 64 KB of shared memory
"""

import math
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import gpured as gr

from . import options
from .cases import DTYPES
from .catalogue import JOBS, LAYOUTS
from .data import MIB
from .failures import exit_status
from .jobs import Job, Setup, bare_read_rate, compile_ahead, measure, vector
from .resident import empty, view
from .tables import Row, limit, milliseconds, print_table
from .timing import Call

LEAST_SHARE = 0.5
MOST_FALLBACK_COST = 5
SMALL_SHARED_MEMORY = f"shared_bytes={64 * 1024}"
_WORST_SHOWN = 10

_LENGTHS = sorted(
    {2**power + odd for power in (2, 3, 4, 5, 6, 7, 8, 10, 12) for odd in (-1, 0, 1)}
    | {2**power + odd for power in (14, 16, 18, 20, 22) for odd in (0, 1)}
    | {2, 6, 12, 24, 48, 100, 500, 2000, 2**24 - 1, 2**24}
)
_FALLBACK_LENGTHS = [2**power for power in (6, 7, 8, 10, 12, 16, 20, 24)]
_MAIN_JOBS = [
    f"{operation} {layout}"
    for operation in ("sum", "argmax", "var", "logsumexp")
    for layout in LAYOUTS
] + ["softmax rows of 4096", "cumsum whole", "sum 1000 labels", "exact sum whole"]


@dataclass(frozen=True)
class Sum:
    """A sum over one axis of as many elements as fit, with its result left on the device."""

    dtype: str
    shape: tuple[int, ...]  # -1 takes up the rest of the input
    axis: int = 1
    skip: int = 0
    transposed: bool = False
    defeats_certificate: bool = False

    def full_shape(self, setup: Setup) -> list[int]:
        rest = (setup.size(self.dtype) - self.skip) // -math.prod(self.shape)
        return [rest if extent == -1 else extent for extent in self.shape]

    def moved_bytes(self, setup: Setup) -> int:
        shape = self.full_shape(setup)
        inputs = math.prod(shape)
        return (inputs + inputs // shape[self.axis]) * setup.nbytes // setup.size(self.dtype)

    def __call__(self, setup: Setup) -> Call:
        data = vector(setup, self.dtype, defeats_certificate=self.defeats_certificate)
        shape = self.full_shape(setup)
        x = view(data, shape, skip=self.skip, steps=(1, shape[0]) if self.transposed else None)
        out = empty(shape[: self.axis] + shape[self.axis + 1 :], self.dtype, x)
        return partial(gr.sum, x, axis=self.axis, out=out, device=setup.device)


_LAYOUTS: dict[str, Callable[[str, int], Sum]] = {
    "rows": lambda dtype, n: Sum(dtype, (-1, n)),
    "misaligned rows": lambda dtype, n: Sum(dtype, (-1, n), skip=1),
    "transposed rows": lambda dtype, n: Sum(dtype, (-1, n), transposed=True),
    "n columns": lambda dtype, n: Sum(dtype, (-1, n), axis=0),
    "middle of (m, n, 3)": lambda dtype, n: Sum(dtype, (-1, n, 3)),
    "middle of (m, n, 32)": lambda dtype, n: Sum(dtype, (-1, n, 32)),
}


class Shapes:
    def __init__(self, setup: Setup) -> None:
        self.setup = setup
        self.sums = {
            (n, layout, dtype): make(dtype, n)
            for n in _LENGTHS
            for layout, make in _LAYOUTS.items()
            for dtype in DTYPES
            if all(make(dtype, n).full_shape(setup))
        }
        self.jobs = [self._job(*point) for point in self.sums]

    def _job(self, n: int, layout: str, dtype: str) -> Job:
        return Job(f"{layout}, n = {n:,}, {dtype}", self.sums[n, layout, dtype])

    def run(self) -> None:
        rate, shares = bare_read_rate(self.setup), {}

        def percent(point: tuple[int, str, str]) -> str:
            if point not in self.sums:
                return "-"
            job = self._job(*point)
            (seconds,) = measure(job, self.setup)
            share = self.sums[point].moved_bytes(self.setup) / seconds / rate
            if not math.isnan(share):
                shares[job] = share, seconds
            return f"{100 * share:.0f}"

        def row(n: int) -> Row:
            pairs = ([(n, layout, dtype) for dtype in DTYPES] for layout in _LAYOUTS)
            return [f"{n:,}", *(" / ".join(map(percent, pair)) for pair in pairs)]

        print_table(
            f"A sum's input and output bytes a second, in percent of a bare read's "
            f"{rate / 1e9:,.0f} GB/s, for float32 / float64.",
            ["n", *_LAYOUTS],
            map(row, sorted({n for n, _, _ in self.sums})),
        )
        worst = sorted(shares.items(), key=lambda item: item[1])[:_WORST_SHOWN]
        cliffs = sum(share < LEAST_SHARE for share, _ in shares.values())
        print_table(
            f"{cliffs} of {len(shares)} sums are under {LEAST_SHARE:.0%}. The worst:",
            ["Sum", "ms", "Share"],
            ([job.name, milliseconds(seconds), f"{share:.0%}"] for job, (share, seconds) in worst),
        )


class Certificate:
    def __init__(self, setup: Setup) -> None:
        self.setup = setup
        self.pairs = [pair for dtype in DTYPES for pair in self._pairs(dtype)]
        self.jobs = [job for pair in self.pairs for job in pair]

    def _pairs(self, dtype: str) -> Iterator[tuple[Job, Job]]:
        size = self.setup.size(dtype)
        for n in [*(n for n in _FALLBACK_LENGTHS if n < size), size]:
            name, rows = f"rows of {n:,}, {dtype}", Sum(dtype, (-1, n))
            yield Job(name, rows), Job(name, replace(rows, defeats_certificate=True))

    def run(self) -> None:
        def row(pair: tuple[Job, Job]) -> Row:
            (usual,), (redone,) = (measure(job, self.setup) for job in pair)
            ratio = redone / usual
            times = milliseconds(usual), milliseconds(redone)
            return [pair[0].name, *times, f"{ratio:.2f}", limit(MOST_FALLBACK_COST, ratio)]

        print_table(
            "Sums of values that span 200 binades and cancel, which no certificate accepts, in ms.",
            ["Sum", "Normal data", "Cancelling data", "Ratio", "Target"],
            map(row, self.pairs),
        )


class SharedMemory:
    def __init__(self, setup: Setup) -> None:
        self.setup = setup
        usual = [JOBS[f"{name} {dtype}"] for name in _MAIN_JOBS for dtype in DTYPES]
        capped = [replace(job, settings=f"{job.settings},{SMALL_SHARED_MEMORY}") for job in usual]
        self.jobs = usual + capped

    def run(self) -> None:
        def cell(name: str) -> str:
            usual, capped = measure(JOBS[name], self.setup, ["", SMALL_SHARED_MEMORY])
            return f"{milliseconds(capped)} ({capped / usual:.2f})"

        print_table(
            "With 64 KB of shared memory: ms, and in brackets the ratio to having all of it.",
            ["Job", *DTYPES],
            ([name, *(cell(f"{name} {dtype}") for dtype in DTYPES)] for name in _MAIN_JOBS),
        )


_PARTS = {"shapes": Shapes, "certificate": Certificate, "shared-memory": SharedMemory}


def main() -> int:
    parser = options.new_parser("benchmarks.cliffs", __doc__)
    parser.add_argument("--parts", nargs="+", choices=list(_PARTS), default=list(_PARTS))
    options.add_size(parser)
    options.add_device(parser)
    arguments = parser.parse_args()
    device = options.choose_device(arguments.device)
    setup = Setup(device, (arguments.size or options.DEFAULT_MIB[device]) * MIB)
    parts = [_PARTS[name](setup) for name in arguments.parts]
    compile_ahead([job for part in parts for job in part.jobs], setup)
    for part in parts:
        part.run()
    return exit_status()


if __name__ == "__main__":
    sys.exit(main())
