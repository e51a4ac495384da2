"""What `help` says of each argument. Most mean the same everywhere, and so are described once."""

from types import FunctionType

_HEADING = "Arguments:"
_NAME_WIDTH = 17


def _meanings(table: str) -> dict[str, str]:
    rows = (line.split(maxsplit=1) for line in table.splitlines() if line.strip())
    return {name: meaning for name, meaning in rows}


_USUAL = _meanings("""
    a                An array on any device, a container of one, or a lazy value.
    aweights         Each observation's importance.
    axis             The axis to work along. Most reductions also take several, or None for all.
    bias             If false, corrects for the size of the sample.
    bins             A number of equal bins, their edges, or the name of an estimator.
    by               A label for each position along the axis, or -1 for none. Or a `Groups`.
    correction       Another name for `ddof`.
    ddof             What is taken from the count before dividing by it.
    density          If true, the bins are scaled so that their integral is 1.
    device           "auto", "cpu", "cuda" or "cuda:N", or None for the default.
    dtype            The type that elements are cast to, and the result's.
    fill_value       The result where nothing is visible, in place of an error or a warning.
    fisher           If true, subtracts 3, so that a normal distribution gives 0.
    fweights         How often each observation occurs.
    initial          One more element, for each result.
    k                How many entries to give.
    keepdims         If true, reduced axes stay, with length 1.
    lazy             If true, the result is a lazy value, for `evaluate` or a larger formula.
    lengths          Padded rows: each keeps so many of its first elements along the axis.
    m                An array on any device, a container of one, or a lazy value.
    mean             Refused: deviations are always from the exact mean.
    method           Any of the thirteen that `numpy.quantile` has.
    min_count        The fewest elements that give a result other than NaN. None is `window`.
    minlength        The least length of the result.
    mode             "largest" or "smallest".
    nan_policy       "propagate", "omit" or "raise".
    num_groups       How many groups `by` has. None is its largest label plus one.
    offsets          Segments: group g runs from offsets[g] up to offsets[g + 1].
    ord              1, 2, inf or -inf for vectors, and "fro" for matrices. None is 2 or "fro".
    out              An array to write the result to, on the host or a GPU.
    overwrite_input  Ignored: the input is never changed.
    q                A fraction in [0, 1], or an array of them. Its axis comes first in the result.
    range            The lowest and highest edge. None takes the least and greatest element.
    return_sign      If true, gives the logarithm of the sum's magnitude, and its sign.
    returned         If true, gives the total weight too.
    rowvar           If true, each row is a variable, and otherwise each column.
    sorted           Ignored: the entries are always in order.
    weights          A weight for each element, or for each position along the axis.
    where            Booleans. An element where they are false is hidden: it has no effect.
    window           How many elements each window has. It ends at its result's position.
    window_shape     The window's length along each axis.
    x                An array on any device, a container of one, or a lazy value.
    x1               An array on any device, a container of one, or a lazy value.
    x2               The other factor, which broadcasts with the first.
    y                A second array, laid out like the first.
""")


def describe_arguments(function: FunctionType) -> None:
    """Lists them in the docstring, before its examples. Any that it already lists are kept."""
    text, prompt, examples = (function.__doc__ or "").partition(">>>")
    summary, _, own = text.partition(_HEADING)
    meanings, code = _USUAL | _meanings(own), function.__code__
    names = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    lines = [f"    {name:{_NAME_WIDTH}}{meanings[name]}" for name in names if name in meanings]
    if lines and prompt:
        new_line = text[text.rindex("\n") :]
        function.__doc__ = summary + new_line.join([_HEADING, *lines, "", prompt + examples])
