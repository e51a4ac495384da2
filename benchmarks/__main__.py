"""Time gpured beside the other installed array libraries, and check its answers.

Prints Markdown. The exit status is 1 if gpured fails or is wrong; a missed target is only marked.
"""

import argparse
import contextlib
import io
import sys
from pathlib import Path

import numpy as np

import gpured as gr

from .cases import select
from .peers import PEERS
from .report import markdown
from .results import Results
from .runner import Runner

DEFAULT_MIB = {"cuda": 1024, "cpu": 16}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument(
        "--cases",
        nargs="+",
        default=[],
        metavar="TEXT",
        help="run the cases whose names contain any of these, such as 'var,' or '16, float32'",
    )
    parser.add_argument("--list", action="store_true", help="print the names of the cases and exit")
    parser.add_argument(
        "--peers",
        nargs="*",
        choices=list(PEERS),
        help="compare with these only, or with none (default: all that are installed, though "
        "beside GPU peers numpy runs only on the host array and scipy not at all)",
    )
    parser.add_argument(
        "--size",
        type=int,
        metavar="MIB",
        help="size of each input (default: 1024 on a GPU, 16 on the CPU); "
        "a full run needs about 16 times as much host memory",
    )
    parser.add_argument(
        "--device",
        choices=["auto", "cpu", "cuda"],
        default="auto",
        help="auto (the default) uses the CPU if there is no GPU; cuda never does",
    )
    parser.add_argument("--json", type=Path, metavar="FILE", help="save all figures as they come")
    parser.add_argument(
        "--time-limit",
        type=float,
        default=135,
        metavar="SECONDS",
        help="skip the peers' remaining cases after this long (default: %(default)s)",
    )
    arguments = parser.parse_args()
    if arguments.size is not None and arguments.size < 1:
        parser.error("--size must be at least 1")
    return arguments


def choose_device(requested: str) -> str:
    if requested == "cpu":
        return "cpu"
    try:
        gr.to_device(np.zeros(1), "cuda")
    except gr.CudaError as problem:
        if requested == "cuda":
            sys.exit(f"--device cuda: {problem}")
        print(f"No usable GPU, so comparing on the CPU: {problem}", file=sys.stderr)
        return "cpu"
    return "cuda"


def main() -> int:
    arguments = parse_arguments()
    if arguments.list:
        print(*(case.name for case in select(arguments.cases, "cuda")), sep="\n")
        return 0
    device = choose_device(arguments.device)
    cases = select(arguments.cases, device)
    if not cases:
        sys.exit(f"no case for the {device} device matches {arguments.cases}; see --list")
    with contextlib.redirect_stdout(io.StringIO()) as config:
        gr.show_config()
    size = arguments.size or DEFAULT_MIB[device]
    results = Results(device, size, config.getvalue(), {case: {} for case in cases})
    Runner(results, arguments.json, arguments.time_limit).run(arguments.peers)
    print(markdown(results))
    return 1 if results.faults() else 0


if __name__ == "__main__":
    sys.exit(main())
