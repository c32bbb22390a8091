"""Making and running the module that a run holds."""

import torch
from torch import Tensor, nn

from fcgen.diagnostics import Refusal
from fcgen.runtime.loading import load_source
from fcgen.runtime.runs.preparation import Preparation
from fcgen.runtime.training import predict


def build_model(source: str, preparation: Preparation) -> nn.Module:
    try:
        make = load_source(source, preparation.model)
        try:
            model: nn.Module = make(**preparation.params)
        except (TypeError, ValueError, RuntimeError, MemoryError) as error:
            raise Refusal(
                f"cannot construct {preparation.model}: {error}",
                "check the args of its custom modules, and that it fits in memory",
            ) from None
    except ImportError as error:
        raise Refusal(
            f"{preparation.model} uses a module that cannot be imported: {error}",
            "install its package, or put its folder on PYTHONPATH",
        ) from None
    return model


def outputs_of(model: nn.Module, inputs: Tensor) -> Tensor:
    """The same numbers each time, even from a model that samples in eval mode."""
    torch.manual_seed(0)
    try:
        return predict(model, inputs)
    except IndexError as error:
        raise out_of_range(error) from None


def out_of_range(error: IndexError) -> Refusal:
    return Refusal(
        f"x holds a token that the model has no place for: {error}",
        "number the tokens from 0, and make num_embeddings larger than the highest",
    )
