"""What commands say on stderr: progress, and each exception with its exit status."""

import sys
from collections.abc import Sequence

from fcgen.compiler.diagnostics import Diagnostic, SpecError
from fcgen.errors import Refusal, UsageError
from fcgen.text import printable

TRAIN_EXTRA = (
    "torch",
    "numpy",
    "safetensors",
    "pyarrow",
    "python_calamine",
    "filelock",
)
_EXTRA_OF = {
    **dict.fromkeys(TRAIN_EXTRA, "train"),
    **dict.fromkeys(("onnx", "onnxruntime", "onnxscript"), "export"),
    **dict.fromkeys(("pygls", "lsprotocol"), "lsp"),
}


def explain(error: Exception) -> int:
    """Tell the user what went wrong and return the exit status. A bug is re-raised."""
    match error:
        case SpecError():
            show_diagnostics(error.diagnostics)
            return 1
        case Refusal():
            _complain(error.message, error.help)
            return 2 if isinstance(error, UsageError) else 1
        case ModuleNotFoundError(name=str(name)) if extra := _EXTRA_OF.get(name):
            _complain(
                f"this command needs the {extra} extra: {name} is not installed",
                f'in a clone of fcgen, run pip install ".[{extra}]"',
            )
            return 2
        case BrokenPipeError():  # The reader has seen enough, as `head` does.
            return 1
        case OSError():
            place = f"{error.filename}: " if error.filename else ""
            _complain(f"{place}{error.strerror or error}")
            return 2
    raise error


def show_diagnostics(diagnostics: Sequence[Diagnostic]) -> None:
    """Print to stderr, for commands whose result is something else."""
    if diagnostics:
        from fcgen.views.diagnostics import text  # A clean run does not pay for it.

        text.write(diagnostics, sys.stderr)


def say(progress: str) -> None:
    """Print one line to stderr."""
    print(printable(progress), file=sys.stderr)


def _complain(message: str, help: str = "") -> None:
    lines = f"error: {message}" + (f"\n  help: {help}" if help else "")
    for line in lines.split("\n"):
        say(line)
