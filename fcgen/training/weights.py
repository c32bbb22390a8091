"""Copies of a model's weights, to go back to."""

import torch
from torch import Tensor, nn

from fcgen.training.devices import has_room

_FLAT = "(flat)"  # the name of the dense step's one tensor of all parameters

WeightCopy = dict[str, Tensor]


class Weights:
    """Copies what training changes. That may happen each epoch, so it has to be quick."""

    def __init__(
        self, model: nn.Module, flat: Tensor | None, device: torch.device
    ) -> None:
        self.model = model
        self.parameters: dict[str, Tensor] = {
            name: p for name, p in model.named_parameters() if p.requires_grad
        }
        if flat is not None:
            self.parameters = {_FLAT: flat}
        # By owner and attribute, because a forward may assign a new tensor to a buffer.
        self.buffers: dict[str, tuple[nn.Module, str]] = {}
        for name, _ in model.named_buffers():
            owner, _, attribute = name.rpartition(".")
            self.buffers[name] = model.get_submodule(owner), attribute
        # Up to three copies live at once, beside the gradients and the optimizer's state.
        size = sum(tensor.numel() * tensor.itemsize for tensor in self.all().values())
        self.stays_on_device = has_room(device, 16 * size)

    def all(self) -> dict[str, Tensor]:
        """The model's own tensors, frozen ones included."""
        return dict([*self.model.named_parameters(), *self.model.named_buffers()])

    def copy(self) -> WeightCopy:
        copy = {name: self._copy(p) for name, p in self.parameters.items()}
        for name, (owner, attribute) in self.buffers.items():
            if (buffer := getattr(owner, attribute)) is not None:
                copy[name] = self._copy(buffer)
        return copy

    def _copy(self, tensor: Tensor) -> Tensor:
        if tensor.requires_grad:
            tensor = tensor.detach()
        return tensor.clone() if self.stays_on_device else tensor.cpu()

    def load(self, copy: WeightCopy) -> None:
        tensors = self.all() | self.parameters
        for name, value in copy.items():
            tensors[name].detach().copy_(value)
