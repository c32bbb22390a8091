"""What each column of a table is: a number, a category, or something to leave out.

Means, fill values and categories come from the training rows alone.
"""

import math
import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from shlex import quote

import numpy as np

from fcgen.data.cells import (
    is_missing_number,
    present_words,
    shown,
    shown_list,
    usual_spellings,
)
from fcgen.data.features import Category, Number
from fcgen.data.reading import Columns, Floats, Indices, Numbers
from fcgen.errors import Refusal
from fcgen.text import counted

CONSTANT = "constant"
COUNTER = "counts the rows"
MOST_CATEGORIES = 100
_FEWEST_IDS = 20
_FEWEST_SUMMED = 10
_SAMPLE = 1_000

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    rf"(\d{{1,4}}([-/.])\d\d?\2\d{{1,4}}|\d\d?[- ]{_MONTH}[- ]\d{{2,4}}"
    rf"|{_MONTH} \d\d?,? \d{{4}})([T ]\d.*)?|\d\d?:\d\d(:\d\d)?(\.\d+)?( ?[ap]m)?",
    re.IGNORECASE,
)
_WITH_UNIT = re.compile(
    r"[-+−]?\d[\d.,]* ?(?P<after>[^\d\s.,+-][^\d\s]{0,7}\d?)"
    r"|(?P<before>[^\d\s]{1,3}) ?\d[\d.,]*[.,]\d+"
)
_NAME_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|#")
_ID_WORDS = ("id", "uid", "uuid")
_COUNTER_WORDS = ("index", "idx", "number", "num", "no", "nr", "row", "unnamed", "#")


@dataclass(frozen=True)
class Decision:
    name: str
    feature: Number | Category | None
    """How the column would be used, if it can be."""
    remark: str
    left_out: str = ""
    """Why it is not used."""

    def describe(self, used: bool) -> tuple[str, str, str]:
        if not used:
            return self.name, "left out", self.left_out
        kind = "number" if isinstance(self.feature, Number) else "category"
        return self.name, kind, self.remark


def decide(columns: Columns, column: int, train: Indices, category: bool) -> Decision:
    name = columns.table.names[column]
    rows = range(columns.table.rows)
    if not category:
        found = columns.scan(column, rows)
        cure = f"pass --category {quote(name)} or --drop {quote(name)}"
        if is_numeric(columns, column, found, cure):
            values = columns.check(column, rows, found, cure)
            refuse_total(columns, column, values)
            counter = column in columns.table.unnamed and columns.table.has_header
            decision = _number(name, values, train, counter, bool(found.percents.size))
            # A box that holds 1 or nothing says something, as one that holds x does.
            if decision.left_out != CONSTANT or not np.isnan(values[train]).any():
                return decision
    counts = columns.words(column, rows).counts(train)
    return _category(name, counts, len(train), forced=category)


def is_numeric(columns: Columns, column: int, found: Numbers, cure: str) -> bool:
    """Whether a column is meant as numbers, even if some of its cells are not."""
    numbers = found.values[~np.isnan(found.values)]
    if len(numbers) >= len(found.odd):
        # Words such as "none" and "unknown" alone are categories.
        return bool(len(numbers))
    words = columns.words(column, range(columns.table.rows))
    odd = list(words.counts(found.odd))
    if len(np.unique(numbers)) > len(odd):
        return True
    sample = odd[:_SAMPLE]
    matches = [match for word in sample if (match := _WITH_UNIT.fullmatch(word))]
    units = {(match["after"] or match["before"]).lower() for match in matches}
    ordinal = units <= {"st", "nd", "rd", "th"}
    few_units = len(units) == 1 or len(units) <= min(5, len(matches) // 4)
    if len(matches) >= max(3, 0.9 * len(sample)) and few_units and not ordinal:
        raise Refusal(
            f"{columns.table.place(int(found.odd[0]))}: the column "
            f"{shown(columns.table.names[column])} holds numbers with a unit, such as "
            f"{shown(matches[0][0])}",
            f"keep only the numbers in the cells, or {cure}",
        )
    return False


def refuse_total(columns: Columns, column: int, values: Floats) -> None:
    """Refuse a last row that sums this column, whatever its label says."""
    last, others = float(values[-1]), values[:-1][np.abs(values[:-1]) > 0]
    stands_out = len(others) >= _FEWEST_SUMMED and abs(last) > 2 * np.abs(others).max()
    if stands_out and math.isclose(last, others.sum(), rel_tol=1e-3):
        raise columns.table.row_of_totals(len(values) - 1)


def standardising(values: Floats) -> tuple[float, float]:
    """The center and scale for some values. Flags of 0 and 1 stay as they are."""
    if ((values == 0) | (values == 1)).all():
        return 0.0, 1.0
    constant = values.min() == values.max()
    return float(values.mean()), 1.0 if constant else float(values.std()) or 1.0


def _number(
    name: str, values: Floats, train: Indices, unnamed: bool, percent: bool
) -> Decision:
    seen = values[train]
    present = seen[~np.isnan(seen)]
    if not present.size:
        return Decision(name, None, "", "no values in the training rows")
    fill = float(np.median(present))
    center, scale = standardising(present)
    remark = f"mean {center:.4g}, deviation {scale:.4g}"
    if (center, scale) == (0, 1):
        remark = "kept as it is"
    if missing := len(seen) - len(present):
        remark += f"; {missing:,} missing, filled with {fill:.4g}"
    left_out = ""
    if present.min() == present.max():
        left_out = CONSTANT
    elif _is_id(name, values[~np.isnan(values)], unnamed):
        left_out = "an ID"
    elif len(values) >= _FEWEST_IDS and values[0] in (0, 1):
        left_out = COUNTER if (np.diff(values) == 1).all() else ""
    return Decision(name, Number(name, fill, center, scale, percent), remark, left_out)


def _is_id(name: str, values: Floats, unnamed: bool) -> bool:
    words = [word.lower() for word in _NAME_WORDS.findall(name)]
    ids = _any_of(words[:1] + words[-1:], _ID_WORDS)
    numbers = unnamed or _any_of(words[-1:], _COUNTER_WORDS)
    if not (ids or numbers) or (values % 1).any():
        return False
    distinct = len(np.unique(values))
    if ids:
        return distinct >= _FEWEST_IDS
    dense = 2 * distinct > values.max() - values.min()
    return bool(dense and distinct >= max(_FEWEST_IDS, len(values) / 3))


def _any_of(words: list[str], known: Collection[str]) -> bool:
    return any(word in known for word in words)


def _category(name: str, counts: dict[str, int], rows: int, forced: bool) -> Decision:
    present: Counter[str] = Counter()
    spellings = usual_spellings(present_words(counts))
    for word, usual in spellings.items():
        present[usual] += counts[word]
    if not present:
        return Decision(name, None, "", "no values in the training rows")
    common = sorted(word for word, _ in present.most_common(MOST_CATEGORIES))
    feature = Category(name, common, [present[word] / rows for word in common])
    remark = f"{counted(len(present), 'value')}: {shown_list(common, 3)}"
    if len(present) > len(common):
        remark = f"the {len(common)} most common of {len(present):,} values"
    if merged := len(spellings) - len(present):
        remark += f"; {counted(merged, 'other spelling')} merged"
    if missing := rows - present.total():
        remark += f"; {missing:,} missing"
    left_out = "" if forced else _not_a_category(present, missing)
    return Decision(name, feature, remark, left_out)


def _not_a_category(present: Counter[str], missing: int) -> str:
    sample = [word for word in list(present)[:_SAMPLE] if not is_missing_number(word)]
    if len(present) == 1 and not missing:
        return CONSTANT
    if 2 * sum(bool(_DATE.fullmatch(word)) for word in sample) > len(sample):
        return "dates or times"
    once = sum(count == 1 for count in present.values())
    sentences = 2 * sum(word.count(" ") >= 3 for word in sample) > len(sample)
    if sentences and 3 * once >= len(present) > 2:
        return "free text"
    mostly_new = len(present) >= _FEWEST_IDS and 2 * len(present) > present.total()
    if mostly_new or once == len(present) > 2:
        return f"an ID or free text: {len(present):,} different values"
    return ""
