"""Running a recording for each batch."""

from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from fcgen.compiler.read.recipe import Recipe
from fcgen.training.batches import Batch, Batches
from fcgen.training.modules import trainable
from fcgen.training.objective import Objective
from fcgen.training.replay.kernels import Kernel, bind
from fcgen.training.replay.layout import as_bytes, fills_block, lay_out
from fcgen.training.replay.plain_code import is_plain
from fcgen.training.replay.recording import Place, Recording, Unrecordable, record
from fcgen.training.steps import TrainingStep


def replay_step(
    model: nn.Module, objective: Objective, recipe: Recipe, batches: Batches
) -> TrainingStep | None:
    """None if a replay might not do what the model's own code does."""
    loss = recipe.loss if callable(recipe.loss) else None
    if not (is_plain(model, loss) and _can_be_flat(model)):
        return None
    try:
        recordings = {
            rows: record(model, objective, batches.first(rows))
            for rows in dict.fromkeys(batches.sizes)
        }
    except (Unrecordable, RuntimeError, IndexError, ValueError):
        return None  # If the model fails, the autograd step will meet that too.
    trained = [each.parameters.keys() for each in recordings.values()]
    if not trained[0] or trained[0] != trained[-1]:
        return None
    return ReplayStep(model, objective, recipe, recordings)


def _can_be_flat(model: nn.Module) -> bool:
    parameters, tensors = trainable(model), {*model.parameters(), *model.buffers()}
    # An attribute that views a parameter would stay behind in its old memory.
    for module in model.modules():
        tensors.update(x for x in vars(module).values() if isinstance(x, Tensor))
    return (
        {p.dtype for p in parameters} in ({torch.float32}, {torch.float64})
        and all(x.layout == torch.strided for x in tensors)
        and len({x.untyped_storage() for x in tensors}) == len(tensors)
        and all(p.is_contiguous() for p in parameters)
        and all(p.nbytes == p.untyped_storage().nbytes() for p in parameters)
    )


class ReplayStep(TrainingStep):
    """Until `close`, the parameters and their gradients are views of `flat`."""

    name = "replay"

    def __init__(
        self,
        model: nn.Module,
        objective: Objective,
        recipe: Recipe,
        recordings: dict[int, Recording],
    ) -> None:
        self.model, self.objective = model, objective
        self.clip = recipe.clip_grad_norm
        self.parameters = list(next(iter(recordings.values())).parameters)
        self.original_data = [parameter.data for parameter in self.parameters]
        self.flat = torch.cat([data.view(-1) for data in self.original_data])
        self.flat.grad = self.flat_grad = torch.zeros_like(self.flat)
        sizes = [data.numel() for data in self.original_data]
        views = torch.split(self.flat, sizes), torch.split(self.flat_grad, sizes)
        for parameter, data, grad in zip(self.parameters, *views, strict=True):
            parameter.data = data.view_as(parameter)
            parameter.grad = grad.view_as(parameter)
        pool: list[Tensor] = []
        self.replays = {rows: _Replay(each, pool) for rows, each in recordings.items()}

    def gradients(self, batch: Batch) -> float:
        try:
            loss = self.replays[batch.targets.shape[0]].run(batch)
        except (RuntimeError, IndexError):
            # Such as an unknown token, or bce of NaN: the code itself knows what to say.
            if self.objective(self.model(*batch.inputs), batch.targets).isfinite():
                raise
            return torch.nan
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


class _Replay:
    """A recording as calls without arguments, for batches of one size."""

    def __init__(self, recording: Recording, pool: list[Tensor]) -> None:
        to_copy = []
        for parameter, (value, gradient) in recording.parameters.items():
            assert parameter.grad is not None
            value.block.home = as_bytes(parameter)
            if gradient.block.home is None and fills_block(gradient, parameter):
                gradient.block.home = as_bytes(parameter.grad)
            else:
                to_copy.append((parameter.grad, gradient))
        lay_out(recording, pool)
        self.batch, self.loss = _tensors(recording.batch), recording.loss.tensor()
        self.kernels: list[Kernel] = []
        for operator, arguments, keywords, results in recording.calls:
            named = {key: _tensors(value) for key, value in keywords.items()}
            self.kernels += bind(
                operator, _tensors(arguments), named, _tensors(results)
            )
        self.kernels += [partial(grad.copy_, place.tensor()) for grad, place in to_copy]

    def run(self, batch: Batch) -> float:
        for own, given in zip(self.batch, (*batch.inputs, batch.targets), strict=True):
            own.copy_(given)
        for kernel in self.kernels:
            kernel()
        return self.loss.item()


def _tensors(value: object) -> Any:
    if isinstance(value, list):
        return [_tensors(item) for item in value]
    return value.tensor() if isinstance(value, Place) else value
