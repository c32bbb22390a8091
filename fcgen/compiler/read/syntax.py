"""The parser's complaint, turned into the likely cause and its fix."""

import re
from typing import Any

from fcgen.compiler import limits
from fcgen.compiler.diagnostics import Problem, Span
from fcgen.compiler.read.hints import odd_character
from fcgen.compiler.read.lines import split_lines
from fcgen.compiler.read.located import too_deep
from fcgen.compiler.symbolic.parser import parse

_INDENT = "line this up with the keys or dashes that it belongs with, using spaces"
_FOREIGN_LINE = re.compile(r"```|\s*/[/*]")
_MOST_GUESSES = 40


def explain(error: Any, data: bytes, path: str) -> Problem:
    if not hasattr(error, "problem_mark"):
        return _unreadable(error.position, error.reason, data, path)
    lines = split_lines(data)
    mark, context = error.problem_mark, error.context or ""
    if "simple key" in context or "quoted scalar" in context:
        mark = error.context_mark
    row = min(mark.line, len(lines) - 1)
    line = lines[row]
    column = mark.column if row == mark.line else len(line)

    def problem(message: str, help: str, start: int = column, end: int = 0) -> Problem:
        span = Span(path, row + 1, start + 1, row + 1, max(end, start + 1) + 1)
        return Problem("yaml-syntax", message, help, span)

    if "nesting depth" in error.problem:  # The scanner looked ahead of our own count.
        return too_deep(Span(path, row + 1, column + 1, row + 1, column + 2))
    indent = len(line) - len(line.lstrip())
    for number, each in enumerate(lines):
        if each.startswith("<<<<<<< "):
            row = number
            help = "keep one side, and delete the <<<<<<<, ======= and >>>>>>> lines"
            return problem("a merge conflict is left in the file", help, 0, len(each))
        if number <= row and _FOREIGN_LINE.match(each):
            row = number
            help = "delete it; in YAML a comment starts with #"
            return problem("this line is neither YAML nor JSON", help, 0, len(each))
    if "\t" in line[:indent] or line[column : column + 1] == "\t":
        help = "replace each tab with spaces"
        return problem("YAML does not allow a tab here", help, line.index("\t"))
    if "escape" in error.problem or "hexdecimal" in error.problem:
        help = "use single quotes, or write \\\\ for a backslash"
        return problem("in double quotes, a backslash starts an escape", help)
    if "quoted scalar" in context:
        return problem("this quote is never closed", "add the closing quote")
    if place := _unquoted_expression(line, column):
        formula = line[place[0] : place[1]]
        quote = "'" if '"' in formula else '"'
        message = "YAML takes the brackets of this expression for a list"
        help = f"put quotes around it: {quote}{formula}{quote}"
        return problem(message, help, *place)
    for near in lines[max(0, row - 1) : row + 1]:
        if oddity := odd_character(near):
            return problem(f"this is not valid YAML: {error.problem}", oddity)
        if "flow" in context and "// " in near:
            return problem("JSON has no comments", "delete the // comment")
    if "simple key" in context:
        help = (
            "write key: value, with a space after the colon; an item starts with '- '"
        )
        return problem(
            "this line is neither a key nor an item", help, column, len(line)
        )
    if "flow" in context and error.context_mark.line != mark.line:
        opening = error.context_mark
        closer = "}" if "mapping" in context else "]"
        return Problem(
            "yaml-syntax",
            "this bracket is never closed, or a comma is missing inside it",
            f"close it with {closer}, or add the comma; reading failed on line {row + 1}",
            Span(
                path,
                opening.line + 1,
                opening.column + 1,
                opening.line + 1,
                opening.column + 2,
            ),
        )
    if "flow" in context:
        help = "put a comma between items, a space after each colon, and close brackets"
    elif "mapping values" in error.problem:
        return problem("a key cannot start here", _misplaced_key(lines, row, column))
    elif column == indent and "block" in context + error.problem:
        return problem("this line is indented unlike those around it", _INDENT)
    else:
        help = "check the brackets; quote text that starts with a sign or a quote"
    return problem(f"this is not valid YAML: {error.problem}", help)


def _unreadable(position: int, reason: str, data: bytes, path: str) -> Problem:
    before = split_lines(data[:position])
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
        depth += (character in "([") - (character in ")]")
    before = line[:start]
    if depth or before.count("(") > before.count(")"):
        return 0
    return start + len(text.rstrip())
