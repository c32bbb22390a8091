"""What weights under `torch.nn.utils.parametrizations` need, beyond plain training."""

from collections.abc import Iterator

import torch
from torch import Tensor, nn
from torch.nn.utils.parametrize import ParametrizationList

_POWER_ITERATIONS = 15  # as many as PyTorch runs on a new weight


def _parametrized(model: nn.Module, mark: str) -> Iterator[ParametrizationList]:
    """PyTorch's classes for these are private, so each is known by an option it keeps."""
    for module in model.modules():
        if isinstance(module, ParametrizationList) and hasattr(module[0], mark):
            yield module


def orthogonal_parameters(model: nn.Module) -> list[Tensor]:
    """These must not decay. PyTorch keeps signs on their diagonals, and reads -0.999 as 0."""
    lists = _parametrized(model, "orthogonal_map")
    return [parameter for each in lists for parameter in each.parameters()]


@torch.no_grad()
def refresh_spectral_norms(model: nn.Module) -> None:
    """For averaged weights, whose singular vectors are not the average of theirs."""
    for each in _parametrized(model, "n_power_iterations"):
        if any(parameter.requires_grad for parameter in each.parameters()):
            was_training = each.training
            each.train()
            for _ in range(_POWER_ITERATIONS):
                each()
            each.train(was_training)
