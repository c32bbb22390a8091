"""Telling which drafts differ only in values that a param could stand for."""

from collections.abc import Hashable, Sequence

from fcgen.compiler.catalog.layers import KINDS
from fcgen.importer.write.entries import (
    DraftBody,
    DraftEntry,
    Estimate,
    OptionValue,
    ResultRef,
    SpecExpression,
)

LOOPS = ("repeat", "parallel")
_STRUCTURAL = ("frozen", "buffer", "persistent", "dims", "dim", "value")


def variable_options(entry: DraftEntry) -> list[str]:
    """The keys of those that a param may stand for."""
    return [key for key in entry.options if _can_vary(entry, key)]


def _can_vary(entry: DraftEntry, key: str) -> bool:
    value, kind = entry.options[key], KINDS.get(entry.kind)
    if entry.kind == "block" or (entry.kind in LOOPS and key == "in"):
        return True
    if kind and any(each.name == key and each.accepts.fixed for each in kind.options):
        return False
    if key in _STRUCTURAL or isinstance(value, Estimate):
        return False
    if key.startswith("args.") and type(value) is tuple:
        return False  # A param would hand the author's class a tuple for its list.
    items = value if type(value) is tuple else (value,)
    return bool(items) and all(
        isinstance(x, int | float | SpecExpression) for x in items
    )


def outline(
    entries: Sequence[DraftEntry],
    outputs: Sequence[ResultRef] = (),
    with_names: bool = True,
) -> Hashable:
    """All about the entries but the values that may vary."""
    numbers = {entry: number for number, entry in enumerate(entries)}

    def plain(value: OptionValue) -> Hashable:
        if isinstance(value, DraftEntry):
            return numbers.get(value)
        return tuple(map(plain, value)) if isinstance(value, tuple) else value

    def option(entry: DraftEntry, key: str, value: OptionValue) -> Hashable:
        if not _can_vary(entry, key):
            return key, None if isinstance(value, Estimate) else plain(value)
        if entry.kind in ("block", *LOOPS):  # Their lists may have any length.
            return key
        return key, len(value) if type(value) is tuple else isinstance(value, bool)

    return plain(tuple(outputs)), *(
        (
            (entry.kind, plain(entry.sources), len(entry.layers)),
            entry.name if with_names or "." not in entry.name else "",
            entry.block,
            tuple(option(entry, *each) for each in entry.options.items()),
            tuple((len(each.shape), each.dtype) for each in entry.results),
        )
        for entry in entries
    )


def body_outline(body: DraftBody) -> Hashable:
    return outline(body.walk(), body.outputs)
