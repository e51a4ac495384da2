"""What is measured, and the ratio that gpured aims for on a GPU."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

DTYPES = ("float32", "float64")


@dataclass(frozen=True)
class Grouping:
    keyword: str  # "by" or "offsets"
    count: int | None = None  # None: as many segments of mean length 100 as fit
    skewed: bool = False


@dataclass(frozen=True)
class Layout:
    """How a flat array becomes a reduction's operands."""

    name: str
    width: int | None = None  # the last dimension, if there are two
    axis: int | None = None
    grouping: Grouping | None = None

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

FEW_LABELS = Layout("1,000 groups by random labels", grouping=Grouping("by", 1000))
MANY_LABELS = Layout("a million groups by random labels", grouping=Grouping("by", 10**6))
ONE_OF_FEW_LABELS = Layout("1,000 groups, all labels equal", grouping=Grouping("by", 1000, True))
ONE_OF_MANY_LABELS = Layout(
    "a million groups, all labels equal", grouping=Grouping("by", 10**6, True)
)
SEGMENTS = Layout("groups by offsets, mean length 100", grouping=Grouping("offsets"))
EVEN_SEGMENTS = Layout("a million even groups by offsets", grouping=Grouping("offsets", 10**6))
SKEWED_SEGMENTS = Layout(
    "a million groups by offsets, 90% in one", grouping=Grouping("offsets", 10**6, True)
)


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
    def index_set(self) -> tuple[str, str]:
        """The key of a grouped case's labels or offsets among the datasets."""
        return self.layout.name, self.dtype

    @property
    def wants_float(self) -> bool:
        """Whether every library must bring its result back as a Python float."""
        return self.from_host or self.layout == FEW


def _cases(dtype: str) -> Iterator[Case]:
    for operation in "sum", "argmax":
        for layout in SHAPES:
            yield Case(operation, layout, dtype, 1.15 if layout == SHORT_ROWS else 1.05)
    for data in "mean subtracted", "200 binades":
        yield Case("sum", WHOLE, dtype, 1.3, data)
    for layout in SHAPES:
        yield Case("logsumexp", layout, dtype, {LONG_ROWS: 1.1, SHORT_ROWS: 1.5}.get(layout, 0.6))
    for layout in SHAPES:
        yield Case("var", layout, dtype, 1.5 if layout == SHORT_ROWS else 1.1)
    ordinary = Case("var", LONG_ROWS, dtype, 1.1)
    for data in "constant", "offset by 1e8":
        yield replace(ordinary, target=2.0, data=data, baseline=ordinary)
    yield Case("nanmean", WHOLE, dtype, 1.2, "1% NaN")
    yield Case("dot", HALVES, dtype, 1.2)
    yield Case("softmax", LONG_ROWS, dtype, 1.1)
    yield Case("cumsum", WHOLE, dtype, 1.75)
    yield Case("sum", WHOLE, dtype, 0.33, from_host=True)
    yield Case("sum", FEW, dtype, 1.0)
    yield from _group_cases(dtype)


def _group_cases(dtype: str) -> Iterator[Case]:
    bare_read = Case("sum", WHOLE, dtype, 1.05)  # the nearest that the public functions come to one
    for operation in "sum", "max", "logsumexp":
        yield Case(operation, SEGMENTS, dtype, 2.0, baseline=bare_read)
    for layout, target, skewed in (
        (FEW_LABELS, 0.2, ONE_OF_FEW_LABELS),
        (MANY_LABELS, 2.0, ONE_OF_MANY_LABELS),
        (EVEN_SEGMENTS, None, SKEWED_SEGMENTS),
    ):
        even = Case("sum", layout, dtype, target)
        yield even
        yield Case("sum", skewed, dtype, 2.0, baseline=even)


def select(patterns: Sequence[str], device: str) -> list[Case]:
    """The cases whose names contain any pattern (all, if there is none), with their baselines."""
    cases = [case for group in zip(*map(_cases, DTYPES), strict=True) for case in group]
    chosen = {case for case in cases if not patterns or any(p in case.name for p in patterns)}
    chosen |= {case.baseline for case in chosen if case.baseline}
    return [case for case in cases if case in chosen and (device == "cuda" or not case.from_host)]
