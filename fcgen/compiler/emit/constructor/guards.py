"""The checks in a constructor, for arguments that PyTorch would take and get wrong."""

from collections.abc import Container, Iterable
from contextlib import ExitStack
from typing import TypeGuard

from fcgen.compiler.emit.constructor.builder import Builder
from fcgen.compiler.emit.python.statements import (
    For,
    If,
    Raise,
    Statement,
    all_values,
    flattened,
)
from fcgen.compiler.resolve.definitions import Guard
from fcgen.compiler.symbolic import Condition, Expr, Value, all_of, invert
from fcgen.compiler.symbolic.nodes import (
    Binary,
    Comparison,
    FunctionCall,
    Symbol,
    call,
    symbols_in,
)


def write_guards(
    builder: Builder, guards: Iterable[Guard], owner: str = "", when: Condition = True
) -> None:
    """`owner` names the step in the message, and `when` is its condition."""
    if when is False:
        return
    for guard in guards:
        message = guard.message_at(owner)
        if when is True and not guard.loops and _is_rounded(guard.shown):
            builder.name_size(guard.shown)
        with ExitStack() as loops:
            for item, items in guard.loops:
                loops.enter_context(builder.loop(item, items))
            with builder.provided(all_of((when, invert(guard.condition)))):
                builder.add(Raise("ValueError", (message, *_values(builder, guard))))


def _is_rounded(value: Value) -> TypeGuard[Expr]:
    """Whether it is like `int(6 * rows**0.25)`, which a reader wants to see only once."""
    return isinstance(value, FunctionCall) and value.function in ("int", "round")


def _values(builder: Builder, guard: Guard) -> tuple[Value, ...]:
    """The end of the message: the value at fault, or the two sizes that differ."""
    if isinstance(guard.shown, Expr):
        shown = builder.lower(guard.shown)
        return ", got ", call("repr", shown) if guard.shown.type is str else shown
    match guard.condition:
        case Comparison("==", Binary("%", whole, by), 0):
            got = ", got ", builder.lower(whole)
            return (*got, " and ", builder.lower(by)) if isinstance(by, Expr) else got
        case Comparison("==", left, right):
            sides = [
                str(e) if isinstance(e, int) else builder.lower(e)
                for e in (left, right)
            ]
            return ": ", sides[0], " != ", sides[1]
    return ()


def checks_first(
    statements: list[Statement], locals: Container[Symbol]
) -> list[Statement]:
    """The statements, with the checks that read only arguments moved to the top."""

    def is_check(statement: Statement) -> bool:
        own: set[Symbol] = set()
        for each in flattened([statement]):
            if isinstance(each, For):
                own |= symbols_in(each.targets)
            elif not isinstance(each, (If, Raise)):
                return False
        read = symbols_in(all_values([statement])) - own
        return not any(each in locals for each in read)

    return sorted(statements, key=lambda each: not is_check(each))
