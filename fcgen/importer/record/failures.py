"""Telling the user what went wrong in their own code, and where."""

import linecache
import os
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path

import torch

from fcgen.errors import Refusal
from fcgen.importer.record.graph import Place, Unsupported

LIBRARIES = (os.path.dirname(torch.__file__) + os.sep, str(Path(__file__).parents[1]))


def located(message: str, place: Place | None) -> str:
    """The message with its file and line before it, and the source line after."""
    if place is None:
        return message
    source = linecache.getline(place.file, place.line).strip()
    file = place.file.removeprefix(os.getcwd() + os.sep)
    return f"{file}:{place.line}: {message}" + f"\n    {source[:200]}" * bool(source)


@contextmanager
def running(doing: str, help: str = "") -> Iterator[None]:
    """Run the user's code: what it prints is no result, and what it raises no bug."""
    try:
        with redirect_stdout(sys.stderr):
            yield
    except (Refusal, Unsupported):
        raise
    except (Exception, SystemExit) as error:
        place = None
        for frame, line in traceback.walk_tb(error.__traceback__):
            file = frame.f_code.co_filename
            is_python = frame.f_globals.get("__name__") in ("contextlib", "importlib")
            if not (is_python or file.startswith((*LIBRARIES, "<"))):
                place = Place(file, line, 0)
        message = f"{doing} raised {type(error).__name__}: {str(error)[:500]}"
        raise Refusal(located(message, place), help) from error
