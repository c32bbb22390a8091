"""Which results stay in float32 at least, from step to step and from class to class.

A precise result stays so while a later step computes with it. It is rounded to the
model's dtype before it meets weights, is collected or leaves the model: by the formula
that makes it if nothing else needs it, or else by the step that reads it.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import NamedTuple

from fcgen.compiler.analysis.casts import Cast, Precision, moves_values, with_casts
from fcgen.compiler.catalog.functions.operands import Application, Tensor
from fcgen.compiler.resolve.definitions import (
    CallDef,
    FormulaDef,
    LayerDef,
    RepeatDef,
    StepDef,
    all_steps,
)
from fcgen.compiler.resolve.network import Network
from fcgen.compiler.resolve.plan import Ref, Step
from fcgen.compiler.symbolic import Value
from fcgen.compiler.symbolic.algebra import truth

# Stands for a layer's weights, or the caller: whatever goes there has the model's dtype.
_MODEL_DTYPE = Ref("model dtype", "tensor")
# Rounding before these loses no more than rounding after them.
_JOINS = ("+", "$add", "cat", "stack")


class Casts(NamedTuple):
    formulas: dict[Step, Value]  # each one's code, which may name `PRECISE_DTYPE`
    wide: set[Ref]  # the results that may be more precise than the model
    # By a step, or by a `return`. A formula rounds only what it passes on when skipped.
    rounded_reads: set[tuple[Step | None, Ref]]

    def rounds_when_skipped(self, step: Step) -> bool:
        """Whether it is a formula that an nn.Identity cannot stand in for."""
        is_formula = step in self.formulas
        return is_formula and (step, step.reads[step.passes_on]) in self.rounded_reads


class _Edge(NamedTuple):
    """`target` has the dtype of `source`, unless that is rounded on the way."""

    source: Ref
    target: Ref
    can_round: bool = False  # there is a line of code to hold the cast
    reader: Step | None = None  # whose line it is; None for a `return`


def plan_casts(network: Network) -> Casts:
    steps = [s for each in network.definitions for s in all_steps(each.steps)]
    if not any(isinstance(s.made, FormulaDef) or _makes_float32(s) for s in steps):
        return Casts({}, set(), set())
    plan = network.definition.plan
    edges = list(_edges(steps))
    edges += [_Edge(ref, _MODEL_DTYPE, not plan.by_position) for ref in plan.outputs]
    edges += [
        _Edge(r, _MODEL_DTYPE, True) for each in plan.methods for r in each.outputs
    ]
    # None cannot be rounded, so a caller rounds what it passes for an optional input.
    inputs = (ref for each in network.definitions for ref in each.inputs)
    edges += [_Edge(ref, _MODEL_DTYPE) for ref in inputs if ref.is_optional]
    fixed = [(each.target, each.source) for each in edges if not each.can_round]
    narrow = _reached([_MODEL_DTYPE], fixed, lambda ref: True)
    needed = _needed(steps, edges, narrow)
    rounded = _rounded_reads(edges, narrow, needed)
    kept = [e for e in edges if not (e.can_round and (e.reader, e.source) in rounded)]
    codes, wide = _spread(steps, kept, needed)
    return Casts(codes, wide, {(step, ref) for step, ref in rounded if ref in wide})


def _edges(steps: list[StepDef]) -> Iterator[_Edge]:
    defined = {each.step: each for each in steps}
    looped = {s.body.steps[0] for s in defined if s.body and s.body.is_one_block}
    for each in steps:
        step = each.step
        called = defined[step.reuses] if step.reuses else each
        reads, gives, made = step.reads, step.gives, called.made
        # An nn.Sequential has no lines between its modules, but a formula has its own.
        has_line = isinstance(made, FormulaDef) or not (
            each.by_position or step in looped
        )
        read = partial(_Edge, can_round=has_line, reader=step)
        if each.when is not True or called.when is not True or step.needs:
            yield read(reads[step.passes_on], gives[0])
        if isinstance(made, CallDef):
            plan = made.block.plan
            yield from map(read, reads, plan.inputs)
            yield from map(partial(_Edge, can_round=True), plan.outputs, gives)
        elif body := called.step.body:
            if body.is_parallel:  # Each pass rounds for itself.
                yield _Edge(reads[0], body.input)
            else:
                yield from map(read, reads, body.inputs)
            yield from map(_Edge, body.outputs, gives)
            yield from (_Edge(ref, _MODEL_DTYPE) for ref in body.kept)
            if isinstance(made, RepeatDef) and not body.is_parallel:
                yield from map(_Edge, body.outputs, body.inputs)
            if _may_have_no_pass(called) or called.step.entry.kind == "residual":
                yield from map(read, reads, gives)
        elif not isinstance(made, FormulaDef):
            target = gives[0] if _is_weightless(called) else _MODEL_DTYPE
            yield from (read(ref, target) for ref in reads)
            state = (
                ref for key, ref in called.step.named_reads.items() if "state" in key
            )
            yield from (read(ref, _MODEL_DTYPE) for ref in state)


def _may_have_no_pass(step: StepDef) -> bool:
    """Such a repeat gives the very tensor that it reads."""
    if not isinstance(step.made, RepeatDef) or step.step.is_parallel:
        return False
    return truth(step.made.items) is not True


def _is_weightless(step: StepDef) -> bool:
    return isinstance(step.made, LayerDef) and not step.made.weights


def _makes_float32(step: StepDef) -> bool:
    """As a sigmoid does of integers, whatever the model's dtype."""
    is_weightless = _is_weightless(step)
    return is_weightless and step.outputs[0].is_float and not step.inputs[0].is_float


def _rounded_reads(
    edges: list[_Edge], narrow: set[Ref], needed: set[Ref]
) -> set[tuple[Step | None, Ref]]:
    """A read is rounded if it must be, or if nothing after the step needs more."""
    targets = defaultdict[tuple[Step | None, Ref], set[Ref]](set)
    for source, target, can_round, reader in edges:
        if can_round:
            targets[reader, source].add(target)
    return {
        read
        for read, fed in targets.items()
        if not fed.isdisjoint(narrow) or fed.isdisjoint(needed)
    }


def _needed(steps: list[StepDef], edges: list[_Edge], narrow: set[Ref]) -> set[Ref]:
    """The results that are worth keeping precise, and that may be."""
    computed_with: list[Ref] = []
    backwards = [(each.target, each.source) for each in edges]
    for each in steps:
        step, made = each.step, each.made
        if isinstance(made, FormulaDef) and _only_joins(made.made_by):
            backwards += [(step.gives[0], read) for read in step.reads]
        elif isinstance(made, FormulaDef) or (
            _is_weightless(each) and step.kind and step.kind.nonlinear
        ):
            computed_with += step.reads
    return _reached(computed_with, backwards, lambda ref: ref not in narrow)


def _only_joins(made_by: Application | int) -> bool:
    if isinstance(made_by, int):
        return True
    is_plain = made_by.function in _JOINS or moves_values(made_by)
    # `.long()` is a view, too, of a tensor that has that dtype already.
    converts = made_by.function in ("long", "int", "bool", "type_as")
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
    steps: list[StepDef], edges: list[_Edge], needed: set[Ref]
) -> tuple[dict[Step, Value], set[Ref]]:
    """Each formula's code, and the wide results.

    A formula is visited again whenever one of its inputs turns out more precise.
    """
    formulas = {s.step: s for s in steps if isinstance(s.made, FormulaDef)}
    precisions = defaultdict[Ref, Precision](lambda: Precision.MODEL)
    targets = defaultdict[Ref, list[Ref]](list)
    readers = defaultdict[Ref, list[Step]](list)
    for edge in edges:
        targets[edge.source].append(edge.target)
    for step in formulas:
        for read in step.reads:
            readers[read].append(step)
    waiting = dict.fromkeys(reversed(formulas))

    def raise_to(precision: Precision, first: Ref) -> None:
        gaining = [first]
        while gaining:
            if precisions[ref := gaining.pop()] < precision:
                precisions[ref] = precision
                gaining += targets[ref]
                waiting.update(dict.fromkeys(readers[ref]))

    for each in filter(_makes_float32, steps):
        raise_to(Precision.EITHER, each.step.gives[0])
    codes: dict[Step, Value] = {}
    while waiting:
        step, _ = waiting.popitem()
        result = _result(formulas[step], [precisions[read] for read in step.operands])
        if step.gives[0] not in needed:
            result = result.rounded()
        codes[step] = result.code
        # Another caller, or a `when`, may put the model's dtype in the same place.
        raise_to(min(result.precision, Precision.EITHER), step.gives[0])
    return codes, {ref for ref, each in precisions.items() if each is Precision.EITHER}


def _result(formula: StepDef, inputs: list[Precision]) -> Cast:
    made = formula.made
    assert isinstance(made, FormulaDef)
    return with_casts(
        Tensor(formula.outputs[0], made.code, made_by=made.made_by), inputs
    )
