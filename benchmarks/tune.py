"""Time gpured alone on resident data, under other values of csrc/settings.h.

    python -m benchmarks.tune waves=1 waves=4 resident_blocks=3,batch_bytes=128 --only formula

Each argument is a column of the table, beside the defaults. Results are not checked here.
"""

import sys
import warnings

from . import options
from .catalogue import JOBS
from .data import MIB
from .failures import exit_status
from .jobs import Setup, compile_ahead, measure
from .tables import milliseconds, print_table


def main() -> int:
    parser = options.new_parser("benchmarks.tune", __doc__)
    parser.add_argument("settings", nargs="*")
    options.add_only(parser)
    options.add_size(parser)
    options.add_device(parser)
    arguments = parser.parse_args()
    jobs = [JOBS[name] for name in options.matching(list(JOBS), arguments.only)]
    device = options.choose_device(arguments.device)
    setup = Setup(device, (arguments.size or options.DEFAULT_MIB[device]) * MIB)
    warnings.simplefilter("ignore", RuntimeWarning)  # of empty groups
    columns = ["", *arguments.settings]
    compile_ahead(jobs, setup, columns)
    rows = ([job.name, *map(milliseconds, measure(job, setup, columns))] for job in jobs)
    print_table("Times in ms.", ["Job", "defaults", *arguments.settings], rows)
    return exit_status()


if __name__ == "__main__":
    sys.exit(main())
