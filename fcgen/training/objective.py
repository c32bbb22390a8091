"""The loss of a run, as a function of outputs and targets."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from fcgen.compiler.catalog.training import LOSSES, Loss, Output, default_loss
from fcgen.compiler.catalog.training.losses import BALANCED
from fcgen.compiler.read.recipe import Choice, parse_choice
from fcgen.errors import Refusal
from fcgen.training.examples import as_tensor
from fcgen.training.last_operation import last_operation
from fcgen.training.targets import align, kind_of

LossFunction = Callable[..., Tensor]

FUNCTIONS: dict[str, LossFunction] = {
    "cross_entropy": functional.cross_entropy,
    "nll": functional.nll_loss,
    "bce_with_logits": functional.binary_cross_entropy_with_logits,
    "bce": functional.binary_cross_entropy,
    "mse": functional.mse_loss,
    "l1": functional.l1_loss,
    "huber": functional.huber_loss,
    "smooth_l1": functional.smooth_l1_loss,
}


@dataclass(frozen=True)
class Objective:
    name: str
    expects: Output  # what the model's outputs are
    function: LossFunction
    entry: Loss | None  # None for a callable that is not one of PyTorch's losses
    options: Mapping[str, Any]  # as the recipe or the caller's loss has them
    is_callable: bool = False  # the caller passed it, so it may do anything
    warning: str = ""  # why the loss does not suit the model's last operation

    def __call__(self, output: Any, targets: Tensor) -> Tensor:
        """The mean loss, for targets that have been through `aligned`."""
        if self.entry and targets.shape[0] == 1 and output.shape[:1] != (1,):
            output = output.unsqueeze(0)  # A bare squeeze() took a lone row's axis.
        if self.entry and self.entry.target == "classes":
            if self.expects == "probabilities":
                output = output.clamp_min(torch.finfo(output.dtype).tiny).log()
            output, targets = _classes_second(output, targets)
        loss = self.function(output, targets)
        if self.is_callable and not (isinstance(loss, Tensor) and loss.numel() == 1):
            message = f"the loss {self.name} does not return a tensor of one number"
            raise Refusal(message, "return the mean over the batch")
        return loss

    def mean(self, outputs: Tensor, targets: object) -> float:
        """The mean loss of a model's outputs, for targets as `train` takes them."""
        device = outputs.device
        for option in self.options.values():
            if isinstance(option, Tensor) and not self.is_callable:
                device = option.device
        aligned = self.aligned(outputs, as_tensor(targets, "targets"), outputs.dtype)
        return self(outputs.to(device), aligned.to(device)).item()

    def aligned(self, output: object, targets: Tensor, dtype: torch.dtype) -> Tensor:
        """PyTorch's losses get targets that fit the output; others get them as given."""
        if self.entry and isinstance(output, Tensor):
            return align(targets, output, dtype, self.entry, self.options)
        return targets.to(dtype) if targets.is_floating_point() else targets

    def row_weights(self, targets: Tensor) -> Tensor | None:
        """How much each row of aligned targets counts in the mean. None if all alike.

        A loss over class numbers divides by the sum of their weights, and a label that
        is `ignore_index` has none.
        """
        if "ignore_index" not in self.options or targets.is_floating_point():
            return None
        if self.options.get("reduction", "mean") != "mean":
            return None
        labels = targets.cpu().reshape(len(targets), -1)
        counted = labels != self.options["ignore_index"]
        if (class_weights := self.options["weight"]) is not None:
            weights: Tensor = class_weights.detach().cpu()[labels.where(counted, 0)]
            return weights.where(counted, 0).sum(1, dtype=torch.float64)
        return None if counted.all() else counted.sum(1, dtype=torch.float64)


def choose_objective(
    loss: Choice[Loss] | LossFunction | None, output: object, targets: Tensor
) -> Objective:
    """The recipe's loss, or one that suits a dry run's `output` and the targets."""
    if callable(loss):
        return _from_callable(loss, output)
    if not isinstance(output, Tensor):
        raise Refusal(
            f"the model returns a {type(output).__name__}, not one tensor",
            "pass a function as `loss`: it gets the outputs and the targets",
        )
    last = last_operation(output)
    choice = loss
    if choice is None:
        choice = parse_choice(LOSSES, default_loss(kind_of(targets, output), last).name)
    expects = choice.entry.expects
    if loss is None and (choice.name, last) == ("nll", "softmax"):
        expects = "probabilities"
    options = dict(choice.options)
    for name in ("weight", "pos_weight"):
        if options.get(name) == BALANCED:
            options[name] = _balanced(choice, output, targets).to(output)
        elif options.get(name) is not None:
            options[name] = output.new_tensor(options[name])
    function: LossFunction = partial(FUNCTIONS[choice.name], **options)
    if choice.name == "bce":
        function = partial(_bce_or_nan, function)
    warning = _warning(choice.name, expects, output)
    return Objective(
        choice.name, expects, function, choice.entry, options, warning=warning
    )


def _classes_second(output: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
    """A sequence has its classes last, and PyTorch wants them second."""
    if output.ndim == 3 and output.shape[1] == targets.shape[1]:
        return output.movedim(-1, 1), targets.movedim(-1, 1)
    return output, targets


def _balanced(loss: Choice[Loss], output: Tensor, targets: Tensor) -> Tensor:
    """Weights under which each class has the same share of the loss."""
    options = {**loss.options, "weight": None, "pos_weight": None}
    targets = align(targets, output, torch.float64, loss.entry, options)
    if loss.entry.target == "binary":
        yes, no = _sum_by_label(targets), _sum_by_label(1 - targets)
        return (no / yes).where((yes > 0) & (no > 0), 1)
    output, targets = _classes_second(output, targets)
    if targets.is_floating_point():
        counts = targets.movedim(1, 0).flatten(1).sum(1)
    else:
        labels = targets[targets != loss.options["ignore_index"]]
        counts = labels.bincount(minlength=output.shape[1]).double()
    return (counts.sum() / (counts.count_nonzero() * counts)).where(counts > 0, 1)


def _sum_by_label(flags: Tensor) -> Tensor:
    """Labels lie last in rows and sequences, and are the channels of a mask."""
    if flags.ndim > 3 or (flags.ndim == 3 and flags.shape[1] == 1):
        return flags.sum(0).sum(tuple(range(1, flags.ndim - 1)), keepdim=True)
    return flags.reshape(-1, flags.shape[-1] if flags.ndim > 1 else 1).sum(0)


def _from_callable(loss: LossFunction, output: object) -> Objective:
    for entry in LOSSES.values():
        is_class = type(loss) is getattr(nn, entry.torch_class)
        if (is_class or loss is FUNCTIONS[entry.name]) and isinstance(output, Tensor):
            options = {}
            if entry.target == "classes":
                defaults = {"weight": None, "ignore_index": -100, "reduction": "mean"}
                options = {key: getattr(loss, key, defaults[key]) for key in defaults}
            return Objective(
                entry.name,
                entry.expects,
                partial(_bce_or_nan, loss) if entry.name == "bce" else loss,
                entry,
                options,
                is_callable=True,
                warning=_warning(entry.name, entry.expects, output),
            )
    name = getattr(loss, "__name__", type(loss).__name__)
    function = partial(_loss_or_nan, loss)
    return Objective(name, "values", function, None, {}, is_callable=True)


def _bce_or_nan(bce: LossFunction, output: Tensor, targets: Tensor) -> Tensor:
    """NaN if an output is not from 0 to 1.

    There PyTorch raises on the CPU, and on CUDA fails an assertion that ends the process's
    use of the GPU.
    """
    if output.is_cpu:
        try:
            return bce(output, targets)
        except RuntimeError:
            pass  # If it had another cause, it is raised again below.
    valid = (output >= 0) & (output <= 1)
    loss = bce(output.where(valid, 0.5), targets)
    return loss.where(valid.all(), torch.nan)


def _loss_or_nan(loss: LossFunction, output: object, targets: Tensor) -> Tensor:
    """NaN if the caller's loss raises on an output of NaN, as bce inside it would."""
    try:
        return loss(output, targets)
    except RuntimeError:
        for part in output if isinstance(output, tuple | list) else [output]:
            if isinstance(part, Tensor) and part.is_cpu and part.isnan().any():
                return part.sum()
        raise


def _warning(name: str, expects: Output, output: Tensor) -> str:
    last = last_operation(output)
    if expects == "logits" and last in ("softmax", "sigmoid"):
        return f"{name} takes logits, but the model ends in a {last}: remove it"
    if name == "nll" and expects != "probabilities" and output.max() > 0:
        return "nll takes log-probabilities: end the model in a log_softmax"
    return ""
