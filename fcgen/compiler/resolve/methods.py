"""`methods`: the steps that lie between a method's `from` and its `to`."""

from collections.abc import Collection, Iterable

from fcgen.compiler.diagnostics import Problem
from fcgen.compiler.read.spec import Given, Method
from fcgen.compiler.resolve import names
from fcgen.compiler.resolve.namespace import Namespace, not_a_chain
from fcgen.compiler.resolve.plan import MethodPlan, Plan, Ref, Step


def plan_method(method: Method, plan: Plan, space: Namespace) -> MethodPlan:
    name = method.name
    if space.by_position:
        raise not_a_chain("a method", name.span)
    names.check_member(name, "method", plan, {plan.name: "a class"})
    inputs, outputs = _results(method.sources, space), _results(method.targets, space)
    needed, chosen = _steps_between(plan.steps, inputs, outputs)
    given = {ref for step in chosen for ref in step.gives}
    for ref, written in zip(outputs, method.targets, strict=True):
        if ref in inputs or ref.origin != "step":
            message = f"no layer of {name.value} computes {written.value}"
            help = "name the result of a layer that comes after its `from`"
            raise Problem("bad-method", message, help, written.span)
    for step in chosen:
        for ref in step.collects:
            if ref in needed and any(each in inputs for each in step.gives):
                raise Problem(
                    "bad-method",
                    f"{name.value} also needs the list {step.name}.{ref.name}, which "
                    "cannot be an argument",
                    f"start before {step.name}; or join the list in an expr, and add "
                    "that to `from`",
                    method.sources[0].span,
                )
    for ref in needed:
        if ref.origin == "input" and ref not in inputs:
            raise Problem(
                "bad-method",
                f"{name.value} also needs {_entry_point(ref, chosen, inputs)}",
                "add that to its `from`",
                method.sources[0].span,
            )
    for ref, written in zip(inputs, method.sources, strict=True):
        if ref in given:
            message = f"{name.value} runs the layer that gives {written.value}"
            help = "list all of that layer's results in `from`, or none"
            raise Problem("bad-method", message, help, written.span)
        if ref not in needed or ref.origin == "tensor":
            message = f"{name.value} has no use for an argument {written.value}"
            raise Problem("bad-method", message, "remove it from `from`", written.span)
    return MethodPlan(name, method.doc, inputs, outputs, chosen)


def _results(written: Iterable[Given], space: Namespace) -> tuple[Ref, ...]:
    found: dict[str, Ref] = {}
    for each in written:
        if space.collected(each.value):
            message = f"{each.value} is a list, and a method takes and gives tensors"
            help = f"join it in a named expr first, such as cat({each.value}, dim=1)"
            raise Problem("bad-method", message, help, each.span)
        ref = space.result(*each)
        if ref.name in found:
            message = f"this method has two results called {ref.name}"
            help = "list each once; an expr can give one another name"
            raise Problem("duplicate-name", message, help, each.span)
        found[ref.name] = ref
    return tuple(found.values())


def _steps_between(
    steps: list[Step], inputs: Collection[Ref], outputs: Iterable[Ref]
) -> tuple[dict[Ref, None], list[Step]]:
    """The results that the outputs need, and the steps that compute them, in order."""
    needed, chosen = dict.fromkeys(outputs), []
    for step in reversed(steps):
        results = *step.gives, *step.collects
        if any(ref in needed and ref not in inputs for ref in results):
            chosen.append(step)
            needed.update(dict.fromkeys(step.depends_on))
    return needed, chosen[::-1]


def _entry_point(input: Ref, steps: list[Step], arguments: Collection[Ref]) -> str:
    """Where a missing input first meets what comes from the arguments."""
    from_input, from_arguments = {input}, set(arguments)
    for step in steps:
        read = [ref for ref in step.depends_on if ref in from_input]
        if not from_arguments.isdisjoint(step.depends_on):
            if read:
                return f"{read[0].name}, which {step.name} reads"
            from_arguments.update(step.gives, step.collects)
        elif read:
            from_input.update(step.gives, step.collects)
    return f"the input {input.name}"
