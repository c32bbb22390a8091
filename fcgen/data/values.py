"""A column once it has been read: numbers, or words."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Floats = NDArray[np.float64]
Indices = NDArray[np.int64]

LARGEST = float(np.finfo(np.float32).max)


class Words:
    """Each different word once, and for each row the position of its word."""

    def __init__(self, distinct: list[str], codes: Array) -> None:
        self.distinct = distinct
        self.codes = codes

    @classmethod
    def of(cls, cells: Iterable[str]) -> "Words":
        positions: dict[str, int] = {}
        codes = [positions.setdefault(cell, len(positions)) for cell in cells]
        return cls(list(positions), np.array(codes, np.int32))

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Indices | slice) -> "Words":
        return Words(self.distinct, self.codes[rows])

    def respelt(self, spellings: Iterable[str]) -> "Words":
        """With a new spelling for each different word. Equal ones are merged."""
        merged = Words.of(spellings)
        return Words(merged.distinct, merged.codes[self.codes])

    def cells(self) -> list[str]:
        return [self.distinct[code] for code in self.codes.tolist()]

    def counts(self) -> dict[str, int]:
        totals = np.bincount(self.codes, minlength=len(self.distinct))
        pairs = zip(self.distinct, totals.tolist(), strict=True)
        return {word: total for word, total in pairs if total}


Values = Floats | Words
"""Among numbers a blank is NaN."""


def as_numbers(values: Values) -> Floats:
    """Numbers that are equal where the values are, blanks included."""
    if isinstance(values, Words):
        return values.codes.astype(np.float64)
    return np.nan_to_num(values, nan=np.inf) + 0.0  # Adding 0 turns -0 into 0.
