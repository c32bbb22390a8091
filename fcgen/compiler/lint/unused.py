"""What a spec declares or computes, and no output depends on.

This reads the classes, not their instances: what only a layer under a false `when`
reads is used all the same.
"""

from collections.abc import Iterable, Iterator

from fcgen.compiler.lint.finding import Code, Finding
from fcgen.compiler.lint.graph import Graph
from fcgen.compiler.resolve import dependencies
from fcgen.compiler.resolve.definitions import (
    Definition,
    FormulaDef,
    GroupDef,
    RepeatDef,
    StepDef,
    all_steps,
)
from fcgen.compiler.resolve.plan import Ref, Step
from fcgen.compiler.symbolic import Expr
from fcgen.compiler.symbolic.nodes import symbols_in

UNUSED = Code("unused", "warning")
UNEQUAL_ZIP = Code("unequal-zip", "warning")  # which resolving notices


def _unused_blocks(graph: Graph) -> Iterator[Finding]:
    used = {each.name for each in graph.network.definitions}
    for name, block in graph.spec.blocks.items():
        if name not in used and block.name.span.path == graph.network.root.span.path:
            help = f"add `- {name}` to a list of layers, or remove it"
            yield UNUSED.at(block.name.span, f"the block {name} is never used", help)


def _unused_in_classes(graph: Graph) -> Iterator[Finding]:
    for definition in graph.classes_to_check(UNUSED):
        yield from _unused_in(definition)


def _unused_in(definition: Definition) -> Iterator[Finding]:
    plan, source = definition.plan, definition.plan.source
    returned = (ref for each in plan.methods for ref in each.outputs)
    walk = _Liveness((*plan.outputs, *returned))
    yield from walk.through(definition.steps)
    declared = [each.name for each in source.inputs] + [t.name for t in source.tensors]
    read_elsewhere = plan.read_by_callers.union(
        read.name for each in definition.tensors for read in each.reads
    )
    for ref, name in zip((*plan.inputs, *plan.tensors), declared, strict=True):
        if ref not in walk.read and ref.key not in read_elsewhere:
            message = f"nothing reads the {ref.origin} {ref.name}"
            help = f"read it with `from: {ref.name}` or in an expr, or remove it"
            yield UNUSED.at(name.span, message, help)
    only_in_dead_steps = _used_only_by(walk.dead, definition) if walk.dead else ()
    for argument in definition.arguments:
        if param := source.params.get(argument.name):
            if not argument.is_used:
                message = f"nothing uses the param {argument.name}"
                help = "write its name where its value should go, or remove it"
                yield UNUSED.at(param.name.span, message, help)
            elif argument.symbol in only_in_dead_steps:
                message = f"only layers that reach no output use {argument.name}"
                yield UNUSED.at(param.name.span, message, "use them, or remove it too")


class _Liveness:
    """Goes from the outputs to the inputs, and reports the end of each dead branch."""

    def __init__(self, outputs: Iterable[Ref]) -> None:
        self.live = set(outputs)
        self.read = set(outputs)
        self.dead: list[StepDef] = []

    def through(self, steps: tuple[StepDef, ...]) -> Iterator[Finding]:
        for defined in reversed(steps):
            step, made = defined.step, defined.made
            is_ignored = UNUSED.is_ignored_on(step)
            unread = [ref for ref in step.collects if ref not in self.read]
            # A list, or a final state, can be all that is wanted.
            if len(unread) == len(step.collects) and not step.state:
                unread += [ref for ref in step.gives if ref not in self.read]
            if unread and not is_ignored:
                yield _unread(step, unread[0])
            reads = step.depends_on
            self.read.update(reads)
            if not is_ignored and self.live.isdisjoint((*step.gives, *step.collects)):
                self.dead.append(defined)
                continue
            self.live.update(reads)
            if step.body and not is_ignored and isinstance(made, GroupDef | RepeatDef):
                self.live.update(step.body.outputs, step.body.kept)
                self.read.update(step.body.outputs, step.body.kept)
                yield from self.through(made.steps)
                if isinstance(made, RepeatDef):
                    yield from _unused_variables(step, made)


def _unread(step: Step, ref: Ref) -> Finding:
    entry, name = step.entry, step.name
    if ref.origin == "list":
        message = f"nothing reads the list {name}.{ref.name}"
        return UNUSED.at(
            entry.span, message, "read it in an expr, or do not collect it"
        )
    if len(step.gives) > 1:
        name = f"{name}.{ref.name}"
    return UNUSED.at(
        entry.span,
        f"the result of {name} reaches no output",
        f"read it with `from: {name}` or in an add, concat or expr, list it in "
        "`outputs`, or remove it",
    )


def _unused_variables(step: Step, repeat: RepeatDef) -> Iterator[Finding]:
    """A loop over a list of sizes whose layers forget to use them."""
    given, items = step.entry.options.get("for"), repeat.items
    if given is None or type(repeat.targets) is tuple or given.value[0] in "_$":
        return
    only_counts = str(step.entry.options["in"].value).startswith("range")
    if not only_counts and items != () and repeat.targets not in _symbols(repeat.steps):
        yield UNUSED.at(
            given.span,
            f"no layer of this {step.entry.kind} uses {given.value}",
            f"write {given.value} where each item should go, or call it _",
        )


def _symbols(steps: Iterable[StepDef]) -> set[Expr]:
    return {symbol for each in all_steps(steps) for symbol in _own_symbols(each)}


def _own_symbols(defined: StepDef) -> frozenset[Expr]:
    code = defined.made.code if isinstance(defined.made, FormulaDef) else ()
    shapes = tuple(each.shape for each in defined.outputs)
    return dependencies.of_step(defined) | symbols_in((code, shapes))


def _used_only_by(dead: list[StepDef], definition: Definition) -> frozenset[Expr]:
    """The symbols that these steps use, and nothing else in the class does."""
    dead_steps, used = set(all_steps(dead)), set[Expr]()
    reused = {each.step.reuses for each in all_steps(definition.steps)}
    for each in all_steps(definition.steps):
        if each not in dead_steps or each.step in reused:
            used |= _own_symbols(each)
    for tensor in definition.tensors:
        used |= dependencies.of_initializer(tensor.initializer)
    used |= symbols_in(tuple(each.shape for each in definition.inputs.values()))
    return frozenset(_symbols(dead) - used)


CODES = (UNUSED, UNEQUAL_ZIP)
CHECKS = (_unused_blocks, _unused_in_classes)
