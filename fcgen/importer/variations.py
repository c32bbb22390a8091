"""Other values for the constructor's arguments, and inputs to go with them."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from fcgen.importer.record.graph import leaves
from fcgen.importer.record.samples import ExampleInput
from fcgen.importer.write.entries import OptionValue

_LARGEST_COUNT = 16  # A larger integer is taken for a size.


class Variation(NamedTuple):
    """Other values for some arguments, and inputs that the model then takes."""

    changes: Mapping[str, OptionValue]
    inputs: Sequence[ExampleInput]
    is_edge: bool = False


def other_values(
    value: OptionValue, arguments: Mapping[str, OptionValue]
) -> tuple[list[OptionValue], list[OptionValue]]:
    """Ordinary values to try, in order, and those at which classes make exceptions."""
    others: list[OptionValue]
    edges: list[OptionValue] = []
    match value:
        case bool():
            others = [not value]
        case 0:  # which may be a rate or a count
            others = [0.1, 0.2, 0.3, 1, 2, 3]
        case float():
            others = [round(value * each, 12) for each in (0.5, 0.75, 0.25, 2)]
            edges = [0.0]
        case int() if abs(value) <= _LARGEST_COUNT:
            others = [value + 2, value + 1, 2 * value, value + 4, 3 * value, 4 * value]
            edges = [1, max(1, value - 1)]
        case int():
            others = [value // 2, value * 3 // 2, value * 3 // 4, 2 * value, 3 * value]
            edges = [2 * value]  # past a floor, as in `max(8, width // 16)`
        case [*items] if items and all(type(x) in (int, float) for x in items):
            longer = [*items, items[-1], items[-1]]
            others = [
                _scaled(items, 0),
                _scaled(longer[:-1], 1),
                _scaled(longer, 2),
                _scaled(items, 2),
                _scaled(items, 1),
                tuple(longer[:-1]),
            ]
            edges = [tuple(items[:-1] or items), (items[0],) * len(items)]
        case _:
            others = []
    if type(value) is int:  # A class may leave out a projection between equal sizes.
        sizes = {each for each in leaves(dict(arguments)) if type(each) is int}
        edges += sorted(each for each in sizes - {*edges} if 1 < each < value)[-3:]
    others = [each for each in dict.fromkeys(others) if each != value]
    return others, [
        each for each in dict.fromkeys(edges) if each not in (value, *others[:2])
    ]


def _scaled(items: Sequence[float], shift: int) -> tuple[float, ...]:
    """Each by another factor than its neighbours, so that they can be told apart."""
    factors = [(i + shift) % 3 + 1 for i in range(1, len(items) + 1)]
    return tuple(
        x * factor if type(x) is int else round(x / factor, 6)
        for x, factor in zip(items, factors, strict=True)
    )


def resized(
    inputs: Sequence[ExampleInput], old: OptionValue, new: OptionValue
) -> Iterator[Sequence[ExampleInput]]:
    """The inputs with those sizes changed that may follow from the argument."""
    measures = [(old, new)]
    if type(old) is tuple:
        measures = [(len(old), len(new)), (old[0], new[0])]
    sizes = _sizes(inputs)
    for was, now in measures:
        if type(was) is type(now) is int and min(was, now) > 0:
            equal = tuple(at for at, size in enumerate(sizes) if size == was)
            multiples = tuple(at for at, size in enumerate(sizes) if size % was == 0)
            alone = [(at,) for at in multiples]
            for places in dict.fromkeys([equal, *alone, multiples]):
                changed = (
                    n // was * now if at in places else n for at, n in enumerate(sizes)
                )
                yield _with_sizes(inputs, changed)


def combined(
    variations: Sequence[Variation], given: Sequence[ExampleInput]
) -> Variation:
    """All their changes at once, so that each input grows by all their factors."""
    changes = {name: x for each in variations for name, x in each.changes.items()}
    columns = zip(_sizes(given), *(_sizes(x.inputs) for x in variations), strict=True)
    sizes = (math.prod(new) // old ** (len(new) - 1) for old, *new in columns)
    return Variation(changes, _with_sizes(given, sizes))


def _sizes(inputs: Sequence[ExampleInput]) -> list[int]:
    return [size for each in inputs for size in each.shape]


def _with_sizes(
    inputs: Sequence[ExampleInput], sizes: Iterator[int]
) -> list[ExampleInput]:
    return [x._replace(shape=tuple(next(sizes) for _ in x.shape)) for x in inputs]
