"""What a result's values are: raw numbers, probabilities or their logarithms."""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

from fcgen.resolve.network import Network, Node, Result
from fcgen.symbolic import Expr
from fcgen.symbolic.nodes import is_op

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
# Layers and functions that move, pick or copy values, and compute no new ones.
_CARRIERS = frozenset(
    """identity flatten unflatten pixel_shuffle pixel_unshuffle channel_shuffle
    dropout dropout1d dropout2d dropout3d alpha_dropout feature_alpha_dropout
    reshape view transpose permute squeeze unsqueeze expand expand_as repeat flip roll
    contiguous clone detach chunk split unbind cat stack""".split()  # noqa: SIM905
)
_DEEPEST = 50  # of branches and logarithms within each other


class Ending(NamedTuple):
    """The last operation that computed a result's values."""

    operation: str = ""  # a kind or a function; empty for any other, or for several
    node: Node | None = None

    @property
    def meaning(self) -> Meaning:
        return _MEANINGS.get(self.operation, "raw")


def output_meaning(network: Network) -> Meaning:
    """What the first output holds while the model trains."""
    makers = {leaf.outputs[0]: leaf for leaf in network.root.leaves()}
    return Endings(makers).of(network.outputs[0]).meaning


def called(code: Any) -> tuple[str, tuple[Any, ...]]:
    """The function and the arguments of a call, be it written as a method or not."""
    callee, *args = code.args
    if isinstance(callee, str):
        return callee.rpartition(".")[2], tuple(args)
    return callee.args[1], (callee.args[0], *args)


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
            if node is None or depth > _DEEPEST:
                ending = Ending()
            elif node.form == "formula":
                ending = self._of_code(node.formula, node, depth + 1)
            elif node.kind is None or node.kind.name not in _CARRIERS:
                ending = Ending(node.kind.name if node.kind else "", node)
            else:
                result = node.inputs[0]
                continue
            break
        self.known.update(dict.fromkeys(passed, ending))
        return ending

    def _of_code(self, code: Any, node: Node, depth: int) -> Ending:
        if type(code) is not Expr:
            return Ending("", node)
        op, args = code.op, code.args
        if op == "name" and args[0][1:].isdigit() and args[0][0] == "$":
            return self.of(node.inputs[int(args[0][1:])], depth)
        if op in ("index", "attribute"):
            return self._of_code(args[0], node, depth)
        if op == "if" and (branch := _while_training(*args)) is not None:
            return self._of_code(branch, node, depth)
        if op in ("if", "list"):
            parts = args[1:] if op == "if" else args
            first, *others = (self._of_code(each, node, depth) for each in parts)
            agree = all(each.operation == first.operation for each in others)
            return first if agree else Ending("", node)
        if op != "call":
            return Ending("", node)
        function, args = called(code)
        if function in _CARRIERS:
            return self._of_code(args[0], node, depth)
        if function in ("log", "exp"):
            inner = self._of_code(_unguarded(args[0]), node, depth)
            return Ending(_COMPOSED.get((function, inner.operation), function), node)
        return Ending(function, node)


def _while_training(test: Any, yes: Any, no: Any) -> Any:
    if is_op(test, "not"):
        return _while_training(test.args[0], no, yes)
    return yes if is_op(test, "name") and test.args[0] == "self.training" else None


def _unguarded(code: Any) -> Any:
    """The argument of a logarithm, without the `+ 1e-8` or clamp that keeps 0 away."""
    if is_op(code, "+") and type(code.args[1]) is float:
        return code.args[0]
    if is_op(code, "call") and called(code)[0] in ("clamp", "clip"):
        return called(code)[1][0]
    return code
