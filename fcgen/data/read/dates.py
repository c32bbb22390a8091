"""A column's cells as moments, in days since 1970, and the calendar parts of those."""

import re
from datetime import date
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fcgen.data.cells import ORDERS, Order, is_missing_number, shown
from fcgen.data.read.table import Cells, Table, words_of
from fcgen.data.values import Floats, Indices
from fcgen.errors import UsageError
from fcgen.text import joined

_MONTHS = (
    *("january", "february", "march", "april", "may", "june", "july", "august"),
    *("september", "october", "november", "december"),
)
# A time zone is passed over: the parts are those of the local clock.
_CLOCK = (
    r"(?:^|T|,? +)(?P<hour>[01]?[0-9]|2[0-3]):(?P<minute>[0-5][0-9])"
    r"(?::(?P<second>[0-5][0-9])(?:\.[0-9]+)?)?(?:\W?(?P<half>[AaPp])[Mm])?"
    r" ?(?:Z|UTC|GMT|[-+][0-9]{2}:?(?:[0-9]{2})?)?$"
)
_YEAR_FIRST = re.compile(r"(\d{4})([-/.])(\d\d?)(?:\2(\d\d?))?|(\d{4})()(\d\d)(\d\d)")
_YEAR_LAST = re.compile(r"(\d\d?)([-/.])(\d\d?)\2(\d{4}|\d\d)")
_NAMED = re.compile(
    r"(?:[a-z]{3,9},? (?=.* .* ))?"  # a weekday
    r"(?:(\d\d?)(?:st|nd|rd|th|\.)?[- /]?)?([a-z]{3,9})\.?[- /]?"
    r"(?:(\d\d?)(?:st|nd|rd|th)?,?[- /])?(\d{4}|\d\d)"
)
_SERIAL = re.compile(r"[0-9]{5}([.,][0-9]+)?")  # Spreadsheets count days from 1900.
SERIAL_OF_1970 = 25_569
_SECONDS_A_DAY = 86_400
_EPOCH = date(1970, 1, 1)


class Moments(NamedTuple):
    values: Floats  # NaN where a cell is blank, or is not a date
    odd: Indices  # the rows of the cells that are neither


def stated_order(setting: str | None) -> Order | None:
    """From the `dates` of the user's settings."""
    orders = {order.replace(" ", "_"): order for order in ORDERS}
    if setting is not None and setting not in orders:
        raise UsageError(
            f"dates cannot be {shown(setting)}", f"give {joined(list(orders), 'or')}"
        )
    return orders.get(setting or "")


class Dates:
    """A column's cells, each split into its day and its time of day."""

    def __init__(self, table: Table, column: int) -> None:
        cells = pc.utf8_trim_whitespace(table.strings(column)).fill_null("")
        if table.missing:  # A blank may be stated with its time, or without.
            stated = pc.is_in(pc.utf8_lower(cells), pa.array(list(table.missing)))
            cells = pc.if_else(stated, "", cells)
        clock = pc.extract_regex(cells, _CLOCK)
        has_clock = clock.is_valid().to_numpy()
        self._time_of_day = np.zeros(table.rows)
        if has_clock.any():
            cells = pc.replace_substring_regex(cells, _CLOCK, "")
            self._time_of_day = _seconds(clock) / _SECONDS_A_DAY
        self._is_time_alone = has_clock & pc.equal(cells, "").to_numpy()
        self._days = words_of(cells, table.missing)

    def read(self, order: Order | None) -> Moments:
        """Without an `order`, 01/02/2024 is odd. A time alone is on day 0."""
        words, codes = self._days.distinct, self._days.codes
        days = np.array([parse_day(word, order) for word in words], float)[codes]
        blank = np.array([is_missing_number(word) for word in words], bool)[codes]
        days[self._is_time_alone] = 0
        odd = np.flatnonzero(np.isnan(days) & ~blank)
        return Moments(days + self._time_of_day, odd)

    def order(self, stated: Order | None) -> Order | None:
        """The one that reads the most cells. Among equals, the stated one or else none."""
        odd = {order: len(self.read(order).odd) for order in ORDERS}
        if stated and odd[stated] == min(odd.values()):
            return stated
        if odd["day first"] == odd["month first"]:
            return None
        return min(ORDERS[:2], key=odd.__getitem__)

    def lie_closer_year_first(self, values: Floats) -> bool:
        """Read day first, 24-01-01 to 24-01-31 are dates too, but lie 30 years apart."""
        others, odd = self.read("year first")
        return not odd.size and _span(others) < _span(values)


def _span(values: Floats) -> float:
    return float(np.nanmax(values) - np.nanmin(values))


def _seconds(clock: Cells) -> Floats:
    *numbers, half = (part.fill_null("") for part in clock.flatten())
    hour, minute, second = (
        pc.utf8_lpad(part, 1, "0").cast("float64").to_numpy() for part in numbers
    )
    morning, afternoon = (pc.equal(pc.utf8_lower(half), c).to_numpy() for c in "ap")
    hour = np.where(morning | afternoon, hour % 12 + 12 * afternoon, hour)
    return np.asarray(3600 * hour + 60 * minute + second)


def is_moment(word: str, stated: Order | None = None) -> bool:
    """Many a code, such as 40-12-15, would pass for a date with its year first."""
    day = re.sub(_CLOCK, "", word)
    orders = (*ORDERS[:2], stated)
    return not day or any(parse_day(day, order) is not None for order in orders)


def parse_day(word: str, order: Order | None) -> float | None:
    """The days since 1970 of 2024-01-31, 31.01.2024, Jan 31, 2024 and the like."""
    if order == "serial numbers" and _SERIAL.fullmatch(word):
        return float(word.replace(",", ".")) - SERIAL_OF_1970
    if found := _YEAR_FIRST.fullmatch(word):
        year, _, month, day = found.groups()[:4] if found[1] else found.groups()[4:]
        is_fraction = day is None and found[2] == "."
        return None if is_fraction else _days(year, int(month), int(day or 1))
    if found := _YEAR_LAST.fullmatch(word):
        if found[2] == "." and len(found[4]) == 2 and len(word) < len("31.01.24"):
            return None  # 1.2.10 is a version.
        first, second = int(found[1]), int(found[3])
        if order == "year first" and len(found[1]) == len(found[4]) == 2:
            return _days(found[1], second, int(found[4]))
        readings = {
            _days(found[4], second, first) if order != "month first" else None,
            _days(found[4], first, second) if order != "day first" else None,
        } - {None}
        return readings.pop() if len(readings) == 1 else None
    if (found := _NAMED.fullmatch(word.lower())) and not (found[1] and found[3]):
        day = found[1] or found[3]
        for number, name in enumerate(_MONTHS, 1):
            if name.startswith(found[2]) and (day or len(found[4]) == 4):
                return _days(found[4], number, int(day or 1))
    return None


def _days(year: str, month: int, day: int) -> int | None:
    number = int(year)
    if len(year) == 2:
        number += 2000 if number < 69 else 1900  # As POSIX has it.
    try:
        return (date(number, month, day) - _EPOCH).days
    except ValueError:
        return None


def calendar_parts(moments: Floats) -> dict[str, Floats]:
    blank = np.isnan(moments)
    whole = np.floor(np.nan_to_num(moments))
    days = whole.astype("datetime64[D]")
    months = days.astype("datetime64[M]")
    parts = {
        "days": whole,
        "weekday": (whole + _EPOCH.weekday()) % 7,
        "day": (days - months).astype(float) + 1,
        "month": months.astype(float) % 12 + 1,
        "hour": np.round((moments - whole) * _SECONDS_A_DAY) / 3600,
    }
    return {name: np.where(blank, np.nan, part) for name, part in parts.items()}
