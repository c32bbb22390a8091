"""Making the user's model, while noting how each module was made and initialised."""

import importlib
import inspect
import os
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from types import FrameType
from typing import Any, NamedTuple
from unittest.mock import patch

import torch
from torch import nn

from fcgen.errors import UsageError
from fcgen.importer.record.constants import ConstantRecorder
from fcgen.importer.record.failures import running
from fcgen.importer.record.initialisers import InitRecorder, recording_inits
from fcgen.text import suggest

_NOTE = "_fcgen_arguments"
_TARGET_HELP = "name a module's class, or a function that returns one"


class Constructed(NamedTuple):
    model: nn.Module
    name: str
    inits: InitRecorder
    constants: ConstantRecorder


class _ConstructorArguments(dict[str, Any]):
    """Kept on the module, so that the copies which `deepcopy` makes have them too."""

    def __deepcopy__(self, memo: object) -> "_ConstructorArguments":
        return self


def arguments_of(module: nn.Module) -> dict[str, Any] | None:
    """The keywords that would construct the module again, if they are known."""
    return vars(module).get(_NOTE)


def construct(target: str, arguments: Mapping[str, Any]) -> Constructed:
    initialise = nn.Module.__init__

    # PyTorch's hooks see submodules as they are attached, but not their arguments.
    def noting(module: nn.Module, /, *args: Any, **kwargs: Any) -> None:
        initialise(module, *args, **kwargs)
        _note_arguments(module, sys._getframe(1))

    torch.manual_seed(0)
    with (
        patch.object(nn.Module, "__init__", noting),
        recording_inits() as inits,
        ConstantRecorder() as constants,
    ):
        maker = _find(target)
        if isinstance(maker, nn.Module) and not arguments:
            model: object = maker
        else:
            _check_call(target, maker, arguments)
            with running(f"constructing {target}"):
                model = _call(maker, arguments)
    if not isinstance(model, nn.Module):
        message = f"{target} gives {type(model).__name__}, not an nn.Module"
        raise UsageError(message, _TARGET_HELP)
    is_own = not type(model).__module__.startswith("torch.")
    name = type(model).__name__ if is_own else target.replace(":", ".").split(".")[-1]
    inits.lazy.update(map(id, filter(nn.parameter.is_lazy, model.parameters())))
    return Constructed(model.cpu(), name, inits, constants)


def _call(maker: Callable[..., object], arguments: Mapping[str, Any]) -> object:
    """`--set` reads `[1, 2]` as a tuple, and code such as `[0] + sizes` needs a list."""
    lists = {name: list(x) for name, x in arguments.items() if type(x) is tuple}
    try:
        return maker(**arguments)
    except (AssertionError, AttributeError, TypeError):
        if not lists:
            raise
    return maker(**{**arguments, **lists})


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
    sys.path[:0] = [] if sys.path[: len(folders)] == folders else folders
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
        raise UsageError(f"{target} is not a class or a function", _TARGET_HELP)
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
    """Read them from the outermost of the `__init__` methods that are running."""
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
    vars(module)[_NOTE] = _ConstructorArguments(values)
