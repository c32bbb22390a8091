"""Other values for the constructor's arguments, chosen to reach what the defaults skip."""

import random
from collections.abc import Collection, Iterator
from itertools import zip_longest

from fcgen.compiler.analysis.modes import IDLE_IN_EVAL, NOT_IN_EVAL
from fcgen.compiler.catalog.options import INFERRED
from fcgen.compiler.diagnostics import Problem
from fcgen.compiler.read.spec import Entry
from fcgen.compiler.resolve.definitions import (
    Argument,
    CallDef,
    CustomDef,
    FormulaDef,
    GroupDef,
    LayerDef,
    RepeatDef,
    StepDef,
    all_steps,
)
from fcgen.compiler.resolve.network import Network
from fcgen.compiler.symbolic import Expr, Value, show
from fcgen.compiler.symbolic.evaluation import substitute
from fcgen.compiler.symbolic.nodes import (
    Comparison,
    FunctionCall,
    Name,
    Role,
    Symbol,
    is_constant,
    rewrite,
    rewrite_inside,
    symbols_in,
    walk,
)

_COMBINATIONS = 32
_MOST_GROUPS = 16


def renamed_params(old: Network, new: Network) -> dict[str, str]:
    """Those that only changed their name: they kept their place and their default."""
    return {
        was.name: now.name
        for was, now in zip(
            old.definition.arguments, new.definition.arguments, strict=False
        )
        if was.name not in new.params
        and now.name not in old.params
        and was.default == now.default
    }


def variations(
    old: Network, new: Network, fixed: Collection[str]
) -> list[dict[str, Value]]:
    """Each param of the old network varied alone, and then several at once."""
    compared = list(_compared_values(old)) + list(_compared_values(new))
    params = old.params.keys() | new.params.keys()
    choices = {}
    for argument in old.definition.arguments:
        # A block's param or a loop's variable may stand for any param of the model.
        edges = [v for v, names in compared if argument.name in names or names - params]
        value = old.params[argument.name]
        value = float(value) if argument.type is float else value
        others = dict.fromkeys(_others(value, argument, list(dict.fromkeys(edges))))
        others.pop(value, None)
        if others and argument.name not in fixed:
            choices[argument.name] = list(others)
    # In turns, so that every param has had some if the trials are cut short.
    by_group = [_together(group, choices) for group in _groups(list(choices))]
    found = [each for turn in zip_longest(*by_group) for each in turn if each]
    # Lists that are zipped must change their length together.
    lists = {
        name: old.params[name] for name in choices if type(old.params[name]) is tuple
    }
    if len(lists) > 1:
        found.append({name: items[:-1] for name, items in lists.items()})
        found.append({name: items + items[-1:] for name, items in lists.items()})
    rng = random.Random(0)
    for _ in range(_COMBINATIONS if len(choices) > 1 else 0):
        names = rng.sample(list(choices), rng.randint(2, len(choices)))
        found.append({n: rng.choice(choices[n]) for n in choices if n in names})
    return list({repr(each): each for each in found}.values())


def _groups(names: list[str]) -> list[list[str]]:
    """Each name alone, unless there are so many that time would grow as their square."""
    return [
        names[first::_MOST_GROUPS] for first in range(min(len(names), _MOST_GROUPS))
    ]


def _together(
    names: list[str], choices: dict[str, list[Value]]
) -> list[dict[str, Value]]:
    """Each name's first choice, then each one's second, and so on."""
    most = max(len(choices[name]) for name in names)
    return [
        {name: choices[name][turn] for name in names if turn < len(choices[name])}
        for turn in range(most)
    ]


def _others(value: Value, argument: Argument, edges: list[Value]) -> Iterator[Value]:
    numbers = [each for each in edges if type(each) is int or type(each) is float]
    if isinstance(value, bool):
        yield not value
    elif argument.one_of and type(value) is type(argument.one_of[0]):
        yield from argument.one_of
    elif isinstance(value, int):
        yield from (2 * value, value + 1, value - 1, value // 2, 2, 1, 0)
        yield from (int(each) + step for each in numbers for step in (0, 1, -1))
    elif isinstance(value, float):
        yield from (value / 2, value * 2, 0.25, 0.0)
        yield from (each * factor for each in numbers for factor in (1.0, 1.5, 0.5))
    elif isinstance(value, str):
        yield from (*argument.words, *(each for each in edges if isinstance(each, str)))
    elif isinstance(value, tuple):
        items = value or (argument.one_of or (4,))[:1]
        unlike = [x for x in _others(items[-1], argument, edges) if x != items[-1]]
        yield from (items, items[:1], (), items[::-1], items + items[-1:], items * 3)
        yield from ((*items, each) for each in unlike[:2])
        yield from ((*items[:-1], each) for each in unlike)
        yield from ((each, *items[1:]) for each in unlike[:2])


def _compared_values(network: Network) -> Iterator[tuple[Value, set[str]]]:
    """Each constant that an expression compares with, and the names that it holds to it."""
    for definition in network.definitions:
        own = definition is network.definition
        starts = (each.initializer.value for each in definition.tensors)
        for part in walk((*map(_expressions, all_steps(definition.steps)), *starts)):
            for value in _constants(_compared(part)):
                yield value, {s.id if own else "" for s in symbols_in(part)}


def _compared(part: Expr) -> tuple[Value, ...]:
    match part:
        case Comparison(_, left, right):
            return left, right
        case FunctionCall("min" | "max", arguments):
            return arguments
    return ()


def _constants(values: tuple[Value, ...]) -> Iterator[Value]:
    for value in values:
        if isinstance(value, tuple):
            yield from _constants(value)
        elif isinstance(value, str) or (
            isinstance(value, int | float) and abs(value) < 2**31
        ):
            yield value


def _expressions(step: StepDef) -> Value:
    match step.made:
        case LayerDef(options=options):
            return step.when, tuple(options.values())
        case CustomDef() as custom:
            return step.when, custom.values
        case FormulaDef(code=value) | CallDef(values=value) | RepeatDef(items=value):
            return step.when, value
    return step.when


def within_reach(
    network: Network, varied: Collection[str]
) -> dict[StepDef, set[tuple[str, str]]]:
    """The layers that some values of the varied params may run, each with the `when`
    and the options that those params decide."""
    reached: dict[StepDef, set[tuple[str, str]]] = {}
    calls = set()

    def visit(steps: tuple[StepDef, ...], known: dict[Symbol, Value]) -> None:
        for step in steps:
            made = step.made
            if _settled(step.when, known) is False:
                continue
            reached.setdefault(step, set()).update(_open_parts(step, known))
            if isinstance(made, GroupDef) or (
                isinstance(made, RepeatDef) and _settled(made.items, known) != ()
            ):
                visit(made.steps, known)
            elif isinstance(made, CallDef):
                values = tuple(_settled(each, known) for each in made.values)
                if (made.block, values) not in calls:
                    calls.add((made.block, values))
                    passed = zip(made.block.arguments, values, strict=True)
                    visit(
                        made.block.steps,
                        {a.symbol: v for a, v in passed if v is not None},
                    )

    model, params = network.definition, network.params
    fixed = {a.symbol: params[a.name] for a in model.arguments if a.name not in varied}
    visit(model.steps, fixed)
    return reached


def _open_parts(step: StepDef, known: dict[Symbol, Value]) -> Iterator[tuple[str, str]]:
    """What the varied params decide and eval mode feels, with their names blanked."""

    def blank(part: Expr) -> Value:
        return Name("_") if isinstance(part, Symbol) else rewrite_inside(part, blank)

    def written(value: Value) -> str:
        return show(rewrite(value, blank))

    made = step.made
    if isinstance(made, LayerDef) and made.kind.family in IDLE_IN_EVAL:
        return
    # A word always picks the same layer, so a new choice changes no old one.
    if _settled(step.when, known) is None and not step.step.is_choice:
        yield "when", written(step.when)
    if isinstance(made, LayerDef):
        for option in step.step.entry.options.keys() - NOT_IN_EVAL:
            value = made.options[option]
            is_inferred = any(
                each.name == option and each.default is INFERRED
                for each in made.kind.options
            )
            if not is_inferred and any(
                each.role is Role.PARAM and each not in known
                for each in symbols_in(value)
            ):
                yield option, written(value)


def _settled(value: Value, known: dict[Symbol, Value]) -> Value:
    """The value, or None if it depends on more than is known."""
    try:
        value = substitute(value, known)
    except Problem:  # As for sizes[-1] of an empty list, in a layer that is skipped.
        return None
    return value if is_constant(value) else None


def as_written(entry: Entry) -> object:
    """What an entry says, apart from where it says it and what only training sees."""
    named = (entry.name, entry.when, entry.tie, entry.parametrize, *entry.sources)
    return (
        entry.kind,
        [given and given.value for given in (*named, *entry.needs)],
        {key: given.value for key, given in entry.options.items()},
        {key: given.value for key, given in entry.args.items()},
        [as_written(each) for each in entry.layers],
    )
