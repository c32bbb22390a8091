"""Whether a column holds numbers or words, and how the numbers are written."""

import re
from shlex import quote
from typing import NamedTuple

import numpy as np

from fcgen.data.apply.columns import (
    USUAL,
    Column,
    check_numbers,
    is_among,
    refuse_bare_percents,
)
from fcgen.data.cells import (
    DecimalMark,
    is_number,
    parse_number,
    shown,
)
from fcgen.data.read.numbers import DecimalMarks, Numbers, read_numbers
from fcgen.data.read.table import Table
from fcgen.data.read.totals import refuse_sum
from fcgen.data.values import Floats, Indices
from fcgen.errors import Refusal

SAMPLE = 1_000
_FEW_VALUES = 20
_MOST_BOUNDED = 100
_NINES = (99, 999, 9_999, 99_999, 999_999, 9_999_999, 99.9, 99.99, 999.9, 9_999.9)
_SENTINELS = (*(-n for n in _NINES), *(n for n in _NINES if n > 100))
_BOUND = re.compile(r"[<>≤≥]=? ?[0-9.]+|[0-9.]+ ?(\+|or more)")
_WITH_UNIT = re.compile(
    r"[-+−]?\d[\d.,]* ?(?P<after>[^\d\s.,+-][^\d\s]{0,7}\d?)"
    r"|(?P<before>[^\d\s]{1,3}) ?\d[\d.,]*[.,]\d+"
)


class Typed(NamedTuple):
    column: Column
    values: Floats
    remark: str = ""


class NotNumbers(NamedTuple):
    remark: str = ""


def sample_of(rows: Indices) -> Indices:
    """Some of these rows, from all over them."""
    return rows[:: len(rows) // SAMPLE + 1]


def type_as_numbers(
    table: Table,
    column: int,
    marks: DecimalMarks,
    forced: bool,
    is_target: bool = False,
) -> Typed | NotNumbers:
    """A column that is meant as numbers is refused if some of its cells are not."""
    if column in table.categorical and not forced:
        return NotNumbers()
    name, mark = table.names[column], marks.of(column)
    cure = f"pass --category {quote(name)}"
    cure += " if the values are classes" if is_target else f" or --drop {quote(name)}"
    if not (forced or table.holds_numbers(column)) and table.rows > 20 * SAMPLE:
        sample = table.words(column, sample_of(np.arange(table.rows))).distinct
        if len(sample) > SAMPLE / 2 and not any(map(is_number, sample)):
            _refuse_units(table, column, 0, sample, cure)
            return NotNumbers()  # A million different words would take long to try.
    found = read_numbers(table, column, mark)
    if not forced and (words := _as_words(table, column, found, cure)):
        return words
    cure = f"{cure}; --missing WORD takes a word for a blank"
    check_numbers(table, column, found, mark, cure)
    values = found.values
    blanks = _stated_blanks(table, mark)
    values[is_among(values, blanks)] = np.nan
    sentinels = [] if forced else _sentinels(values)
    values[is_among(values, sentinels)] = np.nan
    refuse_sum(table, values)
    present = values[~np.isnan(values)]
    mean, deviation = (present.mean(), present.std()) if present.size else (0, 0)
    usual: tuple[float, ...] = (
        float(mean - USUAL * deviation),
        float(mean + USUAL * deviation),
    )
    percent = _all_percents(table, column, found)
    if found.percents.size and not percent:
        usual = ()
    decided = Column(name, "number", mark, percent, usual, (*blanks, *sentinels))
    remark = " and ".join(f"{value:.10g}" for value in sentinels)
    return Typed(decided, values, remark and f"{remark} taken for a blank")


def _as_words(
    table: Table, column: int, found: Numbers, cure: str
) -> NotNumbers | None:
    """None if the column is meant as numbers, so that a word in it is a mistake."""
    numbers = found.values[~np.isnan(found.values)]
    if not found.odd.size:
        # Words such as "none" and "unknown" alone are categories.
        return None if numbers.size else NotNumbers()
    odd, distinct = table.words(column, found.odd).counts(), np.unique(numbers)
    words = list(odd)[:SAMPLE]
    if not numbers.size or (
        len(numbers) < len(found.odd) and len(distinct) <= len(odd)
    ):
        _refuse_units(table, column, int(found.odd[0]), words, cure)
        return NotNumbers()
    # Words among numbers: 1, 2, "4+"; or 1, 2, "many"; or tickets 113803 and "PC 17599".
    most = min(_MOST_BOUNDED, max(_FEW_VALUES, len(numbers) / 3))
    are_bounds = all(map(_BOUND.fullmatch, words)) and len(distinct) <= most
    are_levels = len(distinct) <= _FEW_VALUES and min(odd.values()) > 1
    are_codes = len(odd) >= max(5, len(distinct) / 20) and not (distinct % 1).any()
    if not (are_bounds or are_levels or are_codes) or all(map(is_number, words)):
        return None
    _refuse_units(table, column, int(found.odd[0]), words, cure)
    return NotNumbers(f"read as words, since it holds {shown(words[0])}")


def _refuse_units(
    table: Table, column: int, row: int, words: list[str], cure: str
) -> None:
    matches = [match for word in words if (match := _WITH_UNIT.fullmatch(word))]
    units = {(match["after"] or match["before"]).lower() for match in matches}
    ordinal = units <= {"st", "nd", "rd", "th"}
    few_units = len(units) == 1 or len(units) <= min(5, len(matches) // 4)
    if len(matches) >= max(3, 0.9 * len(words)) and few_units and not ordinal:
        raise Refusal(
            f"{table.place(row)}: the column {shown(table.names[column])} holds "
            f"numbers with a unit, such as {shown(matches[0][0])}",
            f"keep only the numbers in the cells, or {cure}",
        )


def _stated_blanks(table: Table, mark: DecimalMark) -> list[float]:
    """A spec writes a number with a point, whatever the file does."""
    read = (parse_number(word, mark if "," in word else ".") for word in table.missing)
    return sorted(value for value in read if value is not None)


def _sentinels(values: Floats) -> list[float]:
    """Rows of nines, such as -9999, that lie far from every other value."""
    ends = np.array([np.fmin.reduce(values), np.fmax.reduce(values)])
    if not is_among(ends, _SENTINELS).any():
        return []
    distinct = np.unique(values[~np.isnan(values)])
    is_nines = is_among(distinct, _SENTINELS)
    others = distinct[~is_nines]
    if len(others) < 2:
        return []
    low, high = others[0], others[-1]
    # Among amounts that are never negative, -999 is none however wide they range.
    least = 0 if low >= 0 else low - (high - low)
    far = (distinct < least) | (distinct > high + 3 * (high - low))
    return sorted({round(value, 2) for value in distinct[is_nines & far].tolist()})


def _all_percents(table: Table, column: int, found: Numbers) -> bool:
    """Beside 45%, 0.5 may be 50%, but 50 would be 5000%."""
    if not found.percents.size:
        return False
    sizes = np.nan_to_num(np.abs(found.values))
    most = sizes[found.percents].max()
    sizes[found.percents] = 0
    refuse_bare_percents(table, column, np.flatnonzero(sizes > 2 * most))
    return not sizes.any()
