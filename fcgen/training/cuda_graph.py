"""A small chain's step on a GPU, replayed from a CUDA graph.

Launching a small network's kernels takes longer than running them. A graph launches
them all at once. The optimizer stays outside, so a scheduler can change its rate.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from fcgen.compiler.read.recipe import Recipe
from fcgen.training.batches import Batch, Batches
from fcgen.training.modules import preserving_buffers, trainable
from fcgen.training.objective import Objective
from fcgen.training.steps import WARM_UP_STEPS, AutogradStep, TrainingStep

# In one forward pass. Past this, the kernels outlast their launches.
_MAX_MULTIPLY_ADDS = 2**32


def can_capture(
    chain: list[nn.Module], objective: Objective, recipe: Recipe, multiply_adds: int
) -> bool:
    """A failed capture cannot be undone, so whatever would fail one is ruled out here."""
    options = objective.options
    reads_from_the_gpu = (
        any(isinstance(m, nn.BatchNorm1d) and m.momentum is None for m in chain)
        or (options.get("label_smoothing") and options["weight"] is not None)
        or torch.is_anomaly_enabled()
    )
    return (
        multiply_adds <= _MAX_MULTIPLY_ADDS
        and not reads_from_the_gpu
        # The caller's autocast would cache its copies of the weights.
        and not torch.is_autocast_enabled("cuda")
        # lbfgs keeps a loss from one pass to the next, and a replay overwrites it.
        and recipe.optimizer.name != "lbfgs"
    )


class _Capture(NamedTuple):
    """A graph, and the tensors that each replay reads and writes."""

    graph: torch.cuda.CUDAGraph
    batch: Batch
    loss: float | Tensor
    grads: list[Tensor | None]


class CudaGraphStep(TrainingStep):
    """One graph for each batch size."""

    name = "cuda_graph"

    def __init__(
        self,
        chain: list[nn.Module],
        objective: Objective,
        recipe: Recipe,
        batches: Batches,
    ) -> None:
        model = nn.Sequential(*chain)
        self.parameters = trainable(model)
        # While any earlier result of the model lives, autograd ties its parameters to
        # the stream of that call, which fails a capture. Aliases have no such past.
        aliases = {
            name: parameter.detach().requires_grad_()
            for name, parameter in model.named_parameters()
            if parameter.requires_grad
        }

        def forward(x: Tensor) -> object:
            return torch.func.functional_call(model, aliases, x)

        step = AutogradStep(forward, list(aliases.values()), objective, recipe)
        stream = torch.cuda.Stream()  # type: ignore[no-untyped-call]
        with preserving_buffers(model):
            self.captures = {
                len(batch.targets): _capture(step, batch, stream)
                for batch in batches.one_of_each_size()
            }

    def gradients(self, batch: Batch) -> float | Tensor:
        capture = self.captures[batch.targets.shape[0]]
        capture.batch.inputs[0].copy_(batch.inputs[0])
        capture.batch.targets.copy_(batch.targets)
        capture.graph.replay()
        for parameter, grad in zip(self.parameters, capture.grads, strict=True):
            parameter.grad = grad
        return capture.loss


def _capture(step: AutogradStep, batch: Batch, stream: torch.cuda.Stream) -> _Capture:
    # The libraries set themselves up in their first calls. PyTorch asks for those to
    # be made before the capture, and on a side stream.
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        for _ in range(WARM_UP_STEPS):
            step.gradients(batch)
    torch.cuda.current_stream().wait_stream(stream)
    step.close()
    graph = torch.cuda.CUDAGraph()
    # By default, another thread's use of the GPU would fail the capture.
    with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
        loss = step.gradients(batch)
    return _Capture(graph, batch, loss, [alias.grad for alias in step.parameters])
