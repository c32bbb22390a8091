"""Comparisons as text, as Markdown for a pull request, and as JSON."""

import json
import re
from collections.abc import Iterator, Sequence

from fcgen.evolve.diff.data import Entry
from fcgen.text import counted, printable

_MOST_CHANGES = 40
_LONGEST_VALUE = 100
_POSITION = re.compile(r"(?<=\w\.)\d+(?=\.[^\W\d])")
_SIGNS = {"added": "+", "removed": "-", "renamed": ">", "changed": "~"}


def as_json(entries: Sequence[Entry]) -> str:
    # JSON has no word for an infinite argument, so that one becomes text.
    plain = json.loads(json.dumps(entries), parse_constant=str)
    return json.dumps(plain, indent=2, ensure_ascii=False) + "\n"


def as_text(entries: Sequence[Entry]) -> str:
    parts = []
    for entry in _changed(entries):
        lines = [f"{_title(entry)}: {entry['verdict']}"]
        lines += [f"  {line}" for line in _body(entry)]
        parts.append("\n".join(map(printable, lines)))
    return "\n\n".join(parts + _unchanged(entries)) + "\n"


def as_markdown(entries: Sequence[Entry]) -> str:
    """All that a user wrote stands in code, where it can be no link, tag or mention."""
    parts = []
    for entry in _changed(entries):
        title, body = printable(_title(entry)), "\n".join(map(printable, _body(entry)))
        tick, fence = _backticks(title, 1), _backticks(body, 3)
        parts += [
            f"### {tick} {title} {tick}: {entry['verdict']}",
            f"{fence}diff\n{body}\n{fence}",
        ]
    return "\n\n".join(parts + _unchanged(entries)) + "\n"


def _backticks(text: str, fewest: int) -> str:
    return "`" * max([fewest, *(len(run) + 1 for run in re.findall("`+", text))])


def _changed(entries: Sequence[Entry]) -> list[Entry]:
    return [entry for entry in entries if entry["changed"]]


def _unchanged(entries: Sequence[Entry]) -> list[str]:
    count = len(entries) - len(_changed(entries))
    return [f"{counted(count, 'spec')} unchanged, and so compatible."] if count else []


def _title(entry: Entry) -> str:
    return " -> ".join(filter(None, (entry["old"], entry["new"])))


def _body(entry: Entry) -> Iterator[str]:
    summary, reasons = entry["summary"], entry["reasons"]
    yield summary[0].upper() + summary[1:] + (":" if reasons else ".")
    yield from (f"  {reason}" for reason in reasons)
    changes = [*_layers(entry["layers"]), *map(_tensor, entry["tensors"])]
    yield from changes[:_MOST_CHANGES]
    if (more := len(changes) - _MOST_CHANGES) > 0:
        yield f"and {counted(more, 'more change')}, which --format json lists"
    if counts := entry["parameters"]:
        gain = counts["new"] - counts["old"]
        after = f" -> {counts['new']:,} ({gain:+,})" if gain else ", as before"
        yield f"parameters: {counts['old']:,}{after}"
    for what in ("constructor", "forward"):
        if (sides := entry[what]) and sides["old"] != sides["new"]:
            yield f"{what}:"
            yield from (f"- {sides['old']}", f"+ {sides['new']}")
    yield from (f"note: {note}" for note in entry["notes"])


def _layers(layers: list[Entry]) -> Iterator[str]:
    """The same change in each pass of a repeat takes one line."""
    alike: dict[str, list[str]] = {}
    for layer in layers:
        line = _layer(layer)
        is_shared = layer["change"] != "renamed"
        alike.setdefault(_POSITION.sub("", line) if is_shared else line, []).append(
            line
        )
    for first, *others in alike.values():
        yield f"{first}, and {len(others):,} more like it" if others else first


def _layer(layer: Entry) -> str:
    name = (
        _title(layer) if layer["change"] == "renamed" else layer["new"] or layer["old"]
    )
    details = "; ".join(
        f"{each['what']} {_from_to(each)}"
        + ("" if each["in_eval"] else " (no effect in eval mode)")
        for each in layer["details"]
    )
    is_said = any(each["what"] in ("type", "formula") for each in layer["details"])
    type_ = "" if is_said else f" ({layer['type']})"
    return f"{_SIGNS[layer['change']]} {name}{type_}" + (details and f": {details}")


def _tensor(tensor: Entry) -> str:
    if tensor["old"] and tensor["new"]:
        return f"~ {tensor['key']}: {_from_to(tensor)}"
    sign = "+" if tensor["new"] else "-"
    return f"{sign} {tensor['key']} ({_cut(tensor['new'] or tensor['old'])})"


def _from_to(sides: Entry) -> str:
    return f"{_cut(sides['old'] or 'none')} -> {_cut(sides['new'] or 'none')}"


def _cut(text: str) -> str:
    return text if len(text) <= _LONGEST_VALUE else text[:_LONGEST_VALUE] + "..."
