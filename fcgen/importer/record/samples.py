"""The inputs that `--input` describes, and random tensors of those shapes."""

import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import torch
from torch import Tensor, nn

from fcgen.compiler import limits
from fcgen.compiler.catalog.tensors import DTYPES
from fcgen.errors import UsageError
from fcgen.runtime.samples import SampleType, random_inputs
from fcgen.text import suggest

SAMPLE_VALUES = 2**26
_EXAMPLES = "for example: --input 1,28,28 or --input seq=16:int64"


class ExampleInput(NamedTuple):
    shape: tuple[int, ...]
    free: tuple[str, ...]  # for each size, its name if it may differ from call to call
    dtype: str
    integers: range | None = None  # that it may hold, if they are given


def parse_inputs(texts: Sequence[str]) -> list[ExampleInput]:
    inputs = [_parse(text) for text in texts]
    known: dict[str, int] = {}
    for each in inputs:
        for name, size in zip(each.free, each.shape, strict=True):
            if name and known.setdefault(name, size) != size:
                message = f"--input gives {name} as both {known[name]} and {size}"
                raise UsageError(message, "give sizes that differ different names")
    return inputs


def _parse(text: str) -> ExampleInput:
    written, _, rest = text.partition(":")
    dtype, _, ends = (part.strip() for part in rest.partition(":"))
    integers = _parse_range(ends, dtype) if ends else None
    if dtype and dtype not in DTYPES:
        help = suggest(dtype, DTYPES, "dtypes")
        raise UsageError(f"an input cannot have the dtype {dtype}", help)
    names, shape = [], []
    parts = written.strip("[](), ")
    for part in parts.split(",") if parts else ():
        found = re.fullmatch(r"\s*(?:([A-Za-z]\w*)\s*=\s*)?([1-9][0-9]{0,17})\s*", part)
        if not found:
            message = f"--input takes the sizes of one sample, got {text!r}"
            raise UsageError(message, _EXAMPLES)
        names.append(found[1] or "")
        shape.append(int(found[2]))
    if len(shape) >= limits.RANK or math.prod(shape) > SAMPLE_VALUES:
        raise UsageError(
            f"--input {text} is too large to run: a sample has at most "
            f"{limits.RANK - 1} dimensions and {SAMPLE_VALUES:,} values",
            "give small sizes, and name those that may differ: height=64",
        )
    return ExampleInput(tuple(shape), tuple(names), dtype or "float32", integers)


def _parse_range(text: str, dtype: str) -> range:
    found = re.fullmatch(r"(-?[0-9]{1,9})\.\.(-?[0-9]{1,9})", text)
    if not (found and dtype.startswith("int") and int(found[1]) <= int(found[2])):
        message = f"after an integer dtype, --input takes LEAST..GREATEST, got {text!r}"
        raise UsageError(message, "for example: --input seq=16:int64:0..99")
    return range(int(found[1]), int(found[2]) + 1)


class Samples:
    def __init__(self, inputs: Sequence[ExampleInput], model: nn.Module) -> None:
        self.inputs = inputs
        names = dict.fromkeys(name for each in inputs for name in each.free if name)
        self.free = {name: number for number, name in enumerate(names, 1)}
        self.model = model

    def draw(
        self, batch: int, times: int = 1, plus: int = 0, scale: float = 1
    ) -> list[Tensor]:
        """Free size number `k`, given as `n`, becomes `times * n + plus * k`."""
        types = []
        for each in self.inputs:
            shape = tuple(
                times * n + plus * self.free[name] if name else n
                for name, n in zip(each.free, each.shape, strict=True)
            )
            types.append(SampleType(shape, each.dtype, each.integers))
        return random_inputs(self.model, types, batch, scale)


@contextmanager
def with_values(
    tensors: Iterable[Tensor], change: Callable[[Tensor], Tensor]
) -> Iterator[None]:
    """Give them other values for a while, and then exactly their own again."""
    saved = [(tensor, tensor.data) for tensor in tensors]
    try:
        for tensor, data in saved:
            tensor.data = change(data)
        yield
    finally:
        for tensor, data in saved:
            tensor.data = data


@contextmanager
def running_in(model: nn.Module, dtype: torch.dtype = torch.float32) -> Iterator[None]:
    """As `model.to(dtype)`, on copies of the buffers, since training mode moves them."""
    tensors = *model.parameters(), *model.buffers()
    floats = (each for each in tensors if each.dtype == torch.float32)
    with (
        with_values(model.buffers(), Tensor.clone),
        with_values(floats, lambda x: x.to(dtype)),
    ):
        yield


def as_dtype(inputs: Sequence[Tensor], dtype: torch.dtype) -> list[Tensor]:
    return [x.to(dtype) if x.is_floating_point() else x for x in inputs]
