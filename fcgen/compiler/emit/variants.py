"""A variant as a class method."""

from fcgen.compiler.emit.python.code import FunctionCode, FunctionParameter
from fcgen.compiler.emit.python.names import Names
from fcgen.compiler.emit.python.statements import Return
from fcgen.compiler.emit.signatures import parameter
from fcgen.compiler.resolve.definitions import Definition
from fcgen.compiler.symbolic import Value
from fcgen.compiler.symbolic.nodes import Keyword, Name, call


def class_method(
    name: str, values: dict[str, Value], model: Definition
) -> FunctionCode:
    remaining = [each for each in model.arguments if each.name not in values]
    cls = Names([each.name for each in remaining]).fresh("cls")
    parameters = (parameter(each, each.name, True) for each in remaining)
    own = (Keyword(param, value) for param, value in values.items())
    passed = (Keyword(each.name, Name(each.name)) for each in remaining)
    return FunctionCode(
        name,
        (FunctionParameter(cls), *parameters),
        model.name,  # in quotes, as the class does not exist yet
        [Return(call(Name(cls), *own, *passed))],
        is_class_method=True,
    )
