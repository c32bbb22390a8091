"""What `forward` does: one step a line, with a shape beside each that changes it."""

from typing import Any

from fcgen.catalog.tensors import TensorType
from fcgen.emit.calls import Call, call_layer
from fcgen.emit.code import Line, unused_name
from fcgen.emit.lowering import as_python, looped_parts
from fcgen.emit.units import File, Unit
from fcgen.emit.variables import Variables
from fcgen.resolve import names
from fcgen.resolve.definitions import FormulaDef, LayerDef, RepeatDef, StepDef
from fcgen.resolve.needs import find_size, is_size
from fcgen.resolve.plan import Ref, Step
from fcgen.symbolic import Expr, Value, show
from fcgen.symbolic.nodes import is_op, name, rewrite
from fcgen.symbolic.printer import show_condition

_LONGEST_SHAPE = 60


def is_looped(file: File, repeat: StepDef, unit: Unit) -> bool:
    """Whether the passes take more than their input, which an nn.Sequential cannot give."""
    body = repeat.step.body
    assert body is not None
    if body.is_flat or body.is_one_block:
        return not repeat.step.is_plain
    return not repeat.step.is_plain or bool(file.body_class(repeat, unit).sizes)


class Forward:
    def __init__(self, file: File, unit: Unit) -> None:
        self.file, self.unit = file, unit
        self.variables = Variables(unit)
        self.modules = {step: self.variables.fresh(step.name) for step in unit.modules}
        self.sizes: dict[Expr, str] = {}
        self.stored: dict[Expr, str] = {}  # what the constructor must keep on self
        self.dtype_buffer = ""
        self.attributes = {*names.MODULE_ATTRIBUTES, *names.GRAPH_ATTRIBUTES}
        self.attributes.update(each.step.name for each in unit.steps)
        self.attributes.update(each.name for each in unit.owner.tensors)
        self.types = dict(unit.inputs)
        self.lines: list[Line] = []
        self.shapes: dict[int, TensorType] = {}  # to note beside a line
        self._typed = set(self.variables.holds)  # known to be Tensors, not Any
        for at, defined in enumerate(unit.steps):
            self._step(at, defined)
        self._return()

    @property
    def passed_sizes(self) -> tuple[Expr, ...]:
        inputs = self.unit.inputs.values()
        return tuple(size for size in self.sizes if find_size(size, inputs) is None)

    def signature(self) -> Line:
        parameters = [f"{self.variables[ref]}: Tensor" for ref in self.unit.inputs]
        for step, variable in self.modules.items():
            is_list = step.form == "repeat" and self._is_looped(self.file.defined[step])
            parameters.append(f"{variable}: nn.Module{'List' * is_list}")
        parameters += [f"{self.sizes[size]}: int" for size in self.passed_sizes]
        returned = ", ".join(["Tensor"] * len(self.unit.outputs))
        returned = f"tuple[{returned}]" if len(self.unit.outputs) > 1 else returned
        return Line(f"def forward(self, {', '.join(parameters)}) -> {returned}:")

    def body(self, arguments: dict[Expr, str]) -> tuple[Line, ...]:
        """`arguments` has the constructor's names for sizes, which comments use too."""
        lines = list(self.lines)
        for at, type_ in self.shapes.items():
            shape = rewrite(
                type_.shape,
                lambda e: name(arguments[e]) if e in arguments else NotImplemented,
            )
            if not looped_parts(shape) and len(shown := show(shape)) <= _LONGEST_SHAPE:
                lines[at] = lines[at]._replace(comment=shown)
        return (*self._read_sizes(), *lines)

    def _read_sizes(self) -> list[Line]:
        lines, inputs = [], self.unit.inputs
        places = {
            find_size(size, inputs.values()): id for size, id in self.sizes.items()
        }
        for number, (ref, type_) in enumerate(inputs.items()):
            axes = [places.get((number, axis), "_") for axis in range(len(type_.shape))]
            read = [axis for axis, id in enumerate(axes) if id != "_"]
            if len(read) > 1:
                lines.append(Line(f"{', '.join(axes)} = {self.variables[ref]}.shape"))
            elif read:
                lines.append(
                    Line(f"{axes[read[0]]} = {self.variables[ref]}.shape[{read[0]}]")
                )
        return lines

    def _symbol(self, symbol: Expr) -> str:
        is_readable = find_size(symbol, self.unit.inputs.values()) is not None
        if is_size(symbol) and (is_readable or self.unit.role == "body"):
            if symbol not in self.sizes:
                self.sizes[symbol] = self.variables.fresh(symbol.args[0])
            return self.sizes[symbol]
        if symbol not in self.stored:
            self.stored[symbol] = self._attribute(symbol.args[0])
        return f"self.{self.stored[symbol]}"

    def _attribute(self, wanted: str) -> str:
        chosen = unused_name(
            wanted + "_" * (wanted in self.attributes), self.attributes
        )
        self.attributes.add(chosen)
        return chosen

    def _dtype(self) -> str:
        for variable, ref in self.variables.holds.items():
            if self.types[ref].is_float:
                return f"{variable}.dtype"
        self.dtype_buffer = self.dtype_buffer or self._attribute("dtype_anchor")
        return f"self.{self.dtype_buffer}.dtype"

    def _code(self, code: Any, reads: list[str]) -> Any:
        def replace(part: Expr) -> Any:
            if part.op == "symbol":
                return name(self._symbol(part))
            if part.op != "name" or not part.args[0].startswith("$"):
                return NotImplemented
            if part.args[0] == "$device":
                return name(f"{next(iter([*reads, *self.variables.holds]))}.device")
            is_dtype = part.args[0] == "$dtype"
            return name(self._dtype() if is_dtype else reads[int(part.args[0][1:])])

        return rewrite(as_python(code), replace)

    def _spell(self, value: Value) -> str:
        return show(self._code(value, []))

    def _is_looped(self, defined: StepDef) -> bool:
        is_repeat = isinstance(defined.made, RepeatDef)
        return is_repeat and is_looped(self.file, defined, self.unit)

    def _module(self, step: Step) -> str:
        return self.modules.get(step) or f"self.{step.name}"

    def _step(self, at: int, defined: StepDef) -> None:
        step = defined.step
        target = self.file.defined[step.reuses] if step.reuses else defined
        module, reads = (
            self._module(target.step),
            [self.variables[r] for r in step.reads],
        )
        is_formula, is_loop = (
            isinstance(target.made, FormulaDef),
            self._is_looped(target),
        )
        # An nn.Identity can stand in only for a module that takes and gives one tensor.
        takes_identity = target.step.is_plain and len(reads) == 1 and not is_loop
        own_when = defined.when if is_formula or step.reuses else True
        if own_when is False or (target.when is False and not takes_identity):
            self._assign(at, defined, Call(reads[step.passes_on]))
            return
        conditions = []
        if own_when is not True:
            text = show_condition(self._code(own_when, reads))
            is_loose = target.when is not True and step.reuses and " or " in text
            conditions.append(f"({text})" if is_loose else text)
        if target.when is not True and not (is_formula or takes_identity):
            test = (
                "isinstance({}, nn.ModuleList)"
                if is_loop
                else "not isinstance({}, nn.Identity)"
            )
            conditions.append(test.format(module))
        call = None if is_loop else self._call(target, module, reads)
        if call is not None and not conditions:
            self._assign(at, defined, call)
            return
        # The result starts as what it passes on, and changes if the step runs.
        passed = step.reads[step.passes_on]
        variable = self._assign(at, defined, Call(reads[step.passes_on]), passed)
        depth = 1 if conditions else 0
        self.lines += [Line(f"if {' and '.join(conditions)}:")] * depth
        if call is None:
            if variable == "_":
                variable = self.variables.temporary("unused")
                self.lines.append(Line(f"{variable} = {reads[0]}", depth))
            self._loop(target, module, variable, depth)
        else:
            self.lines += [Line(text, depth) for text in call.before]
            self.lines.append(
                Line(f"{variable}{', _' * call.is_pair} = {call.value}", depth)
            )

    def _call(self, target: StepDef, module: str, reads: list[str]) -> Call:
        step, made = target.step, target.made
        if isinstance(made, FormulaDef):
            code = self._code(made.code, reads)
            function = code.args[0] if is_op(code, "call") else None
            is_typed = function == "torch.cat" or (
                step.entry.kind in ("reshape", "permute") and reads[0] in self._typed
            )
            return Call(show(code), is_typed=is_typed)
        if isinstance(made, LayerDef) and not step.is_plain:
            named = {
                option: self.variables[ref] for option, ref in step.named_reads.items()
            }
            temporary = self.variables.temporary
            return call_layer(
                made, module, module, reads, named, temporary, self._spell
            )
        value = f"{module}({', '.join(reads)})"
        return Call(f"{reads[0]} + {value}" if step.entry.kind == "residual" else value)

    def _loop(self, repeat: StepDef, module: str, variable: str, depth: int) -> None:
        body, made = repeat.step.body, repeat.made
        assert body is not None and isinstance(made, RepeatDef)
        item = self.variables.temporary("block")
        self.lines.append(Line(f"for {item} in {module}:", depth))
        if body.is_one_block:
            reads = body.steps[0].reads
            arguments = [
                variable if r is body.input else self.variables[r] for r in reads
            ]
            if made.steps[0].when is not True:
                self.lines.append(
                    Line(f"if isinstance({item}, nn.Identity):", depth + 1)
                )
                skip = f"{variable} = {arguments[0]}"
                self.lines += [Line(skip, depth + 2)] * (arguments[0] != variable)
                self.lines.append(Line("continue", depth + 2))
        else:
            sizes = self.file.body_class(repeat, self.unit).sizes
            arguments = [variable, *(self.variables[ref] for ref in body.outer_results)]
            arguments += [
                *map(self._module, body.outer_modules),
                *map(self._symbol, sizes),
            ]
        self.lines.append(
            Line(f"{variable} = {item}({', '.join(arguments)})", depth + 1)
        )

    def _assign(
        self, at: int, defined: StepDef, call: Call, updates: Ref | None = None
    ) -> str:
        step, value = defined.step, call.value
        self.types.update(zip(step.gives, defined.outputs, strict=True))
        targets = self.variables.assign(step, at, updates)
        if updates is not None and targets == ["_"]:
            return "_"
        self._typed.difference_update(targets)
        left = ", ".join(targets) + ", _" * call.is_pair
        self.lines += map(Line, call.before)
        if step.gives == self.unit.outputs and len(targets) == 1:
            self._typed.add(targets[0])
            left, value = f"{targets[0]}: Tensor", value + "[0]" * call.is_pair
            if call.is_typed and at == len(self.unit.steps) - 1:
                left = ""
        if left != value:
            changed = defined.outputs[0].shape not in [
                t.shape for t in defined.inputs[:1]
            ]
            if changed and len(targets) == 1 and updates is None:
                self.shapes[len(self.lines)] = defined.outputs[0]
            self.lines.append(Line(f"{left} = {value}" if left else f"return {value}"))
        return targets[0]

    def _return(self) -> None:
        if self.lines and self.lines[-1].text.startswith("return "):
            return
        returned = [self.variables[ref] for ref in self.unit.outputs]
        if (
            len(returned) == 1
            and returned[0] not in self._typed
            and "." not in returned[0]
        ):
            out = self.variables.fresh("out")
            self.lines.append(Line(f"{out}: Tensor = {returned[0]}"))
            returned = [out]
        self.lines.append(Line(f"return {', '.join(returned)}"))
