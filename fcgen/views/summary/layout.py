"""The summary's table, laid out for a terminal or as Markdown."""

import re
from collections.abc import Iterator
from itertools import zip_longest
from textwrap import fill

from fcgen.compiler.resolve.network import Network
from fcgen.text import width
from fcgen.views.summary.table import HEADINGS, Row, Table

_GAP = "  "
_FIGURES = 3  # the first column that is set right
_NARROWEST = 12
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
    """Break after commas, and after underscores where a word alone is too long."""
    lines = [""]
    for word in re.split(r"(?<=, )", cell):
        is_long = width(word.rstrip()) > room
        for piece in re.split("(?<=_)(?=.)", word) if is_long else [word]:
            if lines[-1] and width((lines[-1] + piece).rstrip()) > room:
                lines.append(" ")
            lines[-1] += piece
    return [line.rstrip() for line in lines]


def _continued(row: list[str], limits: list[int]) -> Iterator[list[str]]:
    name = row[0].lstrip("│├└ ")
    branch = row[0].removesuffix(name)
    stem = branch.replace("├", "│").replace("└", " ")
    rooms = limits[0] - len(branch), *limits[1:]
    columns = map(_wrap, (name, *row[1:]), rooms)
    for number, (first, *rest) in enumerate(zip_longest(*columns, fillvalue="")):
        yield [(stem if number else branch) + first, *rest]


def _fit(cells: list[list[str]], room: int) -> list[list[str]]:
    """Narrow the widest columns of words, and continue their cells on further lines."""
    limits = _widths(cells)
    if _span(limits) <= room:
        return cells
    while _span(limits) > room and (widest := max(limits[:_FIGURES])) > _NARROWEST:
        limits[limits.index(widest)] -= 1
    return [line for row in cells for line in _continued(row, limits)]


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
