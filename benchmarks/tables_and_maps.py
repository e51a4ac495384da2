"""Time the `.gr` accessors from host data, beside pandas, polars, and xarray with flox.

Each call starts from the keys, with all cores and the default device. Answers are checked against
the host library's.
"""

import functools
import importlib.util
from collections.abc import Callable, Iterator
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
import xarray as xr

import gpured.pandas
import gpured.xarray  # noqa: F401

from . import options
from .data import MIB, for_each_chunk
from .tables import Row, limit, milliseconds, print_table
from .timing import Call

TARGET = 0.5  # of the host library's time
TABLES = [
    ("mean", "integers", 100),
    ("std", "integers", 100),
    ("mean", "categories", 1000),
    ("std", "integers", 10**6),  # which takes pandas longer than all the others together
]
MAP_SHAPE = 180, 360
LONG = 0.5  # seconds; a call that takes longer is not repeated


def _drawn(size: int, dtype: Any, draw: Callable[[np.random.Generator, int], Any]) -> Any:
    values = np.empty(size, dtype)

    def fill(chunk: slice) -> None:
        values[chunk] = draw(np.random.default_rng(chunk.start), len(values[chunk]))

    for_each_chunk(size, fill)
    return values


def _timed(call: Call, repeats: int) -> tuple[float, Any]:
    times: list[float] = []
    while len(times) < repeats or (len(times) < 3 and times[-1] < LONG):
        start = perf_counter()
        result = call()
        times.append(perf_counter() - start)
    return min(times), result


def _row(name: str, ours: Call, host: Call, polars: Call | None = None) -> Row:
    # The first of our calls may compile kernels.
    (seconds, actual), (host_seconds, expected) = _timed(ours, 2), _timed(host, 1)
    np.testing.assert_allclose(actual, expected, 1e-4, 1e-6)
    times = seconds, host_seconds, None if polars is None else _timed(polars, 1)[0]
    ratio = seconds / host_seconds
    return [name, *map(milliseconds, times), f"{ratio:.2f}", limit(TARGET, ratio)]


@functools.lru_cache(maxsize=1)
def _tables(rows: int, kind: str, count: int) -> tuple[Any, Any]:
    keys = _drawn(rows, np.int64, lambda rng, n: rng.integers(0, count, n))
    values = _drawn(rows, np.float64, lambda rng, n: rng.normal(size=n))
    named = keys if kind == "integers" else pd.Categorical.from_codes(keys, range(count))
    return pd.DataFrame({"k": named, "v": values}, copy=False), pl.DataFrame(
        {"k": keys, "v": values}
    )


def _table_row(name: str, rows: int, function: str, kind: str, count: int) -> Row:
    frame, table = _tables(rows, kind, count)
    return _row(
        name,
        lambda: getattr(frame.gr.groupby("k"), function)(),
        lambda: getattr(frame.groupby("k"), function)(),
        lambda: table.group_by("k").agg(getattr(pl.col("v"), function)()).sort("k"),
    )


def _map_row(name: str, size: int) -> Row:
    days = max(size // 4 // np.prod(MAP_SHAPE), 2)
    values = _drawn(days * np.prod(MAP_SHAPE), np.float32, lambda rng, n: rng.random(n, np.float32))
    maps = xr.DataArray(values.reshape(days, *MAP_SHAPE), dims=("time", "lat", "lon"))
    maps["time"] = pd.date_range("2000-01-01", periods=days)
    return _row(
        name,
        lambda: maps.gr.groupby("time.month").mean(),
        lambda: maps.groupby("time.month").mean(),
    )


def _jobs(rows: int, size: int) -> Iterator[tuple[str, Callable[[str], Row]]]:
    yield "monthly mean of maps", functools.partial(_map_row, size=size)
    for function, kind, count in TABLES:
        job = functools.partial(_table_row, rows=rows, function=function, kind=kind, count=count)
        yield f"{function} of rows by {count:,} {kind}", job


def main() -> None:
    parser = options.new_parser("benchmarks.tables_and_maps", __doc__)
    parser.add_argument("--rows", type=options.positive, default=10**8, help="of each table")
    parser.add_argument("--size", type=options.positive, default=2048, help="of the maps, in MiB")
    options.add_only(parser)
    options.add_json(parser)
    arguments = parser.parse_args()
    jobs = dict(_jobs(arguments.rows, arguments.size * MIB))
    flox = "with" if importlib.util.find_spec("flox") else "without"
    print_table(
        f"Times in ms, for {arguments.rows:,} rows and {arguments.size} MiB of maps. The host is "
        f"pandas, or xarray {flox} flox.",
        ["Call", "gpured", "Host", "polars", "Ratio to host", "Target"],
        (jobs[name](name) for name in options.matching(list(jobs), arguments.only)),
        arguments.json,
    )


if __name__ == "__main__":
    main()
