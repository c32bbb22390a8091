"""Arithmetic on the numbers in a formula, which keeps `x.shape[1]` as written."""

import math
from collections.abc import Callable, Sequence
from functools import partial

from fcgen.compiler.catalog.functions.operands import Operand, Scalar, spliced
from fcgen.compiler.symbolic import functions
from fcgen.compiler.symbolic.algebra import bad_expression
from fcgen.compiler.symbolic.evaluation import evaluate
from fcgen.compiler.symbolic.nodes import (
    Binary,
    Expr,
    FunctionCall,
    Name,
    Slice,
    Starred,
    call,
    type_of,
)
from fcgen.compiler.symbolic.types import is_list

_INFINITIES = {"inf": math.inf, "-inf": -math.inf}
_FOR_TENSORS = {
    "and": "write (a < b) & (b < c) for masks",
    "or": "write (a < b) | (b < c) for masks",
    "not": "write ~mask",
    "if": "use where(condition, a, b)",
    "a list": "a list holds only tensors, or only numbers; spread another list with *",
}


def only_scalars(user: str, operands: Sequence[Operand]) -> list[Scalar]:
    scalars = []
    for each in operands:
        if not isinstance(each, Scalar):
            help = _FOR_TENSORS.get(user, "give it numbers; x.shape[i] is one")
            raise bad_expression(f"{user} cannot take {each}", help)
        scalars.append(each)
    return scalars


def combine(make: Callable[..., Expr], parts: Sequence[Scalar]) -> Scalar:
    """The value and the code of the node that `make` builds from the parts."""
    values = {str(i): part.value for i, part in enumerate(parts)}
    value = evaluate(make(*map(Name, values)), values)
    ends = tuple(parts) if make is Slice else ()
    if all(part.code is part.value for part in parts):
        return Scalar(value, value, parts=ends)
    match code := make(*(part.code for part in parts)):
        case Binary("+", left, right) if is_list(type_of(value)):
            # A torch.Size does not add to a list.
            return Scalar(value, (*spliced(left), *spliced(right)))
        case FunctionCall(function, arguments) if function in functions.OF_MATH:
            return Scalar(value, FunctionCall(f"math.{function}", arguments))
    return Scalar(value, code, parts=ends)


def compute(function: str, args: Sequence[Scalar]) -> Scalar | None:
    """The result of a function on numbers; None for any other function."""
    if function == "float" and len(args) == 1:
        (given,) = args
        if isinstance(given.value, str) and given.value in _INFINITIES:
            return Scalar(_INFINITIES[given.value], _INFINITIES[given.value])
        return combine(partial(Binary, "*"), [given, Scalar(1.0, 1.0)])
    if function not in functions.FUNCTIONS:
        return None
    if any(isinstance(each.written, Starred) for each in args):
        raise bad_expression(f"{function} cannot take *", "give it the list itself")
    return combine(partial(call, function), args)
