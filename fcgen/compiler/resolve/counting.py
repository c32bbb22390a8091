"""Counting layers before any shape is known, so that too many are refused at once."""

from fcgen.compiler import limits
from fcgen.compiler.diagnostics import Problem
from fcgen.compiler.resolve.block_uses import block_arguments
from fcgen.compiler.resolve.loops import TooManyLayers, known_loop_of
from fcgen.compiler.resolve.plan import Plan, Step
from fcgen.compiler.resolve.scope import Scope
from fcgen.compiler.resolve.signature import defaults, written_sizes
from fcgen.compiler.symbolic.evaluation import bind_targets


def check_layer_count(model: Plan, scope: Scope) -> None:
    """A repeat whose length needs a shape counts as empty; the walk itself counts it."""
    if model.size > limits.LAYERS:
        raise TooManyLayers(model.source.name.span)
    _count(model.steps, scope)


def _count(steps: list[Step], scope: Scope) -> int:
    total = len(steps)
    for step in steps:
        if step.size > 1 and step.form != "broken":
            total += _count_inside(step, scope)
            if total > limits.LAYERS:
                raise TooManyLayers(step.entry.span)
    return total


def _count_inside(step: Step, scope: Scope) -> int:
    try:
        if scope.condition(step.entry.when, "when", True) is not True:
            return 0
        if step.reuses is not None:
            return _count_inside(step.reuses, scope)
        if step.block is not None:
            source = step.block.source
            inferred = [size for each in source.inputs for size in written_sizes(each)]
            names = {k: v for k, v in defaults(source).items() if k not in inferred}
            given = block_arguments(step, scope, [])
            return (
                0 if given is None else _count(step.block.steps, Scope(names | given))
            )
        assert step.body is not None
        body = step.body.steps
        if step.form in ("group", "choice"):
            return _count(body, scope)
        targets, items = known_loop_of(step, scope)
        if targets == "_" or all(each.size == 1 for each in body):
            return len(items) * _count(body, scope) if items else 0
        total = 0
        for item in items:
            total += _count(body, scope.with_names(bind_targets(targets, item)))
            if total > limits.LAYERS:
                break
        return total
    except Problem:
        return 0
