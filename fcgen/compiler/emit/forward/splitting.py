"""Giving parts of a long formula lines of their own, so that none breaks in the middle."""

from collections.abc import Iterator

from fcgen.compiler.catalog.functions.traits import traits
from fcgen.compiler.emit.forward.variables import Variables
from fcgen.compiler.emit.python.lines import LINE_LENGTH
from fcgen.compiler.emit.python.statements import Assign, Statement, replacing
from fcgen.compiler.resolve.definitions import FormulaDef, StepDef
from fcgen.compiler.symbolic import Value, show
from fcgen.compiler.symbolic.nodes import (
    Attribute,
    Binary,
    FunctionCall,
    Index,
    Keyword,
    ListDisplay,
    Name,
    Negate,
    rewrite,
    symbols_in,
)

_MOST_LINES = 4
_SHORTEST_PART = 24  # in characters; less is not worth a variable


def split(
    statement: Statement, steps: tuple[StepDef, ...], variables: Variables
) -> list[Statement]:
    """Lines that each fit; or, if a few will not do, the statement that runs the steps."""
    is_formula = steps and all(isinstance(each.made, FormulaDef) for each in steps)
    if not (is_formula and isinstance(statement, Assign)):
        return [statement]
    if _fits(statement, variables) or not _may_split(statement, steps):
        return [statement]
    lines, rest = list[Statement](), statement
    while not _fits(rest, variables):
        name = variables.define_part(steps[-1])
        parts = [
            part
            for part in _parts(rest.value)
            if _is_long(part) and _is_tensor(part, variables)
            if variables.would_fit(Assign(name, part))
        ]
        if not parts or len(lines) + 1 == _MOST_LINES:
            return [statement]
        longest = max(parts, key=lambda part: len(show(part)))
        lines.append(Assign(name, longest))
        rest = rest._replace(value=rewrite(rest.value, replacing({longest: name})))
    return [*lines, rest]


def _fits(statement: Assign, variables: Variables) -> bool:
    return variables.would_fit(statement._replace(comment=""))


def _may_split(statement: Assign, steps: tuple[StepDef, ...]) -> bool:
    """Parts run in another order, so none may draw random numbers."""
    codes = (each.made.code for each in steps if isinstance(each.made, FormulaDef))
    is_random = any(traits(code).random for code in codes)
    return not is_random and len(show(statement.value)) <= _MOST_LINES * LINE_LENGTH


def _is_long(value: Value) -> bool:
    return len(show(value)) >= _SHORTEST_PART


def _parts(value: Value) -> Iterator[Value]:
    """What is always computed on the way to the value, apart from tuples and lists."""
    operands: tuple[Value, ...] = ()
    match value:
        case Binary(_, left, right):
            operands = left, right
        case Negate(operand) | Keyword(_, operand):
            operands = (operand,)
        case Index(of) | Attribute(of):  # It may be the result of `chunk` or `topk`.
            yield from _parts(of)
        case FunctionCall("torch.cat" | "torch.stack", (ListDisplay(items), *_)):
            # Several long items read best below one another.
            operands = items if sum(map(_is_long, items)) == 1 else ()
        case FunctionCall("torch.cat" | "torch.stack"):
            pass
        case FunctionCall(Attribute(of), arguments):
            operands = of, *arguments
        case FunctionCall(str(), arguments):
            operands = arguments
    for each in operands:
        yield each
        yield from _parts(each)


def _is_tensor(value: Value, variables: Variables) -> bool:
    if not isinstance(value, Binary | Negate | Index | FunctionCall):
        return False
    tensors = {
        each: Name("$0")
        for each in symbols_in(value)
        if each in variables.results or each in variables.inputs
    }
    return traits(rewrite(value, replacing(tensors))).is_tensor
