"""The loss that `fit` and `fcgen train` use where the recipe names none."""

from typing import Literal

from fcgen.compiler.catalog.training.losses import LOSSES, Loss

TargetKind = Literal[
    "classes",  # one class of several, as its number or as a one-hot row
    "flags",  # a 0 or a 1 for each output
    "fractions",  # a number from 0 to 1 for each output
    "numbers",
]

# For each kind: the loss after each operation that calls for its own, and after any other.
_AFTER_PROBABILITIES = {
    "sigmoid": "bce",
    "softmax": "bce",
    "log_softmax": "cross_entropy",  # Its own log_softmax then changes nothing.
}
_CHOICES: dict[TargetKind, tuple[dict[str, str], str]] = {
    "classes": (
        {"sigmoid": "bce", "softmax": "nll", "log_softmax": "nll"},
        "cross_entropy",
    ),
    "flags": (_AFTER_PROBABILITIES, "bce_with_logits"),
    "fractions": (_AFTER_PROBABILITIES, "mse"),
    "numbers": ({}, "mse"),
}


def default_loss(targets: TargetKind, last_operation: str) -> Loss:
    by_operation, otherwise = _CHOICES[targets]
    return LOSSES[by_operation.get(last_operation, otherwise)]
