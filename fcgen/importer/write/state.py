"""Parameters and buffers: how they start, and whether they train."""

import torch
from torch import Tensor, nn

from fcgen.compiler.catalog.forms import ONLY_PARAMETERS
from fcgen.compiler.catalog.inits import SCHEMES
from fcgen.importer.record.graph import (
    Unsupported,
)
from fcgen.importer.record.initialisers import NotedInit
from fcgen.importer.write.entries import DraftEntry, OptionValue

LITERAL_VALUES = 256


class StateWriter:
    def __init__(
        self, noted: dict[int, NotedInit], kept_in_eval: set[nn.Module]
    ) -> None:
        self.noted = noted
        self.kept_in_eval = kept_in_eval  # the modules that `train()` leaves alone
        self.lost: set[int] = set()  # tensors whose initialisation no scheme describes

    def of_layer(self, layer: nn.Module) -> dict[str, OptionValue]:
        """The `init` and `frozen` of a layer, as flat options."""
        options: dict[str, OptionValue] = {}
        is_norm = "Norm" in type(layer).__name__
        for name, tensor in layer.named_parameters():
            if init := self.noted.get(id(tensor)):
                if init.before_zeroing and _only_padding_is_zero(layer):
                    init = init.before_zeroing
                described = self._described(
                    tensor, init, f"init.{name.replace('.', '/')}"
                )
                usual = (
                    {"weight": "ones", "bias": "zeros"}.get(name) if is_norm else None
                )
                if list(described.values()) != [usual]:
                    options |= described
        is_literal = isinstance(options.get("init.weight"), tuple)
        if _padding_is_filled(layer) and not is_literal:
            self.lost.add(id(layer.weight))
        frozen = self._frozen(layer)
        return options | ({"frozen": frozen} if frozen else {})

    def _frozen(self, layer: nn.Module) -> bool | str:
        trains = [each.requires_grad for each in layer.parameters()]
        if any(trains) and not all(trains):
            raise Unsupported("a spec freezes all of a layer's parameters, or none")
        is_frozen = bool(trains) and not any(trains)
        if not getattr(layer, "track_running_stats", False):
            return is_frozen
        if layer in self.kept_in_eval:
            return not any(trains)
        return is_frozen and ONLY_PARAMETERS

    def free_tensor(self, name: str, tensor: Tensor) -> DraftEntry:
        if tensor.dtype != torch.float32:
            raise Unsupported(f"{name} is {tensor.dtype}; a spec's tensors are float32")
        init, trains = self.noted.get(id(tensor)), tensor.requires_grad
        options: dict[str, OptionValue] = {
            f"shape.{i}": n for i, n in enumerate(tensor.shape)
        }
        if _is_uniform(tensor) or (init and init.scheme):
            options |= self._described(tensor, init or NotedInit("", {}), "init")
        elif tensor.numel() <= (16 if trains else LITERAL_VALUES):
            options = {"value": _literal(tensor.detach())}
        elif trains:
            self.lost.add(id(tensor))
            spread = float(f"{tensor.detach().std():.1g}")
            options |= {"init": "normal", "init.std": spread}
        else:
            raise Unsupported(
                f"{name} holds {tensor.numel():,} fixed values, and at most "
                f"{LITERAL_VALUES:,} are written into a spec"
            )
        return DraftEntry("tensor", name, options=options | {"buffer": not trains})

    def _described(
        self, tensor: Tensor, init: NotedInit, key: str
    ) -> dict[str, OptionValue]:
        if _is_uniform(tensor) and init.scheme in ("", "constant"):
            value = _literal(tensor.detach().flatten()[0])
            if value in (0, 1):
                return {key: "ones" if value else "zeros"}
            return {key: "constant", f"{key}.val": value}
        if not init.scheme:
            if tensor.numel() <= 16:
                return {key: _literal(tensor.detach())}
            self.lost.add(id(tensor))
            return {}
        described: dict[str, OptionValue] = {key: init.scheme}
        for option in SCHEMES[init.scheme].options:
            value = init.options.get(option.name, option.default)
            convert = option.accepts.scalar or str
            described[f"{key}.{option.name}"] = convert(value)
        return described


def _padding_is_filled(layer: nn.Module) -> bool:
    row = getattr(layer, "padding_idx", None)
    return row is not None and bool(layer.get_parameter("weight")[row].any())


def _only_padding_is_zero(layer: nn.Module) -> bool:
    if getattr(layer, "padding_idx", None) is None or _padding_is_filled(layer):
        return False
    weight = layer.get_parameter("weight")
    return int((weight == 0).sum()) == weight.shape[1]


def _is_uniform(tensor: Tensor) -> bool:
    return bool((tensor == tensor.flatten()[:1].reshape([1] * tensor.ndim)).all())


def _literal(tensor: Tensor) -> OptionValue:
    """Nested tuples of the shortest numbers that give the same float32."""
    if tensor.ndim:
        return tuple(map(_literal, tensor))
    return float(str(tensor.numpy()[()]))
