"""For scripts: a list with one object a diagnostic."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from typing import TextIO

from fcgen.compiler.diagnostics import Diagnostic
from fcgen.text import printable_json


def write(diagnostics: Sequence[Diagnostic], stream: TextIO) -> None:
    text = json.dumps([asdict(found) for found in diagnostics], indent=2)
    print(printable_json(text), file=stream)
