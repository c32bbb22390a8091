"""A file's lines, numbered as spans number them."""

import re
from collections.abc import Iterable
from pathlib import Path

from fcgen.compiler.diagnostics import Span
from fcgen.compiler.read.files import read_limited

_LINE_BREAK = "\r\n|[\n\r\x85\u2028\u2029]"  # as YAML counts lines


def source_lines(path: str | Path) -> list[str]:
    """No lines if the file cannot be read."""
    try:
        return Source(read_limited(path)).lines()
    except OSError:
        return []


# Where to start and end in a text, and what to write there.
Edit = tuple[int, int, str]


class Source:
    """A file's text, to look things up in by their spans, and to change in place."""

    def __init__(self, data: bytes) -> None:
        self.data = data
        # A byte order mark stays in the text, so that it is written back as it was.
        marks = {b"\xff\xfe": "utf-16-le", b"\xfe\xff": "utf-16-be"}
        self._encoding = marks.get(data[:2], "utf-8")
        self.text = data.decode(self._encoding, "replace")
        breaks = list(re.finditer(_LINE_BREAK, self.text))
        first = 1 if self.text.startswith("\ufeff") else 0
        self.starts = [first, *(each.end() for each in breaks)]
        self.ends = [*(each.start() for each in breaks), len(self.text)]

    def lines(self) -> list[str]:
        return re.split(_LINE_BREAK, self.text[self.starts[0] :])

    def offset(self, line: int, column: int) -> int:
        if line > len(self.starts):
            return len(self.text)
        return min(self.starts[line - 1] + column - 1, self.ends[line - 1])

    def extent(self, span: Span) -> tuple[int, int]:
        start = self.offset(span.line, span.column)
        return start, self.offset(span.end_line, span.end_column)

    def edited(self, edits: Iterable[Edit]) -> bytes:
        """The edits must not overlap."""
        pieces, done = [], 0
        for start, end, new in sorted(edits):
            pieces += [self.text[done:start], new]
            done = end
        return "".join([*pieces, self.text[done:]]).encode(self._encoding)
