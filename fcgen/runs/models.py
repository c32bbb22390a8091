"""Making and running the module that a run holds."""

import torch
from torch import Tensor, nn

from fcgen.errors import Refusal
from fcgen.runs.preparation import Preparation
from fcgen.runtime.loading import load_source
from fcgen.training import predict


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
    return predict(model, inputs)
