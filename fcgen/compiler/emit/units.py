"""One class to write, and what its methods ask of the file around it."""

from collections.abc import Mapping
from typing import Literal, NamedTuple, Protocol

from fcgen.compiler.analysis.precision import Casts
from fcgen.compiler.catalog.tensors import TensorType
from fcgen.compiler.emit.python.code import Snippet
from fcgen.compiler.emit.python.names import Names
from fcgen.compiler.resolve.definitions import CustomDef, Definition, RepeatDef, StepDef
from fcgen.compiler.resolve.plan import Ref, Step
from fcgen.compiler.symbolic import Value
from fcgen.compiler.symbolic.nodes import Symbol, Targets


class Unit(NamedTuple):
    """A model or block, the body of a repeat, or a step that stands as a module."""

    role: Literal["named", "body", "formula", "parallel", "choice"]
    owner: Definition
    inputs: dict[Ref, TensorType]
    steps: tuple[StepDef, ...]
    outputs: tuple[Ref, ...]
    modules: tuple[Step, ...] = ()  # passed to forward, for `use`
    checks_batch: bool = False  # that its inputs have their batch dimension
    # For a body: the lists among its outputs that it fills, as in `Body.collected`.
    fills: Mapping[Ref, tuple[tuple[Step, Ref], ...]] = {}
    given: frozenset[Ref] = frozenset()  # optional inputs that its caller has checked
    fields: tuple[str, ...] = ()  # of the NamedTuple that it returns

    def may_be_none(self, ref: Ref) -> bool:
        return ref.is_optional and ref not in self.given

    @property
    def required_inputs(self) -> dict[Ref, TensorType]:
        """Those that are sure to show their sizes, dtype and device."""
        return {ref: type_ for ref, type_ in self.inputs.items() if not ref.is_optional}


class InnerClass(NamedTuple):
    """How to construct and call a class that the spec did not name."""

    name: str
    arguments: tuple[Value, ...] = ()
    sizes: tuple[Symbol, ...] = ()  # passed to forward, last


class File(Protocol):
    """Each method adds a class or a function to the file, unless it is there."""

    defined: dict[Step, StepDef]
    types: dict[Ref, TensorType]
    tied_to: set[Step]
    casts: Casts
    class_names: Names
    probe: str  # see `render`
    counted: set[Targets]  # the variables of the repeats with `times`

    def body_class(self, repeat: StepDef, unit: Unit) -> InnerClass: ...

    def formula_class(self, formula: StepDef, unit: Unit) -> InnerClass: ...

    def parallel_class(self, parallel: StepDef, unit: Unit) -> InnerClass: ...

    def choice_function(self, choice: StepDef, unit: Unit) -> InnerClass: ...

    def output_class(self, unit: Unit) -> str: ...

    def snippet(self, code: Snippet) -> str: ...

    def custom_class(self, custom: CustomDef) -> str: ...


def needs_loop(file: File, defined: StepDef, unit: Unit) -> bool:
    """Whether this is a loop whose passes take more than an nn.Sequential gives."""
    step = defined.step
    if step.form != "repeat" or step.body is None:
        return False
    if step.body.is_flat or step.body.is_one_block:
        return not step.is_plain
    return not step.is_plain or bool(file.body_class(defined, unit).sizes)


def handed_back(repeat: StepDef) -> list[Ref]:
    """What the class of a repeat's passes returns for each list: the one result or inner
    list that a pass always adds, or else a list of its own."""
    body, made = repeat.step.body, repeat.made
    assert body is not None and isinstance(made, RepeatDef)
    always = {each.step for each in made.steps if each.when is True}
    return [
        parts[0][1] if len(parts) == 1 and parts[0][0] in always else listed
        for listed, parts in body.collected.items()
    ]
