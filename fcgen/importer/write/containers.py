"""Submodules that need no block of their own: chains, lists and single steps."""

from dataclasses import replace
from itertools import pairwise
from typing import Any

from torch import nn

from fcgen.importer.record.graph import Unsupported, has_state
from fcgen.importer.write.entries import Body, Entry, Ref, SizeOf


def is_numbered(module: nn.Module) -> bool:
    return any(name.isdigit() for name, _ in module.named_children())


def is_chain(module: nn.Module) -> bool:
    return is_numbered(module) or isinstance(module, nn.Sequential)


def refs_in(entry: Entry) -> list[Ref]:
    """Every result that the entry itself reads."""
    found = list(entry.sources)
    for key, value in entry.options.items():
        if key == "of":
            found += value
        elif isinstance(value, Ref | SizeOf) and key not in ("tie", "layer"):
            found.append(value if isinstance(value, Ref) else value.result)
    return found


def moved(entry: Entry, others: dict[Entry, Ref]) -> Entry:
    """The entry, changed to read other results."""

    def move(value: Any) -> Any:
        if isinstance(value, Ref):
            return others.get(value.entry, value)
        if isinstance(value, SizeOf):
            return SizeOf(move(value.result), value.axis)
        return tuple(map(move, value)) if type(value) is tuple else value

    entry.sources = move(entry.sources)
    entry.options = {key: move(value) for key, value in entry.options.items()}
    for each in entry.layers:
        moved(each, others)
    return entry


def _gives_last(body: Body) -> bool:
    last = (body.layers or body.inputs)[-1]
    return body.outputs == [Ref(last)] and not body.tensors


def _own_calls(body: Body) -> list[Entry]:
    """Where a subclass of a layer runs that layer."""
    module = body.frame.module
    return [each for each in body.layers if each.modules[:2] == (module, module)]


def is_layer_with_steps(body: Body) -> bool:
    """Whether it is a layer's subclass whose other steps have no keys."""
    with_keys = [
        each for each in body.layers if each.name and has_state(each.modules[0])
    ]
    is_alone = len(_own_calls(body)) == 1 and not with_keys
    return is_alone and len(body.layers) > 1 and _gives_last(body)


def as_entry(body: Body) -> Entry | None:
    """The one entry that does what the body does with the same keys, if not a block."""
    module, layers, is_simple = body.frame.module, body.layers, _gives_last(body)
    if is_simple and not layers:
        return Entry("identity", sources=(body.outputs[0],))
    if is_simple and len(layers) == 1 and not is_chain(module):
        is_bare = not has_state(module) and layers[0].kind != "block"
        if is_bare or _own_calls(body):
            return layers[0]
    if _own_calls(body) and has_state(module):
        raise Unsupported("it adds steps to the layer that it is a subclass of")
    if not is_chain(module):
        return None
    entry = (_chain(body) or _passes(body)) if is_simple else None
    if entry is None and is_numbered(module) and has_state(module):
        raise Unsupported(
            "a spec numbers only layers that run one straight after the other, and "
            f"the parts of this {type(module).__name__} do not",
            "move what runs between them into the parts themselves",
            layers[0].place if layers else None,
        )
    if entry is None:
        for each in layers:
            each.name = "" if each.name.isdigit() else each.name
    return entry


def _in_position(layers: list[Entry]) -> bool:
    return all(
        not each.name.isdigit()
        or each.name == str(position)
        or not has_state(each.modules[0])
        for position, each in enumerate(layers)
    )


def _chain(body: Body) -> Entry | None:
    kind, layers, x = "sequential", body.layers, Ref(body.inputs[0])
    last = layers[-1]
    summed = set(last.options["of"]) if last.kind == "add" else set()
    if len(layers) > 1 and summed == {x, Ref(layers[-2])}:
        kind, layers = "residual", layers[:-1]
    before = [x, *map(Ref, layers)]
    for each, previous in zip(layers, before, strict=False):
        is_link = each.kind != "use" and len(each.sources) < 2
        if not is_link or set(refs_in(each)) - {previous}:
            return None
    placed: list[Entry] = []
    for each, previous in zip(layers, before, strict=False):
        # A slice of another chain keeps its numbers, so those before it are filled.
        if each.name.isdigit():
            given = [previous.entry.results[previous.part]]
            for _ in range(len(placed), int(each.name)):
                placed.append(Entry("identity", "", (previous,), results=given))
        placed.append(each)
    if not _in_position(placed):
        return None
    for each in placed:
        each.name = "" if each.name.isdigit() else each.name
    return Entry(kind, sources=(x,), layers=placed)


def _passes(body: Body) -> Entry | None:
    """Blocks that each read the one before, and also the same outer results."""
    layers, first = body.layers, body.layers[0]
    if any(each.kind != "block" or not each.name.isdigit() for each in layers):
        return None
    if not _in_position(layers) or len({len(each.sources) for each in layers}) > 1:
        return None
    carried = [at for at, ref in enumerate(layers[-1].sources) if ref.entry in layers]
    at = carried[0] if carried else 0
    before, after = first.sources[:at], first.sources[at + 1 :]
    if any(b.sources != (*before, Ref(a), *after) for a, b in pairwise(layers)):
        return None
    sources = (*before, Ref(Entry("input", "input")), *after)
    passes = [replace(each, name="", sources=sources) for each in layers]
    return Entry("repeat", sources=(first.sources[at],), layers=passes)
