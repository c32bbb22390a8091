"""Which rows train and which validate."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fcgen.data.answers import Answers
from fcgen.data.reading import Indices

FEWEST_TO_SPLIT = 20


def split(answers: Answers, rows: Indices, seed: int) -> tuple[Indices, Indices]:
    """The training rows and the validation rows: shuffled, and stratified.

    A fifth is held out, falling to a tenth of a large table. A table too small for
    that, such as a truth table, trains on every row.
    """
    if len(rows) < FEWEST_TO_SPLIT:
        return rows, rows[:0]
    held = min(round(len(rows) / 5), max(5_000, len(rows) // 10))
    random = np.random.default_rng(seed)
    order = random.permutation(rows)
    keys = answers.values[order].reshape(len(order), -1)
    key = keys[:, 0] if keys.shape[1] == 1 else keys.argmax(axis=1)
    by_key = np.argsort(key, kind="stable")
    order, key = order[by_key], key[by_key]
    # Even steps through the sorted targets give each class, or range, its share.
    chosen = ((np.arange(held) + random.random()) * len(rows) / held).astype(np.int64)
    is_held = np.zeros(len(rows), bool)
    is_held[chosen.clip(max=len(rows) - 1)] = True
    if _are_labels(answers, rows):
        is_held &= np.isin(key, key[~is_held])  # A class of one row has to train.
    return np.sort(order[~is_held]), np.sort(order[is_held])


def _are_labels(answers: Answers, rows: Indices) -> bool:
    """Words, two values, or a few that are numbered without a gap.

    Other whole numbers may be amounts. Their rare values are the extreme ones, and a
    score that leaves those out is too good.
    """
    if answers.words is not None:
        return True
    distinct = np.unique(answers.values[rows])
    gapless = distinct[-1] - distinct[0] == len(distinct) - 1
    return answers.looks_like_classes(rows) and (len(distinct) <= 2 or gapless)


def split_with_copies(
    answers: Answers, rows: Indices, keys: NDArray[Any], seed: int
) -> tuple[Indices, Indices]:
    """The same, but rows that share a key go where the first of them goes."""
    _, first, counts = np.unique(keys[rows], return_index=True, return_counts=True)
    _, held = split(answers, rows[np.sort(first)], seed)
    # A very common row, such as an empty one, would swamp the validation rows.
    common = rows[first[10 * counts > len(rows)]]
    is_held = np.isin(keys[rows], keys[np.setdiff1d(held, common)])
    return rows[~is_held], rows[is_held]
