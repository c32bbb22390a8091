"""What the templates lay out: classes and functions, as lines of Python."""

from collections.abc import Container
from typing import NamedTuple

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


def unused_name(wanted: str, taken: Container[str]) -> str:
    name, number = wanted, 1
    while name in taken:
        number += 1
        name = f"{wanted}{'_' * wanted[-1].isdigit()}{number}"
    return name
