"""Making the user's model, while noting how each module was made and initialised."""

import importlib
import inspect
import os
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from types import FrameType
from typing import Any, NamedTuple
from unittest.mock import patch

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from fcgen.compiler.catalog.inits import SCHEMES
from fcgen.errors import UsageError
from fcgen.importer.record.failures import running
from fcgen.text import suggest

_LAYERS = os.path.dirname(inspect.getfile(nn.Linear))
_NOTE = "_fcgen_arguments"
_METHODS = {"zero_": "zeros", "fill_": "constant", "normal_": "normal"}
_METHODS |= {"uniform_": "uniform"}


class Start(NamedTuple):
    """How a parameter got its first values. The scheme is empty if it is none."""

    scheme: str
    options: dict[str, Any]
    before_zeroing: "Start | None" = None  # if the last write set a part of it to zero


class Made(NamedTuple):
    model: nn.Module
    name: str
    starts: dict[int, Start]  # by the tensor's id; absent where PyTorch's own applies


@dataclass
class _Arguments:
    """Lives on the module, so that the copies which `deepcopy` makes have it too."""

    values: dict[str, Any]

    def __deepcopy__(self, memo: object) -> "_Arguments":
        return self


def arguments_of(module: nn.Module) -> dict[str, Any] | None:
    """The keywords that would construct the module again, if they are known."""
    note: _Arguments | None = vars(module).get(_NOTE)
    return note.values if note else None


def construct(target: str, arguments: Mapping[str, Any]) -> Made:
    initialise = nn.Module.__init__

    def noting(module: nn.Module, /, *args: Any, **kwargs: Any) -> None:
        initialise(module, *args, **kwargs)
        _note_arguments(module, sys._getframe(1))

    torch.manual_seed(0)
    with patch.object(nn.Module, "__init__", noting), _Writes() as writes:
        maker = _find(target)
        if isinstance(maker, nn.Module) and not arguments:
            model = maker
        else:
            _check_call(target, maker, arguments)
            with running(f"constructing {target}"):
                model = maker(**arguments)
    if not isinstance(model, nn.Module):
        message = f"{target} gives {type(model).__name__}, not an nn.Module"
        raise UsageError(
            message, "name a module's class, or a function that returns one"
        )
    is_own = not type(model).__module__.startswith("torch.")
    name = type(model).__name__ if is_own else target.replace(":", ".").split(".")[-1]
    starts = {
        id(tensor): writes.starts[tensor.data_ptr()][1]
        for tensor in (*model.parameters(), *model.buffers())
        if not nn.parameter.is_lazy(tensor) and tensor.data_ptr() in writes.starts
    }
    return Made(model.cpu(), name, starts)


def _find(target: str) -> Any:
    where, _, attribute = target.rpartition(":")
    if not (where and attribute):
        raise UsageError(
            f"{target!r} does not name a module and a class in it",
            "write package.module:Class, or path/to/file.py:Class",
        )
    folders = [os.getcwd()]
    if where.endswith(".py"):
        path = Path(where).resolve(strict=True)
        parts = [path.stem]
        while (path := path.parent).name and (path / "__init__.py").exists():
            parts.insert(0, path.name)
        where, folders = ".".join(parts), [str(path), *folders]
    sys.path[:0] = folders
    importlib.invalidate_caches()
    # A script that parses its arguments as it is imported must not see ours.
    with running(f"importing {where}"), patch.object(sys, "argv", [where]):
        try:
            found: Any = importlib.import_module(where)
        except ModuleNotFoundError as error:
            if not f"{where}.".startswith(f"{error.name}."):
                raise
            help = "run from the folder that holds it, or give path/to/file.py:Class"
            raise UsageError(f"there is no module {where}", help) from None
    for part in attribute.split("."):
        if not hasattr(found, part):
            names = [name for name in dir(found) if callable(getattr(found, name, 0))]
            help = suggest(part, [n for n in names if n[0] != "_"], "names")
            raise UsageError(f"{where} has no {attribute}", help)
        found = getattr(found, part)
    return found


def _check_call(target: str, maker: Any, arguments: Mapping[str, Any]) -> None:
    if isinstance(maker, nn.Module) or not callable(maker):
        help = "name a module's class, or a function that returns one"
        raise UsageError(f"{target} is not a class or a function", help)
    try:
        inspect.signature(maker).bind(**arguments)
    except TypeError as error:
        raise UsageError(
            f"cannot call {target}: {error}",
            "give arguments with --set NAME=VALUE; if one is an object, write a "
            "function that returns the model, and import that",
        ) from None
    except ValueError:  # It has no signature to check.
        pass


def _note_arguments(module: nn.Module, frame: FrameType | None) -> None:
    outermost = None
    while frame and frame.f_code.co_name == "__init__":
        given = inspect.getargvalues(frame)
        if not given.args or given.locals.get(given.args[0]) is not module:
            break
        outermost, frame = given, frame.f_back
    values = {}
    if outermost:
        held = outermost.locals
        if outermost.varargs and held.get(outermost.varargs):
            return
        values = {name: held[name] for name in outermost.args[1:] if name in held}
        values |= held.get(outermost.keywords or "", {})
    vars(module)[_NOTE] = _Arguments(values)


def _is_initialiser(frame: FrameType) -> bool:
    """Whether it runs a function of torch.nn.init, or a library's copy of one."""
    module, name = frame.f_globals.get("__name__"), frame.f_code.co_name
    is_copy = name.endswith("_") and name.strip("_") in SCHEMES
    return is_copy or module in ("torch.nn.init", "torch.overrides")


class _Writes(TorchFunctionMode):
    """Notes the last write to each tensor's memory."""

    def __init__(self) -> None:
        super().__init__()
        # Holding the tensor keeps its address from being used again.
        self.starts: dict[int, tuple[Tensor, Start]] = {}

    def __torch_function__(
        self, func: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs, name = kwargs or {}, getattr(func, "__name__", "")
        result = func(*args, **kwargs)
        writes = name.endswith("_") and not name.endswith(("__", "grad_"))
        if writes or name == "__setitem__":
            self._note(name, args, kwargs, sys._getframe(1))
        elif name in ("randn", "rand"):
            start = Start("normal" if name == "randn" else "uniform", {})
            self.starts[result.data_ptr()] = result, start
        return result

    def _note(self, name: str, args: Any, kwargs: Any, frame: FrameType | None) -> None:
        scheme, tensor, given = _METHODS.get(name, ""), next(iter(args), None), None
        while frame and _is_initialiser(frame):
            if "tensor" in frame.f_locals:
                scheme, given = frame.f_code.co_name.strip("_"), dict(frame.f_locals)
                tensor = given["tensor"]
            frame = frame.f_back
        if not isinstance(tensor, Tensor) or nn.parameter.is_lazy(tensor):
            return
        if frame and frame.f_code.co_filename.startswith(_LAYERS):
            self.starts.pop(tensor.data_ptr(), None)
            return
        start = Start("", {})
        is_part = tensor.nbytes != tensor.untyped_storage().nbytes()
        if scheme in SCHEMES and not is_part:
            names = [option.name for option in SCHEMES[scheme].options]
            given = given or dict(zip(names, args[1:], strict=False)) | kwargs
            start = Start(scheme, {key: given[key] for key in names if key in given})
        address = tensor.untyped_storage().data_ptr()
        written = args[2] if name == "__setitem__" else tensor if is_part else 1
        if address in self.starts and not torch.as_tensor(written).any():
            start = start._replace(before_zeroing=self.starts[address][1])
        self.starts[address] = tensor, start
