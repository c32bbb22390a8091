"""A spec's lists are all alike; Python's may be tuples, ranges or iterators."""

from fcgen.compiler.symbolic import Expr, Value
from fcgen.compiler.symbolic.nodes import (
    Binary,
    Comparison,
    Concatenation,
    FunctionCall,
    Index,
    ListDisplay,
    Name,
    Slice,
    Symbol,
    call,
    map_fields,
    type_of,
)
from fcgen.compiler.symbolic.types import is_list

_LONGEST_LISTED = 4
_ALL_BUT_FIRST = Slice(1, None, None)
_ALL_BUT_LAST = Slice(None, -1, None)


def as_python(value: Value) -> Value:
    """The value, with each list in a form that Python takes in its place."""
    if isinstance(value, tuple):
        return tuple(map(as_python, value))
    if not isinstance(value, Expr) or isinstance(value, (Symbol, Name)):
        return value
    match value:
        case FunctionCall("zip" | "enumerate" | "reversed"):
            return call("list", as_iterable(value))
        case Binary("*", left) | Comparison("==" | "!=", left):
            return map_fields(value, _as_list if is_list(type_of(left)) else as_python)
    return map_fields(value, as_python)


def as_iterable(items: Value) -> Value:
    """The same, for a list that is only run over."""
    match items:
        case tuple():
            return _constant_list(items)
        case FunctionCall("zip", (first, second)) if _are_successive(first, second):
            return call("pairwise", as_iterable(_unsliced(first)))
        case FunctionCall("zip", lists):
            return call("zip", *map(as_iterable, lists), strict=False)
        case FunctionCall("enumerate", arguments):
            return call("enumerate", *map(as_iterable, arguments))
        case FunctionCall("reversed", (forwards,)):
            return call("reversed", as_python(forwards))
    return as_python(items)


def _unsliced(items: Value) -> Value:
    return items.of if isinstance(items, Index) and items.at is _ALL_BUT_LAST else items


def _are_successive(first: Value, second: Value) -> bool:
    if not isinstance(second, Index):
        return False
    return second.at is _ALL_BUT_FIRST and second.of == _unsliced(first)


def _as_list(value: Value) -> Value:
    match value:
        case tuple():
            return ListDisplay(tuple(map(as_python, value)))
        case Concatenation() | Binary("*"):
            return as_python(value)
    if is_list(type_of(value)):
        return call("list", as_iterable(value))
    return as_python(value)


def _constant_list(items: tuple[Value, ...]) -> Value:
    """Arithmetic on constants has spelt out a `range` or a `[64] * 8`; undo that."""
    numbers = [item for item in items if type(item) is int]
    if len(numbers) == len(items):
        if numbers == list(range(len(numbers))):
            return call("range", len(numbers))
        step = numbers[-1] - numbers[-2] if len(numbers) > _LONGEST_LISTED else 0
        ends = (numbers[0], numbers[-1] + (1 if step > 0 else -1), step)
        if step and numbers == list(range(*ends)[: len(numbers) + 1]):
            return call("range", *ends[: 2 if step == 1 else 3])
    if len(items) > _LONGEST_LISTED and len(set(items)) == 1:
        return Binary("*", ListDisplay((as_python(items[0]),)), len(items))
    return as_python(items)
