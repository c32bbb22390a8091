"""What commands say on stderr: progress, and each exception with its exit status."""

import shlex
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

from fcgen.compiler.diagnostics import Diagnostic, SpecError
from fcgen.errors import EXTRA_OF, Refusal, UsageError, how_to_install
from fcgen.text import printable

if TYPE_CHECKING:
    from fcgen.compiler.pipeline import Compilation
    from fcgen.compiler.resolve.network import Network


def explain(error: Exception) -> int:
    """Tell the user what went wrong and return the exit status. A bug is re-raised."""
    match error:
        case SpecError():
            show_diagnostics(error.diagnostics)
            return 1
        case Refusal():
            say_lines(f"error: {error}")
            return 2 if isinstance(error, UsageError) else 1
        case ModuleNotFoundError(name=str(name)) if extra := EXTRA_OF.get(name):
            message = f"this command needs the {extra} extra: {name} is not installed"
            return explain(UsageError(message, how_to_install(extra)))
        case BrokenPipeError():  # The reader has seen enough, as `head` does.
            return 1
        case OSError():
            place = f"{error.filename}: " if error.filename else ""
            return explain(UsageError(f"{place}{error.strerror or error}"))
    raise error


def show_diagnostics(diagnostics: Sequence[Diagnostic]) -> None:
    """Print to stderr, for commands whose result is something else."""
    if diagnostics:
        from fcgen.views.diagnostics import text  # A clean run does not pay for it.

        text.write(diagnostics, sys.stderr)


def network_of(compilation: "Compilation") -> "Network":
    """Show its warnings, or raise its errors."""
    network = compilation.require()
    show_diagnostics(compilation.diagnostics)
    return network


def say(progress: str) -> None:
    """Print one line to stderr."""
    print(printable(progress), file=sys.stderr)


def say_next(*arguments: object) -> None:
    say(f"Next: fcgen {shlex.join(map(str, arguments))}")


def say_lines(text: str) -> None:
    for line in text.split("\n"):
        say(line)
