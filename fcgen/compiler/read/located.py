"""Data that knows its place in the file, and the mistakes found in it."""

from collections.abc import Iterable, Iterator
from typing import Any

from fcgen.compiler import limits
from fcgen.compiler.diagnostics import ErrorCode, Problem, Span, Suspicion
from fcgen.compiler.read.spec import Given
from fcgen.text import short

# Stands in for a value whose mistake was already reported.
MISTAKEN = object()


class Located:
    """`value` is a scalar, a list of `Located`, a dict from text to them, or MISTAKEN."""

    __slots__ = ("holds_mistake", "is_alias", "key", "span", "text", "value")

    def __init__(self, value: Any, span: Span, text: str | None = None) -> None:
        self.value = value
        self.span = span
        self.key = span  # in a mapping, the place of its key
        self.text = text  # an unquoted scalar as it was written
        self.is_alias = False
        self.holds_mistake = False  # set on a checked mapping, for any level below it

    @property
    def is_broken(self) -> bool:
        return self.value is MISTAKEN or self.holds_mistake

    def with_value(self, value: object) -> "Located":
        """Another value in the same place."""
        other = Located(value, self.span)
        other.key = self.key
        return other

    def get(self, key: str) -> "Located | None":
        """What a mapping has under the key, unless that is absent or mistaken."""
        found = self.mapping().get(key)
        return None if found is None or found.value is MISTAKEN else found

    def mapping(self) -> dict[str, "Located"]:
        """The pairs of a mapping; anything else has none."""
        return self.value if type(self.value) is dict else {}

    def pairs_under(self, key: str) -> dict[str, "Located"]:
        found = self.get(key)
        return found.mapping() if found else {}

    def items(self) -> list["Located"]:
        """The items of a list; anything else stands for a list of itself."""
        return self.value if type(self.value) is list else [self]

    def parts(self) -> Iterable["Located"]:
        """The items of a list, or the values of a mapping."""
        return self.value if type(self.value) is list else self.mapping().values()

    def plain(self) -> Any:
        """The data without places, lists as tuples."""
        value = self.value
        if type(value) is list:
            return tuple([item.plain() for item in value])
        if type(value) is dict:
            return {key: item.plain() for key, item in value.items()}
        return value

    def given(self) -> Given:
        return Given(self.plain(), self.span)

    def given_under(self, key: str) -> Given | None:
        found = self.get(key)
        return found.given() if found else None

    def list_under(self, key: str) -> tuple[Given, ...]:
        found = self.get(key)
        return tuple([item.given() for item in found.items()]) if found else ()

    def value_under(self, key: str, default: object) -> Any:
        found = self.get(key)
        return found.plain() if found else default

    def __str__(self) -> str:
        """The value, for a message."""
        if type(self.value) is list:
            return f"a list of {len(self.value)}" if self.value else "an empty list"
        if type(self.value) is dict:
            return "a mapping" if self.value else "an empty mapping"
        if type(self.value) is str:
            return f"the text {short(self.value)!r}"
        return "nothing" if self.value is None else short(self.text or str(self.value))


def spanning(first: Span, last: Span) -> Span:
    return Span(first.path, first.line, first.column, last.end_line, last.end_column)


def too_deep(span: Span) -> Problem:
    message = f"the spec nests more than {limits.NESTING} deep"
    return Problem("limit", message, "move the inner layers into blocks", span)


class Mistakes:
    """The problems that reading can go on past. One too many raises a Problem."""

    def __init__(self) -> None:
        self.suspicions: list[Suspicion] = []
        self._found: dict[tuple[Span, str], Problem] = {}
        self._count = 0  # with repeats, which aliases make

    def add(self, span: Span, code: ErrorCode, message: str, help: str) -> None:
        self._count += 1
        if self._count > limits.MISTAKES:
            raise Problem(
                "limit",
                f"stopped reading after {limits.MISTAKES} mistakes",
                "fix those, then run again",
                span,
            )
        self._found.setdefault((span, message), Problem(code, message, help, span))

    def add_problem(self, problem: Problem, span: Span) -> None:
        self.add(problem.span or span, problem.code, problem.message, problem.help)

    def __iter__(self) -> Iterator[Problem]:
        return iter(self._found.values())
