"""A target as the data gives it, before it is known whether it is classes."""

from dataclasses import dataclass, field
from shlex import quote
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fcgen.data.cells import present_words, shown, usual_spellings
from fcgen.data.decisions import is_numeric, refuse_total
from fcgen.data.reading import Columns, Floats, Indices, Words
from fcgen.errors import Refusal

MOST_CLASSES = 10_000
_FEW_VALUES = 20


@dataclass(frozen=True)
class Answers:
    name: str
    values: Floats
    """One or more a row: numbers, or positions in `words`. NaN where missing."""
    words: list[str] | None = None
    spellings: dict[float, str] = field(default_factory=dict)
    """How the file writes each number, such as 01 or +1."""

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape[1:]

    def known_rows(self) -> Indices:
        missing = np.isnan(self.values).reshape(len(self.values), -1).any(axis=1)
        return np.flatnonzero(~missing)

    def label(self, value: float) -> str:
        if self.words is not None:
            return self.words[int(value)]
        plain = str(int(value)) if value.is_integer() else repr(value)
        return self.spellings.get(value, plain)

    def looks_like_classes(self, rows: Indices) -> bool:
        """Words, or a few whole numbers that repeat."""
        if self.words is not None:
            return True
        values = self.values[rows]
        distinct = np.unique(values)
        few = len(distinct) <= max(2, min(_FEW_VALUES, values.size // 2))
        return few and not (distinct % 1).any()


def from_words(name: str, words: Words, shape: tuple[int, ...] = ()) -> Answers:
    usual = usual_spellings(present_words(words.counts()))
    labels = sorted(set(usual.values()))
    position = {label: i for i, label in enumerate(labels)}
    places = [position[usual[w]] if w in usual else np.nan for w in words.distinct]
    values = np.array(places, float)
    return Answers(name, values[words.codes].reshape(-1, *shape), labels)


def from_column(columns: Columns, column: int, category: bool) -> Answers:
    name = columns.table.names[column]
    rows = range(columns.table.rows)
    found = columns.scan(column, rows)
    cure = f"pass --category {quote(name)} if the values are classes"
    if category or not is_numeric(columns, column, found, cure):
        return from_words(name, columns.words(column, rows))
    values = columns.check(column, rows, found, cure)
    refuse_total(columns, column, values)
    distinct, first = np.unique(values, return_index=True)
    if len(distinct) > MOST_CLASSES:
        return Answers(name, values)
    words = columns.words(column, rows)
    spelt = (words.distinct[code] for code in words.codes[first])
    return Answers(name, values, None, dict(zip(distinct.tolist(), spelt, strict=True)))


def from_array(name: str, array: NDArray[Any]) -> Answers:
    if array.shape[1:] == (1,):
        array = array[:, 0]
    if array.dtype.kind in "US":
        cells = (
            np.char.decode(array, errors="replace")
            if array.dtype.kind == "S"
            else array
        )
        return from_words(name, Words.of(cells.ravel().tolist()), array.shape[1:])
    values = array.astype(np.float64)
    if np.isinf(values).any():
        raise Refusal(f"the array {shown(name)} holds an infinity", "correct the data")
    spellings = {0.0: "False", 1.0: "True"} if array.dtype.kind == "b" else {}
    return Answers(name, values, None, spellings)
