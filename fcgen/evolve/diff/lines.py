"""A report as lines of words, for the formats that people read."""

import re
from collections.abc import Iterator, Sequence
from os.path import commonprefix

from fcgen.evolve.compare.changes import LayerChange, OptionChange, TensorChange
from fcgen.evolve.diff.report import Report
from fcgen.text import counted, short

_MOST_CHANGES = 40
_LONGEST_VALUE = 100
_CONTEXT = 30  # characters kept before the first that differs
_POSITION = re.compile(r"(?<=\w\.)\d+(?=\.[^\W\d])")
_SIGNS = {"added": "+", "removed": "-", "renamed": ">", "changed": "~"}


def unchanged(reports: Sequence[Report]) -> list[str]:
    count = sum(not report["changed"] for report in reports)
    return [f"{counted(count, 'spec')} unchanged, and so compatible."] if count else []


def title(report: Report | LayerChange) -> str:
    return " -> ".join(filter(None, (report["old"], report["new"])))


def body(report: Report) -> Iterator[str]:
    summary, reasons = report["summary"], report["reasons"]
    yield summary[0].upper() + summary[1:] + (":" if reasons else ".")
    yield from (f"  {reason}" for reason in reasons)
    changes = [*_layers(report["layers"]), *map(_tensor, report["tensors"])]
    yield from changes[:_MOST_CHANGES]
    if (more := len(changes) - _MOST_CHANGES) > 0:
        yield f"and {counted(more, 'more change')}, which --format json lists"
    if counts := report["parameters"]:
        gain = counts["new"] - counts["old"]
        after = f" -> {counts['new']:,} ({gain:+,})" if gain else ", as before"
        yield f"parameters: {counts['old']:,}{after}"
    signatures = {"constructor": report["constructor"], "forward": report["forward"]}
    for what, sides in signatures.items():
        if sides and sides["old"] != sides["new"]:
            yield f"{what}:"
            yield from (f"- {sides['old']}", f"+ {sides['new']}")
    yield from (f"note: {note}" for note in report["notes"])


def _layers(layers: list[LayerChange]) -> Iterator[str]:
    """The same change in each pass of a repeat takes one line."""
    alike: dict[str, list[str]] = {}
    for layer in layers:
        line = _layer(layer)
        key = line if layer["change"] == "renamed" else _POSITION.sub("", line)
        alike.setdefault(key, []).append(line)
    for first, *others in alike.values():
        yield f"{first}, and {len(others):,} more like it" if others else first


def _layer(layer: LayerChange) -> str:
    name = (
        title(layer) if layer["change"] == "renamed" else layer["new"] or layer["old"]
    )
    details = "; ".join(
        f"{each['what']} {_from_to(each)}"
        + ("" if each["in_eval"] else " (no effect in eval mode)")
        for each in layer["details"]
    )
    is_said = any(each["what"] in ("type", "formula") for each in layer["details"])
    type_ = "" if is_said else f" ({layer['type']})"
    heading = f"{_SIGNS[layer['change']]} {name}{type_}"
    return f"{heading}: {details}" if details else heading


def _tensor(tensor: TensorChange) -> str:
    if tensor["old"] and tensor["new"]:
        return f"~ {tensor['key']}: {_from_to(tensor)}"
    sign = "+" if tensor["new"] else "-"
    return f"{sign} {tensor['key']} ({_cut(tensor['new'] or tensor['old'])})"


def _from_to(sides: OptionChange | TensorChange) -> str:
    old, new = sides["old"] or "none", sides["new"] or "none"
    alike = len(commonprefix([old, new]))
    is_long = max(len(old), len(new)) > _LONGEST_VALUE
    if is_long and alike > 2 * _CONTEXT:  # Lest the cut hide where they differ.
        start = alike - _CONTEXT
        old, new = f"...{old[start:]}", f"...{new[start:]}"
    return f"{_cut(old)} -> {_cut(new)}"


def _cut(text: str | None) -> str:
    return short(text or "none", _LONGEST_VALUE)
