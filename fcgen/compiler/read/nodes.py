"""Data that knows its place in the file, and the mistakes found in it."""

from collections.abc import Iterator
from typing import Any

from fcgen.compiler import limits
from fcgen.compiler.diagnostics import ErrorCode, Problem, Span
from fcgen.text import short

# The value of a node whose mistake was already reported.
BAD = object()


class Node:
    """`value` is a scalar, a list of nodes, or a dict from text to nodes."""

    __slots__ = ("is_alias", "key", "span", "text", "value")

    def __init__(self, value: Any, span: Span, text: str | None = None) -> None:
        self.value = value
        self.span = span
        self.key = span  # in a mapping, the place of its key
        self.text = text  # a scalar as it was written
        self.is_alias = False

    def plain(self) -> Any:
        """The data without places, lists as tuples."""
        value = self.value
        if type(value) is list:
            return tuple([item.plain() for item in value])
        if type(value) is dict:
            return {key: item.plain() for key, item in value.items()}
        return value

    def items(self) -> list["Node"]:
        """The items of a list; anything else stands for a list of itself."""
        return self.value if type(self.value) is list else [self]

    def __str__(self) -> str:
        """The value, for a message."""
        if type(self.value) is list:
            return f"a list of {len(self.value)}" if self.value else "an empty list"
        if type(self.value) is dict:
            return "a mapping" if self.value else "an empty mapping"
        if type(self.value) is str:
            return f"the text {short(self.value)!r}"
        return "nothing" if self.value is None else short(self.text or str(self.value))


def joined(first: Span, last: Span) -> Span:
    return Span(first.path, first.line, first.column, last.end_line, last.end_column)


def too_deep(span: Span) -> Problem:
    message = f"the spec nests more than {limits.NESTING} deep"
    return Problem("limit", message, "move the inner layers into blocks", span)


class Mistakes:
    """The problems that reading can go on past. One too many raises a Problem."""

    def __init__(self) -> None:
        self.count = 0  # also grows on meeting a BAD node
        self._found: dict[tuple[Span, str], Problem] = {}
        self._attempts = 0

    def add(self, span: Span, code: ErrorCode, message: str, help: str) -> None:
        self.count += 1
        self._attempts += 1
        if self._attempts > limits.MISTAKES:
            raise Problem(
                "limit",
                f"stopped reading after {limits.MISTAKES} mistakes",
                "fix those, then run again",
                span,
            )
        self._found.setdefault((span, message), Problem(code, message, help, span))

    def __iter__(self) -> Iterator[Problem]:
        return iter(self._found.values())
