"""Making a loop of passes that have one outline."""

from collections.abc import Sequence
from typing import TypeAlias

from fcgen.importer.write.entries import DraftEntry, OptionValue, SpecExpression, walk
from fcgen.importer.write.expressions import Column, explain, names_in, varies
from fcgen.importer.write.naming import fresh
from fcgen.importer.write.outlines import variable_options

_LOOP_NAMES = {
    "out_features": "width",
    "out_channels": "channels",
    "p": "rate",
    "num_embeddings": "rows",
}

Passes: TypeAlias = Sequence[list[DraftEntry]]  # of one loop


def changing_options(loops: Sequence[Passes]) -> dict[tuple[int, str], Column]:
    """The options that change from pass to pass, by their entry's position in the pass
    and their key, each with its values in all passes of all loops."""
    walked = [[walk(one) for one in passes] for passes in loops]
    found = {}
    for position, entry in enumerate(walked[0][0]):
        for key in variable_options(entry):
            columns = [tuple(one[position].options[key] for one in x) for x in walked]
            if any(map(varies, columns)):
                found[position, key] = sum(columns, ())
    return found


def loop_options(
    loops: Sequence[Passes], taken: set[str], index: str = ""
) -> list[dict[str, OptionValue]]:
    """The options of each loop, whose first pass is changed to stand for them all.

    Given a name for the `index`, an option may be an expression of it or of another.
    """
    numbers = tuple(number for passes in loops for number in range(len(passes)))
    variables: dict[str, Column] = {}
    has_index = False
    for (position, key), column in changing_options(loops).items():
        found = explain(column, {index: numbers} | variables) if index else None
        if found is None:
            name = next((name for name in variables if variables[name] == column), "")
            name = name or fresh(_LOOP_NAMES.get(key, key.split(".")[-1]), taken)
            found, variables[name] = SpecExpression(name), column
        has_index |= index in names_in(found)
        for passes in loops:
            walk(passes[0])[position].options[key] = found
    if has_index and len(variables) > 1:  # A spec cannot enumerate and unpack at once.
        variables, has_index = {index: numbers} | variables, False
    # Several variables take a tuple in each pass, and a single one a plain value.
    names: OptionValue = tuple(variables)
    items: Column = tuple(zip(*variables.values(), strict=True))
    if len(variables) == 1:
        ((names, items),) = variables.items()
    options: list[dict[str, OptionValue]] = []
    for passes in loops:
        own, items = items[: len(passes)], items[len(passes) :]
        options.append({"for": names, "in": own} if names else {"times": len(passes)})
    return [{"index": index} | each if has_index else each for each in options]


def as_repeat(first: list[DraftEntry], options: dict[str, OptionValue]) -> DraftEntry:
    """The entry that stands in a chain for the passes that begin with `first`."""
    repeat = DraftEntry("repeat", options=options, layers=first)
    repeat.results, repeat.modules = first[-1].results, first[0].modules[1:]
    repeat.call_site = first[0].call_site
    return repeat
