"""What one step computes in eval mode, in a form that can be compared."""

from collections.abc import Hashable, Mapping

from fcgen.compiler.analysis.modes import eval_formula, eval_options
from fcgen.compiler.catalog.tensors import TensorType
from fcgen.compiler.resolve.network import Node, Result
from fcgen.compiler.symbolic import Expr, Size, Value
from fcgen.compiler.symbolic.evaluation import substitute
from fcgen.compiler.symbolic.nodes import (
    Binary,
    Binding,
    Name,
    Symbol,
    rewrite,
    rewrite_inside,
)


def commutes(node: Node) -> bool:
    """Two operands only: with three, their order changes the rounding."""
    match eval_formula(node)[0]:
        case Binary("+" | "*", Name("$0"), Name("$1")):
            return True
    return False


def operands(node: Node) -> list[Result]:
    """Its inputs, with those that options name in an order that is always the same."""
    if node.form == "formula":
        return eval_formula(node)[1]
    named = [key for key, value in node.options if isinstance(value, TensorType)]
    count = len(node.inputs) - len(named)
    by_option = dict(zip(named, node.inputs[count:], strict=True))
    return [*node.inputs[:count], *(by_option[key] for key in sorted(named))]


def operation(node: Node, sizes: Mapping[Symbol, Size]) -> Hashable:
    """Equal for steps that do the same to equal operands with equal weights.

    `sizes` has what each free size is called in the network that it is compared with.
    """
    if node.form == "formula":
        return _with_sizes(eval_formula(node)[0], sizes)
    if node.form == "custom":
        return node.title, repr(sorted(node.options))
    kind = node.torch_class, node.parametrization
    return kind, *sorted(eval_options(node).items())


def _with_sizes(code: Value, sizes: Mapping[Symbol, Size]) -> Value:
    def replace(part: Expr) -> Value:
        if isinstance(part, Symbol | Binding):
            return substitute(part, sizes)
        return rewrite_inside(part, replace)

    return rewrite(code, replace)
