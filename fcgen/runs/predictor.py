"""A run's models with their preparation: from rows to outputs."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import nn

from fcgen.data.apply.targets import Classes
from fcgen.data.values import Array
from fcgen.errors import Refusal
from fcgen.runs.console import Console
from fcgen.runs.memory import check_loading_fits
from fcgen.runs.models import as_one, build_models, outputs_of
from fcgen.runs.preparation import Preparation
from fcgen.runs.specs import mixing_of
from fcgen.runs.stored import StoredRun
from fcgen.runtime.loading import reason
from fcgen.runtime.weights import load_weights


class Predictor:
    def __init__(self, preparation: Preparation, models: Sequence[nn.Module]) -> None:
        self.preparation = preparation
        self.models = list(models)
        self.model = as_one(models, preparation)

    def outputs(self, encoded: Sequence[Array], source: str, before: int = 0) -> Array:
        """`source` and the number of rows `before` these are for messages."""
        try:
            outputs = outputs_of(self.model, self.preparation.tensors(encoded)).numpy()
        except Refusal:
            raise
        except Exception as error:  # noqa: BLE001  A custom module may raise anything.
            raise Refusal(
                f"{self.preparation.model} fails on these rows: {reason(error)}"
            ) from None
        lost = ~np.isfinite(outputs)
        if isinstance(self.preparation.target, Classes):
            lost &= ~np.isneginf(outputs)  # That only rules a class out.
        if lost.any():
            raise Refusal(
                f"{source}: the model's output for row "
                f"{before + np.argwhere(lost)[0, 0] + 1:,} is not a number",
                "look in that row for a value far outside the training data",
            )
        return outputs


def load_predictor(run: StoredRun, device: torch.device, console: Console) -> Predictor:
    preparation = Preparation.of(run)
    if mixing := mixing_of(run.network):  # Only an earlier fcgen trained these.
        console.warn(f"{mixing.message}; {mixing.help}, and train again")
    check_loading_fits(run.path, run.network, len(run.weights))
    models = build_models(run.network, len(run.weights))
    for model, path in zip(models, run.weights, strict=True):
        load_weights(model, run.network, path)
        model.to(device).eval()
    return Predictor(preparation, models)
