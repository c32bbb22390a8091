"""What the formats for code hosts have in common."""

import os
from pathlib import Path

from fcgen.diagnostics import Diagnostic
from fcgen.text import printable


def full_message(found: Diagnostic) -> str:
    """The message, its notes and its help, each on a line."""
    lines = [found.message, *(f"note: {note}" for note in found.notes)]
    if found.help:
        lines.append(f"help: {found.help}")
    return "\n".join(map(printable, lines))


def in_repository(path: str) -> str:
    """GitHub looks for the file from the checkout's root, wherever the step ran."""
    absolute = Path(os.path.abspath(path))
    root = os.environ.get("GITHUB_WORKSPACE")
    if root and absolute.is_relative_to(root):
        return absolute.relative_to(root).as_posix()
    return Path(path).as_posix()
