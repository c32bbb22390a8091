"""All that was decided about a table, applied to rows of any table."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

from fcgen.data.apply.answers import Answers, from_columns
from fcgen.data.apply.columns import Column
from fcgen.data.apply.features import Category, Feature, Number, Surprises
from fcgen.data.cells import shown, shown_list
from fcgen.data.read.dates import calendar_parts
from fcgen.data.read.numbers import DecimalMarks
from fcgen.data.read.table import Reading, Table
from fcgen.data.values import Array, Indices, Values, Words
from fcgen.errors import Refusal
from fcgen.text import closest, counted

# Floats are numbers and flags together. Flags are the inputs of words, and 0s and 1s.
Input = Literal["floats", "numbers", "flags", "codes"]


@dataclass(frozen=True)
class TableReader:
    """How rows are found in a table, and read."""

    columns: list[Column]
    targets: list[Column]
    header: bool
    width: int
    """The training file's columns. Without a header, a name is a position."""
    encoding: str | None
    sheet: str | None
    missing: list[str]

    def reading(self, encoding: str | None = None, sheet: str | None = None) -> Reading:
        names = [column.name for column in self.columns]
        encoding, sheet = encoding or self.encoding, sheet or self.sheet
        return Reading(names, self.header, encoding, sheet, self.missing)

    def settled_by(self, table: Table) -> Self:
        """With the decimal marks of this piece of a file, for the pieces after it."""
        return replace(self, columns=_marked(self.columns, table, self.locate(table)))

    def read_columns(self, table: Table) -> list[Values]:
        return _read(self.columns, table, self.locate(table))

    def answers(self, table: Table) -> Answers:
        if not self.header and len(table.names) != self.width:
            raise self._other_width(table, "give the same columns in the same order")
        names = [target.name for target in self.targets]
        found = list(map(table.require if self.header else int, names))
        return from_columns(table, found, _read(self.targets, table, found))

    def locate(self, table: Table) -> list[int]:
        """Where each column is in this table."""
        names = [column.name for column in self.columns]
        if not self.header:
            return self._by_position(table, [int(name) for name in names])
        found = [table.find(name) for name in names]
        absent = [name for name, at in zip(names, found, strict=True) if at is None]
        if absent:
            help = "add them; an empty cell stands for an unknown value"
            used = set(found)
            spare = [name for i, name in enumerate(table.names) if i not in used]
            if not table.has_header:
                help = "the file has no header; add a first row with the columns' names"
            elif self.encoding and table.separator and not absent[0].isascii():
                help = f"if the file is not {self.encoding}, as training's was, state "
                help += "its encoding, as with --encoding utf-8"
            elif near := closest(absent[0], spare):
                help = f"if {shown(near)} is {shown(absent[0])}, rename it"
            raise Refusal(
                f"{table.name} lacks {counted(len(absent), 'column')} that the model "
                f"needs: {shown_list(absent)}",
                help,
            )
        return [column for column in found if column is not None]

    def _by_position(self, table: Table, positions: list[int]) -> list[int]:
        targets = [int(target.name) for target in self.targets]
        if len(table.names) == self.width:
            return positions
        if len(table.names) == self.width - len(targets):
            return [at - sum(at > target for target in targets) for at in positions]
        if len(table.names) == len(positions):
            return list(range(len(positions)))
        help = "give the same columns in the same order, with or without the target"
        raise self._other_width(table, help)

    def _other_width(self, table: Table, help: str) -> Refusal:
        return Refusal(
            f"{table.name} has {counted(len(table.names), 'column')}, but the "
            f"training file has {self.width} and no header",
            help,
        )


def _marked(columns: list[Column], table: Table, found: list[int]) -> list[Column]:
    """A run of format 1 leaves the decimal marks to each file."""
    marks = DecimalMarks(table)
    return [
        column if column.decimal else replace(column, decimal=marks.of(at))
        for column, at in zip(columns, found, strict=True)
    ]


def _read(columns: list[Column], table: Table, found: list[int]) -> list[Values]:
    pairs = zip(_marked(columns, table, found), found, strict=True)
    return [column.read(table, at) for column, at in pairs]


def named_values(column: Column, values: Values) -> dict[str, Values]:
    """A column's values under the names that its features may have."""
    if column.type != "date" or isinstance(values, Words):
        return {column.name: values}
    parts = calendar_parts(values)
    return {f"{column.name}.{part}": each for part, each in parts.items()}


def main_input(takes: tuple[Input, ...]) -> Input:
    """The one whose shape a run stores: the first of floats, if there is one."""
    return next((input for input in takes if input != "codes"), "codes")


def _input_for(feature: Feature) -> Input:
    if isinstance(feature, Category):
        return "codes" if feature.coded else "flags"
    return "flags" if isinstance(feature, Number) and feature.is_flag else "numbers"


@dataclass(frozen=True)
class TableInputs(TableReader):
    features: list[Feature]
    takes: tuple[Input, ...]
    """The network's inputs, in its order."""

    @property
    def counts(self) -> list[int]:
        """How many codes each coded category has."""
        coded = self.features_in("codes")
        return [len(each.values) + 1 for each in coded if isinstance(each, Category)]

    def width_of(self, input: Input) -> int:
        return sum(feature.width for feature in self.features_in(input))

    def features_in(self, input: Input) -> list[Feature]:
        parts = ("numbers", "flags") if input == "floats" else (input,)
        return [each for each in self.features if _input_for(each) in parts]

    def places(self) -> Iterator[tuple[Feature, int, slice]]:
        """Each feature, the number of its input of the network, and its part of that."""
        for number, input in enumerate(self.takes):
            start = 0
            for feature in self.features_in(input):
                yield feature, number, slice(start, start + feature.width)
                start += feature.width

    def read(self, table: Table) -> dict[str, Values]:
        """The values of each feature."""
        found: dict[str, Values] = {}
        for column, values in zip(self.columns, self.read_columns(table), strict=True):
            found |= named_values(column, values)
        return {feature.name: found[feature.name] for feature in self.features}

    def encode(
        self,
        values: dict[str, Values],
        surprises: Surprises,
        rows: Indices | None = None,
    ) -> tuple[Array, ...]:
        """These rows, or else all, as an array for each input of the network."""
        count = len(values[self.features[0].name] if rows is None else rows)
        encoded = tuple(
            np.empty(
                (count, self.width_of(input)),
                np.int64 if input == "codes" else np.float32,
            )
            for input in self.takes
        )
        for feature, number, part in self.places():
            own = values[feature.name] if rows is None else values[feature.name][rows]
            feature.write(own, encoded[number][:, part], surprises)
        return encoded
