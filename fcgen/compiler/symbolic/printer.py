"""A value as Python source, spelt as ruff spells it."""

import math
from collections.abc import Iterable
from itertools import groupby
from typing import Any

from fcgen.compiler.symbolic.algebra import COMPARISONS
from fcgen.compiler.symbolic.nodes import Expr, Real, is_op, node

_IF, _OR, _AND, _NOT, _COMPARE, _BIT_OR, _BIT_AND = range(7)
_ADD, _MULTIPLY, _UNARY, _POWER, _ATOM = range(7, 12)
_LEVELS = {"or": _OR, "and": _AND, "|": _BIT_OR, "&": _BIT_AND, "+": _ADD, "-": _ADD}
_LEVELS |= dict.fromkeys(("*", "/", "//", "%", "@"), _MULTIPLY)


def show(value: Any) -> str:
    """The value as source. A tuple is printed as one; `node("list", ...)` as a list."""
    return _print(value)[0]


def show_condition(value: Any) -> str:
    """The value as source, where Python takes its truth anyway."""
    return show(_bare(value))


def show_shape(shape: Iterable[Any]) -> str:
    """A shape for people: `(batch, 256)`."""
    sizes = [show(size) for size in shape]
    return f"({', '.join(sizes)}{',' * (len(sizes) == 1)})"


def _bare(value: Any) -> Any:
    if is_op(value, "call") and value.args[0] == "bool":
        return value.args[1]
    if is_op(value, "and") or is_op(value, "or"):
        return node(value.op, *map(_bare, value.args))
    return value


def _at_least(level: int, value: Any) -> str:
    text, own = _print(value)
    return text if own >= level else f"({text})"


def _print(value: Any) -> tuple[str, int]:
    if type(value) is Real:
        return _print(value.written)
    if type(value) is tuple:
        return show_shape(value), _ATOM
    if type(value) is not Expr:
        text = _constant(value)
        return text, _UNARY if text.startswith("-") else _ATOM
    op, args = value.op, value.args
    if op in _LEVELS:
        level = _LEVELS[op]
        return (
            f"{_at_least(level, args[0])} {op} {_at_least(level + 1, args[1])}",
            level,
        )
    if op in COMPARISONS or op == "is not":
        return f"{_at_least(_ADD, args[0])} {op} {_at_least(_ADD, args[1])}", _COMPARE
    match op:
        case "name" | "symbol":
            return args[0], _ATOM
        case "fold":
            return args[1][args[0]].args[0], _ATOM
        case "shared":
            return "size", _ATOM
        case "sum":
            return _sum(args), _ADD
        case "product":
            return _product(args[0], args[1:])
        case "**":
            return _power(*args), _POWER
        case "neg" | "~":
            return f"{'-' if op == 'neg' else op}{_at_least(_ATOM, args[0])}", _UNARY
        case "not":
            return f"not {_at_least(_COMPARE, _bare(args[0]))}", _NOT
        case "if":
            condition = _at_least(_OR, _bare(args[0]))
            then, otherwise = _at_least(_OR, args[1]), _at_least(_OR, args[2])
            return f"{then} if {condition} else {otherwise}", _IF
        case "index":
            at = args[1] if type(args[1]) is tuple and len(args[1]) > 1 else (args[1],)
            return f"{_trailed(args[0])}[{', '.join(map(show, at))}]", _ATOM
        case "slice":
            return _slice(args), _IF
        case "attribute":
            return f"{_trailed(args[0])}.{args[1]}", _ATOM
        case "keyword":
            return f"{args[0]}={show(args[1])}", _IF
        case "star":
            return f"*{_at_least(_ATOM, args[0])}", _IF
        case "list":
            return f"[{', '.join(map(show, args))}]", _ATOM
        case "dict":
            return f"{{{', '.join(f'{show(k)}: {show(v)}' for k, v in args)}}}", _ATOM
        case "chain":
            parts = [p if type(p) is tuple else (node("star", p),) for p in args]
            return _print(node("list", *(item for part in parts for item in part)))
    function = args[0] if isinstance(args[0], str) else show(args[0])
    return f"{function}({', '.join(map(show, args[1:]))})", _ATOM


def _trailed(value: Any) -> str:
    text = _at_least(_ATOM, value)
    return f"({text})" if isinstance(value, int | float) else text


def _constant(value: Any) -> str:
    if isinstance(value, str):
        text = ascii(value) if not value.isprintable() else repr(value)
        return text if '"' in value or "'" in value else f'"{text[1:-1]}"'
    if isinstance(value, float):
        if not math.isfinite(value):
            return f'float("{value}")'
        return repr(value).replace("e-0", "e-").replace("e+", "e")
    return "..." if value is ... else repr(value)


def _sum(terms: tuple[Any, ...]) -> str:
    signed = []
    for term in terms:
        if is_op(term, "product"):
            text, _ = _product(abs(term.args[0]), term.args[1:])
            signed.append((term.args[0] < 0, text))
        elif type(term) is Expr or term:
            negative = type(term) is not Expr and term < 0
            signed.append((negative, _at_least(_MULTIPLY, -term if negative else term)))
    (negative, first), *rest = sorted(signed, key=lambda each: each[0])
    if negative:
        first = _at_least(_MULTIPLY, terms[0])
    return first + "".join(f" {'-' if minus else '+'} {text}" for minus, text in rest)


def _product(coefficient: int, factors: tuple[Expr, ...]) -> tuple[str, int]:
    if coefficient == 1 and len(factors) == 1:
        return _at_least(_MULTIPLY, factors[0]), _MULTIPLY
    parts = [] if abs(coefficient) == 1 else [str(abs(coefficient))]
    for factor, same in groupby(factors):
        count = len(list(same))
        text = _power(factor, count) if count > 1 else _at_least(_UNARY, factor)
        after_minus = coefficient == -1 and not parts
        is_power = count > 1 or factor.op == "**"
        parts.append(f"({text})" if after_minus and is_power else text)
    return "-" * (coefficient < 0) + " * ".join(parts), _MULTIPLY


def _is_simple(value: Any) -> bool:
    """Whether ruff writes a power of this operand without spaces."""
    if type(value) is Real:
        return _is_simple(value.written)
    if is_op(value, "neg") or (is_op(value, "product") and value.args[0] == -1):
        inner = value.args[-1]
        return len(value.args) <= 2 and not is_op(inner, "neg") and _is_simple(inner)
    if is_op(value, "attribute"):
        return _is_simple(value.args[0])
    return type(value) in (int, float) or is_op(value, "name") or is_op(value, "symbol")


def _power(base: Any, exponent: Any) -> str:
    sign = "**" if _is_simple(base) and _is_simple(exponent) else " ** "
    return f"{_at_least(_ATOM, base)}{sign}{_at_least(_UNARY, exponent)}"


def _slice(ends: tuple[Any, ...]) -> str:
    ends = ends if ends[2] is not None else ends[:2]
    texts = ["" if end is None else _at_least(_OR, end) for end in ends]
    if all(text.lstrip("-").replace("_", "").isalnum() for text in texts if text):
        return ":".join(texts)
    # Around a compound end, ruff spaces the colons like an operator.
    spaced = texts[0] + " " * bool(texts[0]) + ":"
    if len(texts) == 3:
        spaced += f" {texts[1]} :" if texts[1] else ":"
    return spaced + " " * bool(texts[-1]) + texts[-1]
