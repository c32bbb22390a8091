"""One spec on one dataset: training it, scoring it and writing its folder."""

import json
import math
import time
import zlib
from contextlib import closing
from typing import Any

import numpy as np
import torch
from safetensors.torch import save
from torch import nn

from fcgen.data.answers import Answers
from fcgen.data.arrays import Array
from fcgen.data.datasets import Dataset
from fcgen.data.features import UNKNOWN, Surprises
from fcgen.data.reading import Indices
from fcgen.data.targets import Classes
from fcgen.errors import Refusal
from fcgen.runs import folder
from fcgen.runs.console import Console
from fcgen.runs.models import build_model, outputs_of
from fcgen.runs.picture import draw_losses
from fcgen.runs.plans import Plan
from fcgen.runs.progress import Progress
from fcgen.runs.scores import Scored, score, usual_answer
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


class Run:
    def __init__(self, plan: Plan, dataset: Dataset, console: Console) -> None:
        self.plan, self.dataset, self.console = plan, dataset, console
        self.draft: folder.Draft | None = None  # Only rank 0 has one.
        rows, trained = np.r_[dataset.train, dataset.validation], len(dataset.train)
        x = self._inputs(rows, False, Surprises())
        self.examples = self._examples(x[:trained], plan.answers, dataset.train)
        self.validation = None
        if len(dataset.validation):
            self.validation = self._examples(
                x[trained:], plan.answers, dataset.validation
            )
        self.test = None
        if plan.test_answers is not None:
            surprises = Surprises()
            x = self._inputs(dataset.test, True, surprises)
            self.test = self._examples(x, plan.test_answers, dataset.test)
            for warning in surprises.warnings():
                console.warn(f"in the test data, {warning}")
        splits = filter(None, (self.examples, self.validation))
        self.identity = {
            "network": _digest(
                plan.source.encode(), repr(plan.preparation.params).encode()
            ),
            "recipe": _digest(json.dumps(plan.spec.train, sort_keys=True).encode()),
            "data": _digest(*(t.numpy() for split in splits for t in split.tensors)),
        }
        self._checkpoint_due = 0.0

    def _inputs(self, rows: Indices, test: bool, surprises: Surprises) -> Array:
        preparation = self.plan.preparation
        x = self.dataset.encode(preparation.inputs, rows, test, surprises)
        return x.reshape(len(x), *preparation.shape)

    def _examples(self, x: Array, answers: Answers, rows: Indices) -> Examples:
        return Examples.of(x, self.plan.task.target.encode(answers, rows))

    def _for_loss(self, examples: Examples) -> Examples:
        """Only a loss over classes takes class numbers; the others take 0 and 1."""
        target, targets = self.plan.task.target, examples.targets
        if not isinstance(target, Classes) or self.plan.task.loss.target == "classes":
            return examples
        if target.axis is not None:
            hot = nn.functional.one_hot(targets, len(target.labels))
            targets = hot.movedim(-1, min(target.axis, targets.ndim))
        return examples._replace(targets=targets.float())

    def train(self, device: torch.device, resume: Snapshot | None) -> dict[str, Any]:
        """The metrics, which are empty in a process that has no draft to write to."""
        recipe, loss = self.plan.recipe, self.plan.task.loss.name
        torch.manual_seed(recipe.seed)
        model = build_model(self.plan.source, self.plan.preparation)
        progress = Progress(self.console.err, recipe.epochs)

        def on_epoch(training: Training) -> None:
            if training.history.objective.name != loss:
                raise Refusal(
                    f"no loss can be chosen for the softmax in {self.plan.spec.path}",
                    "end with log_softmax, and write loss: nll",
                )
            now = time.monotonic()
            if self.draft and now >= self._checkpoint_due:
                self.draft.save(training.snapshot())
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
                    validation=self.validation and self._for_loss(self.validation),
                    device=device,
                    on_epoch=on_epoch,
                    resume=resume,
                )
        except Diverged:
            if self.draft:
                self.draft.discard()
            raise
        except KeyboardInterrupt:
            self.console.warn("interrupted; the same command with --resume goes on")
            raise
        self.console.say(history.outcome())
        return self._finish(self.draft, model, history) if self.draft else {}

    def _finish(
        self, draft: folder.Draft, model: nn.Module, history: History
    ) -> dict[str, Any]:
        plan = self.plan
        metrics = self._metrics(model, history)
        # Copies, since safetensors refuses tied weights, and a state_dict needs both.
        weights = {
            key: tensor.detach().to("cpu", copy=True).contiguous()
            for key, tensor in model.state_dict().items()
        }
        draft.publish(
            {
                folder.MODEL: plan.source,
                f"spec{plan.spec.path.suffix.lower()}": plan.spec.content,
                folder.WEIGHTS: save(weights),
                folder.PREPARATION: plan.preparation.to_json(),
                folder.METRICS: json.dumps(metrics, indent=2, ensure_ascii=False)
                + "\n",
                folder.PICTURE: draw_losses(
                    plan.preparation.model,
                    history.objective.name,
                    history.loss,
                    history.validation_loss,
                    history.best_epoch if history.kept_best else None,
                ),
            }
        )
        return metrics

    def _metrics(self, model: nn.Module, history: History) -> dict[str, Any]:
        plan, dataset = self.plan, self.dataset
        held_out = dataset.validation if self.validation else dataset.train
        splits = {
            "validation": (self.validation or self.examples, plan.answers, held_out)
        }
        if self.test and plan.test_answers:
            splits["test"] = self.test, plan.test_answers, dataset.test
        scored = {name: self._score(model, history, *s) for name, s in splits.items()}
        is_classes = isinstance(plan.task.target, Classes)
        return {
            **{name: scores.model for name, scores in scored.items()},
            "baseline": {
                "answer": "most common class" if is_classes else "mean",
                **{name: scores.baseline for name, scores in scored.items()},
            },
            "rows": {
                "training": len(dataset.train),
                "validation": len(dataset.validation),
                "test": len(dataset.test),
            },
            "parameters": plan.parameters,
            "training": {
                "loss": history.loss[-1],
                "epochs": history.epochs,
                "best_epoch": history.best_epoch,
                "stopped": history.stopped,
                "plateau": history.plateau,
            },
            "recipe": {"loss": history.objective.name, **plan.spec.train},
            "columns": [
                {"name": name, "use": use, "remark": remark}
                for name, use, remark in plan.columns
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
        target = self.plan.task.target
        outputs = outputs_of(model, examples.inputs[0])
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
        usual = usual_answer(target, self.plan.answers, self.dataset.train)
        scored = score(target, outputs.numpy(), answers, rows, usual)
        scores = {"loss": loss, **scored.model}
        finite = {
            k: v if v is None or math.isfinite(v) else None for k, v in scores.items()
        }
        return scored._replace(model=finite)


def _digest(*parts: Any) -> str:
    """A checksum: it has to notice a change, and be quick on gigabytes."""
    checksum = 0
    for part in parts:
        checksum = zlib.crc32(part, checksum)
    return f"{checksum:08x}"
