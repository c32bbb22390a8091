"""Parameters and buffers: how they start, and whether they train."""

from torch import Tensor, nn

from fcgen.compiler.catalog.forms import ONLY_PARAMETERS
from fcgen.compiler.catalog.inits import SCHEMES
from fcgen.compiler.catalog.tensors import DTYPES
from fcgen.importer.record.construction import Constructed
from fcgen.importer.record.graph import Unsupported
from fcgen.importer.record.initialisers import LAYERS_OWN, UNKNOWN, NotedInit
from fcgen.importer.record.layers import parametrization
from fcgen.importer.write.computed import computed_options
from fcgen.importer.write.entries import DraftEntry, Estimate, OptionValue

LITERAL_VALUES = 256
_NORM_INITS = {"weight": "ones", "bias": "zeros"}
_UNPARAMETRIZED = ("original", "original1", "weight_v")  # keys of the weight as it was


class StateWriter:
    def __init__(self, constructed: Constructed, kept_in_eval: set[nn.Module]) -> None:
        self.inits, self.constants = constructed.inits, constructed.constants
        self.kept_in_eval = kept_in_eval  # the modules that `train()` leaves alone
        self.lost: set[int] = set()  # tensors whose initialisation no scheme describes

    def of_layer(self, layer: nn.Module) -> dict[str, OptionValue]:
        """The `init`, `parametrize` and `frozen` of a layer, as flat options."""
        options: dict[str, OptionValue] = {}
        is_norm = "Norm" in type(layer).__name__
        parametrize = parametrization(layer)
        for name, tensor in layer.named_parameters():
            init = self._init_of(tensor, getattr(layer, "padding_idx", None))
            if parametrize and name != "bias":
                if not (name.endswith(_UNPARAMETRIZED) and init.scheme):
                    continue  # The parametrization derived it from the weight.
                name = "weight"
            if init != LAYERS_OWN:
                key = f"init.{name.replace('.', '/')}"
                described = self._described(tensor, init, key)
                if not is_norm or list(described.values()) != [_NORM_INITS.get(name)]:
                    options |= described
        if parametrize:
            options["parametrize"] = parametrize
        is_literal = isinstance(options.get("init.weight"), tuple)
        if _padding_is_filled(layer) and not is_literal:
            self.lost.add(id(layer.weight))
        frozen = self._frozen(layer)
        return options | ({"frozen": frozen} if frozen else {})

    def _init_of(self, tensor: Tensor, padding_row: int | None = None) -> NotedInit:
        """A spec clears an embedding's padding row by itself, and nothing else."""
        init = self.inits.init_of(tensor)
        if not init.is_partly_zeroed:
            return init
        if padding_row is None or int((tensor == 0).sum()) != tensor.shape[1]:
            return UNKNOWN
        return init._replace(is_partly_zeroed=False)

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

    def free_tensor(
        self, name: str, tensor: Tensor, is_saved: bool = True
    ) -> DraftEntry:
        dtype = str(tensor.dtype).removeprefix("torch.")
        if dtype not in DTYPES:
            raise Unsupported(f"{name} is {dtype}, which a spec's tensors cannot be")
        init, trains = self._init_of(tensor), tensor.requires_grad
        computed = self.constants.computed(tensor)
        if not is_saved and (trains or (computed and computed.varies)):
            raise Unsupported(
                f"{name} is random or trained, and no checkpoint holds it"
            )
        options: dict[str, OptionValue]
        options = {f"shape.{axis}": size for axis, size in enumerate(tensor.shape)}
        if dtype == "float32" and (_is_uniform(tensor) or init.scheme in SCHEMES):
            options |= self._described(tensor, init, "init")
        elif computed and (formula := computed_options(computed)):
            options = formula
        elif tensor.numel() <= (16 if trains else LITERAL_VALUES):
            options = {"value": _literal(tensor.detach()), "dtype": dtype}
        elif trains:
            self.lost.add(id(tensor))
            spread = Estimate(f"{tensor.detach().std():.1g}")
            options |= {"init": "normal", "init.std": spread, "init.mean": 0.0}
        else:
            raise Unsupported(
                f"{name} holds {tensor.numel():,} fixed values that no formula gives, and "
                f"at most {LITERAL_VALUES:,} are written into a spec"
            )
        options |= {"buffer": not trains, "persistent": is_saved}
        return DraftEntry("tensor", name, options=options)

    def _described(
        self, tensor: Tensor, init: NotedInit, key: str
    ) -> dict[str, OptionValue]:
        if _is_uniform(tensor) and init.scheme in ("", "constant", LAYERS_OWN.scheme):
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
        # Last first, so that a lower bound can be said by the upper one.
        for option in reversed(SCHEMES[init.scheme].options):
            value = init.options.get(option.name, option.default)
            convert = option.accepts.scalar or str
            described[f"{key}.{option.name}"] = convert(value)
        return described


def _padding_is_filled(layer: nn.Module) -> bool:
    row = getattr(layer, "padding_idx", None)
    return row is not None and bool(getattr(layer, "weight")[row].any())  # noqa: B009


def _is_uniform(tensor: Tensor) -> bool:
    return bool((tensor == tensor.flatten()[:1].reshape([1] * tensor.ndim)).all())


def _literal(tensor: Tensor) -> OptionValue:
    """Nested tuples of the shortest numbers that give the same float32."""
    if tensor.ndim:
        return tuple(map(_literal, tensor))
    number = tensor.numpy()[()]
    return float(str(number)) if tensor.is_floating_point() else number.item()
