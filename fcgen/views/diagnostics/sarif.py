"""For code scanning: SARIF 2.1.0."""

import json
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import TextIO
from urllib.parse import quote

from fcgen import __version__
from fcgen.compiler.diagnostics import Diagnostic
from fcgen.text import printable_json
from fcgen.views.diagnostics._shared import full_message, in_repository

SCHEMA = (
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/"
    "sarif-schema-2.1.0.json"
)


def write(diagnostics: Sequence[Diagnostic], stream: TextIO) -> None:
    codes = sorted({found.code for found in diagnostics})
    rules = [_rule(code) for code in codes]
    run = {
        "tool": {"driver": {"name": "fcgen", "version": __version__, "rules": rules}},
        "columnKind": "unicodeCodePoints",
        "results": [_result(found, codes.index(found.code)) for found in diagnostics],
    }
    log = {"$schema": SCHEMA, "version": "2.1.0", "runs": [run]}
    print(printable_json(json.dumps(log, indent=2)), file=stream)


def _rule(code: str) -> dict[str, object]:
    """GitHub requires all three texts, and shows the first as the alert's title."""
    title = code.replace("-", " ").capitalize()
    help = f"Each result gives its fix. fcgen's docs/diagnostics.md explains {code}."
    return {
        "id": code,
        "shortDescription": {"text": title},
        "fullDescription": {"text": f"{title}, found by fcgen in a network spec."},
        "help": {"text": help},
    }


def _result(found: Diagnostic, rule_index: int) -> dict[str, object]:
    region = {
        "startLine": found.line,
        "startColumn": found.column,
        "endLine": found.end_line,
        "endColumn": found.end_column,
    }
    place = {"artifactLocation": {"uri": _uri(found.path)}, "region": region}
    return {
        "ruleId": found.code,
        "ruleIndex": rule_index,
        "level": found.severity,
        "message": {"text": _literal(full_message(found))},
        "locations": [{"physicalLocation": place}],
    }


def _literal(text: str) -> str:
    """Escape what SARIF would read as a [link](target) or a {0} placeholder."""
    if "](" in text:
        text = re.sub(r"[][\\]", r"\\\g<0>", text)
    return text.replace("{", "{{").replace("}", "}}")


def _uri(path: str) -> str:
    path = in_repository(path)
    return Path(path).as_uri() if os.path.isabs(path) else quote(os.fsencode(path))
