"""Keeping `inplace: true` right for every value of the params.

The lint judges one set of values. With others, a layer that was left out may hand on
memory that is still needed, so the class overwrites only what is surely its own.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence

from fcgen.compiler.catalog.functions.traits import traits
from fcgen.compiler.diagnostics import Span
from fcgen.compiler.resolve.definitions import (
    CallDef,
    Definition,
    FormulaDef,
    GroupDef,
    LayerDef,
    RepeatDef,
    StepDef,
    all_steps,
)
from fcgen.compiler.resolve.network import Node
from fcgen.compiler.resolve.plan import Ref
from fcgen.compiler.symbolic import Condition, Expr, all_of, any_of, invert
from fcgen.compiler.symbolic.algebra import truth
from fcgen.compiler.symbolic.nodes import Conditional, symbols_in, walk

_LONGEST_CONDITION = 16


def limit_inplace(definitions: Sequence[Definition], root: Node) -> None:
    """Each of `definitions` comes after those that it uses."""
    steps = [step for each in definitions for step in all_steps(each.steps)]
    has_methods = any(each.plan.methods for each in definitions)
    if any(map(_inplace, steps)) and (has_methods or any(map(_varies, steps))):
        meant = {n.span for n in root.walk() if "inplace-overwrites" in n.ignore}
        ownership = _Ownership(steps, meant)
        for definition in definitions:
            ownership.follow(definition)


def _inplace(step: StepDef) -> bool:
    made = step.made
    options = made.options if isinstance(made, LayerDef) else {}
    return options.get("inplace", False) is not False


def _varies(step: StepDef) -> bool:
    """Whether params or optional inputs decide what memory the step hands on, or reads."""
    match made := step.made:
        case _ if isinstance(step.when, Expr) or step.step.needs:
            return True
        case RepeatDef():
            return bool(symbols_in(made.items))
        case LayerDef():
            return any(isinstance(made.options.get(k), Expr) for k in ("inplace", "p"))
        case FormulaDef():
            chooses = any(isinstance(part, Conditional) for part in walk(made.code))
            return chooses or bool(step.step.lists)
    return False


class _Ownership:
    def __init__(self, steps: Sequence[StepDef], meant: Collection[Span]) -> None:
        self.meant = meant  # layers where the author accepts the overwriting
        self.reused = {each.step.reuses for each in steps}
        self.readers = Counter(ref for each in steps for ref in _reads(each))
        # When no other result shares its memory, and backward does not need it.
        self.unshared: dict[Ref, Condition] = {}

    def follow(self, definition: Definition) -> None:
        self.readers.update(ref for ref, _ in definition.outputs)
        for method in definition.plan.methods:  # Its caller holds these.
            self.readers.update((*method.inputs, *method.outputs))
        self._steps(definition.steps)

    def _is_free(self, ref: Ref) -> Condition:
        """When the one step that reads the result may overwrite it."""
        return self.readers[ref] == 1 and self.unshared.get(ref, False)

    def _steps(self, steps: Iterable[StepDef]) -> None:
        for defined in steps:
            step = defined.step
            inputs = [step not in self.reused and self._is_free(r) for r in step.reads]
            unshared = self._result(defined, inputs)
            if defined.when is not True:
                unshared = _either(defined.when, unshared, inputs[step.passes_on])
            if step.needs:
                unshared = all_of((unshared, inputs[step.passes_on]))
            self.unshared |= dict.fromkeys(step.gives, unshared)

    def _result(self, defined: StepDef, inputs: list[Condition]) -> Condition:
        step, body = defined.step, defined.step.body
        match made := defined.made:
            case LayerDef(kind, options=options) if _inplace(defined):
                if step.entry.span in self.meant:
                    return False
                wanted = options["inplace"]
                is_never = invert(wanted) is inputs[0]  # as in `flag and not flag`
                options["inplace"] = not is_never and all_of((wanted, inputs[0]))
                is_saved = kind.saves_output or kind.saves_output_in_place
                return not is_saved and (inputs[0] if kind.may_alias else True)
            case LayerDef(kind):
                return not kind.saves_output and (inputs[0] if kind.may_alias else True)
            case FormulaDef():
                found = traits(made.code)
                return not found.saves_output and all_of(
                    n < len(inputs) and inputs[n] for n in found.aliases
                )
            case CallDef(block):
                return all(self._is_free(ref) is True for ref, _ in block.outputs)
            case GroupDef(choices) if step.form == "choice":
                own = {each: self._result(each, inputs) for each in choices}
                return all(each is True for each in own.values()) or any_of(
                    all_of((each.when, unshared)) for each, unshared in own.items()
                )
            case GroupDef() if body:
                is_residual = step.entry.kind == "residual"
                self.unshared[body.input] = not is_residual and inputs[0]
                self._steps(made.steps)
                return is_residual or self._is_free(body.output)
            case RepeatDef() if body:
                self._steps(made.steps)
                if body.is_parallel or len(body.inputs) > 1:
                    return body.is_parallel  # Its join makes a new tensor.
                after_a_pass = self._is_free(body.output) is True
                return _either(truth(made.items), after_a_pass, inputs[0])
        return False


def _reads(defined: StepDef) -> list[Ref]:
    step = defined.step
    if step.body is None:
        return list(step.all_reads)
    body = step.body
    return [*step.reads, *body.outputs, *body.kept, *body.outer_results]


def _either(condition: Condition, then: Condition, otherwise: Condition) -> Condition:
    if then is otherwise:
        return then
    if then is True:
        either = any_of((condition, otherwise))
    else:
        either = any_of(
            (all_of((condition, then)), all_of((invert(condition), otherwise)))
        )
    is_long = isinstance(either, Expr) and either.weight > _LONGEST_CONDITION
    return not is_long and either
