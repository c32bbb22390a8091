"""How a table's columns become a network's input, once that has been decided."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fcgen.data.cells import is_missing, loosely, shown, shown_list
from fcgen.data.reading import LARGEST, Columns, Floats, Indices, Words
from fcgen.data.table import Table
from fcgen.errors import Refusal
from fcgen.text import closest, counted

UNKNOWN = -1
FAR = 30  # deviations from the training mean


@dataclass(frozen=True)
class Number:
    """One input: `(value - center) / scale`, with `fill` for a missing value."""

    name: str
    fill: float
    center: float
    scale: float
    percent: bool = False
    """Whether the training file wrote it with a percent sign."""

    @property
    def width(self) -> int:
        return 1


@dataclass(frozen=True)
class Category:
    """One input a value. A missing or unknown one is the training split's `shares`."""

    name: str
    values: list[str]
    shares: list[float]

    @property
    def width(self) -> int:
        return len(self.values)


class Surprises:
    """Counts what training did not prepare the model for."""

    def __init__(self) -> None:
        self.notes: list[str] = []
        self.unknown: dict[str, Counter[str]] = {}
        self.missing: Counter[str] = Counter()
        self.far: Counter[str] = Counter()

    def add_unknown(self, name: str, word: str, rows: int) -> None:
        seen = self.unknown.setdefault(name, Counter())
        seen[word if word in seen or len(seen) < 100 else next(iter(seen))] += rows

    def warnings(self) -> list[str]:
        lines = [
            f"{shown(name)} has a category that the model does not know in "
            f"{counted(seen.total(), 'row')}, taken as missing: {shown_list(list(seen), 3)}"
            for name, seen in self.unknown.items()
        ]
        if missing := +self.missing:
            lines.append(
                f"filled {counted(missing.total(), 'missing cell')} from the training "
                f"data, in {shown_list(list(missing))}"
            )
        if far := +self.far:
            lines.append(
                f"found {counted(far.total(), 'value')} far outside the training "
                f"data, in {shown_list(list(far))}; are the units the same?"
            )
        return self.notes + lines


@dataclass(frozen=True)
class TableInputs:
    features: list[Number | Category]
    header: bool
    columns: int
    """How many the training file had. Without a header, names are their positions."""
    target: str

    @property
    def shape(self) -> tuple[int, ...]:
        return (sum(feature.width for feature in self.features),)

    def locate(self, table: Table) -> list[int]:
        """Where each feature is in this table."""
        names = [feature.name for feature in self.features]
        if not self.header:
            return self._by_position(table, [int(name) for name in names])
        found = [table.find(name) for name in names]
        absent = [name for name, at in zip(names, found, strict=True) if at is None]
        if absent:
            help = "add them; an empty cell stands for an unknown value"
            spare = [name for i, name in enumerate(table.names) if i not in found]
            if not table.has_header:
                help = "the file has no header; add a first row with the columns' names"
            elif near := closest(absent[0], spare):
                help = f"if {shown(near)} is {shown(absent[0])}, rename it"
            raise Refusal(
                f"{table.path} lacks {counted(len(absent), 'column')} that the model "
                f"needs: {shown_list(absent)}",
                help,
            )
        return [column for column in found if column is not None]

    def _by_position(self, table: Table, positions: list[int]) -> list[int]:
        if len(table.names) == self.columns:
            return positions
        if len(table.names) == self.columns - 1:
            return [at - (at > int(self.target)) for at in positions]
        if len(table.names) == len(positions):
            return list(range(len(positions)))
        raise Refusal(
            f"{table.path} has {counted(len(table.names), 'column')}, but the model "
            f"was trained on a file of {self.columns} with no header",
            "give the same columns in the same order, with or without the target",
        )

    def encode(
        self,
        columns: Columns,
        rows: range,
        surprises: Surprises,
        order: Indices | None = None,
    ) -> NDArray[np.float32]:
        """`order` picks from `rows`, which spares a second copy of a large table."""
        order = np.arange(len(rows)) if order is None else order
        inputs = np.empty((len(order), *self.shape), np.float32)
        start = 0
        located = self.locate(columns.table)
        for feature, column in zip(self.features, located, strict=True):
            if isinstance(feature, Number):
                scaled = _scaled(feature, columns, column, rows, surprises)
                inputs[:, start] = scaled[order]
            else:
                block = inputs[:, start : start + feature.width]
                words = columns.words(column, rows)
                _one_hot(
                    feature, Words(words.distinct, words.codes[order]), block, surprises
                )
            start += feature.width
        return inputs


def positions_in(known: list[str], words: list[str]) -> NDArray[np.int64]:
    """Where each word is among the known ones, or `UNKNOWN`."""
    exact = {word: i for i, word in enumerate(known)}
    loose = {loosely(word): i for word, i in reversed(exact.items())}
    found = [exact.get(word, loose.get(loosely(word), UNKNOWN)) for word in words]
    return np.array(found, np.int64)


def _scaled(
    feature: Number, columns: Columns, column: int, rows: range, surprises: Surprises
) -> Floats:
    found = columns.scan(column, rows)
    values = columns.check(column, rows, found, "")
    if feature.percent:
        most = abs(feature.center) + FAR * feature.scale
        columns.refuse_bare_percents(column, rows, found, most)
    elif found.percents.size and abs(feature.center) > 1:
        raise Refusal(
            f"{columns.table.place(rows[found.percents[0]])}: {shown(feature.name)} "
            f"has a % sign, but in training it had plain numbers around "
            f"{feature.center:.4g}",
            "write it as the training file does",
        )
    missing = np.isnan(values)
    values[missing] = feature.fill
    scaled = (values - feature.center) / feature.scale
    surprises.missing[feature.name] += int(missing.sum())
    surprises.far[feature.name] += int((np.abs(scaled) > FAR).sum())
    return scaled.clip(-LARGEST, LARGEST)


def _one_hot(
    feature: Category, words: Words, block: NDArray[np.float32], surprises: Surprises
) -> None:
    positions = positions_in(feature.values, words.distinct)
    totals = np.bincount(words.codes, minlength=len(positions))
    for i in np.flatnonzero((positions == UNKNOWN) & (totals > 0)):
        if is_missing(words.distinct[i]):
            surprises.missing[feature.name] += int(totals[i])
        else:
            surprises.add_unknown(feature.name, words.distinct[i], int(totals[i]))
    hot = positions[words.codes]
    block[:] = 0
    block[np.arange(len(hot)), hot] = 1
    block[hot == UNKNOWN] = feature.shares
