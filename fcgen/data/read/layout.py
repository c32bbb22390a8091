"""Where the table lies in a file: its separator, its header and its first row.

The sniffers of libraries take a padded title for the header, drop leading rows of
another length without a word, and do not know runs of spaces.
"""

import csv
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from fcgen.data.cells import is_missing_number, is_number, parse_number, tidy
from fcgen.data.read.table import Cells, Reading, Table
from fcgen.data.values import Indices
from fcgen.text import counted

SPACES = " "
_SEPARATORS = ("\t", ";", "|", ",")
_MOST_TITLE_ROWS = 50

Row = list[str]


class Layout(NamedTuple):
    header: Row | None
    width: int
    usual: int  # the cells in most rows, which may end with empty ones
    widest: int  # the most in any row that was seen, titles included
    titles: int  # the rows above the table; empty lines are not rows

    @property
    def rows_above(self) -> int:
        """Above the first row of data."""
        return self.titles + (self.header is not None)

    def table(
        self, name: str, columns: list[Cells], lines: Indices, separator: str = ""
    ) -> Table:
        header = (self.header or [""] * self.width)[: self.width]
        note = f"Skipped {counted(self.titles, 'row')} above the table in {name}."
        notes = (note,) if self.titles else ()
        has_header = self.header is not None
        return Table(name, header, columns, lines, has_header, separator, notes=notes)


def records(lines: Iterable[str], separator: str, strict: bool = False) -> Any:
    """A `csv.reader`, whose type has no public name."""
    if separator == SPACES:
        lines = (line.replace("\t", " ").strip() for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def find_layout(
    rows: list[Row], reading: Reading, may_name_rows: bool = False
) -> Layout:
    """The layout of a file that starts with these rows."""
    rows = [[tidy(cell) for cell in row] for row in rows]
    width = usual = _usual_width(rows)[0]
    start, has_header = _find_start(rows, usual, reading)
    header = rows[start] if has_header else None
    if header and len(header) >= usual:
        width = max(usual, *(i + 1 for i, name in enumerate(header) if name))
    elif header and may_name_rows and _has_row_names(header, rows[start + 1 :]):
        header = ["", *header]
    elif header:
        width = len(header)  # The data rows end with a separator, or are refused.
    return Layout(header, width, usual, max(map(len, rows), default=0), start)


def _has_row_names(header: Row, rows: list[Row]) -> bool:
    """As R writes a table: each row starts with a name of its own, under no heading."""
    full = [row for row in rows if len(row) == len(header) + 1]
    names = {row[0] for row in full if not (parse_number(row[0], ".") or 0) % 1}
    return len(names) == len(full) and any(row[-1] for row in full)


def _filled(row: Row) -> int:
    return sum(map(bool, row))


def _usual_width(rows: list[Row]) -> tuple[int, int]:
    """The most common length of a row, and how many rows have it."""
    widths = Counter(len(row) for row in rows if any(row))
    return max(widths.items(), key=lambda item: item[::-1], default=(0, 0))


def find_separator(lines: Sequence[str]) -> str:
    def score(separator: str) -> tuple[int, int]:
        """The rows that agree on a width above 1, and the numbers in the last few."""
        rows = [row for row in records(lines, separator) if any(map(str.strip, row))]
        width, agreeing = _usual_width(rows)
        if width < 2:
            return 0, 0
        return agreeing, sum(is_number(tidy(c)) for row in rows[-5:] for c in row)

    scores = {separator: score(separator) for separator in _SEPARATORS}
    best = max(scores, key=scores.__getitem__)
    if not scores[best][0]:
        return SPACES if score(SPACES)[1] else ","
    if best == "\t" and any("  " in line for line in lines):
        spaced = score(SPACES)
        if spaced[0] >= scores[best][0] and spaced[1] > scores[best][1]:
            return SPACES
    return best


def _find_start(rows: list[Row], width: int, reading: Reading) -> tuple[int, bool]:
    """The index of the table's first row, and whether that row is a header."""
    top = rows[:_MOST_TITLE_ROWS]
    wanted = {name.casefold() for name in reading.names}
    if reading.header and top and wanted <= {cell.casefold() for cell in top[0]}:
        return 0, True
    wanted = {name for name in wanted if not is_number(name)}
    hits = [  # For each row that is full enough for a header, the wanted names in it.
        len(wanted.intersection(cell.casefold() for cell in row))
        if len(row) == width and 2 * _filled(row) >= width
        else 0
        for row in top
    ]
    body = _Body(rows, width, reading.header is False)
    first = next((i for i in range(len(top)) if body.has_row(i)), len(top))
    above = range(min(first + 1, len(top)))
    if named := [i for i in above if hits[i]]:
        return max(named, key=lambda i: (hits[i], _filled(rows[i]))), True
    headers = [i for i in range(first) if _could_be_header(rows[i], width)]
    if headers:
        return max(
            headers, key=lambda i: (len(rows[i]) == width, _filled(rows[i]))
        ), True
    # Rows that only look odd are data: reading them names what is wrong.
    starts = (i for i, row in enumerate(top) if any(map(is_number, row)))
    start = min(first, next(starts, first))
    return (start if start < len(top) else 0), False


def _could_be_header(row: Row, width: int) -> bool:
    """Names may be years or positions, but not fractions or the same number twice."""
    numbers = [cell for cell in row if is_number(cell)]
    whole = all(cell.isdigit() for cell in numbers)
    distinct = len(set(numbers)) == len(numbers)
    named = [cell for cell in row if not is_missing_number(cell)]
    least = 1 if width <= 2 and len(row) == width and row[-1] else max(2, width // 2)
    return whole and distinct and len(named) >= least


class _Body:
    """What the columns hold, going by the lower half of the rows that were seen."""

    def __init__(self, rows: list[Row], width: int, headless: bool) -> None:
        self.headless = headless
        self.rows = rows
        self.width = width
        full = [row for row in rows if len(row) == width and any(row)]
        self.values = [Counter(column) for column in zip(*full, strict=True)]
        self.numeric = []
        for column in zip(*full[len(full) // 2 :][-20:], strict=True):
            present = [cell for cell in column if not is_missing_number(cell)]
            self.numeric.append(2 * sum(map(is_number, present)) > len(present))

    def has_row(self, index: int) -> bool:
        """Whether this row looks like the data rather than like a title or names."""
        row = self.rows[index]
        if len(row) != self.width or not any(row):
            return False
        positions = list(map(str, range(max(3, self.width))))
        if index == 0 and row == positions and not self.headless:
            return False  # The names that pandas gives to columns that have none.
        numbers: list[str] = []
        repeated = new = 0
        for cell, numeric, values in zip(row, self.numeric, self.values, strict=True):
            if is_missing_number(cell):
                continue
            if numeric and not is_number(cell):
                return False
            if numeric:
                numbers.append(cell)
            elif values[cell] > 1:
                repeated += 1
            elif 2 * len(values) <= values.total():
                new += 1
        if self.headless and (numbers or not any(self.numeric)):
            return True
        if any((parse_number(cell, ".") or 0) % 1 for cell in numbers):
            return True
        # Whole numbers may be names too. Unlike a name, a category's word recurs below.
        if new > repeated:
            return not _could_be_header(row, self.width) and 2 * len(numbers) > len(row)
        return bool(repeated or numbers)
