"""The network as classes to write: sizes are expressions, and repeats stay loops."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

from fcgen.compiler.catalog.kind import Kind
from fcgen.compiler.catalog.site import Requirement, Weight
from fcgen.compiler.catalog.tensors import TensorType
from fcgen.compiler.resolve.plan import Plan, Ref, Step
from fcgen.compiler.symbolic import Condition, Size, Value
from fcgen.compiler.symbolic.nodes import Symbol, Targets
from fcgen.compiler.symbolic.types import Type


class Argument(NamedTuple):
    """An argument of a constructor: a param, or a size that the caller knows."""

    symbol: Symbol
    type: Type
    default: Value = None  # None where there is none
    words: tuple[str, ...] = ()  # the words that the options it feeds allow
    is_used: bool = True

    @property
    def name(self) -> str:
        return self.symbol.id


class Start(NamedTuple):
    """How a parameter is initialised: by a scheme, or as a constant or a literal."""

    weight: Weight
    scheme: str | None
    options: dict[str, Value]
    value: Value = None


class TensorDef(NamedTuple):
    name: str
    start: Start
    guards: tuple[Requirement, ...]


class LayerDef(NamedTuple):
    kind: Kind
    torch_class: str
    options: dict[str, Any]
    weights: tuple[Weight, ...]
    starts: tuple[Start, ...]


class FormulaDef(NamedTuple):
    code: Value


# Lists and mappings stay as the author wrote them.
CustomArgument: TypeAlias = Value | list["CustomArgument"] | dict[str, "CustomArgument"]


class CustomDef(NamedTuple):
    module: str
    class_name: str
    args: dict[str, CustomArgument]


class CallDef(NamedTuple):
    block: "Definition"
    values: tuple[Value, ...]  # one for each of its arguments


class GroupDef(NamedTuple):
    steps: tuple["StepDef", ...]


class Carried(NamedTuple):
    """A size that changes from one pass of a repeat to the next."""

    variable: Symbol
    start: Size
    step: Size
    after: Size


class RepeatDef(NamedTuple):
    targets: Targets
    items: Value
    carried: tuple[Carried, ...]
    input: TensorType  # of one pass
    steps: tuple["StepDef", ...]


# None stands for `use`, which constructs nothing.
Made = LayerDef | FormulaDef | CustomDef | CallDef | GroupDef | RepeatDef | None


@dataclass(frozen=True, slots=True, eq=False)
class StepDef:
    step: Step
    made: Made
    inputs: tuple[TensorType, ...]
    outputs: tuple[TensorType, ...]
    when: Condition
    frozen: Condition
    guards: tuple[Requirement, ...]  # what PyTorch would not check itself
    by_position: bool  # it stands in an nn.Sequential


@dataclass(frozen=True, slots=True, eq=False)
class Definition:
    name: str
    doc: str
    arguments: tuple[Argument, ...]
    inputs: dict[Ref, TensorType]
    outputs: tuple[tuple[Ref, TensorType], ...]
    tensors: tuple[TensorDef, ...]
    steps: tuple[StepDef, ...]
    loop_variables: tuple[Argument, ...]
    plan: Plan


def all_steps(steps: Iterable[StepDef]) -> Iterator[StepDef]:
    """The steps, and those in their groups and repeats, but not in their blocks."""
    for each in steps:
        yield each
        if isinstance(each.made, GroupDef | RepeatDef):
            yield from all_steps(each.made.steps)
