"""Statements as text, broken where `ruff format` would, leaving it nothing to do."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple, assert_never

from fcgen.compiler.emit.python import breaks
from fcgen.compiler.emit.python.code import FunctionCode, FunctionParameter
from fcgen.compiler.emit.python.docstrings import comment_lines
from fcgen.compiler.emit.python.lines import (
    LINE_LENGTH,
    NEWLINE,
    Group,
    Parenthesised,
    Part,
    fits,
    lay_out,
)
from fcgen.compiler.emit.python.statements import (
    Assert,
    Assign,
    Comment,
    Continue,
    Declare,
    Evaluate,
    For,
    If,
    Raise,
    Return,
    Statement,
    Update,
    With,
    bodies,
)
from fcgen.compiler.symbolic import Value, show
from fcgen.compiler.symbolic.nodes import FormattedString, Name, call
from fcgen.compiler.symbolic.printer import spell, spell_bare, without_bool
from fcgen.compiler.symbolic.syntax import Bracket, Infix, Run, Syntax
from fcgen.text import width

METHOD_INDENT = 8  # of a method's statements


class _Line(NamedTuple):
    """The first line of a statement: `for `, `i`, ` in `, `range(n)`, `:`."""

    keyword: str
    value: Syntax
    target: Syntax = ""
    sign: str = ""
    end: str = ""
    comment: str = ""
    takes_parentheses: bool = True  # whether ruff may put them around the value

    def __str__(self) -> str:
        return f"{self.keyword}{self.target}{self.sign}{self.value}{self.end}"


def show_statements(statements: Iterable[Statement], indent: int) -> str:
    return "\n".join(_lines(statements, " " * indent))


def fits_on_a_line(statement: Statement, indent: int) -> bool:
    """Whether the statement and its comment need no break."""
    line = _first_line(statement)
    return indent + width(f"{line}{_remark(line.comment)}") <= LINE_LENGTH


def show_class_header(name: str, base: str) -> str:
    line = _Line("class ", spell(call(name, Name(base))), end=":")
    return "\n".join(_wrap(line._replace(takes_parentheses=False), ""))


def show_import(module: str, name: str) -> str:
    names = Group(name, breaks.indented("(", [name, ","], ")"))
    return "\n".join(lay_out([f"from {module} import ", names], ""))


def show_parameter(parameter: FunctionParameter) -> str:
    return str(_parameter(parameter))


def show_signature(function: FunctionCode, indent: int) -> str:
    parameters = Bracket("call", map(_parameter, function.parameters))
    start, returns = f"def {function.name}", spell(function.returns)
    margin = " " * indent
    if not parameters.items:
        return "\n".join(_wrap(_Line(f"{start}() -> ", returns, end=":"), margin))
    if fits(line := f"{margin}{start}{parameters} -> {returns}:"):
        return line
    inside = breaks.one_a_line(parameters.items)
    if len(parameters.items) > 1:
        inside = [Group(parameters.inside, inside)]
    parts = [start, *breaks.indented("(", inside, ") -> ")]
    return "\n".join(lay_out([*parts, *breaks.in_own_brackets(returns), ":"], margin))


def _parameter(parameter: FunctionParameter) -> Syntax:
    pieces: list[Syntax] = [parameter.name]
    if parameter.annotation is not None:
        pieces += [": ", spell(parameter.annotation)]
    if parameter.default is not None:
        pieces += [" = ", spell(parameter.default)]
    return Run(*pieces)


def _lines(statements: Iterable[Statement], margin: str) -> Iterator[str]:
    for statement in statements:
        line = _first_line(statement)
        if isinstance(statement, Comment):
            yield from comment_lines(statement.text, margin)
        elif isinstance(statement, Raise) and not fits(f"{margin}{line}"):
            yield from _long_raise(statement, margin)
        else:
            yield from _wrap(line, margin)
        for number, body in enumerate(bodies(statement)):
            if number and body:
                yield f"{margin}else:"
            yield from _lines(body, margin + "    ")


def _first_line(statement: Statement) -> _Line:
    match statement:
        case Assign(target, value, annotation, comment):
            left = spell_bare(target)
            if annotation is not None:
                left = Run(left, ": ", spell(annotation))
            return _Line("", spell(value), left, " = ", comment=comment)
        case Update(target, operator, value):
            return _Line("", spell(value), spell(target), f" {operator}= ")
        case Declare(target, annotation):
            return _Line(f"{show(target)}: ", spell(annotation))
        case Evaluate(value):
            return _Line("", spell(value), takes_parentheses=False)
        case Return(value, comment):
            return _Line("return ", spell_bare(value), comment=comment)
        case Raise(error, message):
            raised = call(error, FormattedString(message))
            return _Line("raise ", spell(raised), takes_parentheses=False)
        case Assert(test):
            return _Line("assert ", spell(without_bool(test)))
        case Comment():
            return _Line("", "#")
        case Continue():
            return _Line("", "continue")
        case If(test):
            return _Line("if ", spell(without_bool(test)), end=":")
        case For(targets, items):
            return _Line("for ", spell(items), spell_bare(targets), " in ", ":")
        case With(context):
            return _Line("with ", spell(context), end=":", takes_parentheses=False)
        case _:
            assert_never(statement)


def _remark(comment: str) -> str:
    return f"  # {comment}" if comment else ""


def _wrap(line: _Line, margin: str) -> list[str]:
    """The comment is dropped if it alone would make ruff break the line."""
    flat, remark = f"{margin}{line}", _remark(line.comment)
    if fits(flat):
        return [flat + remark if fits(flat + remark) else flat]
    start = [line.keyword, *_target(line), line.sign]
    bare = lay_out([*start, *breaks.in_own_brackets(line.value), line.end], margin)
    if not line.takes_parentheses:
        return bare
    value = breaks.as_value(line.value)
    lines = lay_out([*start, value, line.end], margin)
    if isinstance(value, Parenthesised) and lines != bare:
        if "**" in value.bare:
            return [f"{flat}  # fmt: skip"]  # Ruff would write `a** 2`.
        if value.last_resort:
            remark = ""  # Ruff would move it into the parentheses.
    if _target_may_break_first(line, value, lines):
        return [f"{flat}  # fmt: skip"]
    if fits(lines[-1] + remark):
        lines[-1] += remark
    return lines


def _target(line: _Line) -> list[Part]:
    if line.keyword == "for " or _unpacks(line):
        return [breaks.as_value(line.target)]
    if _ends_in_bracket(line.target):
        return [str(line.target)]  # The value breaks first.
    return breaks.in_own_brackets(line.target)


def _unpacks(line: _Line) -> bool:
    return isinstance(line.target, Bracket)


def _ends_in_bracket(target: Syntax) -> bool:
    return isinstance(breaks.in_own_brackets(target)[-1], Group)


def _target_may_break_first(line: _Line, value: Part, lines: list[str]) -> bool:
    """Ruff follows rules of its own where a target ends in a bracket or unpacks."""
    if line.keyword or not _ends_in_bracket(line.target):
        return False
    if not _unpacks(line) and not fits(lines[0]):
        return True
    if not isinstance(value, Parenthesised):
        return False
    first = line.value.first if isinstance(line.value, Infix) else line.value
    brackets = sum(isinstance(part, Group) for part in value.bare)
    return brackets > 2 or (isinstance(first, Run) and not _unpacks(line))


def _long_raise(statement: Raise, margin: str) -> list[str]:
    """A long message becomes adjacent literals, which ruff neither makes nor undoes."""
    room = LINE_LENGTH - len(margin) - 4
    pieces: list[tuple[Value, ...]] = [()]
    for word in _words(statement.message):
        if pieces[-1] and width(show(FormattedString(pieces[-1] + word))) > room:
            pieces.append(())
        pieces[-1] += word
    literals = [spell(FormattedString(piece)) for piece in pieces]
    if not all(isinstance(each, str) for each in literals):
        return _wrap(_first_line(statement), margin)  # It needs `.format`.
    lines: list[Part] = [part for each in literals for part in (NEWLINE, str(each))]
    return lay_out(breaks.indented(f"raise {statement.error}(", lines[1:], ")"), margin)


def _words(message: tuple[Value, ...]) -> list[tuple[Value, ...]]:
    """The parts of the message, in runs that each end after a space."""
    words: list[tuple[Value, ...]] = [()]
    for part in message:
        *ended, last = part.split(" ") if isinstance(part, str) else (part,)
        for text in ended:
            words[-1] += (f"{text} ",)
            words.append(())
        words[-1] += (last,)
    return words
