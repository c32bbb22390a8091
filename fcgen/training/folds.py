"""Training a model for each fold of one set of examples."""

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor, nn

from fcgen.compiler.read.recipe import Recipe
from fcgen.training.candidates import candidate_epochs, choose_epoch
from fcgen.training.devices import current_processes, useful_threads
from fcgen.training.dry_run import dry_run
from fcgen.training.examples import Examples
from fcgen.training.history import History
from fcgen.training.loop import EpochCallback, Training, train
from fcgen.training.modules import load_tensors, named_tensors
from fcgen.training.replay import is_plain
from fcgen.training.snapshot import Snapshot
from fcgen.training.workers import Send, can_fork, in_workers

Snapshots = Mapping[int, Snapshot]  # by fold, from 0; one that is absent starts afresh
FoldCallback = Callable[[int, History, Callable[[], Snapshots]], None]
FoldTraining = Callable[[int, EpochCallback], History]

_SNAPSHOT_SECONDS = 1.0
_SPARE_MEMORY = 2**30  # in bytes, for the workers together
# A worker's gradients, averages and best weights, and then a snapshot of those.
_COPIES_OF_WEIGHTS = 16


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
    the work so far. Given as `resume`, they lead to the same weights as no break. Small
    models train side by side, each on a core of its own, with the same results.
    """

    def train_fold(number: int, report: EpochCallback) -> History:
        fold = folds[number]
        validation = take(examples, fold.validation) if len(fold.validation) else None
        return train(
            fold.model,
            take(examples, fold.train),
            replace(recipe, seed=recipe.seed + number),
            validation=validation,
            heeds_validation=recipe.watches_validation,  # Else they give the score.
            device=device,
            on_epoch=report,
            resume=resume.get(number),
        )

    if (cores := _cores_for(folds, examples, recipe, device)) > 1:
        histories = _side_by_side(folds, train_fold, cores, on_epoch, dict(resume))
    else:
        histories = _in_turn(len(folds), train_fold, on_epoch, dict(resume))
    for fold, history in zip(folds, histories, strict=True):
        if history.candidates:
            choose_epoch(fold.model, history, _curves_for(fold, folds, histories))
    return histories


def _curves_for(
    fold: Fold, folds: Sequence[Fold], histories: Sequence[History]
) -> list[list[float]]:
    """The validation losses on rows that this fold trains on.

    Any other row may be one that scores the fold or, in a split by time, a later one.
    """
    return [
        history.validation_loss
        for other, history in zip(folds, histories, strict=True)
        if len(other.validation) and torch.isin(other.validation, fold.train).all()
    ]


def _cores_for(
    folds: Sequence[Fold], examples: Examples, recipe: Recipe, device: torch.device
) -> int:
    """More than one only where each fold would use a single thread in any case."""
    size = sum(tensor.nbytes for tensor in examples.tensors)
    tensors = named_tensors(folds[0].model).values()
    copies = _COPIES_OF_WEIGHTS + 2 * len(candidate_epochs(recipe))
    size += copies * sum(x.numel() * x.itemsize for x in tensors)
    # Toward the end, there are up to two workers for each core.
    cores = min(torch.get_num_threads(), len(folds), _SPARE_MEMORY // (2 * size))
    alone = device.type == "cpu" and current_processes(device).size == 1
    # What other code does beside training would be lost with the worker.
    if cores < 2 or not (alone and can_fork() and is_plain(folds[0].model)):
        return 1
    rows = max(len(fold.train) for fold in folds)
    if recipe.batch_size != "all":
        rows = min(rows, recipe.batch_size)
    multiply_adds = rows * dry_run(folds[0].model, examples.inputs).multiply_adds
    return cores if useful_threads(multiply_adds) == 1 else 1


def _in_turn(
    count: int,
    train_fold: FoldTraining,
    on_epoch: FoldCallback,
    saved: dict[int, Snapshot],
) -> list[History]:
    def report(number: int, training: Training) -> None:
        if training.history.stopped and number < count - 1:
            saved[number] = training.snapshot()
        on_epoch(
            number, training.history, lambda: saved | {number: training.snapshot()}
        )

    return [train_fold(number, partial(report, number)) for number in range(count)]


def _side_by_side(
    folds: Sequence[Fold],
    train_fold: FoldTraining,
    cores: int,
    on_epoch: FoldCallback,
    saved: dict[int, Snapshot],
) -> list[History]:
    """A snapshot takes long to send, so those in `saved` may be a second old."""

    def work(number: int, send: Send) -> None:
        due = 0.0

        def report(training: Training) -> None:
            nonlocal due
            history = training.history
            if history.stopped or time.monotonic() >= due:
                send(("snapshot", history, training.snapshot()))
                due = time.monotonic() + _SNAPSHOT_SECONDS
            else:
                send(("losses", history.loss[-1:], history.validation_loss[-1:]))

        history = train_fold(number, report)
        send(("trained", history, named_tensors(folds[number].model)))

    histories: dict[int, History] = {}
    works = [partial(work, number) for number in range(len(folds))]
    with closing(in_workers(works, cores)) as messages:
        for number, message in messages:
            match message:
                case "snapshot", history, snapshot:
                    histories[number], saved[number] = history, snapshot
                case "losses", loss, validation_loss:
                    histories[number].loss += loss
                    histories[number].validation_loss += validation_loss
                case "trained", history, tensors:
                    histories[number] = history
                    load_tensors(folds[number].model.eval(), tensors)
                    continue
            on_epoch(number, histories[number], saved.copy)
    return [histories[number] for number in range(len(folds))]


def take(examples: Examples, rows: Tensor) -> Examples:
    """Rows that follow each other are not copied."""
    chosen: Tensor | slice = rows
    if len(rows) and (rows.diff() == 1).all():
        chosen = slice(int(rows[0]), int(rows[-1]) + 1)
    return Examples(tuple(x[chosen] for x in examples.inputs), examples.targets[chosen])
