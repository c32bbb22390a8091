"""CSV and its relatives, read in one pass, a block of lines at a time."""

import csv
import gzip
import zlib
from codecs import lookup
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import TextIO

import numpy as np
import pyarrow as pa
import pyarrow.csv as arrow_csv

from fcgen.data.cells import shown
from fcgen.data.read.layout import SPACES, Row, find_layout, find_separator, records
from fcgen.data.read.table import Cells, Reading, Table, check_width
from fcgen.errors import Refusal, UsageError
from fcgen.text import counted

_LONGEST_LINE = 2**21
_HEAD_LINES = 200
_FEWEST_HEAD_LINES = 50
_HEAD_LENGTH = 2**19
_BLOCK = 2**21  # characters
_BLOCK_BY_COLUMN = 2**12  # Work on a piece costs time for each column, however short.


def text_pieces(path: Path, reading: Reading) -> Iterator[Table]:
    encoding = reading.encoding or "UTF-8"
    csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_LINE))
    try:
        with _opened(path, encoding) as file:
            yield from _TextFile(str(path), file, reading).pieces()
    except UnicodeError:
        raise Refusal(
            f"{path} is not {encoding} text",
            "state its encoding, as with --encoding cp1252 (Excel's CSV in western "
            'Windows) or --encoding utf-16, or save it again as "CSV UTF-8"',
        ) from None
    except (csv.Error, gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise Refusal(f"{path} cannot be read as a table: {error}") from None


def _opened(path: Path, encoding: str) -> TextIO:
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        is_utf_8 = lookup(encoding).name == "utf-8"
        return opener(path, "rt", encoding="utf-8-sig" if is_utf_8 else encoding)
    except LookupError:
        help = "give one that Python knows, such as cp1252, latin-1 or utf-16"
        raise UsageError(f"there is no encoding {shown(encoding)}", help) from None


class _TextFile:
    def __init__(self, name: str, file: TextIO, reading: Reading) -> None:
        self._name, self._file = name, file
        head = self._head()
        self._separator = find_separator(head)
        rows = [row for row in records(head, self._separator) if row]
        # R leaves its column of row names out of the header. It quotes those names
        # unless told not to, and separates cells by spaces or tabs.
        like_r = self._separator in (SPACES, "\t") or "".join(head[-1:])[:1] == '"'
        self._layout = find_layout(rows, reading, may_name_rows=like_r)
        check_width(name, self._layout.width)
        reader = records(head, self._separator)
        list(islice(filter(None, reader), self._layout.rows_above))
        self._lines_read = reader.line_num
        self._rest_of_head = head[reader.line_num :]

    def _head(self) -> list[str]:
        """Enough lines to find the layout in: fewer of them if they are long."""
        head: list[str] = []
        length = 0
        while line := self._file.readline(_LONGEST_LINE):
            if len(line) == _LONGEST_LINE:
                raise Refusal(f"{self._name} has a line of more than 2 MiB")
            if not head and line.count("\0") > 1:
                raise UnicodeError  # UTF-16 passes for UTF-8 with many zeros.
            head.append(line)
            length += len(line)
            most = _HEAD_LINES if length < _HEAD_LENGTH else _FEWEST_HEAD_LINES
            if len(head) >= most:
                break
        return head

    def pieces(self) -> Iterator[Table]:
        layout = self._layout
        size = max(_BLOCK, _BLOCK_BY_COLUMN * layout.width)
        lines = self._rest_of_head + self._file.readlines(size)
        while lines:
            start = self._lines_read + 1
            if columns := self._regular(lines):
                numbers = np.arange(start, start + len(lines))
                self._lines_read += len(lines)
            else:
                rows = dict(self._irregular(lines))
                numbers = np.array(list(rows), np.int64)
                columns = [
                    pa.chunked_array([[cell or None for cell in cells]], pa.string())
                    for cells in islice(zip(*rows.values(), strict=False), layout.width)
                ]
            if len(numbers):
                yield layout.table(self._name, columns, numbers, self._separator)
            lines = self._file.readlines(size)

    def _regular(self, lines: list[str]) -> list[Cells] | None:
        """Arrow reads a block in which each line is a row of the usual length."""
        text, layout = "".join(lines), self._layout
        odd_quotes = f'{self._separator} "' in text or lines[-1].count('"') % 2
        if self._separator == SPACES or odd_quotes or layout.usual < layout.width:
            return None
        data, names = text.encode(), [str(i) for i in range(layout.usual)]
        try:
            block = arrow_csv.read_csv(
                pa.BufferReader(data),
                arrow_csv.ReadOptions(
                    use_threads=False, block_size=len(data) + 1, column_names=names
                ),
                arrow_csv.ParseOptions(delimiter=self._separator),
                arrow_csv.ConvertOptions(
                    check_utf8=False,
                    column_types=dict.fromkeys(names, pa.string()),
                    null_values=[""],
                    strings_can_be_null=True,
                ),
            )
        except pa.ArrowInvalid:
            return None
        columns, spare = block.columns[: layout.width], block.columns[layout.width :]
        too_long = any(cells.null_count < len(cells) for cells in spare)
        return None if too_long or len(block) != len(lines) else list(columns)

    def _irregular(self, lines: list[str]) -> Iterator[tuple[int, Row]]:
        """Each row with its line. Python's reader can say where a block goes wrong."""
        last = self._lines_read + len(lines)
        written: list[str] = []

        def source() -> Iterator[str]:
            for line in chain(lines, self._file):  # A cell may run on past the block.
                written.append(line)
                yield line

        for row in records(source(), self._separator):
            number = self._lines_read + 1
            self._check(row, written, number)
            self._lines_read += len(written)
            written.clear()
            # In a table of one column, an empty line is an empty cell.
            if len(row) > 1 or "".join(row).strip() or self._layout.width == 1:
                yield number, row + [""] * (self._layout.width - len(row))
            if self._lines_read >= last:
                return

    def _check(self, row: Row, written: list[str], number: int) -> None:
        layout, place = self._layout, f"{self._name}, line {number}"
        if len(written) > 1 or (row and row[-1].endswith("\n")):
            try:
                list(records(written, self._separator, strict=True))
            except csv.Error:
                raise Refusal(
                    f"{place} has a quote that is not closed: {shown(written[0].strip())}",
                    'a cell that holds a quote needs quotes of its own: "a ""b"""',
                ) from None
        too_short = len(row) < layout.width and "".join(row).strip()
        too_long = len(row) > layout.widest or "".join(row[layout.width :]).strip()
        if too_short or too_long:
            expected = "the header has" if layout.header else "most rows have"
            raise Refusal(
                f"{place} has {counted(len(row), 'cell')}, but {expected} "
                f"{layout.width}: {shown(written[0].strip())}",
                "mend or delete the line; a cell that holds the separator needs quotes",
            )
