"""Rows that are copies of each other, and would leak from one split into another."""

from collections.abc import Iterable, Sequence

import numpy as np

from fcgen.data.values import Array, Floats, Values, Words, as_numbers

_FEWEST_DISTINCT = 20
_MOST_REPEATS = 10
_MIXER = np.uint64(0x9E3779B97F4A7C15)


def are_copies(keys: Array, columns: Iterable[Array], same_targets: bool) -> bool:
    """Whether the rows that share a key are one sample, saved again.

    Rows of a few flags or categories also repeat, by chance. Those are separate
    samples, and a model has to train on each kind. So are the many rows of a few
    kinds whose targets vary, such as the daily sales of a few shops.
    """
    rows, distinct = len(keys), len(np.unique(keys, return_counts=True)[1])
    few_kinds = distinct < max(_FEWEST_DISTINCT, rows / _MOST_REPEATS)
    if distinct == rows or (few_kinds and not same_targets):
        return False
    # How many other rows equal a given one, and how many would by chance.
    found, by_chance = _equal_pairs(keys) / rows, float(rows)
    if not same_targets:
        found = min(1, found)
    for column in columns:
        shares = np.unique(column, return_counts=True)[1] / len(column)
        by_chance *= float(shares @ shares)
        if 10 * by_chance < found:
            return True
    return False


def share_targets(keys: Array, targets: Floats) -> bool:
    """Whether rows of one key differ in their target at most half as often as others."""
    pairs = _equal_pairs(keys)
    if not pairs:
        return False
    rows = len(keys)
    key_codes = np.unique(keys, return_inverse=True)[1]
    target_keys = targets if targets.ndim == 1 else array_keys(targets)
    target_codes = np.unique(target_keys, return_inverse=True)[1]
    differ = 1 - _equal_pairs(key_codes * rows + target_codes) / pairs
    differ_by_chance = 1 - _equal_pairs(target_codes) / (rows * (rows - 1))
    return 2 * differ <= differ_by_chance


def _equal_pairs(values: Array) -> int:
    """The ordered pairs of two different rows that hold the same value."""
    counts = np.unique(values, return_counts=True)[1]
    return int(counts @ (counts - 1))


def array_keys(x: Array) -> Array:
    """A hash of each sample."""
    return np.fromiter((hash(sample.tobytes()) for sample in x), np.int64, len(x))


def row_keys(columns: Sequence[Values]) -> Array:
    """A hash of each row's values."""
    keys = np.zeros(len(columns[0]), np.uint64)
    for values in columns:
        if isinstance(values, Words):
            bits = np.array([hash(word) for word in values.distinct])[values.codes]
        else:
            bits = as_numbers(values)
        keys ^= bits.view(np.uint64)
        for _ in range(2):  # So that every bit of a value reaches every bit of a key.
            keys ^= keys >> np.uint64(32)
            keys *= _MIXER
    return keys
