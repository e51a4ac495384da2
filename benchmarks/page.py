"""Rewrite the tables and the chart of docs/performance.md from a run: a folder of JSON files.

A comment above each table names it. A table whose file is not in the folder stays as it is.
"""

import json
import re
import statistics
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from . import chart, options
from .cases import SHAPES
from .results import GPURED
from .tables import Row, milliseconds, table

PAGE = Path(__file__).parents[1] / "docs" / "performance.md"
CHART = "speed-and-error.svg"
MARKED_TABLE = re.compile(r"^<!-- (\w+) -->\n(?:\|.*\n)*", re.MULTILINE)
SWEEP_LOSS, CPU_LOSS = 1.25, 3  # calls with a greater ratio are listed
IN_EVERY_SHAPE = "sum", "argmax", "var", "logsumexp"

# Each of these yields a header, and then rows.


def _ratios(run: Any, title: str) -> str:
    """Of a case in each dtype."""
    ratios = (case["ratio"] for case in run["cases"] if case["case"] == title)
    return " / ".join(f"{ratio:.2f}" for ratio in ratios if ratio)


def _shapes(run: Any) -> Iterator[Row]:
    yield ["Function", *(shape.name.capitalize() for shape in SHAPES)]
    for name in IN_EVERY_SHAPE:
        yield [f"`{name}`", *(_ratios(run, f"{name}, {shape.name}") for shape in SHAPES)]


def _other_cases(run: Any) -> Iterator[Row]:
    yield ["Case", "Ratio", "Beside"]
    shown = {f"{name}, {shape.name}" for name in IN_EVERY_SHAPE for shape in SHAPES}
    rivals: dict[str, dict[str, None]] = {}
    for case in run["cases"]:
        if case["ratio"] and case["case"] not in shown:
            rivals.setdefault(case["case"], {})[case["rival"]] = None
    for title, names in rivals.items():
        yield [title, _ratios(run, title), " / ".join(names)]


def _rated(run: Any) -> list[Any]:
    return [row for row in run["rows"] if row["ratio"] and row["status"] == "agrees"]


def _kinds(run: Any) -> Iterator[Row]:
    yield ["Kind", "Calls", "Median", "Best", "Worst"]
    rows = _rated(run)
    for kind in *dict.fromkeys(row["kind"] for row in rows), "all":
        ratios = [row["ratio"] for row in rows if kind in (row["kind"], "all")]
        figures = statistics.median(ratios), min(ratios), max(ratios)
        yield [kind, str(len(ratios)), *(f"{figure:.2f}" for figure in figures)]


def _losses(run: Any) -> Iterator[Row]:
    yield ["Call", "ms", "Ratio", "Fastest peer"]
    for row in sorted(_rated(run), key=lambda row: -row["ratio"]):
        if row["ratio"] > SWEEP_LOSS:
            peer = min(row["peers"], key=row["peers"].get)
            name = row["name"].replace("*", r"\*").replace("|", r"\|")
            yield [name, milliseconds(row["seconds"]), f"{row['ratio']:.2f}", peer]


def _formulas(run: Any) -> Iterator[Row]:
    peers = {"numba": "Numba", "torch.compile": "`torch.compile`"}
    yield ["Formula", "ms", *peers.values(), "Ratio", "ms to compile", "MiB"]
    for name, figures in run["formulas"].items():
        times = (milliseconds(figures.get(who, {}).get("seconds")) for who in (GPURED, *peers))
        ours = figures[GPURED]
        extras = milliseconds(ours["new_expression"]), f"{ours['device_mib']:.0f}"
        yield [name, *times, f"{figures['ratio']:.2f}", *extras]


def _as_printed(run: Any) -> Iterator[Row]:
    header = [name for name in run["rows"][0] if name != "Target"]
    yield header
    yield from ([row[name] for name in header] for row in run["rows"])


def _cpu_losses(run: Any) -> Iterator[Row]:
    *calls, mean = run["rows"]
    losses = [row for row in calls if float(row["Ratio"]) > CPU_LOSS]
    yield ["Call", "Ratio", "Fastest peer"]
    yield from ([row["Call"], row["Ratio"], row["Peer"]] for row in (mean, *losses))


# A table's name, its file, and what makes it.
TABLES: dict[str, tuple[str, Callable[[Any], Iterator[Row]]]] = {
    "shapes": ("reductions.json", _shapes),
    "other_cases": ("reductions.json", _other_cases),
    "kinds": ("sweep.json", _kinds),
    "losses": ("sweep.json", _losses),
    "formulas": ("formulas.json", _formulas),
    "weak_fp64": ("weak_fp64.json", _as_printed),
    "tables_and_maps": ("tables_and_maps.json", _as_printed),
    "cpu_losses": ("one_thread_calls.json", _cpu_losses),
}


def rewritten(page: str, runs: dict[str, Any]) -> str:
    def new_table(old: re.Match[str]) -> str:
        file, make = TABLES[old[1]]
        if file not in runs:
            return old[0]
        header, *rows = make(runs[file])
        return f"<!-- {old[1]} -->\n{table(header, rows)}\n"

    return MARKED_TABLE.sub(new_table, page)


def main() -> None:
    parser = options.new_parser("benchmarks.page", __doc__)
    files = dict.fromkeys(file for file, _ in TABLES.values())
    parser.add_argument("run", type=Path, help=f"a folder with any of {', '.join(files)}")
    parser.add_argument("--page", type=Path, default=PAGE, help="the chart goes beside it")
    arguments = parser.parse_args()
    paths = [path for file in files if (path := arguments.run / file).exists()]
    if not paths:
        parser.error(f"{arguments.run} has none of {', '.join(files)}")
    runs = {path.name: json.loads(path.read_text()) for path in paths}
    arguments.page.write_text(rewritten(arguments.page.read_text(), runs))
    if "reductions.json" in runs:
        chart.save(runs["reductions.json"], arguments.page.with_name(CHART))


if __name__ == "__main__":
    main()
