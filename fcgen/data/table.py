"""A CSV, TSV or Parquet file as columns of cells, read by DuckDB in bounded memory."""

import csv
import glob
import gzip
import re
import shutil
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain, dropwhile, islice
from pathlib import Path
from typing import TextIO

import duckdb

from fcgen.data.cells import is_number, shown, tidy
from fcgen.data.layout import (
    SPACES,
    Hints,
    Layout,
    find_layout,
    head_of,
    records,
)
from fcgen.data.store import Store, open_store
from fcgen.errors import Refusal
from fcgen.text import counted, suggest

MOST_COLUMNS = 20_000
_LONGEST_LINE = 2**21
_PARQUET = (".parquet", ".pq")
_SPREADSHEETS = (".xlsx", ".xlsm", ".xls", ".ods", ".numbers")
_OTHER_FORMATS = (".json", ".jsonl", ".npy", ".pkl", ".pt", ".zip", ".h5", ".arff")
_TOTAL = re.compile(r"(grand )?(total|sum)s?:?", re.IGNORECASE)
_MEAN = re.compile(r"(average|mean)s?:?", re.IGNORECASE)
_FEWEST_FOR_MEAN = 20  # In fewer rows, Average may be a rating that is given once.


@contextmanager
def open_table(
    path: Path, names: Collection[str] = (), header: bool | None = None
) -> Iterator["Table"]:
    """Read a file. `names` are columns that it should have, and `header` says whether
    an earlier file had one. Both help to tell a header from data."""
    if path.suffix.lower() in _SPREADSHEETS + _OTHER_FORMATS:
        raise Refusal(
            f"{path}: fcgen does not read {path.suffix} files",
            "save the data as CSV, TSV, Parquet or NPZ",
        )
    with open_store() as store:
        yield Table(path, Hints(names, header), store)


class Table:
    """Every cell is kept as text, so that nothing is guessed before it is asked for."""

    def __init__(self, path: Path, hints: Hints, store: Store) -> None:
        self.path = path
        self.notes: list[str] = []
        self.has_header = True
        self.separator = ""
        self.store = store
        self._copy = store.scratch / "table.csv"
        self._layout: Layout | None = None
        try:
            if path.suffix.lower() in _PARQUET:
                header = self._load_parquet()
            else:
                header = self._load_text(hints)
        except duckdb.Error as error:
            raise self._unreadable(error) from None
        except (csv.Error, gzip.BadGzipFile, zlib.error, EOFError) as error:
            raise Refusal(f"{path} cannot be read as a table: {error}") from None
        self.names = [name or str(i) for i, name in enumerate(header)]
        self.unnamed = {i for i, name in enumerate(header) if not name}
        self._by_name: dict[str, list[int]] = {}
        for column, name in enumerate(self.names):
            self._by_name.setdefault(name.casefold(), []).append(column)
        self.rows = self._count_rows()
        store.band(len(self.names))

    def find(self, name: str) -> int | None:
        """The column of this name, in any letter case if that leaves no doubt."""
        name = tidy(name)
        found = self._by_name.get(name.casefold(), [])
        found = [column for column in found if self.names[column] == name] or found
        if len(found) > 1:
            raise Refusal(
                f"{self.path} has {len(found)} columns called {shown(name)}",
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
        raise Refusal(f"{self.path} has no column {shown(name)}", help)

    def cell(self, column: int, row: int) -> str:
        return tidy(self.store.select(column, "cell", range(row, row + 1))[0] or "")

    def has_values(self, column: int) -> bool:
        filled = "trim(cell) <> '' LIMIT 1"
        return bool(self.store.select(column, "cell", range(self.rows), filled).size)

    def place(self, row: int) -> str:
        """Where a row is, as an editor would count."""
        if self._layout is None:
            return f"{self.path}, row {row + 1}"
        [(record,)] = self.store.query(f"SELECT record FROM cells WHERE rowid = {row}")
        with self._copy.open(encoding="utf-8", newline="") as file:
            reader = csv.reader(file, delimiter=self._layout.separator)
            next(islice(filter(None, reader), record - 1, None), None)
            return f"{self.path}, line {reader.line_num}"

    def row_of_totals(self, row: int) -> Refusal:
        message = f"{self.place(row)} is a row of totals, not a sample"
        return Refusal(message, "delete the row")

    def _limit_memory(self, columns: int) -> None:
        if columns > MOST_COLUMNS:
            raise Refusal(
                f"{self.path} has {columns:,} columns; the most is {MOST_COLUMNS:,}",
                "save data this wide as NPZ, with the arrays x and y",
            )
        self.store.limit_memory(columns)

    def _load_parquet(self) -> list[str]:
        self.path.open("rb").close()  # Fail as for any file that cannot be opened.
        source = "read_parquet($file, hive_partitioning = false)"
        file = glob.escape(str(self.path.resolve()))
        described = self.store.query(f"DESCRIBE FROM {source}", file=file)
        self._limit_memory(len(described))
        cells = ", ".join(
            f"coalesce(#{i + 1}::VARCHAR, '') AS c{i}" for i in range(len(described))
        )
        self.store.query(
            f"CREATE TABLE cells AS SELECT {cells} FROM {source}", file=file
        )
        return [tidy(row[0]) for row in described]

    def _load_text(self, hints: Hints) -> list[str]:
        layout = self._layout = self._copy_text(hints)
        self.has_header = layout.header is not None
        self.separator = layout.separator
        if layout.titles:
            skipped = counted(layout.titles, "row")
            self.notes.append(f"Skipped {skipped} above the table in {self.path}.")
        # One column more than any row should fill shows the rows that are too long.
        columns = [f"c{i}" for i in range(max(layout.width, layout.widest) + 1)]
        self._limit_memory(len(columns) - 1)
        # An empty cell stays empty, so that NULL marks the padding of a short row.
        self.store.query(
            """CREATE TABLE cells AS FROM (
                SELECT *, row_number() OVER () AS record FROM read_csv(
                    $file, auto_detect = false, header = false, columns = $columns,
                    delim = $separator, quote = '"', escape = '"', comment = '',
                    nullstr = chr(1), null_padding = true, parallel = false,
                    buffer_size = $buffer, max_line_size = $line)
            ) WHERE record > $above AND (c1 IS NOT NULL OR trim(c0, e' \t') <> '')""",
            file=glob.escape(str(self._copy)),
            columns=dict.fromkeys(columns, "VARCHAR"),
            separator=layout.separator,
            buffer=4 * _LONGEST_LINE,
            line=_LONGEST_LINE,
            above=layout.titles + self.has_header,
        )
        self._check_lengths(layout, columns)
        self._refuse_second_header(layout.header or [])
        return (layout.header or [""] * layout.width)[: layout.width]

    def _copy_text(self, hints: Hints) -> Layout:
        """Copy the file with one kind of line end, which is all that DuckDB takes."""
        opener = gzip.open if self.path.suffix.lower() == ".gz" else open
        csv.field_size_limit(_LONGEST_LINE)
        try:
            with (
                opener(self.path, "rt", encoding="utf-8-sig") as file,
                self._copy.open("w", encoding="utf-8", newline="") as copy,
            ):
                head = head_of(self._lines(file))
                layout = find_layout(head, hints)
                if not layout.width:
                    raise Refusal(f"{self.path} is empty", "export the data again")
                if layout.width == 1 and not layout.titles:
                    # Here an empty line is an empty cell, and DuckDB would skip it.
                    lines = dropwhile(str.isspace, chain(head, self._lines(file)))
                    copy.writelines('" ",\n' if s.isspace() else s for s in lines)
                    return replace(layout, widest=max(2, layout.widest))
                if layout.separator != SPACES:
                    copy.writelines(head)
                    shutil.copyfileobj(file, copy)
                    return layout
                writer = csv.writer(copy, lineterminator="\n")
                writer.writerows(records(head, SPACES))
                writer.writerows(records(self._lines(file), SPACES))
                return replace(layout, separator=",")
        except UnicodeDecodeError:
            raise Refusal(
                f"{self.path} is not UTF-8 text",
                'save it again as UTF-8 (in Excel: "CSV UTF-8")',
            ) from None

    def _lines(self, file: TextIO) -> Iterator[str]:
        while line := file.readline(_LONGEST_LINE):
            if len(line) == _LONGEST_LINE:
                raise Refusal(f"{self.path} has a line of more than 2 MiB")
            yield line

    def _check_lengths(self, layout: Layout, columns: list[str]) -> None:
        expected = "the header has" if layout.header else "most rows have"
        width = min(layout.width, len(layout.header or columns))
        spare = _any_filled(columns[width:])
        short = f"c{width - 1} IS NULL AND {_any_filled(columns)}"
        found = self.store.query(
            f"SELECT rowid, COLUMNS('^c') FROM cells "
            f"WHERE ({short}) OR {spare} OR c{len(columns) - 1} IS NOT NULL LIMIT 1"
        )
        for row, *padded in found:
            cells = [cell for cell in padded if cell is not None]
            raise Refusal(
                f"{self.place(row)} has {counted(len(cells), 'cell')}, but "
                f"{expected} {width}: {shown(layout.separator.join(cells))}",
                "mend or delete the line; a cell that holds the separator needs "
                "quotes, and a quote must be closed",
            )

    def _refuse_second_header(self, header: list[str]) -> None:
        """Files that were joined end to end. The first name may follow a BOM."""
        names = {f"c{i}": name for i, name in enumerate(header[:9]) if i and name}
        if len(names) < 2 or all(map(is_number, names.values())):
            return
        same = " AND ".join(f"trim({column}) = ${column}" for column in names)
        query = f"SELECT rowid FROM cells WHERE {same} LIMIT 1"
        for (row,) in self.store.query(query, **names):
            raise Refusal(f"{self.place(row)} repeats the header", "delete the line")

    def _count_rows(self) -> int:
        """Rows of bare separators at the end of a text file are not data."""
        filled = _any_filled([f"c{i}" for i in range(len(self.names))])
        counts = filled if self._layout else "true"
        [(last, stored)] = self.store.query(
            f"SELECT max(rowid) FILTER (WHERE {counts}), count(*) FROM cells"
        )
        if last is None:
            raise Refusal(f"{self.path} has no rows of data", "export the data again")
        if empty := stored - last - 1:
            rows = counted(empty, "empty row")
            self.notes.append(f"Skipped {rows} at the end of {self.path}.")
        for column in range(min(len(self.names), 3)):
            word = self.cell(column, last)
            mean = last >= _FEWEST_FOR_MEAN and _MEAN.fullmatch(word)
            if mean or (last and _TOTAL.fullmatch(word)):
                same = f"trim(cell) = '{word}' LIMIT 1"
                if not self.store.select(column, "cell", range(last), same).size:
                    raise self.row_of_totals(last)
        return int(last) + 1

    def _unreadable(self, error: duckdb.Error) -> Refusal:
        lines = str(error).split("\n")
        if line := re.search(r"CSV Error on Line: (\d+)", lines[0]):
            return Refusal(
                f"{self.path}, line {line[1]} has too many cells, or a quote that is "
                f"not closed: {shown(lines[1].removeprefix('Original Line: '))}",
                'a cell that holds the separator or a quote needs quotes: "a, ""b"""',
            )
        return Refusal(f"{self.path} cannot be read: {lines[0]}")


def _any_filled(columns: list[str]) -> str:
    return f"trim(concat({', '.join(columns)})) <> ''"
