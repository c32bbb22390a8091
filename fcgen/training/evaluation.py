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

from fcgen.errors import Refusal
from fcgen.training.examples import as_inputs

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
    errors = []
    for attempt in _with_each_dtype(inputs, dtype):
        try:
            return _run(model, attempt)
        except (RuntimeError, ValueError, IndexError, TypeError) as error:
            errors.append(error)
    embeds = any(isinstance(m, nn.Embedding | nn.EmbeddingBag) for m in model.modules())
    cause = errors[-1] if embeds else errors[:2][-1]
    shapes = " and ".join(str(tuple(x.shape)) for x in inputs)
    raise Refusal(
        f"the model cannot run on inputs of shape {shapes}: {cause}",
        "give inputs with the shape and dtype that the model takes, a row a sample",
    ) from cause


def _with_each_dtype(
    inputs: tuple[Tensor, ...], dtype: torch.dtype
) -> Iterator[tuple[Tensor, ...]]:
    """Whole numbers as they are, then as floats, then as an embedding takes them."""
    yield inputs
    whole = [not (x.is_floating_point() or x.is_complex()) for x in inputs]
    for other in (dtype, torch.int64) if any(whole) else ():
        pairs = zip(inputs, whole, strict=True)
        yield tuple(x.to(other) if is_whole else x for x, is_whole in pairs)


def training_output(model: nn.Module, trial: Trial) -> Any:
    """The trial's output as training will see it.

    Some models add a softmax in eval mode, or a second output in training.
    """
    own = (m for m in model.modules() if not type(m).__module__.startswith("torch."))
    asking = [m for m in own if m.training and "training" in _names_in_forward(m)]
    if not asking or len(trial.inputs[0]) < TRIAL_ROWS:
        return trial.output
    device = device_of(model)
    with evaluating(model), buffers_kept(model):
        for module in asking:
            module.training = True
        return model(*(x[:TRIAL_ROWS].to(device, copy=True) for x in trial.inputs))


def _names_in_forward(module: nn.Module) -> tuple[str, ...]:
    code = getattr(module.forward, "__code__", None)
    return tuple(code.co_names) if code else ()


@contextmanager
def buffers_kept(model: nn.Module) -> Iterator[None]:
    """Undo what rehearsed steps do to batch-norm statistics."""
    before = [buffer.clone() for buffer in model.buffers()]
    yield
    for buffer, value in zip(model.buffers(), before, strict=True):
        buffer.detach().copy_(value)


@contextmanager
def tokens_in_range() -> Iterator[None]:
    """PyTorch's words for a token that an embedding lacks name neither."""
    try:
        yield
    except IndexError as error:
        if "index out of range in self" not in str(error):
            raise
        raise Refusal(
            f"the inputs hold a token that the model has no place for: {error}",
            "number the tokens from 0, and make num_embeddings larger than the highest",
        ) from error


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
    with evaluating(model), tokens_in_range():
        batches = zip(*(torch.split(x, batch_size) for x in tensors), strict=True)
        outputs = [
            model(*(x.to(device, copy=True) for x in batch)).cpu() for batch in batches
        ]
    return torch.cat(outputs)
