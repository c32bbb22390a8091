"""The classes of one generated file: the spec's own, and the small ones that they need."""

import builtins
from dataclasses import replace

from fcgen.compiler.analysis.batching import needs_batch_check
from fcgen.compiler.analysis.precision import plan_casts
from fcgen.compiler.catalog.tensors import TensorType
from fcgen.compiler.emit import signatures, snippets
from fcgen.compiler.emit.arguments import as_function, as_init
from fcgen.compiler.emit.code import (
    TENSOR,
    Class,
    Code,
    Function,
    Parameter,
    Snippet,
    fingerprint,
    on_self,
)
from fcgen.compiler.emit.constructor import Constructor
from fcgen.compiler.emit.descriptions import class_name, first_line
from fcgen.compiler.emit.forward import Forward
from fcgen.compiler.emit.guards import batch_check, write_guards
from fcgen.compiler.emit.imports import unshadowed
from fcgen.compiler.emit.lowering import Block
from fcgen.compiler.emit.names import AMBIGUOUS, Names
from fcgen.compiler.emit.statements import Assign, Return, Statement
from fcgen.compiler.emit.units import InnerClass, Unit
from fcgen.compiler.emit.values import Attributes
from fcgen.compiler.emit.weights import write_buffer
from fcgen.compiler.resolve.definitions import (
    CustomDef,
    Definition,
    RepeatDef,
    StepDef,
    all_steps,
)
from fcgen.compiler.resolve.names import IN_GENERATED_CODE
from fcgen.compiler.resolve.network import Network
from fcgen.compiler.resolve.plan import Ref, Step
from fcgen.compiler.symbolic import Expr, show
from fcgen.compiler.symbolic.bindings import first_binding
from fcgen.compiler.symbolic.nodes import Name, Role, Symbol, call

# A layer called `none` must not give a class called `None`.
_NO_CLASS_NAMES = AMBIGUOUS.union(vars(builtins))


class Classes:
    """The steps in `sharing` have one class between them, so it is named for none."""

    def __init__(
        self, network: Network, sharing: frozenset[Step] = frozenset()
    ) -> None:
        self.sharing = sharing
        self.casts = plan_casts(network)
        self.written: list[Code] = []
        self.imports: dict[tuple[str, str], str] = {}
        self.defined: dict[Step, StepDef] = {}
        self.types: dict[Ref, TensorType] = {}
        self._class_names = Names(
            IN_GENERATED_CODE, {d.name for d in network.definitions}
        )
        arguments = {a.name for d in network.definitions for a in d.arguments}
        self._new_names = Names(self._class_names, arguments, _NO_CLASS_NAMES)
        self._inner: dict[Step, InnerClass] = {}
        self._names_by_code: dict[Expr, str] = {}
        self._wanted: dict[str, dict[Step, str]] = {}  # by class, each user's wish
        for definition in network.definitions:
            self._index(definition)
        self.tied_to = {step.tie for step in self.defined if step.tie}
        for definition in network.definitions:
            is_model = definition is network.definition
            unit = Unit(
                "named",
                definition,
                definition.inputs,
                definition.steps,
                tuple(ref for ref, _ in definition.outputs),
                checks_batch=is_model and needs_batch_check(network),
            )
            doc = signatures.describe(unit, is_model, network.requirements)
            code = self._named(unit, network.container)
            self.written.append(code._replace(name=definition.name, doc=doc))

    def steps_that_share(self) -> frozenset[Step]:
        """The steps that wanted different names for one and the same class."""
        users = (each for each in self._wanted.values() if len(set(each.values())) > 1)
        return frozenset(step for each in users for step in each)

    def body_class(self, repeat: StepDef, unit: Unit) -> InnerClass:
        step, made, body = repeat.step, repeat.made, repeat.step.body
        if step in self._inner:
            return self._inner[step]
        assert isinstance(made, RepeatDef) and body is not None
        self.types[body.input] = made.input
        inputs = {ref: self.types[ref] for ref in (body.input, *body.outer_results)}
        modules = tuple(body.outer_modules)
        inner = Unit("body", unit.owner, inputs, made.steps, (body.output,), modules)
        return self._inner_class(repeat, inner)

    def formula_class(self, formula: StepDef, unit: Unit) -> InnerClass:
        step = formula.step
        when = self.defined[step].when if self.casts.rounds_when_skipped(step) else True
        alone = replace(formula, when=when, guards=())
        inputs = {step.reads[0]: formula.inputs[0]}
        inner = Unit("formula", unit.owner, inputs, (alone,), step.gives)
        return self._inner_class(formula, inner)

    def snippet(self, code: Snippet) -> str:
        return self._add(code, code.name)

    def custom_class(self, custom: CustomDef) -> str:
        key = custom.module, custom.class_name
        if key not in self.imports:
            self.imports[key] = self._new_name(custom.class_name)
        return self.imports[key]

    def _index(self, definition: Definition) -> None:
        self.types |= definition.inputs
        for ref, tensor in zip(
            definition.plan.tensors, definition.tensors, strict=True
        ):
            self.types[ref] = TensorType(tensor.initializer.weight.shape)
        for each in all_steps(definition.steps):
            self.defined[each.step] = each
            self.types.update(zip(each.step.gives, each.outputs, strict=True))

    def _named(self, unit: Unit, container: str | None) -> Class | Function:
        if not unit.owner.plan.by_position:
            return self._with_attributes(unit)[0]
        if container:
            return self._with_container(unit, container)
        return self._bare_sequential(unit)

    def _with_attributes(self, unit: Unit) -> tuple[Class, InnerClass]:
        """A class with an attribute for each step."""
        attributes, block = Attributes(unit), _guarded_block(unit)
        forward = Forward(self, unit, attributes)
        passed = _pass_in_sizes(unit, block)
        for value, attribute in attributes.stored.items():
            block.add(Assign(on_self(attribute), block.lower(value)))
        if attributes.dtype_buffer:
            one = call("torch.ones", ())
            write_buffer(block, attributes.dtype_buffer, one, persistent=False)
        Constructor(self, unit, block).attributes()
        constructor, names = as_function(unit, block, self._class_names)
        arguments = {passed.get(each, each): name for each, name in names.items()}
        methods = (*as_init(constructor), forward.method("forward", arguments))
        inner = InnerClass("", tuple(arguments), forward.values.passed_sizes)
        return Class("", tuple(map(unshadowed, methods))), inner

    def _with_container(self, unit: Unit, container: str) -> Class:
        """A class whose one attribute is an nn.Sequential of all the steps."""
        block, holder = _guarded_block(unit), on_self(container)
        Constructor(self, unit, block).sequence(unit.steps, holder, "nn.Sequential")
        constructor, _ = as_function(unit, block, self._class_names)
        ((ref, type_),) = unit.inputs.items()
        x = "x" if ref.name == "input" else ref.name
        out = Name(Names([x]).fresh("out"))
        body: list[Statement] = [
            Assign(out, call(holder, Name(x)), TENSOR),
            Return(out),
        ]
        if unit.checks_batch:
            body.insert(0, batch_check(x, type_))
        parameters = (Parameter("self"), Parameter(x, TENSOR))
        forward = Function("forward", parameters, TENSOR, body)
        return Class("", (*as_init(unshadowed(constructor)), forward))

    def _bare_sequential(self, unit: Unit) -> Function:
        block = _guarded_block(unit)
        holder = block.module_local("model", "model")
        Constructor(self, unit, block).sequence(unit.steps, holder, "nn.Sequential")
        if unit.checks_batch:
            (type_,) = unit.inputs.values()
            hook = snippets.BATCH_HOOK._replace(body=(batch_check("x", type_),))
            block.call_method(
                holder, "register_forward_pre_hook", call(self.snippet(hook))
            )
        block.add(Return(block.take_back(holder)))
        function, _ = as_function(unit, block, self._class_names)
        return unshadowed(function._replace(returns=Name("nn.Sequential")))

    def _inner_class(self, defined: StepDef, unit: Unit) -> InnerClass:
        step, (code, inner) = defined.step, self._with_attributes(unit)
        wanted = class_name(defined, may_be_its_own=step not in self.sharing)
        name = self._add(code._replace(doc=first_line(unit, "block")), wanted)
        self._wanted.setdefault(name, {})[step] = wanted
        self._inner[step] = inner._replace(name=name)
        return self._inner[step]

    def _add(self, code: Code, wanted: str) -> str:
        """The name of the code, which is written once however often it is needed."""
        key = fingerprint(code)
        if key not in self._names_by_code:
            self._names_by_code[key] = self._new_name(wanted)
            self.written.append(code._replace(name=self._names_by_code[key]))
        return self._names_by_code[key]

    def _new_name(self, wanted: str) -> str:
        return self._class_names.take(self._new_names.fresh(wanted))


def _guarded_block(unit: Unit) -> Block:
    """A constructor's first statements, which check its arguments."""
    block = Block()
    if unit.role == "named":
        write_guards(block, unit.owner.guards)
    return block


def _pass_in_sizes(unit: Unit, block: Block) -> dict[Symbol, Expr]:
    """An argument for each input size that an earlier loop has already worked out."""
    passed: dict[Symbol, Expr] = {}
    for type_ in unit.inputs.values() if unit.role == "body" else ():
        for size in type_.shape:
            if isinstance(size, Expr) and (binding := first_binding(size)) is not None:
                symbol = Symbol(show(binding), Role.SIZE, int, f"passed {len(passed)}")
                block.known[size], passed[symbol] = symbol, size
    return passed


def write_classes(network: Network) -> Classes:
    classes = Classes(network)
    sharing = classes.steps_that_share()
    return Classes(network, sharing) if sharing else classes
