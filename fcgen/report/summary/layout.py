"""The summary's table, laid out for a terminal or as Markdown."""

import re
from textwrap import fill

from fcgen.report.summary.table import HEADINGS, Row, Table
from fcgen.resolve.network import Network
from fcgen.text import width

_GAP = "  "
_TYPE, _OUTPUT, _FIGURES = 1, 2, 3  # columns; those from `_FIGURES` on are set right
_NARROWEST = {_TYPE: 12, _OUTPUT: 16}
_WIDEST_MARKDOWN = 120
_MARKDOWN_SIGNS = re.compile(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])|--")


def _cells(table: Table, room: int) -> list[list[str]]:
    """Formulas for multiply-adds get their column only where there is room for it."""
    cells = [_row_cells(row) for row in (HEADINGS, *table.rows)]
    if table.is_counted or _span(_widths(cells)) <= room:
        return cells
    return [row[:-1] for row in cells]


def _row_cells(row: Row) -> list[str]:
    return [row.branch + row.name, *row[1:-1]]


def _widths(cells: list[list[str]]) -> list[int]:
    return [max(map(width, set(column))) for column in zip(*cells, strict=True)]


def _span(widths: list[int]) -> int:
    return sum(widths) + len(_GAP) * (len(widths) - 1)


def _wrap(cell: str, room: int) -> list[str]:
    """Break after commas, so that no name or size is ever cut."""
    lines: list[str] = []
    for piece in re.split(r"(?<=,) ", cell):
        if lines and width(f"{lines[-1]} {piece}") <= room:
            lines[-1] += f" {piece}"
        else:
            lines.append(" " * bool(lines) + piece)
    return lines


def _fit(cells: list[list[str]], room: int) -> list[list[str]]:
    """The rows, with long shapes and types continued on further lines."""
    for column in (_OUTPUT, _TYPE):
        widths = _widths(cells)
        if (excess := _span(widths) - room) <= 0:
            break
        limit = max(widths[column] - excess, _NARROWEST[column])
        wrapped = []
        for row in cells:
            first, *rest = _wrap(row[column], limit)
            wrapped.append([*row[:column], first, *row[column + 1 :]])
            stem = re.sub("[^│├ ].*", "", row[0]).replace("├", "│")
            for line in rest:
                wrapped.append([stem, *[""] * (len(row) - 1)])
                wrapped[-1][column] = line
        cells = wrapped
    return cells


def as_text(network: Network, depth: int | None = None, room: int = 80) -> str:
    """`room` is the terminal's width."""
    table = Table(network, depth)
    cells = _fit(_cells(table, room), room)
    widths = _widths(cells)

    def line(row: list[str]) -> str:
        padded = []
        for column, (cell, wanted) in enumerate(zip(row, widths, strict=True)):
            space = " " * (wanted - width(cell))
            padded.append(cell + space if column < _FIGURES else space + cell)
        return _GAP.join(padded).rstrip()

    headings, *rows = map(line, cells)
    rule, room = "─" * _span(widths), max(room, 40)
    totals = [
        fill(f"{name:<15}{text}", room, subsequent_indent=" " * 15)
        for name, text in table.totals()
    ]
    notes = [fill(note, room, break_on_hyphens=False) for note in table.notes()]
    lines = network.name, "", headings, rule, *rows, rule, *totals, "", *notes
    return "\n".join(lines) + "\n"


def _escape(text: str) -> str:
    return _MARKDOWN_SIGNS.sub(lambda sign: "\\" + sign[0], text)


def as_markdown(network: Network, depth: int | None = None) -> str:
    table = Table(network, depth)
    headings, *rows = _cells(table, _WIDEST_MARKDOWN)
    sides = [":--" if column < _FIGURES else "--:" for column in range(len(headings))]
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
    return "\n".join(lines) + "\n"
