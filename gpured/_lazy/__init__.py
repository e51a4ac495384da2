"""Lazy expressions: building a graph from NumPy code, and running it as fused passes."""

from .arranging import reshape, transpose
from .contractions import matmul
from .elementwise import apply, astype, clip, power
from .evaluation import evaluate, keep_on_device, reduce_lazily
from .indexing import index
from .node import Lazy, Terminal, lazy
from .protocols import call_function, call_ufunc

__all__ = [
    "Lazy",
    "Terminal",
    "apply",
    "astype",
    "call_function",
    "call_ufunc",
    "clip",
    "evaluate",
    "index",
    "keep_on_device",
    "lazy",
    "matmul",
    "power",
    "reduce_lazily",
    "reshape",
    "transpose",
]
