"""A method that runs steps, such as `forward`, with a shape beside each change."""

from collections.abc import Mapping

from fcgen.compiler.emit.code import TENSOR, Function, Parameter
from fcgen.compiler.emit.names import with_names
from fcgen.compiler.emit.statements import (
    Assign,
    Return,
    Statement,
    without_self_copies,
)
from fcgen.compiler.emit.steps import StepWriter
from fcgen.compiler.emit.units import File, Unit, needs_loop
from fcgen.compiler.emit.values import Attributes, Values
from fcgen.compiler.emit.variables import Variables
from fcgen.compiler.symbolic import Expr, Value, show
from fcgen.compiler.symbolic.bindings import first_binding
from fcgen.compiler.symbolic.nodes import (
    Attribute,
    Binding,
    FunctionCall,
    Index,
    Name,
    Symbol,
    rewrite,
    rewrite_inside,
    symbols_in,
)

_LONGEST_SHAPE = 60


class Forward:
    """The unit's steps are written at once, which fills in `attributes`. The method is
    finished after the constructor, whose names for sizes its comments use."""

    def __init__(self, file: File, unit: Unit, attributes: Attributes) -> None:
        self.file, self.unit = file, unit
        self.variables = Variables(unit)
        self.values = Values(unit, self.variables, attributes)
        self.writer = StepWriter(file, unit, self.values)
        self.statements = [
            statement for step in unit.steps for statement in self.writer.write(step)
        ]

    def method(self, name: str, size_names: Mapping[Expr, str]) -> Function:
        statements = [self._with_shape(each, size_names) for each in self.statements]
        statements = self.values.read_sizes() + self._returning(statements)
        named = with_names(statements, self.variables.choose_names(statements))
        count = len(self.unit.outputs)
        returns = Index(Name("tuple"), (TENSOR,) * count) if count > 1 else TENSOR
        return Function(name, self._parameters(), returns, without_self_copies(named))

    def _parameters(self) -> tuple[Parameter, ...]:
        parameters = [Parameter("self")]
        parameters += (Parameter(id, TENSOR) for id in self.variables.inputs.values())
        for step, variable in self.writer.passed_modules.items():
            is_list = needs_loop(self.file, self.file.defined[step], self.unit)
            type_ = Name("nn.ModuleList" if is_list else "nn.Module")
            parameters.append(Parameter(variable.id, type_))
        for size in self.values.passed_sizes:
            parameters.append(Parameter(self.values.sizes[size].id, Name("int")))
        return tuple(parameters)

    def _with_shape(
        self, statement: Statement, size_names: Mapping[Expr, str]
    ) -> Statement:
        """The statement, with its result's shape as a comment if it changes that."""
        if not isinstance(statement, Assign) or isinstance(statement.value, Symbol):
            return statement
        results = symbols_in(statement.target)
        if len(results) != 1:
            return statement
        defined = self.variables.results[next(iter(results))].defined
        shape = defined.outputs[0].shape
        if defined.inputs and defined.inputs[0].shape == shape:
            return statement

        def named(size: Expr) -> Value:
            if size in size_names:
                return Name(size_names[size])
            return size if isinstance(size, Binding) else rewrite_inside(size, named)

        shown = rewrite(shape, named)
        if first_binding(shown) is not None or len(show(shown)) > _LONGEST_SHAPE:
            return statement
        return statement._replace(comment=show(shown))

    def _returning(self, statements: list[Statement]) -> list[Statement]:
        returned = tuple(self.variables[ref] for ref in self.unit.outputs)
        if len(returned) > 1:
            return [*statements, Return(returned)]
        (output,) = returned
        match statements[-1:]:
            case [Assign(target, value, _, comment)] if target is output:
                if self._is_typed(value):
                    return [*statements[:-1], Return(value, comment)]
        result = (
            self.variables.results.get(output) if isinstance(output, Symbol) else None
        )
        if result is not None and len(result.defined.outputs) > 1:
            out = self.variables.fresh("out")  # An unpacked result has no annotation.
            return [*statements, Assign(out, output, TENSOR), Return(out)]
        return [*statements, Return(output)]

    def _is_typed(self, value: Value) -> bool:
        """Whether a type checker knows the value to be a Tensor, and not `Any`."""
        match value:
            case FunctionCall("torch.cat"):
                return True
            case FunctionCall(Attribute(of, "reshape" | "permute")):
                return of in self.variables.inputs
        return False
