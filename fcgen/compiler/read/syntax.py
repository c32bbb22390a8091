"""The parser's complaint, turned into the likely cause and its fix."""

import re

from yaml import MarkedYAMLError
from yaml.reader import ReaderError

from fcgen.compiler import limits
from fcgen.compiler.diagnostics import Problem, Span
from fcgen.compiler.read.hints import odd_character
from fcgen.compiler.read.lines import Source
from fcgen.compiler.read.located import too_deep
from fcgen.compiler.symbolic.parser import parse

_INDENT = "line this up with the keys or dashes that it belongs with, using spaces"
_FOREIGN_LINE = re.compile(r"```|\s*/[/*]")
_MOST_GUESSES = 40


def explain(error: MarkedYAMLError | ReaderError, data: bytes, path: str) -> Problem:
    if isinstance(error, ReaderError):
        return _unreadable(error.position, error.reason, data, path)
    failure = _Failure(error, data, path)
    if "nesting depth" in failure.complaint:  # The scanner ran ahead of our own count.
        return too_deep(failure.span)
    return _foreign_line(failure) or _bad_character(failure) or _bad_structure(failure)


class _Failure:
    """What the parser said, and where. Rows and columns count from 0."""

    def __init__(self, error: MarkedYAMLError, data: bytes, path: str) -> None:
        self.path = path
        self.lines = Source(data).lines()
        self.complaint = error.problem or ""
        self.context = error.context or ""  # what it was reading, from `opening` on
        self.opening = error.context_mark
        mark = error.problem_mark
        if "simple key" in self.context or "quoted scalar" in self.context:
            mark = self.opening
        assert mark is not None, "the scanner and the parser mark each error"
        self.mark = mark
        self.row = min(mark.line, len(self.lines) - 1)
        self.line = self.lines[self.row]
        self.column = mark.column if self.row == mark.line else len(self.line)
        self.indent = len(self.line) - len(self.line.lstrip())
        self.span = self.span_at(self.row, self.column)

    def span_at(self, row: int, start: int, end: int = 0) -> Span:
        """At least one character."""
        return Span(self.path, row + 1, start + 1, row + 1, max(end, start + 1) + 1)

    def problem(self, message: str, help: str, span: Span | None = None) -> Problem:
        return Problem("yaml-syntax", message, help, span or self.span)

    def unexplained(self, help: str) -> Problem:
        return self.problem(f"this is not valid YAML: {self.complaint}", help)


def _foreign_line(failure: _Failure) -> Problem | None:
    for row, line in enumerate(failure.lines):
        if line.startswith("<<<<<<< "):
            message = "a merge conflict is left in the file"
            help = "keep one side, and delete the <<<<<<<, ======= and >>>>>>> lines"
        elif row <= failure.row and _FOREIGN_LINE.match(line):
            message = "this line is neither YAML nor JSON"
            help = "delete it; in YAML a comment starts with #"
        else:
            continue
        return failure.problem(message, help, failure.span_at(row, 0, len(line)))
    return None


def _bad_character(failure: _Failure) -> Problem | None:
    line, row, column = failure.line, failure.row, failure.column
    if "\t" in line[: failure.indent] or line[column : column + 1] == "\t":
        message, help = "YAML does not allow a tab here", "replace each tab with spaces"
        return failure.problem(message, help, failure.span_at(row, line.index("\t")))
    # "hexdecimal" is how libyaml spells it.
    if "escape" in failure.complaint or "hexdecimal" in failure.complaint:
        help = "use single quotes, or write \\\\ for a backslash"
        return failure.problem("in double quotes, a backslash starts an escape", help)
    if "quoted scalar" in failure.context:
        return failure.problem("this quote is never closed", "add the closing quote")
    if place := _unquoted_expression(line, column):
        formula = line[place[0] : place[1]]
        quote = "'" if '"' in formula else '"'
        message = "YAML takes the brackets of this expression for a list"
        help = f"put quotes around it: {quote}{formula}{quote}"
        return failure.problem(message, help, failure.span_at(row, *place))
    for near in failure.lines[max(0, row - 1) : row + 1]:
        if advice := odd_character(near):
            return failure.unexplained(advice)
        if "flow" in failure.context and "// " in near:
            return failure.problem("JSON has no comments", "delete the // comment")
    return None


def _bad_structure(failure: _Failure) -> Problem:
    row, column, context = failure.row, failure.column, failure.context
    if "simple key" in context:
        return failure.problem(
            "this line is neither a key nor an item",
            "write key: value, with a space after the colon; an item starts with '- '",
            failure.span_at(row, column, len(failure.line)),
        )
    opening = failure.opening
    if "flow" in context and opening and opening.line != failure.mark.line:
        closer = "}" if "mapping" in context else "]"
        return failure.problem(
            "this bracket is never closed, or a comma is missing inside it",
            f"close it with {closer}, or add the comma; reading failed on line {row + 1}",
            failure.span_at(opening.line, opening.column),
        )
    if "flow" in context:
        return failure.unexplained(
            "put a comma between items, a space after each colon, and close brackets"
        )
    if "mapping values" in failure.complaint:
        help = _misplaced_key(failure.lines, row, column)
        return failure.problem("a key cannot start here", help)
    if column == failure.indent and "block" in context + failure.complaint:
        return failure.problem("this line is indented unlike those around it", _INDENT)
    return failure.unexplained(
        "check the brackets; quote text that starts with a sign or a quote"
    )


def _unreadable(position: int, reason: str, data: bytes, path: str) -> Problem:
    before = Source(data[:position]).lines()
    line, column = len(before), len(before[-1]) + 1
    message, help = "this is not UTF-8 text", "save the file as UTF-8"
    if "characters are not allowed" in reason and b"\0" not in data[:4]:
        message, help = "YAML does not allow this control character", "delete it"
    return Problem(
        "yaml-syntax", message, help, Span(path, line, column, line, column + 1)
    )


def _misplaced_key(lines: list[str], row: int, column: int) -> str:
    if ": " in lines[row][:column]:
        return 'a line holds one key; put quotes around text that holds ": "'
    above = next((line for line in reversed(lines[:row]) if line.strip()), "")
    if pair := re.fullmatch(r"[\s-]*+(\w++):(\S.{0,60})", above):
        return f"put a space after the colon above: {pair[1]}: {pair[2]}"
    if word := re.fullmatch(r"[\s-]*+(\w{1,60})\s*", above):
        return f"end the line above with a colon: {word[1]}:"
    return f"{_INDENT}; to give a layer more options, move them all below its kind"


def _unquoted_expression(line: str, column: int) -> tuple[int, int] | None:
    """The nearest stretch around the column that is an expression with a bracket."""
    earliest = max(0, column - limits.EXPRESSION_LENGTH)
    openers = re.compile(r"(?::\s|^\s*-\s|[\[{,])\s*").finditer(line, earliest, column)
    for start in reversed([opener.end() for opener in openers][-_MOST_GUESSES:]):
        end = _value_end(line, start)
        if end > column and "[" in line[start:end]:
            try:
                parse(line[start:end])
            except Problem:
                continue
            return start, end
    return None


def _value_end(line: str, start: int) -> int:
    """Where a value ends if its brackets are its own; 0 if it is part of a call."""
    text, depth = line[start : start + limits.EXPRESSION_LENGTH], 0
    for position, character in enumerate(text):
        if character == "#" or (depth == 0 and character in ",]}"):
            text = text[:position]
            break
        if character in "([":
            depth += 1
        elif character in ")]":
            depth -= 1
    before = line[:start]
    if depth or before.count("(") > before.count(")"):
        return 0
    return start + len(text.rstrip())
