"""The losses of torch.nn that a recipe can name."""

from dataclasses import dataclass
from typing import Literal

from fcgen.compiler.catalog.options import (
    ANY_LENGTH,
    INT,
    NON_NEGATIVE,
    POSITIVE,
    PROBABILITY,
    Accepts,
    Option,
)
from fcgen.compiler.catalog.training.entries import TrainingEntry, by_name

Output = Literal["logits", "log_probabilities", "probabilities", "values"]
Target = Literal["classes", "binary", "numbers"]


@dataclass(frozen=True, kw_only=True)
class Loss(TrainingEntry):
    expects: Output  # what the network's last layer must give
    target: Target  # one class of several, a yes or no for each output, or numbers


BALANCED = "balanced"  # weights that give every class the same share of the loss
_WEIGHTS = Accepts(
    float,
    minimum=0,
    length=ANY_LENGTH,
    list_only=True,
    nullable=True,
    words=(BALANCED,),
)
_CLASS_OPTIONS = (
    Option("weight", _WEIGHTS, None, "A weight for each class, or balanced."),
    Option("ignore_index", INT, -100, "A target that adds nothing to the loss."),
)

LOSSES = by_name(
    Loss(
        "cross_entropy",
        "CrossEntropyLoss",
        "One class of several, from raw logits.",
        (
            *_CLASS_OPTIONS,
            Option("label_smoothing", PROBABILITY, 0.0, "Share spread over classes."),
        ),
        expects="logits",
        target="classes",
    ),
    Loss(
        "nll",
        "NLLLoss",
        "One class of several, from a final log_softmax.",
        _CLASS_OPTIONS,
        expects="log_probabilities",
        target="classes",
    ),
    Loss(
        "bce_with_logits",
        "BCEWithLogitsLoss",
        "Yes or no for each output, from raw logits.",
        (
            Option(
                "pos_weight",
                _WEIGHTS._replace(list_only=False),
                None,
                "The weight of a yes: one number, one for each output, or balanced.",
            ),
        ),
        expects="logits",
        target="binary",
    ),
    Loss(
        "bce",
        "BCELoss",
        "Yes or no for each output, from a final sigmoid.",
        expects="probabilities",
        target="binary",
    ),
    Loss("mse", "MSELoss", "Mean squared error.", expects="values", target="numbers"),
    Loss("l1", "L1Loss", "Mean absolute error.", expects="values", target="numbers"),
    Loss(
        "huber",
        "HuberLoss",
        "Squared error near the target, absolute error beyond.",
        (Option("delta", POSITIVE, 1.0, "Where squared turns into absolute."),),
        "delta",
        expects="values",
        target="numbers",
    ),
    Loss(
        "smooth_l1",
        "SmoothL1Loss",
        "Absolute error, rounded off near the target.",
        (Option("beta", NON_NEGATIVE, 1.0, "Where squared turns into absolute."),),
        "beta",
        expects="values",
        target="numbers",
    ),
)
