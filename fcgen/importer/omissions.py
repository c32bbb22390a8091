"""What a model has besides its forward pass, and its spec therefore lacks."""

import inspect
from collections.abc import Collection, Iterator, Mapping
from types import CodeType

from torch import Tensor, nn

from fcgen.importer.record.failures import forward_site, is_library
from fcgen.importer.record.graph import ModuleTrace
from fcgen.importer.record.layers import parametrization
from fcgen.runtime import torch_internals
from fcgen.text import listed

_MOST_LISTED = 20
# The spec stands for these, or they only print.
_COVERED = {
    "__init__",
    "forward",
    "train",
    "reset_parameters",
    "extra_repr",
    "__repr__",
}

# For each attribute, its value and its items, each with its count of writes.
Attributes = Mapping[str, list[tuple[object, int]]]


def omission_notes(
    trace: ModuleTrace, opaque: Collection[nn.Module], before: Attributes
) -> list[str]:
    """A `module:` loses nothing. `before` is from before the model first ran."""
    model = trace.module
    kept = {part for each in opaque for part in each.modules()}
    modules = {path: each for path, each in model.named_modules() if each not in kept}
    hooked = [
        path or type(model).__name__
        for path, module in modules.items()
        if torch_internals.has_own_hooks(module) and not parametrization(module)
    ]
    hooked += [
        key
        for key, parameter in model.named_parameters()
        if torch_internals.has_gradient_hooks(parameter)
    ]
    inner = [x for x in trace.walk() if x.module is not model and x.module not in kept]
    lacking = {
        "these methods, which a subclass of the generated class can add": (
            _lost_methods(modules.values())
        ),
        "these optional arguments of forward, and does what their defaults do": [
            name.partition(".")[2] for name in _lost_arguments([trace])
        ],
        "these arguments of submodules, and does what the model's own calls do": (
            _lost_arguments(inner)
        ),
        "the hooks on these, apart from what they do to outputs": hooked,
        "these attributes, which forward sets": [
            key
            for key, now in attributes(model).items()
            if key.rpartition(".")[0] in modules
            and _marks(before.get(key, [])) != _marks(now)
        ],
    }
    return [
        f"the spec lacks {what}: {listed(names, _MOST_LISTED)}"
        for what, names in lacking.items()
        if names
    ]


def _lost_arguments(traces: list[ModuleTrace]) -> list[str]:
    """Those of each class's `forward` in which no call passes a tensor."""
    is_passed: dict[str, bool] = {}
    for trace in traces:
        if not (trace.has_forward and forward_site(trace.module)):
            continue
        for each in inspect.signature(trace.module.forward).parameters.values():
            name = f"{type(trace.module).__name__}.{each.name}"
            is_passed[name] = is_passed.get(name) or each.name in trace.tensor_arguments
    return [name for name in is_passed if not is_passed[name]]


def _lost_methods(modules: Collection[nn.Module]) -> list[str]:
    """Those that no constructor or forward pass mentions, and those that PyTorch would
    call by itself, such as `_load_from_state_dict`."""
    methods = list(_own_methods(modules))
    mentioned = set(_COVERED)
    waiting = [code for _, name, code in methods if name in mentioned]
    while waiting:
        code = waiting.pop()
        names = set(code.co_names) - mentioned
        mentioned |= names
        waiting += [each for each in code.co_consts if isinstance(each, CodeType)]
        waiting += [each for _, name, each in methods if name in names]
    return [
        f"{cls.__name__}.{name}"
        for cls, name, _ in methods
        if name not in mentioned or (name not in _COVERED and _is_torchs(cls, name))
    ]


def _own_methods(
    modules: Collection[nn.Module],
) -> Iterator[tuple[type, str, CodeType]]:
    for cls in dict.fromkeys(c for each in modules for c in type(each).__mro__):
        for name, member in vars(cls).items() if issubclass(cls, nn.Module) else ():
            function = getattr(member, "fget", member)  # of a property
            code = getattr(inspect.unwrap(function), "__code__", None)
            if code and not is_library(code.co_filename):
                yield cls, name, code


def _is_torchs(cls: type, name: str) -> bool:
    bases = (each for each in cls.__mro__ if each.__module__.startswith("torch."))
    return any(name in vars(each) for each in bases)


def attributes(model: nn.Module) -> Attributes:
    """Those of the author's modules that no checkpoint holds."""
    found = {}
    usual = {*vars(nn.Module()), *model.state_dict()}
    for path, module in model.named_modules():
        if type(module).__module__.startswith("torch."):
            continue
        held = vars(module) | dict(module.named_buffers(recurse=False))
        for name, value in held.items():
            key, parts = f"{path}.{name}" if path else name, [value]
            if isinstance(value, list | dict | set):
                parts += value.values() if isinstance(value, dict) else value
            if name not in usual and key not in usual:
                found[key] = [
                    (x, torch_internals.write_count(x) if isinstance(x, Tensor) else 0)
                    for x in parts
                ]
    return found


def _marks(parts: list[tuple[object, int]]) -> list[tuple[int, int]]:
    return [(id(part), writes) for part, writes in parts]
