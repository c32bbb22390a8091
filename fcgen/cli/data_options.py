"""The keys of a spec's `data` section, as options."""

from typing import Annotated, Any

import typer

from fcgen.cli.options import option

_One = str | None
_Many = list[str] | None


def _repeated(usage: str, help: str) -> Any:
    return option(usage, f"{help} May be repeated.")


Target = Annotated[
    _Many,
    _repeated(
        "--target COLUMN",
        "The column to predict: its name, or without a header its number from 0.",
    ),
]
Drop = Annotated[_Many, _repeated("--drop COLUMN", "Leave a column out.")]
Keep = Annotated[
    _Many, _repeated("--keep COLUMN", "Use a column that would be left out.")
]
Category = Annotated[_Many, _repeated("--category COLUMN", "Read a column as words.")]
Number = Annotated[_Many, _repeated("--number COLUMN", "Read a column as numbers.")]
Group = Annotated[
    _One, option("--group COLUMN", "Keep rows with one value on one side of a split.")
]
Time = Annotated[
    _One, option("--time COLUMN", "Score on later rows than those that train.")
]
Missing = Annotated[_Many, _repeated("--missing VALUE", "Take a value for a blank.")]
Dates = Annotated[
    _One,
    option(
        "--dates day_first|month_first|year_first",
        "How to read a date such as 01/02/03, where the column leaves that open.",
    ),
]
Skewed = Annotated[
    _One,
    option(
        "--skewed log|keep", "Whether to put numbers with a long tail on a log scale."
    ),
]
Encoding = Annotated[
    _One, option("--encoding NAME", "Of a text file, such as cp1252. Default: UTF-8.")
]
Sheet = Annotated[_One, option("--sheet NAME", "The sheet of a workbook to read.")]


def given(context: typer.Context) -> dict[str, object]:
    """Those of these options that the command was called with."""
    from fcgen.data.request import Settings

    values = {key: context.params[key] for key in Settings._fields}
    return {key: value for key, value in values.items() if value not in (None, (), [])}
