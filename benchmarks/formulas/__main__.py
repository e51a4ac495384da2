"""Time nine formulas in gpured beside JAX, torch.compile and hand-written Numba kernels.

A timed call starts from resident data and ends with a NumPy result, and gpured's includes building
the expression. Each library runs each formula in a process of its own. The exit status is 1 if
gpured fails or a peer's answer differs; a missed target is only marked.
"""

import argparse
import json
import sys
import tempfile
from collections.abc import Iterator
from time import perf_counter
from typing import Any

from .. import options
from ..failures import exit_status, report, survived
from ..processes import Worker
from ..results import GPURED
from ..tables import Row, limit, milliseconds, print_table
from .agreement import agrees, difference
from .workers import FEW_POINTS, Outcome, run_gpured, run_peer
from .workloads import DEFAULT_SCALE, FORMULAS

PEERS = ["numba", "torch.compile", "jax"]
MOST_COMPILE_MS = 1000
MOST_HOST_MS = 0.5


def parse_arguments() -> argparse.Namespace:
    parser = options.new_parser("benchmarks.formulas", __doc__)
    options.add_only(parser)
    parser.add_argument(
        "--peers",
        nargs="*",
        choices=[*PEERS, "numpy"],
        default=PEERS,
        help="compare with these only, or with none; numpy stores every pair, so scale it down",
    )
    parser.add_argument(
        "--scale",
        type=float,
        help="the share of the rows, points or frames (default: 1 on a GPU, 0.005 on the CPU)",
    )
    options.add_device(parser)
    options.add_json(parser)
    parser.add_argument(
        "--time-limit",
        type=float,
        default=90,
        metavar="SECONDS",
        help="drop a process that takes longer to get ready or to be timed (default: %(default)s)",
    )
    return parser.parse_args()


class Comparison:
    def __init__(self, arguments: argparse.Namespace) -> None:
        self.names = options.matching(list(FORMULAS), arguments.only)
        self.peers, self.json_path = arguments.peers, arguments.json
        self.time_limit = arguments.time_limit
        self.device = options.choose_device(arguments.device)
        self.scale = arguments.scale or DEFAULT_SCALE[self.device]
        self.workers: dict[tuple[str, str], Worker] = {}
        self.ready: set[tuple[str, str]] = set()
        self.ours: dict[str, Outcome] = {}
        self.figures: dict[str, dict[str, Any]] = {name: {} for name in self.names}

    def run(self) -> None:
        with tempfile.TemporaryDirectory() as caches:
            try:
                self._get_ready(caches)
                self._print_gpured()
                if self.peers:
                    self._print_peers()
            finally:
                # Only now, so that no exit disturbs a time or the GPU's free memory.
                for stop in Worker.kill, Worker.close:
                    for worker in self.workers.values():
                        stop(worker)

    def _get_ready(self, caches: str) -> None:
        start = perf_counter()
        for name in self.names:
            job = FORMULAS[name], self.scale, self.device
            self.workers[name, GPURED] = Worker(run_gpured, *job, tempfile.mkdtemp(dir=caches))
            for peer in self.peers:
                self.workers[name, peer] = Worker(run_peer, peer, *job)
        for (name, library), worker in self.workers.items():
            with survived(f"{library} on {name}", is_fault=library == GPURED):
                worker.receive(max(start + self.time_limit - perf_counter(), 0))
                self.ready.add((name, library))
        print(f"ready after {perf_counter() - start:.1f} s", file=sys.stderr, flush=True)

    def _measure(self, name: str, library: str) -> Outcome | None:
        if (name, library) in self.ready:
            with survived(f"{library} on {name}", is_fault=library == GPURED):
                self.workers[name, library].resume()
                outcome: Outcome = self.workers[name, library].receive(self.time_limit)
                figures = {key: value for key, value in vars(outcome).items() if key != "answer"}
                self._save(name, {library: figures})
                return outcome
        return None

    def _save(self, name: str, figures: dict[str, Any]) -> None:
        self.figures[name].update(figures)
        if self.json_path:
            run = {"device": self.device, "scale": self.scale, "formulas": self.figures}
            self.json_path.write_text(json.dumps(run, indent=1) + "\n")

    def _print_gpured(self) -> None:
        print_table(
            f"gpured on {self.device} at {self.scale:g} of the full sizes, in ms. A first call has "
            "an empty cache. As a new expression, it has the kernels that all calls share, such as "
            "those that merge and copy. Memory is the peak on the GPU beyond the inputs.",
            ["Formula", "Call", "First call", "As a new expression", "Target", "MiB"],
            self._gpured_rows(),
        )
        for name, outcome in self.ours.items():
            if seconds := outcome.on_few_points:
                figure, target = milliseconds(seconds), limit(MOST_HOST_MS, 1e3 * seconds)
                print(f"The {name} of {FEW_POINTS} points: {figure} ms, target {target}.\n")

    def _gpured_rows(self) -> Iterator[Row]:
        for name in self.names:
            if outcome := self._measure(name, GPURED):
                self.ours[name] = outcome

                yield [
                    name,
                    milliseconds(outcome.seconds),
                    milliseconds(outcome.first_call),
                    milliseconds(outcome.new_expression),
                    limit(MOST_COMPILE_MS, 1e3 * outcome.new_expression),
                    "" if outcome.device_mib is None else f"{outcome.device_mib:.0f}",
                ]

    def _print_peers(self) -> None:
        print_table(
            "Times in ms. In brackets, a peer's largest difference from gpured over the largest "
            "result, or the share of indices that differ. Ratios are to the fastest peer that "
            "agrees, and their limits apply only to a GPU at full size.",
            ["Formula", GPURED, *self.peers, "Ratio", "Target"],
            map(self._peer_row, self.names),
        )

    def _peer_row(self, name: str) -> Row:
        ours, formula = self.ours.get(name), FORMULAS[name]
        cells, rivals = [], []
        for peer in self.peers:
            theirs = self._measure(name, peer)
            cells.append(milliseconds(theirs and theirs.seconds))
            if ours and theirs:
                cells[-1] += f" ({difference(ours.answer, theirs.answer):.0e})"
                if agrees(ours.answer, theirs.answer):
                    rivals.append(theirs.seconds)
                else:
                    cells[-1] += " **differs**"
                    report(name, f"gpured and {peer} differ")
        ratio = ours.seconds / min(rivals) if ours and rivals else None
        self._save(name, {"ratio": ratio, "target": formula.target})
        judged = ratio if self.device == "cuda" and self.scale == 1 else None
        return [
            name,
            milliseconds(ours and ours.seconds),
            *cells,
            f"{ratio:.2f}" if ratio else "",
            limit(formula.target, judged),
        ]


if __name__ == "__main__":
    Comparison(parse_arguments()).run()
    sys.exit(exit_status())
