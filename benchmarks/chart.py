"""Draw speed and error against the fastest peer, from a run of `python -m benchmarks --json`."""

import math
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from .results import GPURED, OURS
from .tables import milliseconds

# Titles of cases, and their labels. Those that gpured loses belong here too.
CASES = {
    "sum, whole array": "sum",
    "sum, whole array, mean subtracted": "sum that cancels",
    "sum, rows of 4,096": "sum of each row",
    "var, whole array": "var",
    "logsumexp, whole array": "logsumexp",
    "softmax, rows of 4,096": "softmax of each row",
    "cumsum, whole array": "cumsum",
    "sum, 1,000 groups by random labels": "sum by 1,000 labels",
    "sum, a million groups by random labels": "sum by a million labels",
}
NAMES = {
    "torch": "PyTorch",
    "torch.compile": "torch.compile",
    "cupy": "CuPy",
    "jax": "JAX",
    "numba": "Numba",
    "cub": "CUB",
    "cub reproducible": "reproducible CUB",
    "numpy": "NumPy",
    "scipy": "SciPy",
}
OUR_COLOUR, PEER_COLOUR, INK, FAINT_INK = "#0b6bcb", "#aab2bb", "#1f2328", "#59636e"
_BAR = 0.36
_SUPERSCRIPTS = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")
_STYLE = {"font.size": 10, "text.color": INK, "svg.hashsalt": "gpured"}


@dataclass(frozen=True)
class Figures:
    seconds: float
    error: float
    library: str


def _pairs(run: dict[str, Any], dtype: str) -> dict[str, tuple[Figures, Figures]]:
    """gpured and its fastest peer, for each case that has both."""
    rows = {case["case"]: case["libraries"] for case in run["cases"] if case["dtype"] == dtype}
    pairs = {}
    for title, label in CASES.items():
        measured = {
            name: Figures(entry["timing"]["median"], entry["error"], name)
            for name, entry in rows.get(title, {}).items()
            if entry["timing"] and entry["error"] is not None
        }
        peers = [figures for name, figures in measured.items() if name not in OURS]
        if GPURED in measured and peers:
            pairs[label] = measured[GPURED], min(peers, key=lambda figures: figures.seconds)
    return pairs


def _error_text(error: float) -> str:
    if error < 1e4 or math.isinf(error):
        return f"{error:,.0f}" if error == 0 or error >= 1 else f"{error:.1g}"
    digit, exponent = f"{error:.0e}".split("e")
    return f"{digit}\N{MULTIPLICATION SIGN}10{str(int(exponent)).translate(_SUPERSCRIPTS)}"


def _panel(axes: Any, title: str, bars: list[list[tuple[float, str]]]) -> None:
    """`bars` has gpured's lengths and labels, then the peers'."""
    for series, shift, colour in zip(bars, (-1, 1), (OUR_COLOUR, PEER_COLOUR), strict=True):
        lengths, labels = zip(*series, strict=True)
        places = [row + shift * _BAR / 2 for row in range(len(series))]
        drawn = axes.barh(places, lengths, _BAR * 0.92, color=colour)
        ink = OUR_COLOUR if colour == OUR_COLOUR else FAINT_INK
        axes.bar_label(drawn, labels, padding=4, color=ink, fontsize=9)
    axes.set_title(title, loc="left", fontsize=10.5, fontweight="bold")
    axes.set_xlim(0, 1.35 * max(1.4, *(length for series in bars for length, _ in series)))
    axes.set_xticks([])
    axes.tick_params(left=False, labelcolor=INK)
    axes.spines[["top", "right", "bottom"]].set_visible(False)
    axes.spines["left"].set_color(PEER_COLOUR)


def _caption(run: dict[str, Any], dtype: str) -> str:
    gpus = [line for line in run["config"].splitlines() if line.startswith("cuda:0: ")]
    place = gpus[0][len("cuda:0: ") :].split(" (")[0] if run["device"] == "cuda" else "the CPU"
    tried = {name for case in run["cases"] if case["case"] in CASES for name in case["libraries"]}
    peers = [NAMES[name] for name in NAMES if name in tried]
    return (
        f"{run['size_mib']:,} MiB of {dtype} on {place}. Shorter is better. An error of 0 is the "
        f"exact result, rounded once.\nPeers: {', '.join(peers)}."
    )


def draw(run: dict[str, Any], dtype: str) -> Figure:
    pairs = _pairs(run, dtype)
    if not pairs:
        sys.exit(f"the run has no {dtype} case of the chart with both gpured and a peer")
    # Its own background keeps it legible on light and dark pages alike.
    figure = Figure((8.6, 1.3 + 0.44 * len(pairs)), facecolor="white", layout="constrained")
    figure.get_layout_engine().set(w_pad=0.12, h_pad=0.08)
    speed, error = figure.subplots(1, 2, sharey=True, width_ratios=(4, 3))
    times, errors = [[], []], [[], []]
    for pair in pairs.values():
        for side, figures in enumerate(pair):
            name = f", {NAMES[figures.library]}" if side else ""
            text = f"{milliseconds(figures.seconds)} ms{name}"
            times[side].append((figures.seconds / pair[1].seconds, text))
            length = math.log10(1 + min(figures.error, 1e17))
            errors[side].append((length, _error_text(figures.error)))
    _panel(speed, "Time, relative to the peer", times)
    _panel(error, "Error in ulps, log scale", errors)
    speed.set_yticks(range(len(pairs)), list(pairs))
    speed.set_ylim(len(pairs) - 0.5, -0.6)
    keys = [Patch(color=OUR_COLOUR, label=GPURED), Patch(color=PEER_COLOUR, label="fastest peer")]
    figure.legend(handles=keys, loc="outside upper left", ncols=2, frameon=False, fontsize=11)
    figure.supxlabel(_caption(run, dtype), x=0.015, ha="left", fontsize=9, color=FAINT_INK)
    return figure


def save(run: dict[str, Any], image: Path) -> None:
    with rc_context(_STYLE):
        draw(run, "float32").savefig(image, metadata={"Date": None})
