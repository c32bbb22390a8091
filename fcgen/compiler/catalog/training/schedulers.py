"""The schedulers of torch.optim.lr_scheduler that a recipe can name."""

from dataclasses import dataclass

from fcgen.compiler.catalog.options import (
    ANY_LENGTH,
    BOOL,
    COUNT,
    INFERRED,
    NON_NEGATIVE,
    POSITIVE,
    PROBABILITY,
    REQUIRED,
    SIZE,
    Accepts,
    Option,
)
from fcgen.compiler.catalog.training.entries import BELOW_ONE, TrainingEntry, by_name


@dataclass(frozen=True, kw_only=True)
class Scheduler(TrainingEntry):
    every_batch: bool = False  # as PyTorch documents it; the others step each epoch


_GAMMA = Option("gamma", POSITIVE, 0.1, "The factor on the rate.")
_ETA_MIN = Option("eta_min", NON_NEGATIVE, 0.0, "The lowest rate.")
_TOTAL_ITERS = Option("total_iters", SIZE, 5, "The epochs that it lasts.")
_FACTOR = Accepts(float, above=0, maximum=1)
_MAX_LR = Option("max_lr", POSITIVE, REQUIRED, "The highest rate.")


def _momentum_cycle(low: float, high: float) -> tuple[Option, ...]:
    return (
        Option("cycle_momentum", BOOL, True, "Move momentum against the rate."),
        Option("base_momentum", BELOW_ONE, low, "The lowest momentum."),
        Option("max_momentum", BELOW_ONE, high, "The highest momentum."),
    )


SCHEDULERS = by_name(
    Scheduler(
        "cosine_annealing",
        "CosineAnnealingLR",
        "Lowers the rate along half a cosine.",
        (Option("T_max", SIZE, INFERRED, "Its length; by default `epochs`."), _ETA_MIN),
        "T_max",
    ),
    Scheduler(
        "cosine_annealing_warm_restarts",
        "CosineAnnealingWarmRestarts",
        "Half a cosine, again and again.",
        (
            Option("T_0", SIZE, REQUIRED, "Epochs before the first restart."),
            Option("T_mult", SIZE, 1, "The factor on each later period."),
            _ETA_MIN,
        ),
        "T_0",
    ),
    Scheduler(
        "step",
        "StepLR",
        "Multiplies the rate at even intervals.",
        (Option("step_size", SIZE, REQUIRED, "Epochs between changes."), _GAMMA),
        "step_size",
    ),
    Scheduler(
        "multi_step",
        "MultiStepLR",
        "Multiplies the rate at given epochs.",
        (
            Option(
                "milestones",
                COUNT._replace(length=ANY_LENGTH, list_only=True),
                REQUIRED,
                "The epochs after which it changes.",
            ),
            _GAMMA,
        ),
        "milestones",
    ),
    Scheduler(
        "exponential",
        "ExponentialLR",
        "Multiplies the rate after every epoch.",
        (_GAMMA._replace(default=REQUIRED),),
        "gamma",
    ),
    Scheduler(
        "linear",
        "LinearLR",
        "Moves a factor on the rate along a line.",
        (
            Option("start_factor", _FACTOR, 1 / 3, "The factor at the start."),
            Option("end_factor", PROBABILITY, 1.0, "The factor at the end."),
            _TOTAL_ITERS,
        ),
    ),
    Scheduler(
        "constant",
        "ConstantLR",
        "Holds the rate down for the first epochs.",
        (Option("factor", _FACTOR, 1 / 3, "The factor on the rate."), _TOTAL_ITERS),
    ),
    Scheduler(
        "polynomial",
        "PolynomialLR",
        "Lowers the rate to zero along a polynomial.",
        (_TOTAL_ITERS, Option("power", NON_NEGATIVE, 1.0, "The polynomial's power.")),
    ),
    Scheduler(
        "reduce_lr_on_plateau",
        "ReduceLROnPlateau",
        "Lowers the rate when the validation loss stops falling.",
        (
            Option("factor", BELOW_ONE, 0.1, "The factor on the rate."),
            Option("patience", COUNT, 10, "Epochs without progress that it allows."),
            Option("threshold", NON_NEGATIVE, 1e-4, "The least fall that counts."),
            Option(
                "threshold_mode",
                Accepts(words=("rel", "abs")),
                "rel",
                "Whether the threshold is relative or absolute.",
            ),
            Option("cooldown", COUNT, 0, "Epochs to wait after a change."),
            Option("min_lr", NON_NEGATIVE, 0, "The lowest rate."),
            Option("eps", NON_NEGATIVE, 1e-8, "The least change that is made."),
        ),
    ),
    Scheduler(
        "one_cycle",
        "OneCycleLR",
        "Raises the rate, then lowers it, over the whole run.",
        (
            _MAX_LR,
            Option("pct_start", BELOW_ONE, 0.3, "The share of the run spent rising."),
            Option(
                "anneal_strategy",
                Accepts(words=("cos", "linear")),
                "cos",
                "The shape of each phase.",
            ),
            *_momentum_cycle(0.85, 0.95),
            Option("div_factor", POSITIVE, 25.0, "Highest rate over the first."),
            Option("final_div_factor", POSITIVE, 1e4, "First rate over the last."),
            Option("three_phase", BOOL, False, "Fall in two phases."),
        ),
        "max_lr",
        every_batch=True,
    ),
    Scheduler(
        "cyclic",
        "CyclicLR",
        "Moves the rate up and down between two bounds.",
        (
            Option("base_lr", NON_NEGATIVE, REQUIRED, "The lowest rate."),
            _MAX_LR,
            Option("step_size_up", SIZE, 2000, "Batches spent rising."),
            Option(
                "step_size_down",
                SIZE._replace(nullable=True),
                None,
                "Batches spent falling; by default as many.",
            ),
            Option(
                "mode",
                Accepts(words=("triangular", "triangular2", "exp_range")),
                "triangular",
                "How the peaks shrink.",
            ),
            Option("gamma", _FACTOR, 1.0, "The factor for each batch in exp_range."),
            *_momentum_cycle(0.8, 0.9),
        ),
        every_batch=True,
    ),
)
