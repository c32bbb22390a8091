"""Whether a column holds dates, and how they are written."""

import re
from contextlib import suppress
from shlex import quote

import numpy as np

from fcgen.data.apply.columns import Column, date_fault, is_among
from fcgen.data.cells import is_missing_number, shown
from fcgen.data.decide.column_types import Typed, sample_of
from fcgen.data.decide.names import names_a_date
from fcgen.data.read.dates import SERIAL_OF_1970, Dates, is_moment
from fcgen.data.read.table import Table
from fcgen.data.values import Floats
from fcgen.errors import Refusal

_DATES_TRIED = 50
# What databases write for "never", in days since 1970.
_NO_DATES = {"0001-01-01": -719_162.0, "9999-12-31": 2_932_896.0}
_YEAR_1979, _YEAR_2059, _YEAR_2069 = 3_287, 32_507, 36_160
_COMPACT_DATES = (1900_00_00, 2100_00_00)
# From 1990 to 2100. Lower numbers may be days since 1960 or 1970, as others count them.
_LATEST_SERIAL = (32_874, 73_051)


def looks_like_dates(table: Table, column: int) -> bool:
    words = table.words(column, sample_of(np.arange(table.rows))).distinct
    words = [word for word in words if not is_missing_number(word)][:_DATES_TRIED]
    return 2 * sum(is_moment(word, table.date_order) for word in words) > len(words)


def type_as_dates(table: Table, column: int) -> Typed:
    """Refused if a cell is no date, or if nothing settles the order of its parts."""
    dates, name = Dates(table, column), table.names[column]
    order = dates.order(table.date_order)
    values, odd = dates.read(order)
    if odd.size:
        cell = table.cell(column, int(odd[0]))
        cure = f"correct the cell, or pass --missing {quote(cell)} if it is a blank"
        if is_moment(cell):
            cure = "pass --dates day_first, month_first or year_first"
            cure = "write dates as 2024-01-31" if order else cure
        raise Refusal(date_fault(table, column, int(odd[0]), order), cure)
    if order and not table.date_order and dates.lie_closer_year_first(values):
        row = int(np.nanargmax(values))
        raise Refusal(
            f"{table.place(row)}: {shown(table.cell(column, row))} in the column "
            f"{shown(name)} may have its year first or last",
            f"pass --dates year_first or --dates {order.replace(' ', '_')}",
        )
    if table.by_old_rules:
        return Typed(Column(name, "date", order=order), values, order or "")
    _refuse_open_century(table, column, values)
    days = np.floor(values)
    blanks = {word: day for word, day in _NO_DATES.items() if day in days}
    values[is_among(days, list(blanks.values()))] = np.nan
    remarks = filter(None, [order, *(f"{word} taken for a blank" for word in blanks)])
    decided = Column(name, "date", blanks=tuple(blanks.values()), order=order)
    return Typed(decided, values, "; ".join(remarks))


def _refuse_open_century(table: Table, column: int, values: Floats) -> None:
    """Years of birth such as 65 and 72 would be read as 2065 and 1972."""
    late = np.flatnonzero((_YEAR_2059 < values) & (values < _YEAR_2069))
    if late.size and (values < _YEAR_1979).any():
        cell = table.cell(column, int(late[0]))
        if not re.search("20[56][0-9]", cell):
            raise Refusal(
                f"{table.place(late[0])}: {shown(cell)} in the column "
                f"{shown(table.names[column])} may be of this century or the last",
                "write years with four digits",
            )


def numbers_as_dates(table: Table, column: int, numbers: Typed) -> Typed | None:
    """Dates such as 20240131; or, under a date's name, a spreadsheet's 45322."""
    name = table.names[column]
    low, high = np.nanmin(numbers.values), np.nanmax(numbers.values)
    are_serials = _LATEST_SERIAL[0] < high < _LATEST_SERIAL[1] and names_a_date(name)
    with suppress(Refusal):  # Then they are numbers after all.
        if _COMPACT_DATES[0] < low and high < _COMPACT_DATES[1]:
            return type_as_dates(table, column)
        if are_serials and not table.by_old_rules:
            blanks = tuple(each - SERIAL_OF_1970 for each in numbers.column.blanks)
            serials = Column(name, "date", blanks=blanks, order="serial numbers")
            return Typed(serials, serials.moments(table, column), "serial numbers")
    return None
