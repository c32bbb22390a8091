"""What a model has besides its forward pass, and its spec therefore lacks."""

import inspect
from types import CodeType

import torch
from torch import Tensor, nn

from fcgen.importer.record.failures import is_library
from fcgen.importer.record.layers import parametrization
from fcgen.importer.record.samples import Samples, restoring
from fcgen.runtime import torch_internals
from fcgen.text import listed

_MOST_LISTED = 8


def model_omissions(model: nn.Module, input_count: int) -> list[str]:
    arguments = list(inspect.signature(model.forward).parameters.values())
    hooked = [
        path or type(model).__name__
        for path, module in model.named_modules()
        if torch_internals.has_own_hooks(module) and not parametrization(module)
    ]
    hooked += [
        key
        for key, parameter in model.named_parameters()
        if torch_internals.has_gradient_hooks(parameter)
    ]
    lacking = {
        "these methods, which a subclass of the generated class can add": (
            _uncalled_methods(model)
        ),
        "these optional arguments of forward, and does what their defaults do": [
            each.name
            for each in arguments[input_count:]
            if each.default is not each.empty or each.kind is each.VAR_KEYWORD
        ],
        "the hooks on these, apart from what they do to outputs": hooked,
    }
    return [
        f"the spec lacks {what}: {listed(names, _MOST_LISTED)}"
        for what, names in lacking.items()
        if names
    ]


def _uncalled_methods(model: nn.Module) -> list[str]:
    """The public methods that neither a constructor nor a forward pass mentions."""
    methods: dict[str, dict[str, CodeType]] = {}  # by name, and then by class
    for cls in dict.fromkeys(c for m in model.modules() for c in type(m).__mro__):
        for name, member in vars(cls).items() if issubclass(cls, nn.Module) else ():
            function = getattr(member, "fget", member)  # of a property
            code = getattr(inspect.unwrap(function), "__code__", None)
            if code and not is_library(code.co_filename):
                methods.setdefault(name, {})[cls.__name__] = code
    mentioned = {"__init__", "forward", "train", "extra_repr", "reset_parameters"}
    waiting = [code for name in mentioned for code in methods.get(name, {}).values()]
    while waiting:
        code = waiting.pop()
        waiting += [each for each in code.co_consts if isinstance(each, CodeType)]
        for name in set(code.co_names) - mentioned:
            mentioned.add(name)
            waiting += methods.get(name, {}).values()
    return [
        f"{cls}.{name}"
        for name, classes in methods.items()
        for cls in classes
        if name not in mentioned and not name.startswith("_")
    ]


def changed_attributes(model: nn.Module, samples: Samples) -> list[str]:
    """A note on those that a call of the model changes, such as a counter."""
    before = _attributes(model)
    with restoring(model), torch.no_grad():
        for training in (False, True):
            model.train(training)(*samples.draw(2))
    changed = [
        name for name, now in _attributes(model).items() if before.get(name) != now
    ]
    note = "the spec lacks these attributes, which forward sets"
    return [f"{note}: {listed(changed, _MOST_LISTED)}"] if changed else []


def _attributes(model: nn.Module) -> dict[str, object]:
    """For each attribute of the author's modules, something that changes with it."""
    found: dict[str, object] = {}
    usual = {*vars(nn.Module()), *model.state_dict()}
    for path, module in model.named_modules():
        if type(module).__module__.startswith("torch."):
            continue
        held = vars(module) | dict(module.named_buffers(recurse=False))
        for name, value in held.items():
            key = f"{path}.{name}" if path else name
            if name in usual or key in usual:
                continue
            parts = [value]
            if isinstance(value, list | dict | set):
                parts += value.values() if isinstance(value, dict) else value
            found[key] = [_mark(each) for each in parts]
    return found


def _mark(value: object) -> object:
    if isinstance(value, Tensor):
        return id(value), torch_internals.write_count(value)
    return repr(value) if isinstance(value, int | float) else id(value)
