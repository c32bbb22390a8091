"""Where `ruff format` may break an expression."""

from collections.abc import Iterable, Sequence
from typing import assert_never

from fcgen.compiler.emit.python.lines import (
    DEDENT,
    INDENT,
    NEWLINE,
    Group,
    Parenthesised,
    Part,
)
from fcgen.compiler.symbolic.syntax import Bracket, Infix, Postfix, Run, Syntax


def as_value(syntax: Syntax) -> Part:
    """An expression at the top of a statement, where ruff may add parentheses."""
    wrapped, core = in_parentheses(syntax), syntax
    while isinstance(core, Run):  # A sign in front changes nothing.
        core = core.pieces[-1]
    if isinstance(core, Infix):
        if len(core.rest) == 1 and _has_bracket_at_an_end(syntax):
            return Parenthesised(wrapped, in_own_brackets(syntax), last_resort=False)
        return wrapped
    if _is_bare_tuple(core) or (isinstance(core, Postfix) and _is_method_chain(core)):
        return wrapped
    if isinstance(_ends(core)[0], Bracket):
        return Group(wrapped.text, in_own_brackets(syntax))
    return Parenthesised(wrapped, in_own_brackets(syntax), last_resort=True)


def in_parentheses(syntax: Syntax) -> Group:
    if isinstance(syntax, Bracket) and _is_bare_tuple(syntax):
        return Group(str(syntax), indented("(", one_a_line(syntax.items), ")"))
    return Group(str(syntax), indented("(", _enclosed(syntax), ")"))


def in_own_brackets(syntax: Syntax) -> list[Part]:
    """An expression that can break only inside the brackets that it has."""
    match syntax:
        case str():
            return [syntax]
        case Bracket():
            return [_bracket(syntax)]
        case Postfix():
            return _links(syntax.links)
        case Run():
            return [part for each in syntax.pieces for part in in_own_brackets(each)]
        case Infix():
            parts = in_own_brackets(syntax.first)
            for sign, operand in syntax.rest:
                parts += [sign, *in_own_brackets(operand)]
            return parts
        case _:
            assert_never(syntax)


def indented(opening: str, inside: list[Part], closing: str) -> list[Part]:
    return [opening, INDENT, *inside, DEDENT, closing]


def one_a_line(items: Iterable[Syntax]) -> list[Part]:
    return [part for item in items for part in (*_enclosed(item), ",", NEWLINE)][:-1]


def _is_bare_tuple(syntax: Syntax) -> bool:
    return isinstance(syntax, Bracket) and syntax.kind == "bare"


def _ends(syntax: Syntax) -> tuple[Syntax, Syntax]:
    """The word or the bracket that the expression starts with, and ends with."""
    match syntax:
        case Run():
            first, last = syntax.pieces[0], syntax.pieces[-1]
        case Infix():
            first, last = syntax.first, syntax.rest[-1][1]
        case Postfix():
            first, last = syntax.links[0], syntax.links[-1]
        case _:
            return syntax, syntax
    return _ends(first)[0], _ends(last)[1]


def _has_bracket_at_an_end(syntax: Syntax) -> bool:
    return any(
        isinstance(end, Bracket) and bool(end.items) and end.kind != "subscript"
        for end in _ends(syntax)
    )


def _method_runs(syntax: Postfix) -> list[list[Syntax]]:
    """The links, cut before each attribute that follows a bracket."""
    runs: list[list[Syntax]] = [[syntax.links[0]]]
    for link in syntax.links[1:]:
        if isinstance(link, str) and isinstance(runs[-1][-1], Bracket):
            runs.append([])
        runs[-1].append(link)
    return runs


def _is_method_chain(syntax: Postfix) -> bool:
    """Whether ruff gives each method a line of its own."""
    return len(_method_runs(syntax)) > 2


def _enclosed(syntax: Syntax) -> list[Part]:
    """An expression within brackets, where a line may end before any operator."""
    match syntax:
        case Run():
            return [part for each in syntax.pieces for part in _enclosed(each)]
        case Infix():
            parts = _enclosed(syntax.first)
            for sign, operand in syntax.rest:
                parts += [NEWLINE, f"{sign.strip()} ", *_enclosed(operand)]
            return [Group(str(syntax), parts)]
        case Postfix() if _is_method_chain(syntax):
            runs = _method_runs(syntax)
            parts = [part for run in runs for part in (NEWLINE, *_links(run))]
            return [Group(str(syntax), parts[1:])]
    return in_own_brackets(syntax)


def _links(links: Sequence[Syntax]) -> list[Part]:
    parts = [part for link in links for part in in_own_brackets(link)]
    # Layers get a line each, as people write them. The last comma makes ruff agree.
    match links:
        case ["nn.Sequential", Bracket(items=[_, _, *_]) as layers]:
            parts[-1] = Group(str(layers), indented("(", one_a_line(layers.items), ")"))
    return parts


def _bracket(bracket: Bracket) -> Part:
    if not bracket.items:
        return str(bracket)
    if len(bracket.items) == 1 and not bracket.comma:
        inside = _enclosed(bracket.items[0])
    else:
        inside = one_a_line(bracket.items)
        if bracket.kind in ("call", "subscript"):  # These may share an indented line.
            inside = [Group(bracket.inside, inside)]
    return Group(str(bracket), indented(bracket.opening, inside, bracket.closing))
