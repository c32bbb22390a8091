"""A column's cells as numbers, and the decimal mark that they are written with."""

import re
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fcgen.data.cells import (
    CURRENCIES,
    MARKS,
    DecimalMark,
    is_missing_number,
    is_number,
    parse_number,
    shown,
    tidy,
)
from fcgen.data.read.table import Cells, Table
from fcgen.data.values import Floats, Indices
from fcgen.errors import Refusal

_SAMPLE = 200
_PLAIN = {
    mark: rf"^[-+]?([0-9]+[{mark}]?[0-9]*|[{mark}][0-9]+)([eE][-+]?[0-9]+)?$"
    r"|^[-+]?(?i:inf|infinity)$"
    for mark in MARKS
}
_CLEAR = {
    mark: re.compile(rf"-?(0[{mark}][0-9]+|[0-9]+[{mark}]([0-9]{{1,2}}|[0-9]{{4,}}))")
    for mark in MARKS
}
_NO_ROWS = np.empty(0, np.int64)


class Numbers(NamedTuple):
    values: Floats  # NaN where a cell is blank, or is not a number
    odd: Indices = _NO_ROWS  # the rows of the cells that are neither
    percents: Indices = _NO_ROWS  # the rows of those with a percent sign
    currencies: str = ""


def read_numbers(table: Table, column: int, mark: DecimalMark) -> Numbers:
    if table.holds_numbers(column):
        return Numbers(_floats(table.columns[column]))
    cells = table.strings(column)
    if mark == ".":
        with suppress(pa.ArrowInvalid):
            _floats(cells[:_SAMPLE])  # Arrow is slow to fail on a whole column.
            return Numbers(_floats(cells))
    cells = pc.utf8_trim_whitespace(cells)
    is_plain = pc.match_substring_regex(cells, _PLAIN[mark])
    values = _floats(pc.replace_substring(pc.if_else(is_plain, cells, None), mark, "."))
    rest = np.flatnonzero(~is_plain.fill_null(True).to_numpy())
    words = table.words(column, rest)
    parsed = {word: parse_number(word, mark) for word in words.distinct}
    values[rest] = np.array(list(parsed.values()), np.float64)[words.codes]
    unread = np.isnan(values[rest])
    blank = np.array([is_missing_number(word) for word in parsed], bool)[words.codes]
    percent = np.array(["%" in w or "％" in w for w in parsed], bool)[words.codes]
    text = "".join(word for word, value in parsed.items() if value is not None)
    currencies = "".join(sign for sign in CURRENCIES if sign in text)
    return Numbers(values, rest[unread & ~blank], rest[~unread & percent], currencies)


def _floats(cells: Cells) -> Floats:
    return np.array(cells.cast(pa.float64(), safe=False).to_numpy())


class DecimalMarks:
    """1,234 and 1.234 read either way, so other cells have to settle the mark."""

    def __init__(self, table: Table) -> None:
        self._table = table

    def of(self, column: int) -> DecimalMark:
        sample, own = self._samples[column]
        marks = own if len(own) == 1 else self._of_table or own
        if len(own) == len(marks) == 2:
            # Semicolons are what a spreadsheet writes where the mark is a comma.
            doubted = ".," if self._table.separator == ";" else ","
            for cell in map(tidy, sample):
                if is_number(cell) and any(mark in cell for mark in doubted):
                    raise self._open_mark(column, cell)
        return marks[0] if marks else "."

    @cached_property
    def _samples(self) -> list[tuple[list[str], list[DecimalMark]]]:
        samples = map(self._sample, range(len(self._table.names)))
        return [(sample, _possible_marks(sample)) for sample in samples]

    @cached_property
    def _of_table(self) -> list[DecimalMark]:
        settled = {marks[0] for _, marks in self._samples if len(marks) == 1}
        return [mark for mark in MARKS if mark in settled]

    def _sample(self, column: int) -> list[str]:
        """Cells with a point, and then cells with a comma."""
        if not self._table.holds_text(column):
            return []
        cells = self._table.strings(column)
        marked = (cells.filter(pc.match_substring(cells, mark)) for mark in MARKS)
        return [cell for each in marked for cell in each[:_SAMPLE].to_pylist()]

    def _open_mark(self, column: int, cell: str) -> Refusal:
        return Refusal(
            f"{self._table.name}: {shown(cell)} in the column "
            f"{shown(self._table.names[column])} may have a decimal "
            f"{'comma' if ',' in cell else 'point'} or a thousands separator, and no "
            "other cell settles which",
            "save the file with commas between cells, a decimal point, and no "
            "thousands separator",
        )


def _possible_marks(sample: list[str]) -> list[DecimalMark]:
    """The marks under which the most cells are numbers. None for a column of text."""
    for mark in MARKS:
        if sample and all(map(_CLEAR[mark].fullmatch, sample[:3] + sample[-3:])):
            return [mark]
    for mark, other in (MARKS, MARKS[::-1]):
        # Among plain numbers, the first that reads only one way spares parsing the rest.
        is_plain = all(map(re.compile(_PLAIN[mark]).match, sample))
        if is_plain and any(parse_number(tidy(cell), other) is None for cell in sample):
            return [mark]
    cells = {cell for cell in map(tidy, sample) if not is_missing_number(cell)}
    read = [sum(parse_number(c, mark) is not None for c in cells) for mark in MARKS]
    if 2 * max(read) <= len(cells):
        return []
    return [mark for mark, count in zip(MARKS, read, strict=True) if count == max(read)]
