"""Time importing gpured, and its first call, in fresh processes."""

import compileall
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import gpured as gr

from . import options
from .failures import WorkerError, exit_status, survived
from .processes import empty_cache_environment
from .tables import Row, limit, milliseconds, print_table

MOST_IMPORT_MS = 30
MOST_FIRST_CALL_MS = 1500
_FIRST_CALL = "gpured.sum(numpy.ones(1000), device=sys.argv[1])"


def _seconds(imports: str, statement: str, device: str, folder: str, cache: str) -> float:
    program = (
        f"import sys, time, {imports}; start = time.perf_counter(); {statement}; "
        "print(time.perf_counter() - start)"
    )
    environment = {**os.environ, **empty_cache_environment(cache)}
    command = [sys.executable, "-c", program, device]
    child = subprocess.run(command, capture_output=True, text=True, cwd=folder, env=environment)
    if child.returncode:
        lines = child.stderr.strip().splitlines() or [f"exit status {child.returncode}"]
        raise WorkerError(lines[-1])
    return float(child.stdout)


def _rows(device: str, repeats: int) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as root:
        # The children import a copy that has bytecode, as an install has and a checkout may not.
        copy = shutil.copytree(Path(gr.__file__).parent, Path(root, "gpured"))
        compileall.compile_dir(copy, quiet=1)
        caches = [tempfile.mkdtemp(dir=root) for _ in range(repeats)]
        for name, imports, statement, most in (
            ("import, beyond NumPy's", "numpy", "import gpured", MOST_IMPORT_MS),
            ("first call, empty cache", "numpy, gpured", _FIRST_CALL, MOST_FIRST_CALL_MS),
            ("first call, kernel on disk", "numpy, gpured", _FIRST_CALL, None),
        ):
            with survived(name):
                times = [_seconds(imports, statement, device, root, cache) for cache in caches]
                median = statistics.median(times)
                target = limit(most, 1e3 * median) if most else ""
                yield [name, milliseconds(median), milliseconds(max(times)), target]


def main() -> int:
    parser = options.new_parser("benchmarks.startup", __doc__)
    parser.add_argument("--repeats", type=options.positive, default=3)
    # This process stays off the GPU: an open context would shorten the driver's start-up.
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cuda")
    arguments = parser.parse_args()
    print_table(
        f"Start-up in ms. A first call on {arguments.device} includes setting that device up.",
        ["Step", "Median", "Slowest", "Target"],
        _rows(arguments.device, arguments.repeats),
    )
    return exit_status()


if __name__ == "__main__":
    sys.exit(main())
