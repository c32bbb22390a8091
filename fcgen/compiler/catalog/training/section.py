"""The `train` section of a spec."""

from collections.abc import Mapping
from functools import partial

from fcgen.compiler.catalog import training
from fcgen.compiler.catalog.keys import ByName, ChoiceOf, Key, Section


def _choice(
    name: str,
    entries: Mapping[str, training.TrainingEntry],
    default: str | None,
    doc: str,
    example: str,
) -> Key:
    choice = ChoiceOf(name, tuple(entries.values()), partial(training.find, entries))
    return Key(name, choice, default, doc, example)


_STOP = Section("stop", training.STOP_OPTIONS, literal=True)
_GROUP = Section("the group {}", training.GROUP_OPTIONS, literal=True)

RECIPE = Section(
    "train",
    (
        _choice(
            "loss", training.LOSSES, None, "By default, chosen from the data.", "mse"
        ),
        _choice(
            "optimizer",
            training.OPTIMIZERS,
            "adam",
            "The optimizer.",
            "{adam: {lr: 1e-3}}",
        ),
        _choice(
            "scheduler",
            training.SCHEDULERS,
            None,
            "Moves the rate.",
            "cosine_annealing",
        ),
        Key(
            "param_groups",
            ByName(_GROUP, "{weight_decay: 0}"),
            None,
            "Another rate or decay for the parameters with a name in their key, or for norms.",
            "{bias: {weight_decay: 0}, norms: {weight_decay: 0}}",
        ),
        Key("stop", _STOP, None, "When to stop early.", "{patience: 5}"),
        *training.RECIPE_OPTIONS,
    ),
    literal=True,
)
