"""Proves that a model does nothing but call known layers one after another."""

from collections.abc import Collection, Iterator
from types import CodeType, FunctionType, SimpleNamespace

from torch import nn

from fcgen.runtime import torch_internals


class _NotPlain(Exception):
    pass


def plain_chain(model: nn.Module, known: Collection[type]) -> list[nn.Module] | None:
    """The layers that a call of `model` runs, in order; None if it does anything else.

    Running these layers in place of the model's own code has the same effects.
    """
    if not torch_internals.available("training") or torch_internals.has_global_hooks():
        return None
    try:
        layers = list(_layers(model, known))
    except _NotPlain:
        return None
    for parameter in model.parameters():
        hooked = torch_internals.has_gradient_hooks(parameter)
        if hooked or type(parameter) is not nn.Parameter:
            return None
    tensors = [t for layer in layers for t in (*layer.parameters(), *layer.buffers())]
    storages = {tensor.untyped_storage().data_ptr() for tensor in tensors}
    shares_weights = len(storages) < len(tensors)
    return None if shares_weights else layers


def _layers(module: nn.Module, known: Collection[type]) -> Iterator[nn.Module]:
    if (
        torch_internals.has_hooks(module)
        or "forward" in vars(module)
        or type(module).__call__ is not nn.Module.__call__
    ):
        raise _NotPlain
    if type(module) in known:
        yield module
    elif type(module) is not nn.Identity:
        for child in _calls(module):
            yield from _layers(child, known)


def _calls(module: nn.Module) -> list[nn.Module]:
    """The children that `forward` calls, each on the result of the one before."""
    forward = type(module).forward
    if isinstance(module, nn.Sequential) and forward is nn.Sequential.forward:
        return list(module)
    if not isinstance(forward, FunctionType):
        raise _NotPlain
    # Code that names nothing but the children cannot count calls, draw a random
    # number or read `training`, so one run with stand-ins shows what every run does.
    code, children = forward.__code__, dict(module.named_children())
    if (
        not set(code.co_names) <= children.keys() - forward.__globals__.keys()
        or code.co_argcount != 2
        or code.co_kwonlyargcount
        or code.co_freevars
        or any(isinstance(constant, CodeType) for constant in code.co_consts)
    ):
        raise _NotPlain

    called: list[nn.Module] = []
    results = [_Placeholder()]

    def stand_in(child: nn.Module) -> object:
        def call(x: object) -> object:
            if x is not results[-1]:
                raise _NotPlain
            called.append(child)
            results.append(_Placeholder())
            return results[-1]

        return list(map(stand_in, child)) if type(child) is nn.ModuleList else call

    stand_ins = {name: stand_in(child) for name, child in children.items()}
    try:
        result = forward(SimpleNamespace(**stand_ins), results[0])
    except (TypeError, AttributeError, NameError) as error:  # It computes by itself.
        raise _NotPlain from error
    if result is not results[-1]:
        raise _NotPlain
    return called


class _Placeholder:
    """Stands in for a tensor, and can only be passed on."""

    def __bool__(self) -> bool:
        raise _NotPlain
