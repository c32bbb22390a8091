"""Reading a catalog layer's options off a module, or off a call of its function."""

import inspect
from collections.abc import Mapping

from torch import nn

from fcgen.compiler.catalog.kind import Kind
from fcgen.compiler.catalog.layers import KINDS, find_kind
from fcgen.compiler.catalog.options import INFERRED, Option
from fcgen.importer.record.graph import (
    ByMode,
    Passed,
    TracedCall,
    TracedTensor,
    Unsupported,
    is_computed,
    plain_number,
)

_BY_CLASS = {getattr(nn, k.torch_class): k for k in KINDS.values() if k.torch_class}
_FUNCTION_KINDS = {"interpolate": "upsample"}
_PARAMETRIZATIONS = {
    "original1": "weight_norm",
    "weight_g": "weight_norm",  # the older function of that name
    "0._u": "spectral_norm",
    "0.base": "orthogonal",
}
_WHEN_LEFT_OUT = {"return_indices": False, "antialias": False}


def torch_class(module: nn.Module) -> type[nn.Module]:
    """The catalog's class that the module is of, or else its own."""
    return next((c for c in type(module).__mro__ if c in _BY_CLASS), type(module))


def kind_of(module: nn.Module) -> Kind | None:
    return _BY_CLASS.get(torch_class(module))


def parametrization(layer: nn.Module) -> str | None:
    """The function that was applied to its weight, known by the keys that it leaves."""
    if kind_of(layer) is None:
        return None
    keys = {key.removeprefix("parametrizations.weight.") for key in layer.state_dict()}
    return next((name for key, name in _PARAMETRIZATIONS.items() if key in keys), None)


def module_options(
    module: nn.Module, arguments: Mapping[str, Passed], rank: int
) -> dict[str, Passed]:
    """Every option that is not inferred. The module's present attributes come first."""
    kind = kind_of(module)
    assert kind is not None
    given = dict(arguments)
    for option in kind.options:
        held = getattr(module, option.name, given.get(option.name, option.default))
        if option.accepts.scalar is bool and not option.accepts.nullable:
            held = held if isinstance(held, bool) else held is not None
        elif option.accepts.words and callable(held):
            held = getattr(held, "__name__", type(held).__name__).lower()
        elif isinstance(held, nn.Dropout):
            held = held.p
        given[option.name] = held
    if given.get("affine") is False:
        # It has no bias in any case, and older torch lacks the option.
        given.pop("bias", None)
    return _options(kind, given, rank)


def function_layer(call: TracedCall) -> tuple[Kind, dict[str, Passed]] | None:
    """The layer that does what this call does, if there is one."""
    kind = find_kind(_FUNCTION_KINDS.get(call.name, call.name))
    if not (kind and kind.torch_class and kind.inputs == (1, 1) and call.args):
        return None
    x, *rest = call.args
    names = [option.name for option in kind.options]
    if inspect.isfunction(call.function):
        # Those that dispatch on `return_indices` take only *args and **kwargs.
        names = inspect.getfullargspec(call.function).args[1:] or names
    if not isinstance(x, TracedTensor) or len(rest) > len(names):
        return None
    given = dict(zip(names, rest, strict=False)) | call.kwargs
    given.pop("inplace", None)
    if kind.name == "flatten":
        given.setdefault("start_dim", 0)
    if "training" in given and given.pop("training") != ByMode(True, False):
        fault = f"{call.name} ignores the mode, and a spec's layer follows it"
        raise Unsupported(f"{fault}; pass training=self.training")
    # Norms without weights are the layers without them.
    for switch in ("elementwise_affine", "affine"):
        if "weight" in given and switch in [each.name for each in kind.options]:
            given[switch] = False
    given = {
        name: value
        for name, value in given.items()
        if value is not None and value != _WHEN_LEFT_OUT.get(name)
    }
    whole = KINDS.get(f"adaptive_{kind.name}")
    is_global = set(call.outputs[0].shape[2:]) == {1} and not given.get("padding")
    if whole and is_global and is_computed(given.get("kernel_size")):
        return whole, {"output_size": 1}
    is_known = given.keys() <= {each.name for each in kind.options}
    if not is_known or is_computed(list(given.values())):
        return None
    return kind, _options(kind, given, len(x.shape))


def _options(kind: Kind, given: Mapping[str, Passed], rank: int) -> dict[str, Passed]:
    options = {}
    for option in kind.options:
        value = _plain(option, given.get(option.name, option.default))
        is_inferred = option.default is INFERRED or option.name in ("kdim", "vdim")
        if option.name == "dim" and is_inferred:
            if value is None or value is INFERRED:
                value = 0 if rank in (0, 1, 3) else 1  # what PyTorch then takes
            is_inferred = rank == 2 and value in (1, -1)
        elif option.name == "normalized_shape":
            is_inferred = not isinstance(value, tuple)
        if not is_inferred:
            options[option.name] = value
    return options


def _plain(option: Option, value: Passed) -> Passed:
    """The value as a spec would write it: `3` for `(3, 3)`."""
    if isinstance(value, tuple | list):
        items = tuple(_plain(option, each) for each in value)
        if not items:
            return option.default
        is_one = len(items) == 1 or option.accepts.length > 0 or option.name == "size"
        if len(set(items)) == 1 and is_one and not option.accepts.list_only:
            return items[0] if items[0] is not None else items
        return items
    value = plain_number(value)
    scalar = option.accepts.scalar
    return scalar(value) if scalar in (float, bool) and type(value) is int else value
