"""A last row that sums the others up, which is no sample."""

import math
import re
from collections.abc import Collection

import numpy as np

from fcgen.data.read.table import Table
from fcgen.data.values import Floats
from fcgen.errors import Refusal

_TOTAL = re.compile(r"(grand )?(total|sum)s?:?", re.IGNORECASE)
_MEAN = re.compile(r"(average|mean)s?:?", re.IGNORECASE)
_FEWEST_FOR_MEAN = 20  # In fewer rows, Average may be a rating that is given once.
_FEWEST_SUMMED = 10


def refuse_labelled_total(table: Table, known: Collection[str] = ()) -> None:
    """Unless its label is a value like any other: of an earlier row, or a known one."""
    last = table.rows - 1
    for column in filter(table.holds_text, range(len(table.names))[:3]):
        word = table.cell(column, last)
        is_mean = last >= _FEWEST_FOR_MEAN and _MEAN.fullmatch(word)
        is_label = is_mean or (last and _TOTAL.fullmatch(word))
        if is_label and word not in known and table.words(column).counts()[word] == 1:
            raise _row_of_totals(table)


def refuse_sum(table: Table, values: Floats) -> None:
    """Whatever its label says."""
    last, others = float(values[-1]), values[:-1][np.abs(values[:-1]) > 0]
    stands_out = len(others) >= _FEWEST_SUMMED and abs(last) > 2 * np.abs(others).max()
    if stands_out and math.isclose(last, others.sum(), rel_tol=1e-3):
        raise _row_of_totals(table)


def _row_of_totals(table: Table) -> Refusal:
    place = table.place(table.rows - 1)
    return Refusal(f"{place} is a row of totals, not a sample", "delete the row")
