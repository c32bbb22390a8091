"""Compiling as much as can be of a spec in which a line is not yet YAML."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from fcgen.compiler.catalog.forms import NETWORK_SIGNS
from fcgen.compiler.diagnostics import Problem, start_of
from fcgen.compiler.pipeline import compile_bytes
from fcgen.compiler.read.document import parse_document
from fcgen.compiler.read.files import SpecFiles
from fcgen.compiler.read.lines import Source
from fcgen.compiler.read.located import Located, Mistakes
from fcgen.compiler.resolve.network import Progress

# The parser may notice an open bracket or quote only some lines later.
_LINES_BACK = 8


class Mended(NamedTuple):
    data: bytes
    root: Located  # holds None if the file is past mending


class _MendedFiles(SpecFiles):
    def __init__(self, files: SpecFiles) -> None:
        super().__init__(files.spec, files.root)
        self.files = files
        self.reads_unused_blocks = files.reads_unused_blocks

    def fetch(self, name: str) -> bytes:
        return mend(self.files.read(name)).data

    def shown(self, name: str) -> str:
        return self.files.shown(name)


def progress_of(
    mended: Mended,
    files: SpecFiles,
    overrides: Mapping[str, Any] | None = None,
    is_brief: bool = False,
) -> Progress:
    """How far it resolves, with the files that it includes mended too."""
    path, files = mended.root.span.path, _MendedFiles(files)
    return compile_bytes(
        mended.data, path, overrides, files=files, is_brief=is_brief
    ).progress


def looks_like_spec(data: bytes) -> bool:
    """Whether it has a name, an input and layers, or a block with an input and layers."""
    root = mend(data).root
    blocks = root.pairs_under("blocks").values()
    return any(
        each.get("layers") and len(each.mapping().keys() & NETWORK_SIGNS) > 1
        for each in ([root, *blocks] if root.get("name") else blocks)
    )


def mend(data: bytes, path: str = "") -> Mended:
    """The file with an unknown key in place of the line that keeps it from being YAML.

    Only what holds that line is then mistaken, and everything else stays in its place.
    """
    try:
        return Mended(data, parse_document(data, path, Mistakes()))
    except Problem as problem:
        line = problem.span.line if problem.span else 1
        is_syntax = problem.code == "yaml-syntax"
    attempts = _attempts(Source(data), line) if is_syntax else ()
    return first_readable(attempts, path) or Mended(data, Located(None, start_of(path)))


def first_readable(attempts: Iterable[bytes], path: str = "") -> Mended | None:
    for data in attempts:
        with suppress(Problem):
            return Mended(data, parse_document(data, path, Mistakes()))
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
