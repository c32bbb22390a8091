"""What each column of a table is, and whether it is used.

Nothing here knows the target, or which rows will train.
"""

from collections import Counter
from shlex import quote
from typing import Literal, NamedTuple

import numpy as np
import pyarrow.compute as pc

from fcgen.data.apply.columns import Column
from fcgen.data.cells import is_missing_number, present_words, usual_spellings
from fcgen.data.decide import names
from fcgen.data.decide.column_types import SAMPLE, NotNumbers, Typed, type_as_numbers
from fcgen.data.decide.date_types import (
    looks_like_dates,
    numbers_as_dates,
    type_as_dates,
)
from fcgen.data.read.numbers import DecimalMarks
from fcgen.data.read.table import Table
from fcgen.data.values import Floats, Values, Words
from fcgen.errors import Refusal

CONSTANT = "constant"
COUNTER = "counts the rows"
NUMBERING = "an ID: each row has a number of its own"
_FEWEST_IDS = 20
_MANY_ROWS = 200
_MANY_WORDS = 20_000

Stated = Literal["number", "category", "keep"] | None


class Decision(NamedTuple):
    column: Column
    values: Values | None  # None if it cannot be used
    left_out: str = ""  # why it is not used
    remark: str = ""  # why it is read as it is, if that is not plain to see
    # What a spec of a fixed input size gets, if not this: for digits, a number.
    plain: "Decision | None" = None
    refusal: Refusal | None = None  # for a spec that would take the column

    @property
    def is_used(self) -> bool:
        return self.values is not None and not self.left_out


def decide(table: Table, column: int, marks: DecimalMarks, stated: Stated) -> Decision:
    if stated == "category":
        return _words(table, column, "", forced=True)
    typed = type_as_numbers(table, column, marks, forced=stated == "number")
    if isinstance(typed, NotNumbers):
        if looks_like_dates(table, column):
            return _dates(table, column, forced=stated == "keep")
        decision = _words(table, column, typed.remark, forced=stated == "keep")
    elif stated == "number":
        decision = Decision(typed.column, typed.values)
    else:
        decision = _numbers(table, column, typed)
    if stated:
        plain = decision.plain and decision.plain._replace(left_out="")
        return decision._replace(left_out="", plain=plain)
    return decision


def _dates(table: Table, column: int, forced: bool) -> Decision:
    name = table.names[column]
    try:
        typed = type_as_dates(table, column)
    except Refusal as refusal:
        if forced:
            raise
        help = f"{refusal.help}; --drop {quote(name)} leaves the column out"
        unread = Decision(Column(name, "date"), None, "dates that cannot all be read")
        if table.by_old_rules:
            return unread
        return unread._replace(refusal=Refusal(refusal.message, help))
    plain = Decision(typed.column, None, "dates or times, and the input size is fixed")
    if forced:  # Under `keep`, a spec of a fixed size gets the dates as words.
        plain = _words(table, column, "", forced)
    return Decision(typed.column, typed.values, "", typed.remark, plain)


def _numbers(table: Table, column: int, typed: Typed) -> Decision:
    """Whole numbers may be IDs, codes or dates."""
    name, values = table.names[column], typed.values
    number = Decision(typed.column, values, "", typed.remark)
    present = values[~np.isnan(values)]
    if not present.size:
        return number
    if present.min() == present.max():
        # A box that holds 1 or nothing says something, as one that holds x does.
        is_box = len(present) < len(values)
        return _words(table, column, "", forced=False) if is_box else number
    are_whole = (present == np.floor(present)).all()
    distinct = len(np.unique(present)) if are_whole else 0
    if are_whole:
        is_unnamed = table.has_header and not table.header[column]
        number = number._replace(left_out=_row_id(name, values, distinct, is_unnamed))
    if dates := numbers_as_dates(table, column, typed):
        return Decision(dates.column, dates.values, "", dates.remark, plain=number)
    if not are_whole:
        return number
    repeats = 2 * distinct <= len(present)
    is_named = names.names_an_id(name) or names.names_a_subject(name)
    if _has_leading_zeros(table, column):
        why = "codes with leading zeros"
    elif repeats and distinct > 2 and (is_named or names.names_a_code(name)):
        why = "codes, by the column's name"
    elif number.left_out or distinct < _FEWEST_IDS:
        return number
    elif is_named or _is_numbering(name, values):
        return number._replace(left_out=NUMBERING)
    else:
        return number
    codes = _words(table, column, why, forced=False)
    return codes._replace(plain=number)


def _has_leading_zeros(table: Table, column: int) -> bool:
    if table.holds_numbers(column):
        return False
    padded = pc.match_substring_regex(table.strings(column), "^ *0[0-9]+ *$")
    return bool(pc.any(padded).as_py())


def _row_id(name: str, values: Floats, distinct: int, is_unnamed: bool) -> str:
    span = np.nanmax(values) - np.nanmin(values)
    many = distinct >= max(_FEWEST_IDS, np.isfinite(values).sum() / 3)
    is_counter = (is_unnamed or names.names_a_counter(name)) and 2 * distinct > span
    if (names.names_an_id(name) and distinct >= _FEWEST_IDS) or (is_counter and many):
        return "an ID"
    counts = len(values) >= _FEWEST_IDS and values[0] in (0, 1)
    return COUNTER if counts and (np.diff(values) == 1).all() else ""


def _is_numbering(name: str, values: Floats) -> bool:
    """Whole numbers that rise or fall with every row, as amounts hardly do."""
    steps = np.diff(values)
    if names.names_a_time(name) or not ((steps > 0).all() or (steps < 0).all()):
        return False
    is_grid = steps.min() == steps.max() and abs(steps[0]) > 1
    is_serial = values.min() >= max(1_000, values.max() / 2)
    has_gaps = steps.min() < steps.max()
    return not is_grid and bool(is_serial or (has_gaps and len(values) >= _MANY_ROWS))


def _words(table: Table, column: int, remark: str, forced: bool) -> Decision:
    read = Column(table.names[column], "words")
    if not forced and table.rows > _MANY_WORDS:
        # Arrow can count a million IDs without making a string of each.
        cells = table.strings(column)
        distinct = pc.count_distinct(cells).as_py()
        if distinct > max(_MANY_WORDS, (table.rows - cells.null_count) / 2):
            return Decision(read, None, _ids(distinct))
    words = table.words(column)
    left_out = "" if forced else _not_a_category(words)
    if left_out and remark:
        left_out += f"; {remark}"
    return Decision(read, words, left_out, remark)


def merged_counts(words: Words) -> tuple[Counter[str], dict[str, str]]:
    """How often each value is present, and the value that each spelling stands for."""
    counts = words.counts()
    spellings = usual_spellings(present_words(counts))
    present: Counter[str] = Counter()
    for word, usual in spellings.items():
        present[usual] += counts[word]
    return present, spellings


def _not_a_category(words: Words) -> str:
    present = merged_counts(words)[0]
    sample = [word for word in list(present)[:SAMPLE] if not is_missing_number(word)]
    once = sum(count == 1 for count in present.values())
    sentences = 2 * sum(word.count(" ") >= 3 for word in sample) > len(sample)
    if sentences and 3 * once >= len(present) > 2:
        return "free text"
    mostly_new = len(present) >= _FEWEST_IDS and 2 * len(present) > present.total()
    return _ids(len(present)) if mostly_new or once == len(present) > 2 else ""


def _ids(distinct: int) -> str:
    return f"an ID or free text: {distinct:,} different values"
