"""Names for what the model's own code left unnamed, or named as no spec may."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence

from fcgen.compiler.catalog.families import Family
from fcgen.compiler.catalog.kind import Kind
from fcgen.compiler.catalog.layers import KINDS
from fcgen.compiler.diagnostics import NOWHERE, Problem
from fcgen.compiler.read.spec import Given
from fcgen.compiler.resolve import names
from fcgen.importer.write.entries import DraftBody, DraftEntry, OptionValue
from fcgen.importer.write.outlines import LOOPS

_VAGUE = re.compile(r"(x|y|h|o|t|out|output|result|input|inputs|args|res|tmp)\d*|_.*")
_AXES = {
    1: ("features",),
    2: ("seq", "width"),
    3: ("channels", "height", "width"),
    4: ("channels", "depth", "height", "width"),
}


def _passes(check: Callable[..., None], name: str, *more: object) -> bool:
    try:
        check(Given(name, NOWHERE), "a name", *more)
    except Problem:
        return False
    return True


def is_allowed(name: str) -> bool:
    return name != "batch" and _passes(names.check_attribute, name, True)


def fresh(wanted: str, taken: set[str]) -> str:
    """An allowed name like the wanted one, which is then taken."""
    wanted = re.sub(r"\W", "_", wanted, flags=re.ASCII).lstrip("_0123456789") or "value"
    choices = names.numbered_names(wanted)
    name = next(each for each in choices if each not in taken and is_allowed(each))
    taken.add(name)
    return name


def class_name(wanted: str, taken: set[str]) -> str:
    words = re.findall(r"[A-Za-z0-9]+", wanted)
    name = "".join(word[0].upper() + word[1:] for word in words)
    is_kind = any(name == kind.torch_class for kind in KINDS.values())
    if is_kind or not _passes(names.check_class, name):
        name = f"Custom{name}"
    return fresh(name, taken)


def stem(entry: DraftEntry) -> str:
    if entry.block:
        return names.snake_case(entry.block.name)
    return (KINDS[entry.kind].stem if entry.kind in KINDS else "") or entry.kind


def name_entries(
    layers: Sequence[DraftEntry],
    referred: set[DraftEntry],
    taken: set[str],
    by_position: bool,
) -> tuple[dict[DraftEntry, str], set[DraftEntry]]:
    """What each entry is called, and the entries for which the spec must say so."""
    counts: Counter[str] = Counter()
    automatic, chosen = {}, {}
    for entry in layers:
        counts[stem(entry)] += 1
        automatic[entry] = names.numbered(stem(entry), counts[stem(entry)])
        says_more = by_position or entry.name != stem(entry)
        if entry.has_keys or (says_more and is_allowed(entry.name)):
            chosen[entry] = entry.name.replace(".", "_")
    if by_position:
        return automatic | chosen, set(chosen)
    taken |= set(chosen.values())
    reserved = set(automatic.values())
    for entry in layers:
        label = entry.results[0].label if len(entry.results) == 1 else ""
        is_telling = is_allowed(label) and not _VAGUE.fullmatch(label)
        if entry not in chosen and entry in referred and is_telling:
            chosen[entry] = fresh(label, taken | reserved)
            taken.add(chosen[entry])
    clashes = [e for e in layers if e not in chosen and automatic[e] in taken]
    taken |= reserved
    for entry in clashes:
        chosen[entry] = fresh(stem(entry), taken)
    stated = {e for e in chosen if chosen[e] != automatic[e] or "." in e.name}
    return automatic | chosen, stated


def loop_variables(entries: Sequence[DraftEntry]) -> set[str]:
    found = set()
    for entry in entries:
        if entry.kind in LOOPS:
            items = entry.options.get("for", ())
            found |= {items} if isinstance(items, str) else set(items)
            found |= {entry.options["index"]} if "index" in entry.options else set()
    return found


def _layers(body: DraftBody) -> Iterator[tuple[Kind, int]]:
    """The kind of each, at any depth, and the rank of its result."""
    for entry in body.walk():
        if entry.body:
            yield from _layers(entry.body)
        elif entry.kind in KINDS:
            yield KINDS[entry.kind], len(entry.results[0].shape)


def size_names(
    body: DraftBody,
    shapes: list[list[tuple[int, ...]]],
    taken: set[str],
    arguments: Mapping[str, tuple[OptionValue, ...]],
) -> tuple[list[tuple[str, ...]], dict[str, tuple[int, ...]]]:
    """Names for the sizes of a block's inputs, whose shapes in each use are given.

    A width takes the name of a constructor's argument that equals it. Also returns,
    for each name that counts features, its value in each use.
    """
    layers = list(_layers(body))
    is_1d = any(kind.spatial_axes == 1 for kind, _ in layers)
    is_last = any(kind.family is Family.LINEAR and rank == 4 for kind, rank in layers)
    is_last &= all(kind.spatial_axes < 2 for kind, _ in layers)
    named: dict[tuple[str, tuple[int, ...]], str] = {}
    sizes: list[tuple[str, ...]] = []
    widths = {}
    for entry, uses in zip(body.inputs, shapes, strict=True):
        rank = len(uses[0])
        words = _AXES.get(rank, tuple(f"size{axis + 1}" for axis in range(rank)))
        if rank == 2 and is_1d:
            words = "channels", "length"
        elif rank == 3 and is_last:
            words = "height", "width", "channels"
        shape = []
        for word, column in zip(words, zip(*uses, strict=True), strict=True):
            is_width = word in ("features", "channels") or (word, rank) == ("width", 2)
            if (word, column) not in named:
                equal = [name for name in arguments if arguments[name] == column]
                wanted = f"{entry.results[0].label}_{word}" if sizes else word
                if is_width and equal and equal[0] not in taken:
                    wanted = equal[0]
                elif wanted in taken or wanted in arguments:
                    wanted = f"in_{wanted}"
                named[word, column] = fresh(wanted, taken)
            shape.append(named[word, column])
            if is_width:
                widths[shape[-1]] = column
        sizes.append(tuple(shape))
    return sizes, widths
