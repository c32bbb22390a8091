"""Turning generated source into a class or a model, without writing a file."""

import copyreg
import hashlib
import json
import linecache
import sys
import threading
from collections.abc import Mapping
from functools import cache, wraps
from types import ModuleType
from typing import Any

from fcgen.errors import Refusal

_LOCK = threading.RLock()
_RECIPE = "_fcgen_recipe"  # an attribute of a model: its spec's `train`, as JSON


def load_source(source: str, name: str) -> Any:
    """The class or function called `name`. The same source gives the same object."""
    return getattr(_load_module(source), name)


def load_with_recipe(source: str, name: str, recipe: Mapping[str, Any]) -> Any:
    """As `load_source`, and `recipe_of` gives `recipe` for each model that it makes."""
    return _load_with_recipe(source, name, json.dumps(recipe))


@cache
def _load_with_recipe(source: str, name: str, recipe: str) -> Any:
    make = load_source(source, name)
    if isinstance(make, type):
        # In the source, so that each recipe has its own class, and a pickle carries it.
        return load_source(f"{source}\n\n{name}.{_RECIPE} = {recipe!r}\n", name)

    @wraps(make)
    def make_with_recipe(*args: object, **kwargs: object) -> object:
        model = make(*args, **kwargs)
        setattr(model, _RECIPE, recipe)
        return model

    return make_with_recipe


def recipe_of(model: object) -> dict[str, Any]:
    """The `train` section of the spec that the model was loaded from, if any."""
    recipe: dict[str, Any] = json.loads(getattr(model, _RECIPE, "{}"))
    return recipe


def construct(source: str, name: str, params: Mapping[str, Any]) -> Any:
    """A new model. Refuses where a custom module fails, or memory does."""
    try:
        return load_source(source, name)(**params)
    except ImportError as error:
        raise Refusal(
            f"{name} uses a module that cannot be imported: {error}",
            "install its package, or put its folder on PYTHONPATH",
        ) from None
    except Exception as error:  # noqa: BLE001  A custom module may raise anything.
        raise Refusal(
            f"cannot construct {name}: {reason(error)}",
            "check the args of its custom modules, and that it fits in memory",
        ) from None


def reason(error: Exception) -> str:
    """What a model raised, on one short line."""
    return f"{type(error).__name__}: {' '.join(str(error).split())[:300]}"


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

    def reduce_tuple(outputs: Any) -> tuple[Any, ...]:
        return _new_tuple, (source, type(outputs).__name__, *outputs)

    for value in vars(module).values():
        if isinstance(value, type) and value.__module__ == name:
            copyreg.pickle(value, reduce_tuple if issubclass(value, tuple) else reduce)
    return module


def _new_instance(source: str, name: str) -> Any:
    return object.__new__(load_source(source, name))


def _new_tuple(source: str, name: str, *items: object) -> Any:
    return load_source(source, name)(*items)
