"""Carrying out an experiment: training it, scoring it and writing its folder."""

import json
import math
import time
from contextlib import closing

import torch
from safetensors.torch import save
from torch import nn

from fcgen.compiler.emit import render
from fcgen.data.answers import Answers
from fcgen.data.datasets import Dataset
from fcgen.data.features import UNKNOWN, Surprises
from fcgen.data.targets import Classes
from fcgen.data.values import Array, Indices
from fcgen.errors import Refusal
from fcgen.runs import folder
from fcgen.runs.console import Console
from fcgen.runs.draft import Draft
from fcgen.runs.experiments import Experiment
from fcgen.runs.identity import identify
from fcgen.runs.models import build_model, mixes_samples, outputs_of
from fcgen.runs.outputs import without_axis
from fcgen.runs.picture import draw_losses
from fcgen.runs.progress import Progress
from fcgen.runs.scores import Metrics, Scored, ScoresBySplit, score, usual_answer
from fcgen.text import counted
from fcgen.training import (
    Diverged,
    Examples,
    History,
    Snapshot,
    Training,
    train,
)

_CHECKPOINT_SECONDS = 1.0
_CHECKPOINT_SHARE = 0.02


class Trainer:
    def __init__(
        self, experiment: Experiment, dataset: Dataset, console: Console
    ) -> None:
        self.experiment, self.dataset, self.console = experiment, dataset, console
        split = experiment.split
        x = self._inputs(split.train, False, Surprises())
        self.examples = self._examples(x, experiment.answers, split.train)
        self.validation = None
        if len(split.validation):
            x = self._inputs(split.validation, False, Surprises())
            self.validation = self._examples(x, experiment.answers, split.validation)
        self.test = None
        if experiment.test_answers is not None:
            surprises = Surprises()
            x = self._inputs(dataset.test, True, surprises)
            self.test = self._examples(x, experiment.test_answers, dataset.test)
            for warning in surprises.warnings():
                console.warn(f"in the test data, {warning}")
        data = list(self.examples.tensors)
        if self.validation is not None:
            data += self.validation.tensors
        spec, params = experiment.spec, experiment.preparation.params
        self.identity = identify(spec.content, params, spec.train, data)
        self._checkpoint_due = 0.0

    def _inputs(
        self, rows: Indices, test: bool, surprises: Surprises
    ) -> tuple[Array, ...]:
        preparation = self.experiment.preparation
        x = self.dataset.encode(preparation.inputs, rows, test, surprises)
        return preparation.shaped(x)

    def _examples(
        self, x: tuple[Array, ...], answers: Answers, rows: Indices
    ) -> Examples:
        return Examples.of(x, self.experiment.task.target.encode(answers, rows))

    def _for_loss(self, examples: Examples) -> Examples:
        """Only a loss over classes takes class numbers; the others take 0 and 1."""
        task, targets = self.experiment.task, examples.targets
        if not isinstance(task.target, Classes) or task.loss.target == "classes":
            return examples
        if task.class_axis is not None:
            positions = without_axis(self.experiment.output_shape, task.class_axis)
            labels = targets.reshape(len(targets), *positions)
            hot = nn.functional.one_hot(labels, len(task.target.labels))
            targets = hot.movedim(-1, task.class_axis + 1)
        return examples._replace(targets=targets.float())

    def _new_model(self) -> nn.Module:
        network = self.experiment.network
        torch.manual_seed(self.experiment.recipe.seed)
        model = build_model(network)
        # What a custom module does cannot be read from the spec.
        if network.has_custom_modules and mixes_samples(model, self.examples.inputs):
            raise Refusal(
                f"a custom module of {self.experiment.spec.path} mixes samples in eval "
                "mode, so a row's prediction would depend on the other rows",
                "look for a batch_first that is not set, or for a dim that is 0",
            )
        return model

    def train(
        self, device: torch.device, draft: Draft | None, resume: Snapshot | None
    ) -> Metrics | None:
        """Without a draft to write to, nothing is saved or scored."""
        recipe, loss = self.experiment.recipe, self.experiment.task.loss.name
        model = self._new_model()
        validation = None
        if self.validation is not None:
            validation = self._for_loss(self.validation)
        progress = Progress(self.console.err, recipe.epochs)

        def on_epoch(training: Training) -> None:
            if training.history.objective.name != loss:
                raise Refusal(
                    "no loss can be chosen for the softmax in "
                    f"{self.experiment.spec.path}",
                    "end with log_softmax, and write loss: nll",
                )
            now = time.monotonic()
            if draft and now >= self._checkpoint_due:
                draft.save(training.snapshot())
                cost = time.monotonic() - now
                wait = max(_CHECKPOINT_SECONDS, cost / _CHECKPOINT_SHARE)
                self._checkpoint_due = now + wait
            progress.update(training.history, now)

        try:
            with closing(progress):
                history = train(
                    model,
                    self._for_loss(self.examples),
                    recipe,
                    validation=validation,
                    device=device,
                    on_epoch=on_epoch,
                    resume=resume,
                )
        except Diverged:
            if draft:
                draft.discard()
            raise
        except KeyboardInterrupt:
            self.console.warn("interrupted; the same command with --resume goes on")
            raise
        if history.stopped == "diverged":
            self.console.warn(f"training stopped early: {history.divergence}")
        self.console.say(history.outcome())
        return self._finish(draft, model, history) if draft else None

    def _finish(self, draft: Draft, model: nn.Module, history: History) -> Metrics:
        experiment = self.experiment
        metrics = self._metrics(model, history)
        # Copies, since safetensors refuses tied weights, and a state_dict needs both.
        weights = {
            key: tensor.detach().to("cpu", copy=True).contiguous()
            for key, tensor in model.state_dict().items()
        }
        draft.publish(
            {
                folder.MODEL: render(experiment.network, experiment.spec.path.name),
                folder.spec_name(experiment.spec.path): experiment.spec.content,
                folder.WEIGHTS: save(weights),
                folder.PREPARATION: experiment.preparation.to_json(),
                folder.METRICS: json.dumps(metrics, indent=2, ensure_ascii=False)
                + "\n",
                folder.PICTURE: draw_losses(
                    experiment.preparation.model,
                    history.objective.name,
                    history.loss,
                    history.validation_loss,
                    history.kept_epoch,
                ),
            }
        )
        return metrics

    def _metrics(self, model: nn.Module, history: History) -> Metrics:
        experiment, dataset = self.experiment, self.dataset
        examples, rows = self.examples, experiment.split.train
        if self.validation is not None:
            examples, rows = self.validation, experiment.split.validation
        scored = self._score(model, history, examples, experiment.answers, rows)
        own = ScoresBySplit(validation=scored.model)
        baseline = ScoresBySplit(validation=scored.baseline)
        if self.test is not None and experiment.test_answers is not None:
            own["test"], baseline["test"] = self._score(
                model, history, self.test, experiment.test_answers, dataset.test
            )
        is_classes = isinstance(experiment.task.target, Classes)
        answer = "most common class" if is_classes else "mean"
        return {
            **own,
            "baseline": {"answer": answer, **baseline},
            "rows": {
                "training": len(experiment.split.train),
                "validation": len(experiment.split.validation),
                "test": len(dataset.test),
            },
            "parameters": experiment.network.parameter_count(),
            "training": {
                "loss": history.loss[-1],
                "epochs": history.epochs,
                "best_epoch": history.best_epoch,
                "stopped": history.stopped,
                "plateau": history.plateau,
            },
            "recipe": {"loss": history.objective.name, **experiment.spec.train},
            "columns": [
                {"name": name, "use": use, "remark": remark}
                for name, use, remark in experiment.columns
            ],
            "identity": self.identity,
        }

    def _score(
        self,
        model: nn.Module,
        history: History,
        examples: Examples,
        answers: Answers,
        rows: Indices,
    ) -> Scored:
        target = self.experiment.task.target
        outputs = outputs_of(model, examples.inputs)
        known = torch.ones(examples.rows, dtype=torch.bool)
        if isinstance(target, Classes):
            known = (examples.targets != UNKNOWN).reshape(examples.rows, -1).all(dim=1)
        if unknown := int((~known).sum()):
            self.console.warn(
                f"the test data has {counted(unknown, 'row')} with a label that "
                "training did not see: wrong for the accuracy, and left out of the loss"
            )
        loss = None
        if known.any():
            targets = self._for_loss(Examples((), examples.targets[known])).targets
            loss = history.objective.mean(outputs[known], targets)
        usual = usual_answer(
            target, self.experiment.answers, self.experiment.split.train
        )
        scored = score(target, outputs.numpy(), answers, rows, usual)
        scores = {"loss": loss, **scored.model}
        finite = {
            measure: value if value is not None and math.isfinite(value) else None
            for measure, value in scores.items()
        }
        return scored._replace(model=finite)
