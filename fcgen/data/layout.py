"""Where the table lies in a text file: its separator, its header and its first row.

DuckDB's own sniffer takes a padded title for the header, drops leading rows of another
length without a word, and does not know runs of spaces. So it is told all of this.
"""

import csv
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from fcgen.data.cells import is_missing_number, is_number, parse_number, tidy

SPACES = " "
_HEAD_LINES = 200
_HEAD_LENGTH = 2**19
_SEPARATORS = ("\t", ";", "|", ",")
_MOST_TITLE_ROWS = 50

Row = list[str]


@dataclass(frozen=True)
class Hints:
    names: Collection[str]
    header: bool | None


@dataclass(frozen=True)
class Layout:
    separator: str
    header: Row | None
    width: int
    widest: int
    """The most cells in any row that was seen, titles included."""
    titles: int
    """The rows above the table. Empty lines are not rows."""


def records(lines: Iterable[str], separator: str) -> Iterator[Row]:
    if separator == SPACES:
        lines = (line.replace("\t", " ").strip() for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def head_of(lines: Iterator[str]) -> list[str]:
    """Enough lines to find the layout in: fewer of them if they are long."""
    head = list(islice(lines, _MOST_TITLE_ROWS))
    if sum(map(len, head)) < _HEAD_LENGTH:
        head += islice(lines, _HEAD_LINES - len(head))
    return head


def find_layout(lines: Sequence[str], hints: Hints) -> Layout:
    """The layout of a file that starts with `lines`."""
    separator = _find_separator(lines)
    rows = _rows(lines, separator)
    width = _usual_width(rows)[0]
    start, has_header = _find_start(rows, width, hints)
    header = rows[start] if has_header else None
    if header and len(header) < width:
        if not any(any(row[len(header) :]) for row in rows[start:]):
            width = len(header)  # Only the data rows end with a separator.
    elif header:
        width = max(width, *(i + 1 for i, name in enumerate(header) if name))
    return Layout(separator, header, width, max(map(len, rows), default=0), start)


def _rows(lines: Sequence[str], separator: str) -> list[Row]:
    return [[tidy(cell) for cell in row] for row in records(lines, separator) if row]


def _filled(row: Row) -> int:
    return sum(map(bool, row))


def _usual_width(rows: list[Row]) -> tuple[int, int]:
    """The most common length of a row, and how many rows have it."""
    widths = Counter(len(row) for row in rows if any(row))
    return max(widths.items(), key=lambda item: item[::-1], default=(0, 0))


def _find_separator(lines: Sequence[str]) -> str:
    def score(separator: str) -> tuple[int, int]:
        """The rows that agree on a width above 1, and the numbers in the last few."""
        rows = _rows(lines, separator)
        width, agreeing = _usual_width(rows)
        if width < 2:
            return 0, 0
        return agreeing, sum(is_number(cell) for row in rows[-5:] for cell in row)

    scores = {separator: score(separator) for separator in _SEPARATORS}
    best = max(scores, key=scores.__getitem__)
    if not scores[best][0]:
        return SPACES if score(SPACES)[1] else ","
    if best == "\t" and any("  " in line for line in lines):
        spaced = score(SPACES)
        if spaced[0] >= scores[best][0] and spaced[1] > scores[best][1]:
            return SPACES
    return best


def _find_start(rows: list[Row], width: int, hints: Hints) -> tuple[int, bool]:
    """The index of the table's first row, and whether that row is a header."""
    top = rows[:_MOST_TITLE_ROWS]
    wanted = {name.casefold() for name in hints.names}
    if hints.header and top and wanted <= {cell.casefold() for cell in top[0]}:
        return 0, True
    wanted = {name for name in wanted if not is_number(name)}
    hits = [
        len(wanted.intersection(cell.casefold() for cell in row))
        if len(row) == width and 2 * _filled(row) >= width
        else 0
        for row in top
    ]
    body = _Body(rows, width, hints.header is False)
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
        if new > repeated:
            return not _could_be_header(row, self.width) and 2 * len(numbers) > len(row)
        return bool(repeated or numbers)
