"""How a method names the model's float dtype, and the precise one."""

from collections.abc import Callable
from itertools import chain

from fcgen.compiler.analysis.precision import Casts
from fcgen.compiler.catalog.functions.operands import PRECISE_DTYPE
from fcgen.compiler.emit.forward.variables import Variables
from fcgen.compiler.emit.python.statements import Assign, Statement
from fcgen.compiler.emit.units import Unit
from fcgen.compiler.resolve.plan import Ref
from fcgen.compiler.symbolic import Expr
from fcgen.compiler.symbolic.nodes import Attribute, Name, call, walk


class Dtypes:
    """Where every float has the model's dtype, any tensor at hand shows it. Elsewhere
    it is kept in a variable: from the start if an input has it, or else from its first
    use. `anchor` gives a buffer that has it, for when no tensor does."""

    def __init__(
        self, unit: Unit, variables: Variables, casts: Casts, anchor: Callable[[], Expr]
    ) -> None:
        self.variables, self.wide, self.anchor = variables, casts.wide, anchor
        self.at_start: list[Statement] = []
        self._before_step: list[Statement] = []
        self._model: Name | None = None
        self._precise: Name | None = None
        self._floats = list(filter(self._is_float, unit.inputs))
        self._inputs = list(filter(self._has_model_dtype, unit.inputs))
        steps = [each.step for each in unit.steps]
        inline = [each.body for each in steps if each.body and each.body.lone]
        steps += [step for body in inline for step in body.steps]
        results = (*unit.inputs, *(ref for step in steps for ref in step.gives))
        codes = tuple(casts.formulas.get(step) for step in steps)
        has_wide = not self.wide.isdisjoint(results)
        self._are_mixed = has_wide or PRECISE_DTYPE in walk(codes)

    def model(self, operands: tuple[Ref, ...] = ()) -> Expr:
        if not self._are_mixed:
            return self._of_any(*operands)
        if self._model is None:
            dtype = self._of_any(*self._inputs)
            self._model = self._define("dtype", dtype, self._inputs)
        return self._model

    def precise(self) -> Expr:
        if self._precise is None:
            inputs = self._inputs or self._floats  # One that is precise gives the same.
            first = self.variables[inputs[0]] if inputs else None
            dtype = self.model() if first is None else Attribute(first, "dtype")
            wider = call("torch.promote_types", dtype, Name("torch.float32"))
            self._precise = self._define("precise", wider, inputs)
        return self._precise

    def take_definitions(self) -> list[Statement]:
        """The statements that must come before the code that was just written."""
        taken, self._before_step = self._before_step, []
        return taken

    def _define(self, wanted: str, value: Expr, inputs: list[Ref]) -> Name:
        """`inputs` are those that show the dtype."""
        name = self.variables.fresh(wanted)
        statements = self.at_start if inputs else self._before_step
        statements.append(Assign(name, value))
        return name

    def _of_any(self, *preferred: Ref) -> Expr:
        for ref in chain(preferred, self.variables.lasting()):
            if self._has_model_dtype(ref):
                return Attribute(self.variables[ref], "dtype")
        return Attribute(self.anchor(), "dtype")

    def _has_model_dtype(self, ref: Ref) -> bool:
        return self._is_float(ref) and ref not in self.wide

    def _is_float(self, ref: Ref) -> bool:
        types = self.variables.types
        is_float = ref in types and ref.origin != "list" and types[ref].is_float
        return is_float and not ref.is_optional
