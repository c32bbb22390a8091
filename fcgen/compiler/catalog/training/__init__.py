"""The keys of a `train` recipe, and the losses, optimizers and schedulers it can name."""

from fcgen.compiler.catalog.options import (
    COUNT,
    NON_NEGATIVE,
    POSITIVE,
    SIZE,
    Accepts,
    Option,
)
from fcgen.compiler.catalog.training.default_loss import TargetKind, default_loss
from fcgen.compiler.catalog.training.entries import BELOW_ONE, TrainingEntry, find
from fcgen.compiler.catalog.training.losses import LOSSES, Loss, Output
from fcgen.compiler.catalog.training.optimizers import OPTIMIZERS
from fcgen.compiler.catalog.training.schedulers import SCHEDULERS, Scheduler

__all__ = [
    "GROUP_OPTIONS",
    "LOSSES",
    "OPTIMIZERS",
    "RECIPE_OPTIONS",
    "SCHEDULERS",
    "STOP_OPTIONS",
    "TOO_MANY_FOLDS",
    "Loss",
    "Output",
    "Scheduler",
    "TargetKind",
    "TrainingEntry",
    "default_loss",
    "find",
]

TOO_MANY_FOLDS = 1000

# The keys of `train` beside `loss`, `optimizer`, `scheduler`, `param_groups` and `stop`.
RECIPE_OPTIONS = (
    Option("epochs", SIZE, 100, "The most passes over the data."),
    Option("batch_size", SIZE._replace(words=("all",)), 32, "Rows in each step."),
    Option(
        "warmup_epochs", NON_NEGATIVE, 0, "Epochs over which the rate rises from 0."
    ),
    Option(
        "ema_decay", BELOW_ONE, None, "End with this moving average of the weights."
    ),
    Option("clip_grad_norm", POSITIVE, None, "The greatest norm of the gradient."),
    Option(
        "precision",
        Accepts(words=("float32", "bfloat16")),
        "float32",
        "With bfloat16 the forward pass runs under autocast.",
    ),
    Option("seed", COUNT._replace(below=2**63), 0, "Fixes every random choice."),
    Option(
        "folds",
        SIZE._replace(below=TOO_MANY_FOLDS),
        1,
        "How many models fcgen train makes, each scored on the rows that it left out.",
    ),
    Option(
        "candidate_epochs",
        SIZE,
        1,
        "Each fold ends at one of this many epochs, which the other folds choose.",
    ),
)

STOP_OPTIONS = (
    Option("loss_below", Accepts(float), None, "Stop at this training loss."),
    Option("patience", SIZE, None, "Epochs to wait for a better validation loss."),
)

GROUP_OPTIONS = (
    Option("lr", NON_NEGATIVE, None, "Their learning rate."),
    Option("weight_decay", NON_NEGATIVE, None, "Their weight decay."),
)
