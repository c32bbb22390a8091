"""Where each guard is checked: by the first constructor that knows its sizes.

A guard that earlier ones imply is dropped, and those that only ask a param to be at
least 1 become one check at the top.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

from fcgen.compiler.catalog.site import Site
from fcgen.compiler.diagnostics import Problem
from fcgen.compiler.resolve.definitions import (
    CallDef,
    Definition,
    GroupDef,
    Guard,
    LayerDef,
    RepeatDef,
    StepDef,
    all_steps,
)
from fcgen.compiler.resolve.dependencies import is_size, known_in_loop
from fcgen.compiler.resolve.guards import bounds
from fcgen.compiler.resolve.guards.divisions import (
    division_guard,
    division_in,
    divisions_of,
)
from fcgen.compiler.resolve.guards.facts import Facts
from fcgen.compiler.resolve.guards.lifting import (
    Lifted,
    out_of_block,
    out_of_loop,
    out_of_when,
)
from fcgen.compiler.resolve.plan import Step
from fcgen.compiler.symbolic import Condition, Expr, Value, is_free
from fcgen.compiler.symbolic.algebra import truth
from fcgen.compiler.symbolic.evaluation import assuming, substitute
from fcgen.compiler.symbolic.nodes import (
    Comparison,
    Logical,
    Symbol,
    symbols_in,
)
from fcgen.compiler.symbolic.polynomials import difference, from_terms, terms_of


def guards_of(site: Site) -> tuple[Guard, ...]:
    """The conditions of a shape rule that PyTorch would not check."""
    if not (site.requirements or site.assumptions):
        return ()
    divisions = divisions_of(site)
    required = (
        Guard(part, each.silent)
        for each in site.requirements
        if each.silent
        for part in _parts(each.condition)
        if division_in(part) not in divisions
    )
    assumed = (Guard(*each, is_assumed=True) for each in site.assumptions)
    return (*map(division_guard, divisions), *required, *assumed)


def _parts(condition: Expr) -> list[Expr]:
    """Each side of an `and` alone, and an equality without the terms that cancel."""
    match condition:
        case Logical("and", Expr() as first, Expr() as second):
            return _parts(first) + _parts(second)
        case Comparison("==") if (gap := difference(condition)) is not None:
            terms = terms_of(gap)
            left = from_terms({key: n for key, n in terms.items() if n > 0})
            right = from_terms({key: -n for key, n in terms.items() if n < 0})
            if not isinstance(left, Expr):
                left, right = right, left
            return [Comparison("==", left, right, bool)]
    return [condition]


def place_guards(definitions: Sequence[Definition]) -> None:
    """Each of `definitions` comes after those that it uses."""
    hoister = _Hoister()
    for definition in definitions:
        hoister.hoist(definition)
    for definition in definitions:
        for step in all_steps(definition.steps):
            step.checks_shapes = step.step in hoister.left_to_forward
    pruner = _Pruner()
    for definition, sizes in reversed(bounds.positive_params(definitions).items()):
        pruner.prune(definition, sizes)


class _Hoister:
    """Hands to its callers what a block cannot check, as it is not told its height."""

    def __init__(self) -> None:
        self.left_to_callers: dict[Definition, list[Lifted]] = {}
        self.left_to_forward: set[Step] = set()

    def hoist(self, definition: Definition) -> None:
        told = frozenset(each.symbol for each in definition.arguments)
        definition.guards = tuple(
            each for each in definition.guards if _is_told(each.condition, told)
        )
        unchecked = self._steps(definition.steps, told)
        self.left_to_callers[definition] = list(dict.fromkeys(unchecked))

    def _steps(
        self, steps: Iterable[StepDef], told: frozenset[Symbol] | None
    ) -> Iterator[Lifted]:
        """`told` is None in a second call of a layer, which constructs nothing."""
        for step in steps:
            if isinstance(step.made, LayerDef) and not step.guards:
                continue
            own = [Lifted(step, each, each.condition) for each in step.guards]
            if told is None:  # The first call has checked what no input decides.
                own = [each for each in own if _is_about_shapes(each.guard)]
            kept, unchecked = [], []
            for each in (*own, *self._inside(step, told)):
                condition = truth(assuming(step.when, each.condition))
                if is_free(condition):
                    if _is_about_shapes(each.guard):
                        self.left_to_forward.add(each.step.step)
                elif told is None or not _is_told(condition, told):
                    unchecked.append(each)
                elif condition is not True:
                    kept.append(_restated(each, step))
            step.guards = tuple(kept)
            yield from out_of_when(unchecked, step.when)

    def _inside(
        self, step: StepDef, told: frozenset[Symbol] | None
    ) -> Iterable[Lifted]:
        match made := step.made:
            case GroupDef():
                return self._steps(made.steps, told)
            case RepeatDef():
                known = None if told is None else known_in_loop(told, made.carried)
                return out_of_loop(self._steps(made.steps, known), made)
            case CallDef():
                return out_of_block(self.left_to_callers[made.block], made)
        return self._steps([step.second_call], None) if step.second_call else ()


def _is_told(condition: Condition, told: frozenset[Symbol]) -> bool:
    return all(each in told for each in symbols_in(condition) if is_size(each))


def _is_about_shapes(guard: Guard) -> bool:
    return guard.shown is None and not guard.is_assumed


def _restated(lifted: Lifted, step: StepDef) -> Guard:
    if lifted.step is step:
        return lifted.guard
    message = f"{lifted.step.step.name}: {lifted.guard.message}"
    return Guard(lifted.condition, message)


class _Pruner:
    """Goes from the model to its blocks, so that it knows every use of each."""

    def __init__(self) -> None:
        self.uses: dict[Definition, list[tuple[CallDef, Facts]]] = defaultdict(list)

    def prune(self, definition: Definition, positive: list[Value]) -> None:
        facts, uses = Facts(), self.uses[definition]
        for symbol in (each.symbol for each in definition.arguments):
            proofs = (at.proves_positive(use.substitutions[symbol]) for use, at in uses)
            if uses and all(proofs):
                facts.learn_positive([symbol])
        sizes = [each for each in positive if not facts.proves_positive(each)]
        facts.learn_positive(sizes)
        own = self._needed(definition.guards, facts, definition)
        self._steps(definition.steps, facts, definition)
        always = [g for s in definition.steps if s.when is True for g in s.guards]
        # For one that has `if width < 2`, that says it all.
        sizes = [e for e in sizes if not bounds.keep_positive((*own, *always), e)]
        definition.guards = (*bounds.all_positive(sizes), *own)

    def _steps(self, steps: Iterable[StepDef], outer: Facts, owner: Definition) -> None:
        for step in steps:
            outer.learn_positive(size for each in step.inputs for size in each.shape)
            facts, made = outer, step.made
            if step.when is not True:
                facts = outer.branch()
                facts.learn(step.when)
            # A group's guards are about its result, so they come after its layers.
            if isinstance(made, GroupDef):
                self._steps(made.steps, facts, owner)
            step.guards = self._needed(step.guards, facts, owner)
            if isinstance(made, RepeatDef):
                self._steps(made.steps, facts.in_loop(made.targets, made.items), owner)
            elif isinstance(made, CallDef):
                self.uses[made.block].append((made, facts.so_far()))

    def _needed(
        self, guards: Iterable[Guard], facts: Facts, owner: Definition
    ) -> tuple[Guard, ...]:
        needed = []
        for guard in guards:
            condition = guard.condition
            if not (facts.proves(condition) or self._callers_ensure(condition, owner)):
                needed.append(bounds.by_its_cause(guard))
            facts.learn(condition)
        return tuple(needed)

    def _callers_ensure(self, condition: Condition, block: Definition) -> bool:
        """Only for a bound: a block still compares shapes when it is used alone."""
        match condition:
            case Comparison(">=" | ">" | "<=" | "<") if uses := self.uses[block]:
                with suppress(Problem):
                    return all(
                        facts.proves(truth(substitute(condition, call.substitutions)))
                        for call, facts in uses
                    )
        return False
