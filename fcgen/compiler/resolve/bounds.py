"""Guards that keep a value which params decide within the range of its option."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from fcgen.compiler.catalog.options import PROBABILITY, Accepts
from fcgen.compiler.resolve.definitions import (
    CallDef,
    Definition,
    GroupDef,
    Guard,
    RepeatDef,
    StepDef,
)
from fcgen.compiler.symbolic import Condition, Expr, Value, show
from fcgen.compiler.symbolic.algebra import compare
from fcgen.compiler.symbolic.nodes import (
    Comparison,
    FunctionCall,
    Index,
    Keyword,
    Product,
    Role,
    Starred,
    Symbol,
    type_of,
)
from fcgen.compiler.symbolic.types import is_list
from fcgen.text import joined

# PyTorch raises an error for a value of these that is out of range.
_CHECKED_BY_PYTORCH = frozenset(
    {
        "dilation",
        "dropout",
        "groups",
        "kernel_size",
        "nhead",
        "num_groups",
        "num_heads",
        "num_layers",
        "output_padding",
        "padding",
        "stride",
    }
)


def within(value: Value, accepts: Accepts) -> Iterator[tuple[Condition, str]]:
    """For each bound of the option, whether the number keeps it, and the bound in words."""
    if accepts.minimum is not None:
        yield compare(">=", value, accepts.minimum), f"at least {accepts.minimum}"
    if accepts.maximum is not None:
        yield compare("<=", value, accepts.maximum), f"at most {accepts.maximum}"
    if accepts.above is not None:
        yield compare(">", value, accepts.above), f"above {accepts.above}"
    if accepts.below is not None:
        yield compare("<", value, accepts.below), f"below {accepts.below}"


def guards_for(value: Expr, accepts: Accepts, option: str) -> Iterator[Guard]:
    if option in _CHECKED_BY_PYTORCH or (option, accepts) == ("p", PROBABILITY):
        return
    subject = show(value) if _is_param(value) else option
    for holds, bound in within(value, accepts):
        if holds is not True:
            yield Guard(holds, f"{subject} must be {bound}", value)


def positive_params(definitions: Sequence[Definition]) -> dict[Definition, list[Value]]:
    """Each class's params that must be at least 1 whatever the others are.

    A list stands for each of its items.
    """
    found: dict[Definition, list[Value]] = {}
    for each in definitions:
        sizes = (*_at_least_one(each.guards), *_sizes(each.steps, found))
        found[each] = list(dict.fromkeys(filter(_is_param, sizes)))
    return found


def _sizes(
    steps: Iterable[StepDef], of_blocks: Mapping[Definition, list[Value]]
) -> Iterator[Value]:
    for step in steps:
        if step.when is not True:
            continue
        yield from _at_least_one(step.guards)
        match step.made:
            case GroupDef(inner) | RepeatDef(items=(_, *_), steps=inner):
                yield from _sizes(inner, of_blocks)
            case CallDef(block, bindings=bindings):
                yield from (
                    bindings[p] for p in of_blocks[block] if isinstance(p, Symbol)
                )
            case RepeatDef(
                (_, item), FunctionCall("enumerate", (items, *_)), steps=inner
            ) | RepeatDef(item, items, steps=inner):
                inside = list(_sizes(inner, of_blocks))
                if item in inside:
                    yield items
                if step.step.is_parallel:  # It always has a pass.
                    yield from inside


def _at_least_one(guards: Iterable[Guard]) -> Iterator[Value]:
    for guard in guards:
        match guard.condition:
            case Comparison(">=", Product(times, (size,)), 1) if times > 0:
                yield size
            case Comparison(">=", size, 1) if type_of(size) is int:
                yield size


def _is_param(value: Value) -> bool:
    match value:
        case Symbol(role=Role.PARAM) | Index(Symbol(role=Role.PARAM), int()):
            return True
    return False


def all_positive(params: Sequence[Value]) -> tuple[Guard, ...]:
    """One guard for all of these sizes and lists of sizes."""
    if not params:
        return ()
    message = f"{joined([show(each) for each in params], 'and')} must be at least 1"
    sizes = tuple(Starred(p) if is_list(type_of(p)) else p for p in params)
    least: Value = FunctionCall("min", sizes, int)
    if all(isinstance(each, Starred) for each in sizes):  # The lists may be empty.
        items = sizes if len(sizes) > 1 else params[0]
        least = FunctionCall("min", (items, Keyword("default", 1)), int)
    elif len(sizes) == 1:
        least = sizes[0]
    elif sum(not isinstance(each, Starred) for each in sizes) == 1:
        least = FunctionCall("min", (sizes,), int)  # min(n, *[]) would be min(n).
    shown = params[0] if len(params) == 1 else None
    return (Guard(Comparison(">=", least, 1, bool), message, shown),)
