"""The dense step: a plain chain's gradients on the CPU, without autograd.

A small network spends most of an ordinary step on bookkeeping: module calls, the
autograd graph, and an optimizer that visits each parameter. Here each layer's backward
is written out, and all that trains lies in one flat tensor.
"""

from functools import partial

import torch
from torch import Tensor, nn

from fcgen.compiler.read.recipe import Recipe
from fcgen.training.batches import Batch
from fcgen.training.chain import plain_chain
from fcgen.training.dense_layers import LAYERS
from fcgen.training.dense_losses import by_autograd, written_out
from fcgen.training.examples import Examples
from fcgen.training.modules import trainable
from fcgen.training.objective import Objective
from fcgen.training.steps import TrainingStep


def dense_chain(model: nn.Module, examples: Examples) -> list[nn.Module] | None:
    """The model's layers, if they are all of the dense step's kinds and see rows."""
    chain = plain_chain(model, LAYERS.keys())
    if not chain or not any(map(trainable, chain)):
        return None
    x = examples.inputs[0]
    flattens = [m for m in chain if isinstance(m, nn.Flatten)]
    suits = (
        (x.ndim == 2 or chain[0] in flattens)
        and all((m.start_dim, m.end_dim) == (1, -1) for m in flattens)
        and x.dtype in (torch.float32, torch.float64)
        and all(p.dtype == x.dtype for p in model.parameters())
    )
    return chain if suits else None


class DenseStep(TrainingStep):
    """Until `close`, the chain's parameters and gradients are views of `flat`."""

    name = "dense"

    def __init__(
        self,
        chain: list[nn.Module],
        objective: Objective,
        recipe: Recipe,
        targets: Tensor,
    ) -> None:
        self.parameters = trainable(nn.ModuleList(chain))
        self.clip = recipe.clip_grad_norm
        self.original_data = [parameter.data for parameter in self.parameters]
        self.flat = torch.cat([data.reshape(-1) for data in self.original_data])
        self.flat.grad = self.flat_grad = torch.zeros_like(self.flat)
        sizes = [data.numel() for data in self.original_data]
        views = torch.split(self.flat, sizes), torch.split(self.flat_grad, sizes)
        for parameter, data, grad in zip(self.parameters, *views, strict=True):
            parameter.data = data.view_as(parameter)
            parameter.grad = grad.view_as(parameter)

        layers = [LAYERS[type(module)](module) for module in chain]
        first = next(i for i, module in enumerate(chain) if trainable(module))
        layers[first].needs_input_grad = False
        self.forwards = [layer.forward for layer in layers]
        self.backwards = [layer.backward for layer in reversed(layers[first:])]
        loss = written_out(objective, targets)
        self.loss = loss or partial(by_autograd, objective)
        self.uses_autograd = loss is None
        self.uses_random_numbers = any(
            isinstance(module, nn.Dropout) for module in chain
        )

    def gradients(self, batch: Batch) -> float:
        x = batch.inputs[0]
        for forward in self.forwards:
            x = forward(x)
        loss, grad = self.loss(x, batch.targets)
        for backward in self.backwards:
            grad = backward(grad)
        if self.clip is not None:  # as clip_grad_norm_ does
            norm = torch.linalg.vector_norm(self.flat_grad).item()
            factor = self.clip / (norm + 1e-6)
            if factor < 1:
                self.flat_grad.mul_(factor)
        return loss

    def close(self) -> None:
        for parameter, data in zip(self.parameters, self.original_data, strict=True):
            parameter.data = data.copy_(parameter.data)
        super().close()
