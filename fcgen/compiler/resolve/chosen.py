"""`layer: PARAM`: a body of which one step is constructed, in the place of the whole.

Each step of the body reads its input and gives its output. In a class, each stands under
the `when` that picks it, so that guards and analyses take the body for a group.
"""

from collections.abc import Iterable, Sequence
from itertools import pairwise

from fcgen.compiler.catalog.tensors import TensorType
from fcgen.compiler.diagnostics import Problem
from fcgen.compiler.read.spec import Entry, Given
from fcgen.compiler.resolve.definitions import StepDef
from fcgen.compiler.resolve.plan import Body, Step
from fcgen.compiler.resolve.scope import Scope
from fcgen.compiler.symbolic import Condition
from fcgen.compiler.symbolic.evaluation import choose_size

_HELP = "later layers must work with each: remove the one that differs from one_of"


def param_of(choice: Step) -> str:
    return str(choice.entry.options["param"].value)


def choices_in(choice: Step) -> Iterable[tuple[str, Step]]:
    """Each word, with the step that it picks."""
    assert choice.body is not None
    return zip(choice.entry.options["words"].value, choice.body.steps, strict=True)


def join_choices(choice: Step, body: Body) -> None:
    """Raises Problem for a block that gives several results."""
    for each in body.steps:
        if len(each.gives) > 1:
            message = f"{each.entry.kind} gives several results, so it cannot be chosen"
            raise Problem("bad-value", message, "give it one output")
        each.gives = body.steps[0].gives
        each.is_choice = True
    choice.body, choice.size = body, 1 + sum(each.size for each in body.steps)


def check_not_hidden(variable: Given, entries: Iterable[Entry]) -> None:
    """A loop variable may hide a param, but not one that chooses a layer in the loop."""
    for entry in entries:
        if "words" in entry.options and entry.kind == "layer":
            if entry.options["param"].value == variable.value:
                message = f"{variable.value} hides the param that chooses a layer here"
                raise Problem("name-clash", message, "rename the loop variable")
        else:
            check_not_hidden(variable, entry.layers)


def when_chosen(choice: Step, word: str, scope: Scope) -> Condition:
    test = Given(f"{param_of(choice)} == {word!r}", choice.entry.span)
    return scope.condition(test, "layer", True)


def check_one_shape(choice: Step, types: dict[str, TensorType]) -> None:
    for one, other in pairwise(types.items()):
        if one[1] != other[1]:
            raise _unlike(choice, one, other)


def common_type(choice: Step, steps: Sequence[StepDef]) -> TensorType:
    """Sizes that are equal with the params at hand may differ with others."""
    last = steps[-1].outputs[0]
    shape = last.shape
    for each in reversed(steps[:-1]):
        own = each.outputs[0]
        if _outline(own) != _outline(last):
            kinds = each.step.entry.kind, steps[-1].step.entry.kind
            raise _unlike(choice, (kinds[0], own), (kinds[1], last))
        sizes = zip(own.shape, shape, strict=True)
        shape = tuple(choose_size(each.when, a, b) for a, b in sizes)
    return TensorType(shape, last.dtype)


def _outline(type_: TensorType) -> object:
    batches = [(axis, type_.shape[axis]) for axis in type_.batch_axes]
    return len(type_.shape), type_.dtype, batches


def _unlike(choice: Step, *sides: tuple[str, TensorType]) -> Problem:
    gives = ", and ".join(f"{word} {type_} {type_.dtype}" for word, type_ in sides)
    message = f"the choices of {param_of(choice)} must give one shape: {gives}"
    return Problem("shape-mismatch", message, _HELP)
