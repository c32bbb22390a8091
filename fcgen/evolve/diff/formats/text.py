"""For people: each changed spec's verdict, and its changes below it."""

from collections.abc import Sequence
from typing import TextIO

from fcgen.evolve.diff.lines import body, title, unchanged
from fcgen.evolve.diff.report import Report
from fcgen.text import printable


def write(reports: Sequence[Report], stream: TextIO) -> None:
    parts = [_described(report) for report in reports if report["changed"]]
    print("\n\n".join(parts + unchanged(reports)), file=stream)


def _described(report: Report) -> str:
    lines = [f"{title(report)}: {report['verdict']}"]
    lines += [f"  {line}" for line in body(report)]
    return "\n".join(map(printable, lines))
