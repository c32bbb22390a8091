"""A user's text as a docstring or a comment that it cannot break out of."""

import re
import textwrap

from fcgen.compiler.emit.python.lines import LINE_LENGTH
from fcgen.text import printable

_PRAGMA = r"(?i)(# *)(noqa|(?:flake8|fmt|isort|mypy|pyright|ruff|type|yapf)(?= *:))"


def docstring(text: str, indent: int) -> str:
    """An indented docstring that holds the text, or "" if there is none to hold."""
    first, _, rest = text.replace("\r\n", "\n").expandtabs(4).strip().partition("\n")
    if not first:
        return ""
    # Ruff strips each line's end, and the margin that the later lines share.
    rest = textwrap.dedent("\n".join(line.rstrip() for line in rest.split("\n")))
    lines = [first.rstrip(), *rest.split("\n")] if rest else [first]
    margin = " " * indent
    body = "\n".join(printable(line.replace("\\", "\\\\")) for line in lines)
    body = re.sub(r'"(?="")', r'\\"', body)
    if rest:
        body = re.sub(r"\n(?=.)", f"\n{margin}", body) + f"\n{margin}"
    body = re.sub(r'\A(?=")|(?<=")\Z', " ", body)  # A quote must not touch the three.
    return f'{margin}"""{body}"""'


def comment_lines(text: str, margin: str) -> list[str]:
    """The text as comments. A word that a tool would take as an order gets quotes."""
    words = printable(" ".join(text.split()))
    room = max(LINE_LENGTH - len(margin) - 2, 40)
    lines = textwrap.wrap(words, room, break_long_words=False, break_on_hyphens=False)
    return [margin + re.sub(_PRAGMA, r"\1`\2`", f"# {line}") for line in lines]


def comment_text(text: str) -> str:
    """The text on one line, with nothing that Python or a linter takes as an order."""
    escaped = printable(text.replace("\\", "\\\\"))
    # `coding: x` in a first line sets the file's encoding, and a # may start a pragma.
    return re.sub(r"#|(?<=coding)[:=]", lambda mark: f"\\x{ord(mark[0]):02x}", escaped)
