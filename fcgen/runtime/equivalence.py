"""Running two models on the same random inputs."""

import torch
from torch import Tensor, nn

from fcgen.compiler.resolve.network import Network
from fcgen.errors import Refusal
from fcgen.runtime.loading import reason
from fcgen.runtime.samples import SampleType, random_inputs

_TOLERANCE = 1e-6  # of the largest output; the same operations leave no more than this


# Inputs, each with the outputs that a model gave for them.
Recorded = list[tuple[list[Tensor], tuple[Tensor, ...]]]


def record_outputs(model: nn.Module, network: Network, batch: int = 3) -> Recorded:
    """`network` is the model's, with no size left free."""
    normal = random_inputs(model, _sample_types(network), batch)
    # A root or a logarithm makes no NaN of these.
    positive = [x.sigmoid() if x.is_floating_point() else x for x in normal]
    recorded = [(inputs, _outputs(model, inputs)) for inputs in (normal, positive)]
    if not any(all(y.isfinite().any() for y in outputs) for _, outputs in recorded):
        raise Refusal(
            "an output has no finite value, so comparing outputs would show nothing",
            "check the weights for NaN, with fcgen inspect",
        )
    return recorded


def check_equal_outputs(model: nn.Module, recorded: Recorded) -> None:
    """Refuse unless the model gives the recorded outputs."""
    for inputs, outputs in recorded:
        pairs = zip(outputs, _outputs(model, inputs), strict=True)
        if not all(_agree(*pair) for pair in pairs):
            raise Refusal(
                "the migrated weights give other outputs than the original ones",
                "look for a custom module that is random, or keeps state outside its "
                "state_dict",
            )


def _agree(one: Tensor, other: Tensor) -> bool:
    if (one.shape, one.dtype) != (other.shape, other.dtype):
        return False
    if not one.is_floating_point():
        return torch.equal(one, other)
    margin = _TOLERANCE * float(one.nan_to_num(0, 0, 0).abs().max())
    return torch.allclose(one, other, rtol=0, atol=margin, equal_nan=True)


def _sample_types(network: Network) -> list[SampleType]:
    """A length must suit the sequence as a layer gets it, perhaps after pooling."""
    packing = [leaf for leaf in network.root.leaves() if leaf.option("lengths")]
    steps = [leaf.inputs[0].type.shape[1] for leaf in packing if leaf.form == "layer"]
    longest = min((each for each in steps if isinstance(each, int)), default=0)
    types = []
    for each in network.inputs:
        shape = tuple(n for n in each.type.sample_shape if isinstance(n, int))
        lengths = range(1, longest + 1) if longest and not shape else None
        types.append(SampleType(shape, each.type.dtype, lengths))
    return types


def _outputs(model: nn.Module, inputs: list[Tensor]) -> tuple[Tensor, ...]:
    torch.manual_seed(0)  # Some models sample in eval mode too.
    try:
        with torch.no_grad():
            outputs = model(*(each.clone() for each in inputs))
    except Exception as error:  # noqa: BLE001  A custom module may raise anything.
        raise Refusal(
            f"the model fails on random inputs, so nothing is proved: {reason(error)}",
            "give each free size a value that suits it, with --set",
        ) from None
    return outputs if isinstance(outputs, tuple) else (outputs,)
