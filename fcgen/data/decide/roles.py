"""The columns of a table that the user's settings name."""

from typing import NamedTuple

from fcgen.data.cells import shown
from fcgen.data.decide.decisions import Stated
from fcgen.data.read.table import Table
from fcgen.data.request import Settings
from fcgen.errors import UsageError

_TARGET_NAMES = ("target", "label", "class")


class Roles(NamedTuple):
    targets: list[int]
    dropped: set[int]
    kept: set[int]
    stated: dict[int, Stated]
    group: int | None
    time: int | None


def find_roles(table: Table, settings: Settings) -> Roles:
    dropped, kept, categories, numbers = (
        {table.require(name) for name in names}
        for names in (settings.drop, settings.keep, settings.category, settings.number)
    )
    group, time = (
        table.require(name) if name else None
        for name in (settings.group, settings.time)
    )
    if group is not None and time is not None:
        raise UsageError("rows are split by group or by time, not by both")
    targets = list(dict.fromkeys(map(table.require, settings.target)))
    targets = targets or [_guessed_target(table, dropped | {group, time})]
    for clash, roles in (
        (dropped & {*kept, *categories, *numbers, *targets}, "dropped and used"),
        (categories & numbers, "a category and a number"),
        ({each for each in targets if each in (group, time)}, "split by and a target"),
    ):
        if clash:
            name = shown(table.names[min(clash)])
            raise UsageError(f"the column {name} is both {roles}")
    stated: dict[int, Stated] = dict.fromkeys(kept, "keep")
    stated.update(dict.fromkeys(categories, "category"))
    stated.update(dict.fromkeys(numbers, "number"))
    return Roles(targets, dropped, kept, stated, group, time)


def named_target(table: Table, taken: set[int | None]) -> int | None:
    """A column whose name says that it is the target."""
    found = (table.find(name) for name in _TARGET_NAMES)
    return next((at for at in found if at is not None and at not in taken), None)


def _guessed_target(table: Table, taken: set[int | None]) -> int:
    if (column := named_target(table, taken)) is not None:
        return column
    columns = range(len(table.names))
    named = [i for i in columns if table.header[i]] or columns
    filled = (i for i in reversed(named) if i not in taken and table.filled(i).any())
    return next(filled, columns[-1])
