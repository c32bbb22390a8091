"""A column of a table as numbers, or as words."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from fcgen.diagnostics import Refusal
from fcgen.runtime.data.cells import (
    MARKS,
    DecimalMark,
    is_missing_number,
    parse_number,
    shown,
    tidy,
)
from fcgen.runtime.data.table import Table

LARGEST = float(np.finfo(np.float32).max)
_SAMPLE = 200
_CLEAR_POINT = re.compile(r"-?(0\.[0-9]+|[0-9]+\.([0-9]{1,2}|[0-9]{4,}))")
_TEXT = "coalesce(cell, '')"
# DuckDB reads the plain numbers, fast. It would take 1_2 for twelve.
_PLAIN = {
    ".": "if(contains(cell, '_'), NULL, TRY_CAST(cell AS DOUBLE))",
    ",": "if(contains(cell, '_') OR contains(cell, '.'), NULL, "
    "TRY_CAST(replace(cell, ',', '.') AS DOUBLE))",
}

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


class Columns:
    """Reads the columns of one table, all with the same idea of its decimal mark."""

    def __init__(self, table: Table) -> None:
        self.table = table
        self._select = table.store.select
        self._marks: dict[int, DecimalMark] = {}

    def words(self, column: int, rows: range) -> Words:
        return Words.of(self._select(column, _TEXT, rows).tolist())

    def scan(self, column: int, rows: range) -> Numbers:
        mark = self._mark(column)
        plain = f"coalesce({_PLAIN[mark]}, 'nan'::DOUBLE)"
        values = self._select(column, plain, rows).astype(np.float64)
        rest = np.flatnonzero(np.isnan(values))
        if rest.size:
            cells = self._select(column, _TEXT, rows, f"isnan({plain})")
            words = Words.of(cells.tolist())
            parsed = [parse_number(word, mark) for word in words.distinct]
            values[rest] = np.array(parsed, np.float64)[words.codes]
            missing = np.array([is_missing_number(word) for word in words.distinct])
            rest = rest[np.isnan(values[rest]) & ~missing[words.codes]]
        return Numbers(values, rest)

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
                raise Refusal(
                    f"{self.table.place(row)}: {shown(self.table.cell(column, row))} "
                    f"in the numeric column {shown(self.table.names[column])} is "
                    f"{fault}" + (f" ({more:,} more like it)" if more else ""),
                    f"{cure}, or {help}" if help else cure,
                )
        return found.values

    def _mark(self, column: int) -> DecimalMark:
        """1,234 and 1.234 read either way, so other cells have to settle the mark."""
        if column not in self._marks:
            sample = self._sample(column)
            marks = _possible_marks(sample)
            if sample and len(marks) == 2:
                marks = self._marks_of_file or marks
                commas = [cell for cell in sample if "," in cell]
                if len(marks) == 2 and commas:
                    raise Refusal(
                        f"{self.table.path}: {shown(commas[0])} in the column "
                        f"{shown(self.table.names[column])} may have a decimal comma "
                        "or a thousands separator, and no other cell settles which",
                        "save the numbers with a decimal point and no thousands "
                        "separator",
                    )
            self._marks[column] = marks[0] if marks else "."
        return self._marks[column]

    @cached_property
    def _marks_of_file(self) -> list[DecimalMark]:
        each = (_possible_marks(self._sample(i)) for i in range(len(self.table.names)))
        return sorted({marks[0] for marks in each if len(marks) == 1}, reverse=True)

    def _sample(self, column: int) -> list[str]:
        """Cells with a comma and cells with a point, wherever in the file they are."""
        everywhere = range(self.table.rows)
        found = (f"contains(cell, '{mark}') LIMIT {_SAMPLE}" for mark in MARKS)
        return [
            tidy(cell)
            for where in found
            for cell in self._select(column, "cell", everywhere, where)
        ]


def _possible_marks(sample: list[str]) -> list[DecimalMark]:
    """The marks under which the most cells are numbers. None for a column of text."""
    if sample and all(map(_CLEAR_POINT.fullmatch, sample[:3] + sample[-3:])):
        return ["."]  # The usual case. Cells with a comma would come last.
    cells = {cell for cell in sample if not is_missing_number(cell)}
    read = [sum(parse_number(c, mark) is not None for c in cells) for mark in MARKS]
    if 2 * max(read) <= len(cells):
        return []
    return [mark for mark, count in zip(MARKS, read, strict=True) if count == max(read)]
