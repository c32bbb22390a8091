"""The classes of one generated file: the spec's own, and the small ones that they need."""

import builtins
from dataclasses import replace

from fcgen.compiler.catalog.tensors import TensorType
from fcgen.compiler.emit import signatures
from fcgen.compiler.emit.code import AMBIGUOUS, ClassCode, Line, Names
from fcgen.compiler.emit.constructor import Constructor
from fcgen.compiler.emit.finishing import with_constructor
from fcgen.compiler.emit.forward import Forward
from fcgen.compiler.emit.lowering import Block
from fcgen.compiler.emit.units import Inner, Unit
from fcgen.compiler.resolve.definitions import (
    CustomDef,
    Definition,
    RepeatDef,
    StepDef,
    all_steps,
)
from fcgen.compiler.resolve.names import IN_GENERATED_CODE
from fcgen.compiler.resolve.needs import known_in_loop
from fcgen.compiler.resolve.network import Network
from fcgen.compiler.resolve.plan import Ref, Step
from fcgen.compiler.symbolic import Expr, show
from fcgen.compiler.symbolic.bindings import first_binding
from fcgen.compiler.symbolic.nodes import Role, name, symbol

# A layer called `none` must not give a class called `None`.
_NO_CLASS_NAMES = AMBIGUOUS.union(vars(builtins))


def _camel_case(text: str) -> str:
    words = text.replace("mlp", "MLP").split("_")
    return "".join(word[:1].upper() + word[1:] for word in words)


class Classes:
    """`generic` holds steps whose class, being shared, is named for neither."""

    def __init__(
        self, network: Network, generic: frozenset[Step] = frozenset()
    ) -> None:
        self.generic = generic
        self.written: list[ClassCode] = []
        self.imports: dict[tuple[str, str], str] = {}
        self.defined: dict[Step, StepDef] = {}
        self.types: dict[Ref, TensorType] = {}
        self._class_names = Names(
            IN_GENERATED_CODE, {d.name for d in network.definitions}
        )
        arguments = {a.name for d in network.definitions for a in d.arguments}
        self._new_names = Names(self._class_names, arguments, _NO_CLASS_NAMES)
        self._inner: dict[Step, Inner] = {}
        self._alike: dict[ClassCode, tuple[str, dict[Step | None, str]]] = {}
        for definition in network.definitions:
            self._index(definition)
        self.tied_to = {step.tie for step in self.defined if step.tie}
        for definition in network.definitions:
            is_model = definition is network.definition
            doc = signatures.describe(
                definition, network.requirements if is_model else ()
            )
            code = self._named(definition, network.container)
            self.written.append(code._replace(name=definition.name, doc=doc))

    @property
    def shared(self) -> frozenset[Step]:
        """The steps that wanted different names for one and the same class."""
        users = (
            each for _, each in self._alike.values() if len(set(each.values())) > 1
        )
        return frozenset(step for each in users for step in each if step)

    def _index(self, definition: Definition) -> None:
        self.types |= definition.inputs
        for ref, tensor in zip(
            definition.plan.tensors, definition.tensors, strict=True
        ):
            self.types[ref] = TensorType(tensor.start.weight.shape)
        for each in all_steps(definition.steps):
            self.defined[each.step] = each
            self.types.update(zip(each.step.gives, each.outputs, strict=True))

    def _named(self, definition: Definition, container: str | None) -> ClassCode:
        sizes = frozenset(each.symbol for each in definition.arguments)
        outputs = tuple(ref for ref, _ in definition.outputs)
        unit = Unit(
            "named", definition, definition.inputs, definition.steps, outputs, sizes
        )
        if not definition.plan.by_position:
            return self._write(unit)[0]
        block = Block()
        holder = (
            name(f"self.{container}") if container else block.local("model", "model")
        )
        Constructor(self, unit, block).sequence(unit.steps, holder, "nn.Sequential")
        if container:
            (ref,) = definition.inputs
            x = "x" if ref.name == "input" else ref.name
            out = Names([x]).fresh("out")
            forward = (
                Line(f"{out}: Tensor = self.{container}({x})"),
                Line(f"return {out}"),
            )
            signature = Line(f"def forward(self, {x}: Tensor) -> Tensor:")
            code = ClassCode("", forward_signature=signature, forward=forward)
        else:
            block.add("return {}", block.take_back(holder))
            code = ClassCode("", base="")
        return with_constructor(code, unit, block, self._class_names)[0]

    def _write(self, unit: Unit) -> tuple[ClassCode, Inner]:
        forward, block = Forward(self, unit), Block()
        # A size that an earlier loop worked out is passed in, not worked out again.
        passed: dict[Expr, Expr] = {}
        for type_ in unit.inputs.values() if unit.role == "body" else ():
            for size in type_.shape:
                if isinstance(size, Expr) and (box := first_binding(size)) is not None:
                    stand_in = symbol(
                        show(box), Role.SIZE, int, f"passed {len(passed)}"
                    )
                    block.known[size], passed[stand_in] = stand_in, size
        for value, attribute in forward.values.stored.items():
            block.add("{} = {}", name(f"self.{attribute}"), block.lower(value))
        if buffer := forward.values.dtype_buffer:
            block.add(f"self.{buffer}: Tensor")
            block.add(
                "self.register_buffer({}, torch.ones(()), persistent=False)", buffer
            )
        Constructor(self, unit, block).attributes()
        code, names = with_constructor(ClassCode(""), unit, block, self._class_names)
        shown = {passed.get(each, each): id for each, id in names.items()}
        code = code._replace(
            forward_signature=forward.signature(), forward=forward.body(shown)
        )
        return code, Inner("", tuple(shown), forward.values.passed_sizes)

    def _add(self, code: ClassCode, wanted: str, step: Step | None = None) -> str:
        """The name of the class, which is written once however often it is needed."""
        if code not in self._alike:
            chosen = self._new_name(wanted)
            self._alike[code] = chosen, {}
            self.written.append(code._replace(name=chosen))
        chosen, users = self._alike[code]
        users[step] = wanted
        return chosen

    def _new_name(self, wanted: str) -> str:
        return self._class_names.take(self._new_names.fresh(wanted))

    def _inner_class(self, step: Step, unit: Unit, general: str, suffix: str) -> Inner:
        code, inner = self._write(unit)
        is_own = step.entry.name is not None and step not in self.generic
        wanted = _camel_case(step.name if is_own else general).removesuffix("Blocks")
        wanted = wanted.removesuffix(suffix) + suffix
        self._inner[step] = inner._replace(name=self._add(code, wanted, step))
        return self._inner[step]

    def body_class(self, repeat: StepDef, unit: Unit) -> Inner:
        step, made, body = repeat.step, repeat.made, repeat.step.body
        if step in self._inner:
            return self._inner[step]
        assert isinstance(made, RepeatDef) and body is not None
        self.types[body.input] = made.input
        inputs = {ref: self.types[ref] for ref in (body.input, *body.outer_results)}
        known = known_in_loop(unit.known_sizes, made.carried)
        modules = tuple(body.outer_modules)
        inner = Unit(
            "body", unit.owner, inputs, made.steps, (body.output,), known, modules
        )
        return self._inner_class(
            step, inner, "mlp" * (step.entry.kind == "mlp"), "Block"
        )

    def formula_class(self, formula: StepDef, unit: Unit) -> Inner:
        step = formula.step
        alone = replace(formula, when=True, guards=())
        inputs = {step.reads[0]: formula.inputs[0]}
        inner = Unit("formula", unit.owner, inputs, (alone,), step.gives, frozenset())
        general = "formula" if step.entry.kind == "expr" else step.entry.kind
        return self._inner_class(step, inner, general, "")

    def helper_class(self, code: ClassCode) -> str:
        return self._add(code._replace(name=""), code.name)

    def custom_class(self, custom: CustomDef) -> str:
        key = custom.module, custom.class_name
        if key not in self.imports:
            self.imports[key] = self._new_name(custom.class_name)
        return self.imports[key]


def write_classes(network: Network) -> Classes:
    classes = Classes(network)
    return Classes(network, classes.shared) if classes.shared else classes
