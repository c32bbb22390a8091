"""`include`: a spec's own document, and those that it brings in."""

import posixpath
import re
from collections.abc import Sequence
from contextlib import suppress
from copy import copy
from functools import lru_cache

from fcgen.compiler import limits
from fcgen.compiler.catalog import forms
from fcgen.compiler.diagnostics import Problem, Span, start_of
from fcgen.compiler.read import hints
from fcgen.compiler.read.document import parse_document
from fcgen.compiler.read.files import SUFFIXES, SpecFiles, Unreadable
from fcgen.compiler.read.located import MISTAKEN, Located, Mistakes
from fcgen.compiler.read.sections import read_section
from fcgen.compiler.read.spec import Given
from fcgen.text import short


def is_library(data: bytes) -> bool:
    """False for a file that cannot be read, so that its mistakes get reported."""
    try:
        return _is_library(parse_document(data, "", Mistakes()))
    except Problem:
        return False


def _is_library(root: Located) -> bool:
    """A file with an input is a network, though its `layers` be missing or misspelt."""
    keys = {key for key, each in root.mapping().items() if each.value is not None}
    is_network = keys.intersection(forms.NETWORK_SIGNS)
    return not is_network and not keys.isdisjoint(forms.LIBRARY_SIGNS)


class Document:
    """One file, with its keys checked. Raises Problem where reading cannot go on."""

    def __init__(self, root: Located, mistakes: Mistakes) -> None:
        if type(root.value) is not dict:
            raise hints.not_a_spec(root)
        root.value.pop("$schema", None)  # How a JSON file tells an editor its schema.
        # What the spec lacks is reported at its first key.
        root.key = next((value.key for value in root.value.values()), root.span)
        self.path = root.span.path
        self.is_library = _is_library(root)
        section = forms.LIBRARY if self.is_library else forms.SPEC
        self.keys = read_section(root, section, mistakes)
        self.own_blocks = self.keys.pairs_under("blocks")
        self.blocks = dict(self.own_blocks)  # with those that it includes
        self.are_blocks_known = all(
            self.keys.get(key) for key in forms.LIBRARY_SIGNS if key in self.keys.value
        )
        self.included_at: list[Span] = []
        self.depth = 0  # of the includes below it

    def fresh_copy(self) -> "Document":
        """For another spec to include."""
        other = copy(self)
        other.blocks, other.included_at = dict(self.own_blocks), []
        return other

    def offer_network(self) -> None:
        """To a file that includes it, a whole spec is one more block."""
        if not self.is_library and (name := self.keys.given_under("name")):
            block = self.keys.with_value(self.keys.value)
            block.key = name.span
            self.own_blocks = self.own_blocks | {name.value: block}


class Includer:
    """Reads each file once, however many others include it."""

    def __init__(self, files: SpecFiles | None, mistakes: Mistakes) -> None:
        self.files = files
        self.mistakes = mistakes
        self.documents: dict[str, Document | None] = {}  # None if it is unreadable
        self.values = 0
        self.inits: dict[str, object] = {}  # as each file has it written

    def follow(self, document: Document, chain: tuple[str, ...] = ()) -> None:
        """Give the document its included blocks. `chain` names the files down to it."""
        self.inits[document.path] = document.keys.value_under("init", None)
        for given in document.keys.list_under("include"):
            included = self._open(given, chain)
            if included is None:
                document.are_blocks_known = False
                continue
            included.included_at.append(given.span)
            document.depth = max(document.depth, included.depth + 1)
            document.are_blocks_known &= included.are_blocks_known
            for name, block in (included.blocks | included.own_blocks).items():
                first = document.blocks.setdefault(name, block)
                if first is not block and not self._are_alike(first, block):
                    self._report_clash(name, first.key, block.key, given.span)

    def _open(self, given: Given, chain: tuple[str, ...]) -> Document | None:
        try:
            if self.files is None:
                raise Unreadable("this spec is not in a file")
            chain = chain or (self.files.spec_name,)
            name = _locate(given, chain)
            known = self.documents.get(name)
            if len(chain) + (known.depth if known else 0) > limits.INCLUDE_DEPTH:
                message = f"includes nest more than {limits.INCLUDE_DEPTH} deep"
                raise Problem("limit", message, "merge some of the files")
            if name not in self.documents:
                if len(self.documents) >= limits.INCLUDED_FILES:
                    message = f"more than {limits.INCLUDED_FILES} files are included"
                    raise Problem("limit", message, "merge some of them")
                data = self.files.read(name)
                self._read(name, data, self.files.shown(name), chain)
            return self.documents[name]
        except Unreadable as reason:
            self.mistakes.add(
                given.span,
                "bad-include",
                f"cannot include {short(given.value, 200)}: {reason}",
                "give the path from this file's folder to a spec or a library in the "
                "project: below its pyproject.toml, or else in the first spec's folder",
            )
        except Problem as problem:
            self.mistakes.add_problem(problem, given.span)
        return None

    def _read(self, name: str, data: bytes, path: str, chain: tuple[str, ...]) -> None:
        self.documents[name] = None
        if self.values > limits.NODES:
            return  # That was reported.
        try:
            flawless = _parsed_once(data, path)
            document, values = flawless or _parsed(data, path, self.mistakes)
        except Problem as problem:
            problem.span = problem.span or start_of(path)
            raise
        self.values += values
        if self.values > limits.NODES:
            message = f"the included files have more than {limits.NODES:,} values"
            help = "include fewer, or smaller ones"
            raise Problem("limit", message, help, start_of(path))
        if document is None:
            return
        document = document.fresh_copy()
        self.documents[name] = document
        self.follow(document, (*chain, name))
        document.offer_network()
        for word, block in document.own_blocks.items():
            first = document.blocks.get(word, block)
            if first is not block and block.value is document.keys.value:
                self._report_clash(word, first.key, block.key, block.key)

    def _are_alike(self, one: Located, other: Located) -> bool:
        """By `repr`, since the order of params matters, and 1 is not 1.0."""
        texts = {repr((b.plain(), self.inits[b.key.path])) for b in (one, other)}
        return len(texts) == 1

    def _report_clash(self, name: str, first: Span, second: Span, place: Span) -> None:
        self.mistakes.add(
            place,
            "duplicate-name",
            f"two different blocks are called {short(name)}: at {first.path}:"
            f"{first.line} and at {second.path}:{second.line}",
            "rename one of them",
        )


def _parsed(data: bytes, path: str, mistakes: Mistakes) -> tuple[Document | None, int]:
    """The document, unless it is mistaken as a whole, and the number of its values."""
    root = parse_document(data, path, mistakes)
    document = None if root.value is MISTAKEN else Document(root, mistakes)
    return document, _count_values(root)


@lru_cache(maxsize=limits.INCLUDED_FILES)
def _parsed_once(data: bytes, path: str) -> tuple[Document | None, int] | None:
    """For all the specs that include it, so nothing may change its values.

    None if it has anything to report to each.
    """
    mistakes = Mistakes()
    with suppress(Problem):
        found = _parsed(data, path, mistakes)
        if not (list(mistakes) or mistakes.suspicions):
            return found
    return None


def leave_out_unused(own: Document, included: Sequence[Document]) -> None:
    """Keep each block that the file names anywhere, and those that these name in turn.

    So a spec's time goes with what it uses of a library, and not with its size.
    """
    unreached: dict[str, list[Located]] = {}
    for document in included:
        for name, block in document.own_blocks.items():
            unreached.setdefault(name, []).append(block)
    waiting = [own.keys]
    while waiting and unreached:
        located = waiting.pop()
        waiting += located.parts()
        words = [located.value] if type(located.value) is str else located.mapping()
        for word in words:
            waiting += unreached.pop(word, ())
    for document in included:
        blocks = document.own_blocks.items()
        document.own_blocks = {k: block for k, block in blocks if k not in unreached}


def _locate(given: Given, chain: tuple[str, ...]) -> str:
    """The name of the file that the last of the chain includes."""
    written: str = given.value
    if re.search(r"^/|[\\:]", written) or not written.isprintable():
        raise Unreadable("the path must be relative, with / between its parts")
    if not written.lower().endswith(SUFFIXES):
        raise Unreadable(f"its name must end in one of {', '.join(SUFFIXES)}")
    name = posixpath.normpath(posixpath.join(posixpath.dirname(chain[-1]), written))
    if name.startswith("../"):
        raise Unreadable("it lies outside the project")
    if name in chain:
        cycle = " -> ".join([*chain[chain.index(name) :], name])
        help = "move the blocks that they share into a library of their own"
        raise Problem("bad-include", f"files include each other: {cycle}", help)
    return name


def _count_values(located: Located) -> int:
    return 1 + sum(map(_count_values, located.parts()))
