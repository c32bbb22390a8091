"""Training data as tensors."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from fcgen.errors import Refusal


class Examples(NamedTuple):
    """One tensor for each argument of `forward`, and the targets: a row a sample."""

    inputs: tuple[Tensor, ...]
    targets: Tensor

    @classmethod
    def of(cls, inputs: object, targets: object) -> "Examples":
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


def as_inputs(inputs: object) -> tuple[Tensor, ...]:
    if isinstance(inputs, tuple) and inputs:
        return tuple(as_tensor(x, "inputs") for x in inputs)
    return (as_tensor(inputs, "inputs"),)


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
    barely_supported = (torch.uint16, torch.uint32, torch.uint64)
    return tensor.long() if tensor.dtype in barely_supported else tensor
