"""Markdown tables, and the figures in their cells."""

import json
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, tee
from pathlib import Path

Row = Sequence[str]


def _lines(header: Row, rows: Iterable[Row]) -> Iterator[str]:
    for row in chain([header, ["---"] * len(header)], rows):
        yield f"| {' | '.join(row)} |"


def table(header: Row, rows: Iterable[Row]) -> str:
    return "\n".join(_lines(header, rows))


def print_table(caption: str, header: Row, rows: Iterable[Row], saved: Path | None = None) -> None:
    """Prints each row as it comes, so that a run that is cut short keeps what it has measured."""
    printed, kept = tee(rows)
    for line in chain([caption, ""], _lines(header, printed), [""]):
        print(line, flush=True)
    if saved:
        cells = [dict(zip(header, row, strict=True)) for row in kept]
        saved.write_text(json.dumps({"caption": caption, "rows": cells}, indent=1) + "\n")


def milliseconds(seconds: float | None) -> str:
    if seconds is None:
        return ""
    return f"{seconds * 1e3:.0f}" if seconds >= 0.1 else f"{seconds * 1e3:#.3g}"


def ulps(error: float) -> str:
    return f"{error:.0f}" if error < 1e4 else f"{error:.0e}"


def limit(most: float, figure: float | None) -> str:
    """The most that a figure may be, marked if it is more."""
    return f"{most:g}" + (" **missed**" if figure is not None and figure > most else "")
