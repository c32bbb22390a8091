"""What callers rely on besides the values of `forward`: names, defaults and methods."""

from collections.abc import Iterator, Mapping

from fcgen.compiler.resolve.network import Network
from fcgen.compiler.symbolic import Size
from fcgen.compiler.symbolic.nodes import Symbol
from fcgen.evolve.compare.graph import ValueGraph, number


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
    for name, method in old.network.methods.items():
        other = new.network.methods.get(name)
        if other is None:
            yield f"the method {name} is gone"
            continue
        was = ValueGraph(old.network, {}, method)
        now = ValueGraph(new.network, sizes, other)
        numbers = number(
            was,
            now,
            lambda key: old.tensors.get(key, key),
            lambda key: sources.get(key) or old.tensors.get(key, key),
        )
        before, after = ([numbers[v] for v in each.outputs] for each in (was, now))
        if len(method.inputs) != len(other.inputs):
            yield f"the method {name} takes other arguments"
        elif before != after:
            yield f"the method {name} computes something else"
