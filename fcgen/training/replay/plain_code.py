"""Whether a model's Python code does the same in every step, and leaves no trace.

The code is read, not run. In doubt the answer is no, which costs only speed. Code that
looks at a tensor's values is mostly found later, by the recording.
"""

import builtins
import dis
import re
from collections.abc import Iterator
from types import CodeType, FunctionType, ModuleType, NoneType

import torch
from torch import Tensor, nn

from fcgen.runtime import torch_internals

_CONSTANTS = (NoneType, int, float, str, slice, range, torch.dtype, torch.device)
_BUILTINS = (
    *(abs, all, any, bool, divmod, enumerate, float, int, isinstance, len, list, max),
    *(min, range, reversed, round, sum, super, tuple, zip, ValueError),
)
_EFFECTS = {"STORE_ATTR", "STORE_GLOBAL", "DELETE_ATTR", "DELETE_GLOBAL", "IMPORT_NAME"}
# Ways to read values or their layout, or to change things, that no operator shows.
_UNSEEN = {
    *("tolist", "numpy", "tensor_split", "data", "grad", "untyped_storage", "storage"),
    *("as_strided", "stride", "is_contiguous", "data_ptr", "apply_", "map_", "map2_"),
    *("train", "eval", "apply", "requires_grad_", "retain_grad", "backward", "save"),
    *("manual_seed", "seed", "initial_seed", "random", "Generator", "autograd"),
    *("utils", "load"),
}
# Any other special method, such as `__iter__`, may run in a step without being named.
_SPECIAL_OUTSIDE_STEPS = {
    *("__init__", "__repr__", "__deepcopy__", "__getstate__", "__setstate__"),
    "__annotate_func__",  # Python 3.14 gives it to a class with annotations.
}
_SWITCHES = ("train", "eval")
_LIBRARIES = re.compile(r"math|torch(\.(nn|_C|functional|linalg|special)\b.*)?")
_HELPER = re.compile(r"_[a-z]\w*")
_UNSEEN_PREFIXES = ("__", "register_", "set_", "add_module", "load_")


def is_plain(model: nn.Module, loss: object = None) -> bool:
    """`loss` is the caller's function or module, if there is one."""
    if not torch_internals.available("training") or torch_internals.has_global_hooks():
        return False
    reader = _Reader()
    return reader.accepts(model) and reader.accepts(loss) and reader.accepts_members()


class _Reader:
    def __init__(self) -> None:
        self.seen: set[object] = set()
        self.modules: list[nn.Module] = []
        self.attributes = {"forward"}  # that the code reads, from whatever object

    def accepts(self, value: object) -> bool:
        if type(value) is tuple or isinstance(value, torch.Size):
            return all(map(self.accepts, value))
        if isinstance(value, Tensor):
            is_ordinary = type(value) in (Tensor, nn.Parameter)
            return is_ordinary and not torch_internals.has_gradient_hooks(value)
        if isinstance(value, nn.Module):
            return self._is_known(value) or self._accepts_module(value)
        if isinstance(value, ModuleType):
            return _is_library(value.__name__)
        if isinstance(value, _CONSTANTS) or any(value is each for each in _BUILTINS):
            return True
        if callable(value) and _is_library(_defining_module(value)):
            return not _is_unseen(getattr(value, "__name__", ""))
        if isinstance(value, FunctionType):
            return self._is_known(value) or self._accepts_function(value)
        return False

    def _is_known(self, value: object) -> bool:
        known = value in self.seen
        self.seen.add(value)
        return known

    def _accepts_module(self, module: nn.Module) -> bool:
        self.modules.append(module)
        # PyTorch's `forward` calls helper methods, which a subclass may replace.
        for base in type(module).__mro__:
            if base is not nn.Module and _is_library(base.__module__):
                self.attributes.update(filter(_HELPER.fullmatch, vars(base)))
        held = [*module.children(), *module.parameters(False), *module.buffers(False)]
        # PyTorch's own layers call functions that they were given, such as activations.
        held += [
            x for n, x in vars(module).items() if callable(x) and n not in _SWITCHES
        ]
        return (
            not torch_internals.has_hooks(module)
            and not isinstance(module, torch.jit.ScriptModule)
            and "forward" not in vars(module)
            and not any(map(_has_special_methods, _own_classes(module)))
            and _only_switches_mode(module)
            and all(map(self.accepts, held))
        )

    def _accepts_function(self, function: FunctionType) -> bool:
        if set(function.__code__.co_freevars) - {"__class__"}:  # That is for super().
            return False
        used = [
            *(function.__defaults__ or ()),
            *(function.__kwdefaults__ or {}).values(),
            *vars(function).values(),
        ]
        for instruction in _instructions(function.__code__):
            kind, name = instruction.opname, instruction.argval
            if kind in _EFFECTS:
                return False
            if kind == "LOAD_GLOBAL":
                used.append(function.__globals__.get(name, vars(builtins).get(name)))
            elif kind in ("LOAD_ATTR", "LOAD_METHOD", "LOAD_SUPER_ATTR"):
                self.attributes.add(name)
        return all(map(self.accepts, used))

    def accepts_members(self) -> bool:
        """Whatever the attributes may stand for. A method may name further ones."""
        done: set[str] = set()
        while names := self.attributes - done:
            done |= names
            for module in list(self.modules):
                spaces = [vars(module), *map(vars, _own_classes(module))]
                found = (space[n] for space in spaces for n in names & space.keys())
                if not all(self.accepts(_unwrapped(member)) for member in found):
                    return False
        return not any(map(_is_unseen, done))


def _own_classes(module: nn.Module) -> list[type]:
    classes = type(module).__mro__
    return [c for c in classes if c is not object and not _is_library(c.__module__)]


def _has_special_methods(own: type) -> bool:
    methods = {name for name, member in vars(own).items() if callable(member)}
    return any(name.startswith("__") for name in methods - _SPECIAL_OUTSIDE_STEPS)


def _only_switches_mode(module: nn.Module) -> bool:
    """Validation calls `train` and `eval`, which could set what `forward` reads."""
    spaces = [vars(module), *map(vars, _own_classes(module))]
    for method in (space[n] for space in spaces for n in _SWITCHES if n in space):
        function = method if isinstance(method, FunctionType) else type(method).__call__
        if not isinstance(function, FunctionType):
            return False
        if any(each.opname in _EFFECTS for each in _instructions(function.__code__)):
            return False
    return True


def _defining_module(function: object) -> str | None:
    """`functools.wraps` copies `__module__`, and leaves the globals."""
    if isinstance(function, FunctionType):
        return function.__globals__.get("__name__")
    return getattr(function, "__module__", None)


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)


def _unwrapped(member: object) -> object:
    if isinstance(member, property):
        return member.fget
    return member.__func__ if isinstance(member, staticmethod | classmethod) else member


def _is_library(module: str | None) -> bool:
    return _LIBRARIES.fullmatch(module or "") is not None


def _is_unseen(name: str) -> bool:
    return name in _UNSEEN or name.startswith(_UNSEEN_PREFIXES)
