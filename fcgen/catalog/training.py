"""The losses, optimizers and schedulers that a `train` recipe can name."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, TypeVar

from fcgen.catalog.options import (
    ANY_LENGTH,
    BOOL,
    COUNT,
    INFERRED,
    INT,
    NON_NEGATIVE,
    POSITIVE,
    PROBABILITY,
    REQUIRED,
    SIZE,
    Accepts,
    Option,
    fold_spelling,
)

Output = Literal["logits", "log_probabilities", "probabilities", "values"]
Target = Literal["classes", "binary", "numbers"]


@dataclass(frozen=True)
class Entry:
    name: str
    torch_class: str  # in torch.nn, torch.optim or torch.optim.lr_scheduler
    doc: str
    options: tuple[Option, ...] = ()
    main: str | None = None  # the option that a bare value sets: `sgd: 0.1`


@dataclass(frozen=True, kw_only=True)
class Loss(Entry):
    expects: Output  # what the network's last layer must give
    target: Target  # one class of several, a yes or no for each output, or numbers


@dataclass(frozen=True, kw_only=True)
class Scheduler(Entry):
    every_batch: bool = False  # as PyTorch documents it; the others step each epoch


_E = TypeVar("_E", bound=Entry)


def find(entries: Mapping[str, _E], word: str) -> _E | None:
    """The entry that `word` names, whatever its case and underscores."""
    folded = fold_spelling(word)
    for entry in entries.values():
        if folded in (fold_spelling(entry.name), fold_spelling(entry.torch_class)):
            return entry
    return None


def _by_name(*entries: _E) -> dict[str, _E]:
    return {entry.name: entry for entry in entries}


_BELOW_ONE = Accepts(float, minimum=0, below=1)
_WEIGHTS = Accepts(float, minimum=0, length=ANY_LENGTH, list_only=True, nullable=True)
_CLASS_OPTIONS = (
    Option("weight", _WEIGHTS, None, "A weight for each class."),
    Option("ignore_index", INT, -100, "A target that adds nothing to the loss."),
)

LOSSES = _by_name(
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
                "The weight of a yes: one number, or one for each output.",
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


def _optimizer(torch_class: str, doc: str, lr: float, *options: Option) -> Entry:
    rate = Option("lr", NON_NEGATIVE, lr, "The learning rate.")
    return Entry(torch_class.lower(), torch_class, doc, (rate, *options), "lr")


def _eps(default: float) -> Option:
    return Option("eps", NON_NEGATIVE, default, "Keeps a divisor away from zero.")


def _pair(accepts: Accepts) -> Accepts:
    return accepts._replace(length=2, list_only=True)


_DECAY = Option("weight_decay", NON_NEGATIVE, 0, "Pulls the weights toward zero.")
_MOMENTUM = Option("momentum", NON_NEGATIVE, 0, "The share of the last step kept.")
_AMSGRAD = Option("amsgrad", BOOL, False, "Divide by the largest average so far.")
_DECOUPLED = Option("decoupled_weight_decay", BOOL, False, "Decay as adamw does.")
_MOMENTS = (
    Option(
        "betas",
        _pair(_BELOW_ONE),
        (0.9, 0.999),
        "Decay of the averages of the gradient and of its square.",
    ),
    _eps(1e-8),
)

OPTIMIZERS = _by_name(
    _optimizer("Adam", "Adam.", 1e-3, *_MOMENTS, _DECAY, _AMSGRAD, _DECOUPLED),
    _optimizer(
        "AdamW",
        "Adam with weight decay kept out of the averages.",
        1e-3,
        *_MOMENTS,
        _DECAY._replace(default=0.01),
        _AMSGRAD,
    ),
    _optimizer(
        "SGD",
        "Stochastic gradient descent.",
        1e-3,
        _MOMENTUM,
        Option("dampening", PROBABILITY, 0, "The share of each gradient left out."),
        _DECAY,
        Option("nesterov", BOOL, False, "Nesterov's momentum."),
    ),
    _optimizer(
        "RMSprop",
        "Divides by a running root mean square of the gradient.",
        1e-2,
        Option("alpha", PROBABILITY, 0.99, "Decay of the average."),
        _eps(1e-8),
        _DECAY,
        _MOMENTUM,
        Option("centered", BOOL, False, "Divide by the deviation instead."),
    ),
    _optimizer(
        "Adagrad",
        "Divides by the root of all squared gradients so far.",
        1e-2,
        Option("lr_decay", NON_NEGATIVE, 0, "Shrinks the rate at each step."),
        _DECAY,
        Option("initial_accumulator_value", NON_NEGATIVE, 0, "Where the sum starts."),
        _eps(1e-10),
    ),
    _optimizer(
        "Adadelta",
        "Scales each step by the size of recent ones.",
        1.0,
        Option("rho", PROBABILITY, 0.9, "Decay of the averages."),
        _eps(1e-6),
        _DECAY,
    ),
    _optimizer("Adamax", "Adam with the infinity norm.", 2e-3, *_MOMENTS, _DECAY),
    _optimizer(
        "NAdam",
        "Adam with Nesterov's momentum.",
        2e-3,
        *_MOMENTS,
        _DECAY,
        Option("momentum_decay", NON_NEGATIVE, 4e-3, "How fast momentum warms up."),
        _DECOUPLED,
    ),
    _optimizer("RAdam", "Adam that warms up.", 1e-3, *_MOMENTS, _DECAY, _DECOUPLED),
    _optimizer(
        "Adafactor",
        "Keeps averages by row and column, to save memory.",
        1e-2,
        Option("beta2_decay", Accepts(float, maximum=0), -0.8, "Exponent of decay."),
        Option("d", Accepts(float, minimum=1), 1.0, "Where an update is clipped."),
        _DECAY,
    ),
    _optimizer(
        "Rprop",
        "Follows the sign of the gradient. For `batch_size: all`.",
        1e-2,
        Option("etas", _pair(POSITIVE), (0.5, 1.2), "How a step shrinks and grows."),
        Option("step_sizes", _pair(POSITIVE), (1e-6, 50), "Least and greatest step."),
    ),
    _optimizer(
        "LBFGS",
        "A quasi-Newton method. For `batch_size: all`.",
        1,
        Option("max_iter", SIZE, 20, "Iterations in each step."),
        Option("tolerance_grad", NON_NEGATIVE, 1e-7, "A gradient that ends a step."),
        Option("tolerance_change", NON_NEGATIVE, 1e-9, "A change that ends a step."),
        Option("history_size", SIZE, 100, "Updates remembered."),
        Option(
            "line_search_fn",
            Accepts(words=("strong_wolfe",), nullable=True),
            None,
            "The line search.",
        ),
    ),
)

_GAMMA = Option("gamma", POSITIVE, 0.1, "The factor on the rate.")
_ETA_MIN = Option("eta_min", NON_NEGATIVE, 0.0, "The lowest rate.")
_TOTAL_ITERS = Option("total_iters", SIZE, 5, "The epochs that it lasts.")
_FACTOR = Accepts(float, above=0, maximum=1)
_MAX_LR = Option("max_lr", POSITIVE, REQUIRED, "The highest rate.")


def _momentum_cycle(low: float, high: float) -> tuple[Option, ...]:
    return (
        Option("cycle_momentum", BOOL, True, "Move momentum against the rate."),
        Option("base_momentum", _BELOW_ONE, low, "The lowest momentum."),
        Option("max_momentum", _BELOW_ONE, high, "The highest momentum."),
    )


SCHEDULERS = _by_name(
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
            Option("factor", _BELOW_ONE, 0.1, "The factor on the rate."),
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
            Option("pct_start", _BELOW_ONE, 0.3, "The share of the run spent rising."),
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

# The keys of `train` beside `loss`, `optimizer`, `scheduler` and `stop`.
RECIPE_OPTIONS = (
    Option("epochs", SIZE, 100, "The most passes over the data."),
    Option("batch_size", SIZE._replace(words=("all",)), 32, "Rows in each step."),
    Option("clip_grad_norm", POSITIVE, None, "The greatest norm of the gradient."),
    Option(
        "precision",
        Accepts(words=("float32", "bfloat16")),
        "float32",
        "With bfloat16 the forward pass runs under autocast.",
    ),
    Option("seed", COUNT._replace(below=2**63), 0, "Fixes every random choice."),
)

STOP_OPTIONS = (
    Option("loss_below", Accepts(float), None, "Stop at this training loss."),
    Option("patience", SIZE, None, "Epochs to wait for a better validation loss."),
)
