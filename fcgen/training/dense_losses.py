"""The common losses with their gradients written out, for the dense step."""

from collections.abc import Callable
from functools import cache

import torch
from torch import Tensor

from fcgen.runtime import torch_internals
from fcgen.training.objective import Objective

# From outputs and targets: the mean loss, and its gradient for the outputs.
LossAndGradient = Callable[[Tensor, Tensor], tuple[float, Tensor]]


def written_out(objective: Objective, targets: Tensor) -> LossAndGradient | None:
    options = objective.options
    one = torch.ones((), dtype=targets.dtype)

    @cache
    def two_over(count: int) -> Tensor:  # A Python number is wrapped anew in each call.
        return one * 2 / count

    def mse(y: Tensor, targets: Tensor) -> tuple[float, Tensor]:
        error = y - targets
        flat, count = error.ravel(), error.numel()
        return flat.dot(flat).item() / count, error.mul_(two_over(count))

    def bce(y: Tensor, targets: Tensor) -> tuple[float, Tensor]:
        grad = torch_internals.bce_backward(one, y, targets)
        return objective.function(y, targets).item(), grad

    def bce_with_logits(y: Tensor, targets: Tensor) -> tuple[float, Tensor]:
        grad = y.sigmoid().sub_(targets).div_(y.numel())
        return objective.function(y, targets).item(), grad

    def nll(y: Tensor, labels: Tensor) -> tuple[float, Tensor]:
        weight, ignored = options["weight"], options["ignore_index"]
        return torch_internals.nll_with_gradient(y, labels, weight, ignored)

    def cross_entropy(y: Tensor, labels: Tensor) -> tuple[float, Tensor]:
        logs = y.log_softmax(1)
        loss, grad = nll(logs, labels)
        return loss, torch_internals.log_softmax_backward(grad, logs, 1)

    known = {
        ("mse", "values"): mse,
        ("bce", "probabilities"): bce,
        ("nll", "log_probabilities"): nll,
    }
    if options.get("pos_weight") is None:
        known["bce_with_logits", "logits"] = bce_with_logits
    if not options.get("label_smoothing") and not targets.is_floating_point():
        known["cross_entropy", "logits"] = cross_entropy
    return known.get((objective.name, objective.expects))


def by_autograd(
    objective: Objective, y: Tensor, targets: Tensor
) -> tuple[float, Tensor]:
    """For the other losses. The layers still do without autograd."""
    y = y.detach().requires_grad_()
    loss = objective(y, targets)
    return loss.item(), torch.autograd.grad(loss, y)[0]
