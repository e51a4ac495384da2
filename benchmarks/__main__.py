"""Time gpured beside the other installed array libraries, and check its answers.

Prints Markdown. The exit status is 1 if gpured fails or is wrong; a missed target is only marked.
A full run needs about 16 times --size of host memory.

The other benchmarks are `python -m benchmarks.NAME`:

sweep             ordinary calls on PyTorch tensors, with default settings, against the fastest peer
formulas          fused formulas against JAX, torch.compile and Numba
formulas.bounded  10^12 pairs and 10^8 Monte Carlo paths in bounded memory, and Ctrl-C
formulas.totals   exact short sums against the same terms added as written
elementary        each function's worst error over every float32
tables_and_maps   the .gr accessors against pandas, polars and xarray
one_thread        one CPU thread against NumPy and SciPy
one_thread_calls  everyday calls on one CPU thread against the fastest peer
statistics        medians and windows on one CPU thread against NumPy and Bottleneck
upstream          the tests of NumPy, SciPy and Bottleneck, on gpured's functions
cliffs            awkward shapes, hostile data and little shared memory
weak_fp64         the path for GPUs with slow float64, beside the usual one
crossover         when a NumPy array repays the trip to the GPU
startup           the import and the first call
accumulate        Accumulator.add beside the single call
streaming         a host array far larger than the limit on GPU memory, and Ctrl-C
large_median      the median of such an array
validator         gpured.testing's verdicts on right and wrong kernels
tune              other values of csrc/settings.h
page              rewrites the tables and chart of docs/performance.md from what --json saved
"""

import argparse
import contextlib
import io
import sys

import gpured as gr

from . import options
from .cases import select
from .peers import PEERS
from .report import markdown
from .results import Results
from .runner import Runner


def parse_arguments() -> argparse.Namespace:
    parser = options.new_parser("benchmarks", __doc__)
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
    options.add_size(parser)
    options.add_device(parser)
    options.add_json(parser)
    parser.add_argument(
        "--time-limit",
        type=float,
        default=135,
        metavar="SECONDS",
        help="skip the peers' remaining cases after this long (default: %(default)s)",
    )
    return parser.parse_args()


def main() -> int:
    arguments = parse_arguments()
    if arguments.list:
        print(*(case.name for case in select(arguments.cases, "cuda")), sep="\n")
        return 0
    device = options.choose_device(arguments.device)
    cases = select(arguments.cases, device)
    if not cases:
        sys.exit(f"no case for the {device} device matches {arguments.cases}; see --list")
    with contextlib.redirect_stdout(io.StringIO()) as config:
        gr.show_config()
    size = arguments.size or options.DEFAULT_MIB[device]
    results = Results(device, size, config.getvalue(), {case: {} for case in cases})
    Runner(results, arguments.json, arguments.time_limit).run(arguments.peers)
    print(markdown(results))
    return 1 if results.faults() else 0


if __name__ == "__main__":
    sys.exit(main())
