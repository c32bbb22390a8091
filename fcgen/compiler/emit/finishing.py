"""From a constructor's statements to its arguments and its lines."""

from collections.abc import Container
from typing import Any

from fcgen.compiler.emit import signatures
from fcgen.compiler.emit.code import CALLED_BUILTINS, ClassCode, Names
from fcgen.compiler.emit.lowering import Block
from fcgen.compiler.emit.statements import name_locals, prune, skip_copies, to_lines
from fcgen.compiler.emit.units import Unit
from fcgen.compiler.resolve.definitions import Argument
from fcgen.compiler.resolve.needs import is_size
from fcgen.compiler.symbolic import Expr


def with_constructor(
    code: ClassCode, unit: Unit, block: Block, class_names: Container[str]
) -> tuple[ClassCode, dict[Expr, str]]:
    """The class with its constructor, and the names of its arguments, in their order."""
    read: set[Expr] = set()
    statements = prune(block.statements, read)
    skip_copies(statements)
    is_named = unit.role == "named"
    arguments = list(unit.owner.arguments)
    if not is_named:
        arguments = _inner_arguments(unit, read - block.locals.keys())
    own = {each.symbol for each in unit.owner.arguments}
    taken = Names(class_names)
    for (
        each
    ) in arguments:  # The spec's own choose first, so that they keep their names.
        if each.symbol in own:
            taken.take(each.name)
    names = {
        each.symbol: each.name
        if each.symbol in own
        else taken.fresh("in_" * is_size(each.symbol) + each.name)
        for each in arguments
    }
    parameters = (signatures.parameter(a, names[a.symbol], is_named) for a in arguments)
    reserved = Names(taken, CALLED_BUILTINS)
    local_names = name_locals(statements, block.locals, block.authored, reserved)
    lines = tuple(to_lines(statements, names | local_names))
    return code._replace(parameters=tuple(parameters), constructor=lines), names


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
