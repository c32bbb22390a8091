"""Guards that keep a value which params decide within the range of its option."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import product

from fcgen.compiler.catalog.options import PROBABILITY, Accepts
from fcgen.compiler.diagnostics import Problem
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
from fcgen.compiler.symbolic.bindings import first_binding
from fcgen.compiler.symbolic.evaluation import bind_targets, substitute
from fcgen.compiler.symbolic.nodes import (
    Binary,
    Comparison,
    Concatenation,
    FunctionCall,
    Index,
    Keyword,
    Product,
    Role,
    Starred,
    Symbol,
    symbols_in,
    type_of,
)
from fcgen.compiler.symbolic.types import is_list
from fcgen.text import joined

_LONGEST_CAUSE = 32  # in characters
_MOST_PASSES = 16  # of a loop over a written list, to look at for sizes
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
            message = f"{subject} must be {bound}"
            yield Guard(holds, message, value, names_cause=_is_param(value))


def by_its_cause(guard: Guard) -> Guard:
    """`width must be at least 2`, for an `out_features` of `width // 2`."""
    match guard.condition:
        case Comparison(">=", Binary("//", Expr() as size, int(by)), int(least)) if (
            by > 0 and size.type is int
        ):
            least *= by
        case Comparison(">=", Expr() as size, int(least)) if guard.shown is not None:
            pass
        case _:
            return guard
    if first_binding(size) is not None or len(show(size)) > _LONGEST_CAUSE:
        return guard
    message = f"{show(size)} must be at least {least}"
    return Guard(Comparison(">=", size, least, bool), message, size, names_cause=True)


def keep_positive(guards: Iterable[Guard], size: Value) -> bool:
    """Whether one of the guards asks the size itself to be 1 or more."""
    for guard in guards:
        match guard.condition:
            case Comparison(">=", checked, int(least)) if checked is size and least > 0:
                return True
    return False


def positive_params(definitions: Sequence[Definition]) -> dict[Definition, list[Value]]:
    """Each class's params that must be at least 1 whatever the others are.

    A list stands for each of its items.
    """
    found: dict[Definition, list[Value]] = {}
    for each in definitions:
        sizes = (*_at_least_one(each.guards), *_sizes(each.steps, found))
        places = {argument.symbol: at for at, argument in enumerate(each.arguments)}
        found[each] = sorted(
            dict.fromkeys(filter(_is_param, sizes)),
            key=lambda size: min(places.get(s, 0) for s in symbols_in(size)),
        )
    return found


def _sizes(
    steps: Iterable[StepDef], of_blocks: Mapping[Definition, list[Value]]
) -> Iterator[Value]:
    for step in steps:
        if step.when is not True:
            continue
        yield from _at_least_one(step.guards)
        match step.made:
            case GroupDef(inner):
                yield from _sizes(inner, of_blocks)
            case RepeatDef(targets, tuple(items), steps=inner):
                inside = tuple(_sizes(inner, of_blocks))
                for size, item in product(inside, items[:_MOST_PASSES]):
                    with suppress(Problem):
                        in_pass = substitute(size, bind_targets(targets, item))
                        yield _without_factor(in_pass)
            case CallDef(block, substitutions=given):
                yield from (
                    _without_factor(given[each])
                    for each in of_blocks[block]
                    if isinstance(each, Symbol)
                )
            case RepeatDef(
                (_, item), FunctionCall("enumerate", (items, *_)), steps=inner
            ) | RepeatDef(item, items, steps=inner):
                inside = tuple(_sizes(inner, of_blocks))
                if item in inside and not is_list(type_of(item)):
                    yield from _lists_and_items(items)
                if step.step.is_parallel:  # It always has a pass.
                    yield from inside


def _at_least_one(guards: Iterable[Guard]) -> Iterator[Value]:
    for guard in guards:
        match guard.condition:
            case Comparison(">=", size, 1) if type_of(size) is int:
                yield _without_factor(size)


def _without_factor(size: Value) -> Value:
    """`4 * width` is at least 1 just when `width` is."""
    match size:
        case Product(times, (factor,)) if times > 0:
            return factor
    return size


def _lists_and_items(items: Value) -> Iterator[Value]:
    """`sizes` and `last`, of `[*sizes, last]`."""
    match items:
        case tuple():
            yield from map(_without_factor, items)
        case Concatenation(parts) | FunctionCall("reversed", parts):
            for part in parts:
                yield from _lists_and_items(part)
        case _:
            yield items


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
