"""Indexing, and the functions that a size expression may call."""

import math
from collections.abc import Callable
from functools import reduce
from typing import Any

from fcgen.compiler.diagnostics import Problem
from fcgen.compiler.symbolic import algebra
from fcgen.compiler.symbolic.algebra import bad_expression, check_length
from fcgen.compiler.symbolic.nodes import (
    Expr,
    Role,
    is_constant,
    is_op,
    node,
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

PI = real(math.pi, node("name", "math.pi", type=float))
OF_MATH = ("sqrt", "log", "exp")


def _expect(value: Any, fine: bool, user: str, wanted: str) -> None:
    if not fine:
        raise bad_expression(
            f"{user} needs {wanted}, got {describe(type_of(value))}",
            "use // to divide integers"
            if type_of(value) is float
            else f"give {wanted}",
        )


def _item_of(items: Any, user: str) -> Type:
    type_ = type_of(items)
    _expect(items, is_list(type_), user, "a list")
    return item_type(type_)


def _number(value: Any, user: str) -> Type:
    _expect(value, type_of(value) in (int, float), user, "a number")
    return type_of(value)


def _numbers(items: Any, user: str) -> Type:
    item = _item_of(items, user)
    _expect(items, item in (int, float), user, "numbers")
    return item


def index(items: Any, at: Any) -> Any:
    # Typing a long constant list on every look-up would make a loop over it quadratic.
    if type(items) is not tuple or type(at) is not int:
        item = _item_of(items, "indexing")
        if is_op(at, "slice"):
            for end in at.args:
                _expect(end, end is None or type_of(end) is int, "a slice", "integers")
            if at.args[2] == 0:
                raise bad_expression("a slice's step cannot be 0", "leave the step out")
            if type(items) is tuple and is_constant(at.args):
                return items[slice(*at.args)]
            return node("index", items, at, type=ListOf(item))
        _expect(at, type_of(at) is int, "an index", "an integer")
        if type(at) is not int or not isinstance(items.type, Row):
            return node("index", items, at, type=item)
    places = items if type(items) is tuple else items.type.items
    if not -len(places) <= at < len(places):
        raise bad_expression(
            f"index {at} is outside a list of {len(places)}",
            "use an index inside the list, or guard it: `xs[-1] if xs else 0`",
        )
    if type(items) is tuple:
        return items[at]
    return node("index", items, at, type=places[at])


def _length(items: Any) -> Any:
    if type(items) is tuple:
        return len(items)
    _item_of(items, "len")
    if isinstance(items.type, Row):
        return len(items.type.items)
    return node("call", "len", items, type=int)


def _extreme(function: str, pair: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    def extreme(first: Any, *others: Any) -> Any:
        items = (first, *others) if others else first
        item = _numbers(items, function)
        if type(items) is not tuple:
            return node("call", function, items, type=item)
        if not items:
            raise bad_expression(f"{function} of an empty list", "give it an item")
        return reduce(pair, items)

    return extreme


def _sum(items: Any) -> Any:
    item = _numbers(items, "sum")
    if type(items) is not tuple:
        return node("call", "sum", items, type=item)
    return reduce(lambda total, each: algebra.operate("+", total, each), items, 0)


def _whole(function: str, convert: Callable[[float], int]) -> Callable[[Any], Any]:
    def whole(value: Any) -> Any:
        if function == "int" and type_of(value) is bool:
            return algebra.choose(value, 1, 0)
        # A param with a whole default, such as a ratio of 4, may be given a float.
        is_sure = not any(
            s.args[1] in (Role.PARAM, Role.LOOP) for s in symbols_in(value)
        )
        if _number(value, function) is int and is_sure:
            return value
        if isinstance(value, Expr):
            return node("call", function, value, type=int)
        if not math.isfinite(value):
            raise bad_expression(f"{function} of {value}", "give a finite number")
        return checked(convert(value))

    return whole


def _absolute(value: Any) -> Any:
    type_ = _number(value, "abs")
    return (
        node("call", "abs", value, type=type_)
        if isinstance(value, Expr)
        else abs(value)
    )


def _of_math(function: str) -> Callable[[Any], Any]:
    def of_math(value: Any) -> Any:
        _number(value, function)
        written = node("call", f"math.{function}", value, type=float)
        if isinstance(value, Expr):
            return written
        try:
            return real(getattr(math, function)(value), written)
        except (ValueError, OverflowError):
            message = f"{function} of {value} is not a finite number"
            raise bad_expression(message, "check its argument") from None

    return of_math


def _range(*ends: Any) -> Any:
    for end in ends:
        _expect(end, type_of(end) is int, "range", "integers")
    if ends[2:] == (0,):
        raise bad_expression("a range's step cannot be 0", "leave the step out")
    if not is_constant(ends):
        return node("call", "range", *ends, type=ListOf(int))
    check_length(len(range(*ends)[: 2**31]))
    return tuple(range(*ends))


def _zip(*lists: Any) -> Any:
    row = Row(tuple(_item_of(each, "zip") for each in lists))
    if all(type(each) is tuple for each in lists):
        return tuple(zip(*lists, strict=False))
    return node("call", "zip", *lists, type=ListOf(row))


def _enumerate(items: Any, *start: Any) -> Any:
    row = Row((int, _item_of(items, "enumerate")))
    for first in start:
        _expect(first, type_of(first) is int, "enumerate", "an integer to start from")
    if type(items) is tuple and is_constant(start):
        return tuple(enumerate(items, *start))
    return node("call", "enumerate", items, *start, type=ListOf(row))


def _reversed(items: Any) -> Any:
    item = _item_of(items, "reversed")
    if type(items) is tuple:
        return items[::-1]
    return node("call", "reversed", items, type=ListOf(item))


# By name: the function, and the fewest and the most arguments that it takes.
FUNCTIONS: dict[str, tuple[Callable[..., Any], int, int]] = {
    "len": (_length, 1, 1),
    "min": (_extreme("min", algebra.minimum), 1, 64),
    "max": (_extreme("max", algebra.maximum), 1, 64),
    "sum": (_sum, 1, 1),
    "int": (_whole("int", int), 1, 1),
    "round": (_whole("round", round), 1, 1),
    "abs": (_absolute, 1, 1),
    **{function: (_of_math(function), 1, 1) for function in OF_MATH},
    "range": (_range, 1, 3),
    "zip": (_zip, 1, 64),
    "enumerate": (_enumerate, 1, 2),
    "reversed": (_reversed, 1, 1),
    "bool": (algebra.truth, 1, 1),
}


def apply(function: str, *args: Any) -> Any:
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
