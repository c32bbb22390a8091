"""Laying a spec's data out as YAML, as a person would: a layer a line where it fits."""

import json
import re
import textwrap
from collections.abc import Iterator
from typing import Any

import yaml

from fcgen.importer.write.entries import DraftEntry

WIDTH = 88
_ALWAYS_OPEN = ("layers", "blocks", "inputs", "tensors")
LaidOutLine = tuple[str, DraftEntry | None]  # with the entry that it belongs to


class LayerItem(dict[str, Any]):
    """An item of a list of layers."""

    def __init__(self, entry: DraftEntry) -> None:
        super().__init__()
        self.entry = entry


def lay_out(spec: dict[str, Any]) -> list[LaidOutLine]:
    return list(_mapping(spec, 0, None))


def _scalar(value: Any, in_flow: bool) -> str:
    if isinstance(value, float):
        return re.sub(r"e([-+])0", r"e\1", repr(value)).replace("inf", ".inf")
    if not isinstance(value, str):
        return json.dumps(value)
    is_special = value == "None" or re.match(r"[-+.]?\d[\w.+-]*$", value)
    if value.isprintable() and not is_special and not (in_flow and "," in value):
        try:
            read = yaml.safe_load(f"{{a: {value}}}" if in_flow else f"a: {value}")
        except (yaml.YAMLError, ValueError):
            read = None
        if read == {"a": value}:
            return value
    return yaml.safe_dump(str(value), default_style='"', width=2**30).strip()


def _flow(value: Any, in_flow: bool = True) -> str:
    if isinstance(value, LayerItem) and len(value) == 1:
        ((kind, options),) = value.items()
        return kind if options == {} else f"{kind}: {_flow(options, in_flow)}"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{k}: {_flow(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_flow, value))}]"
    return _scalar(value, in_flow)


def _holds_layers(value: Any) -> bool:
    if isinstance(value, dict):
        return any(map(_holds_layers, value.values()))
    return isinstance(value, list) and any(type(each) is LayerItem for each in value)


def _is_short(layers: Any) -> bool:
    """Whether a list of layers reads well on one line."""
    return len(layers) <= 2 and not any(map(_holds_layers, layers))


def _mapping(
    data: dict[str, Any], indent: int, entry: DraftEntry | None
) -> Iterator[LaidOutLine]:
    for key, value in data.items():
        head = f"{' ' * indent}{key}:"
        line = f"{head} {_flow(value, False)}"
        fits = len(line) <= WIDTH
        if isinstance(value, list) and _holds_layers(value):
            if fits and entry and _is_short(value):
                yield line, entry
                continue
            yield head, entry
            for item in value:
                yield from _item(item, indent + 2)
        elif isinstance(value, dict) and value:
            is_open = key in _ALWAYS_OPEN or (key in ("init", "params") and not indent)
            if "layers" in value:
                is_open = not (entry and len(value["layers"]) == 1)
            if fits and not is_open:
                yield line, entry
                continue
            yield head, entry
            yield from _mapping(value, indent + 2, entry)
        elif isinstance(value, tuple) and not fits:
            yield head, entry
            yield from ((each, entry) for each in _wrapped(_flow(value), indent + 2))
        elif isinstance(value, str) and not fits and _can_fold(value):
            yield f"{head} >-", entry
            yield from ((each, entry) for each in _wrapped(value, indent + 2))
        else:
            yield line, entry


def _can_fold(text: str) -> bool:
    """Whether YAML would join its lines to the same text again."""
    return text.isprintable() and " ".join(text.split()) == text


def _wrapped(text: str, indent: int) -> list[str]:
    margin = " " * indent
    return textwrap.wrap(
        text,
        WIDTH,
        initial_indent=margin,
        subsequent_indent=margin,
        break_on_hyphens=False,
        break_long_words=False,
    )


def _item(item: LayerItem, indent: int) -> Iterator[LaidOutLine]:
    line = f"{' ' * indent}- {_flow(item, False)}"
    is_quoted = len(item) > 1 and '"' in line
    if len(line) <= WIDTH and not _holds_layers(item) and not is_quoted:
        yield line, item.entry
        return
    (first, entry), *rest = _mapping(item, indent + 2, item.entry)
    yield f"{' ' * indent}- {first.lstrip()}", entry
    yield from rest
