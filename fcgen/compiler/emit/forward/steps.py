"""The statements that run each step of a method."""

from functools import reduce

from fcgen.compiler.emit import snippets
from fcgen.compiler.emit.forward.calls import call_layer
from fcgen.compiler.emit.forward.loops import LoopWriter
from fcgen.compiler.emit.forward.parameters import module_in
from fcgen.compiler.emit.forward.sites import LayerCall, StepCode, is_given
from fcgen.compiler.emit.forward.values import Values
from fcgen.compiler.emit.python.code import SELF, TENSOR, is_a
from fcgen.compiler.emit.python.statements import (
    Assign,
    Declare,
    Evaluate,
    If,
    Statement,
    comments_on,
    replacing,
    rewritten,
)
from fcgen.compiler.emit.units import File, Unit, needs_loop
from fcgen.compiler.resolve.definitions import FormulaDef, LayerDef, StepDef
from fcgen.compiler.resolve.plan import Step
from fcgen.compiler.symbolic import Expr, Value
from fcgen.compiler.symbolic.nodes import (
    Binary,
    Logical,
    Not,
    call,
    rewrite,
    rewrite_inside,
)


class StepWriter:
    def __init__(self, file: File, unit: Unit, values: Values) -> None:
        self.file, self.unit = file, unit
        self.values, self.variables = values, values.variables
        self.passed_modules = {
            step: self.variables.fresh(step.name) for step in unit.modules
        }
        self.loops = LoopWriter(file, unit, values, self._module, self._statements)

    def write(self, defined: StepDef) -> list[Statement]:
        statements = self._statements(defined)
        if self.unit.role != "formula":  # A module has its comment where it is made.
            statements = self._comments(defined) + statements
        return self.values.dtypes.take_definitions() + statements

    def _comments(self, defined: StepDef) -> list[Statement]:
        """The docs of the formulas and uses that the step's lines hold."""
        step = defined.step
        inline = step.body.steps if step.body and step.body.lone else [step]
        docs = (each.entry.doc for each in inline if not each.makes_module)
        return [comment for doc in docs for comment in comments_on(doc)]

    def _statements(self, defined: StepDef) -> list[Statement]:
        step = defined.step
        # The step that made the module: an earlier one, for a `use`.
        maker = self.file.defined[step.reuses] if step.reuses else defined
        conditions = self._conditions(defined, maker)
        is_loop = needs_loop(self.file, maker, self.unit) and not maker.step.is_parallel
        if conditions == [] and not is_loop:
            return self._always(defined, self._code(step, maker))
        if len(step.gives) > 1:  # A loop, which always runs.
            starts = [self.values.tensor(ref, step) for ref in step.reads]
            copies = map(Assign, self.variables.define(defined), starts)
            lists = self.loops.start_lists(step)
            return [*copies, *lists, self.loops.repeat(step, maker)]
        # The result starts as what the step passes on, and changes if the step runs.
        passed_on = self.values.tensor(step.reads[step.passes_on], step)
        code = None if is_loop or conditions is None else self._code(step, maker)
        statements = self._assign(defined, StepCode(passed_on))
        statements += self.loops.start_lists(step)
        if conditions is None:
            return statements
        result = self.variables[step.gives[0]]
        if code is None:
            body = [self.loops.repeat(step, maker)]
        else:
            # It reads the copy, so that the original's name can be used again.
            body = rewritten(code.assigned_to(result), replacing({passed_on: result}))
        if not conditions:
            return [*statements, *body]
        test = reduce(lambda left, right: Logical("and", left, right), conditions)
        return [*statements, If(test, body, [])]

    def _always(self, defined: StepDef, code: StepCode) -> list[Statement]:
        """A formula that only picks one of a step's results needs no line."""
        statements = self._assign(defined, code)
        if defined.step.entry.name or not self.variables.is_unpacked(code.value):
            return statements
        assert isinstance(code.value, Expr)
        self.variables.bind(defined.step.gives[0], code.value)
        return list(code.before)

    def _assign(self, defined: StepDef, code: StepCode) -> list[Statement]:
        targets = self.variables.define(defined)
        if len(targets) > 1:
            return code.assigned_to(targets)
        if defined.step.gives == self.unit.outputs and not self.unit.fields:
            # A module returns `Any`, which a strict type checker does not let through.
            if code.write:
                return [Declare(targets[0], TENSOR), *code.write(targets[0])]
            return [*code.before, Assign(targets[0], code.result, TENSOR)]
        return code.assigned_to(targets[0])

    def _module(self, step: Step) -> Expr:
        if step in self.passed_modules:
            return self.passed_modules[step]
        if step in self.loops.in_hand:
            return self.loops.in_hand[step]
        return SELF if self.unit.role == "parallel" else module_in(SELF, step)

    def _conditions(self, defined: StepDef, maker: StepDef) -> list[Value] | None:
        """What must hold for the step to run; None if it never does."""
        if defined.when is True and maker.when is True and not defined.step.needs:
            return []
        is_formula = isinstance(maker.made, FormulaDef)
        is_loop = needs_loop(self.file, maker, self.unit)
        # A module is left out by the constructor; a formula or a `use` only here.
        own = defined.when if is_formula or maker is not defined else True
        # An nn.Identity can stand in only for a module that takes and gives one tensor.
        is_alike = maker.step.is_plain and len(defined.step.reads) == 1 and not is_loop
        exists = True if is_formula or is_alike else maker.when
        if own is False or exists is False:
            return None
        needed = (self.variables[ref] for ref in defined.step.needs)
        conditions: list[Value] = list(map(is_given, needed))
        if own is not True:
            conditions.append(self.values.condition(own, defined.step.name))
        if exists is not True and is_loop:
            conditions.append(is_a(self._module(maker.step), "nn.ModuleList"))
        elif exists is not True:
            conditions.append(Not(is_a(self._module(maker.step), "nn.Identity")))
        return conditions

    def _code(self, step: Step, maker: StepDef) -> StepCode:
        if isinstance(maker.made, FormulaDef):
            code = self.values.read(self.file.casts.formulas[step], step.operands)
            code = self._probed(code)
            if not maker.checks_shapes:
                return StepCode(code)
            if step.entry.kind == "add":
                return StepCode(self._checked_sum(code))
            asserts = []
            for guard in maker.made.assertions:
                test = self.values.read(guard.condition, step.operands)
                asserts.append(Evaluate(call("torch._assert", test, guard.message)))
            return StepCode(code, tuple(asserts))
        if maker.step.is_parallel:
            joined = self.loops.parallel(step, maker)
            return joined._replace(value=self._probed(joined.value))
        module = self._module(maker.step)
        inputs = [self.values.tensor(ref, step) for ref in step.reads]
        if isinstance(maker.made, LayerDef) and not maker.step.is_plain:
            refs = maker.step.named_reads
            named = {key: self.values.tensor(ref, step) for key, ref in refs.items()}
            optional = {key for key, ref in refs.items() if self.unit.may_be_none(ref)}
            temporary, read = self.variables.temporary, self.values.read
            state = tuple(step.state)
            site = LayerCall(module, inputs, named, temporary, read, optional, state)
            return call_layer(self.file, maker.made, site)
        if maker.step.entry.kind == "residual":
            code = Binary("+", inputs[0], call(module, *inputs))
            return StepCode(self._checked_sum(code) if maker.checks_shapes else code)
        return StepCode(call(module, *inputs))

    def _probed(self, code: Value) -> Value:
        return call(self.file.probe, code) if self.file.probe else code

    def _checked_sum(self, code: Value) -> Value:
        def checked(part: Expr) -> Value:
            match part:
                case Binary("+", left, right):
                    add = self.file.snippet(snippets.ADD_ALIKE)
                    return call(add, rewrite(left, checked), right)
            return rewrite_inside(part, checked)

        return rewrite(code, checked)
