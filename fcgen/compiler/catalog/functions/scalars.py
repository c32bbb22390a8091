"""Arithmetic on the numbers in a formula, which keeps `x.shape[1]` as written."""

import math
from collections.abc import Sequence

from fcgen.compiler.catalog.functions.operands import Operand, Scalar, spliced
from fcgen.compiler.symbolic import functions
from fcgen.compiler.symbolic.algebra import bad_expression
from fcgen.compiler.symbolic.evaluation import evaluate
from fcgen.compiler.symbolic.nodes import is_op, name, node, type_of
from fcgen.compiler.symbolic.types import is_list

_INFINITIES = {"inf": math.inf, "-inf": -math.inf}
_FOR_TENSORS = {
    "and": "write (a < b) & (b < c) for masks",
    "or": "write (a < b) | (b < c) for masks",
    "not": "write ~mask",
    "if": "use where(condition, a, b)",
    "a list": "a list holds only tensors, or only numbers",
}


def only_scalars(user: str, operands: Sequence[Operand]) -> list[Scalar]:
    scalars = []
    for each in operands:
        if not isinstance(each, Scalar):
            help = _FOR_TENSORS.get(user, "give it numbers; x.shape[i] is one")
            raise bad_expression(f"{user} cannot take {each}", help)
        scalars.append(each)
    return scalars


def combine(op: str, parts: Sequence[Scalar], *head: str) -> Scalar:
    """The node `op` of the parts. `head` is the function, for a call."""
    values = {str(i): part.value for i, part in enumerate(parts)}
    value = evaluate(node(op, *head, *map(name, values)), values)
    ends = tuple(parts) if op == "slice" else ()
    if all(part.code is part.value for part in parts):
        return Scalar(value, value, parts=ends)
    codes = [part.code for part in parts]
    if op == "+" and is_list(type_of(value)):  # A torch.Size does not add to a list.
        return Scalar(value, (*spliced(codes[0]), *spliced(codes[1])))
    if head and head[0] in functions.OF_MATH:
        head = (f"math.{head[0]}",)
    return Scalar(value, node(op, *head, *codes), parts=ends)


def compute(function: str, args: Sequence[Scalar]) -> Scalar | None:
    """The call, if the function is one on numbers."""
    if function == "float" and len(args) == 1:
        (given,) = args
        if isinstance(given.value, str) and given.value in _INFINITIES:
            return Scalar(_INFINITIES[given.value], _INFINITIES[given.value])
        return combine("*", [given, Scalar(1.0, 1.0)])
    if function not in functions.FUNCTIONS:
        return None
    if any(is_op(each.written, "star") for each in args):
        raise bad_expression(f"{function} cannot take *", "give it the list itself")
    return combine("call", args, function)
