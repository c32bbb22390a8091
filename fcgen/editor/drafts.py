"""One spec as the editor has it: its text, what the compiler made of it, and its words."""

import os
import re
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

from fcgen.compiler.cures import edits_for
from fcgen.compiler.diagnostics import Diagnostic
from fcgen.compiler.drafts import Mended, mend, progress_of
from fcgen.compiler.pipeline import compile_bytes
from fcgen.compiler.read.files import SpecFiles
from fcgen.compiler.read.lines import Edit, Source
from fcgen.compiler.resolve.network import Progress
from fcgen.editor.names import Name, follow
from fcgen.editor.words import Word, words_in

# By a file's real path, what it holds in place of what is on the disk.
Texts = Mapping[str, bytes]

_OPENING = re.compile(r"""(?:[&!]\S+\s+)*["']?""")  # an anchor, a tag, a quote
_TOKEN = re.compile(
    r"""\s\#.* | '[^']*' | "[^"]*"
    | (?<![\w.]) (?P<name> [^\W\d]\w* (?:\.[^\W\d]\w*)* ) (?P<after> \s*(?:\(|=(?!=)) )?
    """,
    re.VERBOSE,
)


class Mention(NamedTuple):
    """A place in the text that gives a name, or reads it."""

    start: int
    end: int
    name: Name


class _Unsaved(SpecFiles):
    reads_unused_blocks = True

    def __init__(self, spec: str, texts: Texts) -> None:
        super().__init__(spec)
        self.texts = texts
        self.wanted: set[str] = set()  # missing ones too

    def fetch(self, name: str) -> bytes:
        path = self.shown(name)
        self.wanted.add(path)
        if path in self.texts and self.root.joinpath(path).is_relative_to(self.root):
            return self.texts[path]
        return super().fetch(name)

    def shown(self, name: str) -> str:
        return os.path.realpath(self.root / name)


class Draft:
    """One that `is_brief` is quick enough for each keystroke: see `compile_bytes`."""

    def __init__(
        self, opened_as: str, data: bytes, texts: Texts, is_brief: bool = False
    ) -> None:
        self.opened_as, self.path = opened_as, os.path.realpath(opened_as)
        self.is_brief = is_brief
        self.source = Source(data)
        self.files = _Unsaved(opened_as, texts)
        compiled = compile_bytes(data, self.path, files=self.files, is_brief=is_brief)
        self.diagnostics, self.network = compiled.diagnostics, compiled.network
        self._progress = compiled.progress

    def with_data(self, data: bytes, is_brief: bool) -> "Draft":
        return Draft(self.opened_as, data, self.files.texts, is_brief)

    @cached_property
    def _mended(self) -> Mended:
        return mend(self.source.data, self.path)

    @cached_property
    def progress(self) -> Progress:
        """Past a half-typed line too, which the diagnostics do not wait for."""
        if all(found.code != "yaml-syntax" for found in self.diagnostics):
            return self._progress
        return progress_of(self._mended, self.files, is_brief=self.is_brief)

    def cure(self, found: Diagnostic) -> list[Edit]:
        return edits_for(
            found,
            self.diagnostics,
            self.source,
            lambda data: self.with_data(data, self.is_brief).diagnostics,
        )

    def has_read(self, path: str) -> bool:
        return path == self.path or path in self.files.wanted

    def includes(self, path: str) -> bool:
        """Or is that file."""
        _ = self.progress  # A half-typed spec reads its includes only for this.
        return self.has_read(path)

    def words(self) -> Iterator[Word]:
        return words_in(self._mended.root, self.progress)

    def word_at(self, offset: int) -> Word | None:
        for word in self.words():
            start, end = self.source.extent(word.span)
            if start <= offset <= end:
                return word
        return None

    def mentions(self) -> list[Mention]:
        return [each for word in self.words() for each in self.mentions_in(word)]

    def mention_at(self, offset: int) -> Mention | None:
        word = self.word_at(offset)
        mentions = self.mentions_in(word) if word else ()
        return next((m for m in mentions if m.start <= offset <= m.end), None)

    def mentions_in(self, word: Word) -> Iterator[Mention]:
        start, end = self.source.extent(word.span)
        written = self.source.text[start:end]
        opening = _OPENING.match(written)
        if not opening or written.startswith("*"):  # An alias holds no name itself.
            return
        if opening[0].endswith("'"):  # YAML doubles each quote inside these.
            written = opening[0] + written[opening.end() :].replace("''", "' ")
        for token in _TOKEN.finditer(written, opening.end()):
            parts = token["name"].split(".") if token["name"] else []
            if token["after"]:  # The last part is a function, or a keyword argument.
                parts.pop()
            at = start + token.start()
            for name in follow(parts, word.names):
                yield Mention(at, at + len(name.word), name)
                at += len(name.word) + 1
