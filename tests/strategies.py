"""Random calls to gpured: operation x dtype x layout x arguments.

`draw`, a `random.Random`, gives the structure of a call, and a seed from which NumPy fills in the
values.
"""

import inspect
import warnings
from dataclasses import dataclass, replace

import numpy as np
from checks import bfloat16, finfo, wide_range

from gpured import oracle

# The other statistics need further arguments, and have tests of their own.
_OTHERS = (
    "evaluate",
    "top_k",
    "move_",
    "histogram",
    "bincount",
    "cov",
    "corrcoef",
    "quantile",
    "percentile",
)
OPERATIONS = [name for name in oracle.__all__ if not name.removeprefix("nan").startswith(_OTHERS)]
MEDIANS = {"median", "nanmedian"}
SHAPES = {"skew", "kurtosis"}
FACTORS = {"prod", "nanprod", "cumprod", "nancumprod"}
POSITIONS = {"argmin", "argmax", "nanargmin", "nanargmax"}
EXTREMES = {"min", "max", "amin", "amax", "nanmin", "nanmax"}
MOMENTS = {"mean", "var", "std", "nanmean", "nanvar", "nanstd"}
PREFIXES = {"cumsum", "nancumsum", "cumprod", "nancumprod"}
PRODUCTS = {"dot", "vecdot"}
SOFTMAXES = {"softmax", "log_softmax"}
EXPONENTIALS = {"logsumexp", *SOFTMAXES}
TAKE_COMPLEX = {"sum", "mean", "norm", *PRODUCTS}

FLOATS = [np.float64, np.float32, np.float16]
INTEGERS = [np.int64, np.int32, np.int16, np.int8, np.uint64, np.uint32, np.uint16, np.uint8, bool]
COMPLEXES = [np.complex128, np.complex64]

# "tame" values are small multiples of 1/4, on which NumPy's own arithmetic is nearly exact.
FLAVOURS = ["tame", "normal", "wide", "infinite", "nan"]
VIEWS = ["contiguous", "strided", "reversed", "transposed", "big-endian", "unaligned"]
LAYOUTS = [*VIEWS, "broadcast", "read-only", "list", "device"]


@dataclass(frozen=True)
class Operand:
    """An array argument. The test turns it into a list or a device array if `layout` says so."""

    array: np.ndarray
    layout: str = "contiguous"


@dataclass(frozen=True)
class Call:
    name: str
    flavour: str
    args: tuple
    kwargs: dict

    def changed(self, **kwargs):
        return replace(self, kwargs={**self.kwargs, **kwargs})

    def without(self, *keys):
        return replace(self, kwargs={k: v for k, v in self.kwargs.items() if k not in keys})

    def evaluate(self):
        """The oracle's main result, or None if the call is an error."""
        args = [plain(x) for x in self.args]
        kwargs = {key: plain(x) for key, x in self.kwargs.items()}
        try:
            with np.errstate(all="ignore"), warnings.catch_warnings():
                warnings.simplefilter("ignore")
                result = getattr(oracle, self.name)(*args, **kwargs)
        except (ValueError, TypeError, ZeroDivisionError, OverflowError):
            return None
        return result[0] if isinstance(result, tuple) else result


def plain(x):
    if not isinstance(x, Operand):
        return x
    return x.array.tolist() if x.layout == "list" else x.array


def parameters(function):
    return inspect.signature(function).parameters


def values(rng, shape, dtype, flavour):
    dtype = np.dtype(dtype)
    if dtype.kind == "b":
        return np.asarray(rng.random(shape) < rng.choice([0.5, 0.9]))
    if dtype.kind in "iu":
        info = np.iinfo(dtype)
        if flavour not in ("normal", "wide"):
            return rng.integers(max(info.min, -4), 4, shape, dtype, endpoint=True)
        edges = np.array([info.min, info.max, 0], dtype)
        anything = rng.integers(info.min, info.max, shape, dtype, endpoint=True)
        return np.where(rng.random(shape) < 0.2, rng.choice(edges, shape), anything)
    if dtype.kind == "c":
        x = np.empty(shape, dtype)
        x.real, x.imag = (values(rng, shape, x.real.dtype, flavour) for _ in range(2))
        return x
    if flavour == "normal":
        return np.asarray(rng.normal(rng.choice([0, 1000]), 3, shape)).astype(dtype)
    if flavour == "wide":
        info = finfo(dtype)
        x, odd = wide_range(rng, shape, dtype), [info.max, -info.max, info.smallest_subnormal]
    else:
        x = rng.integers(-16, 17, shape) / 4
        infinities = [np.inf, -np.inf, -0.0, 0.0]
        odd = {"tame": [-0.0], "infinite": infinities, "nan": [np.nan, -np.nan, *infinities]}
        odd = odd[flavour]
    odd = rng.permutation(np.array(odd, np.float64))[: rng.integers(1, len(odd) + 1)]
    share = rng.choice([0.05, 0.3, 0.9])
    return np.where(rng.random(shape) < share, rng.choice(odd, shape), x).astype(dtype)


def laid_out(x, layout):
    """A copy of x, stored as `layout` says. Only "broadcast" and "list" change values or dtype."""
    if layout == "strided":
        view = np.ones([2 * n + 1 for n in x.shape], x.dtype)[(*[slice(1, None, 2)] * x.ndim, ...)]
    elif layout == "reversed":
        view = np.empty_like(x)[(*[slice(None, None, -1)] * x.ndim, ...)]
    elif layout == "transposed":
        view = np.empty(x.shape[::-1], x.dtype).T
    elif layout == "big-endian" and x.dtype != bfloat16:
        view = np.empty(x.shape, x.dtype.newbyteorder(">"))
    elif layout == "unaligned":
        view = np.ndarray(x.shape, x.dtype, bytearray(x.nbytes + 1), offset=1)
    elif layout == "broadcast" and x.size:
        every_other_axis = [slice(None if i % 2 else 1) for i in range(x.ndim)]
        return np.broadcast_to(x[(*every_other_axis, ...)], x.shape)
    elif layout == "list":
        return np.asarray(x.tolist())
    else:
        view = np.empty(x.shape, x.dtype)
    view[...] = x
    view.flags.writeable = layout != "read-only"
    return view


def one_in(draw, n):
    return draw.randrange(n) == 0


def shapes(draw, ndims=(2, 1, 3, 2, 1, 3, 4, 0)):
    ndim = draw.choice(ndims)
    shape = [draw.choice([3, 2, 1, 4, 5]) for _ in range(ndim)]
    for lengths, rarity in (([17, 33, 130, 257], 3), ([0], 8), ([0], 16)):
        if ndim and one_in(draw, rarity):
            shape[draw.randint(0, ndim - 1)] = draw.choice(lengths)
    return tuple(shape)


def broadcastable(draw, shape):
    """A shape that broadcasts to `shape`."""
    if not one_in(draw, 2):
        return shape
    return tuple(1 if one_in(draw, 3) else n for n in shape[draw.randint(0, len(shape)) :])


def dtypes(draw, name):
    groups = [FLOATS, FLOATS, [*FLOATS, bfloat16], INTEGERS, INTEGERS]
    groups += [COMPLEXES] * (name in TAKE_COMPLEX)
    return draw.choice(draw.choice(groups))


def operands(draw, shape, dtype, flavour, layouts=LAYOUTS):
    rng = np.random.default_rng(draw.randint(0, 2**16))
    x, layout = values(rng, shape, dtype, flavour), draw.choice(layouts)
    if layout == "list" and x.size == 0:  # a list would forget the shape
        layout = "contiguous"
    return Operand(laid_out(x, layout), layout)


def partners(draw, name, first, shape, flavour):
    """A second operand, usually of the first one's dtype."""
    dtype = first.array.dtype.type
    if one_in(draw, 2):
        other = dtypes(draw, name)
        dtype = other if bfloat16 not in (dtype, other) else np.float32
    return operands(draw, shape, dtype, flavour)


def axes(draw, name, ndim):
    """None, an integer, or a tuple where the operation takes one. 0-d input also gets 0 and -1."""
    kind = draw.choice(["one", "none", "one", "tuple"])
    if kind == "none":
        return None
    if kind == "one" or name in POSITIONS | PREFIXES:
        return draw.randint(-max(ndim, 1), max(ndim, 1) - 1)
    chosen = draw.sample(range(ndim), draw.randint(0, ndim))
    return tuple(i - ndim if one_in(draw, 2) else i for i in chosen)


def _vector_pairs(draw, name, flavour):
    """Two operands, the keywords that place their vectors, and the shape `where` must fit."""
    shape = shapes(draw, [1] if name == "dot" else [2, 1, 3])
    loops = [shape[:-1], broadcastable(draw, shape[:-1])]
    ndim = len(loops[1]) + 1
    axis = draw.randint(-ndim, ndim - 1)

    def with_vectors(loop):
        at = axis % (len(loop) + 1)
        return (*loop[:at], shape[-1], *loop[at:])

    x = operands(draw, with_vectors(loops[0]), dtypes(draw, name), flavour)
    y = partners(draw, name, x, with_vectors(loops[1]), flavour)
    args = (y, x) if one_in(draw, 2) else (x, y)
    return args, {} if name == "dot" else {"axis": axis}, x.array.shape


def _casts(call):
    """Choices for dtype=, leaving out float-to-integer casts whose result is unspecified."""
    kinds = {x.array.dtype.kind for x in call.args}
    if "c" in kinds:
        return COMPLEXES
    choices = FLOATS + COMPLEXES[:1] * (call.name in TAKE_COMPLEX)
    if call.name in MOMENTS:
        return choices + [np.int64] * (call.flavour == "tame")
    if kinds <= set("biu"):
        return choices + INTEGERS
    return choices + [np.int64, np.int8, bool] * (call.flavour == "tame")


def _outs(draw, call, result):
    if result.dtype.kind == "c":
        choices = COMPLEXES
    elif call.name in POSITIONS:
        choices = [np.int32]
    elif result.dtype.kind in "biu":
        choices = [np.float64, np.float32, np.int64] + [np.int8] * (call.name not in MOMENTS)
    else:
        choices = FLOATS + [np.int64] * (call.flavour == "tame" and call.name not in EXPONENTIALS)
    dtype = draw.choice(choices) if one_in(draw, 2) else result.dtype
    layout = draw.choice([*VIEWS, "device"])
    return Operand(laid_out(np.ones(result.shape, dtype), layout), layout)


def calls(draw, name, flavours=FLAVOURS):
    """A call whose arguments each make sense. It may still fail, say on an empty axis."""
    takes = parameters(getattr(oracle, name))
    flavour = draw.choice(flavours)
    if name in PRODUCTS:
        args, kwargs, shape = _vector_pairs(draw, name, flavour)
    else:
        shape = shapes(draw)
        args = (operands(draw, shape, dtypes(draw, name), flavour),)
        kwargs = {"axis": axes(draw, name, len(shape))}
    call = Call(name, flavour, args, kwargs)

    def offered(key, rarity):
        return key in takes and one_in(draw, rarity)

    for flag in ("keepdims", "returned", "return_sign"):
        if offered(flag, 3):
            kwargs[flag] = True
    if offered("where", 3):
        where_shape = broadcastable(draw, shape)
        layouts = LAYOUTS if where_shape else ["contiguous"]  # the list would be a bare True
        kwargs["where"] = operands(draw, where_shape, bool, flavour, layouts)
    if offered("dtype", 4):
        kwargs["dtype"] = draw.choice(_casts(call))
    if offered("initial", 3) or (name in EXTREMES and "where" in kwargs and not one_in(draw, 8)):
        special = [np.inf, -np.inf, np.nan] * (flavour == "nan")
        kwargs["initial"] = draw.choice([1, 0, 3, -2, 2.5, 0.1, -0.0, None, *special])
    if offered("ddof", 2):
        key = draw.choice(["ddof", "correction"])
        kwargs[key] = draw.choice([1, 0, 2, 5, -1, 0.5, 0.1])
    if "ord" in takes:
        orders = [None, 2, 1, np.inf, -np.inf] + ["fro"] * bool(shape)
        kwargs["ord"] = draw.choice(orders)
    if "weights" in takes and not one_in(draw, 4):
        axis = kwargs["axis"]
        along_axis = shape and axis is not None and one_in(draw, 2)
        weights_shape = tuple(np.take(shape, np.array(axis, int, ndmin=1))) if along_axis else shape
        kwargs["weights"] = partners(draw, name, args[0], weights_shape, flavour)
    if name == "logsumexp" and one_in(draw, 2):
        b = partners(draw, name, args[0], broadcastable(draw, shape), flavour)
        kwargs["b"] = draw.choice([2, 0.1, -1.5, 0]) if one_in(draw, 5) else b
    if offered("out", 4) and (result := call.evaluate()) is not None:
        kwargs["out"] = _outs(draw, call, result)
    return call


def bad_calls(draw, name):
    """A call that would succeed but for one bad argument."""
    result, takes = None, parameters(getattr(oracle, name))
    while result is None:
        call = calls(draw, name, ["tame"]).without("out")
        # The oracle takes long over many elements, of which the call under test reads none.
        result = call.evaluate() if call.args[0].array.size <= 300 else None
    shape = max((x.array.shape for x in call.args), key=len)
    misfit = (*shape[:-1], 7) if shape else (7, 7)
    faults = [
        {"out": Operand(np.ones((*result.shape, 7), result.dtype))},
        {"out": Operand(laid_out(np.ones_like(result), "read-only"), "read-only")},
        {"out": [0.0]},
        {"where": np.ones((), np.int64)},
        {"where": np.ones((7,) * (len(shape) + 1), bool)},
    ]
    if "axis" in takes and "weights" not in call.kwargs and call.kwargs.get("ord") != "fro":
        bad_axes = [len(shape) + 1, -len(shape) - 2, "last"]
        bad_axes += [(0,) if name in POSITIONS | PREFIXES else (0, 0)]
        bad_axes += [[0], 0.0] * (name not in {"average", "norm", *MEDIANS})
        faults += [{"axis": axis} for axis in bad_axes] * bool(shape)
    if name in POSITIONS:
        faults += [{"out": Operand(np.ones(result.shape))}]
    if "dtype" in takes:
        faults += [{"dtype": "no such dtype"}]
    if "ddof" in takes:
        faults += [{"ddof": 1, "correction": 1}]
    if "ord" in takes:
        faults += [{"ord": "no such order"}]
    if "weights" in takes:
        faults += [{"weights": np.ones(misfit)}] * 3
    if name == "logsumexp" and shape and shape[-1] != 1:
        faults += [{"b": np.ones(misfit)}] * 3
    choices = [call.changed(**fault) for fault in faults]
    if name in PRODUCTS:
        too_long = Operand(np.ones(7, call.args[1].array.dtype))
        choices += [replace(call, args=(call.args[0], too_long))]
    return draw.choice(choices)
