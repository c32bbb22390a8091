"""Which rows train each model, which choose its epoch, and which score it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fcgen.data.dataset.base import Dataset
from fcgen.data.values import Indices
from fcgen.errors import Refusal

_BLOCKS = 20


class FoldRows(NamedTuple):
    """Rows that have had a say in the weights would flatter their score."""

    train: Indices
    choosing: Indices  # empty unless the recipe acts on a validation loss
    scoring: Indices  # empty only in a table too small to split

    @property
    def scored(self) -> Indices:
        return self.scoring if len(self.scoring) else self.train


def split_rows(
    dataset: Dataset, folds: int, seed: int, chooses: bool
) -> list[FoldRows]:
    splits = dataset.folds(folds, seed) if folds > 1 else [dataset.holdout(seed)]
    if not chooses:
        return [FoldRows(train, train[:0], held) for train, held in splits]
    try:
        return [FoldRows(*dataset.holdout(seed, train), held) for train, held in splits]
    except Refusal:
        raise Refusal(
            f"{dataset.name} has too few groups or times to set some aside for "
            "choosing the epoch, as well as for the score",
            "train for a fixed number of epochs, without patience or "
            "reduce_lr_on_plateau",
        ) from None


def preparing_rows(dataset: Dataset, folds: Sequence[FoldRows]) -> Indices:
    """Those that give the means and categories. Several folds share one preparation."""
    if len(folds) > 1:
        return dataset.rows
    return np.union1d(folds[0].train, folds[0].choosing)


def blocks_of(dataset: Dataset, rows: Indices) -> Indices:
    """A block number for each row. Rows that depend on each other share a block."""
    if dataset.times is not None:
        units = np.unique(dataset.times[rows], return_inverse=True)[1]
        return units * _BLOCKS // (int(units.max()) + 1)
    keys = rows if dataset.groups is None else dataset.groups[rows]
    distinct, units = np.unique(keys, return_inverse=True)
    return np.random.default_rng(0).permutation(len(distinct))[units] % _BLOCKS
