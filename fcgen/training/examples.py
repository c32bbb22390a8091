"""Training data as tensors, and the batches that are drawn from it."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from fcgen.errors import Refusal
from fcgen.training.devices import Processes


class Examples(NamedTuple):
    """One tensor for each argument of `forward`, and the targets: a row a sample."""

    inputs: tuple[Tensor, ...]
    targets: Tensor

    @classmethod
    def of(cls, inputs: Any, targets: Any) -> "Examples":
        """From tensors, arrays or lists. A tuple of inputs is several arguments."""
        examples = cls(as_inputs(inputs), as_tensor(targets, "targets"))
        for tensor in examples.inputs:
            if len(tensor) != examples.rows:
                raise Refusal(
                    f"the inputs have {len(tensor):,} rows"
                    f" and the targets {examples.rows:,}",
                    "give both with one row for each sample",
                )
        return examples

    @property
    def rows(self) -> int:
        return len(self.targets)

    @property
    def tensors(self) -> tuple[Tensor, ...]:
        return (*self.inputs, self.targets)


def as_inputs(inputs: Any) -> tuple[Tensor, ...]:
    several = isinstance(inputs, tuple) and inputs
    return tuple(as_tensor(x, "inputs") for x in (inputs if several else [inputs]))


def as_tensor(values: Any, what: str) -> Tensor:
    if not isinstance(values, Tensor):
        if isinstance(values, np.ndarray) and np.ma.is_masked(values):
            raise Refusal(f"the {what} have masked values", "fill them in or drop them")
        try:  # PyTorch takes neither a reversed nor a read-only array.
            values = torch.from_numpy(np.require(values, requirements=["C", "W"]))
        except (TypeError, ValueError) as error:
            raise Refusal(
                f"the {what} are not an array of numbers",
                "give rows of equal length, with labels numbered from 0;"
                " `fcgen train` prepares a table that holds text",
            ) from error
    tensor: Tensor = values.detach().to_dense()
    if tensor.ndim == 0 or len(tensor) == 0:
        raise Refusal(f"the {what} have no rows", "give one row for each sample")
    few_operations = (torch.uint16, torch.uint32, torch.uint64)
    return tensor.long() if tensor.dtype in few_operations else tensor


class Batch(NamedTuple):
    inputs: tuple[Tensor, ...]
    targets: Tensor
    rows: int
    scale: float  # on the loss, so that the mean over processes weighs rows alike


def batch_sizes(rows: int, size: int, least: int) -> list[int]:
    """Sizes that cover `rows`. Fewer than `least` left over join the last batch."""
    full, rest = divmod(rows, size)
    if full and rest < least:
        return [size] * (full - 1) + [size + rest]
    return [size] * full + [rest]


class Batches:
    """This process's part of each batch. The data stays on the device if it fits."""

    def __init__(
        self, examples: Examples, sizes: list[int], processes: Processes
    ) -> None:
        self.sizes = sizes
        self.processes = processes
        self.resident = _fits(examples.tensors, processes.device)
        self.home = processes.device if self.resident else torch.device("cpu")
        self.tensors = [tensor.to(self.home) for tensor in examples.tensors]
        self.rows = examples.rows
        self.generator = torch.Generator()

    def in_order(self) -> Iterable[Batch]:
        return map(self.take, self._numbers(self.rows).split_with_sizes(self.sizes))

    def shuffled(self, seed: int) -> Iterable[Batch]:
        if len(self.sizes) == 1:
            return self.in_order()
        order = torch.randperm(self.rows, generator=self.generator.manual_seed(seed))
        order = order.to(self.home, non_blocking=True)
        return map(self.take, order.split_with_sizes(self.sizes))

    def one_of_each_size(self) -> list[Batch]:
        return [self.take(self._numbers(size)) for size in sorted(set(self.sizes))]

    def take(self, index: Tensor) -> Batch:
        """A copy of these rows, so an in-place layer cannot change the data."""
        rank, size, _ = self.processes
        all_rows = index.shape[0]
        if size > 1:
            index = index.tensor_split(size)[rank]
        if self.resident:
            *inputs, targets = [x.index_select(0, index) for x in self.tensors]
        else:
            *inputs, targets = [self._stream(x, index) for x in self.tensors]
        rows = index.shape[0]
        return Batch(tuple(inputs), targets, rows, rows * size / all_rows)

    def _stream(self, tensor: Tensor, index: Tensor) -> Tensor:
        # From pinned memory the copy overlaps the step before. PyTorch's allocator
        # does not hand the buffer out again until the copy is done.
        device = self.processes.device
        shape = (len(index), *tensor.shape[1:])
        staged = torch.empty(
            shape, dtype=tensor.dtype, pin_memory=device.type == "cuda"
        )
        torch.index_select(tensor, 0, index, out=staged)
        return staged.to(device, non_blocking=True)

    def _numbers(self, count: int) -> Tensor:
        return torch.arange(count, device=self.home)


def _fits(tensors: Iterable[Tensor], device: torch.device) -> bool:
    if device.type != "cuda":
        return True
    free, _ = torch.cuda.mem_get_info(device)
    # The other half is for activations and the optimizer.
    return sum(x.nbytes for x in tensors if x.device != device) <= free // 2
