"""A sheet of an Excel workbook."""

from collections.abc import Sequence
from datetime import timedelta
from pathlib import Path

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
from fcgen.data.layout import find_layout
from fcgen.data.table import Cells, Reading, Table, check_width
from fcgen.errors import Refusal

_HEAD_ROWS = 200


def read_workbook(path: Path, reading: Reading) -> Table:
    try:
        with path.open("rb") as file:
            sheet = _sheet(path, CalamineWorkbook.from_filelike(file), reading)
            rows = sheet.to_python()
    except CalamineError as error:
        message = f"{path} cannot be read as a workbook: {error}"
        raise Refusal(message, "save it again as .xlsx, or as CSV") from None
    head = [[_text(cell) for cell in row] for row in rows[:_HEAD_ROWS]]
    layout = find_layout(head, reading)
    check_width(str(path), layout.width)
    body = rows[layout.rows_above :]
    columns = [_column([row[i] for row in body]) for i in range(layout.width)]
    first = (sheet.start or (0, 0))[0] + layout.rows_above + 1
    return layout.table(str(path), columns, np.arange(first, first + len(body)))


def _sheet(path: Path, book: CalamineWorkbook, reading: Reading) -> CalamineSheet:
    found = [s for s in book.sheets_metadata if s.typ == SheetTypeEnum.WorkSheet]
    for each in found:
        if each.name.casefold() == (reading.sheet or "").casefold():
            return book.get_sheet_by_name(each.name)
    visible = (each.name for each in found if each.visible == SheetVisibleEnum.Visible)
    sheets = [sheet for sheet in map(book.get_sheet_by_name, visible) if sheet.height]
    if not sheets:
        raise Refusal(f"{path} is empty", "export the data again")
    # New data may come in a workbook of its own, under any name.
    is_new_data = reading.header is not None
    if len(sheets) == 1 and (is_new_data or not reading.sheet):
        return sheets[0]
    fault = f"no sheet {shown(reading.sheet)}" if reading.sheet else "several sheets"
    names = shown_list([sheet.name for sheet in sheets], 10)
    raise Refusal(f"{path} has {fault}", f"name one with --sheet: {names}")


def _column(cells: Sequence[object]) -> Cells:
    """Numbers stay numbers, so that no decimal mark has to be chosen for them."""
    numbers = [cell if type(cell) in (int, float) else None for cell in cells]
    others = {_text(cell) for cell in cells if type(cell) not in (int, float)}
    has_numbers = any(number is not None for number in numbers)
    if has_numbers and all(is_missing_number(tidy(word)) for word in others):
        return pa.chunked_array([np.array(numbers, np.float64)])
    return pa.chunked_array([[_text(cell) or None for cell in cells]], pa.string())


def _text(cell: object) -> str:
    if isinstance(cell, timedelta):
        cell = cell.total_seconds()
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)
