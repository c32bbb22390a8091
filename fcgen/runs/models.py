"""Making and running the model of a run."""

import math
from collections.abc import Sequence
from importlib import import_module

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from fcgen.compiler.emit import render
from fcgen.compiler.resolve.definitions import CustomDef, all_steps
from fcgen.compiler.resolve.network import Network
from fcgen.data.apply.targets import Classes, Target
from fcgen.errors import Refusal
from fcgen.runs.preparation import Preparation
from fcgen.runtime.loading import construct, reason
from fcgen.training import predict
from fcgen.training.devices import own_random_state
from fcgen.training.modules import device_of

_TRIAL_ROWS = 8


def build_models(network: Network, count: int, seed: int = 0) -> list[nn.Module]:
    """Their weights are drawn from `seed`, the next seed, and so on."""
    for definition in network.definitions:
        for step in all_steps(definition.steps):
            if isinstance(step.made, CustomDef):
                _require_module(step.made)
    source, models = render(network, "a spec"), []
    for number in range(count):
        with own_random_state(torch.device("cpu"), seed + number):
            models.append(construct(source, network.name, network.params))
    return models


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


class Ensemble(nn.Module):
    """The folds as one model: its output stands for the mean of their predictions."""

    def __init__(self, models: Sequence[nn.Module], target: Target) -> None:
        super().__init__()
        self.models = nn.ModuleList(models)
        self.target = target

    def forward(self, *inputs: Tensor) -> Tensor:
        # Copies, since a model may work on its input in place.
        each = [model(*(x.clone() for x in inputs)) for model in self.models]
        outputs, target = torch.stack(each), self.target
        if target.link == "none":
            return outputs.mean(dim=0)
        if target.link == "sigmoid":
            yes, no = -softplus(-outputs), -softplus(outputs)  # as logarithms
            return yes.logsumexp(dim=0) - no.logsumexp(dim=0)
        if target.link == "softmax":
            assert isinstance(target, Classes) and target.axis is not None
            outputs = outputs.log_softmax(dim=target.axis + 1)
        return outputs.logsumexp(dim=0) - math.log(len(each))


def as_one(models: Sequence[nn.Module], preparation: Preparation) -> nn.Module:
    """The earlier folds of a split by time are out of date, and would spoil a mean."""
    if len(models) == 1 or preparation.by_time:
        return models[-1]
    return Ensemble(models, preparation.target).eval()


def outputs_of(model: nn.Module, inputs: Sequence[Tensor]) -> Tensor:
    """The same numbers each time, even from a model that samples in eval mode."""
    with own_random_state(device_of(model), 0):
        return predict(model, tuple(inputs))


def mixes_samples(model: nn.Module, inputs: Sequence[Tensor]) -> bool:
    """Whether changing some rows changes the others' outputs, found by trying it."""
    rows = torch.linspace(0, len(inputs[0]) - 1, _TRIAL_ROWS).long()
    changed = rows.clone()
    changed[1::2] = rows[::2]
    before, after = (
        outputs_of(model, [x[batch] for x in inputs])[::2] for batch in (rows, changed)
    )
    return not torch.allclose(before, after, rtol=1e-4, atol=1e-6, equal_nan=True)
