"""The classes of one generated file: the spec's own, and the small ones that they need."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from fcgen.catalog.tensors import TensorType
from fcgen.emit import signatures
from fcgen.emit.calls import call_layer
from fcgen.emit.code import CALLED_BUILTINS, ClassCode, Line, unused_name
from fcgen.emit.constructor import Constructor
from fcgen.emit.forward import Forward
from fcgen.emit.lowering import Block, looped_parts
from fcgen.emit.statements import name_locals, prune, to_lines
from fcgen.emit.units import Inner, Unit
from fcgen.resolve.definitions import (
    Argument,
    CustomDef,
    Definition,
    GroupDef,
    LayerDef,
    RepeatDef,
    StepDef,
)
from fcgen.resolve.names import IN_GENERATED_CODE
from fcgen.resolve.needs import is_size, known_in_loop
from fcgen.resolve.network import Network
from fcgen.resolve.plan import Ref, Step
from fcgen.symbolic import Expr, show
from fcgen.symbolic.nodes import Role, name, symbol

_ONE_TO_ONE = Line("def forward(self, x: Tensor) -> Tensor:")


def _all_steps(steps: tuple[StepDef, ...]) -> Iterator[StepDef]:
    for each in steps:
        yield each
        if isinstance(each.made, GroupDef | RepeatDef):
            yield from _all_steps(each.made.steps)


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
        self.class_names = {*IN_GENERATED_CODE, *(d.name for d in network.definitions)}
        self._arguments = {a.name for d in network.definitions for a in d.arguments}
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
        for each in _all_steps(definition.steps):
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
            out = unused_name("out", [x])
            forward = (
                Line(f"{out}: Tensor = self.{container}({x})"),
                Line(f"return {out}"),
            )
            signature = Line(_ONE_TO_ONE.text.replace("x:", f"{x}:"))
            code = ClassCode("", forward_signature=signature, forward=forward)
        else:
            block.add("return {}", block.take_back(holder))
            code = ClassCode("", base="")
        return self._finish(unit, block, code, {})[0]

    def _write(self, unit: Unit) -> tuple[ClassCode, Inner]:
        forward, block = Forward(self, unit), Block()
        # A size that an earlier loop worked out is passed in, not worked out again.
        passed: dict[Expr, Expr] = {}
        for type_ in unit.inputs.values() if unit.role == "body" else ():
            for size in type_.shape:
                if isinstance(size, Expr) and (parts := looped_parts(size)):
                    stand_in = symbol(
                        show(parts[0]), Role.SIZE, int, f"passed {len(passed)}"
                    )
                    block.known[size], passed[stand_in] = stand_in, size
        for value, attribute in forward.stored.items():
            block.add("{} = {}", name(f"self.{attribute}"), value)
        if buffer := forward.dtype_buffer:
            block.add(f"self.{buffer}: Tensor")
            block.add(
                "self.register_buffer({}, torch.ones(()), persistent=False)", buffer
            )
        Constructor(self, unit, block).attributes()
        code, names = self._finish(unit, block, ClassCode(""), passed)
        shown = {passed.get(each, each): id for each, id in names.items()}
        code = code._replace(
            forward_signature=forward.signature(), forward=forward.body(shown)
        )
        return code, Inner("", tuple(shown), forward.passed_sizes)

    def _finish(
        self, unit: Unit, block: Block, code: ClassCode, passed: dict[Expr, Expr]
    ) -> tuple[ClassCode, dict[Expr, str]]:
        """The class with its constructor, and the names of its arguments."""
        read: set[Expr] = set()
        statements = prune(block.statements, read)
        taken, names = set(self.class_names), dict[Expr, str]()
        arguments = list(unit.owner.arguments)
        if unit.role != "named":
            arguments = _inner_arguments(unit, read - block.locals.keys())
        own = {each.symbol for each in unit.owner.arguments}
        # The spec's own arguments choose first, so that they keep their names.
        for each in sorted(arguments, key=lambda a: a.symbol not in own):
            is_input = is_size(each.symbol) and each.symbol not in own
            wanted = f"in_{each.name}" if is_input else each.name
            names[each.symbol] = (
                wanted if each.symbol in own else unused_name(wanted, taken)
            )
            taken.add(names[each.symbol])
        names = {each.symbol: names[each.symbol] for each in arguments}
        parameters = tuple(
            signatures.parameter(each, names[each.symbol], unit.role == "named")
            for each in arguments
        )
        local_names = name_locals(statements, block.locals, taken | CALLED_BUILTINS)
        lines = tuple(to_lines(statements, names | local_names))
        return code._replace(parameters=parameters, constructor=lines), names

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
        chosen = unused_name(wanted, self.class_names | self._arguments)
        self.class_names.add(chosen)
        return chosen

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

    def adapter_class(self, layer: StepDef) -> str:
        """A subclass that takes and gives one tensor, and so adds no level to a key."""
        made = layer.made
        assert isinstance(made, LayerDef)
        call = call_layer(made, "self", "super().forward", ["x"], {}, str, show)
        value = call.value + "[0]" * call.is_pair
        lines = [*call.before, f"out: Tensor = {value}", "return out"]
        signature = _ONE_TO_ONE._replace(comment="type: ignore[override]")
        code = ClassCode(
            "", f"nn.{made.torch_class}", "", (), (), signature, tuple(map(Line, lines))
        )
        wanted = "Causal" * bool(made.options.get("causal")) + made.torch_class
        if made.kind.calling == "recurrent":
            wanted += "State" if made.options["returns"] == "last" else "Output"
        return self._add(code, wanted.replace("MultiheadAttention", "SelfAttention"))

    def residual_class(self) -> str:
        signature = Line("def forward(self, input: Tensor) -> Tensor:")
        body = "x = input", "for layer in self:"
        lines = (
            *map(Line, body),
            Line("x = layer(x)", 1),
            Line("out: Tensor = input + x"),
        )
        code = ClassCode(
            "", "nn.Sequential", "", (), (), signature, (*lines, Line("return out"))
        )
        return self._add(
            code._replace(doc="Adds its input to what its layers give."), "Residual"
        )

    def custom_class(self, custom: CustomDef) -> str:
        key = custom.module, custom.class_name
        if key not in self.imports:
            self.imports[key] = self._new_name(custom.class_name)
        return self.imports[key]


def _inner_arguments(unit: Unit, symbols: set[Expr]) -> list[Argument]:
    """The input's sizes, then loop variables, then the spec's own in their order."""
    shape: list[Any] = [size for type_ in unit.inputs.values() for size in type_.shape]
    own = {each.symbol: each for each in unit.owner.arguments}
    order = {each: at for at, each in enumerate(own)}

    def place(each: Expr) -> tuple[int, int, str]:
        if each in shape or (is_size(each) and each not in own):
            return 0, shape.index(each) if each in shape else 0, each.args[2]
        return (2, order[each], "") if each in own else (1, 0, each.args[2])

    known = own | {each.symbol: each for each in unit.owner.loop_variables}
    return [
        known.get(each) or Argument(each, int) for each in sorted(symbols, key=place)
    ]


def write_classes(network: Network) -> Classes:
    classes = Classes(network)
    return Classes(network, classes.shared) if classes.shared else classes
