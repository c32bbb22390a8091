"""Bringing targets into the form that a loss needs, and refusing those that do not fit."""

from collections.abc import Mapping

import torch
from torch import Tensor
from torch.nn import functional

from fcgen.compiler.catalog.training import Loss, TargetKind
from fcgen.errors import Refusal

Shape = tuple[int, ...]


def kind_of(targets: Tensor, output: Tensor) -> TargetKind:
    if not _same_but_for_ones(output.shape[1:], targets.shape[1:]):
        # For "numbers" the loss is mse, whose refusal names both shapes.
        return "classes" if _are_whole(targets) else "numbers"
    if not (targets.min() >= 0 and targets.max() <= 1):
        return "numbers"
    if output.ndim == 2 and _is_one_hot(targets):
        return "classes"
    constant_floats = targets.is_floating_point() and targets.min() == targets.max()
    return "flags" if _are_whole(targets) and not constant_floats else "probabilities"


def align(
    targets: Tensor,
    output: Tensor,
    dtype: torch.dtype,
    loss: Loss,
    options: Mapping[str, object],
) -> Tensor:
    """Targets that meet outputs like `output` one to one, and never broadcast."""
    shape = (len(targets), *output.shape[1:])
    if loss.target == "classes":
        return _align_classes(targets, shape, dtype, loss, options)
    if loss.target == "binary":
        if len(shape) == 2 and shape[1] > 1 and targets.numel() == len(targets):
            labels = _align_classes(targets, shape, dtype, loss, options)
            targets = functional.one_hot(labels, shape[1])
        if targets.min() < 0 or targets.max() > 1:
            message = f"{loss.name} needs targets from 0 to 1, {_range(targets)}"
            raise Refusal(message, "write no as 0 and yes as 1")
        _check_length(options, "pos_weight", shape[-1] if shape[1:] else 1)
    if not _same_but_for_ones(shape, targets.shape):
        raise _mismatch(loss, shape, targets, "give one target for each output")
    return targets.reshape(shape).to(dtype)


def _align_classes(
    targets: Tensor,
    shape: Shape,
    dtype: torch.dtype,
    loss: Loss,
    options: Mapping[str, object],
) -> Tensor:
    if shape[1:] in [(), (1,)]:
        raise Refusal(
            f"{loss.name} needs an output for each class, and the model has one",
            "give the last layer one for each class, or use bce_with_logits",
        )
    # Classes lie last in a sequence, unless only PyTorch's place for them fits.
    class_axes = [2, 1] if len(shape) == 3 else [1]
    if targets.shape == shape and loss.name == "cross_entropy":
        _check_length(options, "weight", shape[class_axes[0]])
        sums = targets.sum(class_axes[0], dtype=torch.float32)
        if targets.min() < 0 or sums.max() > 1.05:
            raise Refusal(
                f"{loss.name} needs class numbers, or probabilities that add up "
                "to 1 for each sample",
                "use bce_with_logits for several labels, or mse for numbers",
            )
        return targets.to(dtype)  # A probability for each class.
    if targets.shape == shape and _is_one_hot(targets):
        targets = targets.byte().argmax(1)
    for axis in class_axes:
        label_shape = shape[:axis] + shape[axis + 1 :]
        if _same_but_for_ones(label_shape, targets.shape):
            _check_length(options, "weight", shape[axis])
            _check_labels(targets, shape[axis], loss, options.get("ignore_index"))
            return targets.reshape(label_shape).long()
    raise _mismatch(loss, shape, targets, "give a class number for each sample")


def _check_labels(targets: Tensor, classes: int, loss: Loss, ignored: object) -> None:
    if not _are_whole(targets):
        message = f"{loss.name} needs class numbers, and the targets are not whole"
        raise Refusal(message, "use mse to predict a number")
    labels = targets.long()
    if isinstance(ignored, int):
        labels = labels[labels != ignored]
    if ((labels < 0) | (labels >= classes)).any():
        raise Refusal(
            f"the model has {classes} outputs, for classes 0 to {classes - 1},"
            f" {_range(labels)}",
            "number the classes from 0, with an output for each",
        )


def _check_length(options: Mapping[str, object], name: str, outputs: int) -> None:
    weights = options.get(name)
    if isinstance(weights, Tensor) and weights.ndim == 1 and len(weights) != outputs:
        message = f"{name} has {len(weights)} values, for {outputs} outputs"
        raise Refusal(message, "give one for each output")


def _mismatch(loss: Loss, shape: Shape, targets: Tensor, help: str) -> Refusal:
    return Refusal(
        f"{loss.name} cannot compare outputs of shape {shape}"
        f" with targets of shape {tuple(targets.shape)}",
        help,
    )


def _are_whole(targets: Tensor) -> bool:
    return not targets.is_floating_point() or bool((targets.frac() == 0).all())


def _is_one_hot(targets: Tensor) -> bool:
    if targets.ndim != 2 or targets.shape[1] == 1:
        return False
    are_flags = ((targets == 0) | (targets == 1)).all()
    return bool(are_flags and (targets.sum(1) == 1).all())


def _same_but_for_ones(one: Shape, other: Shape) -> bool:
    return [size for size in one if size != 1] == [size for size in other if size != 1]


def _range(targets: Tensor) -> str:
    return f"but the targets run from {targets.min().item()} to {targets.max().item()}"
