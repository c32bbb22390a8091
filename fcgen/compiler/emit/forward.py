"""What `forward` does: one step a line, with a shape beside each that changes it."""

from typing import Any

from fcgen.compiler.catalog.tensors import TensorType
from fcgen.compiler.emit.calls import Call, call_layer
from fcgen.compiler.emit.code import Line
from fcgen.compiler.emit.units import File, Unit
from fcgen.compiler.emit.values import Values
from fcgen.compiler.emit.variables import Variables
from fcgen.compiler.resolve.definitions import FormulaDef, LayerDef, RepeatDef, StepDef
from fcgen.compiler.resolve.plan import Ref, Step
from fcgen.compiler.symbolic import Expr, show
from fcgen.compiler.symbolic.bindings import first_binding
from fcgen.compiler.symbolic.nodes import BOXES, is_op, name, rewrite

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
        self.types = dict(unit.inputs)
        self.values = Values(unit, self.variables, self.types)
        self.lines: list[Line] = []
        self.shapes: dict[int, TensorType] = {}  # to note beside a line
        self._typed = set(self.variables.holds)  # known to be Tensors, not Any
        for at, defined in enumerate(unit.steps):
            self._step(at, defined)
        self._return()

    def signature(self) -> Line:
        parameters = [f"{self.variables[ref]}: Tensor" for ref in self.unit.inputs]
        for step, variable in self.modules.items():
            is_list = step.form == "repeat" and self._is_looped(self.file.defined[step])
            parameters.append(f"{variable}: nn.Module{'List' * is_list}")
        parameters += [f"{self.values.sizes[s]}: int" for s in self.values.passed_sizes]
        returned = ", ".join(["Tensor"] * len(self.unit.outputs))
        returned = f"tuple[{returned}]" if len(self.unit.outputs) > 1 else returned
        return Line(f"def forward(self, {', '.join(parameters)}) -> {returned}:")

    def body(self, arguments: dict[Expr, str]) -> tuple[Line, ...]:
        """`arguments` has the constructor's names for sizes, which comments use too."""
        lines = list(self.lines)

        def named(size: Expr) -> Any:
            if size in arguments:
                return name(arguments[size])
            return size if size.op in BOXES else NotImplemented

        for at, type_ in self.shapes.items():
            shape = rewrite(type_.shape, named)
            if (
                first_binding(shape) is None
                and len(shown := show(shape)) <= _LONGEST_SHAPE
            ):
                lines[at] = lines[at]._replace(comment=shown)
        return (*self.values.read_sizes(), *lines)

    def _is_looped(self, defined: StepDef) -> bool:
        is_repeat = isinstance(defined.made, RepeatDef)
        return is_repeat and is_looped(self.file, defined, self.unit)

    def _module(self, step: Step) -> str:
        if step in self.modules or step.holder is None:
            return self.modules.get(step) or f"self.{step.name}"
        item = step.holder.items[step]
        return f"self.{step.holder.name}[{item if step.holder.is_list else show(item)}]"

    def _step(self, at: int, defined: StepDef) -> None:
        step = defined.step
        target = self.file.defined[step.reuses] if step.reuses else defined
        module = self._module(target.step)
        reads = [self.variables[ref] for ref in step.reads]
        passed_on = Call(reads[step.passes_on]) if reads else Call("")
        conditions = self._conditions(defined, target, module)
        if conditions is None:
            self._assign(at, defined, passed_on)
            return
        call = None if self._is_looped(target) else self._call(target, module, reads)
        if call is not None and not conditions:
            self._assign(at, defined, call)
            return
        # The result starts as what it passes on, and changes if the step runs.
        variable = self._assign(at, defined, passed_on, step.reads[step.passes_on])
        depth = 1 if conditions else 0
        if conditions:
            self.lines.append(Line(f"if {' and '.join(conditions)}:"))
        if call is None:
            if variable == "_":
                variable = self.variables.temporary("unused")
                self.lines.append(Line(f"{variable} = {reads[0]}", depth))
            self._loop(target, module, variable, depth)
        else:
            assignment = f"{variable}{', _' * call.is_pair} = {call.value}"
            self.lines += [Line(text, depth) for text in (*call.before, assignment)]

    def _conditions(
        self, defined: StepDef, target: StepDef, module: str
    ) -> list[str] | None:
        """What must hold for the step to run; None if it never does.

        `target` is the step that made the module: an earlier one, for a `use`.
        """
        is_formula, is_loop = (
            isinstance(target.made, FormulaDef),
            self._is_looped(target),
        )
        # A module is left out by the constructor; a formula or a `use` only here.
        own = defined.when if is_formula or target is not defined else True
        # An nn.Identity can stand in only for a module that takes and gives one tensor.
        is_alike = target.step.is_plain and len(defined.step.reads) == 1 and not is_loop
        exists = True if is_formula or is_alike else target.when
        if own is False or exists is False:
            return None
        conditions = []
        if own is not True:
            text = self.values.condition(own, defined.step.name)
            is_loose = exists is not True and (" or " in text or " if " in text)
            conditions.append(f"({text})" if is_loose else text)
        if exists is not True and is_loop:
            conditions.append(f"isinstance({module}, nn.ModuleList)")
        elif exists is not True:
            conditions.append(f"not isinstance({module}, nn.Identity)")
        return conditions

    def _call(self, target: StepDef, module: str, reads: list[str]) -> Call:
        step, made = target.step, target.made
        if isinstance(made, FormulaDef):
            code = self.values.code(made.code, reads)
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
                made, module, module, reads, named, temporary, self.values.spell
            )
        value = f"{module}({', '.join(reads)})"
        return Call(f"{reads[0]} + {value}" if step.entry.kind == "residual" else value)

    def _loop(self, repeat: StepDef, module: str, variable: str, depth: int) -> None:
        body, made = repeat.step.body, repeat.made
        assert body is not None and isinstance(made, RepeatDef)
        item = self.variables.temporary("block")
        if module.endswith("]"):
            module += ".children()"  # To a type checker, an item is any module.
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
                *map(self.values.symbol, sizes),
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
