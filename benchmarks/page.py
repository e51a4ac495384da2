"""Rewrite the manual's tables and chart from a run: a folder of JSON files.

A comment above each table names it. A table stays as it is unless the folder has all its files.
"""

import json
import re
import statistics
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from . import chart, options
from .cases import SHAPES
from .results import GPURED, OURS
from .tables import Row, milliseconds, table

CHECKOUT = Path(__file__).parents[1]
PAGES = [CHECKOUT / "docs" / "performance.md", CHECKOUT / "README.md"]
CHART = "speed-and-error.svg"
MARKED_TABLE = re.compile(r"^<!-- (\w+) -->\n(?:\|.*\n)*", re.MULTILINE)
SWEEP_LOSS, CPU_LOSS = 1.25, 1.75  # calls with a greater ratio are listed
IN_EVERY_SHAPE = "sum", "argmax", "var", "logsumexp"
HEADLINE_CASES = {
    "sum, whole array": "`sum`",
    "var, whole array": "`var`",
    "softmax, rows of 4,096": "`softmax` of rows of 4,096",
    "cumsum, whole array": "`cumsum`",
    "sum, NumPy array sent to the GPU": "`sum` of a NumPy array, transfer included",
}
# Calls of the sweep that are shown whatever their ratio.
SAMPLES = [
    "statistics: median whole",
    "statistics: top 10 whole",
    "statistics: move_mean 1000",
    "groups: monthly nanmean (2000,180,360)",
    "groups: sum k=10000",
    "shape: cumsum whole",
    "formula: mean squared error",
    "formula: k-means assignment, D=16, K=256",
    "accumulator: var",
]


def _ratio(figure: float) -> str:
    return f"{figure:.2f}" if figure >= 0.01 else "under 0.01"


def _ratios(run: Any, title: str) -> str:
    """Of a case in each dtype."""
    ratios = (case["ratio"] for case in run["cases"] if case["case"] == title)
    return " / ".join(f"{ratio:.2f}" for ratio in ratios if ratio)


# Each of these yields a header, and then rows.


def _setup(reductions: Any, sweep: Any) -> Iterator[Row]:
    gpus = re.findall(r"^cuda:0: (.*)", reductions["config"], re.MULTILINE)
    peers = [f"{name} {v}" for name, v in reductions["versions"].items() if name not in OURS]
    yield ["Benchmark", "Device", "Peers"]
    yield ["Reductions", gpus[0] if gpus else "The CPU", ", ".join(peers)]
    yield ["Ordinary calls", sweep["machine"], f"torch {sweep['torch']}, cupy"]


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
        yield [kind, str(len(ratios)), *map(_ratio, figures)]


def _call_name(row: Any) -> str:
    return str(row["name"]).replace("*", r"\*").replace("|", r"\|")


def _calls(run: Any) -> Iterator[Row]:
    yield ["Call", "ms", "Ratio", "Fastest peer"]
    for row in sorted(_rated(run), key=lambda row: row["ratio"]):
        if row["ratio"] > SWEEP_LOSS or row["name"] in SAMPLES:
            peer = min(row["peers"], key=row["peers"].get)
            yield [_call_name(row), milliseconds(row["seconds"]), f"{row['ratio']:.2f}", peer]


def _headline(reductions: Any, sweep: Any, formulas: Any) -> Iterator[Row]:
    yield [f"On an {sweep['machine']}", "Ratio"]
    for title, label in HEADLINE_CASES.items():
        yield [label, _ratios(reductions, title)]
    rows = _rated(sweep)
    worst = max(rows, key=lambda row: row["ratio"])
    median = statistics.median(row["ratio"] for row in rows)
    yield [f"The median of {len(rows)} ordinary calls on PyTorch tensors", f"{median:.2f}"]
    yield [f"The worst of them ({_call_name(worst)})", f"{worst['ratio']:.2f}"]
    ratios = [figures["ratio"] for figures in formulas["formulas"].values() if figures["ratio"]]
    yield [
        f"{len(ratios)} formulas, beside tuned Numba kernels and `torch.compile`",
        f"{min(ratios):.2f} to {max(ratios):.2f}",
    ]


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


# A table's name, what makes it, and the runs that that takes.
TABLES: dict[str, tuple[Callable[..., Iterator[Row]], list[str]]] = {
    "headline": (_headline, ["reductions", "sweep", "formulas"]),
    "setup": (_setup, ["reductions", "sweep"]),
    "shapes": (_shapes, ["reductions"]),
    "other_cases": (_other_cases, ["reductions"]),
    "kinds": (_kinds, ["sweep"]),
    "calls": (_calls, ["sweep"]),
    "formulas": (_formulas, ["formulas"]),
    "weak_fp64": (_as_printed, ["weak_fp64"]),
    "tables_and_maps": (_as_printed, ["tables_and_maps"]),
    "cpu_losses": (_cpu_losses, ["one_thread_calls"]),
}


def rewritten(page: str, runs: dict[str, Any]) -> str:
    def new_table(old: re.Match[str]) -> str:
        make, names = TABLES[old[1]]
        if not set(names) <= runs.keys():
            return old[0]
        header, *rows = make(*(runs[name] for name in names))
        return f"<!-- {old[1]} -->\n{table(header, rows)}\n"

    return MARKED_TABLE.sub(new_table, page)


def main() -> None:
    parser = options.new_parser("benchmarks.page", __doc__)
    files = dict.fromkeys(f"{name}.json" for _, names in TABLES.values() for name in names)
    parser.add_argument("run", type=Path, help=f"a folder with any of {', '.join(files)}")
    parser.add_argument(
        "--pages", type=Path, nargs="+", default=PAGES, help="the chart goes beside the first"
    )
    arguments = parser.parse_args()
    paths = [path for file in files if (path := arguments.run / file).exists()]
    if not paths:
        parser.error(f"{arguments.run} has none of {', '.join(files)}")
    runs = {path.stem: json.loads(path.read_text()) for path in paths}
    for page in arguments.pages:
        page.write_text(rewritten(page.read_text(encoding="utf-8"), runs), encoding="utf-8")
    if "reductions" in runs:
        chart.save(runs["reductions"], arguments.pages[0].with_name(CHART))


if __name__ == "__main__":
    main()
