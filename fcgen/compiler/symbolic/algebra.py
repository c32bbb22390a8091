"""Operators on values: they compute what they can, and leave the rest symbolic."""

import operator
from collections.abc import Callable, Iterable
from math import isfinite, log2
from typing import Any

from fcgen.compiler import limits
from fcgen.compiler.diagnostics import Problem
from fcgen.compiler.symbolic import polynomials
from fcgen.compiler.symbolic.nodes import (
    Condition,
    Expr,
    Real,
    Size,
    is_constant,
    node,
    real,
    type_of,
)
from fcgen.compiler.symbolic.polynomials import bounds, checked
from fcgen.compiler.symbolic.types import (
    ListOf,
    Row,
    describe,
    is_list,
    item_type,
    join,
)

_ARITHMETIC: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "//": operator.floordiv,
    "%": operator.mod,
    "**": operator.pow,
}
_INTEGER: dict[str, Callable[[Size, Size], Size]] = {
    "+": polynomials.add,
    "-": lambda left, right: polynomials.add(left, right, -1),
    "*": polynomials.multiply,
    "//": polynomials.floor_divide,
    "%": polynomials.modulo,
}
COMPARISONS: dict[str, Callable[[Any, Any], bool]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "in": lambda item, items: item in items,
    "not in": lambda item, items: item not in items,
}
_OPPOSITES = {"==": "!=", "<": ">=", ">": "<=", "in": "not in"}
_OPPOSITES |= {right: left for left, right in _OPPOSITES.items()}


def bad_expression(message: str, help: str) -> Problem:
    return Problem("bad-expression", message, help)


def check_length(length: int) -> None:
    if length > limits.NODES:
        message = f"this list has more than {limits.NODES:,} items"
        raise Problem("limit", message, "use a shorter list")


def _mismatch(op: str, left: Any, right: Any) -> Problem:
    kinds = f"{describe(type_of(left))} and {describe(type_of(right))}"
    help = "use numbers on both sides"
    if bool in (type_of(left), type_of(right)):
        help = "write `1 if flag else 0` to use a boolean as a number"
    return bad_expression(f"{op} does not work on {kinds}", help)


def operate(op: str, left: Any, right: Any) -> Any:
    """The value of `left op right`, for arithmetic and comparisons."""
    if op in COMPARISONS:
        return compare(op, left, right)
    types = type_of(left), type_of(right)
    if is_list(types[0]) or is_list(types[1]):
        return _operate_on_lists(op, left, right)
    if op == "@" or not {int, float}.issuperset(types):
        raise _mismatch(op, left, right)
    if not isinstance(left, Expr) and not isinstance(right, Expr):
        return _compute(op, left, right)
    if float not in types and op in _INTEGER:
        return _INTEGER[op](left, right)
    if op == "**" and types == (int, int) and right in (0, 1, 2, 3):
        return product([left] * right)
    if op in ("/", "//", "%") and right == 0:
        raise polynomials.division_by_zero()
    negative_power = op == "**" and type(right) is int and right < 0
    is_float = float in types or op == "/" or negative_power
    return node(op, left, right, type=float if is_float else int)


Expr.operate = staticmethod(operate)


def _compute(op: str, left: float, right: float) -> float:
    if op == "**" and abs(left) > 1 and right * log2(abs(left)) > 64:
        raise polynomials.too_large()
    try:
        result = _ARITHMETIC[op](left, right)
    except ZeroDivisionError:
        raise polynomials.division_by_zero() from None
    except OverflowError:
        raise polynomials.too_large() from None
    if isinstance(result, int):
        return checked(result)
    if isinstance(result, complex) or (isfinite(left + right) and not isfinite(result)):
        raise bad_expression("this is not a finite number", "check its arithmetic")
    if Real in (type(left), type(right)) or len(repr(result)) > 10:
        return real(result, node(op, left, right, type=float))
    return float(result)


def _operate_on_lists(op: str, left: Any, right: Any) -> Any:
    if op == "+" and is_list(type_of(left)) and is_list(type_of(right)):
        return chain(left, right)
    items, count = (left, right) if is_list(type_of(left)) else (right, left)
    if op != "*" or type_of(count) is not int:
        raise _mismatch(op, left, right)
    if type(items) is tuple and type(count) is int:
        check_length(_count_items(items) * count)
        return items * count if items else ()
    return node("*", items, count, type=ListOf(item_type(type_of(items))))


def _count_items(items: tuple[Any, ...]) -> int:
    return sum(1 + _count_items(each) if type(each) is tuple else 1 for each in items)


def chain(*lists: Any) -> Any:
    parts: list[Any] = []
    for each in lists:
        for part in (
            each.args if isinstance(each, Expr) and each.op == "chain" else [each]
        ):
            if type(part) is tuple and parts and type(parts[-1]) is tuple:
                check_length(_count_items(parts[-1]) + _count_items(part))
                parts[-1] += part
            elif part != ():
                parts.append(part)
    if len(parts) <= 1:
        return parts[0] if parts else ()
    item = join(item_type(type_of(part)) for part in parts)
    return node("chain", *parts, type=ListOf(item))


def negate(value: Any) -> Any:
    if type_of(value) is float and type(value) is not float:
        written = node("neg", value, type=float)
        return real(-value, written) if type(value) is Real else written
    return -value if type(value) is float else operate("*", -1, value)


def product(sizes: Iterable[Size]) -> Size:
    result: Size = 1
    for size in sizes:
        result = result * size
    return result if isinstance(result, Expr) else checked(result)


def compare(op: str, left: Any, right: Any) -> Condition:
    first, second = type_of(left), type_of(right)
    if op in ("in", "not in"):
        fine = is_list(second) and join([first, item_type(second)]) is not object
        fine = fine or second == Row(())
    elif op in ("==", "!="):
        fine = join([first, second]) is not object
    else:
        fine = {int, float}.issuperset((first, second))
    if not fine:
        raise _mismatch(op, left, right)
    if is_constant(left) and is_constant(right):
        return COMPARISONS[op](left, right)
    if first is int and second is int:
        low, high = bounds(polynomials.add(left, right, -1))
        signs = [s for s, can in ((-1, low < 0), (1, high > 0)) if can]
        outcomes = {COMPARISONS[op](s, 0) for s in signs + [0] * (low <= 0 <= high)}
        if len(outcomes) == 1:
            return outcomes.pop()
    return node(op, left, right, type=bool)


def equal(left: Size, right: Size) -> Condition:
    if left == right or (type(left) is int and type(right) is int):
        return left == right
    return compare("==", left, right)


def truth(value: Any) -> Condition:
    """The value as a condition, as Python would take it."""
    if not isinstance(value, Expr):
        return bool(value)
    return value if value.type is bool else node("call", "bool", value, type=bool)


def invert(value: Any) -> Condition:
    condition = truth(value)
    if not isinstance(condition, Expr):
        return not condition
    op, args = condition.op, condition.args
    if op == "not":
        return truth(args[0])
    if op in _OPPOSITES:
        return node(_OPPOSITES[op], *args, type=bool)
    if op in ("and", "or"):
        return (any_of if op == "and" else all_of)(map(invert, args))
    return node("not", condition, type=bool)


def _connect(op: str, conditions: Iterable[Condition]) -> Condition:
    decisive = op == "or"
    result: Condition = not decisive
    for condition in dict.fromkeys(conditions):
        if condition is decisive:
            return decisive
        if isinstance(condition, Expr):
            joined = isinstance(result, Expr)
            result = node(op, result, condition, type=bool) if joined else condition
    return result


def all_of(conditions: Iterable[Condition]) -> Condition:
    return _connect("and", conditions)


def any_of(conditions: Iterable[Condition]) -> Condition:
    return _connect("or", conditions)


def choose(condition: Any, then: Any, otherwise: Any) -> Any:
    """`then if condition else otherwise`."""
    condition = truth(condition)
    if not isinstance(condition, Expr):
        return then if condition else otherwise
    types = type_of(then), type_of(otherwise)
    if then == otherwise and types[0] == types[1]:
        return then
    if then is True and otherwise is False:
        return condition
    if (type_ := join(types)) is object:
        raise bad_expression(
            f"one branch gives {describe(types[0])}, the other {describe(types[1])}",
            "give both branches the same type",
        )
    return node("if", condition, then, otherwise, type=type_)


def _extreme(function: str, op: str, left: Any, right: Any) -> Any:
    if (decided := compare(op, left, right)) is True:
        return left
    if decided is False or compare(op, right, left) is True:
        return right
    left, right = sorted(
        (left, right), key=lambda each: each.order if isinstance(each, Expr) else "~~"
    )
    type_ = join((type_of(left), type_of(right)))
    return node("call", function, left, right, type=type_)


def minimum(left: Any, right: Any) -> Any:
    return _extreme("min", "<=", left, right)


def maximum(left: Any, right: Any) -> Any:
    return _extreme("max", ">=", left, right)
