"""Any source of a table, as pieces or whole."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow.compute as pc

from fcgen.data.cells import is_number
from fcgen.data.read.frames import parquet_pieces, read_frame
from fcgen.data.read.table import Reading, Table, joined_pieces
from fcgen.data.read.text_files import text_pieces
from fcgen.data.read.workbooks import read_workbook
from fcgen.data.request import Source, source_name
from fcgen.errors import Refusal
from fcgen.text import counted

_PARQUET = (".parquet", ".pq")
_WORKBOOKS = (".xlsx", ".xlsm")
_OTHER_FORMATS = (
    *(".xls", ".xlsb", ".ods", ".numbers", ".json", ".jsonl", ".npy"),
    *(".feather", ".arrow", ".pkl", ".pt", ".zip", ".h5", ".arff"),
)


def read_table(source: Source, reading: Reading) -> Table:
    return joined_pieces(list(read_pieces(source, reading)))


def read_pieces(source: Source, reading: Reading) -> Iterator[Table]:
    rows = 0
    for piece in _pieces(source, reading):
        if piece.rows:
            rows += piece.rows
            yield replace(
                piece, missing=reading.blanks, by_old_rules=reading.by_old_rules
            )
    if not rows:
        message = f"{source_name(source)} has no rows of data"
        raise Refusal(message, "export the data again")


def _pieces(source: Source, reading: Reading) -> Iterable[Table]:
    if not isinstance(source, Path):
        return [read_frame(source, reading)]
    suffix = source.suffix.lower()
    if suffix in _OTHER_FORMATS:
        raise Refusal(
            f"{source}: fcgen does not read {source.suffix} files",
            "save the data as CSV, TSV, .xlsx, Parquet or NPZ",
        )
    if suffix in _PARQUET:
        return parquet_pieces(source, reading)
    if suffix in _WORKBOOKS:
        return _without_empty_end([read_workbook(source, reading)])
    return _without_empty_end(text_pieces(source, reading))


def _without_empty_end(pieces: Iterable[Table]) -> Iterator[Table]:
    """Spreadsheets leave rows of bare separators below the data."""
    held: list[Table] = []  # the last piece with data, and the empty ones after it
    for piece in pieces:
        _refuse_second_header(piece)
        if _rows_in_use(piece):
            yield from held
            held = []
        held.append(piece)
    if held:
        last = held[0].piece(0, _rows_in_use(held[0]))
        if empty := sum(piece.rows for piece in held) - last.rows:
            note = f"Skipped {counted(empty, 'empty row')} at the end of {last.name}."
            last = replace(last, notes=(*last.notes, note))
        yield replace(last, is_last=True)


def _rows_in_use(table: Table) -> int:
    """Up to the last that holds anything."""
    rows = 0
    for column in range(len(table.names)):
        filled = table.filled(column)
        rows = max(rows, int(np.flatnonzero(filled).max(initial=-1)) + 1)
        if rows == table.rows:
            break
    return rows


def _refuse_second_header(table: Table) -> None:
    """Files that were joined end to end. The first column is skipped: it may have a BOM."""
    names = {i: name for i, name in enumerate(table.header[:9]) if i and name}
    if len(names) < 2 or all(map(is_number, names.values())):
        return
    same = np.ones(table.rows, bool)
    for column, name in names.items():
        cells = pc.utf8_trim_whitespace(table.strings(column))
        same &= pc.equal(cells, name).fill_null(False).to_numpy()
        if not same.any():
            return
    place = table.place(int(same.argmax()))
    raise Refusal(f"{place} repeats the header", "delete the line")
