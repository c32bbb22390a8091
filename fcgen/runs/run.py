"""`fcgen.Run`: a trained run, from Python."""

from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from fcgen.data.apply.features import Surprises
from fcgen.data.apply.new_data import pieces
from fcgen.data.apply.targets import Classes
from fcgen.data.request import NewData, as_source
from fcgen.data.values import Array
from fcgen.errors import UsageError
from fcgen.runs.console import PythonConsole
from fcgen.runs.evaluating import evaluate
from fcgen.runs.predictions import typed_labels
from fcgen.runs.predictor import Predictor, load_predictor
from fcgen.runs.stored import read_run


class Run:
    """Made by `fcgen.train` and `fcgen.load_run`.

    `data` is a path, or a pandas, Polars or Arrow table. `encoding` and `sheet` are by
    default those of the training file.
    """

    def __init__(self, predictor: Predictor, metrics: dict[str, Any]) -> None:
        self._predictor = predictor
        self._target = predictor.preparation.target
        self.metrics = metrics
        """The content of metrics.json."""
        self.models: list[nn.Module] = predictor.models
        """One for each fold, in eval mode."""
        self.variant = predictor.preparation.variant
        """The variant that it was trained as, or None."""
        self.classes: list[Any] | None = None
        """The labels, in the order of `predict_proba`. None if the target is numbers."""
        if isinstance(self._target, Classes):
            self.classes = typed_labels(self._target).tolist()

    def predict(
        self, data: Any, *, encoding: str | None = None, sheet: str | None = None
    ) -> Array:
        """A label or a number for each row, with a column for each of several targets."""
        outputs, target = self._outputs(data, encoding, sheet), self._target
        if not isinstance(target, Classes):
            return target.values(outputs)
        labels: Array = typed_labels(target)[target.probabilities(outputs).argmax(-1)]
        return labels

    def predict_proba(
        self, data: Any, *, encoding: str | None = None, sheet: str | None = None
    ) -> Array:
        """The probability of each of `classes`, along the last axis."""
        if not isinstance(self._target, Classes):
            raise UsageError("this run predicts numbers, not classes", "call predict")
        return self._target.probabilities(self._outputs(data, encoding, sheet))

    def evaluate(
        self,
        data: Any,
        *,
        importance: bool = False,
        encoding: str | None = None,
        sheet: str | None = None,
    ) -> dict[str, Any]:
        """What `fcgen evaluate --format json` prints."""
        new = NewData(as_source(data), encoding, sheet)
        return evaluate(self._predictor, new, PythonConsole(), importance)

    def _outputs(self, data: Any, encoding: str | None, sheet: str | None) -> Array:
        new, surprises = NewData(as_source(data), encoding, sheet), Surprises()
        outputs, done = [], 0
        for piece in pieces(self._predictor.preparation.inputs, new, surprises):
            outputs.append(self._predictor.outputs(piece.x, new.name, done))
            done += len(outputs[-1])
        for warning in surprises.warnings():
            PythonConsole().warn(warning)
        return np.concatenate(outputs)

    def __repr__(self) -> str:
        model, scores = self._predictor.preparation.model, self.metrics["validation"]
        return f"Run({model}, folds={len(self.models)}, validation={scores})"


def load_run(folder: str | PathLike[str]) -> Run:
    """Open a folder that `fcgen train` wrote. Its models are on the CPU."""
    stored = read_run(Path(folder))
    predictor = load_predictor(stored, torch.device("cpu"), PythonConsole())
    return Run(predictor, stored.metrics())
