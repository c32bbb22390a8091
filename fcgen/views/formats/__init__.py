"""Ways to print diagnostics. Each module here is one, and has `write`."""

import os
from collections.abc import Callable, Sequence
from importlib import import_module
from typing import TextIO

from fcgen.compiler.diagnostics import Diagnostic

Writer = Callable[[Sequence[Diagnostic], TextIO], None]


def names() -> list[str]:
    files = sorted(os.listdir(__path__[0]))
    return [file[:-3] for file in files if file.endswith(".py") and file[0] != "_"]


def writer(name: str) -> Writer:
    write: Writer = import_module(f"{__name__}.{name}").write
    return write
