"""Time the path for GPUs with slow float64 arithmetic beside the usual one, on the GPU at hand.

Nsight Compute (`ncu`), if installed, counts each path's FP64 instructions and conversions. From
those alone comes an estimate of the most that a T4 could reach. Results are not checked here.
"""

import csv
import shutil
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import gpured as gr

from . import options
from .cases import DTYPES
from .data import MIB
from .failures import exit_status, survived
from .jobs import Job, Setup, bare_read_rate, compile_ahead, measure, overridden, vector
from .resident import view
from .tables import Row, print_table
from .timing import Call

PATHS = ["weak_fp64=-1", "weak_fp64=1"]
METRICS = [f"smsp__sass_thread_inst_executed_op_{op}_pred_on.sum" for op in ("fp64", "conversion")]
# A T4 has 40 multiprocessors of two FP64 units, and sustains about 1.4 GHz and 280 GB/s.
T4_INSTRUCTIONS_A_BYTE = 40 * 2 * 1.4 / 280


@dataclass(frozen=True)
class Reduction:
    name: str
    dtype: str

    def operands(self, setup: Setup) -> list[gr.DeviceArray]:
        data, count = vector(setup, self.dtype), 2 if self.name == "dot" else 1
        size = data.size // count
        return [view(data, (size,), skip=k * size) for k in range(count)]

    def __call__(self, setup: Setup) -> Call:
        return partial(getattr(gr, self.name), *self.operands(setup), device=setup.device)


REDUCTIONS = [
    Reduction(name, dtype)
    for dtype in DTYPES
    for name in ("sum", "mean", "var", "std", "dot", "norm", "logsumexp")
    if (name, dtype) != ("logsumexp", "float64")
]


def call_each_once(setup: Setup) -> None:
    for reduction in REDUCTIONS:
        for path in PATHS:
            with overridden(path):
                reduction(setup)()


def instruction_counts(setup: Setup) -> list[float]:
    """For each call of `call_each_once`: a kernel that reduces, and any that then merges."""
    profiler = ["ncu", "--csv", "--print-units=base", "--clock-control=none"]
    profiler += ["--kernel-name=regex:gr_(reduce|merge)", f"--metrics={','.join(METRICS)}"]
    child = [sys.executable, "-m", __spec__.name, "--once", f"--size={setup.nbytes // MIB}"]
    run = subprocess.run([*profiler, *child], capture_output=True, text=True, check=False)
    counts: dict[str, float] = {}  # by the number of each call's first kernel
    for row in csv.DictReader(line for line in run.stdout.splitlines() if line.startswith('"')):
        first = row["ID"] if "reduce" in row["Kernel Name"] else next(reversed(counts))
        counts[first] = counts.get(first, 0) + float(row["Metric Value"].replace(",", ""))
    if run.returncode or len(counts) != len(REDUCTIONS) * len(PATHS):
        raise RuntimeError(f"{len(counts)} calls counted: {run.stdout[-1000:]}{run.stderr[-1000:]}")
    return list(counts.values())


def rows(setup: Setup, counts: list[float]) -> Iterator[Row]:
    rate, counted = bare_read_rate(setup), iter(counts)
    for reduction in REDUCTIONS:
        times = measure(Job(reduction.name, reduction), setup, PATHS)
        totals = [next(counted) for _ in PATHS if counts]
        elements = reduction.operands(setup)[0].size
        affordable = T4_INSTRUCTIONS_A_BYTE * setup.nbytes
        yield [
            f"`{reduction.name}`, {reduction.dtype}",
            " / ".join(f"{100 * setup.nbytes / seconds / rate:.0f}" for seconds in times),
            " / ".join(f"{total / elements:.2f}" for total in totals),
            " / ".join(f"{100 * affordable / max(total, affordable):.0f}" for total in totals),
        ]


def main() -> int:
    parser = options.new_parser("benchmarks.weak_fp64", __doc__)
    options.add_size(parser)
    options.add_device(parser)
    options.add_json(parser)
    parser.add_argument("--once", action="store_true", help="only make each call, for a profiler")
    arguments = parser.parse_args()
    device = options.choose_device(arguments.device)
    setup = Setup(device, (arguments.size or options.DEFAULT_MIB[device]) * MIB)
    if arguments.once:
        call_each_once(setup)
        return 0
    compile_ahead([Job(reduction.name, reduction) for reduction in REDUCTIONS], setup, PATHS)
    counts: list[float] = []
    if device == "cuda" and shutil.which("ncu"):
        with survived("ncu"):
            counts = instruction_counts(setup)
    print_table(
        "Each cell has the usual path, and then that for weak FP64.",
        ["Call", "% of the read rate", "FP64 instructions an element", "T4: at most %, estimated"],
        rows(setup, counts),
        arguments.json,
    )
    return exit_status()


if __name__ == "__main__":
    sys.exit(main())
