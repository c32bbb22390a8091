"""A value as Python source, spelt as ruff spells it."""

import math
from collections.abc import Iterable
from itertools import groupby, pairwise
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
    call,
    kind_of,
)
from fcgen.compiler.symbolic.syntax import Bracket, Infix, Postfix, Run, Syntax
from fcgen.text import printable

# Python's levels of precedence, from the loosest.
_FOR, _IF, _OR, _AND, _NOT, _COMPARE, _BIT_OR, _BIT_AND = range(8)
_ADD, _MULTIPLY, _UNARY, _POWER, _ATOM = range(8, 13)
_LEVELS = {"or": _OR, "and": _AND, "|": _BIT_OR, "&": _BIT_AND, "+": _ADD, "-": _ADD}
_LEVELS |= dict.fromkeys(("*", "/", "//", "%", "@"), _MULTIPLY)


def show(value: Value) -> str:
    """The value as source. A tuple is printed as one, and a `ListDisplay` as a list."""
    return str(spell(value))


def show_shape(shape: Iterable[Value]) -> str:
    """A shape for people: `(batch, 256)`."""
    return show(tuple(shape))


def spell(value: Value) -> Syntax:
    return _print(value)[0]


def spell_bare(value: Value) -> Syntax:
    """The value where a tuple needs no parentheses, as after `for` or `return`."""
    if type(value) is tuple and len(value) > 1:
        return Bracket("bare", map(spell, value))
    return spell(value)


def without_bool(value: Value) -> Value:
    """The value for a place where Python takes its truth anyway."""
    match value:
        case FunctionCall("bool", (argument,)):
            return argument
        case Logical(operator, left, right):
            return Logical(operator, without_bool(left), without_bool(right))
    return value


def _at_least(level: int, value: Value) -> Syntax:
    """The source, in parentheses if it binds more loosely than the level."""
    syntax, own = _print(value)
    return syntax if own >= level else Bracket("group", [syntax])


def _joined(level: int, first: Syntax, *rest: tuple[str, Syntax]) -> Syntax:
    """One flat operation, also of the operands that bind as it does."""
    level = _OR if level == _AND else level  # A line breaks at both alike.
    pairs: list[tuple[str, Syntax]] = []
    for sign, operand in (("", first), *rest):
        if isinstance(operand, Infix) and operand.level == level:
            pairs += [(sign, operand.first), *operand.rest]
        else:
            pairs.append((sign, operand))
    return Infix(pairs[0][1], pairs[1:], level) if rest else first


def _print(value: Value) -> tuple[Syntax, int]:
    """The source, and its level of precedence."""
    if isinstance(value, Expr):
        return _print_node(value)
    if type(value) is Real:
        return _print_node(value.written)
    if type(value) is tuple:
        return Bracket("tuple", map(spell, value)), _ATOM
    if isinstance(value, float) and not math.isfinite(value):
        return _print_node(call("float", str(value)))
    if isinstance(value, int | float) and repr(value)[0] == "-":
        return Run("-", _constant(-value)), _UNARY
    return _constant(value), _ATOM


def _print_node(expr: Expr) -> tuple[Syntax, int]:
    match node := kind_of(expr):
        case Name() | Symbol():
            return node.id, _ATOM
        case FunctionCall():
            return _call(node), _ATOM
        case Attribute():
            return Postfix(_before_trailer(node.of), f".{node.id}"), _ATOM
        case Keyword():
            return Run(f"{node.id}=", spell(node.value)), _IF
        case Sum():
            return _sum(node), _ADD
        case Product():
            return _product(node.coefficient, node.factors), _MULTIPLY
        case Binary("**", base, exponent):
            return _power(base, exponent), _POWER
        case Binary() | Logical():
            level = _LEVELS[node.operator]
            left, right = _at_least(level, node.left), _at_least(level + 1, node.right)
            return _joined(level, left, (f" {node.operator} ", right)), level
        case Comparison():
            left, right = _at_least(_ADD, node.left), _at_least(_ADD, node.right)
            return _joined(_COMPARE, left, (f" {node.operator} ", right)), _COMPARE
        case Negate(operand):
            return Run("-", _at_least(_ATOM, operand)), _UNARY
        case BitNot(operand):
            return Run("~", _at_least(_ATOM, operand)), _UNARY
        case Not(operand):
            return Run("not ", _at_least(_COMPARE, without_bool(operand))), _NOT
        case Conditional():
            condition = _at_least(_OR, without_bool(node.condition))
            then, otherwise = _at_least(_OR, node.then), _at_least(_OR, node.otherwise)
            return _joined(_IF, then, (" if ", condition), (" else ", otherwise)), _IF
        case Index(of, at):
            axes = at if type(at) is tuple and len(at) > 1 else (at,)
            subscript = Bracket("subscript", map(spell, axes))
            return Postfix(_before_trailer(of), subscript), _ATOM
        case Slice():
            return _slice(node), _IF
        case Starred(items):
            return Run("*", _at_least(_ATOM, items)), _IF
        case StarredIfList(value):
            return _print(value)
        case Concatenation(parts):
            lists = [
                part if type(part) is tuple else (Starred(part),) for part in parts
            ]
            return Bracket("list", (spell(i) for each in lists for i in each)), _ATOM
        case Fold():
            return node.variables[node.pick].id, _ATOM
        case Shared():
            return "size", _ATOM
        case ListDisplay(items):
            return Bracket("list", map(spell, items)), _ATOM
        case DictDisplay(pairs):
            entries = (Run(spell(key), ": ", spell(value)) for key, value in pairs)
            return Bracket("dict", entries), _ATOM
        case Comprehension():
            return Bracket("group" if node.is_lazy else "list", [_clauses(node)]), _ATOM
        case FormattedString(parts):
            return _formatted(parts), _ATOM
        case _:
            assert_never(node)


def _call(node: FunctionCall) -> Syntax:
    callee: Syntax
    match node.function:
        case Attribute(Name(of), id):
            callee = f"{of}.{id}"
        case str(dotted):
            callee = dotted
        case function:
            callee = _at_least(_ATOM, function)
    match node.arguments:
        case (Comprehension(is_lazy=True) as generator,):
            return Postfix(callee, Bracket("call", [_clauses(generator)]))
    return Postfix(callee, Bracket("call", map(spell, node.arguments)))


def _before_trailer(value: Value) -> Syntax:
    """What a `.` or a `[` follows."""
    if isinstance(value, int | float):
        return Bracket("group", [spell(value)])
    return _at_least(_ATOM, value)


def _constant(value: Value) -> str:
    if isinstance(value, str):
        text = printable(repr(value) if value.isprintable() else ascii(value))
        return text if '"' in value or "'" in value else f'"{text[1:-1]}"'
    if isinstance(value, float):
        return repr(value).replace("e-0", "e-").replace("e+", "e")
    return "..." if value is ... else repr(value)


def _clauses(node: Comprehension) -> Syntax:
    loop = f" for {spell_bare(node.targets)} in "
    return _joined(_FOR, spell(node.element), (loop, _at_least(_OR, node.items)))


def _formatted(parts: tuple[Value, ...]) -> Syntax:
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
        method = Postfix(_constant("".join(pieces)), ".format")
        return Postfix(method, Bracket("call", values))
    sources = iter(values)
    filled = [
        piece if isinstance(part, str) else "{" + next(sources) + piece[1:]
        for part, piece in zip(parts, pieces, strict=True)
    ]
    return "f" + _constant("".join(filled))


def _sum(node: Sum) -> Syntax:
    """What is added comes before what is subtracted."""
    added: list[Syntax] = []
    subtracted: list[Syntax] = []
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
        added, subtracted = [spell(node.terms[0])], subtracted[1:]
    rest = [(" + ", each) for each in added[1:]] + [(" - ", e) for e in subtracted]
    return _joined(_ADD, added[0], *rest)


def _product(coefficient: int, factors: tuple[Expr, ...]) -> Syntax:
    if coefficient == 1 and len(factors) == 1:
        return _at_least(_MULTIPLY, factors[0])
    parts: list[Syntax] = [] if abs(coefficient) == 1 else [str(abs(coefficient))]
    for factor, same in groupby(factors):
        count = len(list(same))
        part = _power(factor, count) if count > 1 else _at_least(_UNARY, factor)
        after_minus = coefficient == -1 and not parts
        is_power = count > 1 or (isinstance(factor, Binary) and factor.operator == "**")
        parts.append(Bracket("group", [part]) if after_minus and is_power else part)
    first = Run("-", parts[0]) if coefficient < 0 else parts[0]
    return _joined(_MULTIPLY, first, *((" * ", each) for each in parts[1:]))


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


def _power(base: Value, exponent: Value) -> Syntax:
    sign = "**" if _is_simple(base) and _is_simple(exponent) else " ** "
    return _joined(_POWER, _at_least(_ATOM, base), (sign, _at_least(_UNARY, exponent)))


def _is_word(syntax: Syntax) -> bool:
    """Whether it is a name or a number, with or without a sign."""
    return isinstance(syntax.pieces[-1] if isinstance(syntax, Run) else syntax, str)


def _slice(node: Slice) -> Syntax:
    values = [node.start, node.stop]
    if node.step is not None:
        values.append(node.step)
    ends = ["" if value is None else _at_least(_OR, value) for value in values]
    # Around a compound end, ruff spaces the colons like an operator.
    space = "" if all(map(_is_word, ends)) else " "
    pieces = [ends[0]]
    for before, after in pairwise(ends):
        pieces += [f"{space if before else ''}:{space if after else ''}", after]
    return Run(*pieces)
