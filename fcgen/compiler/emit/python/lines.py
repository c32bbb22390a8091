"""Fitting text to the line length, given the places where it may break."""

from typing import NamedTuple

from fcgen.text import width

LINE_LENGTH = 88

# A break, as the change in indentation from the line that it ends.
INDENT, NEWLINE, DEDENT = 4, 0, -4


class Group(NamedTuple):
    """`text` if that fits on the line, or else `parts`, with each of their breaks."""

    text: str
    parts: "list[Part]"


class Parenthesised(NamedTuple):
    """A value that breaks in its own brackets (`bare`), or else in added ones.

    A `last_resort` gets parentheses only if they make every line fit.
    """

    wrapped: Group
    bare: "list[Part]"
    last_resort: bool


Part = str | int | Group | Parenthesised


def fits(line: str) -> bool:
    return width(line) <= LINE_LENGTH


def lay_out(parts: list[Part], start: str, tail: str = "") -> list[str]:
    """The lines of `parts`, which follow `start`; `tail` must fit after them."""
    lines = [start]
    for index, part in enumerate(parts):
        line = lines[-1]
        if isinstance(part, str):
            lines[-1] += part
        elif isinstance(part, int):
            lines.append(" " * (len(line) - len(line.lstrip(" ")) + part))
        else:
            rest = _until_break(parts, index + 1, tail)
            if isinstance(part, Parenthesised):
                lines[-1:] = _lay_out_value(part, line, rest)
            elif fits(line + part.text + rest):
                lines[-1] += part.text
            else:
                lines[-1:] = lay_out(part.parts, line, rest)
    return lines


def _lay_out_value(value: Parenthesised, start: str, tail: str) -> list[str]:
    if value.last_resort:
        stays_bare = fits(start + _until_break(value.bare, 0, tail))
    else:
        stays_bare = _fits_around_brackets(value.bare, start, tail)
    if not stays_bare:
        lines = lay_out([value.wrapped], start, tail)
        if not value.last_resort or all(map(fits, [*lines, lines[-1] + tail])):
            return lines
    return lay_out(value.bare, start, tail)


def _fits_around_brackets(parts: list[Part], start: str, tail: str) -> bool:
    outline: list[Part] = []
    for part in parts:
        if isinstance(part, Group):
            outline += [part.text[0], NEWLINE, part.text[-1]]
        else:
            outline.append(part)
    return all(map(fits, lay_out([*outline, tail], start)))


def _until_break(parts: list[Part], start: int, tail: str) -> str:
    """The text from `start` to the first place where the line could end."""
    text = ""
    for index in range(start, len(parts)):
        part = parts[index]
        if isinstance(part, int):
            return text
        if isinstance(part, Parenthesised):
            part = Group("", part.bare) if part.last_resort else part.wrapped
        if isinstance(part, Group):
            rest = _until_break(part.parts, 0, "\n")
            if not rest.endswith("\n"):
                return text + rest
            part = rest[:-1]
        text += part
    return text + tail
