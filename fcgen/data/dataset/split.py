"""Which rows train and which validate."""

import heapq
from typing import NamedTuple

import numpy as np

from fcgen.data.apply.answers import Answers
from fcgen.data.values import Array, Floats, Indices
from fcgen.errors import Refusal

FEWEST_TO_SPLIT = 20


class Split(NamedTuple):
    train: Indices
    validation: Indices


def _split(rows: Indices, is_held: Array) -> Split:
    return Split(np.sort(rows[~is_held]), np.sort(rows[is_held]))


def held_share(rows: int) -> int:
    """A fifth, falling to a tenth of a large table."""
    return min(round(rows / 5), max(5_000, rows // 10))


def _by_target(
    answers: Answers, rows: Indices, random: np.random.Generator
) -> tuple[Indices, Array]:
    """The rows, shuffled and then sorted by their target; and that target."""
    order = random.permutation(rows)
    keys = answers.values[order].reshape(len(order), -1)
    key = keys[:, 0] if keys.shape[1] == 1 else keys.argmax(axis=1)
    by_key = np.argsort(key, kind="stable")
    return order[by_key], key[by_key]


def holdout(answers: Answers, rows: Indices, seed: int) -> Split:
    """Shuffled, and stratified. A small table, such as a truth table, only trains."""
    if len(rows) < FEWEST_TO_SPLIT:
        return Split(rows, rows[:0])
    held, random = held_share(len(rows)), np.random.default_rng(seed)
    order, key = _by_target(answers, rows, random)
    # Even steps through the sorted targets give each class, or range, its share.
    chosen = ((np.arange(held) + random.random()) * len(rows) / held).astype(np.int64)
    is_held = np.zeros(len(rows), bool)
    is_held[chosen.clip(max=len(rows) - 1)] = True
    if answers.are_labels(rows):
        is_held &= np.isin(key, key[~is_held])  # A class of one row has to train.
    return _split(order, is_held)


def holdout_with_copies(
    answers: Answers, rows: Indices, keys: Array, seed: int
) -> Split:
    """The same, but rows that share a key go where the first of them goes."""
    _, first, counts = np.unique(keys[rows], return_index=True, return_counts=True)
    held = holdout(answers, rows[np.sort(first)], seed).validation
    # A very common row, such as an empty one, would swamp the validation rows.
    common = rows[first[10 * counts > len(rows)]]
    return _split(rows, np.isin(keys[rows], keys[np.setdiff1d(held, common)]))


def folds(
    answers: Answers, rows: Indices, groups: Array | None, count: int, seed: int
) -> list[Split]:
    """The rows, or whole groups, are dealt out in the order of their target."""
    order = _by_target(answers, rows, np.random.default_rng(seed))[0]
    if groups is None:
        _require(len(rows), count, "rows")
        fold = np.arange(len(order)) % count
    else:
        fold = _fold_of_groups(groups[order], count)
    return [_split(order, fold == each) for each in range(count)]


def _fold_of_groups(groups: Array, count: int) -> Indices:
    """Each group, the largest first, joins the fold that has the fewest rows."""
    _, first, group, sizes = np.unique(
        groups, return_index=True, return_inverse=True, return_counts=True
    )
    _require(len(sizes), count, "groups of rows")
    fold_of = np.empty(len(sizes), np.int64)
    loads = [(0, fold) for fold in range(count)]
    for each in np.lexsort((first, -sizes)).tolist():
        load, fold = loads[0]
        fold_of[each] = fold
        heapq.heapreplace(loads, (load + int(sizes[each]), fold))
    return fold_of[group]


def forward(times: Floats, rows: Indices, count: int, held: int) -> list[Split]:
    """The latest `held` rows in blocks. Each is scored after training on all before it."""
    own = times[rows]
    ordered, distinct = np.sort(own), np.unique(own)
    _require(len(distinct) - 1, count, "times after the first")
    starts = np.unique(ordered[len(rows) - held + held * np.arange(count) // count])
    if len(starts) < count or starts[0] == distinct[0]:
        starts = distinct[-count:]  # Rows of one time stay together.
    return [
        Split(rows[own < start], rows[(start <= own) & (own < end)])
        for start, end in zip(starts, [*starts[1:], np.inf], strict=True)
    ]


def _require(found: int, count: int, what: str) -> None:
    if found < count:
        raise Refusal(
            f"the data has too few {what} to split {count} ways: {found}",
            "ask for fewer folds, or add data",
        )


def linked(groups: Array, others: Array) -> Indices:
    """Groups in which rows are together if they are in either of two groupings."""
    groupings = [np.unique(each, return_inverse=True)[1] for each in (groups, others)]
    before, leader = np.empty(0, np.int64), np.arange(len(groups))
    while not np.array_equal(before, leader):
        before = leader
        for grouping in groupings:
            least = np.full(len(groups), len(groups))
            np.minimum.at(least, grouping, leader)
            leader = least[grouping]
        leader = leader[leader]
    return leader
