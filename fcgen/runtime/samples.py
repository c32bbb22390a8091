"""Random inputs for a model, of which each is one that it can take."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

_ANY_INTEGER = range(256)
_SHARE_MASKED = 0.3


class SampleType(NamedTuple):
    shape: tuple[int, ...]  # without the batch
    dtype: str
    integers: range | None = None  # to draw from; by default, what suits the model


def random_inputs(
    model: nn.Module, types: Sequence[SampleType], batch: int, scale: float = 1
) -> list[Tensor]:
    """The same on every call. Floats are normal, with `scale` as their deviation."""
    generator = torch.Generator().manual_seed(batch)
    ids = _ids(model)
    lengths = _lengths(model, types, ids)
    inputs = []
    for each in types:
        shape = (batch, *each.shape)
        if each.dtype == "float32":
            values = scale * torch.randn(shape, generator=generator)
        elif each.dtype == "bool":
            values = torch.rand(shape, generator=generator) < _SHARE_MASKED
            if each.shape:
                values[..., 0] = False  # Attention needs a step that is not padding.
        else:
            allowed = each.integers or (ids if each.shape else lengths)
            values = torch.randint(
                allowed.start, allowed.stop, shape, generator=generator
            )
        inputs.append(values.to(getattr(torch, each.dtype)))
    return inputs


def _ids(model: nn.Module) -> range:
    """The integers that every embedding has a row for."""
    tables = (
        m for m in model.modules() if isinstance(m, nn.Embedding | nn.EmbeddingBag)
    )
    return min((range(m.num_embeddings) for m in tables), key=len, default=_ANY_INTEGER)


def _lengths(model: nn.Module, types: Iterable[SampleType], ids: range) -> range:
    """One integer a sample may be the length of a recurrent layer's sequence."""
    steps = [each.shape[0] for each in types if each.shape]
    if not steps or not any(isinstance(m, nn.RNNBase) for m in model.modules()):
        return ids
    return range(1, max(2, min(ids.stop, min(steps) + 1)))
