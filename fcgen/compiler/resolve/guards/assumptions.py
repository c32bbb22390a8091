"""Conditions that the author is taken to rely on, because the defaults meet them.

Lists that `zip` pairs up have one length, and a `view(-1, n)` gives one row a sample.
Where the defaults do otherwise, that is taken as meant, and nothing is checked.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import cast

from fcgen.compiler.diagnostics import FROM_SET, Findings, Problem, Suspicion
from fcgen.compiler.resolve.definitions import (
    CallDef,
    Definition,
    GroupDef,
    Guard,
    RepeatDef,
    StepDef,
)
from fcgen.compiler.resolve.guards.lifting import (
    Lifted,
    out_of_block,
    out_of_loop,
    out_of_when,
)
from fcgen.compiler.symbolic import BATCH, Condition, Size, Value, equal, minimum
from fcgen.compiler.symbolic.evaluation import evaluate, substitute
from fcgen.compiler.symbolic.functions import apply
from fcgen.compiler.symbolic.nodes import FunctionCall, symbols_in, walk
from fcgen.compiler.symbolic.types import is_list

_ONE_LENGTH = "the lists in zip must have one length"


def zip_guards(parsed: Value, names: Mapping[str, Value]) -> Iterator[Guard]:
    for part in walk(parsed):
        match part:
            case FunctionCall("zip", lists):
                try:
                    first, *others = _lengths(evaluate(each, names) for each in lists)
                except Problem:  # It stands in a branch that is never taken.
                    continue
                for other in others:
                    if (same := equal(first, other)) is not True:
                        yield Guard(same, _ONE_LENGTH, is_assumed=True)


def _lengths(lists: Iterable[Value]) -> list[Size]:
    """Lists made from the same param, as `sizes` and `sizes[1:]` are, count as one."""
    shortest: dict[object, Size] = {}
    for items in lists:
        symbols = symbols_in(items)
        source = frozenset(each for each in symbols if is_list(each.type))
        key = source or (items if type(items) is tuple else symbols)
        length = cast(Size, apply("len", items))
        shortest[key] = minimum(shortest.get(key, length), length)
    return list(shortest.values())


def check_assumptions(
    definitions: Sequence[Definition],
    accepted: Sequence[Mapping[str, Value]],
    given: Mapping[str, Value],
    findings: Findings,
) -> list[Suspicion]:
    """Drop the guards that an `accepted` set of params breaks; hold `given` to the rest."""
    in_classes: dict[Definition, list[Lifted]] = {}
    for each in definitions:
        in_classes[each] = list(dict.fromkeys(_assumed(each.steps, in_classes)))
    model = definitions[-1]
    keeps_rows = all(type_.shape[:1] == (BATCH,) for _, type_ in model.outputs)
    dropped, warnings = set(), []
    for step, guard, condition in in_classes[model]:
        is_zip = guard.message == _ONE_LENGTH
        # Its own condition also speaks for a layer that these params leave out.
        both = condition, guard.condition
        is_broken = any(_fails(c, model, values) for c in both for values in accepted)
        if is_broken or (keeps_rows and not is_zip):
            dropped.add((step, guard))
            step.guards = tuple(each for each in step.guards if each != guard)
        if is_broken and is_zip:
            message = (
                "the lists in zip differ in length, so the last items are left out"
            )
            help = "give them one length, or cut the longer with a slice"
            span = step.step.entry.span
            warnings.append(Suspicion("unequal-zip", message, help, span))
    for step, guard, condition in in_classes[model]:
        if (step, guard) not in dropped and _fails(condition, model, given):
            findings.add(
                step.step.entry.span,
                "bad-value",
                f"{guard.message}, as with the default params",
                "change the params that go with this one too",
                [FROM_SET],
            )
    return warnings


def _assumed(
    steps: Iterable[StepDef], in_classes: Mapping[Definition, list[Lifted]]
) -> Iterator[Lifted]:
    for step in steps:
        found = [Lifted(step, g, g.condition) for g in step.guards if g.is_assumed]
        match made := step.made:
            case GroupDef():
                found += _assumed(made.steps, in_classes)
            case RepeatDef():
                found += out_of_loop(_assumed(made.steps, in_classes), made)
            case CallDef():
                found += out_of_block(in_classes[made.block], made)
        yield from out_of_when(found, step.when)


def _fails(
    condition: Condition, model: Definition, values: Mapping[str, Value]
) -> bool:
    known = {each.symbol: values[each.name] for each in model.arguments}
    try:
        return substitute(condition, known) is False
    except Problem:  # As for sizes[-1] of an empty list, in a layer that is left out.
        return False
