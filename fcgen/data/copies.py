"""Rows that are copies of each other, and would leak from one split into another."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

_FEWEST_DISTINCT = 20
_MOST_REPEATS = 10


def are_copies(keys: NDArray[Any], columns: Iterable[NDArray[Any]]) -> bool:
    """Whether the rows that share a key are one sample, saved again.

    Rows of a few flags or categories also repeat, by chance. Those are separate
    samples, and a model has to train on each kind.
    """
    rows, counts = len(keys), np.unique(keys, return_counts=True)[1]
    if not max(_FEWEST_DISTINCT, rows / _MOST_REPEATS) <= len(counts) < rows:
        return False
    # How many other rows equal a given one, and how many would by chance.
    found, by_chance = float(counts @ counts) / rows - 1, float(rows)
    for column in columns:
        shares = np.unique(column, return_counts=True)[1] / len(column)
        by_chance *= float(shares @ shares)
        if 10 * by_chance < min(1, found):
            return True
    return False


def array_keys(x: NDArray[Any]) -> NDArray[np.int64]:
    """A hash of each sample."""
    return np.fromiter((hash(sample.tobytes()) for sample in x), np.int64, len(x))
