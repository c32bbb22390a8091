"""A method that runs steps, such as `forward`, with a shape beside each change."""

from collections.abc import Callable, Mapping
from functools import cache, partial

from fcgen.compiler.catalog.tensors import Shape, TensorType
from fcgen.compiler.emit.forward.nesting import nest
from fcgen.compiler.emit.forward.sites import is_given
from fcgen.compiler.emit.forward.steps import StepWriter
from fcgen.compiler.emit.forward.values import Attributes, Values
from fcgen.compiler.emit.forward.variables import Variables
from fcgen.compiler.emit.python.code import (
    TENSOR,
    TENSORS,
    FunctionCode,
    FunctionParameter,
)
from fcgen.compiler.emit.python.layout import METHOD_INDENT, fits_on_a_line
from fcgen.compiler.emit.python.names import with_names
from fcgen.compiler.emit.python.statements import (
    Assign,
    Evaluate,
    If,
    Return,
    Statement,
    without_self_copies,
)
from fcgen.compiler.emit.signatures import input_shape
from fcgen.compiler.emit.units import File, Unit, needs_loop
from fcgen.compiler.resolve.definitions import StepDef
from fcgen.compiler.resolve.plan import Ref
from fcgen.compiler.symbolic import Expr, Value, show
from fcgen.compiler.symbolic.bindings import first_binding
from fcgen.compiler.symbolic.nodes import (
    Attribute,
    Binary,
    Binding,
    Comparison,
    Conditional,
    FunctionCall,
    Index,
    Keyword,
    Name,
    Symbol,
    call,
    rewrite,
    rewrite_inside,
)

_LONGEST_SHAPE = 60


class Forward:
    """The unit's steps are written at once, which fills in `attributes`. The method is
    finished after the constructor, whose names for sizes its comments use."""

    def __init__(self, file: File, unit: Unit, attributes: Attributes) -> None:
        self.file, self.unit = file, unit
        self.variables = Variables(unit)
        self.values = Values(unit, self.variables, attributes, file.casts)
        self.writer = StepWriter(file, unit, self.values)
        self.statements = [
            statement for step in unit.steps for statement in self.writer.write(step)
        ]
        for ref, parts in unit.fills.items():
            self.statements += self.writer.loops.gather(ref, parts)
        self.returned = tuple(self.values.tensor(ref, None) for ref in unit.outputs)
        self.statements += self.values.dtypes.take_definitions()
        self.output_class = file.output_class(unit) if unit.fields else ""

    def method(self, name: str, size_names: Mapping[Expr, str]) -> FunctionCode:
        comment = partial(_shape_comment, cache(partial(_shape_text, size_names)))
        statements = nest(self._with_return(), self.variables, comment)
        statements = self._opening() + self._returning_at_once(statements)
        named = with_names(statements, self.variables.choose_names(statements))
        types = tuple(map(_annotation, self.unit.outputs))
        returns = Index(Name("tuple"), types) if len(types) > 1 else TENSOR
        returns = Name(self.output_class) if self.output_class else returns
        body = without_self_copies(map(_branching_if_long, named))
        return FunctionCode(name, self._parameters(), returns, body)

    def _opening(self) -> list[Statement]:
        checks: list[Statement] = []
        for ref, name in self.variables.input_names.items():
            type_ = self.unit.inputs[ref]
            if self.unit.checks_batch and type_.sample_shape:
                shape = "" if ref.origin == "input" else input_shape(self.unit, ref)
                check = batch_check(name, type_, shape)
                if ref.is_optional:
                    check = If(is_given(Name(name)), [check], [])
                checks.append(check)
        return [*checks, *self.values.read_sizes(), *self.values.dtypes.at_start]

    def _parameters(self) -> tuple[FunctionParameter, ...]:
        parameters = [FunctionParameter("self")]
        inputs = list(self.unit.inputs)
        for number, (ref, id) in enumerate(self.variables.input_names.items()):
            annotation = _annotation(ref)
            if self.unit.may_be_none(ref):
                annotation = Binary("|", TENSOR, None)
            has_default = self.unit.role == "named" and all(
                ref.is_optional for ref in inputs[number:]
            )
            default = Name("None") if has_default else None
            parameters.append(FunctionParameter(id, annotation, default))
        for step, variable in self.writer.passed_modules.items():
            is_list = needs_loop(self.file, self.file.defined[step], self.unit)
            type_ = Name("nn.ModuleList" if is_list else "nn.Module")
            parameters.append(FunctionParameter(variable.id, type_))
        for size in self.values.passed_sizes:
            variable = self.values.sizes[size]
            parameters.append(FunctionParameter(variable.id, Name("int")))
        return tuple(parameters)

    def _with_return(self) -> list[Statement]:
        returned = self.returned
        if self.output_class:
            fields = map(Keyword, self.unit.fields, returned)
            return [*self.statements, Return(call(self.output_class, *fields))]
        if len(returned) > 1:
            return [*self.statements, Return(returned)]
        (result,) = returned
        if self._is_annotated(result):
            return [*self.statements, Return(result)]
        match self.statements[-1:]:
            case [Assign(tuple(targets), value)] if result in targets:
                if self.variables.is_unpacked(result):  # It alone is of use.
                    last = Assign(result, Index(value, targets.index(result)), TENSOR)
                    return [*self.statements[:-1], last, Return(result)]
        out = self.variables.fresh("out")
        return [*self.statements, Assign(out, result, TENSOR), Return(out)]

    def _is_annotated(self, value: Expr) -> bool:
        """False for one of several results of a step, which are unpacked."""
        if isinstance(value, Symbol) and value in self.variables.results:
            return len(self.variables.results[value].defined.outputs) == 1
        return True

    def _returning_at_once(self, statements: list[Statement]) -> list[Statement]:
        """`out: Tensor = ...` is only there for type checkers; drop it if they agree."""
        match statements[-2:]:
            case [Assign(target, value, _, comment), Return(returned)]:
                if target is returned and self._is_typed(value):
                    return [*statements[:-2], Return(value, comment)]
        return statements

    def _is_typed(self, value: Value) -> bool:
        """Whether a type checker knows the value to be a Tensor, and not `Any`."""
        match value:
            case FunctionCall("torch.cat" | "torch.stack"):
                return True
            case FunctionCall(Attribute(FunctionCall("torch.stack"), "sum" | "mean")):
                return True
            case FunctionCall(Attribute(of, "reshape" | "permute")):
                return of in self.variables.inputs
        return False


def _annotation(ref: Ref) -> Expr:
    return TENSORS if ref.origin == "list" else TENSOR


def batch_check(name: str, type_: TensorType, shape: str = "") -> Statement:
    """Unlike an `if`, `torch._assert` can be traced by torch.fx."""
    has_rank = Comparison("==", call(Attribute(Name(name), "dim")), len(type_.shape))
    return Evaluate(call("torch._assert", has_rank, f"{name} must be {shape or type_}"))


def _branching_if_long(statement: Statement) -> Statement:
    """An `if` statement, for a conditional expression that is too long for a line."""
    match statement:
        case Assign(target, Conditional(test, then, otherwise), None):
            if not fits_on_a_line(Assign(target, statement.value), METHOD_INDENT):
                return If(test, [Assign(target, then)], [Assign(target, otherwise)])
    return statement


def _shape_comment(
    text: Callable[[Shape], str], value: Value, steps: tuple[StepDef, ...]
) -> str:
    """The shape of a line's result, if its steps change it and it is worth reading."""
    if not any(map(_changes_shape, steps)) or len(steps[-1].outputs) > 1:
        return ""
    match value:
        case FunctionCall(Attribute(_, "reshape" | "view"), sizes) if -1 not in sizes:
            return ""  # The call spells it out.
    return text(steps[-1].outputs[0].shape)


def _shape_text(size_names: Mapping[Expr, str], shape: Shape) -> str:
    """Empty if the shape is too long, or holds a size that has no name here."""

    def named(size: Expr) -> Value:
        if size in size_names:
            return Name(size_names[size])
        return size if isinstance(size, Binding) else rewrite_inside(size, named)

    shown = rewrite(shape, named)
    text = show(shown) if first_binding(shown) is None else ""
    return text if len(text) <= _LONGEST_SHAPE else ""


def _changes_shape(step: StepDef) -> bool:
    return not step.inputs or step.inputs[0].shape != step.outputs[0].shape
