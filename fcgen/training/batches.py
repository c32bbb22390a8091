"""The batches that are drawn from the data."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor

from fcgen.training.devices import Processes, has_room
from fcgen.training.examples import Examples

_BYTES_GATHERED_AT_ONCE = 2**24


class Batch(NamedTuple):
    """This process's part of a batch.

    A weight is what the loss divides by: the rows, or the sum of their row weights.
    """

    inputs: tuple[Tensor, ...]
    targets: Tensor
    weight: float
    whole_weight: float  # of the parts of all processes together


def batch_sizes(rows: int, size: int, min_size: int) -> list[int]:
    """Sizes that cover `rows`. Fewer than `min_size` left over join the last batch."""
    full, rest = divmod(rows, size)
    if full and rest < min_size:
        return [size] * (full - 1) + [size + rest]
    return [size] * full + [rest]


class Batches:
    """The data stays on the device if it fits, and else is sent a batch at a time."""

    def __init__(
        self,
        examples: Examples,
        sizes: list[int],
        processes: Processes,
        row_weights: Tensor | None = None,
    ) -> None:
        self.sizes = sizes
        self.processes = processes
        device = processes.device
        to_move = sum(x.nbytes for x in examples.tensors if x.device != device)
        self.on_device = has_room(device, to_move)
        self.storage = device if self.on_device else torch.device("cpu")
        self.tensors = [tensor.to(self.storage) for tensor in examples.tensors]
        self.rows = examples.rows
        # On the CPU, so that weighing a batch does not wait for the device.
        self.row_weights = row_weights
        self.weight = self.rows if row_weights is None else row_weights.sum().item()
        self.generator = torch.Generator()
        # On other devices, such a copy may start after its source has been freed.
        self.non_blocking = device.type == "cuda"

    def in_order(self) -> Iterable[Batch]:
        return self._split(torch.arange(self.rows))

    def shuffled(self, seed: int) -> Iterable[Batch]:
        if len(self.sizes) == 1:
            return self.in_order()
        return self._split(self._order(seed))

    def shuffled_views(self, seed: int) -> Iterable[Batch]:
        """As `shuffled`, and quicker, for a step that copies each batch to its own memory."""
        if self._only_batch:
            return self._only_batch
        if sum(x.nbytes for x in self.tensors) > _BYTES_GATHERED_AT_ONCE:
            return self.shuffled(seed)
        order = self._order(seed)
        *inputs, targets = [
            torch.split(x.index_select(0, order), self.sizes) for x in self.tensors
        ]
        weights: Sequence[float] = self.sizes
        if self.row_weights is not None:
            parts = torch.split(self.row_weights[order], self.sizes)
            weights = [part.sum().item() for part in parts]
        return map(Batch, zip(*inputs, strict=True), targets, weights, weights)

    @cached_property
    def _only_batch(self) -> list[Batch]:
        return list(self.in_order()) if len(self.sizes) == 1 else []

    def _order(self, seed: int) -> Tensor:
        self.generator.manual_seed(seed)
        return torch.randperm(self.rows, generator=self.generator)

    def first(self, rows: int) -> Batch:
        return self._take(torch.arange(rows, device=self.storage))

    def _split(self, order: Tensor) -> Iterable[Batch]:
        stored = order.to(self.storage, non_blocking=self.non_blocking)
        indices = torch.split(stored, self.sizes)
        if self.row_weights is None:
            return map(self._take, indices)
        weights = torch.split(self.row_weights[order], self.sizes)
        return map(self._take, indices, weights)

    def _take(self, index: Tensor, row_weights: Tensor | None = None) -> Batch:
        """A copy of these rows, so an in-place layer cannot change the data."""
        rank, size, _ = self.processes
        whole_weight: float = index.shape[0]
        if size > 1:
            index = index.tensor_split(size)[rank]
        weight: float = index.shape[0]
        if row_weights is not None:
            parts = [part.sum().item() for part in row_weights.tensor_split(size)]
            weight, whole_weight = parts[rank], sum(parts)
        if self.on_device:
            *inputs, targets = [x.index_select(0, index) for x in self.tensors]
        else:
            *inputs, targets = [self._send(x, index) for x in self.tensors]
        return Batch(tuple(inputs), targets, weight, whole_weight)

    def _send(self, tensor: Tensor, index: Tensor) -> Tensor:
        # From pinned memory the copy overlaps the step before. PyTorch's allocator
        # does not hand the buffer out again until the copy is done.
        shape = (len(index), *tensor.shape[1:])
        staged = torch.empty(shape, dtype=tensor.dtype, pin_memory=self.non_blocking)
        torch.index_select(tensor, 0, index, out=staged)
        return staged.to(self.processes.device, non_blocking=self.non_blocking)
