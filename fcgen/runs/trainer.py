"""Carrying out an experiment: a model for each fold, with checkpoints on the way."""

import time
from collections.abc import Callable, Iterator
from contextlib import closing
from itertools import cycle

import numpy as np
import torch
from torch import Tensor, nn

from fcgen.data.apply.answers import Answers
from fcgen.data.apply.features import Surprises
from fcgen.data.dataset.base import Dataset
from fcgen.data.values import Indices
from fcgen.errors import Refusal
from fcgen.runs.console import Console
from fcgen.runs.draft import Draft
from fcgen.runs.experiments import Experiment
from fcgen.runs.identity import FORMAT_1, NEW_RULES, identify
from fcgen.runs.models import build_models, mixes_samples
from fcgen.runs.progress import Progress
from fcgen.runs.results import Results, TrainedFold
from fcgen.runtime.weights import load_weights
from fcgen.training import Diverged, Examples, Fold, History, Snapshots, train_folds
from fcgen.training.folds import take

_CHECKPOINT_SECONDS = 1.0
_CHECKPOINT_SHARE = 0.02


class Trainer:
    def __init__(
        self, experiment: Experiment, dataset: Dataset, console: Console
    ) -> None:
        self.experiment, self.dataset, self.console = experiment, dataset, console
        # In the first fold's order, so that its parts need no copies.
        first = np.concatenate(experiment.folds[0])
        rows = np.r_[first, np.setdiff1d(dataset.rows, first, assume_unique=True)]
        self._positions = np.empty(rows.max() + 1, np.int64)
        self._positions[rows] = np.arange(len(rows))
        self.examples = self._encode(experiment.answers, rows, False, Surprises())
        self.test = None
        if experiment.test_answers is not None:
            surprises = Surprises()
            self.test = self._encode(
                experiment.test_answers, dataset.test, True, surprises
            )
            for warning in surprises.warnings():
                console.warn(f"in the test data, {warning}")
        spec, start = experiment.spec, experiment.start
        self.identity = identify(
            list(spec.copies().values()),
            experiment.preparation.params,
            spec.train,
            self._split_data(),
            start.weights if start else [],
        )
        if experiment.began_in_format_1:
            self.identity |= FORMAT_1
        if not dataset.request.by_old_rules:
            self.identity |= NEW_RULES
        self._checkpoint_due = 0.0

    def _encode(
        self, answers: Answers, rows: Indices, test: bool, surprises: Surprises
    ) -> Examples:
        preparation = self.experiment.preparation
        encoded = self.dataset.encode(preparation.inputs, rows, test, surprises)
        targets = preparation.target.encode(answers, rows)
        return Examples.of(preparation.tensors(encoded), targets)

    def _at(self, rows: Indices) -> Tensor:
        return torch.from_numpy(self._positions[rows])

    def _split_data(self) -> Iterator[Tensor]:
        for fold in self.experiment.folds:
            for rows in filter(len, fold):
                yield from take(self.examples, self._at(rows)).tensors

    def _new_models(self) -> list[nn.Module]:
        experiment = self.experiment
        network, start = experiment.network, experiment.start
        models = build_models(network, len(experiment.folds), experiment.recipe.seed)
        if start:
            for model, weights in zip(models, cycle(start.weights)):
                load_weights(model, network, weights)
        # What a custom module does cannot be read from the spec.
        if network.has_custom_modules and any(
            mixes_samples(model, self.examples.inputs) for model in models
        ):
            raise Refusal(
                f"a custom module of {experiment.spec.path} mixes samples in eval "
                "mode, so a row's prediction would depend on the other rows",
                "look for a batch_first that is not set, or for a dim that is 0",
            )
        return models

    def _new_folds(self) -> list[Fold]:
        """The loop gets the scoring rows only if it just records their loss."""
        experiment = self.experiment
        chooses = (
            experiment.recipe.watches_validation and not experiment.began_in_format_1
        )
        return [
            Fold(
                model,
                self._at(rows.train),
                self._at(rows.choosing if chooses else rows.scoring),
            )
            for model, rows in zip(self._new_models(), experiment.folds, strict=True)
        ]

    def train(
        self, device: torch.device, draft: Draft | None, resume: Snapshots
    ) -> Results:
        """Without a draft to write to, no checkpoint is saved."""
        experiment, folds = self.experiment, self._new_folds()
        self._warn_of_seen_rows()
        done = [
            resume[n].data["epochs"] if n in resume else 0 for n in range(len(folds))
        ]
        progress = Progress(self.console.err, experiment.recipe.epochs, done)

        def on_epoch(
            fold: int, history: History, snapshots: Callable[[], Snapshots]
        ) -> None:
            if history.objective.name != experiment.task.loss.name:
                raise Refusal(
                    f"no loss can be chosen for the softmax in {experiment.spec.path}",
                    "end with log_softmax, and write loss: nll",
                )
            now = time.monotonic()
            if draft and now >= self._checkpoint_due:
                draft.save(snapshots())
                cost = time.monotonic() - now
                wait = max(_CHECKPOINT_SECONDS, cost / _CHECKPOINT_SHARE)
                self._checkpoint_due = now + wait
            progress.update(fold, history, now)

        targets = experiment.for_loss(self.examples.targets)
        try:
            with closing(progress):
                histories = train_folds(
                    folds,
                    self.examples._replace(targets=targets),
                    experiment.recipe,
                    device=device,
                    on_epoch=on_epoch,
                    resume=resume,
                )
        except Diverged:
            if draft:
                draft.discard()
            raise
        except KeyboardInterrupt:
            if draft:
                self.console.warn("interrupted; the same command with --resume goes on")
            raise
        trained = [
            TrainedFold(fold.model, history, take(self.examples, self._at(rows.scored)))
            for fold, history, rows in zip(
                folds, histories, experiment.folds, strict=True
            )
        ]
        return Results(experiment, self.dataset, trained, self.test, self.identity)

    def _warn_of_seen_rows(self) -> None:
        start = self.experiment.start
        if start is None:
            return
        if not start.run or start.run.data_checksum != self.identity["data"]:
            self.console.warn(
                f"if {start.path} was trained on any of these rows, they flatter the "
                "validation score; score it on new rows with --test"
            )
