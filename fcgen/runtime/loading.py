"""Turning generated source into a class, without writing a file."""

import copyreg
import hashlib
import linecache
import sys
import threading
from types import ModuleType
from typing import Any

_LOCK = threading.RLock()


def load_source(source: str, name: str) -> Any:
    """The class or function called `name`. The same source gives the same object."""
    return getattr(_load_module(source), name)


def _load_module(source: str) -> ModuleType:
    digest = hashlib.sha256(source.encode()).hexdigest()[:16]
    name = f"fcgen_generated_{digest}"
    with _LOCK:
        if name not in sys.modules:
            sys.modules[name] = _execute(source, name)
        return sys.modules[name]


def _execute(source: str, name: str) -> ModuleType:
    module = ModuleType(name)
    module.__file__ = filename = f"{name}.py"
    # With no modification time, linecache keeps the entry and never looks for the file.
    lines = [f"{line}\n" for line in source.removesuffix("\n").split("\n")]
    linecache.cache[filename] = (len(source), None, lines, filename)
    code = compile(source, filename, "exec", dont_inherit=True)
    exec(code, vars(module))  # noqa: S102

    # Another process cannot import this module, so a pickle carries its source.
    def reduce(instance: Any) -> tuple[Any, ...]:
        return _new_instance, (source, type(instance).__name__), instance.__getstate__()

    for value in vars(module).values():
        if isinstance(value, type) and value.__module__ == name:
            copyreg.pickle(value, reduce)
    return module


def _new_instance(source: str, name: str) -> Any:
    return object.__new__(load_source(source, name))
