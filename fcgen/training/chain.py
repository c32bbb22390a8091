"""Proves that a model does nothing but call known layers one after another."""

from collections.abc import Callable, Collection, Iterator
from types import CodeType, FunctionType, SimpleNamespace
from typing import Any

from torch import nn
from torch.nn.modules import module as modules

_HOOKS = ("forward_hooks", "forward_pre_hooks", "backward_hooks", "backward_pre_hooks")


class _NotPlain(Exception):
    pass


def plain_chain(model: nn.Module, known: Collection[type]) -> list[nn.Module] | None:
    """The layers that a call of `model` runs, in order; None if it does anything else.

    Whoever gets a list may skip the model's own code, and nobody can tell.
    """
    if any(getattr(modules, f"_global_{hooks}") for hooks in _HOOKS):
        return None
    try:
        layers = list(_layers(model, known))
    except _NotPlain:
        return None
    tensors = [t for layer in layers for t in (*layer.parameters(), *layer.buffers())]
    for parameter in model.parameters():
        hooked = parameter._backward_hooks or parameter._post_accumulate_grad_hooks
        if hooked or type(parameter) is not nn.Parameter:
            return None
    storages = {tensor.untyped_storage().data_ptr() for tensor in tensors}
    return layers if len(storages) == len(tensors) else None


def _layers(module: nn.Module, known: Collection[type]) -> Iterator[nn.Module]:
    if (
        any(getattr(module, f"_{hooks}") for hooks in _HOOKS)
        or "forward" in vars(module)
        or type(module).__call__ is not nn.Module.__call__
        or module._compiled_call_impl is not None
        or not module.training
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
    code, children = forward.__code__, module._modules
    if (
        not set(code.co_names) <= children.keys() - forward.__globals__.keys()
        or code.co_argcount != 2
        or code.co_kwonlyargcount
        or code.co_freevars
        or any(isinstance(constant, CodeType) for constant in code.co_consts)
    ):
        raise _NotPlain

    called: list[nn.Module] = []
    results = [_Result()]

    def stand_in(child: Any) -> Callable[[object], object] | list[Any]:
        def call(x: object) -> object:
            if x is not results[-1]:
                raise _NotPlain
            called.append(child)
            results.append(_Result())
            return results[-1]

        return list(map(stand_in, child)) if type(child) is nn.ModuleList else call

    stand_ins = {
        name: stand_in(child) for name, child in children.items() if child is not None
    }
    try:
        result = forward(SimpleNamespace(**stand_ins), results[0])
    except (TypeError, AttributeError, NameError) as error:  # It computes by itself.
        raise _NotPlain from error
    if result is not results[-1]:
        raise _NotPlain
    return called


class _Result:
    """Stands in for a tensor, and can only be passed on."""

    def __bool__(self) -> bool:
        raise _NotPlain
