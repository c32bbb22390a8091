"""One class to write, and what its constructor and `forward` ask of the file."""

from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol

from fcgen.compiler.catalog.tensors import TensorType
from fcgen.compiler.emit.code import ClassCode
from fcgen.compiler.resolve.definitions import CustomDef, Definition, StepDef
from fcgen.compiler.resolve.plan import Ref, Step
from fcgen.compiler.symbolic import Expr


@dataclass(frozen=True, slots=True)
class Unit:
    """A model or block, the body of a repeat, or a formula that stands as a module."""

    role: Literal["named", "body", "formula"]
    owner: Definition
    inputs: dict[Ref, TensorType]
    steps: tuple[StepDef, ...]
    outputs: tuple[Ref, ...]
    known_sizes: frozenset[Expr]  # those that a constructor can be told
    modules: tuple[Step, ...] = ()  # passed to forward, for `use`


class Inner(NamedTuple):
    """How to construct and call a class that the spec did not name."""

    name: str
    arguments: tuple[Expr, ...] = ()
    sizes: tuple[Expr, ...] = ()  # passed to forward, last


class File(Protocol):
    defined: dict[Step, StepDef]
    tied_to: set[Step]

    def body_class(self, repeat: StepDef, unit: Unit) -> Inner: ...

    def formula_class(self, formula: StepDef, unit: Unit) -> Inner: ...

    def helper_class(self, code: ClassCode) -> str: ...

    def custom_class(self, custom: CustomDef) -> str: ...
