"""A value as Python source, spelt as ruff spells it."""

import math
from collections.abc import Iterable
from itertools import groupby
from typing import assert_never

from fcgen.compiler.symbolic.nodes import (
    Attribute,
    Binary,
    BitNot,
    Comparison,
    Comprehension,
    Concatenation,
    Conditional,
    DictDisplay,
    Expr,
    Fold,
    FormattedString,
    FunctionCall,
    Index,
    Keyword,
    ListDisplay,
    Logical,
    Name,
    Negate,
    Not,
    Product,
    Real,
    Shared,
    Slice,
    Starred,
    StarredIfList,
    Sum,
    Symbol,
    Value,
    kind_of,
)

# Python's levels of precedence, from the loosest.
_IF, _OR, _AND, _NOT, _COMPARE, _BIT_OR, _BIT_AND = range(7)
_ADD, _MULTIPLY, _UNARY, _POWER, _ATOM = range(7, 12)
_LEVELS = {"or": _OR, "and": _AND, "|": _BIT_OR, "&": _BIT_AND, "+": _ADD, "-": _ADD}
_LEVELS |= dict.fromkeys(("*", "/", "//", "%", "@"), _MULTIPLY)


def show(value: Value) -> str:
    """The value as source. A tuple is printed as one, and a `ListDisplay` as a list."""
    return _print(value)[0]


def show_condition(value: Value) -> str:
    """The value as source, where Python takes its truth anyway."""
    return show(_without_bool(value))


def show_shape(shape: Iterable[Value]) -> str:
    """A shape for people: `(batch, 256)`."""
    sizes = [show(size) for size in shape]
    return f"({sizes[0]},)" if len(sizes) == 1 else f"({', '.join(sizes)})"


def _without_bool(value: Value) -> Value:
    match value:
        case FunctionCall("bool", (argument,)):
            return argument
        case Logical(operator, left, right):
            return Logical(operator, _without_bool(left), _without_bool(right))
    return value


def _at_least(level: int, value: Value) -> str:
    """The source, in parentheses if it binds more loosely than the level."""
    text, own = _print(value)
    return text if own >= level else f"({text})"


def _listed(values: Iterable[Value]) -> str:
    return ", ".join(map(show, values))


def _print(value: Value) -> tuple[str, int]:
    """The source, and its level of precedence."""
    if isinstance(value, Expr):
        return _print_node(value)
    if type(value) is Real:
        return _print_node(value.written)
    if type(value) is tuple:
        return show_shape(value), _ATOM
    text = _constant(value)
    return text, _UNARY if text.startswith("-") else _ATOM


def _print_node(expr: Expr) -> tuple[str, int]:
    match node := kind_of(expr):
        case Name() | Symbol():
            return node.id, _ATOM
        case FunctionCall():
            return _call(node), _ATOM
        case Attribute():
            return f"{_before_trailer(node.of)}.{node.id}", _ATOM
        case Keyword():
            return f"{node.id}={show(node.value)}", _IF
        case Sum():
            return _sum(node), _ADD
        case Product():
            return _product(node.coefficient, node.factors), _MULTIPLY
        case Binary("**", base, exponent):
            return _power(base, exponent), _POWER
        case Binary() | Logical():
            level = _LEVELS[node.operator]
            left, right = _at_least(level, node.left), _at_least(level + 1, node.right)
            return f"{left} {node.operator} {right}", level
        case Comparison():
            left, right = _at_least(_ADD, node.left), _at_least(_ADD, node.right)
            return f"{left} {node.operator} {right}", _COMPARE
        case Negate(operand):
            return f"-{_at_least(_ATOM, operand)}", _UNARY
        case BitNot(operand):
            return f"~{_at_least(_ATOM, operand)}", _UNARY
        case Not(operand):
            return f"not {_at_least(_COMPARE, _without_bool(operand))}", _NOT
        case Conditional():
            condition = _at_least(_OR, _without_bool(node.condition))
            then, otherwise = _at_least(_OR, node.then), _at_least(_OR, node.otherwise)
            return f"{then} if {condition} else {otherwise}", _IF
        case Index(of, at):
            axes = at if type(at) is tuple and len(at) > 1 else (at,)
            return f"{_before_trailer(of)}[{_listed(axes)}]", _ATOM
        case Slice():
            return _slice(node), _IF
        case Starred(items):
            return f"*{_at_least(_ATOM, items)}", _IF
        case StarredIfList(value):
            return _print(value)
        case Concatenation(parts):
            lists = [
                part if type(part) is tuple else (Starred(part),) for part in parts
            ]
            return f"[{_listed(item for each in lists for item in each)}]", _ATOM
        case Fold():
            return node.variables[node.pick].id, _ATOM
        case Shared():
            return "size", _ATOM
        case ListDisplay(items):
            return f"[{_listed(items)}]", _ATOM
        case DictDisplay(pairs):
            entries = (f"{show(key)}: {show(value)}" for key, value in pairs)
            return f"{{{', '.join(entries)}}}", _ATOM
        case Comprehension():
            clauses = _comprehension(node)
            return f"({clauses})" if node.is_lazy else f"[{clauses}]", _ATOM
        case FormattedString(parts):
            return _formatted(parts), _ATOM
        case _:
            assert_never(node)


def _call(node: FunctionCall) -> str:
    function, arguments = node.function, node.arguments
    callee = function if isinstance(function, str) else _at_least(_ATOM, function)
    match arguments:
        case (Comprehension(is_lazy=True) as generator,):
            return f"{callee}({_comprehension(generator)})"
    return f"{callee}({_listed(arguments)})"


def _before_trailer(value: Value) -> str:
    """What a `.` or a `[` follows."""
    text = _at_least(_ATOM, value)
    return f"({text})" if isinstance(value, int | float) else text


def _constant(value: Value) -> str:
    if isinstance(value, str):
        text = ascii(value) if not value.isprintable() else repr(value)
        return text if '"' in value or "'" in value else f'"{text[1:-1]}"'
    if isinstance(value, float):
        if not math.isfinite(value):
            return f'float("{value}")'
        return repr(value).replace("e-0", "e-").replace("e+", "e")
    return "..." if value is ... else repr(value)


def _comprehension(node: Comprehension) -> str:
    targets = node.targets
    are_several = type(targets) is tuple and len(targets) > 1
    names = show(targets)[1:-1] if are_several else show(targets)
    return f"{show(node.element)} for {names} in {_at_least(_OR, node.items)}"


def _formatted(parts: tuple[Value, ...]) -> str:
    pieces, values = [], []  # `pieces` make a template for `str.format`
    for part in parts:
        match part:
            case str():
                pieces.append(part.replace("{", "{{").replace("}", "}}"))
            case FunctionCall("repr", (value,)):
                pieces.append("{!r}")
                values.append(show(value))
            case _:
                pieces.append("{}")
                values.append(show(part))
    if not values:
        return _constant("".join(pieces).format())
    if not set("".join(values)).isdisjoint("\"'\\{"):
        # Before Python 3.12, an f-string's fields cannot hold these.
        return f"{_constant(''.join(pieces))}.format({', '.join(values)})"
    sources = iter(values)
    filled = [
        piece if isinstance(part, str) else "{" + next(sources) + piece[1:]
        for part, piece in zip(parts, pieces, strict=True)
    ]
    return "f" + _constant("".join(filled))


def _sum(node: Sum) -> str:
    """What is added comes before what is subtracted."""
    added, subtracted = [], []
    for term in node.terms:
        if not isinstance(term, Product):
            added.append(_at_least(_MULTIPLY, term))
        elif term.coefficient > 0:
            added.append(_product(term.coefficient, term.factors))
        else:
            subtracted.append(_product(-term.coefficient, term.factors))
    if node.constant > 0:
        added.append(str(node.constant))
    elif node.constant < 0:
        subtracted.append(str(-node.constant))
    if not added:
        return " - ".join([show(node.terms[0]), *subtracted[1:]])
    return " - ".join([" + ".join(added), *subtracted])


def _product(coefficient: int, factors: tuple[Expr, ...]) -> str:
    if coefficient == 1 and len(factors) == 1:
        return _at_least(_MULTIPLY, factors[0])
    parts = [] if abs(coefficient) == 1 else [str(abs(coefficient))]
    for factor, same in groupby(factors):
        count = len(list(same))
        text = _power(factor, count) if count > 1 else _at_least(_UNARY, factor)
        after_minus = coefficient == -1 and not parts
        is_power = count > 1 or (isinstance(factor, Binary) and factor.operator == "**")
        parts.append(f"({text})" if after_minus and is_power else text)
    text = " * ".join(parts)
    return f"-{text}" if coefficient < 0 else text


def _is_simple(value: Value) -> bool:
    """Whether ruff writes a power of this operand without spaces."""
    match value:
        case Real():
            return _is_simple(value.written)
        case Negate(operand) | Product(-1, (operand,)):
            return not isinstance(operand, Negate) and _is_simple(operand)
        case Attribute(of):
            return _is_simple(of)
    return type(value) in (int, float, Name, Symbol)


def _power(base: Value, exponent: Value) -> str:
    sign = "**" if _is_simple(base) and _is_simple(exponent) else " ** "
    return f"{_at_least(_ATOM, base)}{sign}{_at_least(_UNARY, exponent)}"


def _slice(node: Slice) -> str:
    ends = [node.start, node.stop]
    if node.step is not None:
        ends.append(node.step)
    texts = ["" if end is None else _at_least(_OR, end) for end in ends]
    if all(text.lstrip("-").replace("_", "").isalnum() for text in texts if text):
        return ":".join(texts)
    # Around a compound end, ruff spaces the colons like an operator.
    spaced = f"{texts[0]} :" if texts[0] else ":"
    if len(texts) == 3:
        spaced += f" {texts[1]} :" if texts[1] else ":"
    return f"{spaced} {texts[-1]}" if texts[-1] else spaced
