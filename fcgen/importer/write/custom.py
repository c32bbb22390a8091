"""Keeping a submodule as the author's own class."""

import inspect
import sys

from torch import nn

from fcgen.importer.record.construction import arguments_of
from fcgen.importer.record.graph import Passed, TracedCall, plain_number


def custom_options(call: TracedCall) -> dict[str, Passed] | None:
    """The options of a `module:` that stands for this call, if one can."""
    module, trace = call.module, call.trace
    if not (module and trace and trace.has_forward and trace.gives_tensor):
        return None
    cls, arguments = type(module), arguments_of(module)
    is_public = getattr(sys.modules.get(cls.__module__), cls.__name__, None) is cls
    if cls is nn.Sequential or not is_public:
        return None
    if arguments is None or not (trace.takes_tensors and call.args):
        return None
    x, result = call.args[0], call.outputs[0]
    if result.shape[:1] != x.shape[:1] or result.dtype != x.dtype:
        return None
    home = "torch.nn" if getattr(nn, cls.__name__, None) is cls else cls.__module__
    options: dict[str, Passed] = {"class": f"{home}.{cls.__name__}"}
    defaults = inspect.signature(cls.__init__).parameters
    for name, value in arguments.items():
        if name in defaults and value is defaults[name].default:
            continue
        value = plain_number(value)
        items = value if isinstance(value, tuple | list) else [value]
        if not all(isinstance(each, int | float | str | None) for each in items):
            return None
        options[f"args.{name}"] = tuple(value) if isinstance(value, list) else value
    return options | ({} if result.shape == x.shape else {"output": result.shape[1:]})
