"""A formula may name a size of the input, which its method then reads from a shape."""

from collections.abc import Collection, Iterable, Iterator, Mapping

from fcgen.compiler.catalog.tensors import TensorType
from fcgen.compiler.diagnostics import Problem
from fcgen.compiler.resolve.definitions import (
    Definition,
    FormulaDef,
    StepDef,
    all_steps,
)
from fcgen.compiler.resolve.dependencies import find_size, is_size
from fcgen.compiler.resolve.plan import Ref
from fcgen.compiler.symbolic.nodes import Symbol, symbols_in


def unreadable_sizes(
    definition: Definition, types: Mapping[Ref, TensorType]
) -> Iterator[Problem]:
    """The formulas that name a size which no argument of a method is sure to show."""
    plan, defined = definition.plan, {each.step: each for each in definition.steps}
    shapes = tuple(each.shape for each in definition.inputs.values())
    sizes = set(filter(is_size, symbols_in(shapes)))
    sizes -= {each.symbol for each in definition.arguments}
    methods = [("forward", plan.inputs, plan.steps)]
    methods += [(each.name.value, each.inputs, each.steps) for each in plan.methods]
    for name, inputs, steps in methods:
        given = [types[ref] for ref in inputs if ref in types and not ref.is_optional]
        hidden = {size for size in sizes if find_size(size, given) is None}
        run = [step.reuses or step for step in steps]
        yield from _naming(hidden, name, (defined[s] for s in run if s in defined))


def _naming(
    sizes: Collection[Symbol], method: str, steps: Iterable[StepDef]
) -> Iterator[Problem]:
    for each in all_steps(steps):
        if not isinstance(each.made, FormulaDef) or each.by_position:
            continue
        conditions = tuple(guard.condition for guard in each.made.assertions)
        named = symbols_in((each.made.code, conditions)).intersection(sizes)
        if named:
            yield Problem(
                "free-size",
                f"this names {min(size.id for size in named)}, but no argument that "
                f"{method} always gets has that size",
                "read the size from a tensor instead, as in prev.shape[1]",
                each.step.entry.span,
            )
