"""For a pull request. Users' text stands in code, so it is no link, tag or mention."""

import re
from collections.abc import Sequence
from typing import TextIO

from fcgen.evolve.diff.lines import body, title, unchanged
from fcgen.evolve.diff.report import Report
from fcgen.text import printable


def write(reports: Sequence[Report], stream: TextIO) -> None:
    parts = [_described(report) for report in reports if report["changed"]]
    print("\n\n".join(parts + unchanged(reports)), file=stream)


def _described(report: Report) -> str:
    name, text = printable(title(report)), "\n".join(map(printable, body(report)))
    tick, fence = _backticks(name, 1), _backticks(text, 3)
    return (
        f"### {tick} {name} {tick}: {report['verdict']}\n\n{fence}diff\n{text}\n{fence}"
    )


def _backticks(text: str, fewest: int) -> str:
    return "`" * max([fewest, *(len(run) + 1 for run in re.findall("`+", text))])
