"""What a constructor has to know, and what `forward` can read from its inputs instead."""

from collections.abc import Iterable

from fcgen.compiler.catalog.tensors import TensorType
from fcgen.compiler.resolve.definitions import (
    CallDef,
    Carried,
    CustomDef,
    FormulaDef,
    Initializer,
    LayerDef,
    RepeatDef,
    StepDef,
    all_steps,
)
from fcgen.compiler.symbolic import Expr, Value
from fcgen.compiler.symbolic.nodes import (
    Role,
    Symbol,
    Targets,
    symbols_in,
)


def is_size(symbol: Symbol) -> bool:
    return symbol.role in (Role.SIZE, Role.FREE)


def find_size(size: Expr, inputs: Iterable[TensorType]) -> tuple[int, int] | None:
    """The input and the axis that have this size."""
    for number, type_ in enumerate(inputs):
        if size in type_.shape and type_.length is None:
            return number, type_.shape.index(size)
    return None


def of_initializer(initializer: Initializer) -> frozenset[Symbol]:
    options = tuple(initializer.options.values())
    return symbols_in((initializer.weight.shape, options, initializer.value))


def of_step(defined: StepDef) -> frozenset[Symbol]:
    """The symbols needed to construct the step itself, without the steps inside it."""
    made, values = defined.made, list[Value]((defined.when, defined.frozen))
    if isinstance(made, LayerDef):
        values += made.options.values()
        values += [tuple(of_initializer(each)) for each in made.initializers]
    elif isinstance(made, FormulaDef) and defined.by_position:
        # It becomes a module of its own, which sees no tensor but its input.
        code = symbols_in(made.code)
        values += [each for each in code if find_size(each, defined.inputs) is None]
    elif isinstance(made, CustomDef | CallDef):
        values.append(made.values)
    elif isinstance(made, RepeatDef):
        values.append(made.items)
        if defined.step.is_parallel and defined.by_position:  # A module of its own too.
            read = _read_in_forward(defined)
            values += [each for each in read if find_size(each, defined.inputs) is None]
    return symbols_in(tuple(values))


def _read_in_forward(loop: StepDef) -> frozenset[Symbol]:
    """The symbols from outside the loop that the formulas in it read as they run."""
    read, own = list[Value](), list[Value]()
    for each in all_steps([loop]):
        if isinstance(made := each.made, RepeatDef):
            own += made.targets, tuple(size.variable for size in made.carried)
        elif isinstance(made, FormulaDef) and not each.by_position:
            read += made.code, tuple(guard.condition for guard in made.assertions)
    return symbols_in(tuple(read)) - symbols_in(tuple(own))


def before_loop(
    inside: set[Symbol], targets: Targets, carried: tuple[Carried, ...]
) -> frozenset[Symbol]:
    """What is needed before a loop, given what its body needs."""
    needed = set(inside)
    for _ in carried:  # One size may need another, which needs a third.
        for each in carried:
            if each.variable in needed:
                needed |= symbols_in((each.start, each.step))
    own = symbols_in((targets, tuple(each.variable for each in carried)))
    return frozenset(needed - own)


def known_in_loop(
    known: frozenset[Symbol], carried: tuple[Carried, ...]
) -> frozenset[Symbol]:
    """The sizes that a constructor can work out in a loop, given those before it."""
    inside = {*known, *(each.variable for each in carried)}
    for _ in carried:
        for each in carried:
            read = symbols_in((each.start, each.step))
            if any(is_size(size) and size not in inside for size in read):
                inside.discard(each.variable)
    return frozenset(inside)
