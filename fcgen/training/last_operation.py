"""Whether a model ends in a sigmoid or a softmax.

Autograd's record answers this, whatever the model's `forward` looks like.
"""

from collections.abc import Iterable

from torch import Tensor
from torch.autograd.graph import Node

# By the names of autograd's nodes.
_OPERATIONS = {
    "Sigmoid": "sigmoid",
    "Hardsigmoid": "sigmoid",
    "Softmax": "softmax",
    "LogSoftmax": "log_softmax",
}
_COMPOSED = {("Log", "Softmax"): "log_softmax", ("Exp", "LogSoftmax"): "softmax"}
# These move, pick or average values, and so keep their range. Each is a name's start.
_RANGE_KEEPING = (
    *("View", "UnsafeView", "Reshape", "Squeeze", "Unsqueeze", "Expand", "Repeat"),
    *("Permute", "Transpose", "TBackward", "Flip", "Roll", "Pixel", "Upsample"),
    *("Alias", "Clone", "ToCopy", "Select", "Slice", "IndexBackward", "Split"),
    *("Unbind", "Cat", "Stack", "Mean", "Amax", "Amin", "Clamp"),
    *("MaxPool", "AvgPool", "AdaptiveMaxPool", "AdaptiveAvgPool"),
)


def last_operation(output: object) -> str:
    """One of "sigmoid", "softmax" and "log_softmax", or "" for anything else."""
    if not isinstance(output, Tensor):
        return ""
    operations = {_operation(node) for node in _sources([output.grad_fn])}
    return operations.pop() if len(operations) == 1 else ""


def _operation(node: Node | None) -> str:
    name = _name(node)
    if node and name in ("Log", "Exp"):
        inner = [_name(source) for source in _sources(_inputs(node))]
        return _COMPOSED.get((name, inner[0]), "") if len(inner) == 1 else ""
    return _OPERATIONS.get(name, "")


def _sources(nodes: Iterable[Node | None]) -> set[Node | None]:
    """The nodes that computed these nodes' values. None stands for a constant."""
    sources, seen, waiting = set(), set(), list(nodes)
    while waiting:
        node = waiting.pop()
        if node is None or not node.name().startswith(_RANGE_KEEPING):
            sources.add(node)
        elif node not in seen:
            seen.add(node)
            waiting += _inputs(node)
    return sources


def _inputs(node: Node) -> list[Node | None]:
    return [source for source, _ in node.next_functions]


def _name(node: Node | None) -> str:
    return node.name().partition("Backward")[0] if node else ""
