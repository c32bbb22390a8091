"""Noting how each tensor gets its first values, while a model is constructed.

No hook of PyTorch tells which scheme was asked for. A TorchFunctionMode sees methods
such as `weight.normal_()`, but of `torch.nn.init` only `uniform_`, `normal_`, `constant_`
and `kaiming_uniform_`. So its functions are wrapped, and read by their signatures.
"""

import inspect
import math
import os
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from itertools import takewhile
from typing import NamedTuple
from unittest.mock import patch

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from fcgen.compiler.catalog.inits import SCHEMES
from fcgen.importer.record.failures import is_library
from fcgen.importer.record.functions import address, is_write
from fcgen.importer.record.graph import Passed

_LAYERS = os.path.dirname(inspect.getfile(nn.Linear))
_METHODS = {
    "zero_": "zeros",
    "fill_": "constant",
    "normal_": "normal",
    "uniform_": "uniform",
}
_DRAWS = {"randn": "normal", "rand": "uniform"}
# How libraries such as timm draw from a truncated normal distribution.
_TRUNCATING = ["uniform_", "erfinv_", "mul_", "add_", "clamp_"]


class NotedInit(NamedTuple):
    """How a tensor got its first values. The scheme is empty if it is none."""

    scheme: str
    options: dict[str, Passed]
    is_partly_zeroed: bool = False  # afterwards, as a padding row is


LAYERS_OWN = NotedInit("default", {})  # as the layer of torch.nn initialised it
UNKNOWN = NotedInit("", {})


class InitRecorder(TorchFunctionMode):
    def __init__(self) -> None:
        super().__init__()
        # By address. Holding the tensor keeps its address from being used again.
        self._inits: dict[int, tuple[Tensor, NotedInit]] = {}
        self._last_writes: list[tuple[str, list[Passed]]] = []  # with their arguments
        self.lazy: set[int] = set()  # ids of parameters that get their values later

    def init_of(self, tensor: Tensor) -> NotedInit:
        if id(tensor) in self.lazy:
            return LAYERS_OWN
        return self._inits.get(address(tensor), (tensor, UNKNOWN))[1]

    def __torch_function__(
        self, func: Passed, types: object, args: Passed = (), kwargs: Passed = None
    ) -> Passed:
        kwargs, name = kwargs or {}, getattr(func, "__name__", "")
        result = func(*args, **kwargs)

        if name in _DRAWS:
            self.note(result, _DRAWS[name], {})
        elif name == "clone":  # as `copy.deepcopy` copies a layer
            self._inits[address(result)] = result, self.init_of(args[0])
        elif name == "__setitem__":
            self._note_part(args[0], torch.as_tensor(args[2]))
        elif is_write(name) and args and isinstance(args[0], Tensor):
            self._note_method(name, args[0], args[1:], kwargs)
        return result

    def _note_method(
        self, name: str, tensor: Tensor, args: Passed, kwargs: dict[str, Passed]
    ) -> None:
        self._last_writes = [*self._last_writes[-4:], (name, [*args, *kwargs.values()])]
        if [each for each, _ in self._last_writes] == _TRUNCATING:
            (scale,), (mean,), (a, b) = (given for _, given in self._last_writes[2:])
            std = round(scale / math.sqrt(2), 12)
            options = {"mean": mean, "std": std, "a": a, "b": b}
            self.note(tensor, "trunc_normal", options)
        elif scheme := _METHODS.get(name):
            names = [option.name for option in SCHEMES[scheme].options]
            self.note(tensor, scheme, dict(zip(names, args, strict=False)) | kwargs)
        else:
            self.note(tensor, "", {})

    def note(self, tensor: Tensor, scheme: str, options: dict[str, Passed]) -> None:
        if nn.parameter.is_lazy(tensor):
            return
        if tensor.nbytes == tensor.untyped_storage().nbytes():
            self._store(tensor, NotedInit(scheme, options))
        else:
            self._note_part(tensor, tensor)

    def _note_part(self, tensor: Tensor, written: Tensor) -> None:
        zeroed = self.init_of(tensor)._replace(is_partly_zeroed=True)
        self._store(tensor, UNKNOWN if written.any() else zeroed)

    def _store(self, tensor: Tensor, init: NotedInit) -> None:
        init = LAYERS_OWN if _is_layers_own_write() else init
        self._inits[address(tensor)] = tensor, init


_ACTIVE = ContextVar[InitRecorder | None]("init_recorder", default=None)


@contextmanager
def recording_inits() -> Iterator[InitRecorder]:
    recorder = InitRecorder()
    wrapped = {
        scheme.function: _noting(scheme.name, getattr(nn.init, scheme.function))
        for scheme in SCHEMES.values()
    }
    token = _ACTIVE.set(recorder)
    try:
        with patch.multiple(nn.init, **wrapped), recorder:  # type: ignore[call-overload]
            yield recorder
    finally:
        _ACTIVE.reset(token)


def _noting(scheme: str, function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """`from torch.nn.init import ...` keeps this wrapper, so it holds no recorder."""
    signature = inspect.signature(function)

    @wraps(function)
    def wrapper(*args: Passed, **kwargs: Passed) -> Tensor:
        result = function(*args, **kwargs)
        if recorder := _ACTIVE.get():
            options = signature.bind(*args, **kwargs).arguments
            recorder.note(options.pop("tensor"), scheme, options)
        return result

    return wrapper


def _is_layers_own_write() -> bool:
    """Whether a layer of torch.nn asked for this write, and not the model's code.

    Only the stack tells. The hooks on registering a parameter or a submodule run before
    a layer initialises itself, or after the model's code may have done so again.
    """
    files = (
        frame.f_code.co_filename for frame, _ in traceback.walk_stack(sys._getframe())
    )
    return any(
        file.startswith(_LAYERS) and os.path.basename(file) != "module.py"
        for file in takewhile(is_library, files)
    )
