"""The methods of a class that run steps. One calls another where that changes nothing."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from fcgen.compiler.catalog.tensors import TensorType
from fcgen.compiler.emit.units import File, Unit
from fcgen.compiler.read.spec import Entry
from fcgen.compiler.resolve.definitions import StepDef
from fcgen.compiler.resolve.plan import MethodPlan, Ref, Step


def method_units(file: File, unit: Unit) -> dict[str, Unit]:
    """What each method runs: first the spec's, and then `forward`."""
    methods = unit.owner.plan.methods
    if unit.role != "named" or not methods:
        return {"forward": unit}
    # A method rounds a precise result that it returns, where its caller would not.
    callable_ = [each for each in methods if file.casts.wide.isdisjoint(each.outputs)]
    callable_.sort(key=lambda each: -len(each.steps))
    units = {}
    for method in methods:
        own = Unit(
            "named",
            unit.owner,
            {ref: file.types[ref] for ref in method.inputs},
            tuple(file.defined[step] for step in method.steps),
            method.outputs,
            checks_batch=unit.checks_batch,
        )
        smaller = (each for each in callable_ if len(each.steps) < len(method.steps))
        units[method.name.value] = _with_calls(own, smaller, file.types)
    return units | {"forward": _with_calls(unit, callable_, file.types)}


def _with_calls(
    unit: Unit, methods: Iterable[MethodPlan], types: Mapping[Ref, TensorType]
) -> Unit:
    for method in methods:
        start = _place_of(method, unit)
        if start is not None:
            end = start + len(method.steps)
            call = _call(method, unit.steps[end - 1], types)
            unit = unit._replace(steps=(*unit.steps[:start], call, *unit.steps[end:]))
    return unit


def _place_of(method: MethodPlan, unit: Unit) -> int | None:
    """Where its steps stand in a row, if the rest reads only what the method returns.

    Steps never change their order, so that a seed draws what the spec says.
    """
    steps = [each.step for each in unit.steps]
    if method.steps[0] not in steps:
        return None
    start = steps.index(method.steps[0])
    end = start + len(method.steps)
    if steps[start:end] != method.steps:
        return None
    hidden = {ref for step in method.steps for ref in (*step.gives, *step.collects)}
    hidden.difference_update(method.outputs)
    read = (*unit.outputs, *(ref for step in steps[end:] for ref in step.depends_on))
    return start if hidden.isdisjoint(read) else None


def _call(
    method: MethodPlan, last: StepDef, types: Mapping[Ref, TensorType]
) -> StepDef:
    """A step that calls the method, as it would a block of that name."""
    entry = Entry("method", method.name.span, name=last.step.entry.name)
    step = Step(
        entry,
        "block",
        method.name.value,
        reads=method.inputs,
        gives=method.outputs,
        is_referred_to=True,
    )
    return replace(
        last,
        step=step,
        made=None,
        inputs=tuple(types[ref] for ref in method.inputs),
        outputs=tuple(types[ref] for ref in method.outputs),
        when=True,
        second_call=None,
    )
