"""The names that a file's code takes from outside, and the imports that give them."""

import builtins
from collections.abc import Container, Iterable

from fcgen.compiler.emit.python.code import ClassCode, Code, FunctionCode, Snippet
from fcgen.compiler.emit.python.names import AMBIGUOUS
from fcgen.compiler.emit.python.statements import all_values, rewritten
from fcgen.compiler.symbolic import Expr, Value
from fcgen.compiler.symbolic.nodes import (
    FunctionCall,
    Name,
    rewrite,
    rewrite_inside,
    walk,
)

# In the order in which ruff sorts them. No spec may use these names itself.
_STANDARD = {
    "builtins": "import builtins",
    "math": "import math",
    "typing.cast": "import typing",  # Only the call counts: a variable may be `typing`.
    "OrderedDict": "from collections import OrderedDict",
    "Sequence": "from collections.abc import Sequence",
    "pairwise": "from itertools import pairwise",
}
_FROM_TYPING = {"Literal": "Literal", "typing.NamedTuple": "NamedTuple"}
_TORCH = {"torch": "import torch", "F": "import torch.nn.functional as F"}


def _functions(code: Code) -> tuple[FunctionCode, ...]:
    if isinstance(code, ClassCode):
        return code.methods
    return (code,) if isinstance(code, FunctionCode) else ()


def unshadowed(function: FunctionCode) -> FunctionCode:
    """A parameter may be called `max`; code beside it then calls `builtins.max`."""
    hidden = {each.name for each in function.parameters} & vars(builtins).keys()

    def qualified(part: Expr) -> Value:
        if isinstance(part, FunctionCall) and part.function in hidden:
            arguments = rewrite(part.arguments, qualified)
            return FunctionCall(f"builtins.{part.function}", arguments)
        return rewrite_inside(part, qualified)

    if not hidden:
        return function
    return function._replace(body=rewritten(function.body, qualified))


def ambiguity_codes(file: Iterable[Code]) -> list[str]:
    """The lints to lift where the spec has a name that linters take for a digit."""
    codes = set()
    for code in file:
        parameters = (each for f in _functions(code) for each in f.parameters)
        if any(each.name in AMBIGUOUS for each in parameters):
            codes.add("E741")
        if code.name in AMBIGUOUS:
            codes.add("E743" if isinstance(code, FunctionCode) else "E742")
    return sorted(codes)


def calls_untyped(names: Container[str]) -> bool:
    """Whether a strict type checker would refuse a call, as PyTorch has no hints for it."""
    return "torch._assert" in names or "hasattr" in names  # as in `__setstate__`


def import_sections(names: Iterable[str]) -> list[list[str]]:
    used = {part for name in names for part in (name, name.partition(".")[0])}
    standard = [line for name, line in _STANDARD.items() if name in used]
    if typed := [own for name, own in _FROM_TYPING.items() if name in used]:
        standard.append(f"from typing import {', '.join(typed)}")
    torch = [line for name, line in _TORCH.items() if name in used]
    torch.append(f"from torch import {'Tensor, nn' if 'Tensor' in used else 'nn'}")
    return [section for section in (standard, torch) if section]


def dotted_names(file: Iterable[Code]) -> set[str]:
    """Every name that the file reads or calls, such as `x` and `torch.cat`."""
    names: set[str] = set()
    values: list[Value] = []
    for code in file:
        if isinstance(code, Snippet):
            names.update(code.imports)
            values.append(all_values(code.body))
        for function in _functions(code):
            values.append(tuple(map(tuple, function.parameters)))
            values += [function.returns, all_values(function.body)]
    for node in walk(tuple(values), as_written=True):
        if isinstance(node, Name):
            names.add(node.id)
        elif isinstance(node, FunctionCall) and isinstance(node.function, str):
            names.add(node.function)
    return names
