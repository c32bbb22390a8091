"""Source text that still knows its operators and brackets, where a line may break.

`printer.spell` makes it. Parentheses are explicit, and `str()` gives it on one line.
"""

from collections.abc import Iterable
from typing import Literal, TypeAlias

BracketKind = Literal["call", "subscript", "group", "tuple", "bare", "list", "dict"]
_BRACKETS: dict[BracketKind, tuple[str, str]] = {
    "call": ("(", ")"),
    "subscript": ("[", "]"),
    "group": ("(", ")"),
    "tuple": ("(", ")"),
    "bare": ("", ""),
    "list": ("[", "]"),
    "dict": ("{", "}"),
}


class _Composite:
    text: str

    def __str__(self) -> str:
        return self.text


class Run(_Composite):
    """Pieces with no break between them: `-x`, `dim=1`, `start:stop`."""

    def __init__(self, *pieces: "Syntax") -> None:
        self.pieces = pieces
        self.text = "".join(map(str, pieces))


class Infix(_Composite):
    """Operands joined by operators that bind alike. An operator holds its own spaces."""

    def __init__(
        self, first: "Syntax", rest: Iterable[tuple[str, "Syntax"]], level: int
    ) -> None:
        self.first, self.rest, self.level = first, tuple(rest), level
        self.text = str(first) + "".join(f"{sign}{each}" for sign, each in self.rest)


class Bracket(_Composite):
    """Items between brackets. A `bare` tuple has none: `a, b = ...`."""

    def __init__(self, kind: BracketKind, items: Iterable["Syntax"]) -> None:
        self.kind, self.items = kind, tuple(items)
        self.opening, self.closing = _BRACKETS[kind]
        self.comma = "," if kind == "tuple" and len(self.items) == 1 else ""
        self.inside = ", ".join(map(str, self.items)) + self.comma
        self.text = self.opening + self.inside + self.closing


class Postfix(_Composite):
    """A name or a bracket, then calls, subscripts and attributes such as `.shape`."""

    def __init__(self, head: "Syntax", trailer: str | Bracket) -> None:
        self.links: tuple[Syntax, ...] = (
            (*head.links, trailer) if isinstance(head, Postfix) else (head, trailer)
        )
        self.text = f"{head}{trailer}"


Syntax: TypeAlias = str | Run | Infix | Bracket | Postfix
