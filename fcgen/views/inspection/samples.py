"""From the texts of `--input` to one tensor for each input of the network."""

import json
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from fcgen.compiler.diagnostics import Problem
from fcgen.compiler.read.document import parse_value
from fcgen.compiler.resolve.network import Network, Result
from fcgen.compiler.symbolic import show
from fcgen.compiler.symbolic.nodes import Symbol
from fcgen.errors import Refusal, UsageError
from fcgen.text import check_known, listed
from fcgen.views.notation import shape_text

_EXAMPLE = (
    "write numbers, as in 1,2,3 or '[[1, 2], [3, 4]]', or name a .npy or .json file"
)
# Between numbers, as NumPy prints them.
_GAP = re.compile(r"(?<=[\d.\]])\s+(?=[-+\d.\[])")


def read_sample(texts: Sequence[str], network: Network) -> dict[str, Tensor]:
    """A text is `NAME=VALUES`, or else fills the next input that has none."""
    names = [each.label for each in network.inputs]
    given: dict[str, str] = {}
    unnamed = []
    for text in texts:
        name, equals, values = (part.strip() for part in text.partition("="))
        if not (equals and name.isidentifier()) or os.path.isfile(text):
            unnamed.append(text)
            continue
        check_known(name, names, "input")
        if name in given:
            raise UsageError(f"--input gives {name} twice", "keep one of them")
        given[name] = values
    given.update(zip([n for n in names if n not in given], unnamed, strict=False))
    required = names[: len(names) - len(network.optional_inputs)]
    if len(texts) > len(names) or not given.keys() >= set(required):
        wanted = " ".join(f"--input {name}=..." for name in required)
        message = f"{network.name} takes {len(required)} --input, and got {len(texts)}"
        if optional := names[len(required) :]:
            message = f"{network.name} needs {listed(required)}, and may get {listed(optional)}"
        raise UsageError(message, f"give {wanted}")
    inputs = (each for each in network.inputs if each.label in given)
    return {each.label: _tensor(_read(given[each.label]), each) for each in inputs}


def _read(text: str) -> Any:
    path = Path(text)
    try:
        if path.suffix.lower() == ".npy":
            with path.open("rb") as file:
                return np.lib.format.read_array(file, allow_pickle=False)
        if path.suffix.lower() == ".json":
            return json.loads(path.read_bytes())
        # The outer brackets may be left out.
        items: Any = parse_value(f"[{_GAP.sub(',', text)}]")
        return items[0] if len(items) == 1 else items
    except Problem as problem:
        raise UsageError(f"--input: {problem.message}", _EXAMPLE) from None
    except (ValueError, RecursionError, MemoryError) as error:
        raise Refusal(f"cannot read {path}: {error}", "save it again") from None


def _tensor(values: Any, input: Result) -> Tensor:
    name, dtype = input.label, input.type.dtype
    try:
        array = np.asarray(values)
    except ValueError:
        message = f"the rows of {name} differ in length"
        raise Refusal(message, "make them equally long") from None
    if array.dtype.kind not in "biuf":
        raise Refusal(f"{name} must hold only numbers", _EXAMPLE)
    if not array.shape and input.type.sample_shape == (1,):
        array = array.reshape(1)
    with np.errstate(all="ignore"):
        cast = array.astype(dtype, order="C")
    is_kept = np.isfinite(cast) if input.type.is_float else cast == array
    if not is_kept.all():
        wanted = {"float32": "finite numbers", "bool": "true and false, or 1 and 0"}
        raise Refusal(
            f"{name} is {dtype}, and cannot hold {array[~is_kept].flat[0]}",
            f"give {wanted.get(dtype, 'whole numbers')}",
        )
    return torch.from_numpy(cast)


def free_sizes(sample: Sequence[Tensor], network: Network) -> dict[str, int]:
    """The value that the sample gives each free size. Refuses one of another shape."""
    sizes: dict[str, int] = {}
    for values, input in zip(sample, network.inputs, strict=True):
        wanted, got = input.type.sample_shape, tuple(values.shape)
        if 0 in got:
            raise Refusal(f"{input.label} is empty", _EXAMPLE)
        if len(wanted) != len(got) or any(
            isinstance(size, int) and size != length
            for size, length in zip(wanted, got, strict=True)
        ):
            has_batch = len(got) == len(wanted) + 1
            raise Refusal(
                f"{input.label} must be {shape_text(input.type)}, and is {list(got)}",
                "give one sample, without the batch"
                if has_batch
                else "give values of that shape, or --set the param that decides it",
            )
        for size, length in zip(wanted, got, strict=True):
            is_name = isinstance(size, Symbol)
            if is_name and sizes.setdefault(show(size), length) != length:
                raise Refusal(
                    f"{show(size)} is {sizes[show(size)]}, but {length} in {input.label}",
                    "give it one size throughout the inputs",
                )
    return sizes
