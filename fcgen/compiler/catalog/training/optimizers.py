"""The optimizers of torch.optim that a recipe can name."""

from fcgen.compiler.catalog.options import (
    BOOL,
    NON_NEGATIVE,
    POSITIVE,
    PROBABILITY,
    SIZE,
    Accepts,
    Option,
)
from fcgen.compiler.catalog.training.entries import BELOW_ONE, TrainingEntry, by_name


def _optimizer(
    torch_class: str, doc: str, lr: float, *options: Option
) -> TrainingEntry:
    rate = Option("lr", NON_NEGATIVE, lr, "The learning rate.")
    return TrainingEntry(torch_class.lower(), torch_class, doc, (rate, *options), "lr")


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
        _pair(BELOW_ONE),
        (0.9, 0.999),
        "Decay of the averages of the gradient and of its square.",
    ),
    _eps(1e-8),
)

OPTIMIZERS = by_name(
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
