"""Submodules that need no block of their own: chains, lists and single steps."""

from dataclasses import replace
from itertools import pairwise

from torch import nn

from fcgen.importer.record.graph import Unsupported, has_state
from fcgen.importer.write.entries import DraftBody, DraftEntry, ResultRef


def is_numbered(module: nn.Module) -> bool:
    return any(name.isdigit() for name, _ in module.named_children())


def is_chain(module: nn.Module) -> bool:
    return is_numbered(module) or isinstance(module, nn.Sequential)


def _gives_last(body: DraftBody) -> bool:
    last = (body.layers or body.inputs)[-1]
    return body.outputs == [ResultRef(last)] and not body.tensors


def _own_calls(body: DraftBody) -> list[DraftEntry]:
    """Where a subclass of a layer runs that layer."""
    module = body.trace.module
    return [each for each in body.layers if each.modules[:2] == (module, module)]


def is_layer_with_steps(body: DraftBody) -> bool:
    """Whether it is a layer's subclass whose other steps have no keys."""
    has_keys = any(each.has_keys for each in body.layers)
    is_alone = len(_own_calls(body)) == 1 and not has_keys
    return is_alone and len(body.layers) > 1 and _gives_last(body)


def as_entry(body: DraftBody) -> DraftEntry | None:
    """The one entry that does what the body does with the same keys, if not a block."""
    module, layers, is_simple = body.trace.module, body.layers, _gives_last(body)
    if is_simple and not layers:
        return DraftEntry("identity", sources=(body.outputs[0],))
    if is_simple and len(layers) == 1 and not is_chain(module):
        is_bare = not has_state(module) and layers[0].kind != "block"
        if is_bare or _own_calls(body):
            return layers[0]
    if _own_calls(body) and has_state(module):
        raise Unsupported("it adds steps to the layer that it is a subclass of")
    if not is_chain(module):
        return None
    entry = (_chain(body) if is_simple else None) or _passes(body)
    if entry is None and is_numbered(module) and has_state(module):
        raise Unsupported(
            "a spec numbers only layers that run one straight after the other, and "
            f"the parts of this {type(module).__name__} do not",
            "move what runs between them into the parts themselves",
            layers[0].call_site if layers else None,
        )
    for each in layers:
        each.name = "" if each.name.isdigit() else each.name
    return entry


def _in_position(layers: list[DraftEntry]) -> bool:
    numbered = ((at, x) for at, x in enumerate(layers) if x.name.isdigit())
    return all(each.name == str(at) or not each.has_keys for at, each in numbered)


def _chain(body: DraftBody) -> DraftEntry | None:
    kind, layers, x = "sequential", body.layers, ResultRef(body.inputs[0])
    last = layers[-1]
    summed = set(last.options["of"]) if last.kind == "add" else set()
    if len(layers) > 1 and summed == {x, ResultRef(layers[-2])}:
        kind, layers = "residual", layers[:-1]
    before = [x, *map(ResultRef, layers)]
    for each, previous in zip(layers, before, strict=False):
        is_link = each.kind != "use" and len(each.sources) < 2
        if not is_link or set(each.reads()) - {previous}:
            return None
    placed: list[DraftEntry] = []
    for each, previous in zip(layers, before, strict=False):
        # A slice of another chain keeps its numbers, so those before it are filled.
        if each.name.isdigit():
            given = [previous.entry.results[previous.part]]
            for _ in range(len(placed), int(each.name)):
                placed.append(DraftEntry("identity", "", (previous,), results=given))
        placed.append(each)
    return (
        DraftEntry(kind, sources=(x,), layers=placed) if _in_position(placed) else None
    )


def is_carried(ref: ResultRef) -> bool:
    """Whether it stands, in a pass of a repeat, for the results of the pass before."""
    return ref.entry.kind == "input" and ref.entry.name in ("input", "prev")


def _passes(body: DraftBody) -> DraftEntry | None:
    """Blocks that each read all results of the one before, and the same outer results."""
    layers = body.layers
    if not layers or any(e.kind != "block" or not e.name.isdigit() for e in layers):
        return None

    def results(entry: DraftEntry) -> list[ResultRef]:
        return [ResultRef(entry, part) for part in range(len(entry.results))]

    first, last = layers[0], layers[-1]
    if body.tensors or body.outputs != results(last) or not _in_position(layers):
        return None
    start = next((n for n, ref in enumerate(last.sources) if ref.entry in layers), 0)
    end = start + len(last.results)
    before, after = first.sources[:start], first.sources[end:]
    if end > len(first.sources) or any(
        b.sources != (*before, *results(a), *after) for a, b in pairwise(layers)
    ):
        return None
    carried = DraftEntry("input", "input" if end == start + 1 else "prev")
    sources = (*before, ResultRef(carried), *after) if before or after else ()
    passes = [replace(each, name="", sources=sources) for each in layers]
    return DraftEntry("repeat", sources=first.sources[start:end], layers=passes)
