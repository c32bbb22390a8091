"""Running two models on the same random inputs."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from fcgen.compiler.resolve.network import Network
from fcgen.errors import Refusal
from fcgen.runtime.loading import reason

_BATCH = 3
_TOLERANCE = 1e-6  # of the largest output; the same operations leave no more than this


def check_equal_outputs(old: nn.Module, new: nn.Module, network: Network) -> None:
    """Refuse unless they agree. `network` is the old one's, with no size left free."""
    # Positive inputs too, as a logarithm or a root would make NaN of the others.
    is_shown = False
    for draw in (torch.randn, torch.rand):
        torch.manual_seed(0)
        inputs = _draw_inputs(network, draw)
        pairs = list(zip(_run(old, inputs), _run(new, inputs), strict=True))
        if not all(_agree(*pair) for pair in pairs):
            raise Refusal(
                "the migrated weights give other outputs than the original ones",
                "look for a custom module that is random, or keeps state outside its "
                "state_dict",
            )
        is_shown |= all(output.isfinite().any() for output, _ in pairs)
    if not is_shown:
        raise Refusal(
            "an output has no finite value, so equal outputs would show nothing",
            "check the checkpoint for NaN, with fcgen inspect",
        )


def _agree(one: Tensor, other: Tensor) -> bool:
    if (one.shape, one.dtype) != (other.shape, other.dtype):
        return False
    if not one.is_floating_point():
        return torch.equal(one, other)
    margin = _TOLERANCE * float(one.nan_to_num(0, 0, 0).abs().max())
    return torch.allclose(one, other, rtol=0, atol=margin, equal_nan=True)


def _draw_inputs(network: Network, draw: Callable[..., Tensor]) -> list[Tensor]:
    """Integers suit every embedding and, as lengths, every sequence."""
    layers = [leaf for leaf in network.root.leaves() if leaf.form == "layer"]
    counts = [rows for leaf in layers if (rows := leaf.option("num_embeddings"))]
    packing = [leaf for leaf in layers if leaf.option("lengths")]
    steps = [leaf.inputs[0].type.shape[1] for leaf in packing]
    longest = min((each for each in steps if isinstance(each, int)), default=1)
    inputs = []
    for each in network.inputs:
        shape = [size if isinstance(size, int) else _BATCH for size in each.type.shape]
        if each.type.is_float:
            values = draw(shape)
        elif each.type.dtype == "bool":
            values = torch.rand(shape) < 0.3
            if len(shape) > 1:
                values[:, 0] = False  # Attention needs a step that is not padding.
        elif packing and len(shape) == 1:
            values = torch.randint(1, longest + 1, shape)
        else:
            values = torch.randint(min(counts, default=2), shape)
        inputs.append(values.to(getattr(torch, each.type.dtype)))
    return inputs


def _run(model: nn.Module, inputs: list[Tensor]) -> tuple[Tensor, ...]:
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
