"""What the formats for code hosts have in common."""

import os
from pathlib import Path

from fcgen.compiler.diagnostics import Diagnostic
from fcgen.text import printable


def full_message(found: Diagnostic) -> str:
    """The message, its notes and its help, each on a line."""
    lines = [found.message, *(f"note: {note}" for note in found.notes)]
    if found.help:
        lines.append(f"help: {found.help}")
    return "\n".join(map(printable, lines))


def in_repository(path: str) -> str:
    """GitHub looks for the file from the checkout's root, and follows no symlink."""
    file = Path(os.path.realpath(path))
    root = os.path.realpath(os.environ.get("GITHUB_WORKSPACE") or ".")
    shown = file.relative_to(root) if file.is_relative_to(root) else Path(path)
    return shown.as_posix()
