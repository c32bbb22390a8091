"""A formula that reads an earlier layer's parameter, as in `linear(x, encoder.weight.T)`."""

import re
from collections.abc import Callable, Iterator, Sequence

from fcgen.compiler.catalog.tensors import TensorType
from fcgen.compiler.diagnostics import Problem, Span
from fcgen.compiler.resolve.definitions import CallDef, LayerDef, StepDef
from fcgen.compiler.resolve.namespace import Namespace
from fcgen.compiler.resolve.network import Node, Result
from fcgen.compiler.resolve.plan import ParameterPath, Ref, Step
from fcgen.compiler.symbolic import Value
from fcgen.compiler.symbolic.evaluation import substitute
from fcgen.compiler.symbolic.nodes import Attribute, Name
from fcgen.text import suggest

_OF_TENSORS = frozenset(("T", "mT", "shape"))
_PARAMETER = re.compile("weight|bias")


def find_parameter(tree: Attribute, space: Namespace, span: Span) -> Ref | None:
    """The parameter that the dotted name stands for; None if it is anything else."""
    first, *parts = _dotted(tree)
    if not (parts and space.find(first)) or _OF_TENSORS.intersection(parts):
        return None
    step, bodies = space.layer(first, span)
    if len(step.gives) > 1 and parts in ([each.name] for each in step.gives):
        return None
    path = _path([step], parts, span)
    if path is None:
        return None
    name = "_".join([first, *parts])
    ref = step.parameters.setdefault(".".join(parts), Ref(name, "tensor", path))
    for body in bodies:
        body.outer_results[ref] = None
    return ref


def _dotted(tree: Value) -> list[str]:
    """The parts of `a.b.c`. Anything else at its start counts as an empty name."""
    if isinstance(tree, Attribute):
        return [*_dotted(tree.of), tree.id]
    return [tree.id if isinstance(tree, Name) else ""]


def _path(steps: list[Step], parts: list[str], span: Span) -> ParameterPath | None:
    step, block = steps[-1], steps[-1].block
    if block and parts[1:]:
        inner = next((each for each in block.steps if each.name == parts[0]), None)
        if inner is not None:
            return _path([*steps, inner], parts[1:], span)
    name = ".".join(parts)
    if block and name in (each.key for each in block.tensors):
        block.read_by_callers.add(name)
    elif step.form == "broken" or not _PARAMETER.search(parts[-1]):
        return None
    elif step.form != "layer":
        message = f"{step.name} has no parameter {name} that a formula can read"
        raise Problem("unknown-name", message, _how_to_reach(step), span)
    for each in steps:
        if each.entry.when:
            message = f"cannot read {name}: its `when` may leave {each.name} out"
            raise Problem("bad-when", message, f"remove `when` from {each.name}", span)
    return ParameterPath(tuple(steps), name, span)


def _how_to_reach(step: Step) -> str:
    if step.reuses:
        return f"read it from {step.reuses.name}, which holds it"
    if step.block:
        return f"name one of its tensors, or a layer in it: {step.name}.linear1.weight"
    return "name a plain layer, outside any group or repeat"


def parameter_results(step: Step, node: Node) -> Iterator[tuple[Ref, Result]]:
    """What formulas read of the node. The walk with symbols reports any that it lacks."""
    for ref in step.parameters.values():
        assert ref.path is not None
        holder = ".".join([node.path, *(each.key for each in ref.path.steps[1:])])
        key = f"{holder}.{ref.path.name}"
        parametrized = f"{holder}.parametrizations.{ref.path.name}."
        stored = tuple(
            entry
            for each in node.walk()
            for entry in each.stored
            if entry.key == key or entry.key.startswith(parametrized)
        )
        if stored:
            # Of a parametrization's entries, the last parameter has the weight's shape.
            whole = [each for each in stored if not each.buffer or each.key == key][-1]
            type_ = TensorType(whole.shape, whole.dtype)
            yield ref, Result(key, type_, "tensor", stored=stored)


def parameter_types(
    defined: StepDef, report: Callable[[Problem, Span], None]
) -> Iterator[tuple[Ref, TensorType]]:
    """What formulas read of the step, in the sizes of the class that holds it."""
    for ref in defined.step.parameters.values():
        assert ref.path is not None
        try:
            if type_ := _type_in(defined, ref.path.steps[1:], ref.path):
                yield ref, type_
        except Problem as problem:
            report(problem, ref.path.span)


def _type_in(
    defined: StepDef, inside: Sequence[Step], path: ParameterPath
) -> TensorType | None:
    """None after a mistake inside a block."""
    made = defined.made
    if isinstance(made, LayerDef):
        return _type_in_layer(made, defined.step.name, path)
    assert isinstance(made, CallDef)
    if inside:
        inner = (each for each in made.block.steps if each.step is inside[0])
        types = [_type_in(each, inside[1:], path) for each in inner]
    else:
        types = [each.type for each in made.block.tensors if each.name == path.name]
    if not types or types[0] is None:
        return None
    return TensorType(substitute(types[0].shape, made.substitutions), types[0].dtype)


def _type_in_layer(layer: LayerDef, name: str, path: ParameterPath) -> TensorType:
    weights = {each.name: each for each in layer.weights if not each.buffer}
    if path.name not in weights:
        help = suggest(path.name, weights, "parameters") if weights else "it has none"
        message = f"{name} has no parameter {path.name}"
        raise Problem("unknown-name", message, help)
    if weights[path.name].present is not True:
        message = f"{name} has its {path.name} only for some values of the params"
        help = "give the option that decides this a fixed value"
        raise Problem("unknown-name", message, help)
    return TensorType(weights[path.name].shape)
