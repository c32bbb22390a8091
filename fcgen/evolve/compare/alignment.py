"""Which old layer each new one continues, where the two networks compute differently.

Layers are paired by place, whatever their shapes. A pair carries its weights over only
if the shapes then agree.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from itertools import accumulate
from string import digits
from typing import NamedTuple, TypeAlias

from fcgen.compiler.resolve.definitions import all_steps
from fcgen.evolve.compare.graph import ValueGraph, Vertex, number
from fcgen.evolve.compare.mapping import moved_names


class WeightedLayer(NamedTuple):
    """A layer with weights, a custom module or a free tensor."""

    path: str
    kind: Hashable
    shapes: Mapping[str, Hashable]  # by what follows the path in each key
    is_named: bool = True  # by its author, and not by counting

    def fits(self, other: "WeightedLayer") -> bool:
        """Whether it can take the other's weights. One of the two may lack a bias."""
        shared = self.shapes.keys() & other.shapes.keys()
        is_alike = all(self.shapes[name] == other.shapes[name] for name in shared)
        return self.kind == other.kind and bool(shared) and is_alike


Rank: TypeAlias = tuple[int, int, str, int]
Layers: TypeAlias = Sequence[WeightedLayer]
Pairs: TypeAlias = Iterator[tuple[WeightedLayer, WeightedLayer]]


def map_keys_partly(old: ValueGraph, new: ValueGraph) -> dict[str, str]:
    """The old key for each new one that has one."""
    wiring = _wiring(old, new)
    ranks = _ranks(old, new, wiring)
    was, now = _layers(old, ranks), _layers(new, ranks)
    ends = [[wiring[each] for each in graph.outputs] for graph in (old, new)]
    pairs = list(_by_name(was, now, 0))
    if ends[0] == ends[1] and len(was) == len(now) and not _ends_moved(old, new):
        # Where the wiring is the same, names count only if more layers then fit.
        pairs = max(list(zip(was, now, strict=True)), pairs, key=_count_fitting)
    sources: dict[str, str] = {}  # between tensors, each known by its first key
    for before, after in pairs:
        if after.fits(before):
            for name in after.shapes.keys() & before.shapes.keys():
                source = old.tensors[before.path + name]
                sources.setdefault(new.tensors[after.path + name], source)
    return {
        key: sources[first] for key, first in new.tensors.items() if first in sources
    }


def _ends_moved(old: ValueGraph, new: ValueGraph) -> bool:
    """Weights follow such an input or output, and do not stay in its place."""
    was, now = old.network, new.network
    return bool(
        moved_names(was.inputs, now.inputs) or moved_names(was.outputs, now.outputs)
    )


def _count_fitting(pairs: list[tuple[WeightedLayer, WeightedLayer]]) -> int:
    return sum(new.fits(old) for old, new in pairs)


def _kind(value: Vertex) -> Hashable:
    """What a step does, apart from its sizes. A formula that joins results counts whole,
    since it decides which of them is which."""
    if isinstance(value.operation, tuple):
        return value.operation if value.operation[0] == "input" else value.operation[0]
    return value.operation if len(value.reads) > 1 else "formula"


def _wiring(old: ValueGraph, new: ValueGraph) -> dict[Vertex, int]:
    """The same number for values that the same kinds of step lead up to."""
    known: dict[Hashable, int] = {}
    numbers: dict[Vertex, int] = {}
    for value in (*old.values, *new.values):
        reads = [numbers[each] for each in value.reads]
        identity = _kind(value), *(sorted(reads) if value.commutes else reads)
        numbers[value] = known.setdefault(identity, len(known))
    return numbers


def _ranks(
    old: ValueGraph, new: ValueGraph, wiring: Mapping[Vertex, int]
) -> dict[Vertex, Rank]:
    """An order for the operands of a sum that is the same in both graphs.

    Those that are wired alike go by what they compute, then by name, as far as both
    graphs have these, and last by their place in the spec.
    """
    forms = number(old, new, lambda key: None)
    kept_forms = {forms[v] for v in old.values} & {forms[v] for v in new.values}
    kept_labels = {v.label for v in old.values} & {v.label for v in new.values}
    return {
        value: (
            wiring[value],
            forms[value] if forms[value] in kept_forms else -1,
            value.label if value.label in kept_labels else "",
            place,
        )
        for place, value in enumerate((*old.values, *new.values))
    }


def _layers(graph: ValueGraph, ranks: Mapping[Vertex, Rank]) -> list[WeightedLayer]:
    """Each after those that it reads, whatever their order in the spec."""
    first_calls = {value.keys: value for value in reversed(graph.values)}
    of_layers = {key for value in graph.values if value.reads for key in value.keys}
    named = _named_paths(graph)
    found: dict[tuple[str, ...], WeightedLayer] = {}
    seen: set[Vertex] = set()
    waiting = [*reversed(graph.values), *reversed(graph.outputs)]
    while waiting:
        value = waiting[-1]
        if value not in seen:
            seen.add(value)
            reads = list(value.reads)
            if value.commutes:
                reads.sort(key=ranks.__getitem__)
            waiting += [each for each in reversed(reads) if each not in seen]
        elif waiting.pop().keys and value.keys not in found:
            if not value.reads and value.keys[0] in of_layers:
                continue  # A formula reads it, and it goes where its layer goes.
            path = first_calls[value.keys].label
            shapes = {key.removeprefix(path): graph.shapes[key] for key in value.keys}
            found[value.keys] = WeightedLayer(path, _kind(value), shapes, path in named)
    read = {key for keys in found for key in keys}
    unread = [key for key in graph.shapes if key not in read]
    return [
        *found.values(),
        *(WeightedLayer(key, "tensor", {"": graph.shapes[key]}) for key in unread),
    ]


def _named_paths(graph: ValueGraph) -> set[str]:
    steps = (s for each in graph.network.definitions for s in all_steps(each.steps))
    spans = {each.step.entry.span for each in steps if each.step.entry.name}
    return {leaf.path for leaf in graph.leaves if leaf.span in spans}


def _by_name(old: Layers, new: Layers, level: int) -> Pairs:
    """Pair the parts that kept their name at this level of the path, and then the
    layers that lie between the same two of those."""
    if len(old) == len(new) == 1:
        yield old[0], new[0]
        return
    was, now = _parts(old, level), _parts(new, level)
    kept = _kept_names(was, now)
    for name in now:
        if name in kept:
            yield from _by_name(was[name], now[name], level + 1)
    gaps = _gaps(old, kept, level)
    for after, layers in _gaps(new, kept, level).items():
        yield from _by_position(gaps[after], layers)


def _name(layer: WeightedLayer, level: int) -> str:
    names = layer.path.split(".")
    return names[level] if level < len(names) else ""


def _parts(layers: Layers, level: int) -> dict[str, list[WeightedLayer]]:
    parts = defaultdict(list)
    for layer in layers:
        parts[_name(layer, level)].append(layer)
    return parts


def _kept_names(old: Mapping[str, Layers], new: Mapping[str, Layers]) -> set[str]:
    """The names that both have, but for numbered ones that may have shifted.

    Adding or removing `linear2` renumbers all after it. That changes the number of the
    last one, or gives an automatic name to a layer of another shape.
    """
    shared = (old.keys() & new.keys()) - {""}
    was_last, now_last = ({n.rstrip(digits): n for n in side} for side in (old, new))
    shifted = {stem for stem in was_last if was_last[stem] != now_last.get(stem)}
    for name in shared:
        was, now = old[name][0], new[name][0]
        is_layer = len(old[name]) == len(new[name]) == 1
        is_counted = name[-1] in digits and not (was.is_named and now.is_named)
        if is_layer and is_counted and not now.fits(was):
            shifted.add(name.rstrip(digits))
    return {n for n in shared if n[-1] not in digits or n.rstrip(digits) not in shifted}


def _gaps(layers: Layers, kept: set[str], level: int) -> dict[str, list[WeightedLayer]]:
    """The other layers, by the kept name that they follow."""
    gaps, after = defaultdict(list), ""
    for layer in layers:
        if _name(layer, level) in kept:
            after = _name(layer, level)
        else:
            gaps[after].append(layer)
    return gaps


def _by_position(old: Layers, new: Layers) -> Pairs:
    """Count from the front up to some layer, and from the back for the rest, as one
    stretch of added or removed layers requires. It lies where most then fit."""
    kinds = {each.kind for each in old} & {each.kind for each in new}
    was, now = ([each for each in side if each.kind in kinds] for side in (old, new))
    from_front = list(zip(was, now, strict=False))
    from_back = list(zip(was[::-1], now[::-1], strict=False))[::-1]
    gains = (
        _score(*a) - _score(*b) for a, b in zip(from_front, from_back, strict=True)
    )
    totals = [0, *accumulate(gains)]
    split = max(reversed(range(len(totals))), key=totals.__getitem__)
    yield from from_front[:split]
    yield from from_back[split:]


def _score(old: WeightedLayer, new: WeightedLayer) -> int:
    if not new.fits(old):
        return 0
    return 3 if old.path == new.path else 2
