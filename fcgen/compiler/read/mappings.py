"""Putting a list or a mapping together: keys, merges, and values split at a comma."""

from fcgen.compiler.diagnostics import Suspicion
from fcgen.compiler.read.located import MISTAKEN, Located, Mistakes, spanning
from fcgen.text import cure, short

_MERGE = "<<"


def build_mapping(children: list[Located], mistakes: Mistakes) -> object:
    """A dict from keys and values in turn, or MISTAKEN. Keys are always text."""
    has_bad_key = False
    own: dict[str, Located] = {}
    merged: dict[str, Located] = {}
    for key, value in zip(children[::2], children[1::2], strict=True):
        word = key.value if key.text is None else key.text
        if key.value is MISTAKEN:
            continue
        if type(word) is not str:
            mistakes.add(
                key.span,
                "yaml-syntax",
                f"a key must be a word, not {key}",
                "write key: value; in place of a {{ template }}, name a param",
            )
            has_bad_key = True
        elif value.text == "" and type(key.value) in (int, float) and own:
            _report_split_number(own, key, mistakes)
        elif word in own:
            mistakes.add(
                key.span,
                "duplicate-key",
                f"{short(word)} is given twice, on lines {own[word].key.line} and "
                f"{key.span.line}",
                "keep one of them; if these are two layers, start each with a dash",
            )
            own[word] = own[word].with_value(MISTAKEN)
        else:
            value.key = key.span
            if value.text == "":  # An empty value has no place of its own.
                value.span = key.span
            own[word] = value
            if word == _MERGE:
                _merge(key, value, merged, mistakes)
    if has_bad_key:
        return MISTAKEN
    own.pop(_MERGE, None)
    return merged | own


def _report_split_number(
    own: dict[str, Located], rest: Located, mistakes: Mistakes
) -> None:
    """In {p: 0,5} or {kernel_size: 3,3}, what follows the comma is read as a key."""
    word = next(reversed(own))
    first = own[word]
    own[word] = first.with_value(MISTAKEN)
    if first.value is not MISTAKEN:
        mistakes.add(
            spanning(first.span, rest.span),
            "yaml-syntax",
            "inside {}, YAML cuts this value apart at the comma",
            "write a list as [3, 3], a decimal as 0.5 and a large number as 70_917",
        )


def _merge(
    key: Located, sources: Located, merged: dict[str, Located], mistakes: Mistakes
) -> None:
    if key.text is None:
        message = '"<<" in quotes merges nothing, so its value is not used'
        help = "remove the quotes; in JSON, write the keys out in its place"
        mistakes.suspicions.append(Suspicion("unused", message, help, key.span))
        return
    for source in sources.items():
        if type(source.value) is dict:
            for word, value in source.value.items():
                merged.setdefault(word, value)
        elif source.value is not MISTAKEN:
            mistakes.add(
                source.span,
                "wrong-type",
                f"<< merges a mapping, not {source}",
                "write <<: *name, where &name marks a mapping",
            )


def rejoin_parentheses(
    children: list[Located], is_mapping: bool, mistakes: Mistakes
) -> list[Located]:
    """Report `(3, 3)` or `min(a, b)`, which inside [] or {} YAML cuts at the comma."""
    kept: list[Located] = []
    first = depth = 0
    for child in children:
        kept.append(child)
        text = child.text
        if text is None:
            depth = 0
        elif depth or "(" in text:
            first = first if depth else len(kept) - 1
            depth = max(0, depth + text.count("(") - text.count(")"))
            if not depth and first < len(kept) - 1:
                pieces = kept[first:]
                # A mapping's keys and values must still come in turn.
                dropped = len(pieces) - 1
                kept[first:] = [_report_split_value(pieces, mistakes)]
                if is_mapping and dropped % 2:
                    kept += [Located(MISTAKEN, child.span)]
    return kept


def _report_split_value(pieces: list[Located], mistakes: Mistakes) -> Located:
    whole = ", ".join(piece.text for piece in pieces if piece.text)
    text = short(whole)
    help = cure(f'put quotes around it: "{text}"', "", f'"{whole}"')
    if text[0] == "(" and text[-1] == ")" and text.count("(") == 1:
        help = cure(f"write [{text[1:-1]}]", "", f"[{whole[1:-1]}]")
    span = spanning(pieces[0].span, pieces[-1].span)
    message = f"inside [] or {{}}, YAML cuts {text} apart at the comma"
    mistakes.add(span, "yaml-syntax", message, help)
    return Located(MISTAKEN, span)
