"""Making and running the model of a run."""

from importlib import import_module

import torch
from torch import Tensor, nn

from fcgen.compiler.emit import render
from fcgen.compiler.resolve.definitions import CustomDef, all_steps
from fcgen.compiler.resolve.network import Network
from fcgen.errors import Refusal
from fcgen.runtime.loading import construct, reason
from fcgen.training import predict

_TRIAL_ROWS = 8


def build_model(network: Network) -> nn.Module:
    for definition in network.definitions:
        for step in all_steps(definition.steps):
            if isinstance(step.made, CustomDef):
                _require_module(step.made)
    source = render(network, "a spec")
    model: nn.Module = construct(source, network.name, network.params)
    return model


def _require_module(custom: CustomDef) -> None:
    """Else a run from elsewhere could call any function, with any arguments."""
    name = f"{custom.module}.{custom.class_name}"
    try:
        found = getattr(import_module(custom.module), custom.class_name)
    except Exception as error:  # noqa: BLE001  An import may raise anything.
        raise Refusal(
            f"the module {name} cannot be imported: {reason(error)}",
            "install its package, or put its folder on PYTHONPATH",
        ) from None
    if not (isinstance(found, type) and issubclass(found, nn.Module)):
        raise Refusal(
            f"{name} is not a subclass of nn.Module, and a run constructs nothing else",
            "wrap it in one, and name that in the spec",
        )


def outputs_of(model: nn.Module, inputs: tuple[Tensor, ...]) -> Tensor:
    """The same numbers each time, even from a model that samples in eval mode."""
    torch.manual_seed(0)
    return predict(model, inputs)


def mixes_samples(model: nn.Module, inputs: tuple[Tensor, ...]) -> bool:
    """Whether changing some rows changes the others' outputs, found by trying it."""
    rows = torch.linspace(0, len(inputs[0]) - 1, _TRIAL_ROWS).long()
    changed = rows[::2].repeat_interleave(2)
    before, after = (
        outputs_of(model, tuple(x[batch] for x in inputs))[::2]
        for batch in (rows, changed)
    )
    return not torch.allclose(before, after, rtol=1e-4, atol=1e-6, equal_nan=True)
