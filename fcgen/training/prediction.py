"""A model's outputs for any number of rows."""

import torch
from torch import Tensor, nn

from fcgen.training.dry_run import dry_run
from fcgen.training.examples import as_inputs
from fcgen.training.modules import checking_tokens, device_of, evaluating


@torch.no_grad()
def predict(model: nn.Module, inputs: object, *, batch_size: int = 512) -> Tensor:
    """The outputs of a one-output model in eval mode, on the CPU."""
    device = device_of(model)
    tensors = dry_run(model, as_inputs(inputs)).inputs
    with evaluating(model), checking_tokens(model):
        batches = zip(*(torch.split(x, batch_size) for x in tensors), strict=True)
        outputs = [
            model(*(x.to(device, copy=True) for x in batch)).cpu() for batch in batches
        ]
    return torch.cat(outputs)
