"""Between places in a text and LSP's positions."""

import re
from bisect import bisect_right

from lsprotocol import types as lsp
from pygls.workspace import PositionCodec

from fcgen.compiler.diagnostics import Span
from fcgen.compiler.read.lines import Source


class Positions:
    """LSP has fewer kinds of line break than YAML, and counts UTF-16 units by default."""

    def __init__(self, source: Source, codec: PositionCodec, is_open: bool) -> None:
        self.source, self.codec = source, codec
        breaks = re.finditer(r"\r\n|[\r\n]", source.text)
        # An editor drops the byte order mark of a file that it opens.
        self.starts = [0 if is_open else source.starts[0], *(b.end() for b in breaks)]

    def position(self, offset: int) -> lsp.Position:
        line = max(bisect_right(self.starts, offset) - 1, 0)
        before = self.source.text[self.starts[line] : offset]
        return lsp.Position(line, self.codec.client_num_units(before))

    def range(self, start: int, end: int) -> lsp.Range:
        return lsp.Range(self.position(start), self.position(end))

    def range_of(self, span: Span) -> lsp.Range:
        return self.range(*self.source.extent(span))

    def offset(self, position: lsp.Position) -> int:
        """A position past the end of its line means that end."""
        text = self.source.text
        if position.line >= len(self.starts):
            return len(text)
        offset, units = self.starts[position.line], position.character
        while units > 0 and offset < len(text) and text[offset] not in "\r\n":
            units -= self.codec.client_num_units(text[offset])
            offset += 1
        return offset
