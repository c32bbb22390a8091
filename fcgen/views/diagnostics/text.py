"""For people: the message, the source line with carets under the place, and the fix."""

import os
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import TextIO

from fcgen.compiler.diagnostics import Diagnostic
from fcgen.compiler.read.lines import source_lines
from fcgen.text import printable, width

CONTEXT = 60  # Characters shown on each side of the place: JSON may be one long line.
COLOURS = {"error": "1;31", "warning": "1;33", "margin": "34", "strong": "1"}

Paint = Callable[[str, str], str]


def write(diagnostics: Sequence[Diagnostic], stream: TextIO) -> None:
    paint = _coloured if _shows_colour(stream) else _plain
    lines_of = lru_cache(maxsize=1)(_source)
    for diagnostic in diagnostics:
        lines = _describe(diagnostic, lines_of(diagnostic.path), paint)
        stream.write("\n".join(lines) + "\n\n")


def _shows_colour(stream: TextIO) -> bool:
    refused = os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb"
    return stream.isatty() and not refused


def _coloured(role: str, text: str) -> str:
    return f"\x1b[{COLOURS[role]}m{text}\x1b[0m"


def _plain(role: str, text: str) -> str:
    return text


def _source(path: str) -> list[str]:
    return source_lines(path) if os.path.isfile(path) else []  # A pipe is read once.


def _describe(found: Diagnostic, source: list[str], paint: Paint) -> Iterator[str]:
    place = f"{printable(found.path)}:{found.line}:{found.column}"
    label = paint(found.severity, f"{found.severity}[{found.code}]")
    yield f"{place}: {label}: {paint('strong', printable(found.message))}"

    margin = " " * len(str(found.line))
    if found.line <= len(source) and source[found.line - 1].strip():
        before, marked, after = _cut(found, source[found.line - 1])
        carets = paint(found.severity, "^" * max(width(marked), 1))
        bar = paint("margin", f"{margin} |")
        yield bar
        shown = printable(before + marked + after)  # A command may span the parts.
        yield f"{paint('margin', f'{found.line} |')} {shown}"
        yield f"{bar} {' ' * width(before)}{carets}"

    remarks = [("note", note) for note in found.notes] + [("help", found.help)]
    for kind, remark in remarks:
        if remark:
            label = paint("strong", kind)
            yield f"{margin} {paint('margin', '=')} {label}: {printable(remark)}"


def _cut(found: Diagnostic, line: str) -> list[str]:
    """The line's text before, within and after the place."""
    line = line.rstrip()
    start = found.column - 1
    end = (
        max(found.end_column - 1, start) if found.end_line == found.line else len(line)
    )
    end = min(end, start + 2 * CONTEXT)
    before = line[max(start - CONTEXT, 0) : start]
    after = line[end : end + CONTEXT]
    parts = (
        ("..." if start > CONTEXT else "") + before,
        line[start:end],
        after + ("..." if len(line) > end + CONTEXT else ""),
    )
    return [printable(part.replace("\t", "    ")) for part in parts]
