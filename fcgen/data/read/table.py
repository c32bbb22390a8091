"""Rows of a table as Arrow columns, before anything is decided about them."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fcgen.data.cells import Order, shown, tidy
from fcgen.data.values import Array, Indices, Words
from fcgen.errors import Refusal
from fcgen.text import suggest

MOST_COLUMNS = 20_000
Cells = Any  # A pyarrow.ChunkedArray. Arrow declares no types.


class Reading(NamedTuple):
    """What is known of a table before it is opened."""

    names: Sequence[str] = ()  # columns that it should have, which mark its header
    header: bool | None = None  # whether the training file had one
    encoding: str | None = None
    sheet: str | None = None
    missing: Sequence[str] = ()  # more values that mean a blank
    # To resume a run that began before these rules: a merged cell holds for each row, a
    # saved index is no column, and those of `date_types` on serials, blanks and refusals.
    by_old_rules: bool = False

    @property
    def blanks(self) -> frozenset[str]:
        return frozenset(tidy(word).casefold() for word in self.missing)


@dataclass(frozen=True)
class Table:
    """A whole table, or a piece of one."""

    name: str
    header: list[str]
    """A name for each column, which may be empty."""
    columns: list[Cells]
    lines: Indices
    """Where each row is, as an editor or a spreadsheet counts."""
    has_header: bool = True
    separator: str = ""
    """Empty unless it is a text file."""
    missing: frozenset[str] = frozenset()
    categorical: frozenset[int] = frozenset()
    """The columns that the source itself types as categories."""
    date_order: Order | None = None
    """As the user has stated it."""
    by_old_rules: bool = False
    notes: tuple[str, ...] = ()
    is_last: bool = False
    """Whether it ends a text file or a sheet, where people add a row of totals."""

    @property
    def rows(self) -> int:
        return len(self.lines)

    @cached_property
    def names(self) -> list[str]:
        return [name or str(i) for i, name in enumerate(self.header)]

    @cached_property
    def _by_name(self) -> dict[str, list[int]]:
        found: dict[str, list[int]] = {}
        for column, name in enumerate(self.names):
            found.setdefault(name.casefold(), []).append(column)
        return found

    def find(self, name: str) -> int | None:
        """The column of this name, in any letter case if that leaves no doubt."""
        name = tidy(name)
        found = self._by_name.get(name.casefold(), [])
        found = [column for column in found if self.names[column] == name] or found
        if len(found) > 1:
            raise Refusal(
                f"{self.name} has {len(found)} columns called {shown(name)}",
                "give each column a name of its own",
            )
        return found[0] if found else None

    def require(self, name: str) -> int:
        if (column := self.find(name)) is not None:
            return column
        help = suggest(name, self.names, "columns")
        if not self.has_header:
            last = len(self.names) - 1
            help = f"the file has no header, so its columns are numbered 0 to {last}"
        raise Refusal(f"{self.name} has no column {shown(name)}", help)

    def place(self, row: int) -> str:
        return f"{self.name}, {'line' if self.separator else 'row'} {self.lines[row]}"

    def piece(self, start: int, stop: int) -> "Table":
        columns = [cells[start:stop] for cells in self.columns]
        return replace(self, columns=columns, lines=self.lines[start:stop])

    def holds_numbers(self, column: int) -> bool:
        """Whether the source itself types the column as numbers."""
        kind, types = self.columns[column].type, pa.types
        is_whole = types.is_integer(kind)
        return bool(is_whole or types.is_floating(kind) or types.is_decimal(kind))

    def holds_text(self, column: int) -> bool:
        kind = self.columns[column].type
        return kind in (pa.string(), pa.large_string(), pa.string_view())

    def strings(self, column: int, rows: Indices | None = None) -> Cells:
        """The cells as text, with null for an empty one."""
        cells = self.columns[column]
        if not pa.types.is_nested(cells.type):
            with suppress(pa.ArrowException):
                cells = _as_strings(cells)
                return cells if rows is None else cells.take(rows)
        raise Refusal(
            f"{self.name}: the column {shown(self.names[column])} holds values of the "
            f"type {cells.type}, not numbers, words or dates",
            "give each of their parts a column of its own, or leave it out with --drop",
        )

    def text(self, column: int, rows: Indices | None = None) -> list[str]:
        """The cells as they were written."""
        return list(self.strings(column, rows).fill_null("").to_pylist())

    def cell(self, column: int, row: int) -> str:
        return tidy(self.text(column, np.array([row]))[0])

    def words(self, column: int, rows: Indices | None = None) -> Words:
        return words_of(self.strings(column, rows), self.missing)

    def filled(self, column: int) -> Array:
        """For each row, whether its cell holds anything."""
        if self.holds_numbers(column):
            return ~np.asarray(self.columns[column].is_null(nan_is_null=True))
        trimmed = pc.utf8_trim_whitespace(self.strings(column))
        return np.asarray(pc.binary_length(trimmed).fill_null(0)) > 0


def _as_strings(cells: Cells) -> Cells:
    """With every digit of a whole float: Arrow writes 12345678901 as 1.2345678901e+10."""
    text = cells.cast(pa.string())
    if cells.type != pa.float64():
        return text
    is_whole = pc.and_(pc.equal(cells, pc.floor(cells)), pc.less(pc.abs(cells), 2**53))
    whole = pc.if_else(is_whole, cells, None).cast(pa.int64())
    return pc.coalesce(whole.cast(pa.string()), text)


def words_of(cells: Cells, missing: frozenset[str]) -> Words:
    """The cells, tidied. One that the user has called missing is empty."""
    cells = cells.fill_null("")
    distinct = cells.unique()
    words = Words(distinct.to_pylist(), pc.index_in(cells, distinct).to_numpy())
    tidied = map(tidy, words.distinct)
    return words.respelt("" if word.casefold() in missing else word for word in tidied)


def joined_pieces(pieces: Sequence[Table]) -> Table:
    """No cell is copied."""
    if len(pieces) == 1:
        return pieces[0]
    columns = [
        pa.chunked_array([c for part in parts for c in part.chunks], parts[0].type)
        for parts in zip(*(piece.columns for piece in pieces), strict=True)
    ]
    lines = np.concatenate([piece.lines for piece in pieces])
    notes = tuple(dict.fromkeys(note for piece in pieces for note in piece.notes))
    return replace(pieces[0], columns=columns, lines=lines, notes=notes)


def check_width(name: str, columns: int) -> None:
    if not columns:
        raise Refusal(f"{name} is empty", "export the data again")
    if columns > MOST_COLUMNS:
        raise Refusal(
            f"{name} has {columns:,} columns; the most is {MOST_COLUMNS:,}",
            "save data this wide as NPZ, with the arrays x and y",
        )
