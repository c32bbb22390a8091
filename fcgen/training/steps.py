"""From a batch to gradients by autograd, in one process or in several."""

import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from fcgen.compiler.read.recipe import Recipe
from fcgen.errors import Refusal
from fcgen.training.batches import Batch, Batches
from fcgen.training.history import StepName
from fcgen.training.modules import (
    EMBEDDINGS,
    checking_tokens,
    preserving_buffers,
    trainable,
)
from fcgen.training.objective import Objective

_WARM_UP_STEPS = 3


class TrainingStep:
    """A way to compute gradients. The optimizer's update is not part of it."""

    name: StepName
    parameters: list[Tensor]  # those that train
    flat: Tensor | None = None  # all of `parameters` as one tensor

    def gradients(self, batch: Batch) -> float | Tensor:
        """Set each parameter's clipped `.grad`, and return the batch's mean loss.

        Off the CPU the loss stays a tensor: reading it would wait for the device.
        """
        raise NotImplementedError

    def close(self) -> None:
        for parameter in self.parameters:
            parameter.grad = None


class AutogradStep(TrainingStep):
    name = "autograd"

    def __init__(self, model: nn.Module, objective: Objective, recipe: Recipe) -> None:
        self.model = model
        self.parameters = trainable(model)
        self.objective = objective
        self.clip = recipe.clip_grad_norm
        self.bfloat16 = recipe.precision == "bfloat16"

    def gradients(self, batch: Batch) -> float | Tensor:
        for parameter in self.parameters:
            parameter.grad = None
        if self.bfloat16:
            loss = self._loss_with_autocast(batch)
        else:
            loss = self._loss(self.model(*batch.inputs), batch)
        if not loss.requires_grad:
            raise Refusal(
                "the loss depends on no parameter that can train",
                "look for a frozen layer, a detach or a comparison before the output",
            )
        self._backward(loss, batch)
        for parameter in self.parameters:  # Most optimizers refuse sparse gradients.
            if (grad := parameter.grad) is not None and grad.is_sparse:
                parameter.grad = grad.to_dense()
        if self.clip is not None:
            nn.utils.clip_grad_norm_(self.parameters, self.clip)
        return loss.item() if loss.is_cpu else loss.detach().float()

    def _loss_with_autocast(self, batch: Batch) -> Tensor:
        device = batch.targets.device.type
        with torch.autocast(device, torch.bfloat16):
            output = self.model(*batch.inputs)
            if not isinstance(output, Tensor):
                return self._loss(output, batch)
        # Outside autocast, which refuses bce on CUDA.
        return self._loss(output.to(self.parameters[0].dtype), batch)

    def _loss(self, output: object, batch: Batch) -> Tensor:
        if batch.weight == 0 and isinstance(output, Tensor):
            # The mean would be 0 / 0, but the other processes wait for gradients.
            return output.flatten()[:0].sum()
        return self.objective(output, batch.targets)

    def _backward(self, loss: Tensor, batch: Batch) -> None:
        torch.autograd.backward(loss)


class DistributedStep(AutogradStep):
    """Averages the gradients over all processes."""

    def __init__(
        self, model: nn.Module, objective: Objective, recipe: Recipe, batches: Batches
    ) -> None:
        # NCCL cannot add up sparse gradients, and they are made dense in any case.
        self.sparse_embeddings = [
            m for m in model.modules() if isinstance(m, EMBEDDINGS) and m.sparse
        ]
        for embedding in self.sparse_embeddings:
            embedding.sparse = False
        # A static graph allows parameters that get no gradient, at no cost.
        parallel = DistributedDataParallel(model, static_graph=True)
        super().__init__(parallel, objective, recipe)
        self.processes = batches.processes.size
        # DDP regroups the gradients after its first steps, which changes how their
        # sums round. With that done now, a resumed run rounds like an unbroken one.
        batch = batches.first(min(batches.sizes))
        with preserving_buffers(model), checking_tokens(model):
            for _ in range(_WARM_UP_STEPS):
                self.gradients(batch)

    def _backward(self, loss: Tensor, batch: Batch) -> None:
        # DDP takes a plain mean over the processes, whose parts may be unequal.
        scale = self.processes * batch.weight / batch.whole_weight
        torch.autograd.backward(loss * scale)

    def close(self) -> None:
        for embedding in self.sparse_embeddings:
            embedding.sparse = True
        super().close()
