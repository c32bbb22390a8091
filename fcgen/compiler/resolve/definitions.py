"""The network as classes to write: sizes are expressions, and repeats stay loops."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

from fcgen.compiler.catalog.functions.operands import Application
from fcgen.compiler.catalog.kind import Kind
from fcgen.compiler.catalog.site import Weight
from fcgen.compiler.catalog.tensors import TensorType
from fcgen.compiler.resolve.list_types import empty_unless
from fcgen.compiler.resolve.plan import Plan, Ref, Step
from fcgen.compiler.symbolic import Condition, Size, Value
from fcgen.compiler.symbolic.nodes import Symbol, Targets
from fcgen.compiler.symbolic.types import Type

Choices: TypeAlias = tuple[str | int, ...]


class Argument(NamedTuple):
    """An argument of a constructor: a param, or a size that the caller knows."""

    symbol: Symbol
    type: Type
    default: Value = None  # None where there is none
    words: Choices = ()  # for its annotation: from `one_of`, or the options it feeds
    is_used: bool = True
    one_of: Choices = ()
    doc: str = ""

    @property
    def name(self) -> str:
        return self.symbol.id


class Guard(NamedTuple):
    """What a constructor checks, since PyTorch would run on without it."""

    condition: Condition
    message: str  # of the ValueError
    shown: Value = None  # the value at fault, where there is just one
    # To check each item of a list: the loops to go round, the outermost first.
    loops: tuple[tuple[Symbol, Value], ...] = ()
    is_assumed: bool = False  # it stands only if the defaults meet it
    names_cause: bool = False  # so its message needs no step's name in front

    def message_at(self, step: str) -> str:
        has_place = step and not self.names_cause
        return f"{step}: {self.message}" if has_place else self.message


class Initializer(NamedTuple):
    """How a parameter is initialised: by a scheme, or as a constant or a literal."""

    weight: Weight
    scheme: str | None
    options: dict[str, Value]
    value: Value = None


class Computation(NamedTuple):
    """A tensor's `expr`. Its code is the `value` of the tensor's initializer."""

    written: str
    made_by: Application | int
    reads: tuple["TensorDef", ...]  # `$0`, `$1`... in the code


class TensorDef(NamedTuple):
    name: str
    type: TensorType
    initializer: Initializer
    guards: tuple[Guard, ...]
    persistent: bool
    is_random: bool
    computation: Computation | None = None

    @property
    def reads(self) -> tuple["TensorDef", ...]:
        return self.computation.reads if self.computation else ()


class LayerDef(NamedTuple):
    kind: Kind
    torch_class: str
    options: dict[str, Any]
    weights: tuple[Weight, ...]
    initializers: tuple[Initializer, ...]


class FormulaDef(NamedTuple):
    code: Value
    made_by: Application | int  # its last function, or the input that it is
    assertions: tuple[Guard, ...]  # for `forward`, if the step `checks_shapes`


# Lists and mappings stay as the author wrote them.
CustomArgument: TypeAlias = Value | list["CustomArgument"] | dict[str, "CustomArgument"]


class CustomDef(NamedTuple):
    module: str
    class_name: str
    args: dict[str, CustomArgument]

    @property
    def values(self) -> Value:
        """Its arguments, with tuples in place of lists and mappings."""
        return _as_tuples(self.args)


def _as_tuples(value: CustomArgument) -> Value:
    if isinstance(value, dict):
        value = list(value.values())
    return tuple(map(_as_tuples, value)) if isinstance(value, list) else value


class CallDef(NamedTuple):
    block: "Definition"
    values: tuple[Value, ...]  # one for each of its arguments
    substitutions: dict[Symbol, Value]  # those, and the sizes that it is not told


class GroupDef(NamedTuple):
    """Steps that run in turn; or for `layer: PARAM`, those of which one does."""

    steps: tuple["StepDef", ...]


class Carried(NamedTuple):
    """A size, or a list of sizes, that changes from one pass of a repeat to the next."""

    variable: Symbol
    start: Size
    step: Size
    after: Size = 0  # its value after the last pass, once that is worked out


class RepeatDef(NamedTuple):
    targets: Targets
    items: Value
    carried: tuple[Carried, ...]
    input: TensorType  # of one pass
    steps: tuple["StepDef", ...]
    lists: tuple[TensorType, ...] = ()  # that it collects
    join: FormulaDef | None = None  # of a `parallel`: `$0` is the list of its results


# None stands for `use`, which constructs nothing.
Made = LayerDef | FormulaDef | CustomDef | CallDef | GroupDef | RepeatDef | None


@dataclass(eq=False, repr=False)
class StepDef:
    """A step, with what it constructs and its sizes as expressions."""

    step: Step
    made: Made
    inputs: tuple[TensorType, ...]
    outputs: tuple[TensorType, ...]
    when: Condition
    frozen: Condition
    holds_statistics: Condition  # it is frozen, running statistics included
    guards: tuple[Guard, ...]  # they count only while `when` holds
    by_position: bool  # it stands in an nn.Sequential
    second_call: "StepDef | None" = None  # of a `use`: its layer, on these inputs
    # A guard of this sum or formula depends on a size that only `forward` knows.
    checks_shapes: bool = False

    @property
    def lists(self) -> tuple[TensorType, ...]:
        """The types of the lists that it collects, which are empty unless it runs."""
        if self.second_call is not None:
            lists = self.second_call.lists
        else:
            lists = self.made.lists if isinstance(self.made, RepeatDef) else ()
        return tuple(empty_unless(self.when, each) for each in lists)


@dataclass(eq=False, repr=False)
class Definition:
    """A class to write: the model, or one of its blocks."""

    name: str
    doc: str
    arguments: tuple[Argument, ...]
    inputs: dict[Ref, TensorType]
    outputs: tuple[tuple[Ref, TensorType], ...]
    tensors: tuple[TensorDef, ...]
    steps: tuple[StepDef, ...]
    loop_variables: tuple[Argument, ...]
    plan: Plan
    guards: tuple[Guard, ...]  # checked before anything is constructed
    variants: dict[str, dict[str, Value]] = field(default_factory=dict)  # the model's


def all_steps(steps: Iterable[StepDef]) -> Iterator[StepDef]:
    """The steps, and those in their groups and repeats, but not in their blocks."""
    for each in steps:
        yield each
        if isinstance(each.made, (GroupDef, RepeatDef)):
            yield from all_steps(each.made.steps)
