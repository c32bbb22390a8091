"""Turning a diagnostic's cure into edits of its file, which the compiler then checks."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from fcgen.compiler.diagnostics import Diagnostic
from fcgen.compiler.read.lines import Edit, Source

# The diagnostics that there would be if the file held other bytes.
Recheck = Callable[[bytes], Sequence[Diagnostic]]


def edits_for(
    found: Diagnostic, before: Sequence[Diagnostic], source: Source, recheck: Recheck
) -> list[Edit]:
    """No edits unless the error has a cure, and is gone after it."""
    others = [each for each in before if each != found]
    for edits in _candidates(found, source):
        after = recheck(source.edited(edits))
        remains = any(
            (each.span.start, each.message) == (found.span.start, found.message)
            for each in after
        )
        if not remains and _damage(after, found) <= _damage(others, found):
            return edits
    return []


def _damage(diagnostics: Sequence[Diagnostic], cured: Diagnostic) -> Counter[str]:
    """Signs of a wrong guess: broken YAML, a key twice, a value that does not suit its key."""
    return Counter(
        each.code
        for each in diagnostics
        if each.code in ("yaml-syntax", "duplicate-key")
        or (each.code == "wrong-type" and each.line == cured.line and not each.cure)
    )


def _candidates(found: Diagnostic, source: Source) -> Iterator[list[Edit]]:
    cure, text = found.cure, source.text
    if cure is None or found.severity != "error":
        return
    start, end = source.extent(found.span)
    written = text[start:end]
    if not cure.old:
        if new := _in_place_of(written, cure.new):
            yield [(start, end, new)]
        return
    if ": " in cure.new and written.startswith(("'", '"')):
        return  # In quotes it would still be one word.
    word = rf"(?<![\w&]){re.escape(cure.old)}(?!\w)"
    uses = re.compile(rf"(?:^\*|\s#).*|({word})").finditer(written)
    if inside := [use.span() for use in uses if use[1]]:
        yield [(start + first, start + last, cure.new) for first, last in inside]
    # A mistake in a block's argument is reported at the value, though it be in the key.
    earliest = source.offset(max(found.line - 1, 1), 1)
    if key := re.compile(rf"({word})[\"']?\s*:\s*$").search(text, earliest, start):
        yield [(*key.span(1), cure.new)]
    # And one in a variant is reported at the key, though it be in the value.
    if value := re.compile(rf"\s*:\s*[\"']?({word})").match(text, end):
        yield [(*value.span(1), cure.new)]


def _in_place_of(written: str, new: str) -> str | None:
    """Brackets and quotes go around the text as it is, whose spaces the parser dropped."""
    # An anchor, a tag or a comment would be lost.
    if re.search(r"^[&*!]|\s#", written):
        return None
    if new.startswith("["):
        return f"[{written[1:-1]}]"
    if not new.startswith('"'):
        return new
    if '"' in written or "\\" in written:
        return "'" + written.replace("'", "''") + "'"
    return f'"{written}"'
