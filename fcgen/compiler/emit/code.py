"""What the templates lay out: classes and functions, as lines of Python."""

from collections.abc import Container, Iterator
from typing import NamedTuple

from fcgen.compiler.resolve.names import numbered_names

AMBIGUOUS = frozenset(("l", "I", "O"))  # Linters take these names for digits.

CALLED_BUILTINS = frozenset(
    ("abs", "bool", "float", "int", "len", "list", "max", "min", "round", "sum")
) | {"enumerate", "range", "reversed", "zip"}


class Line(NamedTuple):
    text: str
    depth: int = 0
    comment: str = ""


class ClassCode(NamedTuple):
    name: str
    base: str = "nn.Module"  # empty for a function that returns an nn.Sequential
    doc: str = ""
    parameters: tuple[str, ...] = ()
    constructor: tuple[Line, ...] = ()
    forward_signature: Line = Line("")
    forward: tuple[Line, ...] = ()

    @property
    def header(self) -> str:
        return f"class {self.name}({self.base}):"

    @property
    def constructor_signature(self) -> str:
        if not self.base:
            return f"def {self.name}({', '.join(self.parameters)}) -> nn.Sequential:"
        return f"def __init__({', '.join(('self', *self.parameters))}) -> None:"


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
