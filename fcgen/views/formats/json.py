"""For scripts: a list with one object a diagnostic."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from typing import TextIO

from fcgen.compiler.diagnostics import Diagnostic


def write(diagnostics: Sequence[Diagnostic], stream: TextIO) -> None:
    print(json.dumps([asdict(found) for found in diagnostics], indent=2), file=stream)
