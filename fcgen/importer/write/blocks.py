"""Making one block of a class's uses, with a param wherever they differ."""

import re
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace

from fcgen.compiler.catalog.layers import KINDS
from fcgen.importer.record.construction import arguments_of
from fcgen.importer.write.entries import (
    DraftBlock,
    DraftBody,
    DraftEntry,
    OptionValue,
    ResultRef,
    SizeOf,
    SpecExpression,
)
from fcgen.importer.write.naming import class_name, fresh, size_names

_WIDTHS = ("out_features", "out_channels", "hidden_size", "dim_feedforward", "groups")
Column = tuple[OptionValue, ...]  # one value from each use


def can_vary(entry: DraftEntry, key: str) -> bool:
    """Whether a param may stand for this option."""
    value, kind = entry.options[key], KINDS.get(entry.kind)
    if kind and any(each.name == key and each.accepts.fixed for each in kind.options):
        return False
    if key in ("frozen", "buffer", "dims", "dim", "value") and entry.kind != "block":
        return False
    if key.startswith("args.") and type(value) is tuple:
        return False  # A param would hand the author's class a tuple for its list.
    items = value if type(value) is tuple else (value,)
    return bool(items) and all(
        isinstance(each, int | float | SpecExpression) for each in items
    )


def outline(
    entries: Sequence[DraftEntry], outputs: Sequence[ResultRef] = ()
) -> Hashable:
    """All about the entries but the values that may vary."""
    numbers = {entry: number for number, entry in enumerate(entries)}

    def plain(value: OptionValue) -> OptionValue:
        if isinstance(value, DraftEntry):
            return numbers.get(value)
        is_nested = isinstance(value, tuple | SizeOf)
        return tuple(map(plain, value)) if is_nested else value

    def option(entry: DraftEntry, key: str, value: OptionValue) -> OptionValue:
        if not can_vary(entry, key):
            return key, plain(value)
        return key, len(value) if type(value) is tuple else isinstance(value, bool)

    return plain(tuple(outputs)), *(
        (
            (entry.kind, entry.name, plain(entry.sources), len(entry.layers)),
            entry.body and entry.body.block,
            tuple(option(entry, *each) for each in entry.options.items()),
            tuple((len(each.shape), each.dtype) for each in entry.results),
        )
        for entry in entries
    )


def find_blocks(root: DraftBody, taken: set[str]) -> list[DraftBlock]:
    """Give every `block` entry its block and its params. Inner blocks come first."""
    blocks: list[DraftBlock] = []
    waiting = list(_uses(root))
    while waiting:
        by_class: dict[str, list[DraftEntry]] = {}
        for use in waiting:
            by_class.setdefault(_class_of(use), []).append(use)
        # Wait for all of a class's uses, unless it holds uses of itself.
        uses = next(
            (each for each in by_class.values() if all(map(_is_ready, each))),
            [use for use in by_class[_class_of(waiting[0])] if _is_ready(use)],
        )
        for alike in _alike(uses):
            blocks.append(_unify(alike, class_name(_class_of(alike[0]), taken)))
        waiting = [use for use in waiting if _body(use).block is None]
    return blocks


def _body(use: DraftEntry) -> DraftBody:
    assert use.body is not None
    return use.body


def _uses(body: DraftBody) -> Iterator[DraftEntry]:
    for entry in body.walk():
        if entry.body:
            yield from _uses(entry.body)
            yield entry


def _class_of(use: DraftEntry) -> str:
    cls = type(_body(use).trace.module)
    is_container = cls.__name__ in ("Module", "ModuleDict", "ModuleList", "Sequential")
    return (use.name or "Group") if is_container else cls.__name__


def _is_ready(use: DraftEntry) -> bool:
    return all(each.body.block for each in _body(use).walk() if each.body)


def _outline(body: DraftBody) -> Hashable:
    return outline(list(body.walk()), body.outputs)


def _alike(uses: list[DraftEntry]) -> list[list[DraftEntry]]:
    groups: dict[Hashable, list[DraftEntry]] = {}
    for use in uses:
        groups.setdefault(_outline(_body(use)), []).append(use)
    # A use that lacks one step, as a ResNet block may lack its downsample, gets `when`.
    for key, group in list(groups.items()):
        full = _body(group[0])
        for position, step in enumerate(full.layers if key in groups else ()):
            if step.name and len(step.sources) == 1 and len(step.results) == 1:
                lacking = _outline(_copy(full, without=step))
                if lacking != key and all(
                    each.when is True
                    for each in _body(groups.get(lacking, group)[0]).walk()
                ):
                    for use in groups.pop(lacking, ()):
                        use.body = _filled_up(_body(use), full, position)
                        group.append(use)
    order = {use: number for number, use in enumerate(uses)}
    return [sorted(group, key=order.__getitem__) for group in groups.values()]


def _copy(body: DraftBody, without: DraftEntry | None = None) -> DraftBody:
    others: dict[DraftEntry, DraftEntry] = {}

    def copy(entry: DraftEntry) -> DraftEntry:
        others[entry] = replace(entry, layers=[copy(each) for each in entry.layers])
        return others[entry]

    def move(value: OptionValue) -> OptionValue:
        if isinstance(value, ResultRef):
            if value.entry is without:
                return move(value.entry.sources[0])
            return ResultRef(others.get(value.entry, value.entry), value.part)
        if isinstance(value, SizeOf):
            return SizeOf(move(value.result), value.axis)
        return tuple(map(move, value)) if type(value) is tuple else value

    parts = [
        [copy(each) for each in entries if each is not without]
        for entries in (body.inputs, body.tensors, body.layers)
    ]
    for entry in others.values():
        entry.sources = move(entry.sources)
        entry.options = {key: move(value) for key, value in entry.options.items()}
    return DraftBody(
        body.trace, parts[0], parts[1], parts[2], list(map(move, body.outputs))
    )


def _filled_up(body: DraftBody, full: DraftBody, position: int) -> DraftBody:
    """A copy of `full` with the values of `body`, and the step that it lacks off."""
    result = _copy(full)
    result.trace, off = body.trace, list(result.layers[position].walk())
    kept = [each for each in result.walk() if each not in off]
    for mine, theirs in zip(kept, body.walk(), strict=True):
        mine.results = theirs.results
        mine.options |= {k: v for k, v in theirs.options.items() if can_vary(theirs, k)}
    for each in off:
        each.when = None
    return result


def _unify(uses: list[DraftEntry], name: str) -> DraftBlock:
    bodies = [_body(use) for use in uses]
    rows = list(zip(*(body.walk() for body in bodies), strict=True))
    taken = {row[0].name for row in rows}
    shapes = [[body.inputs[at].results[0].shape[1:] for body in bodies]
              for at in range(len(bodies[0].inputs))]  # fmt: skip
    sizes, widths = size_names(bodies[0], shapes, taken)
    params: dict[str, Column] = {}
    arguments = [arguments_of(body.trace.module) or {} for body in bodies]

    def param(column: Column, wanted: str) -> SpecExpression:
        known = next(each for each in column if each is not None)
        for key in arguments[0]:
            if _times(column, tuple(each.get(key) for each in arguments)) == 1:
                wanted = key if type(known) is not bool or key == wanted else wanted
                break
        wanted = fresh(wanted, taken)
        params[wanted] = tuple(known if each is None else each for each in column)
        return SpecExpression(wanted)

    def general(entry: DraftEntry, key: str, column: Column) -> OptionValue:
        is_width = key in _WIDTHS or key.startswith("shape.") or entry.kind == "block"
        differs = len(set(column) - {None}) > 1
        if key in params and _times(column, params[key]) == 1 and None in column:
            return SpecExpression(key)
        known = params | widths if differs else widths
        for factors in ((1,), (2, 3, 4, 6, 8) if is_width or differs else ()):
            for other, values in known.items():
                factor = _times(column, values)
                is_like = differs or (is_width and values[0] >= 8)
                if (
                    factor in factors
                    and is_like
                    and _suits(key, other, widths, is_width)
                ):
                    return SpecExpression(
                        other if factor == 1 else f"{factor} * {other}"
                    )
        if not differs:
            return next(each for each in column if each is not None)
        return param(column, _wanted(entry, key))

    # Options that are off in some uses go last, so that they can follow other params.
    for row in sorted(rows, key=lambda row: any(each.when is None for each in row)):
        first = row[0]
        for key in [key for key in first.options if can_vary(first, key)]:
            column = tuple(None if e.when is None else e.options[key] for e in row)
            first.options[key] = general(first, key, column)
    for row in rows:
        present = tuple(each.when is not None for each in row)
        is_optional = not all(present) and row[0] in bodies[0].layers
        row[0].when = param(present, f"has_{row[0].name}") if is_optional else True
    defaults = {key: max(column, key=column.count) for key, column in params.items()}
    block = DraftBlock(name, bodies[0], defaults, sizes)
    for number, use in enumerate(uses):
        _body(use).block = block
        use.options = {key: column[number] for key, column in params.items()}
    return block


def _suits(key: str, other: str, widths: dict[str, Column], is_width: bool) -> bool:
    return other not in widths or is_width or key.startswith(("_", "args."))


def _times(column: Column, other: Column) -> int | None:
    """The whole number by which each value is the other column's. None is any value."""
    pairs = [(a, b) for a, b in zip(column, other, strict=True) if a is not None]
    if all(type(a) is type(b) and a == b for a, b in pairs):
        return 1
    if all(type(a) is type(b) is int and b > 0 for a, b in pairs):
        factor: int = pairs[0][0] // pairs[0][1]
        if all(a == factor * b for a, b in pairs):
            return factor
    return None


def _wanted(entry: DraftEntry, key: str) -> str:
    if key.startswith("_"):
        return "size" if type(entry.options[key]) is int else "factor"
    if key.startswith("shape."):
        return f"{entry.name}_size"
    if key == "p":
        return entry.kind
    return re.sub(r"^init\.\w+\.", "init_", key).removeprefix("args.").replace(".", "_")
