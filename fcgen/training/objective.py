"""The loss: choosing one, and bringing the targets into the form that it needs."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from fcgen.compiler.catalog.training import LOSSES, Loss, Output
from fcgen.compiler.read.recipe import Choice, parse_choice
from fcgen.errors import Refusal
from fcgen.training.examples import as_tensor

FUNCTIONS: dict[str, Callable[..., Tensor]] = {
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
    function: Callable[..., Tensor]
    entry: Loss | None  # None for a callable that is not one of PyTorch's losses
    options: Mapping[str, Any]
    given: bool = False  # the caller's own callable, which may read anything
    misfit: str = ""  # why the loss does not suit the model's last operation

    def __call__(self, output: Any, targets: Tensor) -> Tensor:
        """The mean loss, for targets that have been through `aligned`."""
        if self.entry and targets.shape[0] == 1 and output.shape[:1] != (1,):
            output = output.unsqueeze(0)  # A bare squeeze() took a lone row's axis.
        if self.entry and self.entry.target == "classes":
            if self.expects == "probabilities":
                output = output.clamp_min(torch.finfo(output.dtype).tiny).log()
            if output.ndim == 3 and output.shape[:2] == targets.shape[:2]:
                # A sequence has its classes last, and PyTorch wants them second.
                output, targets = output.movedim(-1, 1), targets.movedim(-1, 1)
        loss = self.function(output, targets)
        if self.given and not (isinstance(loss, Tensor) and loss.numel() == 1):
            message = f"the loss {self.name} does not return a tensor of one number"
            raise Refusal(message, "return the mean over the batch")
        return loss

    def mean(self, outputs: Tensor, targets: Any) -> float:
        """The mean loss of a model's outputs, for targets as `train` takes them."""
        tensors = [v for v in self.options.values() if isinstance(v, Tensor)]
        device = tensors[0].device if tensors else outputs.device
        aligned = self.aligned(outputs, as_tensor(targets, "targets"), outputs.dtype)
        return self(outputs.to(device), aligned.to(device)).item()

    def aligned(self, output: Any, targets: Tensor, dtype: torch.dtype) -> Tensor:
        """Targets that meet outputs like `output` one to one, and never broadcast."""
        if self.entry is None:
            return targets.to(dtype) if targets.is_floating_point() else targets
        shape = (len(targets), *output.shape[1:])
        if self.entry.target == "classes":
            return self._classes(shape, targets, dtype)
        if self.entry.target == "binary":
            if len(shape) == 2 and shape[1] > 1 and targets.numel() == len(targets):
                labels = self._classes(shape, targets, dtype)
                targets = functional.one_hot(labels, shape[1])
            if targets.min() < 0 or targets.max() > 1:
                message = f"{self.name} needs targets from 0 to 1, {_range(targets)}"
                raise Refusal(message, "write no as 0 and yes as 1")
            self._check_length("pos_weight", shape[-1] if shape[1:] else 1)
        if not _alike(shape, targets.shape):
            raise self._mismatch(shape, targets, "give one target for each output")
        return targets.reshape(shape).to(dtype)

    def _classes(
        self, shape: tuple[int, ...], targets: Tensor, dtype: torch.dtype
    ) -> Tensor:
        if shape[1:] in [(), (1,)]:
            raise Refusal(
                f"{self.name} needs an output for each class, and the model has one",
                "give the last layer one for each class, or use bce_with_logits",
            )
        axes = [2, 1] if len(shape) == 3 else [1]
        if targets.shape == shape and self.entry is LOSSES["cross_entropy"]:
            self._check_length("weight", shape[axes[0]])
            sums = targets.sum(axes[0], dtype=torch.float32)
            if targets.min() < 0 or sums.max() > 1.05:
                raise Refusal(
                    f"{self.name} needs class numbers, or probabilities that add up "
                    "to 1 for each sample",
                    "use bce_with_logits for several labels, or mse for numbers",
                )
            return targets.to(dtype)  # A probability for each class.
        for axis in axes:
            if _alike(rest := shape[:axis] + shape[axis + 1 :], targets.shape):
                break
        else:
            raise self._mismatch(shape, targets, "give a class number for each sample")
        self._check_length("weight", shape[axis])
        labels = targets.reshape(rest).long()
        if targets.is_floating_point() and (labels != targets.reshape(rest)).any():
            message = f"{self.name} needs class numbers, and the targets are not whole"
            raise Refusal(message, "use mse to predict a number")
        ignored = self.options.get("ignore_index")
        counted = labels if ignored is None else labels[labels != ignored]
        if ((counted < 0) | (counted >= shape[axis])).any():
            raise Refusal(
                f"the model has {shape[axis]} outputs, for classes 0 to"
                f" {shape[axis] - 1}, {_range(counted)}",
                "number the classes from 0, with an output for each",
            )
        return labels

    def _check_length(self, option: str, outputs: int) -> None:
        weights = self.options.get(option)
        if weights is not None and weights.ndim and len(weights) != outputs:
            message = f"{option} has {len(weights)} values, for {outputs} outputs"
            raise Refusal(message, "give one for each output")

    def _mismatch(self, shape: tuple[int, ...], targets: Tensor, help: str) -> Refusal:
        return Refusal(
            f"{self.name} cannot compare outputs of shape {shape}"
            f" with targets of shape {tuple(targets.shape)}",
            help,
        )


def choose_objective(
    loss: Choice[Loss] | Callable[..., Any] | None, output: Any, targets: Tensor
) -> Objective:
    """The recipe's loss, or one that suits a trial `output` and the targets."""
    if callable(loss):
        return _given(loss, output)
    if not isinstance(output, Tensor):
        raise Refusal(
            f"the model returns a {type(output).__name__}, not one tensor",
            "pass a function as `loss`: it gets the outputs and the targets",
        )
    last = ending(output)
    choice = loss or parse_choice(LOSSES, _suited_loss(last, output, targets))
    options = {
        name: torch.tensor(value, dtype=output.dtype, device=output.device)
        if name.endswith("weight") and value is not None
        else value
        for name, value in choice.options.items()
    }
    expects = choice.entry.expects
    if loss is None and choice.name == "nll" and last == "Softmax":
        expects = "probabilities"
    function = partial(FUNCTIONS[choice.name], **options)
    misfit = _misfit(choice.name, expects, output)
    return Objective(
        choice.name, expects, function, choice.entry, options, misfit=misfit
    )


def _given(loss: Callable[..., Any], output: Any) -> Objective:
    """PyTorch's own losses get aligned targets. Another callable gets them as given."""
    for entry in LOSSES.values():
        known = loss is FUNCTIONS[entry.name]
        known = known or type(loss) is getattr(nn, entry.torch_class)
        if known and isinstance(output, Tensor):
            ignored = getattr(loss, "ignore_index", -100)
            options = {"ignore_index": ignored} if entry.target == "classes" else {}
            misfit = _misfit(entry.name, entry.expects, output)
            return Objective(
                entry.name, entry.expects, loss, entry, options, True, misfit
            )
    name = getattr(loss, "__name__", type(loss).__name__)
    return Objective(name, "values", loss, None, {}, True)


def _misfit(name: str, expects: Output, output: Tensor) -> str:
    last = ending(output)
    if expects == "logits" and last in ("Softmax", "Sigmoid"):
        return f"{name} takes logits, but the model ends in a {last.lower()}: remove it"
    if name == "nll" and expects != "probabilities" and output.max() > 0:
        return "nll takes log-probabilities: end the model in a log_softmax"
    return ""


def _suited_loss(last: str, output: Tensor, targets: Tensor) -> str:
    whole = not targets.is_floating_point()
    if not _alike(output.shape[1:], targets.shape[1:]):
        if not (whole or targets.eq(targets.round()).all()):
            return "mse"  # Its message names both shapes.
        for_classes = {"Softmax": "nll", "LogSoftmax": "nll", "Sigmoid": "bce"}
        return for_classes.get(last, "cross_entropy")
    if targets.min() >= 0 and targets.max() <= 1:
        if last in ("Sigmoid", "Softmax"):
            return "bce"
        flags = whole or bool(((targets == 0) | (targets == 1)).all())
        several = output.ndim == targets.ndim == 2 and output.shape[1] > 1
        if last == "LogSoftmax" or (several and flags and targets.sum(1).eq(1).all()):
            return "cross_entropy"  # A second log_softmax changes nothing.
        if whole:
            return "bce_with_logits"
    return "mse"


def ending(output: Any) -> str:
    """The last operation, if it bears on the loss.

    Asks autograd, which works whatever the model's `forward` looks like.
    """
    layout = ("View", "Reshape", "Squeeze", "Unsqueeze", "Permute", "Transpose")
    node = getattr(output, "grad_fn", None)
    while node and node.name().startswith(layout):
        node = node.next_functions[0][0]
    name: str = node.name().partition("Backward")[0] if node else ""
    return name if name in ("Softmax", "LogSoftmax", "Sigmoid") else ""


def _alike(one: tuple[int, ...], other: tuple[int, ...]) -> bool:
    return [size for size in one if size != 1] == [size for size in other if size != 1]


def _range(targets: Tensor) -> str:
    return f"but the targets run from {targets.min().item()} to {targets.max().item()}"
