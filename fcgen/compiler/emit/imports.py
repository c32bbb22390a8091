"""The imports that a file's code needs, sorted as ruff sorts them."""

import builtins
import re
from collections.abc import Iterable

from fcgen.compiler.emit.code import AMBIGUOUS, ClassCode, Line

_STRING = re.compile(r"""(?<!f)"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'""")
_STANDARD = {
    "builtins": "import builtins",
    "math": "import math",
    "OrderedDict": "from collections import OrderedDict",
    "Sequence": "from collections.abc import Sequence",
    "pairwise": "from itertools import pairwise",
    "Literal": "from typing import Literal",
}
_TORCH = {"torch": "import torch", "F": "import torch.nn.functional as F"}


def _arguments(code: ClassCode) -> tuple[list[str], list[str]]:
    in_forward = re.findall(r"(\w+): ", code.forward_signature.text)
    return [each.partition(":")[0] for each in code.parameters], in_forward


def unshadow(code: ClassCode) -> ClassCode:
    """A param may be called `max`; code beside it then calls `builtins.max`."""

    def qualified(lines: tuple[Line, ...], arguments: list[str]) -> tuple[Line, ...]:
        hidden = "|".join(each for each in arguments if hasattr(builtins, each))
        if not hidden:
            return lines
        pattern = re.compile(rf"{_STRING.pattern}|(?<![\w.])({hidden})(?=\()")
        return tuple(
            line._replace(
                text=pattern.sub(lambda m: "builtins." * bool(m[1]) + m[0], line.text)
            )
            for line in lines
        )

    in_constructor, in_forward = _arguments(code)
    return code._replace(
        constructor=qualified(code.constructor, in_constructor),
        forward=qualified(code.forward, in_forward),
    )


def ambiguity_codes(classes: Iterable[ClassCode]) -> list[str]:
    """The lints to lift where the spec has a name that linters take for a digit."""
    codes = set()
    for code in classes:
        if not all(map(AMBIGUOUS.isdisjoint, _arguments(code))):
            codes.add("E741")
        if code.name in AMBIGUOUS:
            codes.add("E742" if code.base else "E743")
    return sorted(codes)


def import_sections(classes: Iterable[ClassCode]) -> list[list[str]]:
    texts = [
        text
        for code in classes
        for lines in (code.constructor, [code.forward_signature], code.forward)
        for text in (*code.parameters, *(line.text for line in lines))
    ]
    used = set(re.findall(r"(?<![\w.])\w+", _STRING.sub("", "\n".join(texts))))
    standard = [line for name, line in _STANDARD.items() if name in used]
    torch = [line for name, line in _TORCH.items() if name in used]
    torch.append(f"from torch import {'Tensor, ' * ('Tensor' in used)}nn")
    return [section for section in (standard, torch) if section]


def custom_imports(imports: dict[tuple[str, str], str]) -> list[str]:
    return [
        f"from {module} import {name}" + f" as {alias}" * (alias != name)
        for (module, name), alias in sorted(imports.items())
    ]
