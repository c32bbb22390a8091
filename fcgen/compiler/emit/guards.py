"""The checks in a constructor, for arguments that PyTorch would take and get wrong."""

from collections.abc import Iterable

from fcgen.compiler.catalog.tensors import TensorType
from fcgen.compiler.emit.lowering import Block
from fcgen.compiler.emit.statements import Evaluate, Raise, Statement
from fcgen.compiler.emit.units import Unit
from fcgen.compiler.resolve.definitions import Guard
from fcgen.compiler.resolve.needs import is_size
from fcgen.compiler.symbolic import Condition, Expr, Value, all_of, invert
from fcgen.compiler.symbolic.evaluation import assuming
from fcgen.compiler.symbolic.nodes import Attribute, Comparison, Name, call, symbols_in


def write_guards(
    block: Block,
    unit: Unit,
    owner: str,
    guards: Iterable[Guard],
    when: Condition = True,
) -> None:
    """`owner` names the step in the message, and `when` is its condition."""
    for condition, message, *_ in guards:
        if assuming(when, condition) is True:
            continue
        failed = all_of((when, invert(condition)))
        is_known = set(filter(is_size, symbols_in(condition))) <= unit.known_sizes
        if is_known and isinstance(failed, Expr) and failed not in block.checked:
            with block.provided(failed):
                sides = _sides(block.lower(invert(condition)))
                block.add(Raise("ValueError", (f"{owner}: {message}", *sides)))
            block.checked[failed] = None


def _sides(failed: Value) -> tuple[Value, ...]:
    """The end of the message: the two sizes that differ, if that is what failed."""
    match failed:
        case Comparison("!=", left, right):
            shown = [str(e) if isinstance(e, int) else e for e in (left, right)]
            return ": ", shown[0], " != ", shown[1]
    return ()


def batch_check(name: str, type_: TensorType) -> Statement:
    """Unlike an `if`, `torch._assert` can be traced by torch.fx."""
    has_rank = Comparison("==", call(Attribute(Name(name), "dim")), len(type_.shape))
    return Evaluate(call("torch._assert", has_rank, f"{name} must be {type_}"))
