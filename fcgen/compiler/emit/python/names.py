"""Choosing names for generated code, and putting them in place of symbols."""

from collections.abc import Container, Iterable, Iterator, Mapping

from fcgen.compiler.emit.python.statements import Statement, replacing, rewritten
from fcgen.compiler.resolve.names import numbered_names
from fcgen.compiler.symbolic.nodes import Name, Symbol

AMBIGUOUS = frozenset(("l", "I", "O"))  # Linters take these names for digits.

CALLED_BUILTINS = frozenset(
    ("abs", "bool", "float", "int", "len", "list", "max", "min", "round", "sum")
) | {"enumerate", "range", "reversed", "zip"}


class Names:
    """Hands out names that differ from each other, and from those that are `reserved`."""

    def __init__(self, *reserved: Container[str]) -> None:
        self._given: set[str] = set()
        self._taken = (self._given, *reserved)
        self._untried: dict[str, Iterator[str]] = {}

    def __contains__(self, name: object) -> bool:
        return any(name in each for each in self._taken)

    def take(self, name: str) -> str:
        self._given.add(name)
        return name

    def fresh(self, wanted: str) -> str:
        untried = self._untried.setdefault(wanted, numbered_names(wanted))
        return self.take(next(name for name in untried if name not in self))


def with_names(
    statements: Iterable[Statement], names: Mapping[Symbol, str]
) -> list[Statement]:
    if not names:
        return list(statements)
    replacements = {symbol: Name(name) for symbol, name in names.items()}
    return rewritten(statements, replacing(replacements))
