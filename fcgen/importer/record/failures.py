"""Telling the user what went wrong in their own code, and where."""

import inspect
import linecache
import os
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from types import FrameType

import torch
from torch import nn

from fcgen.errors import Refusal
from fcgen.importer.record.graph import CallSite, Unsupported

_LIBRARIES = os.path.dirname(torch.__file__) + os.sep, str(Path(__file__).parents[1])


def is_library(file: str) -> bool:
    """Whether the file is PyTorch's, einops' or the importer's, and so not the model's."""
    return file.startswith(_LIBRARIES) or f"{os.sep}einops{os.sep}" in file


def calling_frame() -> FrameType | None:
    """The innermost frame that runs the model's own code."""
    frames = (frame for frame, _ in traceback.walk_stack(sys._getframe()))
    return next((f for f in frames if not is_library(f.f_code.co_filename)), None)


def forward_site(module: nn.Module) -> CallSite | None:
    """Where its `forward` starts, unless that is PyTorch's."""
    code = getattr(inspect.unwrap(type(module).forward), "__code__", None)
    if code is None or is_library(code.co_filename):
        return None
    return CallSite(code.co_filename, code.co_firstlineno)


def located(message: str, call_site: CallSite | None) -> str:
    """The message with its file and line before it, and the source line after."""
    if call_site is None:
        return message
    source = linecache.getline(call_site.file, call_site.line).strip()
    file = call_site.file.removeprefix(os.getcwd() + os.sep)
    message = f"{file}:{call_site.line}: {message}"
    return f"{message}\n    {source[:200]}" if source else message


@contextmanager
def running(doing: str, help: str = "") -> Iterator[None]:
    """Run the user's code: what it prints is no result, and what it raises no bug."""
    try:
        with redirect_stdout(sys.stderr):
            yield
    except (Refusal, Unsupported):
        raise
    except (Exception, SystemExit) as error:
        call_site = None
        for frame, line in traceback.walk_tb(error.__traceback__):
            file = frame.f_code.co_filename
            is_python = frame.f_globals.get("__name__") in ("contextlib", "importlib")
            if not (is_python or is_library(file) or file.startswith("<")):
                call_site = CallSite(file, line)
        message = f"{doing} raised {type(error).__name__}: {str(error)[:500]}"
        raise Refusal(located(message, call_site), help) from error
