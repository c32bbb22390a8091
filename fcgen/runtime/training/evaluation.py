"""Running a model without training it: a first trial, and predictions."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm
from torch.nn.modules.module import register_module_forward_hook

from fcgen.diagnostics import Refusal
from fcgen.runtime.training.examples import as_inputs

TRIAL_ROWS = 2


class Trial(NamedTuple):
    """What a model shows when it is run on the first rows of its data."""

    inputs: tuple[Tensor, ...]  # all rows, in dtypes that the model takes
    output: Any
    multiply_adds: int  # for one row, roughly
    least_rows: int  # in a training batch: 2 where a batch norm sees one value a row


def device_of(model: nn.Module) -> torch.device:
    tensors = chain(model.parameters(), model.buffers())
    return next((tensor.device for tensor in tensors), torch.device("cpu"))


def dtype_of(model: nn.Module) -> torch.dtype:
    floats = (p.dtype for p in model.parameters() if p.is_floating_point())
    return next(floats, torch.get_default_dtype())


@contextmanager
def evaluating(model: nn.Module) -> Iterator[None]:
    modes = [(module, module.training) for module in model.modules()]
    model.eval()
    try:
        yield
    finally:
        for module, mode in modes:
            module.training = mode


def try_out(model: nn.Module, inputs: tuple[Tensor, ...]) -> Trial:
    """Whole numbers stay whole if the model takes them so, as an embedding does."""
    dtype = dtype_of(model)
    inputs = tuple(x.to(dtype) if x.is_floating_point() else x for x in inputs)
    attempts = [inputs]
    errors = []
    for attempt in attempts:
        try:
            return _run(model, attempt)
        except (RuntimeError, ValueError, IndexError, TypeError) as error:
            errors.append(error)
        if not all(x.is_floating_point() or x.is_complex() for x in attempt):
            attempts.append(tuple(x.to(dtype) for x in attempt))
    embeds = any(isinstance(m, nn.Embedding | nn.EmbeddingBag) for m in model.modules())
    cause = errors[0 if embeds else -1]
    shapes = " and ".join(str(tuple(x.shape)) for x in inputs)
    raise Refusal(
        f"the model cannot run on inputs of shape {shapes}: {cause}",
        "give inputs with the shape and dtype that the model takes, a row a sample",
    ) from cause


def _run(model: nn.Module, inputs: tuple[Tensor, ...]) -> Trial:
    rows = min(TRIAL_ROWS, len(inputs[0]))
    work, least_rows = 0, 1

    def watch(module: nn.Module, _: Any, output: Any) -> None:
        nonlocal work, least_rows
        output = output[0] if isinstance(output, tuple) and output else output
        if not isinstance(output, Tensor):
            return
        if isinstance(module, _BatchNorm) and output[0].numel() == module.num_features:
            least_rows = 2
        for weight in module.parameters(recurse=False):
            if weight.ndim > 1:  # Each output costs about one row of the weight.
                work += output.numel() * weight.shape[1:].numel()

    device = device_of(model)
    # A global hook, since a scripted module takes none of its own.
    with (
        evaluating(model),
        register_module_forward_hook(watch),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", ".* when there are global hooks")
        output = model(*(x[:rows].to(device, copy=True) for x in inputs))
    return Trial(inputs, output, max(1, work // rows), least_rows)


@torch.no_grad()
def predict(model: nn.Module, inputs: Any, *, batch_size: int = 512) -> Tensor:
    """The outputs of a one-output model in eval mode, on the CPU."""
    device = device_of(model)
    tensors = try_out(model, as_inputs(inputs)).inputs
    with evaluating(model):
        batches = zip(*(torch.split(x, batch_size) for x in tensors), strict=True)
        outputs = [
            model(*(x.to(device, copy=True) for x in batch)).cpu() for batch in batches
        ]
    return torch.cat(outputs)
