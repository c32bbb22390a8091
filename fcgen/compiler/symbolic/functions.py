"""Indexing, and the functions that a size expression may call."""

import math
from collections.abc import Callable
from functools import partial, reduce
from typing import Literal

from fcgen.compiler.diagnostics import Problem
from fcgen.compiler.symbolic import algebra
from fcgen.compiler.symbolic.algebra import bad_expression, check_length
from fcgen.compiler.symbolic.nodes import (
    Expr,
    FunctionCall,
    Index,
    Name,
    Role,
    Size,
    Slice,
    Value,
    is_integer,
    is_number,
    real,
    symbols_in,
    type_of,
)
from fcgen.compiler.symbolic.polynomials import checked
from fcgen.compiler.symbolic.types import (
    ListOf,
    Row,
    Type,
    describe,
    is_list,
    item_type,
)
from fcgen.text import suggest

PI = real(math.pi, Name("math.pi", float))
OF_MATH = ("sqrt", "log", "exp")


def _wrong_type(value: Value, user: str, wanted: str) -> Problem:
    """`user` is what takes the value, such as a function."""
    type_ = type_of(value)
    help = "use // to divide integers" if type_ is float else f"give {wanted}"
    return bad_expression(f"{user} needs {wanted}, got {describe(type_)}", help)


def _integer(value: Value, user: str, wanted: str = "integers") -> Size:
    if not is_integer(value):
        raise _wrong_type(value, user, wanted)
    return value


def _number(value: Value, user: str) -> Expr | float:
    if not is_number(value):
        raise _wrong_type(value, user, "a number")
    return value


def _item_type(items: Value, user: str) -> Type:
    if not is_list(type_ := type_of(items)):
        raise _wrong_type(items, user, "a list")
    return item_type(type_)


def _number_type(items: Value, user: str) -> Type:
    """The type of the items, which must be numbers."""
    if (item := _item_type(items, user)) not in (int, float):
        raise _wrong_type(items, user, "numbers")
    return item


def index(items: Value, at: Value) -> Value:
    # Typing a long constant list on every look-up would make a loop over it quadratic.
    if type(items) is tuple and type(at) is int:
        return items[_inside(at, len(items))]
    item = _item_type(items, "indexing")
    if isinstance(at, Slice):
        return _slice(items, at, item)
    at = _integer(at, "an index", "an integer")
    if isinstance(at, int) and isinstance(row := type_of(items), Row):
        item = row.items[_inside(at, len(row.items))]
    return Index(items, at, item)


def _inside(at: int, length: int) -> int:
    if not -length <= at < length:
        raise bad_expression(
            f"index {at} is outside a list of {length}",
            "use an index inside the list, or guard it: `xs[-1] if xs else 0`",
        )
    return at


def _slice(items: Value, at: Slice, item: Type) -> Value:
    written = (at.start, at.stop, at.step)
    ends = [end if end is None else _integer(end, "a slice") for end in written]
    if at.step == 0:
        raise bad_expression("a slice's step cannot be 0", "leave the step out")
    known = [end for end in ends if not isinstance(end, Expr)]
    if type(items) is tuple and len(known) == len(ends):
        return items[slice(*known)]
    return Index(items, at, ListOf(item))


def _length(items: Value) -> Size:
    if type(items) is tuple:
        return len(items)
    _item_type(items, "len")
    if isinstance(row := type_of(items), Row):
        return len(row.items)
    return FunctionCall("len", (items,), int)


def _extreme(function: Literal["min", "max"], first: Value, *others: Value) -> Value:
    items = (first, *others) if others else first
    item = _number_type(items, function)
    if type(items) is not tuple:
        return FunctionCall(function, (items,), item)
    if not items:
        raise bad_expression(f"{function} of an empty list", "give it an item")
    return reduce(partial(algebra.extreme, function), items)


def _sum(items: Value) -> Value:
    item = _number_type(items, "sum")
    if type(items) is not tuple:
        return FunctionCall("sum", (items,), item)
    return algebra.operate_on_all("+", (0, *items))


def whole(function: Literal["int", "round"], value: Value) -> Size:
    """`int(value)` or `round(value)`."""
    if function == "int" and type_of(value) is bool:
        return algebra.choose(value, 1, 0)
    number = _number(value, function)
    # A param with a whole default, such as a ratio of 4, may be given a float.
    may_be_float = any(s.role in (Role.PARAM, Role.LOOP) for s in symbols_in(number))
    if is_integer(number) and not may_be_float:
        return number
    if isinstance(number, Expr):
        return FunctionCall(function, (number,), int)
    if not math.isfinite(number):
        raise bad_expression(f"{function} of {number}", "give a finite number")
    return checked(int(number) if function == "int" else round(number))


def _absolute(value: Value) -> Value:
    number = _number(value, "abs")
    if isinstance(number, Expr):
        return FunctionCall("abs", (number,), number.type)
    return abs(number)


def _of_math(function: str, value: Value) -> Value:
    number = _number(value, function)
    written = FunctionCall(f"math.{function}", (number,), float)
    if isinstance(number, Expr):
        return written
    try:
        return real(getattr(math, function)(number), written)
    except (ValueError, OverflowError):
        message = f"{function} of {number} is not a finite number"
        raise bad_expression(message, "check its argument") from None


def _range(*arguments: Value) -> Value:
    ends = tuple(_integer(each, "range") for each in arguments)
    if ends[2:] == (0,):
        raise bad_expression("a range's step cannot be 0", "leave the step out")
    known = [end for end in ends if isinstance(end, int)]
    if len(known) < len(ends):
        return FunctionCall("range", ends, ListOf(int))
    check_length(len(range(*known)[: 2**31]))  # `len` overflows on a longer one.
    return tuple(range(*known))


def _zip(*lists: Value) -> Value:
    row = Row(tuple(_item_type(each, "zip") for each in lists))
    known = [each for each in lists if type(each) is tuple]
    if len(known) < len(lists):
        return FunctionCall("zip", lists, ListOf(row))
    return tuple(zip(*known, strict=False))


def _enumerate(items: Value, *rest: Value) -> Value:
    row = Row((int, _item_type(items, "enumerate")))
    start = _integer(rest[0], "enumerate", "an integer to start from") if rest else 0
    if type(items) is tuple and isinstance(start, int):
        return tuple(enumerate(items, start))
    return FunctionCall("enumerate", (items, *rest), ListOf(row))


def _reversed(items: Value) -> Value:
    item = _item_type(items, "reversed")
    if type(items) is tuple:
        return items[::-1]
    return FunctionCall("reversed", (items,), ListOf(item))


# By name: the function, and the fewest and the most arguments that it takes.
FUNCTIONS: dict[str, tuple[Callable[..., Value], int, int]] = {
    "len": (_length, 1, 1),
    "min": (partial(_extreme, "min"), 1, 64),
    "max": (partial(_extreme, "max"), 1, 64),
    "sum": (_sum, 1, 1),
    "int": (partial(whole, "int"), 1, 1),
    "round": (partial(whole, "round"), 1, 1),
    "abs": (_absolute, 1, 1),
    **{function: (partial(_of_math, function), 1, 1) for function in OF_MATH},
    "range": (_range, 1, 3),
    "zip": (_zip, 1, 64),
    "enumerate": (_enumerate, 1, 2),
    "reversed": (_reversed, 1, 1),
    "bool": (algebra.truth, 1, 1),
}


def apply(function: str, *args: Value) -> Value:
    function = function.removeprefix("math.")
    if function not in FUNCTIONS:
        help = suggest(function, FUNCTIONS, "functions")
        raise Problem("unknown-name", f"there is no function {function} here", help)
    run, fewest, most = FUNCTIONS[function]
    if not fewest <= len(args) <= most:
        count = fewest if fewest == most else f"{fewest} to {most}"
        raise bad_expression(
            f"{function} got {len(args)} arguments", f"give it {count}, by position"
        )
    return run(*args)
