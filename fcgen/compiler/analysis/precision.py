"""Which results stay in float32 at least, from step to step and from class to class.

A precise result stays so while a later step computes with it. It is rounded to the
model's dtype before it meets weights or leaves the model: by the formula that makes it
if nothing else needs it, or else by the step that reads it.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from fcgen.compiler.analysis.casts import Cast, Precision, moves_values, with_casts
from fcgen.compiler.catalog.functions.operands import Application, Tensor
from fcgen.compiler.resolve.definitions import (
    CallDef,
    FormulaDef,
    GroupDef,
    LayerDef,
    RepeatDef,
    StepDef,
    all_steps,
)
from fcgen.compiler.resolve.network import Network
from fcgen.compiler.resolve.plan import Ref, Step
from fcgen.compiler.symbolic import Value

# Stands for a layer's weights, or the caller: whatever goes there has the model's dtype.
_MODEL_DTYPE = Ref("model dtype", "tensor")
# Rounding before these loses no more than rounding after them.
_JOINS = ("+", "$add", "cat", "stack")


class Casts(NamedTuple):
    formulas: dict[Step, Value]  # each one's code, which may name `PRECISE_DTYPE`
    wide: set[Ref]  # the results that may be more precise than the model
    rounded_reads: set[tuple[Step | None, Ref]]  # for a step, or as the model's output


class _Edge(NamedTuple):
    """`target` has the dtype of `source`, unless `reader` rounds it on the way."""

    source: Ref
    target: Ref
    reader: Step | None = None  # None where there is no line of code for a cast


def plan_casts(network: Network) -> Casts:
    steps = [s for each in network.definitions for s in all_steps(each.steps)]
    formulas = [each for each in steps if isinstance(each.made, FormulaDef)]
    edges = list(_edges(steps))
    if network.definition.plan.by_position:
        edges += [_Edge(ref, _MODEL_DTYPE) for ref in network.definition.plan.outputs]
    uncastable = [(e.target, e.source) for e in edges if e.reader is None]
    narrow = _reached([_MODEL_DTYPE], uncastable, lambda ref: True)
    needed = _needed(steps, edges, narrow)

    # A step rounds what it reads if it must, or if nothing behind it needs more.
    targets = defaultdict[tuple[Step, Ref], set[Ref]](set)
    for source, target, reader in edges:
        if reader is not None:
            targets[reader, source].add(target)
    rounded = {
        (reader, source)
        for (reader, source), fed in targets.items()
        if not fed.isdisjoint(narrow)
        or (fed.isdisjoint(needed) and reader.form != "formula")
    }
    kept = [each for each in edges if (each.reader, each.source) not in rounded]
    codes, wide = _spread(formulas, kept, needed, rounded)
    returned = [(None, ref) for ref in network.definition.plan.outputs]
    reads = {(reader, ref) for reader, ref in (*rounded, *returned) if ref in wide}
    return Casts(codes, wide, reads)


def _edges(steps: list[StepDef]) -> Iterator[_Edge]:
    defined = {each.step: each for each in steps}
    looped = {s.body.steps[0] for s in defined if s.body and s.body.is_one_block}
    for each in steps:
        step = each.step
        called = defined[step.reuses] if step.reuses else each
        reader = None if each.by_position or step in looped else step
        reads, gives, made = step.reads, step.gives, called.made
        if each.when is not True or called.when is not True:
            yield _Edge(reads[step.passes_on], gives[0], reader)
        if isinstance(made, CallDef):
            plan = made.block.plan
            for read, input in zip(reads, plan.inputs, strict=True):
                yield _Edge(read, input, reader)
            yield from map(_Edge, plan.outputs, gives)
        elif body := called.step.body:
            yield _Edge(reads[0], body.input, reader)
            yield _Edge(body.output, gives[0])
            if isinstance(made, RepeatDef):
                yield _Edge(body.output, body.input)
            if not (
                isinstance(made, GroupDef) and called.step.entry.kind != "residual"
            ):
                yield _Edge(reads[0], gives[0], reader)
        elif not isinstance(made, FormulaDef):
            keeps_dtype = isinstance(made, LayerDef) and not made.weights
            for read in reads:
                yield _Edge(read, gives[0] if keeps_dtype else _MODEL_DTYPE, reader)


def _needed(steps: list[StepDef], edges: list[_Edge], narrow: set[Ref]) -> set[Ref]:
    """The results that are worth keeping precise, and that may be."""
    computed_with: list[Ref] = []
    backwards = [(each.target, each.source) for each in edges]
    for each in steps:
        step, made = each.step, each.made
        if isinstance(made, FormulaDef) and _only_joins(made.made_by):
            backwards += [(step.gives[0], read) for read in step.reads]
        elif isinstance(made, FormulaDef) or (
            isinstance(made, LayerDef) and made.kind.nonlinear and not made.weights
        ):
            computed_with += step.reads
    return _reached(computed_with, backwards, lambda ref: ref not in narrow)


def _only_joins(made_by: Application | int) -> bool:
    if isinstance(made_by, int):
        return True
    is_plain = made_by.function in _JOINS or moves_values(made_by)
    # `.long()` is a view, too, of a tensor that has that dtype already.
    converts = made_by.function in ("long", "int", "bool")
    return (
        is_plain
        and not converts
        and all(_only_joins(each.made_by) for each in made_by.tensors)
    )


def _reached(
    starts: Iterable[Ref], links: list[tuple[Ref, Ref]], allows: Callable[[Ref], bool]
) -> set[Ref]:
    following = defaultdict[Ref, list[Ref]](list)
    for here, there in links:
        following[here].append(there)
    reached, waiting = set[Ref](), list(starts)
    while waiting:
        if (ref := waiting.pop()) not in reached and allows(ref):
            reached.add(ref)
            waiting += following[ref]
    return reached


def _spread(
    formulas: list[StepDef],
    edges: list[_Edge],
    needed: set[Ref],
    rounded: set[tuple[Step, Ref]],
) -> tuple[dict[Step, Value], set[Ref]]:
    """Each formula's code, and the wide results.

    A formula is visited again whenever one of its inputs turns out more precise.
    """
    precisions = defaultdict[Ref, Precision](lambda: Precision.MODEL)
    targets = defaultdict[Ref, list[Ref]](list)
    readers = defaultdict[Ref, list[StepDef]](list)
    for source, target, _ in edges:
        targets[source].append(target)
    for each in formulas:
        for read in each.step.reads:
            readers[read].append(each)

    def result_of(formula: StepDef) -> Cast:
        step, made = formula.step, formula.made
        assert isinstance(made, FormulaDef)
        inputs = [
            Precision.MODEL if (step, read) in rounded else precisions[read]
            for read in step.reads
        ]
        tensor = Tensor(formula.outputs[0], made.code, made_by=made.made_by)
        result = with_casts(tensor, inputs)
        return result if step.gives[0] in needed else result.rounded()

    codes: dict[Step, Value] = {}
    waiting = dict.fromkeys(reversed(formulas))
    while waiting:
        formula, _ = waiting.popitem()
        result = result_of(formula)
        codes[formula.step] = result.code
        # Another caller, or a `when`, may put the model's dtype in the same place.
        precision = min(result.precision, Precision.EITHER)
        gaining = [formula.step.gives[0]]
        while gaining:
            if precisions[ref := gaining.pop()] < precision:
                precisions[ref] = precision
                gaining += targets[ref]
                waiting |= dict.fromkeys(readers[ref])
    wide = {ref for ref, each in precisions.items() if each is Precision.EITHER}
    return codes, wide
