"""A sheet of an Excel workbook."""

from collections.abc import Collection, Sequence
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from fcgen.data.cells import is_missing_number, shown, shown_list, tidy
from fcgen.data.read.layout import find_layout
from fcgen.data.read.table import Cells, Reading, Table, check_width
from fcgen.errors import Refusal

_HEAD_ROWS = 200


def read_workbook(path: Path, reading: Reading) -> Table:
    try:
        with path.open("rb") as file:
            sheet = _sheet(path, CalamineWorkbook.from_filelike(file), reading)
            rows = sheet.to_python() if reading.by_old_rules else _rows(sheet)
    except CalamineError as error:
        message = f"{path} cannot be read as a workbook: {error}"
        raise Refusal(message, "save it again as .xlsx, or as CSV") from None
    head = [[_text(cell) for cell in row] for row in rows[:_HEAD_ROWS]]
    layout = find_layout(head, reading)
    check_width(str(path), layout.width)
    body = rows[layout.rows_above :]
    blanks = reading.blanks
    columns = [_column([row[i] for row in body], blanks) for i in range(layout.width)]
    first = (sheet.start or (0, 0))[0] + layout.rows_above + 1
    return layout.table(str(path), columns, np.arange(first, first + len(body)))


def _sheet(path: Path, book: CalamineWorkbook, reading: Reading) -> CalamineSheet:
    """The one that is named, or else the only one that can hold the table."""
    sheets = []
    for each in book.sheets_metadata:
        if each.typ == SheetTypeEnum.WorkSheet:
            load = partial(book.get_sheet_by_name, each.name, load_merged_cells=True)
            if each.name.casefold() == (reading.sheet or "").casefold():
                return load()
            if each.visible == SheetVisibleEnum.Visible:
                sheets.append(load)
    filled = [sheet for load in sheets if (sheet := load()).height]
    if not filled:
        raise Refusal(f"{path} is empty", "export the data again")
    fitting = [sheet for sheet in filled if _may_hold(sheet, reading)] or filled
    # New data may come in a workbook of its own, under any name.
    is_new_data = reading.header is not None
    if len(fitting) == 1 and (is_new_data or not reading.sheet):
        return fitting[0]
    fault = f"no sheet {shown(reading.sheet)}" if reading.sheet else "several sheets"
    names = shown_list([sheet.name for sheet in filled], 10)
    raise Refusal(f"{path} has {fault}", f"name one with --sheet: {names}")


def _may_hold(sheet: CalamineSheet, reading: Reading) -> bool:
    head = sheet.to_python(nrows=_HEAD_ROWS)
    cells = {tidy(_text(cell)).casefold() for row in head for cell in row}
    wanted = {name.casefold() for name in reading.names if not name.isdigit()}
    return sheet.height > 1 and sheet.width > 1 and wanted <= cells


def _rows(sheet: CalamineSheet) -> list[list[Any]]:
    """A cell that is merged over several rows is saved in the first, and holds for all."""
    rows, (top, left) = sheet.to_python(), sheet.start or (0, 0)
    # Where every cell of a row is merged with the one above, that is one tall row.
    is_own = [row.count("") < len(row) for row in rows]
    for (first, column), (last, _) in sheet.merged_cell_ranges:
        first, last, column = first - top, last - top, column - left
        if first >= 0 and 0 <= column < sheet.width:
            for below in range(first + 1, min(last + 1, len(rows))):
                if is_own[below]:
                    rows[below][column] = rows[first][column]
    return rows


def _column(cells: Sequence[object], blanks: Collection[str]) -> Cells:
    """Numbers stay numbers, so that no decimal mark has to be chosen for them."""
    numbers = [cell if type(cell) in (int, float) else None for cell in cells]
    texts = {_text(cell) for cell in cells if type(cell) not in (int, float)}
    others = {word for word in map(tidy, texts) if word.casefold() not in blanks}
    has_numbers = any(number is not None for number in numbers)
    if has_numbers and all(map(is_missing_number, others)):
        floats = np.array(numbers, np.float64)
        return pa.chunked_array([pa.array(floats, mask=np.isnan(floats))])
    return pa.chunked_array([[_text(cell) or None for cell in cells]], pa.string())


def _text(cell: object) -> str:
    if isinstance(cell, timedelta):
        cell = cell.total_seconds()
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)
