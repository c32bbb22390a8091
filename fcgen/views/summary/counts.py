"""What a node holds and costs, together with everything below it."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from fcgen.compiler.diagnostics import Problem
from fcgen.compiler.resolve.network import Node
from fcgen.compiler.symbolic import Size

BYTES_EACH = 4  # Layers hold float32 until `.to()` is called.


class Counts(NamedTuple):
    """Shared weights count where they first appear. Custom modules add nothing."""

    parameters: int = 0
    trainable: int = 0
    buffers: int = 0
    multiply_adds: Size | None = 0  # None if a formula for them would pass the limits
    has_custom: bool = False


class Tally:
    """Counts each node once, however often it is asked."""

    def __init__(self) -> None:
        self._known: dict[Node, Counts] = {}

    def __call__(self, node: Node) -> Counts:
        if node not in self._known:
            own = _own(node)
            below = map(self, node.children)
            self._known[node] = total([own, *below]) if node.children else own
        return self._known[node]


def _own(node: Node) -> Counts:
    parameters = trainable = buffers = 0
    for entry in node.stored:
        size = 0 if entry.shares else entry.size
        if entry.buffer:
            buffers += size
        else:
            parameters += size
            trainable += 0 if entry.frozen else size
    try:
        multiply_adds = node.multiply_adds
    except Problem:
        multiply_adds = None
    return Counts(parameters, trainable, buffers, multiply_adds, node.form == "custom")


def total(counts: Iterable[Counts]) -> Counts:
    parameters, trainable, buffers, costs, custom = zip(*counts, strict=True)
    return Counts(
        sum(parameters), sum(trainable), sum(buffers), _sum(costs), any(custom)
    )


def _sum(costs: Iterable[Size | None]) -> Size | None:
    result: Size = 0
    try:
        for cost, times in Counter(costs).items():
            if cost is None:
                return None
            result = result + cost * times
    except Problem:
        return None
    return result
