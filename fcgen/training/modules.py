"""Small questions about a model, and changes to it that last for one block."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import chain

import torch
from torch import Tensor, nn

from fcgen.errors import Refusal

EMBEDDINGS = (nn.Embedding, nn.EmbeddingBag)


def device_of(model: nn.Module) -> torch.device:
    tensors = chain(model.parameters(), model.buffers())
    return next((tensor.device for tensor in tensors), torch.device("cpu"))


def dtype_of(model: nn.Module) -> torch.dtype:
    floats = (p.dtype for p in model.parameters() if p.is_floating_point())
    return next(floats, torch.get_default_dtype())


def trainable(model: nn.Module) -> list[Tensor]:
    return [parameter for parameter in model.parameters() if parameter.requires_grad]


def named_tensors(model: nn.Module) -> dict[str, Tensor]:
    """Parameters and buffers, also those that `state_dict` leaves out."""
    return dict([*model.named_parameters(), *model.named_buffers()])


def load_tensors(model: nn.Module, values: dict[str, Tensor]) -> None:
    for name, tensor in named_tensors(model).items():
        tensor.detach().copy_(values[name].detach())


@contextmanager
def evaluating(model: nn.Module) -> Iterator[None]:
    modes = [(module, module.training) for module in model.modules()]
    model.eval()
    try:
        yield
    finally:
        for module, mode in modes:
            if module.training != mode:
                module.train(mode)  # Its own `train` may have more to undo than a flag.
        for module, mode in modes:
            module.training = mode


def start_training(model: nn.Module) -> None:
    """A part that was put in eval mode stays so, unless the whole model is in it."""
    held = [m for m in model.modules() if model.training and not m.training]
    model.train()
    for module in held:
        module.training = False


@contextmanager
def preserving_buffers(model: nn.Module) -> Iterator[None]:
    """Undo what warm-up steps do to batch-norm statistics."""
    before = [buffer.clone() for buffer in model.buffers()]
    try:
        yield
    finally:
        for buffer, value in zip(model.buffers(), before, strict=True):
            buffer.detach().copy_(value)


@contextmanager
def checking_tokens(model: nn.Module) -> Iterator[None]:
    """Refuse a token that an embedding lacks, before the embedding looks it up.

    On CUDA the look-up would fail an assertion, after which the GPU is unusable.
    """
    with ExitStack() as hooks:
        for name, module in model.named_modules():
            # A subclass with a forward of its own may take something other than tokens.
            if any(type(module).forward is kind.forward for kind in EMBEDDINGS):
                check = partial(_check_tokens, name or "the model")
                hooks.enter_context(module.register_forward_pre_hook(check))
        yield


def _check_tokens(
    name: str, embedding: nn.Embedding, arguments: tuple[Tensor, ...]
) -> None:
    if not arguments or arguments[0].dtype not in (torch.int32, torch.int64):
        return
    tokens, count = arguments[0], embedding.weight.shape[0]
    unknown = (tokens < 0) | (tokens >= count)
    if unknown.any():
        raise Refusal(
            "the inputs hold a token that the model has no place for: "
            f"{name} takes 0 to {count - 1:,}, and got {int(tokens[unknown][0]):,}",
            "number the tokens from 0, and make num_embeddings larger than the highest",
        )
