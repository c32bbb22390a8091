"""For a terminal: the table, as wide as there is room for."""

import re
from collections.abc import Iterator
from itertools import zip_longest
from shutil import get_terminal_size
from textwrap import fill
from typing import TextIO

from fcgen.compiler.resolve.network import Network
from fcgen.text import width
from fcgen.views.summary.table import (
    FIRST_FIGURE,
    GAP,
    Table,
    column_widths,
    total_width,
)

_NARROWEST = 12


def write(network: Network, depth: int | None, stream: TextIO) -> None:
    stream.write(as_text(network, depth, get_terminal_size().columns))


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
    limits = column_widths(cells)
    if total_width(limits) <= room:
        return cells
    # A column is no narrower than its longest word, which may stand deep in the tree.
    words = [line for row in cells for line in _continued(row, [0] * len(limits))]
    floors = [max(each, _NARROWEST) for each in column_widths(words)[:FIRST_FIGURE]]
    while total_width(limits) > room and (
        slack := [
            column for column, floor in enumerate(floors) if limits[column] > floor
        ]
    ):
        limits[max(slack, key=limits.__getitem__)] -= 1
    return [line for row in cells for line in _continued(row, limits)]


def table_lines(table: Table, room: int) -> list[str]:
    """`room` is the terminal's width."""
    cells = _fit(table.cells(room), room)
    widths = column_widths(cells)

    def line(row: list[str]) -> str:
        padded = []
        for column, (cell, wanted) in enumerate(zip(row, widths, strict=True)):
            space = " " * (wanted - width(cell))
            padded.append(cell + space if column < FIRST_FIGURE else space + cell)
        return GAP.join(padded).rstrip()

    headings, *rows = map(line, cells)
    rule = "─" * total_width(widths)
    return [table.network.name, "", headings, rule, *rows, rule]


def as_text(network: Network, depth: int | None = None, room: int = 80) -> str:
    table = Table(network, depth)
    lines, room = table_lines(table, room), max(room, 40)
    totals = [
        fill(f"{name:<15}{text}", room, subsequent_indent=" " * 15)
        for name, text in table.totals()
    ]
    notes = [fill(note, room, break_on_hyphens=False) for note in table.notes()]
    return "\n".join([*lines, *totals, "", *notes]) + "\n"
