"""Rows that are copies of each other, and would leak from one split into another."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

_FEWEST_DISTINCT = 20
_MOST_REPEATS = 10
_CHANCE = 0.01


def are_copies(keys: NDArray[Any], columns: Iterable[NDArray[Any]]) -> bool:
    """Whether the rows that share a key are one sample, saved again.

    Rows of a few flags or categories also repeat, by chance. Those are separate
    samples, and a model has to train on each kind.
    """
    rows, distinct = len(keys), len(np.unique(keys))
    if not max(_FEWEST_DISTINCT, rows / _MOST_REPEATS) <= distinct < rows:
        return False
    by_chance = float(rows)  # How many rows would equal a given one.
    for column in columns:
        shares = np.unique(column, return_counts=True)[1] / len(column)
        by_chance *= float(shares @ shares)
        if by_chance < _CHANCE:
            return True
    return False


def array_keys(x: NDArray[Any]) -> NDArray[np.int64]:
    """A hash of each sample."""
    return np.fromiter((hash(sample.tobytes()) for sample in x), np.int64, len(x))
