"""Choosing each fold's epoch by the other folds' validation loss, never by its own."""

import math
from statistics import fmean

from torch import nn

from fcgen.compiler.read.recipe import Recipe
from fcgen.training.history import History
from fcgen.training.modules import load_tensors

# The folds' mean overfits less than any one of them, so it does best a little later.
_TOLERANCE = 0.05


def candidate_epochs(recipe: Recipe) -> set[int]:
    """Evenly spaced. The last is left out: the model ends with its weights anyway."""
    count = min(recipe.candidate_epochs, recipe.epochs) if recipe.folds > 1 else 1
    epochs = {math.ceil(recipe.epochs * n / count) for n in range(1, count)}
    return epochs - {recipe.epochs}


def choose_epoch(model: nn.Module, history: History, curves: list[list[float]]) -> None:
    """A fold that went back to its best weights by itself keeps those."""
    if curves and history.kept_epoch is None:
        epoch = _best([*history.candidates, history.epochs], curves)
        if epoch < history.epochs:
            load_tensors(model, history.candidates[epoch])
            history.kept_epoch = epoch
    history.candidates = {}


def _best(epochs: list[int], curves: list[list[float]]) -> int:
    """The latest whose mean loss is near the lowest. A short curve's last loss stands."""
    losses = {n: fmean(curve[:n][-1] for curve in curves) for n in epochs}
    lowest = min(losses.values())
    return max(n for n in epochs if losses[n] <= lowest + _TOLERANCE * abs(lowest))
