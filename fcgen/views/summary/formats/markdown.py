"""For a README or a pull request: the table as Markdown."""

import re
from typing import TextIO

from fcgen.compiler.resolve.network import Network
from fcgen.views.summary.table import FIRST_FIGURE, Table

_WIDEST = 120
_MARKDOWN_SIGNS = re.compile(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])|--")


def _escape(text: str) -> str:
    return _MARKDOWN_SIGNS.sub(lambda sign: "\\" + sign[0], text)


def write(network: Network, depth: int | None, stream: TextIO) -> None:
    table = Table(network, depth)
    headings, *rows = table.cells(_WIDEST)
    sides = [
        ":--" if column < FIRST_FIGURE else "--:" for column in range(len(headings))
    ]
    # Code spans keep the tree's spaces; names and shapes never hold a backtick.
    body = [
        [f"`{name.replace(' ', chr(0xA0))}`", _escape(type_), f"`{output}`"]
        + [_escape(figure) for figure in figures]
        for name, type_, output, *figures in rows
    ]
    lines = [
        f"### {_escape(network.name)}",
        "",
        *(f"| {' | '.join(row)} |" for row in (headings, sides, *body)),
        "",
        *(f"- **{name}:** {_escape(text)}" for name, text in table.totals()),
        "",
        _escape(" ".join(table.notes())),
    ]
    print(*lines, sep="\n", file=stream)
