"""Compiling as much as can be of a spec in which a line is not yet YAML."""

import re
from collections.abc import Iterator, Mapping
from copy import copy
from functools import partial
from typing import Any

from fcgen.compiler.catalog.forms import NETWORK_SIGNS
from fcgen.compiler.diagnostics import Problem, start_of
from fcgen.compiler.pipeline import Compilation, compile_bytes
from fcgen.compiler.read.document import parse_document
from fcgen.compiler.read.files import SpecFiles
from fcgen.compiler.read.lines import Source
from fcgen.compiler.read.located import Located, Mistakes

# The parser may notice an open bracket or quote only some lines later.
_LINES_BACK = 8


def compile_draft(
    data: bytes,
    shown_as: str,
    files: SpecFiles,
    overrides: Mapping[str, Any] | None = None,
) -> Compilation:
    """As `compile_bytes`, but a half-typed line does not take the `progress` with it.

    It leaves the variants unchecked, as each takes as long as the spec itself.
    """
    compile_ = partial(
        compile_bytes, shown_as=shown_as, overrides=overrides, checks_variants=False
    )
    compilation = compile_(data, files=files)
    if all(found.code != "yaml-syntax" for found in compilation.diagnostics):
        return compilation
    around = copy(files)
    around.included = {name: mended(each) for name, each in files.included.items()}
    return compilation._replace(progress=compile_(mended(data), files=around).progress)


def parse_draft(data: bytes, path: str) -> Located:
    try:
        return parse_document(mended(data), path, Mistakes())
    except Problem:
        return Located(None, start_of(path))


def looks_like_spec(data: bytes) -> bool:
    """Whether it has a name, an input and layers, or a block with an input and layers."""
    root = parse_draft(data, "")
    blocks = root.pairs_under("blocks").values()
    return any(
        each.get("layers") and len(each.mapping().keys() & NETWORK_SIGNS) > 1
        for each in ([root, *blocks] if root.get("name") else blocks)
    )


def mended(data: bytes) -> bytes:
    """The file with an unknown key in place of the line that keeps it from being YAML.

    Only what holds that line is then mistaken, and everything else stays in its place.
    """
    line = unreadable_line(data)
    if line is None:
        return data
    attempts = _attempts(Source(data), line)
    return next((each for each in attempts if unreadable_line(each) is None), data)


def unreadable_line(data: bytes) -> int | None:
    try:
        parse_document(data, "", Mistakes())
    except Problem as problem:
        if problem.code == "yaml-syntax":
            return problem.span.line if problem.span else 1
    return None


def _attempts(source: Source, line: int) -> Iterator[bytes]:
    """Without one line; or else without all that follows it too."""
    rows = range(min(line, len(source.starts)))[::-1][:_LINES_BACK]
    for ends in (source.ends, [len(source.text)] * line):
        for row in rows:
            written = source.text[source.starts[row] : source.ends[row]]
            if lead := re.match(r" *+(?:- +)*+(?=[^#])", written):
                start = source.starts[row] + lead.end()
                yield source.edited([(start, ends[row], '"?":')])
