"""For GitHub Actions: workflow commands, which become annotations on the diff."""

from collections.abc import Sequence
from typing import TextIO

from fcgen.compiler.diagnostics import Diagnostic
from fcgen.text import printable
from fcgen.views.diagnostics._shared import full_message, in_repository

MESSAGE_ESCAPES = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
PROPERTY_ESCAPES = MESSAGE_ESCAPES | str.maketrans({":": "%3A", ",": "%2C"})


def write(diagnostics: Sequence[Diagnostic], stream: TextIO) -> None:
    for found in diagnostics:
        path = in_repository(found.path)
        properties = {
            "title": f"fcgen {found.code}",
            "file": path,
            "line": found.line,
            "endLine": found.end_line,
        }
        if found.end_line == found.line:  # GitHub takes columns within one line only.
            properties |= {"col": found.column, "endColumn": found.end_column}
        listed = ",".join(
            f"{key}={str(value).translate(PROPERTY_ESCAPES)}"
            for key, value in properties.items()
        )
        # A step gets only so many annotations, and the log shows no properties.
        place = f"{printable(path)}:{found.line}:{found.column}"
        message = f"{place}: {full_message(found)}".translate(MESSAGE_ESCAPES)
        print(f"::{found.severity} {listed}::{message}", file=stream)
