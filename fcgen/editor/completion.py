"""What may be written at the cursor."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from fcgen.compiler.catalog.functions import FUNCTIONS
from fcgen.compiler.catalog.keys import Key
from fcgen.compiler.catalog.options import REQUIRED, Option
from fcgen.compiler.drafts import first_readable
from fcgen.editor.drafts import Draft
from fcgen.editor.hover import describe, signature
from fcgen.editor.names import follow, parts_of
from fcgen.editor.words import Word

Sort = Literal["name", "word", "key", "kind", "function"]

_STAND_IN = "fcgen_cursor"
_CLOSING = {"[": "]", "{": "}", '"': '"'}


class Offer(NamedTuple):
    label: str
    sort: Sort
    doc: str = ""
    suffix: str = ""  # to write after it


def complete(draft: Draft, offset: int) -> list[Offer]:
    text = draft.source.text
    line_start = max(text.rfind("\n", 0, offset), text.rfind("\r", 0, offset)) + 1
    typed = text[line_start:offset]
    head = re.sub(r"(?<!\w)\w+$", "", typed)  # the line before the word
    rest = re.compile(r"\w*([^\r\n]*)").match(text, offset)
    assert rest is not None
    # With a stand-in for the word, the walk meets something here even if nothing is typed.
    start, tail = line_start + len(head), rest[1]
    edits = ((start, rest.end(), _STAND_IN + each) for each in _endings(head, tail))
    attempts = [draft.source.edited([edit]) for edit in edits]
    readable = first_readable(attempts)
    trial = draft.with_data(readable.data if readable else attempts[0], is_brief=True)
    word = trial.word_at(start + 1)
    if word is None:
        return []
    owner = re.search(r"(?<![\w.])([\w.]*)\.$", head)
    offers = _members(word, owner[1]) if owner else _offers(word)
    has_colon = re.match(r"""["']?\s*:""", tail)
    return [
        each._replace(suffix="") if has_colon else each
        for each in offers
        if _STAND_IN not in each.label
    ]


def _endings(head: str, tail: str) -> Iterator[str]:
    """Ways to finish the line, the likeliest first."""
    unclosed: list[str] = []
    for character in head + tail:
        if unclosed and character == unclosed[-1]:
            unclosed.pop()
        elif character in _CLOSING:
            unclosed.append(_CLOSING[character])
    if not (head + tail).strip():  # A word alone on its line is a key.
        yield ":"
    yield tail
    yield tail + "".join(reversed(unclosed))
    yield ": " + tail


def _offers(word: Word) -> Iterator[Offer]:
    colon = ": " if word.is_key else ""
    for name in word.names.values():
        yield Offer(name.word, "name", f"{name.what}. {name.doc}".rstrip(), colon)
    for literal in word.literals:
        yield Offer(literal, "word", suffix=colon)
    for each in word.declared:
        if isinstance(each, Option | Key):
            yield Offer(each.name, "key", describe(each), ": ")
        else:
            needs_more = any(option.default is REQUIRED for option in each.options)
            yield Offer(each.name, "kind", each.doc, ": " if needs_more else colon)
    for function in dict.fromkeys(word.functions):
        yield Offer(function, "function", f"`{signature(function)}`")


def _members(word: Word, owner: str) -> Iterator[Offer]:
    """After a dot: the results that a layer gives, and a tensor's methods."""
    path = owner.split(".")
    found = list(follow(path, word.names))
    if len(found) == len(path) and (step := found[-1].step):
        parts = parts_of(found[-1])
        several = step.gives if len(step.gives) > 1 and not step.state else ()
        for part in (*step.state_parts, *(r.name for r in (*several, *step.collects))):
            yield Offer(part, "name", parts[part].doc if part in parts else "")
    for name, function in FUNCTIONS.items():
        if function.method and name in word.functions:
            yield Offer(name, "function", f"`{signature(name)}`")
