"""From a batch to gradients: by autograd, across processes, or from a CUDA graph."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from fcgen.training.evaluation import buffers_kept
from fcgen.training.examples import Batch
from fcgen.training.history import StepName
from fcgen.training.objective import Objective

REHEARSALS = 3


class Step:
    name: StepName
    draws = True  # may use random numbers
    needs_autograd = True
    flat: Tensor | None = None  # all of `parameters` as one tensor

    def __init__(
        self, model: nn.Module, objective: Objective, clip: float | None
    ) -> None:
        self.model = model
        self.objective = objective
        self.clip = clip
        self.parameters = [p for p in model.parameters() if p.requires_grad]

    def gradients(self, batch: Batch) -> float | Tensor:
        """Set each parameter's clipped `.grad`, and return the batch's mean loss.

        Off the CPU the loss stays a tensor: reading it would wait for the device.
        """
        raise NotImplementedError

    def close(self) -> None:
        for parameter in self.parameters:
            parameter.grad = None


class AutogradStep(Step):
    name = "autograd"

    def __init__(
        self, model: nn.Module, objective: Objective, clip: float | None, bfloat16: bool
    ) -> None:
        super().__init__(model, objective, clip)
        self.bfloat16 = bfloat16

    def gradients(self, batch: Batch) -> float | Tensor:
        for parameter in self.parameters:
            parameter.grad = None
        if self.bfloat16:
            loss = self._autocast_loss(batch)
        else:
            loss = self.objective(self.model(*batch.inputs), batch.targets)
        torch.autograd.backward(loss if batch.scale == 1 else loss * batch.scale)
        for parameter in self.parameters:  # Most optimizers refuse sparse gradients.
            if (grad := parameter.grad) is not None and grad.is_sparse:
                parameter.grad = grad.to_dense()
        if self.clip is not None:
            nn.utils.clip_grad_norm_(self.parameters, self.clip)
        return loss.item() if loss.is_cpu else loss.detach().float()

    def _autocast_loss(self, batch: Batch) -> Tensor:
        # A CUDA graph cannot be captured with autocast's cache of weights.
        device = batch.targets.device.type
        with torch.autocast(device, torch.bfloat16, cache_enabled=False):
            output = self.model(*batch.inputs)
            if not isinstance(output, Tensor):
                return self.objective(output, batch.targets)
        # Outside autocast, which refuses bce on CUDA.
        return self.objective(output.to(self.parameters[0].dtype), batch.targets)

    def distribute(self, batch: Batch) -> None:
        """Average the gradients over all processes from now on."""
        # A static graph allows parameters that get no gradient, at no cost.
        self.model = DistributedDataParallel(self.model, static_graph=True)
        # DDP regroups the gradients after its first steps, which changes how their
        # sums round. With that done now, a resumed run rounds like an unbroken one.
        with buffers_kept(self.model):
            for _ in range(REHEARSALS):
                self.gradients(batch)


class _Graph(NamedTuple):
    graph: torch.cuda.CUDAGraph
    batch: Batch  # The graph reads and writes these very tensors.
    loss: float | Tensor
    grads: list[Tensor | None]


class GraphStep(Step):
    """Replays an autograd step from a CUDA graph: one graph for each batch size.

    The optimizer stays outside, so a scheduler can change its rate as usual.
    """

    name = "cuda_graph"

    def __init__(self, step: AutogradStep, batches: Sequence[Batch]) -> None:
        super().__init__(step.model, step.objective, step.clip)
        with buffers_kept(step.model):
            self.graphs = {batch.rows: self._capture(step, batch) for batch in batches}

    def _capture(self, step: AutogradStep, batch: Batch) -> _Graph:
        # The libraries set themselves up in their first calls. PyTorch asks for
        # those to be made before the capture, and on a side stream.
        stream = torch.cuda.Stream()  # type: ignore[no-untyped-call]
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            for _ in range(REHEARSALS):
                step.gradients(batch)
        torch.cuda.current_stream().wait_stream(stream)
        step.close()
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, stream=stream):
            loss = step.gradients(batch)
        return _Graph(graph, batch, loss, [p.grad for p in self.parameters])

    def gradients(self, batch: Batch) -> float | Tensor:
        graph, static, loss, grads = self.graphs[batch.rows]
        for into, tensor in zip(static.inputs, batch.inputs, strict=True):
            into.copy_(tensor)
        static.targets.copy_(batch.targets)
        graph.replay()
        for parameter, grad in zip(self.parameters, grads, strict=True):
            parameter.grad = grad
        return loss
