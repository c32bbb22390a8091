"""What a constructor does: make each layer and at once initialise it, in spec order."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace

from fcgen.compiler.analysis.weights import may_hold_statistics, padding_row_to_clear
from fcgen.compiler.emit import modules, snippets, weights
from fcgen.compiler.emit.calls import adapter
from fcgen.compiler.emit.chains import Chain
from fcgen.compiler.emit.code import on_self
from fcgen.compiler.emit.guards import write_guards
from fcgen.compiler.emit.layout import fits_on_a_line
from fcgen.compiler.emit.lowering import Block
from fcgen.compiler.emit.statements import Assign, Evaluate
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
from fcgen.compiler.resolve.plan import Holder, Step
from fcgen.compiler.symbolic import Condition, Expr, Value, any_of, is_free
from fcgen.compiler.symbolic.nodes import (
    Attribute,
    Conditional,
    Fold,
    Index,
    Name,
    call,
)
from fcgen.compiler.symbolic.types import Row

_IDENTITY = call("nn.Identity")
_DEEPEST_INDENT = 12  # that an attribute is likely to be set at


class Constructor:
    def __init__(self, file: File, unit: Unit, block: Block) -> None:
        self.file, self.unit, self.block = file, unit, block
        self.holders: dict[Step, Expr] = {}
        self.tuples = frozenset(
            each.symbol for each in unit.owner.arguments if isinstance(each.type, Row)
        )

    def attributes(self) -> None:
        """Each step as an attribute of its own name."""
        for tensor in self.unit.owner.tensors if self.unit.role == "named" else ():
            write_guards(self.block, tensor.guards, tensor.name)
            weights.write_tensor(self.block, tensor)
        for defined in self.unit.steps:
            holder = on_self(defined.step.name)
            if defined.made is None or isinstance(defined.made, FormulaDef):
                self._guard(defined, defined.when)
            elif defined.step.holder is not None:
                self._item(defined, defined.step.holder)
            elif defined.when is True:
                self._fill(defined, holder)
            else:
                self._optional_attribute(defined, holder)
            self._settle_sizes(defined)

    def sequence(
        self, steps: tuple[StepDef, ...], holder: Expr, class_name: str
    ) -> None:
        chain = Chain(self.block, holder, class_name)
        self._entries(steps, chain)
        chain.flush()

    def _item(self, defined: StepDef, holder: Holder) -> None:
        """A step named like `layers.0`, in an nn.ModuleList or an nn.ModuleDict."""
        held, block = on_self(holder.name), self.block

        def put(module: Value) -> None:
            if holder.is_list:
                block.call_method(held, "append", module)
            else:
                block.add(Assign(Index(held, holder.items[defined.step]), module))

        if next(iter(holder.items)) is defined.step:
            class_name = "nn.ModuleList" if holder.is_list else "nn.ModuleDict"
            block.add(Assign(held, call(class_name)))
        if defined.when is False:
            put(_IDENTITY)
        elif defined.when is True or self._is_one_call(defined):
            put(self._made(defined))
        else:
            with block.provided(defined.when) as statement:
                put(self._made(replace(defined, when=True)))
            with block.inside(statement.otherwise):
                put(_IDENTITY)

    def _optional_attribute(self, defined: StepDef, holder: Expr) -> None:
        if defined.when is False:
            self.block.add(Assign(holder, _IDENTITY))
            return
        if self._is_one_call(defined):
            choice = Assign(holder, self._choice(defined))
            if fits_on_a_line(choice, _DEEPEST_INDENT):
                self.block.add(choice)
                return
        self.block.add(Assign(holder, _IDENTITY, Name("nn.Module")))
        with self.block.provided(defined.when):
            made = self._made(replace(defined, when=True))
            self.block.add(Assign(holder, self.block.take_back(made)))

    def _settle_sizes(self, defined: StepDef) -> None:
        """Work out sizes after a loop or a choice here, where a reader expects them."""
        if (
            not isinstance(defined.made, LayerDef | FormulaDef)
            or defined.when is not True
        ):
            for type_ in defined.outputs:
                self.block.lower(tuple(s for s in type_.shape if not is_free(s)))

    def _guard(self, defined: StepDef, when: Condition = True) -> None:
        write_guards(self.block, defined.guards, defined.step.name, when)

    def _is_one_call(self, defined: StepDef) -> bool:
        """Whether one expression makes the module, with no statement after it."""
        step, made = defined.step, defined.made
        if defined.frozen is not False or isinstance(made, RepeatDef):
            return False
        if defined.when is not True and (defined.guards or isinstance(made, GroupDef)):
            return False
        if isinstance(made, GroupDef):
            named = {each.step.entry.name is None for each in made.steps}
            return len(named) < 2 and all(map(self._is_one_call, made.steps))
        if isinstance(made, LayerDef):
            return not (made.initializers or step.tie or step in self.file.tied_to)
        return True

    def _choice(self, defined: StepDef) -> Value:
        if defined.when is False:
            return _IDENTITY
        made = self._call(defined)
        if defined.when is True or made is _IDENTITY:
            return made
        return Conditional(self.block.lower(defined.when), made, _IDENTITY)

    def _made(self, defined: StepDef) -> Value:
        """An expression for the finished module: its call, or a local that holds it."""
        if self._is_one_call(defined):
            return self._choice(defined)
        step = defined.step
        wanted, kind = step.name, f"{step.entry.kind} {step.entry.span}"
        if defined.by_position and isinstance(defined.made, LayerDef) and step.is_plain:
            # Its number is no key here, and layers of one class can share a variable.
            kind = defined.made.torch_class
            wanted = wanted if step.entry.name else stem(step.entry)
        local = self.block.module_local(wanted, kind)
        self._fill(defined, local)
        return local

    def _call(self, defined: StepDef) -> Value:
        step, made = defined.step, defined.made
        if isinstance(made, GroupDef):
            chain = Chain(self.block, None, self._group_class(step))
            self._entries(made.steps, chain)
            self._guard(defined)
            return chain.as_call()
        self._guard(defined)
        if isinstance(made, LayerDef):
            class_name = f"nn.{made.torch_class}"
            if defined.by_position and not step.is_plain:
                class_name = self.file.snippet(adapter(self.file, made))
            code = modules.layer_call(made, class_name, self.tuples)
        elif isinstance(made, CallDef):
            code = modules.block_call(made, self.tuples)
        elif isinstance(made, CustomDef):
            code = modules.custom_call(made, self.file.custom_class(made))
        else:
            inner = self.file.formula_class(defined, self.unit)
            code = call(inner.name, *inner.arguments)
        return self.block.lower(code)

    def _group_class(self, step: Step) -> str:
        defined = self.file.defined[step]
        if step.entry.kind != "residual" or not defined.by_position:
            return "nn.Sequential"
        code = snippets.CHECKED_RESIDUAL if defined.checks_shapes else snippets.RESIDUAL
        return self.file.snippet(code)

    def _fill(self, defined: StepDef, holder: Expr) -> None:
        step, made, block = defined.step, defined.made, self.block
        self.holders[step] = holder
        if isinstance(made, GroupDef):
            self.sequence(made.steps, holder, self._group_class(step))
            self._guard(defined)
        elif isinstance(made, RepeatDef):
            looped = needs_loop(self.file, defined, self.unit)
            chain = Chain(block, holder, "nn.ModuleList" if looped else "nn.Sequential")
            self._passes(defined, chain)
        else:
            block.add(Assign(holder, self._call(defined)))
        if isinstance(made, LayerDef):
            if step.tie is not None:
                shared = Attribute(self.holders[step.tie], "weight")
                block.add(Assign(Attribute(holder, "weight"), shared))
            weights.initialise_layer(block, holder, made)
            if (row := padding_row_to_clear(step, self.file.defined)) is not None:
                weights.clear_row(block, holder, row)
        self._freeze(defined, holder)

    def _freeze(self, defined: StepDef, holder: Expr) -> None:
        block, whole = self.block, defined.holds_statistics
        if whole is False or not may_hold_statistics(defined):
            whole = False
        else:
            with block.provided(whole):
                block.add(Evaluate(call(self.file.snippet(snippets.FREEZE), holder)))
        if defined.frozen is not False and defined.frozen is not whole:
            with block.provided(defined.frozen):
                block.call_method(holder, "requires_grad_", False)

    def _entries(
        self, steps: tuple[StepDef, ...], chain: Chain, spliced: StepDef | None = None
    ) -> None:
        """`spliced` is the repeat around the steps, if it has no module to freeze."""
        for defined in steps:
            made = defined.made
            is_weightless = isinstance(made, FormulaDef) or (
                isinstance(made, LayerDef) and not made.weights
            )
            if spliced is not None and not is_weightless:
                defined = _frozen_with(defined, spliced)
            if self.file.casts.rounds_when_skipped(defined.step):
                self._guard(defined, defined.when)
                defined = replace(defined, when=True, guards=())  # Its class decides.
            is_named = defined.step.entry.name is not None and defined.by_position
            key = defined.step.name if is_named else ""
            if defined.step.is_spliced:
                self._splice(defined, chain)
            elif defined.when is False:
                chain.add(_IDENTITY, key)
            elif self._is_one_call(defined):
                chain.add(self._choice(defined), key, draws=not is_weightless)
            elif defined.when is True:
                chain.flush_draws()
                chain.add(self._made(defined), key)
            else:
                with self._either(defined.when, chain) as otherwise:
                    chain.add(self._made(replace(defined, when=True)), key)
                with otherwise:
                    chain.add(_IDENTITY, key)
            self._settle_sizes(defined)

    @contextmanager
    def _either(
        self, condition: Condition, chain: Chain
    ) -> Iterator[AbstractContextManager[None]]:
        """Add to the chain under an `if`; yields the context of its `else`."""

        @contextmanager
        def otherwise() -> Iterator[None]:
            with self.block.inside(statement.otherwise):
                yield
                chain.flush()

        chain.flush()
        with self.block.provided(condition) as statement:
            yield otherwise()
            chain.flush()

    def _splice(self, defined: StepDef, chain: Chain) -> None:
        if defined.when is True:
            self._passes(defined, chain)
        elif defined.when is False:
            self._placeholders(defined, chain)
        else:
            with self._either(defined.when, chain) as otherwise:
                self._passes(defined, chain)
            with otherwise:
                self._placeholders(defined, chain)

    def _placeholders(self, defined: StepDef, chain: Chain) -> None:
        """A repeat that is left out still takes its positions, so no later key moves."""
        repeat = defined.made
        assert isinstance(repeat, RepeatDef)
        chain.flush()
        with self.block.loop(repeat.targets, repeat.items):
            for each in repeat.steps:
                if each.step.is_spliced:
                    self._placeholders(each, chain)
                else:
                    chain.add(_IDENTITY)
            chain.flush()

    def _passes(self, defined: StepDef, chain: Chain) -> None:
        repeat, body = defined.made, defined.step.body
        assert isinstance(repeat, RepeatDef) and body is not None
        self._guard(defined)
        chain.flush()
        variables = tuple(each.variable for each in repeat.carried)
        starts = tuple(each.start for each in repeat.carried)
        steps = tuple(each.step for each in repeat.carried)
        with self.block.loop(
            repeat.targets, repeat.items, variables, starts, steps
        ) as held:
            if body.is_flat or body.is_one_block:
                spliced = defined if defined.step.is_spliced else None
                self._entries(repeat.steps, chain, spliced)
            else:
                inner = self.file.body_class(defined, self.unit)
                made = self.block.lower(call(inner.name, *inner.arguments))
                chain.add(made, draws=True)
            chain.flush()
        for each, local in zip(repeat.carried, held, strict=True):
            if isinstance(each.after, Fold):
                self.block.known[each.after] = local


def _frozen_with(inner: StepDef, outer: StepDef) -> StepDef:
    return replace(
        inner,
        frozen=any_of((outer.frozen, inner.frozen)),
        holds_statistics=any_of((outer.holds_statistics, inner.holds_statistics)),
    )
