"""From a constructor's statements to its function: its arguments, and all its names."""

from collections.abc import Container

from fcgen.compiler.emit import signatures
from fcgen.compiler.emit.constructor.builder import Builder
from fcgen.compiler.emit.constructor.guards import checks_first
from fcgen.compiler.emit.constructor.idioms import idiomatic
from fcgen.compiler.emit.constructor.locals import name_locals, prune, skip_copies
from fcgen.compiler.emit.python.code import FunctionCode, FunctionParameter
from fcgen.compiler.emit.python.names import CALLED_BUILTINS, Names, with_names
from fcgen.compiler.emit.python.statements import Evaluate, without_self_copies
from fcgen.compiler.emit.units import Unit
from fcgen.compiler.resolve.definitions import Argument
from fcgen.compiler.resolve.dependencies import is_size
from fcgen.compiler.symbolic.nodes import Attribute, Symbol, call


def as_function(
    unit: Unit, builder: Builder, class_names: Container[str]
) -> tuple[FunctionCode, dict[Symbol, str]]:
    """The function, and the name of each of its arguments, in their order."""
    read: set[Symbol] = set()
    statements = prune(builder.statements, builder.locals, read)
    statements = checks_first(statements, builder.locals)
    skip_copies(statements, builder.locals)
    is_named = unit.role == "named"
    arguments = list(unit.owner.arguments)
    if not is_named:
        arguments = _inner_arguments(unit, read - builder.locals.keys())
    taken = Names(class_names)
    names = _name_arguments(unit, arguments, taken)
    local_names = name_locals(statements, builder.locals, Names(taken, CALLED_BUILTINS))
    body = idiomatic(without_self_copies(with_names(statements, names | local_names)))
    parameters = (signatures.parameter(a, names[a.symbol], is_named) for a in arguments)
    return FunctionCode("", tuple(parameters), None, body), names


def as_init(function: FunctionCode) -> tuple[FunctionCode, ...]:
    """The function as `__init__`; or nothing, where the base class's will do."""
    if not function.parameters and not function.body:
        return ()
    parameters = (FunctionParameter("self"), *function.parameters)
    body = [Evaluate(call(Attribute(call("super"), "__init__"))), *function.body]
    return (FunctionCode("__init__", parameters, None, body),)


def _name_arguments(
    unit: Unit, arguments: list[Argument], taken: Names
) -> dict[Symbol, str]:
    """The spec's own choose first, so that they keep their names."""
    own = {each.symbol for each in unit.owner.arguments}
    names = {each.symbol: each.name for each in arguments}
    for symbol in own & names.keys():
        taken.take(symbol.id)
    for symbol in names:
        if symbol not in own:
            wanted = f"in_{symbol.id}" if is_size(symbol) else symbol.id
            names[symbol] = taken.fresh(wanted)
    return names


def _inner_arguments(unit: Unit, symbols: set[Symbol]) -> list[Argument]:
    """The input's sizes, then loop variables, then the spec's own in their order."""
    shape = [size for type_ in unit.inputs.values() for size in type_.shape]
    own = {each.symbol: each for each in unit.owner.arguments}
    order = {each: at for at, each in enumerate(own)}

    def place(each: Symbol) -> tuple[int, int, str]:
        if each in shape or (is_size(each) and each not in own):
            return 0, shape.index(each) if each in shape else 0, each.owner
        return (2, order[each], "") if each in own else (1, 0, each.owner)

    known = own | {each.symbol: each for each in unit.owner.loop_variables}
    return [
        known.get(each) or Argument(each, each.type)
        for each in sorted(symbols, key=place)
    ]
