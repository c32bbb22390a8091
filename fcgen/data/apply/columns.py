"""How the cells of one column are read, once that has been decided."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from fcgen.data.cells import ORDERS, DecimalMark, Order, is_number, shown
from fcgen.data.read.dates import Dates, is_moment
from fcgen.data.read.numbers import Numbers, read_numbers
from fcgen.data.read.table import Table
from fcgen.data.values import LARGEST, Array, Floats, Indices, Values
from fcgen.errors import Refusal

USUAL = 4  # deviations from the mean


@dataclass(frozen=True)
class Column:
    name: str
    type: Literal["number", "words", "date"]
    decimal: DecimalMark | None = "."
    """None only in a run of format 1, which did not store it."""
    percent: bool = False
    """Whether the training file wrote every number with a percent sign."""
    usual: tuple[float, ...] = ()
    """The least and the most of its usual numbers. Empty if a percent sign is optional."""
    blanks: tuple[float, ...] = ()
    """Numbers that stand for a blank, such as -9999; of dates, the days since 1970."""
    order: Order | None = None
    """How a date such as 01/02/2024, or 45323, is read."""

    def read(self, table: Table, column: int) -> Values:
        if self.type == "words":
            return table.words(column)
        if self.type == "date":
            return self.moments(table, column)
        assert self.decimal is not None
        found = read_numbers(table, column, self.decimal)
        check_numbers(table, column, found, self.decimal)
        found.values[is_among(found.values, self.blanks)] = np.nan
        if self.usual:
            self._check_percents(table, column, found)
        return found.values

    def moments(self, table: Table, column: int) -> Floats:
        values, odd = Dates(table, column).read(self.order)
        if odd.size:
            fault = date_fault(table, column, int(odd[0]), self.order)
            raise Refusal(fault, "write dates as 2024-01-31, or empty the cell")
        return np.where(is_among(np.floor(values), self.blanks), np.nan, values)

    def _check_percents(self, table: Table, column: int, found: Numbers) -> None:
        low, high = self.usual
        if self.percent:
            # A bare 0.45 is 45% only if that is usual, and 0.45% is not.
            bare = np.abs(found.values) > 0
            bare[found.percents] = False
            if table.holds_numbers(column):
                bare &= np.abs(found.values) > max(1, abs(low), abs(high))
            else:
                as_fraction, as_percent = (
                    (low <= values) & (values <= high)
                    for values in (found.values, found.values / 100)
                )
                bare &= as_percent | ~as_fraction
            refuse_bare_percents(table, column, np.flatnonzero(bare))
        elif found.percents.size and abs(low + high) / 2 > 1:
            raise Refusal(
                f"{table.place(found.percents[0])}: {shown(self.name)} has a % sign, "
                f"but in training it had plain numbers around {(low + high) / 2:.4g}",
                "write it as the training file does",
            )


def is_among(values: Floats, numbers: Sequence[float]) -> Array:
    """A source that holds float32 has a fraction such as -999.9 only roughly."""
    rough = np.array([number for number in numbers if number % 1], np.float32)
    return np.isin(values, [*numbers, *rough.tolist()])


def check_numbers(
    table: Table, column: int, found: Numbers, mark: DecimalMark, cure: str = ""
) -> None:
    """Refuse a cell that is neither a number nor blank, and a mix of currencies."""
    name = shown(table.names[column])
    huge = np.flatnonzero(np.abs(found.values) > LARGEST)
    for rows, fault in ((found.odd, "not a number"), (huge, "too large")):
        if rows.size:
            row, more = int(rows[0]), rows.size - 1
            cell, help = table.cell(column, row), "correct or empty the cell"
            if rows is found.odd and is_number(cell):
                fault += f" with a decimal {'point' if mark == '.' else 'comma'}"
                help = "use one decimal mark, in the training data and in new data"
            elif row == 0 and not more:
                help += " (delete the row if it holds units or more names)"
            elif row == table.rows - 1:
                help += " (delete the row if it is a footnote)"
            raise Refusal(
                f"{table.place(row)}: {shown(cell)} in the numeric column {name} is "
                + (f"{fault} ({more:,} more like it)" if more else fault),
                f"{help}, or {cure}" if cure else help,
            )
    if len(found.currencies) > 1:
        raise Refusal(
            f"{table.name}: the column {name} mixes {' and '.join(found.currencies)}",
            "convert the amounts to one currency",
        )


def refuse_bare_percents(table: Table, column: int, rows: Indices) -> None:
    if rows.size:
        raise Refusal(
            f"{table.place(rows[0])}: {shown(table.cell(column, rows[0]))} has no % "
            f"sign, but {shown(table.names[column])} is a column of percentages",
            "write the sign in every cell, as in 45%",
        )


def date_fault(table: Table, column: int, row: int, order: Order | None) -> str:
    cell, fault = table.cell(column, row), "is not a date"
    if is_moment(cell) and order in ORDERS:
        fault = f"does not have its {order}, as the other dates do"
    elif is_moment(cell):
        fault = "may have its day or its month first"
    name = shown(table.names[column])
    return f"{table.place(row)}: {shown(cell)} in the column {name} {fault}"
