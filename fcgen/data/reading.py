"""A column of a table as numbers, or as words."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fcgen.data.cells import (
    CURRENCIES,
    MARKS,
    DecimalMark,
    is_missing_number,
    parse_number,
    shown,
    tidy,
)
from fcgen.data.store import BAND
from fcgen.data.table import Table
from fcgen.errors import Refusal

LARGEST = float(np.finfo(np.float32).max)
_SAMPLE = 200
_FIRST_ROWS = 8
_CLEAR = {
    mark: re.compile(rf"-?(0[{mark}][0-9]+|[0-9]+[{mark}]([0-9]{{1,2}}|[0-9]{{4,}}))")
    for mark in MARKS
}
_AHEAD = 2**20  # cells
_MAY_BE_GROUPED = r",|\.[0-9]+\."
_TEXT = "coalesce(cell, '')"
# DuckDB reads the plain numbers, fast. It would take 1_2 for twelve.
_PLAIN = {
    ".": "if(contains(cell, '_'), NULL, TRY_CAST(cell AS DOUBLE))",
    ",": "if(contains(cell, '_') OR contains(cell, '.'), NULL, "
    "TRY_CAST(replace(cell, ',', '.') AS DOUBLE))",
}
# It also knows the usual missing cells, and marks the rest to be read one by one.
_UNREAD = -1e308
_OTHERWISE = f"if(cell = '' OR cell = 'NA', 'nan'::DOUBLE, {_UNREAD})"

Floats = NDArray[np.float64]
Indices = NDArray[np.int64]


@dataclass(frozen=True)
class Words:
    distinct: list[str]
    codes: Indices
    """For each row, the position of its word in `distinct`."""

    @classmethod
    def of(cls, cells: list[str]) -> "Words":
        positions: dict[str, int] = {}
        code = {
            cell: positions.setdefault(tidy(cell), len(positions))
            for cell in dict.fromkeys(cells)
        }
        codes = np.fromiter(map(code.__getitem__, cells), np.int64, len(cells))
        return cls(list(positions), codes)

    def counts(self, rows: Indices | slice = slice(None)) -> dict[str, int]:
        totals = np.bincount(self.codes[rows].ravel(), minlength=len(self.distinct))
        pairs = zip(self.distinct, totals.tolist(), strict=True)
        return {word: total for word, total in pairs if total}


@dataclass(frozen=True)
class Numbers:
    values: Floats
    """NaN where a cell is missing or is not a number."""
    odd: Indices
    """The positions of the cells that are neither."""
    percents: Indices
    """The positions of those with a percent sign."""
    currencies: list[str]


class Columns:
    """Reads the columns of one table, all with the same idea of its decimal mark."""

    def __init__(self, table: Table) -> None:
        self.table = table
        self._select = table.store.select
        self._words: dict[tuple[int, range], Words] = {}
        self._marks: dict[int, DecimalMark] = {}
        self._ahead: dict[str, dict[tuple[int, range], NDArray[Any]]] = {}

    def words(self, column: int, rows: range) -> Words:
        """The last answer is kept: deciding on a column of text asks three times."""
        if (column, rows) not in self._words:
            self._words.clear()
            cells = self._select(column, _TEXT, rows).tolist()
            self._words[column, rows] = Words.of(cells)
        return self._words[column, rows]

    def scan(self, column: int, rows: range) -> Numbers:
        mark = self._mark(column)
        plain = f"coalesce({_PLAIN[mark]}, {_OTHERWISE})"
        values = self._read_ahead(column, plain, rows).astype(np.float64)
        rest = np.flatnonzero(values == _UNREAD)
        if not rest.size:
            return Numbers(values, rest, rest, [])
        if 2 * rest.size > len(rows):
            every = self.words(column, rows)
            words = Words(every.distinct, every.codes[rest])
        else:
            cells = self._select(column, _TEXT, rows, f"{plain} = {_UNREAD}")
            words = Words.of(cells.tolist())
        parsed = {word: parse_number(word, mark) for word in words.distinct}
        values[rest] = np.array(list(parsed.values()), np.float64)[words.codes]
        unread = np.isnan(values[rest])
        missing = np.array([is_missing_number(word) for word in parsed])[words.codes]
        percent = np.array(["%" in word or "％" in word for word in parsed])
        text = "".join(word for word, value in parsed.items() if value is not None)
        return Numbers(
            values,
            rest[unread & ~missing],
            rest[~unread & percent[words.codes]],
            [sign for sign in CURRENCIES if sign in text],
        )

    def _read_ahead(self, column: int, value: str, rows: range) -> NDArray[Any]:
        """In a short table a query costs more than its cells, so one serves many."""
        if (column, rows) not in self._ahead.get(value, {}):
            end = min(column + 1 + _AHEAD // len(rows), len(self.table.names))
            columns = range(column, min(end, (column // BAND + 1) * BAND))
            read = self.table.store.select_each(columns, value, rows)
            self._ahead[value] = {(column + i, rows): x for i, x in enumerate(read)}
        return self._ahead[value].pop((column, rows))

    def numbers(self, column: int, rows: range, help: str = "") -> Floats:
        """The column's values, refusing any cell that is not a number or missing."""
        return self.check(column, rows, self.scan(column, rows), help)

    def check(self, column: int, rows: range, found: Numbers, help: str) -> Floats:
        huge = np.flatnonzero(np.abs(found.values) > LARGEST)
        for positions, fault in ((found.odd, "not a number"), (huge, "too large")):
            if positions.size:
                row = rows[positions[0]]
                more = positions.size - 1
                cure = "correct or empty the cell"
                if row == 0 and not more:
                    cure += " (delete the row if it holds units or more names)"
                elif row == self.table.rows - 1:
                    cure += " (delete the row if it is a footnote)"
                raise Refusal(
                    f"{self.table.place(row)}: {shown(self.table.cell(column, row))} "
                    f"in the numeric column {shown(self.table.names[column])} is "
                    f"{fault}" + (f" ({more:,} more like it)" if more else ""),
                    f"{cure}, or {help}" if help else cure,
                )
        if len(found.currencies) > 1:
            raise Refusal(
                f"{self.table.path}: the column {shown(self.table.names[column])} "
                f"mixes {' and '.join(found.currencies)}",
                "convert the amounts to one currency",
            )
        if found.percents.size:
            most = np.abs(found.values[found.percents]).max()
            self.refuse_bare_percents(column, rows, found, most)
        return found.values

    def refuse_bare_percents(
        self, column: int, rows: range, found: Numbers, most: float
    ) -> None:
        """Where percentages reach `most`, 0.45 may be 45%, but 45 would be 4500%."""
        bare = np.abs(found.values) > max(1, 2 * most)
        bare[found.percents] = False
        if bare.any():
            row = rows[int(bare.argmax())]
            raise Refusal(
                f"{self.table.place(row)}: {shown(self.table.cell(column, row))} has "
                f"no % sign, but {shown(self.table.names[column])} is a column of "
                "percentages",
                "write 45% or 0.45, and not 45",
            )

    def _mark(self, column: int) -> DecimalMark:
        """1,234 and 1.234 read either way, so other cells have to settle the mark."""
        if self._has_only_points:
            return "."
        if column not in self._marks:
            sample = self._sample(column)
            marks = _possible_marks(sample)
            if sample and len(marks) == 2:
                marks = self._marks_of_file or marks
                # Semicolons are what a spreadsheet writes where the mark is a comma.
                doubted = ".," if self.table.separator == ";" else ","
                open_cells = [c for c in sample if any(m in c for m in doubted)]
                if len(marks) == 2 and open_cells:
                    cell = open_cells[0]
                    raise Refusal(
                        f"{self.table.path}: {shown(cell)} in the column "
                        f"{shown(self.table.names[column])} may have a decimal "
                        f"{'comma' if ',' in cell else 'point'} or a thousands "
                        "separator, and no other cell settles which",
                        "save the file with commas between cells, a decimal point, "
                        "and no thousands separator",
                    )
            self._marks[column] = marks[0] if marks else "."
        return self._marks[column]

    @cached_property
    def _has_only_points(self) -> bool:
        """The usual file, which a few queries settle for all of its columns."""
        if self.table.separator == ";":
            return False
        columns, rows = len(self.table.names), range(self.table.rows)
        grouped = self.table.store.columns_with(_MAY_BE_GROUPED, columns, rows)
        return not any(_possible_marks(self._sample(column)) for column in grouped)

    @cached_property
    def _marks_of_file(self) -> list[DecimalMark]:
        each = (_possible_marks(self._sample(i)) for i in range(len(self.table.names)))
        return sorted({marks[0] for marks in each if len(marks) == 1}, reverse=True)

    def _sample(self, column: int) -> list[str]:
        """Cells with a point or a comma: the first, or if need be from anywhere."""
        first = self._read_ahead(column, _TEXT, range(_FIRST_ROWS))
        marked = [cell for cell in first if "." in cell or "," in cell]
        if len(marked) > 2 and any(
            all(map(c.fullmatch, marked)) for c in _CLEAR.values()
        ):
            return marked
        everywhere = range(self.table.rows)
        found = (f"contains(cell, '{mark}') LIMIT {_SAMPLE}" for mark in MARKS)
        return [
            tidy(cell)
            for where in found
            for cell in self._select(column, "cell", everywhere, where)
        ]


def _possible_marks(sample: list[str]) -> list[DecimalMark]:
    """The marks under which the most cells are numbers. None for a column of text."""
    for mark in MARKS:
        if sample and all(map(_CLEAR[mark].fullmatch, sample[:3] + sample[-3:])):
            return [mark]  # The usual case. Points come first, and commas last.
    cells = {cell for cell in sample if not is_missing_number(cell)}
    read = [sum(parse_number(c, mark) is not None for c in cells) for mark in MARKS]
    if 2 * max(read) <= len(cells):
        return []
    return [mark for mark, count in zip(MARKS, read, strict=True) if count == max(read)]
