"""`outputs`: what a class returns, and what its callers call each result."""

from collections.abc import Container

from fcgen.compiler.diagnostics import Findings, Problem
from fcgen.compiler.read.spec import Block, Given
from fcgen.compiler.resolve import names
from fcgen.compiler.resolve.namespace import Namespace
from fcgen.compiler.resolve.plan import Ref


def plan_outputs(
    block: Block, space: Namespace, classes: Container[str], findings: Findings
) -> tuple[Ref, ...]:
    if block.output_names and "NamedTuple" in classes:
        message = "named outputs need typing's NamedTuple, but a class has that name"
        findings.add(
            block.output_names[0].span, "name-clash", message, "rename the class"
        )
    for name in block.output_names:
        with findings.catching(name.span):
            names.check_field(name)
    return tuple(_output(each, space, findings) for each in block.outputs) or space.prev


def _output(given: Given, space: Namespace, findings: Findings) -> Ref:
    try:
        ref = space.result(*given)
    except Problem as problem:
        findings.add_problem(problem, given.span)
        return Ref(given.value, "step")
    if ref.is_optional:
        message = f"{ref.name} may be None, so it cannot be an output"
        findings.add(given.span, "may-be-none", message, "remove it from outputs")
    return ref
