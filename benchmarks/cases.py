"""What is measured, and the ratio that gpured aims for on a GPU."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

DTYPES = ("float32", "float64")


@dataclass(frozen=True)
class Layout:
    """How a flat array becomes a reduction's operands."""

    name: str
    width: int | None = None  # the last dimension, if there are two
    axis: int | None = None

    def operands(self, flat: Any) -> tuple[Any, ...]:
        """Views of `flat`, which may belong to any library."""
        if self == HALVES:
            half = len(flat) // 2
            return flat[:half], flat[half:]
        if self == FEW:
            return (flat[:1000],)
        return (flat if self.width is None else flat.reshape(-1, self.width),)


WHOLE = Layout("whole array")
LONG_ROWS = Layout("rows of 4,096", 4096, axis=1)
SHORT_ROWS = Layout("rows of 16", 16, axis=1)
MANY_COLUMNS = Layout("4,096 columns", 4096, axis=0)
FEW_COLUMNS = Layout("4 columns", 4, axis=0)
HALVES = Layout("two half-size vectors")
FEW = Layout("1,000 values to a Python float")
SHAPES = (WHOLE, LONG_ROWS, SHORT_ROWS, MANY_COLUMNS, FEW_COLUMNS)


@dataclass(frozen=True)
class Case:
    operation: str
    layout: Layout
    dtype: str
    target: float | None = None  # the most that gpured's time may be, over its rival's
    data: str = "normal"  # a key of data.KINDS
    from_host: bool = False  # the input is a NumPy array, and moving it counts
    baseline: "Case | None" = None  # if given, the rival is gpured itself on this case

    @property
    def title(self) -> str:
        shape = "NumPy array sent to the GPU" if self.from_host else self.layout.name
        return f"{self.operation}, {shape}" + ("" if self.data == "normal" else f", {self.data}")

    @property
    def name(self) -> str:
        return f"{self.title}, {self.dtype}"

    @property
    def dataset(self) -> tuple[str, str]:
        return self.data, self.dtype

    @property
    def wants_float(self) -> bool:
        """Whether every library must bring its result back as a Python float."""
        return self.from_host or self.layout == FEW


def _cases(dtype: str) -> Iterator[Case]:
    for operation in "sum", "argmax":
        for layout in SHAPES:
            yield Case(operation, layout, dtype, 1.4 if layout == SHORT_ROWS else 1.15)
    for data in "mean subtracted", "200 binades":
        yield Case("sum", WHOLE, dtype, 1.3, data)
    for layout in SHAPES:
        yield Case("logsumexp", layout, dtype, 0.75 if layout == WHOLE else None)
    for layout in SHAPES:
        yield Case("var", layout, dtype, None if layout == SHORT_ROWS else 1.3)
    ordinary = Case("var", LONG_ROWS, dtype, 1.3)
    for data in "constant", "offset by 1e8":
        yield replace(ordinary, target=2.0, data=data, baseline=ordinary)
    yield Case("nanmean", WHOLE, dtype, 1.2, "1% NaN")
    yield Case("dot", HALVES, dtype, 1.2)
    yield Case("softmax", LONG_ROWS, dtype, 1.3)
    yield Case("cumsum", WHOLE, dtype, 2.5)
    yield Case("sum", WHOLE, dtype, 0.4, from_host=True)
    yield Case("sum", FEW, dtype)


def select(patterns: Sequence[str], device: str) -> list[Case]:
    """The cases whose names contain any pattern (all, if there is none), with their baselines."""
    cases = [case for group in zip(*map(_cases, DTYPES), strict=True) for case in group]
    chosen = {case for case in cases if not patterns or any(p in case.name for p in patterns)}
    chosen |= {case.baseline for case in chosen if case.baseline}
    return [case for case in cases if case in chosen and (device == "cuda" or not case.from_host)]
