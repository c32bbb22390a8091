"""Training a model for each fold of one set of examples."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor, nn

from fcgen.compiler.read.recipe import Recipe
from fcgen.training.examples import Examples
from fcgen.training.history import History
from fcgen.training.loop import Training, train
from fcgen.training.snapshot import Snapshot

Snapshots = Mapping[int, Snapshot]  # by fold, from 0; one that is absent starts afresh
FoldCallback = Callable[[int, History, Callable[[], Snapshots]], None]


class Fold(NamedTuple):
    """A model, and its rows among the examples. `validation` may have none."""

    model: nn.Module
    train: Tensor
    validation: Tensor


def train_folds(
    folds: Sequence[Fold],
    examples: Examples,
    recipe: Recipe,
    *,
    device: torch.device,
    on_epoch: FoldCallback,
    resume: Snapshots,
) -> list[History]:
    """Train each fold's model in place, as `train` does, with `seed` plus its number.

    `on_epoch` gets a fold's number, its history, and a function that takes snapshots of
    all the work so far. Given as `resume`, they lead to the same weights as no break.
    """
    finished: dict[int, Snapshot] = {}

    def report(number: int, training: Training) -> None:
        if training.history.stopped and number < len(folds) - 1:
            finished[number] = training.snapshot()
        on_epoch(
            number, training.history, lambda: finished | {number: training.snapshot()}
        )

    histories = []
    for number, fold in enumerate(folds):
        validation = take(examples, fold.validation) if len(fold.validation) else None
        if number in resume:
            finished[number] = resume[number]
        history = train(
            fold.model,
            take(examples, fold.train),
            replace(recipe, seed=recipe.seed + number),
            validation=validation,
            heeds_validation=recipe.watches_validation,  # Else they give the score.
            device=device,
            on_epoch=partial(report, number),
            resume=resume.get(number),
        )
        histories.append(history)
    return histories


def take(examples: Examples, rows: Tensor) -> Examples:
    """Rows that follow each other are not copied."""
    chosen: Tensor | slice = rows
    if len(rows) and (rows.diff() == 1).all():
        chosen = slice(int(rows[0]), int(rows[-1]) + 1)
    return Examples(tuple(x[chosen] for x in examples.inputs), examples.targets[chosen])
