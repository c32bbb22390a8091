"""The summary's table as columns of cells, for the formats that lay it out."""

from fcgen.text import width
from fcgen.views.summary.table import HEADINGS, Table

GAP = "  "
FIRST_FIGURE = 3  # Columns from this one on hold figures, and are set right.


def cells_of(table: Table, room: int) -> list[list[str]]:
    """Formulas for multiply-adds get their column only where there is room for it."""
    cells = [
        [row.branch + row.name, row.type, row.output, row.parameters, row.multiply_adds]
        for row in (HEADINGS, *table.rows)
    ]
    if table.is_counted or total_width(column_widths(cells)) <= room:
        return cells
    return [row[:-1] for row in cells]


def column_widths(cells: list[list[str]]) -> list[int]:
    return [max(map(width, set(column))) for column in zip(*cells, strict=True)]


def total_width(widths: list[int]) -> int:
    return sum(widths) + len(GAP) * (len(widths) - 1)
