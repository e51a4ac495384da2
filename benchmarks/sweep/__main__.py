"""Time ordinary calls beside the fastest of PyTorch, torch.compile and CuPy. It needs PyTorch.

Operands are PyTorch tensors, settings are the defaults, and large results stay on the GPU. Each
answer is checked against PyTorch's. A row's name gives its sizes at seed 0. The exit status is 1
if gpured fails or an answer differs.
"""

import argparse
import contextlib
import json
import os
import statistics
import sys
import warnings
from collections.abc import Iterator
from dataclasses import asdict

import torch

import gpured as gr

from .. import options, tables
from ..failures import exit_status, survived
from ..tables import milliseconds, print_table
from .data import SCALES, Data
from .kinds import KINDS
from .measuring import Figures, measure, profile
from .rows import Row


def parse_arguments() -> argparse.Namespace:
    parser = options.new_parser("benchmarks.sweep", __doc__)
    parser.add_argument(
        "--kinds", nargs="+", choices=list(KINDS), default=list(KINDS), help="run these kinds"
    )
    options.add_only(parser)
    parser.add_argument(
        "--seed", type=int, default=0, help="any but 0 varies the widths, sizes and group counts"
    )
    parser.add_argument(
        "--scale", choices=list(SCALES), help="default: full on a GPU, tiny on the CPU"
    )
    options.add_device(parser)
    parser.add_argument(
        "--no-compile", action="store_true", help="leave out torch.compile, which takes seconds"
    )
    parser.add_argument("--no-busy", action="store_true", help="leave out the GPU's busy times")
    options.add_json(parser)
    return parser.parse_args()


class Sweep:
    def __init__(self, arguments: argparse.Namespace) -> None:
        self.arguments = arguments
        rows = {row.name: row for kind in arguments.kinds for row in KINDS[kind].rows}
        self.rows = [rows[name] for name in options.matching(list(rows), arguments.only)]
        self.device = options.choose_device(arguments.device)
        on_gpu = self.device == "cuda"
        if on_gpu and not torch.cuda.is_available():
            sys.exit("this PyTorch cannot use the GPU; install one that can, or pass --device cpu")
        self.machine = torch.cuda.get_device_name() if on_gpu else "the CPU"
        self.scale = arguments.scale or ("full" if on_gpu else "tiny")
        self.figures: dict[str, Figures] = {}

    def run(self) -> None:
        with gr.use_device("cpu") if self.device == "cpu" else contextlib.nullcontext():
            print_table(
                f"Wall times in ms on {self.machine}, at {self.scale} scale and seed "
                f"{self.arguments.seed}. A star marks a ratio that lacks its torch.compile peer.",
                ["Row", "gpured", "Peer", "Ratio", "Fastest peer", "First call", "Check", "Inputs"],
                map(self._timed_row, self.rows),
            )
            print_table(
                "Ratios to the fastest peer, of the rows that agree. Starred rows count apart.",
                ["Kind", "Rows", "Median", "Worst", "Worst row"],
                self._summary(),
            )
            # Last, because the profiler's hooks stay in the driver and slow every later launch.
            if self.device == "cuda" and not self.arguments.no_busy:
                print_table(
                    "The GPU's time in gpured's kernels and copies, beside the wall time, in ms.",
                    ["Row", "Wall", "Busy", "Kernels and copies", "Peer"],
                    (self._busy_row(row) for row in self.rows if self.figures[row.name].seconds),
                )

    @contextlib.contextmanager
    def _data_for(self, row: Row, *, is_fault: bool) -> Iterator[Data]:
        with survived(row.name, is_fault=is_fault):
            torch.cuda.empty_cache()
            yield Data(row.name, self.arguments.seed, self.scale, self.device)
        self._save()

    def _timed_row(self, row: Row) -> tables.Row:
        figures = self.figures[row.name] = Figures(row.name, row.kind)
        with self._data_for(row, is_fault=True) as data:
            if row.needs and not hasattr(gr, row.needs):
                figures.status = "absent"
            else:
                job = row.prepare(data)
                figures.inputs = ", ".join(data.drawn)
                measure(job, figures, self.device, compiles=not self.arguments.no_compile)
        fastest = min(figures.peers, key=figures.peers.__getitem__, default="")
        return [
            row.name,
            milliseconds(figures.seconds),
            milliseconds(figures.peers.get(fastest)),
            f"{figures.ratio:.2f}{'*' * figures.lacks_compiled_peer}" if figures.ratio else "",
            fastest,
            milliseconds(figures.first_call),
            figures.status if figures.status in ("agrees", "absent") else f"**{figures.status}**",
            figures.inputs,
        ]

    def _busy_row(self, row: Row) -> tables.Row:
        figures = self.figures[row.name]
        with self._data_for(row, is_fault=False) as data:
            profile(row.prepare(data), figures)
        return [
            row.name,
            milliseconds(figures.seconds),
            milliseconds(figures.busy),
            "" if figures.launches is None else str(figures.launches),
            milliseconds(min(figures.peers.values(), default=None)),
        ]

    def _summary(self) -> Iterator[tables.Row]:
        rated = [row for row in self.figures.values() if row.ratio and row.status == "agrees"]
        whole = [row for row in rated if not row.lacks_compiled_peer]
        parts = {kind: [row for row in whole if row.kind == kind] for kind in KINDS}
        parts |= {"all": whole, "starred": [row for row in rated if row.lacks_compiled_peer]}
        for label, rows in parts.items():
            if rows:
                median = statistics.median(row.ratio for row in rows)
                worst = max(rows, key=lambda row: row.ratio)
                yield [label, str(len(rows)), f"{median:.2f}", f"{worst.ratio:.2f}", worst.name]

    def _save(self) -> None:
        if self.arguments.json:
            run = {
                "machine": self.machine,
                "gpured": gr.__version__,
                "torch": str(torch.__version__),
                "scale": self.scale,
                "seed": self.arguments.seed,
                "rows": [asdict(figures) for figures in self.figures.values()],
            }
            self.arguments.json.write_text(json.dumps(run, indent=1) + "\n")


if __name__ == "__main__":
    os.environ.setdefault("TORCHINDUCTOR_COMPILE_THREADS", "1")
    warnings.simplefilter("ignore")  # some rows have slices that are all NaN
    Sweep(parse_arguments()).run()
    sys.exit(exit_status())
