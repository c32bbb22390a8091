"""Questions about a formula's code. Code is interned, so repeats share the answers."""

from functools import lru_cache
from typing import Any

from fcgen.compiler.catalog.functions import FUNCTIONS
from fcgen.compiler.catalog.functions.operands import method
from fcgen.compiler.catalog.functions.operators import OPERATORS
from fcgen.compiler.catalog.functions.traits import Traits, traits
from fcgen.compiler.symbolic import Expr
from fcgen.compiler.symbolic.nodes import is_op, rewrite, walk

_remembered = lru_cache(maxsize=1024)
_STOPS_GRADIENT = frozenset(
    name for name, each in (FUNCTIONS | OPERATORS).items() if not each.gradient
)
_MOVES_AXES = frozenset(
    {"permute", "transpose", "T", "mT", "reshape", "flatten", "unflatten", "squeeze"}
    | {"unsqueeze", "stack", "@", "matmul", "scaled_dot_product_attention", "newaxis"}
)


def input_number(code: Any) -> int | None:
    """Which of the formula's inputs the code is, if it is no more than that."""
    if is_op(code, "name") and code.args[0][0] == "$" and code.args[0][1:].isdigit():
        return int(code.args[0][1:])
    return None


def applied(code: Any) -> tuple[str, tuple[Any, ...]]:
    """The outermost function, method, attribute or operator, and its arguments."""
    if not isinstance(code, Expr):
        return "", ()
    if code.op == "attribute":
        return code.args[1], code.args[:1]
    if code.op != "call":
        return code.op, code.args
    callee, *args = code.args
    if isinstance(callee, str):
        return callee.rpartition(".")[2], tuple(args)
    return callee.args[1], (callee.args[0], *args)


@_remembered
def operations(code: Expr) -> frozenset[str]:
    found = set()
    for part in walk(code):
        found.add(applied(part)[0])
        if part.op == "index" and type(at := part.args[1]) is tuple and None in at:
            found.add("newaxis")
    return frozenset(found)


def moves_axes(code: Expr) -> bool:
    return not operations(code).isdisjoint(_MOVES_AXES)


@_remembered
def in_mode(code: Expr, training: bool) -> Any:
    """The code, with each `a if training else b` decided."""

    def decide(part: Expr) -> Any:
        if part.op != "if":
            return NotImplemented
        test, yes, no = part.args
        while is_op(test, "not"):
            test, yes, no = test.args[0], no, yes
        if is_op(test, "name") and test.args[0] == "self.training":
            return rewrite(yes if training else no, decide)
        return NotImplemented

    return rewrite(code, decide) if "if" in operations(code) else code


@_remembered
def traits_of(code: Expr, with_gradient: frozenset[int] | None = None) -> Traits:
    """Its traits, where only these inputs need a gradient; by default all do."""
    if with_gradient is None:
        return traits(code)

    def detach(part: Expr) -> Any:
        number = input_number(part)
        if number is None or number in with_gradient:
            return NotImplemented
        return method(part, "detach")

    return traits(rewrite(code, detach))


@_remembered
def differentiated(code: Expr) -> frozenset[int]:
    """The inputs that a gradient flows back to while training."""
    code = in_mode(code, True)
    read = traits_of(code).reads
    if operations(code).isdisjoint(_STOPS_GRADIENT):
        return read
    return frozenset(n for n in read if traits_of(code, frozenset({n})).gradient)
