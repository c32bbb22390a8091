"""The `train` section of a spec, with every default filled in."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Generic, Literal, TypeVar

from fcgen.compiler.catalog.options import Option, Unset
from fcgen.compiler.catalog.training import (
    GROUP_OPTIONS,
    LOSSES,
    OPTIMIZERS,
    RECIPE_OPTIONS,
    SCHEDULERS,
    STOP_OPTIONS,
    Loss,
    Scheduler,
    TrainingEntry,
    find,
)
from fcgen.compiler.diagnostics import Problem

_E_co = TypeVar("_E_co", bound=TrainingEntry, covariant=True)


@dataclass(frozen=True)
class Choice(Generic[_E_co]):
    """A catalog entry, and a value for each of its options but the inferred ones."""

    entry: _E_co
    options: Mapping[str, Any]

    @property
    def name(self) -> str:
        return self.entry.name


@dataclass(frozen=True)
class Recipe:
    loss: Choice[Loss] | Callable[..., Any] | None  # None: chosen from the data
    optimizer: Choice[TrainingEntry]
    scheduler: Choice[Scheduler] | None
    param_groups: Mapping[str, Mapping[str, float]]  # the options that each name sets
    warmup_epochs: float
    ema_decay: float | None
    epochs: int
    batch_size: int | Literal["all"]
    clip_grad_norm: float | None
    precision: Literal["float32", "bfloat16"]
    seed: int
    folds: int
    candidate_epochs: int
    loss_below: float | None
    patience: int | None

    @property
    def watches_validation(self) -> bool:
        """Whether the validation loss has a say in the weights."""
        on_plateau = self.scheduler and self.scheduler.name == "reduce_lr_on_plateau"
        return bool(self.patience or on_plateau)


def parse_recipe(train: Mapping[str, Any] | None) -> Recipe:
    """Read a `train` mapping that the reader has checked. `loss` may be a callable."""
    train = train or {}
    loss, scheduler = train.get("loss"), train.get("scheduler")
    return Recipe(
        loss=loss if loss is None or callable(loss) else parse_choice(LOSSES, loss),
        optimizer=parse_choice(OPTIMIZERS, train.get("optimizer") or "adam"),
        scheduler=parse_choice(SCHEDULERS, scheduler) if scheduler else None,
        param_groups={
            name: {
                k: v for k, v in _values(GROUP_OPTIONS, given).items() if v is not None
            }
            for name, given in (train.get("param_groups") or {}).items()
        },
        **_values(RECIPE_OPTIONS, train),
        **_values(STOP_OPTIONS, train.get("stop") or {}),
    )


def parse_choice(entries: Mapping[str, _E_co], written: Any) -> Choice[_E_co]:
    """Read `sgd`, `{sgd: 0.1}` or `{sgd: {lr: 0.1}}`."""
    [(word, given)] = [(written, None)] if isinstance(written, str) else written.items()
    entry = find(entries, word)
    assert entry is not None, "the reader checked the name"
    if not isinstance(given, Mapping):
        given = {} if given is None else {entry.main: given}
    return Choice(entry, _values(entry.options, given))


def conflicts(recipe: Recipe) -> Iterator[tuple[str, Problem]]:
    """What PyTorch would refuse although each value is in range, by key of `train`."""
    name, options = recipe.optimizer.name, recipe.optimizer.options

    def conflict(message: str, help: str) -> Problem:
        return Problem("option-conflict", message, help)

    if options.get("nesterov") and (not options["momentum"] or options["dampening"]):
        message = "nesterov needs a momentum above 0, and no dampening"
        yield "optimizer", conflict(message, "write {nesterov: true, momentum: 0.9}")
    if "etas" in options and not options["etas"][0] < 1 < options["etas"][1]:
        message = "etas needs one factor below 1, then one above"
        yield "optimizer", conflict(message, "write etas: [0.5, 1.2]")
    cycles = recipe.scheduler and recipe.scheduler.options.get("cycle_momentum")
    if cycles and not options.keys() & {"momentum", "betas"}:
        message = f"the scheduler cycles the momentum, and {name} has none"
        yield "scheduler", conflict(message, "give it cycle_momentum: false")
    grouped = {key for given in recipe.param_groups.values() for key in given}
    if grouped and name == "lbfgs":
        message = "lbfgs treats all parameters alike"
        yield "param_groups", conflict(message, "remove param_groups, or use adam")
    elif "weight_decay" in grouped - options.keys():
        message = f"{name} has no weight_decay"
        yield "param_groups", conflict(message, "remove it, or use adamw")
    elif "lr" in grouped and recipe.scheduler and "max_lr" in recipe.scheduler.options:
        message = f"{recipe.scheduler.name} sets the rate of all parameters itself"
        help = "use cosine_annealing with warmup_epochs"
        yield "param_groups", conflict(message, help)


def _values(options: tuple[Option, ...], given: Mapping[str, Any]) -> dict[str, Any]:
    values = {}
    for option in options:
        value = given.get(option.name)
        value = option.default if value is None else value
        if not isinstance(value, Unset):
            values[option.name] = _typed(value, option)
    return values


def _typed(value: Any, option: Option) -> Any:
    if isinstance(value, list | tuple):
        return tuple(_typed(item, option) for item in value)
    # Adam refuses betas of (0, 0.9), and random refuses a NumPy integer as its seed.
    scalar = option.accepts.scalar
    return value if scalar is None or isinstance(value, str | None) else scalar(value)
