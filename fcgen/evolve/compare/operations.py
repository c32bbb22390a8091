"""What one step computes in eval mode, in a form that can be compared."""

from collections.abc import Hashable, Mapping
from typing import Any

from fcgen.compiler.catalog.functions.traits import traits
from fcgen.compiler.catalog.layers import dropout
from fcgen.compiler.catalog.tensors import TensorType
from fcgen.compiler.resolve.network import Node, Result
from fcgen.compiler.symbolic import Expr, Size
from fcgen.compiler.symbolic.evaluation import substitute
from fcgen.compiler.symbolic.nodes import name, rewrite

PASSING_ON = {"Identity", *(kind.torch_class for kind in dropout.KINDS)}
# They act on gradients, on running statistics or on the first values, if at all.
NOT_IN_EVAL = {
    "dropout",
    "init",
    "inplace",
    "momentum",
    "scale_grad_by_freq",
    "sparse",
}
_FIRST, _SECOND, _TRAINING = name("$0"), name("$1"), name("self.training")


def passes_on(node: Node) -> bool:
    """Whether it gives back just what it reads."""
    return node.torch_class in PASSING_ON or node.formula is _FIRST


def commutes(node: Node) -> bool:
    """Two operands only: with three, their order changes the rounding."""
    code = node.formula
    is_binary = isinstance(code, Expr) and code.op in ("+", "*")
    return is_binary and code.args == (_FIRST, _SECOND) and len(node.inputs) == 2


def is_random(node: Node) -> bool:
    return node.kind.random_in_eval if node.kind else traits(node.formula).random


def operands(node: Node) -> list[Result]:
    """Its inputs, with those that options name in an order that is always the same."""
    named = [key for key, value in node.options if isinstance(value, TensorType)]
    count = len(node.inputs) - len(named)
    by_option = dict(zip(named, node.inputs[count:], strict=True))
    return [*node.inputs[:count], *(by_option[key] for key in sorted(named))]


def operation(node: Node, sizes: Mapping[Expr, Size]) -> Hashable:
    """Equal for steps that do the same to equal operands with equal weights.

    `sizes` has what each free size is called in the network that it is compared with.
    """
    if node.form == "formula":
        return _in_eval(node.formula, sizes), len(node.inputs)
    if node.form == "custom":
        return node.title, repr(sorted(node.options))
    return node.torch_class, *sorted(eval_options(node).items())


def eval_options(node: Node) -> dict[str, Any]:
    """The options of a layer that matter in eval mode, each in one spelling."""
    assert node.kind is not None
    if passes_on(node):
        return {}
    given, kept = dict(node.options), {}
    for option in node.kind.options:
        key, value = option.name, given[option.name]
        if key in NOT_IN_EVAL or (key, node.torch_class) == (
            "padding_idx",
            "Embedding",
        ):
            continue
        if key == "stride" and value is None:
            value = given["kernel_size"]
        if isinstance(value, TensorType):
            value = True
        elif key == "padding" and value == "valid":
            value = 0
        elif key.endswith("dim") and option.accepts.fixed and type(value) is int:
            value %= max(len(each.type.shape) for each in node.inputs)
        elif option.accepts.length > 0 and type(value) is tuple and len({*value}) == 1:
            value = value[0]
        kept[key] = value
    return kept


def _in_eval(code: Any, sizes: Mapping[Expr, Size]) -> Any:
    def replace(part: Expr) -> Any:
        if part.op == "if" and part.args[0] is _TRAINING:
            return rewrite(part.args[2], replace)
        if part.op in ("symbol", "shared", "fold"):
            return substitute(part, sizes)
        return NotImplemented

    return rewrite(code, replace)
