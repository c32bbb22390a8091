"""Where a command speaks: results on stdout, and warnings on stderr."""

import io
import warnings
from collections.abc import Sequence
from typing import TextIO

from fcgen.compiler.diagnostics import Diagnostic
from fcgen.text import printable
from fcgen.views.diagnostics import text


class Console:
    def __init__(self, out: TextIO, err: TextIO) -> None:
        self.out, self.err = out, err

    def say(self, *lines: str) -> None:
        for line in lines:
            print(printable(line), file=self.out, flush=True)

    def note(self, *lines: str) -> None:
        """Say what was assumed."""
        self.say(*lines)

    def warn(self, message: str) -> None:
        print(printable(f"warning: {message}"), file=self.err, flush=True)

    def show(self, diagnostics: Sequence[Diagnostic]) -> None:
        if diagnostics:
            text.write(diagnostics, self.err)


class SilentConsole(Console):
    def __init__(self) -> None:
        super().__init__(io.StringIO(), io.StringIO())


class PythonConsole(SilentConsole):
    """A library prints nothing, and its warnings are Python's."""

    def note(self, *lines: str) -> None:
        for line in lines:
            self.warn(line)

    def warn(self, message: str) -> None:
        warnings.warn(printable(message), stacklevel=2)

    def show(self, diagnostics: Sequence[Diagnostic]) -> None:
        for diagnostic in diagnostics:
            self.warn(f"{diagnostic.path}:{diagnostic.line}: {diagnostic.message}")
