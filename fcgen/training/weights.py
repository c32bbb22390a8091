"""Copies of a model's weights: to go back to, and their moving average."""

from typing import Any

import torch
from torch import Tensor, nn

from fcgen.errors import Refusal
from fcgen.training.devices import has_room
from fcgen.training.modules import named_tensors
from fcgen.training.optimizers import FUNCTIONAL

_FLAT = "(flat)"  # the name of the replay step's one tensor of all parameters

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
        size = sum(
            tensor.numel() * tensor.itemsize
            for tensor in named_tensors(self.model).values()
        )
        self.stays_on_device = has_room(device, 16 * size)

    def changing(self) -> dict[str, Tensor]:
        """The tensors that training may change, detached."""
        tensors = dict(self.parameters)
        for name, (owner, attribute) in self.buffers.items():
            if (buffer := getattr(owner, attribute)) is not None:
                tensors[name] = buffer
        return {n: x.detach() if x.requires_grad else x for n, x in tensors.items()}

    def copy(self) -> WeightCopy:
        copy_of = Tensor.clone if self.stays_on_device else Tensor.cpu
        return {name: copy_of(tensor) for name, tensor in self.changing().items()}

    def load(self, copy: WeightCopy) -> None:
        tensors = self.changing()
        if copy.keys() - tensors.keys():  # A snapshot has every tensor by its own name.
            tensors |= named_tensors(self.model)
        for name, value in copy.items():
            tensors[name].detach().copy_(value)


def split_flat_state(state: dict[str, Any], parameters: dict[str, Tensor]) -> None:
    """Make a snapshot's state over for a step that keeps the parameters apart."""
    sizes = [parameter.numel() for parameter in parameters.values()]

    def parts(flat: Tensor) -> list[Tensor]:
        if flat.ndim == 0:  # A count of steps.
            return [flat.clone() for _ in sizes]
        if flat.numel() != sum(sizes):
            raise Refusal(
                "the run to resume trained other parameters",
                "resume it with the versions of fcgen and torch that it had",
            )
        pairs = zip(torch.split(flat, sizes), parameters.values(), strict=True)
        return [part.view_as(parameter) for part, parameter in pairs]

    for copy in (state["best_weights"], state["average"]):
        if _FLAT in copy:
            copy.update(zip(parameters, parts(copy.pop(_FLAT)), strict=True))
    if len(state["optimizer"]) == 1 and state["identity"]["optimizer"] in FUNCTIONAL:
        split = {name: parts(x) for name, x in state["optimizer"][0].items()}
        state["optimizer"] = [
            {name: each[i] for name, each in split.items()} for i in range(len(sizes))
        ]


class MovingAverage:
    """As `swa_utils.AveragedModel` with an exponential average and `use_buffers=True`."""

    def __init__(self, weights: Weights, decay: float) -> None:
        self.weights, self.decay = weights, decay
        self.tensors: WeightCopy = {}

    def update(self) -> None:
        for name, tensor in self.weights.changing().items():
            if not (tensor.is_floating_point() or tensor.is_complex()):
                self.tensors[name] = tensor.clone()
            elif (average := self.tensors.get(name)) is None:
                # In half precision, a step of a thousandth would be rounded away.
                precise = torch.promote_types(tensor.dtype, torch.float32)
                self.tensors[name] = tensor.to(precise, copy=True)
            elif name not in self.weights.buffers:
                average.lerp_(tensor.to(average), 1 - self.decay)
            elif not (tensor.is_cpu and tensor.equal(average)):  # Most are constants.
                average.lerp_(tensor.to(average), 1 - self.decay)
                # A mask's -inf has just become NaN.
                self.tensors[name] = average.where(average.isfinite(), tensor)

    def copy(self) -> WeightCopy:
        return {name: tensor.clone() for name, tensor in self.tensors.items()}
