"""Operators on values: they compute what they can, and leave the rest symbolic."""

import operator
from collections.abc import Callable, Iterable
from functools import partial, reduce
from math import isfinite, log2
from typing import Literal, cast, overload

from fcgen.compiler import limits
from fcgen.compiler.diagnostics import Problem
from fcgen.compiler.symbolic import polynomials
from fcgen.compiler.symbolic.memory import remembered
from fcgen.compiler.symbolic.nodes import (
    ArithmeticOperator,
    Binary,
    Comparison,
    ComparisonOperator,
    Concatenation,
    Condition,
    Conditional,
    Expr,
    FunctionCall,
    Logical,
    LogicalOperator,
    Negate,
    Not,
    Operator,
    Real,
    Size,
    Value,
    is_constant,
    is_integer,
    is_number,
    real,
    type_of,
)
from fcgen.compiler.symbolic.polynomials import bounds, checked
from fcgen.compiler.symbolic.types import (
    ListOf,
    Row,
    Type,
    describe,
    is_list,
    item_type,
    join,
)

_HIGHEST_EXPANDED_POWER = 3
_NUMBERS = (int, float, Real)
_ARITHMETIC: dict[str, Callable[[float, float], complex]] = {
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
_OF_NUMBERS: dict[str, Callable[[float, float], bool]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_OPPOSITES: dict[str, ComparisonOperator] = {
    "==": "!=",
    "!=": "==",
    "<": ">=",
    ">=": "<",
    ">": "<=",
    "<=": ">",
    "in": "not in",
    "not in": "in",
    "is": "is not",
    "is not": "is",
}


def bad_expression(message: str, help: str) -> Problem:
    return Problem("bad-expression", message, help)


def check_length(length: int) -> None:
    if length > limits.NODES:
        message = f"this list has more than {limits.NODES:,} items"
        raise Problem("limit", message, "use a shorter list")


def check_repeatable(operand: Value) -> None:
    """`a or b` may be kept as `a if a else b`, so each nesting can double its size."""
    if type(operand) is tuple:
        for item in operand:
            check_repeatable(item)
    elif isinstance(operand, Expr) and operand.weight > limits.CONDITION_WEIGHT:
        message = "this expression nests `and` and `or` too deeply"
        raise Problem("limit", message, "split it into several steps")


def _mismatch(op: str, left: Value, right: Value) -> Problem:
    kinds = f"{describe(type_of(left))} and {describe(type_of(right))}"
    help = "use numbers on both sides"
    if bool in (type_of(left), type_of(right)):
        help = "write `1 if flag else 0` to use a boolean as a number"
    return bad_expression(f"{op} does not work on {kinds}", help)


def _not_finite() -> Problem:
    return bad_expression("this is not a finite number", "check its arithmetic")


@overload
def operate(op: ComparisonOperator, left: Value, right: Value) -> Condition: ...
@overload
def operate(op: Operator, left: Value, right: Value) -> Value: ...
def operate(op: Operator, left: Value, right: Value) -> Value:
    """The value of `left op right`."""
    if op in _OPPOSITES:
        return compare(cast(ComparisonOperator, op), left, right)
    return _arithmetic(cast(ArithmeticOperator, op), left, right)


def operate_on_all(op: ArithmeticOperator, values: Iterable[Value]) -> Value:
    """`a op b op c`, from the left."""
    return reduce(partial(_arithmetic, op), values)


def _arithmetic(op: ArithmeticOperator, left: Value, right: Value) -> Value:
    is_symbolic = isinstance(left, Expr) or isinstance(right, Expr)
    if is_symbolic and op in _INTEGER and is_integer(left) and is_integer(right):
        return _INTEGER[op](left, right)
    if op == "@" or not (is_number(left) and is_number(right)):
        return _operate_on_lists(op, left, right)
    if not isinstance(left, Expr) and not isinstance(right, Expr):
        return _compute(op, left, right)
    if op in ("/", "//", "%") and right == 0:
        raise polynomials.division_by_zero()
    if op == "**" and is_integer(left) and is_integer(right):
        return _integer_power(left, right)
    return Binary(op, left, right, float)


def _integer_power(base: Size, exponent: Size) -> Value:
    if isinstance(exponent, Expr) or exponent > _HIGHEST_EXPANDED_POWER:
        return Binary("**", base, exponent, int)
    if exponent < 0:
        return Binary("**", base, exponent, float)
    return product([base] * exponent)


Expr.operate = operate


def _compute(op: ArithmeticOperator, left: float, right: float) -> float:
    is_integer_power = op == "**" and type(left) is int and type(right) is int
    if is_integer_power and abs(left) > 1 and right * log2(abs(left)) > 64:
        raise polynomials.too_large()  # Python might take hours to find that out.
    try:
        result = _ARITHMETIC[op](left, right)
    except ZeroDivisionError:
        raise polynomials.division_by_zero() from None
    except OverflowError:
        raise _not_finite() from None
    if isinstance(result, int):
        return checked(result)
    if not isinstance(result, float) or (
        isfinite(left + right) and not isfinite(result)
    ):
        raise _not_finite()
    # Code shows a long result, such as that of `1 / 3`, as it was written.
    if Real in (type(left), type(right)) or len(repr(result)) > 10:
        return real(result, Binary(op, left, right, float))
    return float(result)


def _operate_on_lists(op: ArithmeticOperator, left: Value, right: Value) -> Value:
    if op == "+" and is_list(type_of(left)) and is_list(type_of(right)):
        return concatenate(left, right)
    items, count = (left, right) if is_list(type_of(left)) else (right, left)
    if op != "*" or not is_list(type_of(items)) or not is_integer(count):
        raise _mismatch(op, left, right)
    if type(items) is tuple and type(count) is int:
        check_length(_count_items(items) * count)
        return items * count if items else ()
    return Binary("*", items, count, ListOf(item_type(type_of(items))))


def _count_items(items: tuple[Value, ...]) -> int:
    return sum(1 + _count_items(each) if type(each) is tuple else 1 for each in items)


def concatenate(*lists: Value) -> Value:
    parts: list[Value] = []
    for each in lists:
        for part in each.parts if isinstance(each, Concatenation) else (each,):
            last = parts[-1] if parts else None
            if type(part) is tuple and type(last) is tuple:
                check_length(_count_items(last) + _count_items(part))
                parts[-1] = last + part
            elif part != ():
                parts.append(part)
    if len(parts) <= 1:
        return parts[0] if parts else ()
    item = join(item_type(type_of(part)) for part in parts)
    return Concatenation(tuple(parts), ListOf(item))


def coerce(value: Value, type_: Type) -> Value:
    """The value, with floats for its integers where the type has floats."""
    if type(value) is tuple and isinstance(type_, Row):
        return tuple(map(coerce, value, type_.items))
    if type(value) is tuple and isinstance(type_, ListOf):
        return tuple(coerce(item, type_.item) for item in value)
    return float(value) if type_ is float and type(value) is int else value


def negate(value: Value) -> Value:
    if isinstance(value, Real):
        return real(-value, Negate(value, float))
    if isinstance(value, float):
        return -value
    if type_of(value) is float:
        return Negate(value, float)
    return operate("*", -1, value)


def product(sizes: Iterable[Size]) -> Size:
    result: Size = 1
    for size in sizes:
        result = result * size
    return result if isinstance(result, Expr) else checked(result)


def compare(op: ComparisonOperator, left: Value, right: Value) -> Condition:
    if op in _OF_NUMBERS:
        if type(left) in _NUMBERS and type(right) in _NUMBERS:
            return _OF_NUMBERS[op](cast(float, left), cast(float, right))
        if is_integer(left) and is_integer(right):
            return _compare_integers(op, left, right)
    if not _are_comparable(op, type_of(left), type_of(right)):
        raise _mismatch(op, left, right)
    if is_constant(left) and is_constant(right):
        return _holds(op, left, right)
    return Comparison(op, left, right, bool)


@remembered
def _compare_integers(op: ComparisonOperator, left: Size, right: Size) -> Condition:
    holds = _OF_NUMBERS[op]
    low, high = bounds(polynomials.add(left, right, -1))
    # The difference's sign is all that matters, so try each that it can have.
    can_be = {-1: low < 0, 0: low <= 0 <= high, 1: high > 0}
    outcomes = {holds(sign, 0) for sign in can_be if can_be[sign]}
    return outcomes.pop() if len(outcomes) == 1 else Comparison(op, left, right, bool)


def _are_comparable(op: ComparisonOperator, left: Type, right: Type) -> bool:
    if op in ("==", "!="):
        return join([left, right]) is not object
    if op in ("in", "not in"):
        if right == Row(()):
            return True
        return is_list(right) and join([left, item_type(right)]) is not object
    return op in _OF_NUMBERS and {int, float}.issuperset((left, right))


def _holds(op: ComparisonOperator, left: Value, right: Value) -> bool:
    """The comparison of two constants that are comparable, and are not both numbers."""
    if op in ("==", "!="):
        return left == right if op == "==" else left != right
    assert isinstance(right, tuple)
    return left in right if op == "in" else left not in right


def equal(left: Size, right: Size) -> Condition:
    if left == right or (type(left) is int and type(right) is int):
        return left == right
    return compare("==", left, right)


def truth(value: Value) -> Condition:
    """The value as a condition, as Python would take it."""
    if not isinstance(value, Expr):
        return bool(value)
    if isinstance(value, Conditional):  # It may be how `a or b` or `a and b` is kept.
        then, otherwise = truth(value.then), truth(value.otherwise)
        if value.condition is then:
            return any_of((then, otherwise))
        if value.condition is otherwise:
            return all_of((otherwise, then))
    return value if value.type is bool else FunctionCall("bool", (value,), bool)


def invert(value: Value) -> Condition:
    """`not value`."""
    match condition := truth(value):
        case bool():
            return not condition
        case Not(operand):
            return truth(operand)
        case Comparison(op, left, right):
            return Comparison(_OPPOSITES[op], left, right, bool)
        case Logical("and", left, right):
            return any_of((invert(left), invert(right)))
        case Logical("or", left, right):
            return all_of((invert(left), invert(right)))
    return Not(condition, bool)


def _connect(op: LogicalOperator, conditions: Iterable[Condition]) -> Condition:
    decisive = op == "or"  # the value of one condition that settles the whole
    result: Condition = not decisive
    for condition in dict.fromkeys(conditions):
        if condition is decisive:
            return decisive
        if isinstance(condition, Expr):
            joined = isinstance(result, Expr)
            result = Logical(op, result, condition, bool) if joined else condition
    return result


def all_of(conditions: Iterable[Condition]) -> Condition:
    return _connect("and", conditions)


def any_of(conditions: Iterable[Condition]) -> Condition:
    return _connect("or", conditions)


@overload
def choose(condition: Value, then: Size, otherwise: Size) -> Size: ...
@overload
def choose(condition: Value, then: Value, otherwise: Value) -> Value: ...
def choose(condition: Value, then: Value, otherwise: Value) -> Value:
    """`then if condition else otherwise`."""
    condition = truth(condition)
    if not isinstance(condition, Expr):
        return then if condition else otherwise
    if isinstance(then, Conditional) and then.condition is condition:
        then = then.then
    if isinstance(otherwise, Conditional) and otherwise.condition is condition:
        otherwise = otherwise.otherwise
    types = type_of(then), type_of(otherwise)
    if then == otherwise and types[0] == types[1]:
        return then
    if then is True and otherwise is False:
        return condition
    if (type_ := join(types)) is object:
        # `n and flag` is either 0 or the flag, so a boolean says it all.
        if types in ((bool, int), (bool, float)) and condition is truth(otherwise):
            return all_of((condition, truth(then)))
        help = "give both branches the same type"
        if condition in (truth(then), truth(otherwise)):  # It was `and` or `or`.
            help = "write bool(a or b) for a boolean, or else `x if flag else y`"
        raise bad_expression(
            f"one branch gives {describe(types[0])}, the other {describe(types[1])}",
            help,
        )
    chosen = Conditional(condition, then, otherwise, type_)
    return truth(chosen) if type_ is bool else chosen  # `a if a else b` is `a or b`.


def extreme(function: Literal["min", "max"], left: Value, right: Value) -> Value:
    op: ComparisonOperator = "<=" if function == "min" else ">="
    if (decided := compare(op, left, right)) is True:
        return left
    if decided is False or compare(op, right, left) is True:
        return right
    left, right = sorted(  # Constants go last.
        (left, right), key=lambda each: each.order if isinstance(each, Expr) else "~~"
    )
    type_ = join((type_of(left), type_of(right)))
    return FunctionCall(function, (left, right), type_)


def minimum(left: Size, right: Size) -> Size:
    return cast(Size, extreme("min", left, right))


def maximum(left: Size, right: Size) -> Size:
    return cast(Size, extreme("max", left, right))
