"""The keys of a spec's `data` section, as options."""

from typing import Annotated, Any

import typer


def _one(flag: str, metavar: str, help: str) -> Any:
    return typer.Option(flag, metavar=metavar, help=help)


def _many(flag: str, metavar: str, help: str) -> Any:
    return _one(flag, metavar, f"{help} May be repeated.")


_List = list[str] | None
Target = Annotated[
    _List,
    _many(
        "--target",
        "COLUMN",
        "The column to predict: its name, or without a header its number from 0.",
    ),
]
Drop = Annotated[_List, _many("--drop", "COLUMN", "Leave a column out.")]
Keep = Annotated[
    _List, _many("--keep", "COLUMN", "Use a column that would be left out.")
]
Category = Annotated[_List, _many("--category", "COLUMN", "Read a column as words.")]
Number = Annotated[_List, _many("--number", "COLUMN", "Read a column as numbers.")]
Group = Annotated[
    str | None,
    _one("--group", "COLUMN", "Keep rows with one value on one side of a split."),
]
Time = Annotated[
    str | None, _one("--time", "COLUMN", "Score on later rows than those that train.")
]
Missing = Annotated[_List, _many("--missing", "VALUE", "Take a value for a blank.")]
Dates = Annotated[
    str | None,
    _one(
        "--dates",
        "day_first|month_first|year_first",
        "How to read a date such as 01/02/03, where the column leaves that open.",
    ),
]
Encoding = Annotated[
    str | None,
    _one("--encoding", "NAME", "Of a text file, such as cp1252. Default: UTF-8."),
]
Sheet = Annotated[
    str | None, _one("--sheet", "NAME", "The sheet of a workbook to read.")
]
