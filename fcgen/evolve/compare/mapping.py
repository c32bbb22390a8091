"""The old key that each new key must take its tensor from, for outputs to stay equal."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence

from fcgen.compiler.resolve.network import Result
from fcgen.evolve.compare.graph import ValueGraph, Vertex, number, without_weights
from fcgen.text import listed


class NoMapping(Exception):
    """Says why no renaming of keys is sure to do."""


def map_keys(old: ValueGraph, new: ValueGraph) -> dict[str, str]:
    """Layers are matched by their place in the graph alone, never by name or shape."""
    forms = number(old, new, without_weights)
    if [forms[each] for each in old.outputs] != [forms[each] for each in new.outputs]:
        raise NoMapping("the two networks do not compute the same, whatever the keys")
    sources: dict[str, str] = {}  # between tensors, each known by its first key
    for was, now in _pairs(zip(old.outputs, new.outputs, strict=True), forms):
        for old_key, new_key in zip(was.keys, now.keys, strict=True):
            source = sources.setdefault(new.tensors[new_key], old.tensors[old_key])
            if source != old.tensors[old_key]:
                raise NoMapping(
                    f"{new_key} would have to be both {source} and {old_key}"
                )
    _map_unused(old, new, forms, sources)
    return {key: sources[tensor] for key, tensor in new.tensors.items()}


def moved_names(old: Sequence[Result], new: Sequence[Result]) -> list[str]:
    """The inputs, or the outputs, that both have in different places."""
    was, now = ([each.label for each in side] for side in (old, new))
    return [x for x in dict.fromkeys(was) if x in now and was.index(x) != now.index(x)]


def _pairs(
    outputs: Iterable[tuple[Vertex, Vertex]], forms: dict[Vertex, int]
) -> list[tuple[Vertex, Vertex]]:
    pairs = list(dict.fromkeys(outputs))
    seen = set(pairs)
    for was, now in pairs:
        reads = now.reads
        if now.commutes and _are_crossed(was.reads, reads, forms):
            reads = reads[::-1]
        for pair in zip(was.reads, reads, strict=True):
            if pair not in seen:
                seen.add(pair)
                pairs.append(pair)
    return pairs


def _are_crossed(
    was: tuple[Vertex, ...], now: tuple[Vertex, ...], forms: dict[Vertex, int]
) -> bool:
    """Where either order of two operands would do, they keep their names."""
    if forms[now[0]] != forms[now[1]]:
        return forms[was[0]] != forms[now[0]]
    return was[0].label == now[1].label or was[1].label == now[0].label


def _map_unused(
    old: ValueGraph, new: ValueGraph, forms: dict[Vertex, int], sources: dict[str, str]
) -> None:
    """Weights that reach no output stay under their key, or go to the one layer like
    theirs. None is dropped, and none made up."""
    spare = set(old.tensors.values()).difference(sources.values())
    lacking = set(new.tensors.values()).difference(sources)
    for key in lacking & spare:
        if old.shapes[key] == new.shapes[key]:
            sources[key] = key
            spare.remove(key)
            lacking.remove(key)
    offered = _by_form(old, spare, forms)
    for form, wanted in _by_form(new, lacking, forms).items():
        if len(wanted) == len(offered[form]) == 1:
            sources.update(zip(wanted, offered[form], strict=True))
    if lacking := lacking.difference(sources):
        raise NoMapping(f"no old key is sure to stand for {listed(sorted(lacking))}")
    if spare := spare.difference(sources.values()):
        raise NoMapping(f"{listed(sorted(spare))} would be lost")


def _by_form(
    graph: ValueGraph, tensors: set[str], forms: dict[Vertex, int]
) -> defaultdict[Hashable, set[str]]:
    found = defaultdict[Hashable, set[str]](set)
    for value in graph.values:
        for place, key in enumerate(value.keys):
            if graph.tensors[key] in tensors:
                found[forms[value], place].add(graph.tensors[key])
    return found
