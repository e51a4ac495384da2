"""What a pass reads, and the key under which its programs can be used again."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping

from .._inputs import Array, strides_of
from .node import Lazy, post_order


class Leaves:
    """The nodes between some roots and the arrays beneath them, given or already computed."""

    def __init__(
        self, roots: list[Lazy], values: Mapping[Lazy, Array], faults: Mapping[Lazy, Array]
    ) -> None:
        self.nodes = post_order(roots, values)
        self.positions = {node: position for position, node in enumerate(self.nodes)}
        self.arrays: list[Array] = []
        self.numbers: dict[Lazy, int] = {}  # in `arrays`, which has no array twice
        self.fault_numbers: dict[Lazy, int] = {}
        self.streamed: frozenset[int] = frozenset()  # those that can only be walked
        numbers: dict[int, int] = {}
        for found, numbered in (values, self.numbers), (faults, self.fault_numbers):
            for node in filter(found.__contains__, self.nodes) if found else ():
                numbered[node] = numbers.setdefault(id(found[node]), len(numbers))
                if len(numbers) > len(self.arrays):
                    self.arrays.append(found[node])

    def graph_key(self) -> Hashable:
        """All that lowering sees of the nodes: everything but the values of scalars."""
        position: Callable[[Lazy], int] = self.positions.__getitem__
        numbers = self.numbers
        return tuple(
            [
                (numbers[node], self.fault_numbers.get(node), node.shape, node.dtype)
                if node in numbers
                else node.dtype
                if node._op == "scalar"
                else (
                    node._op,
                    node._detail,
                    node.shape,
                    node.dtype,
                    *map(position, node._operands),
                )
                for node in self.nodes
            ]
        )

    def arrays_key(self) -> Hashable:
        return self.streamed, tuple(map(strides_of, self.arrays))
