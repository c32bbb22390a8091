"""What a trained experiment comes to: its scores, its warnings and its folder's files."""

import json
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from safetensors.torch import save
from torch import nn

from fcgen.compiler.emit import render
from fcgen.data.apply.answers import Answers
from fcgen.data.dataset.base import Dataset
from fcgen.data.values import Indices
from fcgen.runs import folder
from fcgen.runs.experiments import Experiment
from fcgen.runs.identity import Identity
from fcgen.runs.metrics import (
    Metrics,
    Scored,
    ScoresBySplit,
    details_of,
    pooled,
    warnings_of,
)
from fcgen.runs.models import as_one, outputs_of
from fcgen.runs.pictures import draw_confusion, draw_losses, draw_predicted
from fcgen.runs.scores import compare, main_scores, usual_answer
from fcgen.runs.splits import blocks_of, preparing_rows
from fcgen.text import counted
from fcgen.training import Examples, History

_LOW_RATE = 0.005  # Above this, a higher rate is more likely to harm than to help.


class TrainedFold(NamedTuple):
    model: nn.Module
    history: History
    scored: Examples


class Results:
    def __init__(
        self,
        experiment: Experiment,
        dataset: Dataset,
        trained: Sequence[TrainedFold],
        test: Examples | None,
        identity: Identity,
    ) -> None:
        self.experiment, self._dataset = experiment, dataset
        self.models = [fold.model for fold in trained]
        self.histories = [fold.history for fold in trained]
        folds, answers = experiment.folds, experiment.answers
        self._by_fold = [
            self._score(fold.model, fold.scored, answers, rows.scored, rows.train)
            for fold, rows in zip(trained, folds, strict=True)
        ]
        self._validation = pooled(self._by_fold)
        held = np.concatenate([rows.scoring for rows in folds])
        self._blocks = blocks_of(dataset, held) if len(held) else None
        self._test = None
        if test is not None and experiment.test_answers is not None:
            self._test = self._score(
                as_one(self.models, experiment.preparation),
                test,
                experiment.test_answers,
                dataset.test,
                preparing_rows(dataset, folds),
            )
        self.metrics = self._metrics(identity)

    def _score(
        self,
        model: nn.Module,
        examples: Examples,
        answers: Answers,
        rows: Indices,
        trained_on: Indices,
    ) -> Scored:
        experiment, target = self.experiment, self.experiment.task.target
        outputs = outputs_of(model, examples.inputs)
        found = compare(target, outputs.numpy(), answers, rows)
        known = torch.from_numpy(found.known_rows())
        loss = None
        if known.any():
            targets = experiment.for_loss(examples.targets[known])
            loss = self.histories[0].objective.mean(outputs[known], targets)
        usual = usual_answer(target, experiment.answers, trained_on)
        guesses = np.broadcast_to(usual, found.truth.shape)
        return Scored(found, found._replace(guesses=guesses, probabilities=None), loss)

    def warnings(self) -> Iterator[str]:
        for history in self.histories:
            if history.stopped == "diverged":
                yield f"training stopped early: {history.divergence}"
        experiment = self.experiment
        if experiment.recipe.watches_validation and experiment.began_in_format_1:
            yield (
                "an earlier fcgen began this run, and let the validation rows choose "
                "its epoch, which flatters their score; train it again"
            )
        doubts = list(warnings_of(self._validation, self._blocks))
        yield from doubts
        if doubts and all(map(_ended_at_its_best, self.histories)):
            advice = "the loss was still falling at the end; give more --epochs"
            if experiment.recipe.optimizer.options["lr"] <= _LOW_RATE:
                advice += (
                    ", or a higher rate, as in train: {optimizer: {adam: {lr: 0.05}}}"
                )
            yield advice
        if self._test and (unknown := int((~self._test.model.known_rows()).sum())):
            yield (
                f"the test data has {counted(unknown, 'row')} with a label that "
                "training did not see: wrong for the accuracy, and left out of the loss"
            )

    def _metrics(self, identity: Identity) -> Metrics:
        experiment, folds = self.experiment, self.experiment.folds
        own = ScoresBySplit(validation=self._validation.scores())
        baseline = ScoresBySplit(validation=main_scores(self._validation.baseline))
        if self._test:
            own["test"] = self._test.scores()
            baseline["test"] = main_scores(self._test.baseline)
        answer = "most common class" if self._validation.model.labels else "mean"
        diverged = [each for each in self.histories if each.stopped == "diverged"]
        return {
            **own,
            **details_of(self._validation.model, self._blocks),
            "baseline": {"answer": answer, **baseline},
            "rows": {
                "training": len(np.unique(np.concatenate([f.train for f in folds]))),
                "validation": sum(len(fold.scoring) for fold in folds),
                "test": len(self._dataset.test),
            },
            "parameters": experiment.network.parameter_count(),
            "training": _training((diverged or self.histories)[0]),
            "folds": [
                {"validation": scored.scores(), "training": _training(history)}
                for scored, history in zip(self._by_fold, self.histories, strict=True)
            ],
            "recipe": {"loss": experiment.task.loss.name, **experiment.spec.train},
            "split_seed": experiment.split_seed,
            "columns": [
                {"name": name, "use": use, "remark": remark}
                for name, use, remark in experiment.columns
            ],
            "identity": identity,
        }

    def files(self) -> Iterator[tuple[str, str | bytes]]:
        """Each name in the run folder, with its content."""
        experiment, histories = self.experiment, self.histories
        spec, folds = experiment.spec, len(self.models)
        title, copies = experiment.network.name, spec.copies()
        yield folder.MODEL, render(experiment.network, spec.path.name)
        yield from copies.items()
        for name, model in zip(folder.weights_names(folds), self.models, strict=True):
            yield name, _as_safetensors(model)
        yield (
            folder.PREPARATION,
            experiment.preparation.to_json(next(iter(copies)), folds),
        )
        metrics = json.dumps(self.metrics, indent=2, ensure_ascii=False)
        yield folder.METRICS, f"{metrics}\n"
        losses = draw_losses(
            title,
            experiment.task.loss.name,
            [history.loss for history in histories],
            [history.validation_loss for history in histories],
            histories[0].kept_epoch if folds == 1 else None,
        )
        yield folder.LOSSES, losses
        found, target = self._validation.model, experiment.task.target
        if found.labels:
            yield folder.CONFUSION, draw_confusion(title, found)
        else:
            yield folder.PREDICTED, draw_predicted(title, target.name, found)


def _best_epoch(history: History) -> int:
    """By the validation rows, even where training did not heed them."""
    return int(np.argmin(history.validation_loss or history.loss)) + 1


def _training(history: History) -> dict[str, object]:
    return {
        "loss": history.loss[-1],
        "epochs": history.epochs,
        "best_epoch": _best_epoch(history),
        "stopped": history.stopped,
        "plateau": history.plateau,
    }


def _as_safetensors(model: nn.Module) -> bytes:
    """From copies, since safetensors refuses tied weights, and a state_dict needs both."""
    state = model.state_dict().items()
    return save({key: x.detach().to("cpu", copy=True).contiguous() for key, x in state})


def _ended_at_its_best(history: History) -> bool:
    went_back = history.kept_epoch not in (None, history.epochs)
    return _best_epoch(history) == history.epochs and not went_back
