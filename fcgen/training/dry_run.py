"""Running a model on two rows, to learn what it takes, gives and costs."""

import warnings
from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.modules.module import register_module_forward_hook

from fcgen.errors import Refusal
from fcgen.training.modules import (
    EMBEDDINGS,
    checking_tokens,
    device_of,
    dtype_of,
    evaluating,
    preserving_buffers,
)

_ROWS = 2
_BATCH_NORMS = (nn.BatchNorm1d, nn.BatchNorm2d, nn.BatchNorm3d, nn.SyncBatchNorm)


class DryRun(NamedTuple):
    inputs: tuple[Tensor, ...]  # all rows, in dtypes that the model takes
    output: object  # in eval mode
    multiply_adds: int  # for one row, roughly
    min_rows: int  # in a training batch: 2 where a batch norm sees one value a row


def dry_run(model: nn.Module, inputs: tuple[Tensor, ...]) -> DryRun:
    """Integers stay integers if the model takes them so, as an embedding does."""
    dtype = dtype_of(model)
    inputs = tuple(x.to(dtype) if x.is_floating_point() else x for x in inputs)
    errors = []
    for attempt in _with_each_dtype(inputs, dtype):
        try:
            return _run(model, attempt)
        except Refusal:
            raise
        except (RuntimeError, ValueError, IndexError, TypeError) as error:
            errors.append(error)
    # Report the attempt whose dtype the model most likely wants: int64, or else floats.
    has_embedding = any(isinstance(module, EMBEDDINGS) for module in model.modules())
    cause = errors[-1] if has_embedding or len(errors) == 1 else errors[1]
    shapes = " and ".join(str(tuple(x.shape)) for x in inputs)
    raise Refusal(
        f"the model cannot run on inputs of shape {shapes}: {cause}",
        "give inputs with the shape and dtype that the model takes, a row a sample",
    ) from cause


def _with_each_dtype(
    inputs: tuple[Tensor, ...], dtype: torch.dtype
) -> Iterator[tuple[Tensor, ...]]:
    """Integers as they are, then as floats, then as int64."""
    yield inputs
    if any(map(_is_integer, inputs)):
        for other in (dtype, torch.int64):
            yield tuple(x.to(other) if _is_integer(x) else x for x in inputs)


def _is_integer(x: Tensor) -> bool:
    return not (x.is_floating_point() or x.is_complex())


def _run(model: nn.Module, inputs: tuple[Tensor, ...]) -> DryRun:
    multiply_adds, min_rows = 0, 1
    in_training = {module for module in model.modules() if module.training}

    def measure(module: nn.Module, _: object, output: object) -> None:
        nonlocal multiply_adds, min_rows
        if isinstance(output, tuple) and output:
            output = output[0]
        if not isinstance(output, Tensor):
            return
        if isinstance(module, _BATCH_NORMS):
            uses_batch = module in in_training or module.running_mean is None
            if uses_batch and output[0].numel() == module.num_features:
                min_rows = 2
        for weight in module.parameters(recurse=False):
            if weight.ndim > 1:  # Each output costs about one row of the weight.
                multiply_adds += output.numel() * weight.shape[1:].numel()

    rows = _first_rows(model, inputs)
    with (
        evaluating(model),
        checking_tokens(model),
        # A global hook, since a scripted module takes none of its own.
        register_module_forward_hook(measure),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", ".* when there are global hooks")
        output = model(*rows)
    return DryRun(inputs, output, max(1, multiply_adds // len(rows[0])), min_rows)


def training_output(model: nn.Module, run: DryRun) -> object:
    """The dry run's output as training will see it.

    Some models add a softmax in eval mode, or a second output in training.
    """
    modal = [m for m in model.modules() if m.training and _reads_training_flag(m)]
    if not modal or len(run.inputs[0]) < _ROWS:
        return run.output
    with evaluating(model), preserving_buffers(model):
        for module in modal:
            module.training = True
        return model(*_first_rows(model, run.inputs))


def _reads_training_flag(module: nn.Module) -> bool:
    """PyTorch's own layers are left out: their outputs keep their form in both modes."""
    if type(module).__module__.startswith("torch."):
        return False
    code = getattr(module.forward, "__code__", None)
    return code is not None and "training" in code.co_names


def _first_rows(model: nn.Module, inputs: tuple[Tensor, ...]) -> list[Tensor]:
    device = device_of(model)
    return [x[:_ROWS].to(device, copy=True) for x in inputs]
