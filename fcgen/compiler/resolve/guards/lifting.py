"""Restating a guard for the place outside its `when`, its loop or its block."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

from fcgen.compiler.diagnostics import Problem
from fcgen.compiler.resolve.definitions import CallDef, Guard, RepeatDef, StepDef
from fcgen.compiler.symbolic import Condition, any_of, choose, equal, invert
from fcgen.compiler.symbolic.algebra import truth
from fcgen.compiler.symbolic.evaluation import assuming, fold, substitute
from fcgen.compiler.symbolic.nodes import Role, Symbol, symbols_in


class Lifted(NamedTuple):
    step: StepDef  # where the guard arose
    guard: Guard
    condition: Condition  # the guard's, in the terms of where it has got to


def out_of_when(guards: Iterable[Lifted], when: Condition) -> Iterator[Lifted]:
    for each in guards:
        condition = any_of((invert(when), truth(assuming(when, each.condition))))
        if condition is not True:
            yield each._replace(condition=condition)


def out_of_block(guards: Iterable[Lifted], call: CallDef) -> Iterator[Lifted]:
    for each in guards:
        with suppress(Problem):  # What has no value makes the block itself raise.
            condition = truth(substitute(each.condition, call.substitutions))
            yield each._replace(condition=condition)


def out_of_loop(guards: Iterable[Lifted], repeat: RepeatDef) -> Iterator[Lifted]:
    for each in guards:
        with suppress(Problem):
            yield each._replace(condition=_in_every_pass(each.condition, repeat))


def _in_every_pass(condition: Condition, repeat: RepeatDef) -> Condition:
    variables = tuple(each.variable for each in repeat.carried)
    if symbols_in(condition).isdisjoint(symbols_in((repeat.targets, variables))):
        return any_of((invert(repeat.items), condition))
    misfits = Symbol("misfits", Role.LOOP, owner="fcgen")
    after = fold(
        (*variables, misfits),
        repeat.targets,
        (*(each.start for each in repeat.carried), 0),
        repeat.items,
        (*(each.step for each in repeat.carried), misfits + choose(condition, 0, 1)),
    )
    return equal(after[-1], 0)
