"""A target as the data gives it, before it is known whether it is classes."""

from dataclasses import dataclass, field, replace
from itertools import chain

import numpy as np

from fcgen.data.cells import present_words, shown, shown_list, tidy, usual_spellings
from fcgen.data.read.table import Table
from fcgen.data.values import Array, Floats, Indices, Values, Words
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
    names: tuple[str, ...] = ()
    """The columns that it comes from, in a table."""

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

    def varied_values(self, rows: Indices) -> Floats:
        """Its different values, of which there have to be two."""
        distinct = np.unique(self.values[rows])
        if len(distinct) == 1:
            raise Refusal(
                f"the target {shown(self.name)} is always "
                f"{shown(self.label(float(distinct[0])))}, so there is nothing to learn",
                "name another with --target, or add rows with other values",
            )
        return distinct

    def check_classes(self, rows: Indices, cure: str) -> None:
        """Refuse IDs and amounts as classes. `cure` says how to predict a number."""
        distinct, counts = np.unique(self.values[rows], return_counts=True)
        count, size = len(distinct), int(counts.sum())
        too_many = count > 0.8 * size
        if self.words is None:
            # Prices are whole too, but have wide gaps, and values that occur once.
            is_sparse = distinct[-1] - distinct[0] > 2 * count
            has_rare = 10 * (counts == 1).sum() >= count
            too_many |= bool((distinct % 1).any() or (is_sparse and has_rare))
        if count > MOST_CLASSES or (count >= _FEW_VALUES and too_many):
            raise Refusal(
                f"the target {shown(self.name)} has {count:,} different values among "
                f"{size:,}, too many to be classes",
                "name another with --target"
                if self.words
                else f"to predict a number, {cure}; if they are classes, name the "
                "target with --category too",
            )

    def looks_like_classes(self, rows: Indices) -> bool:
        """Words, or a few whole numbers that repeat."""
        if self.words is not None:
            return True
        values = self.values[rows]
        distinct = np.unique(values)
        few = len(distinct) <= max(2, min(_FEW_VALUES, values.size // 2))
        return few and not (distinct % 1).any()

    def are_labels(self, rows: Indices) -> bool:
        """Words, two values, or a few that are numbered without a gap.

        Other whole numbers may be amounts, whose rare values are the extreme ones.
        """
        if self.words is not None:
            return True
        distinct = np.unique(self.values[rows])
        gapless = distinct[-1] - distinct[0] == len(distinct) - 1
        return self.looks_like_classes(rows) and (len(distinct) <= 2 or gapless)


def from_words(name: str, words: Words, shape: tuple[int, ...] = ()) -> Answers:
    usual = usual_spellings(present_words(words.counts()))
    labels = sorted(set(usual.values()))
    position = {label: i for i, label in enumerate(labels)}
    places = [position[usual[w]] if w in usual else np.nan for w in words.distinct]
    values = np.array(places, float)
    return Answers(name, values[words.codes].reshape(-1, *shape), labels)


def from_columns(table: Table, columns: list[int], values: list[Values]) -> Answers:
    """Several targets are all numbers, or all answer with the same two words."""
    names = tuple(table.names[column] for column in columns)
    name = ", ".join(names)
    shape = (len(names),) if len(names) > 1 else ()
    words = [each for each in values if isinstance(each, Words)]
    if not words:
        numbers = np.stack([np.asarray(each) for each in values], axis=1)
        spellings = {} if shape else _spellings(table, columns[0], numbers[:, 0])
        return Answers(name, numbers.reshape(-1, *shape), None, spellings, names)
    if not shape:
        return replace(from_words(name, words[0]), names=names)
    by_row = zip(*(each.cells() for each in words), strict=True)
    found = from_words(name, Words.of(chain.from_iterable(by_row)), (len(words),))
    if len(words) < len(values) or len(found.words or ()) > 2:
        raise Refusal(
            f"the targets {shown_list(names)} cannot be learned together",
            "several targets are all numbers, or all hold the same two words, such as "
            "yes and no; else train one run for each",
        )
    return replace(found, names=names)


def _spellings(table: Table, column: int, values: Floats) -> dict[float, str]:
    distinct, first = np.unique(values, return_index=True)
    if len(distinct) > MOST_CLASSES:
        return {}
    spelt = map(tidy, table.text(column, first))
    return dict(zip(distinct.tolist(), spelt, strict=True))


def from_array(name: str, array: Array) -> Answers:
    if array.shape[1:] == (1,):
        array = array[:, 0]
    if array.dtype.kind == "S":
        array = np.char.decode(array, errors="replace")
    if array.dtype.kind == "U":
        words = Words.of(map(tidy, array.ravel().tolist()))
        return from_words(name, words, array.shape[1:])
    values = array.astype(np.float64)
    if np.isinf(values).any():
        raise Refusal(f"the array {shown(name)} holds an infinity", "correct the data")
    spellings = {0.0: "False", 1.0: "True"} if array.dtype.kind == "b" else {}
    return Answers(name, values, None, spellings)
