"""What callers rely on besides the values of `forward`: names, defaults and methods."""

from collections.abc import Hashable, Iterator, Mapping

from fcgen.compiler.resolve.network import Network, Node
from fcgen.compiler.symbolic import Size
from fcgen.compiler.symbolic.nodes import Symbol
from fcgen.evolve.compare.graph import ValueGraph, Vertex, number


def signature_faults(old: Network, new: Network) -> Iterator[str]:
    for was, now in zip(old.inputs, new.inputs, strict=False):
        if was in old.optional_inputs and now not in new.optional_inputs:
            yield f"{now.label} is no longer optional"
    for place, name in enumerate(old.output_fields):
        if name not in new.output_fields:
            yield f"forward no longer returns an output called {name}"
        elif new.output_fields.index(name) != place:
            yield f"the output {name} has changed its place"


def method_faults(
    old: ValueGraph,
    new: ValueGraph,
    sizes: Mapping[Symbol, Size],
    sources: Mapping[str, str],
) -> Iterator[str]:
    """`sources` has the old key that a new key is loaded from, where that is another."""
    for method, other in _paired_methods(old.network, new.network, sources):
        name = method.path
        if other is None:
            yield f"the method {name} is gone"
            continue
        was = ValueGraph(old.network, {}, method)
        now = ValueGraph(new.network, sizes, other)
        if len(method.inputs) != len(other.inputs):
            yield f"the method {name} takes other arguments"
        elif not _compute_alike(was, now, sources):
            yield f"the method {name} computes something else"


def _compute_alike(
    was: ValueGraph, now: ValueGraph, sources: Mapping[str, str]
) -> bool:
    loaded = set(now.values)

    def describe(value: Vertex) -> Hashable:
        moved = sources if value in loaded else {}
        return value.operation, *(
            moved.get(k) or was.tensors.get(k, k) for k in value.keys
        )

    numbers = number(was, now, describe)
    return [numbers[v] for v in was.outputs] == [numbers[v] for v in now.outputs]


def _paired_methods(
    old: Network, new: Network, sources: Mapping[str, str]
) -> Iterator[tuple[Node, Node | None]]:
    """Each old method of the model, or of a block that stays in its place, and the new."""
    blocks = {each.path: each for each in new.root.walk() if each.form == "block"}
    moved = [key for key, source in sources.items() if key != source]
    for was in old.root.walk():
        if not was.methods or was.reuses or was.path not in blocks:
            continue
        if any(key.startswith(f"{was.path}.") for key in moved):
            continue
        others = {each.name: each for each in blocks[was.path].methods}
        yield from ((each, others.get(each.name)) for each in was.methods)
