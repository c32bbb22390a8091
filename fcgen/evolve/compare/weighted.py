"""The layers with weights of two networks, each in an order that follows its wiring."""

from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple, TypeAlias

from fcgen.compiler.catalog.layers import KINDS
from fcgen.compiler.catalog.options import INFERRED
from fcgen.compiler.resolve.definitions import all_steps
from fcgen.evolve.compare.graph import ValueGraph, Vertex, number, without_weights
from fcgen.evolve.compare.mapping import moved_names

_INFERRED = {o.name for k in KINDS.values() for o in k.options if o.default is INFERRED}


class WeightedLayer(NamedTuple):
    """A layer with weights, a custom module or a free tensor."""

    path: str
    kind: Hashable
    shapes: Mapping[str, Hashable]  # by what follows the path in each key
    names: tuple[str, ...] = ()  # the parts of the path that its author chose
    options: Hashable = None  # but for those that follow from its input

    def fits(self, other: "WeightedLayer") -> bool:
        """Whether it can take the other's weights. One of the two may lack a bias."""
        shared = self.shapes.keys() & other.shapes.keys()
        is_alike = all(self.shapes[name] == other.shapes[name] for name in shared)
        return self.kind == other.kind and bool(shared) and is_alike


Rank: TypeAlias = tuple[int, int, str, int]
Layers: TypeAlias = Sequence[WeightedLayer]
Pairs: TypeAlias = list[tuple[WeightedLayer, WeightedLayer]]


def line_up(old: ValueGraph, new: ValueGraph) -> tuple[Layers, Layers, Pairs]:
    """The layers of each in order, and their pairs if the two are wired alike."""
    wiring = number(old, new, _kind)
    ranks = _ranks(old, new, wiring)
    was, now = _layers(old, ranks), _layers(new, ranks)
    ends = [[wiring[each] for each in graph.outputs] for graph in (old, new)]
    is_alike = ends[0] == ends[1] and len(was) == len(now) and not _ends_moved(old, new)
    return was, now, list(zip(was, now, strict=True)) if is_alike else []


def _ends_moved(old: ValueGraph, new: ValueGraph) -> bool:
    """Weights follow such an input or output, and do not stay in its place."""
    was, now = old.network, new.network
    return bool(
        moved_names(was.inputs, now.inputs) or moved_names(was.outputs, now.outputs)
    )


def _kind(value: Vertex) -> Hashable:
    """What a step does, apart from its sizes. A formula that joins results counts whole,
    since it decides which of them is which."""
    if isinstance(value.operation, tuple):
        return value.operation if value.operation[0] == "input" else value.operation[0]
    return value.operation if len(value.reads) > 1 else "formula"


def _ranks(
    old: ValueGraph, new: ValueGraph, wiring: Mapping[Vertex, int]
) -> dict[Vertex, Rank]:
    """An order for the operands of a sum that is the same in both graphs.

    Those that are wired alike go by what they compute, then by name, as far as both
    graphs have these, and last by their place in the spec.
    """
    forms = number(old, new, without_weights)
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
    chosen = _chosen_names(graph)
    options = {
        leaf.path: tuple(each for each in leaf.options if each[0] not in _INFERRED)
        for leaf in graph.leaves
    }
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
            names = tuple(name for name in path.split(".") if name in chosen)
            found[value.keys] = WeightedLayer(
                path, _kind(value), shapes, names, options.get(path)
            )
    read = {key for keys in found for key in keys}
    unread = [key for key in graph.shapes if key not in read]
    return [
        *found.values(),
        *(WeightedLayer(key, "tensor", {"": graph.shapes[key]}) for key in unread),
    ]


def _chosen_names(graph: ValueGraph) -> set[str]:
    names = []
    for definition in graph.network.definitions:
        entries = (each.step.entry for each in all_steps(definition.steps))
        names += [each.name.value for each in entries if each.name]
        names += [each.name for each in definition.tensors]
    return {part for name in names for part in name.split(".") if not part.isdigit()}
