"""The loss that `fit` and `fcgen train` use where the recipe names none."""

from typing import Literal, assert_never

from fcgen.compiler.catalog.training.losses import LOSSES, Loss

TargetKind = Literal[
    "classes",  # one class of several, as its number or as a one-hot row
    "flags",  # a 0 or a 1 for each output
    "probabilities",  # a number from 0 to 1 for each output
    "numbers",
]


def default_loss(targets: TargetKind, last_operation: str) -> Loss:
    match targets:
        case "classes":
            losses = {"sigmoid": "bce", "softmax": "nll", "log_softmax": "nll"}
            return LOSSES[losses.get(last_operation, "cross_entropy")]
        case "flags" | "probabilities" if last_operation == "log_softmax":
            return LOSSES["cross_entropy"]  # Its own log_softmax changes nothing.
        case "flags" if last_operation in ("sigmoid", "softmax"):
            return LOSSES["bce"]
        case "flags":
            return LOSSES["bce_with_logits"]
        case "probabilities" | "numbers":
            return LOSSES["mse"]
        case _:
            assert_never(targets)
