"""For scripts: a list with one object a spec."""

import json
from collections.abc import Sequence
from typing import TextIO

from fcgen.evolve.diff.report import Report
from fcgen.text import printable_json


def write(reports: Sequence[Report], stream: TextIO) -> None:
    # JSON has no word for an infinite argument, so that one becomes text.
    plain = json.loads(json.dumps(reports), parse_constant=str)
    print(printable_json(json.dumps(plain, indent=2, ensure_ascii=False)), file=stream)
