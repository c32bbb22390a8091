"""What a result's values are: raw numbers, probabilities or their logarithms."""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

from fcgen.compiler.lint.families import DROPOUTS, POOLS
from fcgen.compiler.lint.formulas import applied, in_mode, input_number
from fcgen.compiler.resolve.network import Network, Node, Result

# "tanh" stands for any range of -1 to 1, and "positive" for any that starts at 0.
Meaning = Literal["raw", "sigmoid", "softmax", "log_softmax", "tanh", "positive"]

_MEANINGS: dict[str, Meaning] = {
    **dict.fromkeys(("sigmoid", "hardsigmoid"), "sigmoid"),
    **dict.fromkeys(("softmax", "softmin", "softmax2d"), "softmax"),
    "log_softmax": "log_softmax",
    **dict.fromkeys(("tanh", "softsign"), "tanh"),
    **dict.fromkeys(("relu", "relu6", "softplus"), "positive"),
}
_COMPOSED = {("log", "softmax"): "log_softmax", ("exp", "log_softmax"): "softmax"}
# Layers and functions that move, pick or average values, and so keep their range.
_CARRIERS = (
    DROPOUTS
    | {name for name in POOLS if "max" in name or "avg" in name}
    | {"identity", "pixel_shuffle", "pixel_unshuffle", "channel_shuffle", "upsample"}
    | {"flatten", "unflatten", "reshape", "transpose", "permute", "T", "mT", "index"}
    | {"squeeze", "unsqueeze", "expand", "expand_as", "repeat", "flip", "roll"}
    | {"contiguous", "clone", "detach", "chunk", "split", "unbind", "cat", "stack"}
    | {"mean", "amax", "amin", "interpolate"}
)
_DEEPEST = 100  # of the formulas' parts within each other


class Ending(NamedTuple):
    """The last operation that computed a result's values."""

    operation: str = ""  # a kind, a function or an operator; empty if there is no one
    node: Node | None = None

    @property
    def meaning(self) -> Meaning:
        return _MEANINGS.get(self.operation, "raw")


def output_meaning(network: Network) -> Meaning:
    """What the first output holds while the model trains."""
    makers = {leaf.outputs[0]: leaf for leaf in network.root.leaves()}
    return Endings(makers).of(network.outputs[0]).meaning


class Endings:
    """Looks back from a result, through whatever only carries values."""

    def __init__(self, makers: Mapping[Result, Node]) -> None:
        self.makers = makers
        self.known: dict[Result, Ending] = {}

    def of(self, result: Result, depth: int = 0) -> Ending:
        passed = []
        while (ending := self.known.get(result)) is None:
            passed.append(result)
            node = self.makers.get(result)
            if node is None:
                ending = Ending()
            elif node.form == "formula":
                ending = self.of_code(in_mode(node.formula, True), node, depth)
            elif node.kind is None or node.kind.name not in _CARRIERS:
                ending = Ending(node.kind.name if node.kind else "", node)
            else:
                result = node.inputs[0]
                continue
            break
        self.known.update(dict.fromkeys(passed, ending))
        return ending

    def of_code(self, code: Any, node: Node, depth: int = 0) -> Ending:
        """The same, for a part of the node's formula."""
        if (depth := depth + 1) > _DEEPEST:
            return Ending()
        if (number := input_number(code)) is not None:
            return self.of(node.inputs[number], depth)
        operation, args = applied(code)
        if operation in _CARRIERS:
            return self.of_code(args[0], node, depth)
        if operation in ("log", "exp"):
            inner = self.of_code(_unguarded(args[0]), node, depth)
            return Ending(_COMPOSED.get((operation, inner.operation), operation), node)
        if operation in ("if", "list", "+"):
            parts = args[1:] if operation == "if" else args
            first, *others = (self.of_code(each, node, depth) for each in parts)
            # A sum of raw numbers is raw; a sum of probabilities is no probability.
            keeps = operation != "+" or first.meaning == "raw"
            if keeps and all(each.operation == first.operation for each in others):
                return first
        return Ending(operation, node)


def _unguarded(code: Any) -> Any:
    """The argument of a logarithm, without the `+ 1e-8` or clamp that keeps 0 away."""
    operation, args = applied(code)
    shifted = operation == "+" and isinstance(args[1], float)
    return args[0] if shifted or operation in ("clamp", "clip") else code
