"""The checks in a constructor, for arguments that PyTorch would take and get wrong."""

from collections.abc import Iterable
from contextlib import ExitStack

from fcgen.compiler.catalog.tensors import TensorType
from fcgen.compiler.emit.lowering import Block
from fcgen.compiler.emit.statements import Evaluate, Raise, Statement
from fcgen.compiler.resolve.definitions import Guard
from fcgen.compiler.symbolic import Condition, Expr, Value, all_of, invert
from fcgen.compiler.symbolic.nodes import Attribute, Binary, Comparison, Name, call


def write_guards(
    block: Block, guards: Iterable[Guard], owner: str = "", when: Condition = True
) -> None:
    """`owner` names the step in the message, and `when` is its condition."""
    for guard in guards if when is not False else ():
        message = f"{owner}: {guard.message}" if owner else guard.message
        with ExitStack() as inside:
            for item, items in guard.loops:
                inside.enter_context(block.loop(item, items))
            inside.enter_context(
                block.provided(all_of((when, invert(guard.condition))))
            )
            block.add(Raise("ValueError", (message, *_values(block, guard))))


def _values(block: Block, guard: Guard) -> tuple[Value, ...]:
    """The end of the message: the value at fault, or the two sizes that differ."""
    if isinstance(guard.shown, Expr):
        shown = block.lower(guard.shown)
        return ", got ", call("repr", shown) if guard.shown.type is str else shown
    match guard.condition:
        case Comparison("==", Binary("%", whole, by), 0):
            got = ", got ", block.lower(whole)
            return (*got, " and ", block.lower(by)) if isinstance(by, Expr) else got
        case Comparison("==", left, right):
            sides = [
                str(e) if isinstance(e, int) else block.lower(e) for e in (left, right)
            ]
            return ": ", sides[0], " != ", sides[1]
    return ()


def batch_check(name: str, type_: TensorType) -> Statement:
    """Unlike an `if`, `torch._assert` can be traced by torch.fx."""
    has_rank = Comparison("==", call(Attribute(Name(name), "dim")), len(type_.shape))
    return Evaluate(call("torch._assert", has_rank, f"{name} must be {type_}"))
