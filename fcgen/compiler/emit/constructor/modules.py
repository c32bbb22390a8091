"""Making each step's module and at once initialising it, in the order of the spec."""

from dataclasses import replace

from fcgen.compiler.analysis.weights import may_hold_statistics, padding_row_to_clear
from fcgen.compiler.emit import snippets
from fcgen.compiler.emit.constructor import calls, weights
from fcgen.compiler.emit.constructor.builder import Builder
from fcgen.compiler.emit.constructor.chains import Chain
from fcgen.compiler.emit.constructor.guards import write_guards
from fcgen.compiler.emit.forward.calls import adapter
from fcgen.compiler.emit.python.statements import Assign, Evaluate, comments_on
from fcgen.compiler.emit.units import File, Unit, needs_loop
from fcgen.compiler.resolve.definitions import (
    CallDef,
    CustomDef,
    FormulaDef,
    GroupDef,
    LayerDef,
    RepeatDef,
    StepDef,
)
from fcgen.compiler.resolve.names import stem
from fcgen.compiler.resolve.plan import Step
from fcgen.compiler.symbolic import Condition, Expr, Value, any_of, is_free
from fcgen.compiler.symbolic.nodes import Attribute, Conditional, Fold, call
from fcgen.compiler.symbolic.types import Row

IDENTITY = call("nn.Identity")


class ModuleWriter:
    def __init__(self, file: File, unit: Unit, builder: Builder) -> None:
        self.file, self.unit, self.builder = file, unit, builder
        self.holders: dict[Step, Expr] = {}
        self.tuples = frozenset(
            each.symbol for each in unit.owner.arguments if isinstance(each.type, Row)
        )

    def sequence(
        self, steps: tuple[StepDef, ...], holder: Expr, class_name: str
    ) -> None:
        chain = Chain(self.builder, holder, class_name)
        self._add_steps(steps, chain)
        chain.flush()

    def settle_sizes(self, defined: StepDef) -> None:
        """Work out sizes after a loop or a choice here, where a reader expects them."""
        is_simple = isinstance(defined.made, (LayerDef, FormulaDef))
        if not is_simple or defined.when is not True:
            for type_ in defined.outputs:
                self.builder.lower(tuple(s for s in type_.shape if not is_free(s)))

    def guard(self, defined: StepDef, when: Condition = True) -> None:
        write_guards(self.builder, defined.guards, defined.step.name, when)

    def is_one_call(self, defined: StepDef) -> bool:
        """Whether one expression makes the module, with no statement after it."""
        step, made = defined.step, defined.made
        if defined.frozen is not False or _is_loop_here(defined):
            return False
        if defined.when is not True and (defined.guards or isinstance(made, GroupDef)):
            return False
        if step.form == "choice":
            return True
        if isinstance(made, GroupDef):
            if any(each.step.entry.doc for each in made.steps):
                return False
            named = {each.step.entry.name is None for each in made.steps}
            return len(named) < 2 and all(map(self.is_one_call, made.steps))
        if isinstance(made, LayerDef):
            is_tied = step.tie or step in self.file.tied_to
            return not (made.initializers or is_tied or step.entry.parametrize)
        return True

    def call_or_identity(self, defined: StepDef) -> Value:
        if defined.when is False:
            return IDENTITY
        made = self._call(defined)
        if defined.when is True or made is IDENTITY:
            return made
        return Conditional(self.builder.lower(defined.when), made, IDENTITY)

    def module(self, defined: StepDef) -> Value:
        """An expression for the finished module: its call, or a local that holds it."""
        if self.is_one_call(defined):
            return self.call_or_identity(defined)
        step = defined.step
        wanted, kind = step.name, f"{step.entry.kind} {step.entry.span}"
        if defined.by_position and isinstance(defined.made, LayerDef) and step.is_plain:
            # Its number is no key here, and layers of one class can share a variable.
            kind = defined.made.torch_class
            wanted = wanted if step.entry.name else stem(step.entry)
        local = self.builder.module_local(wanted, kind)
        self.assign(defined, local)
        return local

    def _call(self, defined: StepDef) -> Value:
        step, made = defined.step, defined.made
        if isinstance(made, GroupDef) and step.form == "choice":
            self.guard(defined)
            for each in made.steps:
                self.guard(each, each.when)
            function = self.file.choice_function(defined, self.unit)
            return self.builder.lower(call(function.name, *function.arguments))
        if isinstance(made, GroupDef):
            chain = Chain(self.builder, None, self._group_class(step))
            self._add_steps(made.steps, chain)
            self.guard(defined)
            return chain.as_call()
        self.guard(defined)
        if isinstance(made, LayerDef):
            class_name = f"nn.{made.torch_class}"
            if defined.by_position and not step.is_plain:
                class_name = self.file.snippet(adapter(self.file, made))
            code = calls.layer_call(made, class_name, self.tuples)
        elif isinstance(made, CallDef):
            code = calls.block_call(made, self.tuples)
        elif isinstance(made, CustomDef):
            code = calls.custom_call(made, self.file.custom_class(made))
        elif isinstance(made, RepeatDef):
            inner = self.file.parallel_class(defined, self.unit)
            code = call(inner.name, *inner.arguments)
        else:
            inner = self.file.formula_class(defined, self.unit)
            code = call(inner.name, *inner.arguments)
        return self.builder.lower(code)

    def _group_class(self, step: Step) -> str:
        defined = self.file.defined[step]
        if step.entry.kind != "residual" or not defined.by_position:
            return "nn.Sequential"
        code = snippets.CHECKED_RESIDUAL if defined.checks_shapes else snippets.RESIDUAL
        return self.file.snippet(code)

    def assign(self, defined: StepDef, holder: Expr) -> None:
        """Make the module in `holder`, and then tie, initialise and freeze it."""
        step, made, builder = defined.step, defined.made, self.builder
        self.holders[step] = holder
        if isinstance(made, GroupDef) and step.form != "choice":
            self.sequence(made.steps, holder, self._group_class(step))
            self.guard(defined)
        elif _is_loop_here(defined):
            looped = needs_loop(self.file, defined, self.unit)
            class_name = "nn.ModuleList" if looped else "nn.Sequential"
            self._add_passes(defined, Chain(builder, holder, class_name))
        else:
            builder.add(Assign(holder, self._call(defined)))
        if isinstance(made, LayerDef):
            if step.tie is not None:
                shared = Attribute(self.holders[step.tie], "weight")
                builder.add(Assign(Attribute(holder, "weight"), shared))
            weights.initialise_layer(builder, holder, made)
            if (row := padding_row_to_clear(step, self.file.defined)) is not None:
                weights.clear_row(builder, holder, row)
            if step.entry.parametrize:
                weights.parametrize(builder, holder, step.entry.parametrize.value)
        self._freeze(defined, holder)

    def _freeze(self, defined: StepDef, holder: Expr) -> None:
        builder, whole = self.builder, defined.holds_statistics
        if whole is False or not may_hold_statistics(defined):
            whole = False
        else:
            with builder.provided(whole):
                builder.add(Evaluate(call(self.file.snippet(snippets.FREEZE), holder)))
        if defined.frozen is not False and defined.frozen is not whole:
            with builder.provided(defined.frozen):
                builder.call_method(holder, "requires_grad_", False)

    def _add_steps(
        self, steps: tuple[StepDef, ...], chain: Chain, spliced: StepDef | None = None
    ) -> None:
        """`spliced` is the repeat around the steps, if it has no module to freeze."""
        for defined in steps:
            if spliced is not None and not _is_weightless(defined):
                defined = _frozen_with(defined, spliced)
            if self.file.casts.rounds_when_skipped(defined.step):
                self.guard(defined, defined.when)
                defined = replace(defined, when=True, guards=())  # Its class decides.
            is_named = defined.step.entry.name is not None and defined.by_position
            if comments := comments_on(defined.step.entry.doc):
                chain.flush()
                self.builder.statements += comments
            self._add_step(defined, chain, defined.step.name if is_named else "")
            if comments:
                chain.flush()
            self.settle_sizes(defined)

    def _add_step(self, defined: StepDef, chain: Chain, key: str) -> None:
        if defined.when is False:
            self._add_placeholders(defined, chain, key)
        elif self.is_one_call(defined):
            module = self.call_or_identity(defined)
            chain.add(module, key, draws=not _is_weightless(defined))
        elif defined.when is not True:
            chain.flush()
            with self.builder.provided(defined.when) as statement:
                self._add_step(replace(defined, when=True), chain, key)
                chain.flush()
            with self.builder.inside(statement.otherwise):
                self._add_placeholders(defined, chain, key)
                chain.flush()
        elif defined.step.is_spliced:
            self._add_passes(defined, chain)
        else:
            chain.flush_draws()
            chain.add(self.module(defined), key)

    def _add_placeholders(self, defined: StepDef, chain: Chain, key: str = "") -> None:
        """A step that is left out still takes its positions, so no later key moves."""
        repeat = defined.made
        if not (isinstance(repeat, RepeatDef) and defined.step.is_spliced):
            chain.add(IDENTITY, key)
            return
        chain.flush()
        with self.builder.loop(repeat.targets, repeat.items):
            for each in repeat.steps:
                self._add_placeholders(each, chain)
            chain.flush()

    def _add_passes(self, defined: StepDef, chain: Chain) -> None:
        repeat, body = defined.made, defined.step.body
        assert isinstance(repeat, RepeatDef) and body is not None
        self.guard(defined)
        chain.flush()
        with self.builder.loop(repeat.targets, repeat.items, repeat.carried) as held:
            if body.is_flat or body.is_one_block:
                spliced = defined if defined.step.is_spliced else None
                self._add_steps(repeat.steps, chain, spliced)
            elif body.lone:
                for inside in repeat.steps:
                    if inside.step is body.lone:
                        self._add_steps((inside,), chain)
                    else:
                        self.guard(inside, inside.when)
            else:
                inner = self.file.body_class(defined, self.unit)
                made = self.builder.lower(call(inner.name, *inner.arguments))
                chain.add(made, draws=True)
            chain.flush()
        for each, local in zip(repeat.carried, held, strict=True):
            if isinstance(each.after, Fold):
                self.builder.known[each.after] = local


def _is_loop_here(defined: StepDef) -> bool:
    """False for a `parallel` in an nn.Sequential, which is a class of its own."""
    has_class = defined.step.is_parallel and defined.by_position
    return isinstance(defined.made, RepeatDef) and not has_class


def _is_weightless(defined: StepDef) -> bool:
    if isinstance(defined.made, LayerDef):
        return not defined.made.weights
    return isinstance(defined.made, FormulaDef)


def _frozen_with(inner: StepDef, outer: StepDef) -> StepDef:
    return replace(
        inner,
        frozen=any_of((outer.frozen, inner.frozen)),
        holds_statistics=any_of((outer.holds_statistics, inner.holds_statistics)),
    )
