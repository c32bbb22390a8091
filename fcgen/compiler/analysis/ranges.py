"""What a result's values are: raw numbers, probabilities or their logarithms."""

from typing import NamedTuple

from fcgen.compiler.analysis.dataflow import Dataflow, Operation
from fcgen.compiler.catalog.families import Family, Range
from fcgen.compiler.resolve.network import Network

_COMPOSED: dict[tuple[str, Range], Range] = {
    ("log", "softmax"): "log_softmax",
    ("exp", "log_softmax"): "softmax",
}


class Ending(NamedTuple):
    """The last operation that computed a result's values, and did not just move them."""

    operation: Operation
    name: str  # its own, or that of what it amounts to: log(softmax(x)) is log_softmax
    range: Range


def output_range(network: Network) -> Range:
    """What the first output holds while the model trains. It is never "kept"."""
    flow = Dataflow(network, training=True)
    return endings(flow)[flow.outputs[0]].range


def endings(flow: Dataflow) -> dict[Operation, Ending]:
    known: dict[Operation, Ending] = {}
    for each in flow.operations:
        known[each] = _ending(each, known)
    return known


def _ending(operation: Operation, known: dict[Operation, Ending]) -> Ending:
    name, inputs = operation.name, operation.inputs
    if operation.range == "kept":
        joins = "tensors" in operation.arguments
        shared = _shared(inputs, known) if joins else known[inputs[0]]
        return shared or Ending(operation, name, "unknown")
    if name == "+" and len(inputs) > 1:
        # A sum of raw numbers is raw, but a sum of probabilities is no probability.
        shared = _shared(inputs, known)
        if shared and shared.range == "unbounded":
            return shared
    if name in ("log", "exp"):
        inner = known[_unguarded(inputs[0])]
        composed = _COMPOSED.get((name, inner.range))
        if composed and inner.operation.family is not Family.SOFTMIN:
            return Ending(operation, composed, composed)
    return Ending(operation, name, operation.range)


def _shared(
    parts: tuple[Operation, ...], known: dict[Operation, Ending]
) -> Ending | None:
    """The ending of the first part, if all end with the same function."""
    first, *others = (known[each] for each in parts)
    return first if all(each.name == first.name for each in others) else None


def _unguarded(argument: Operation) -> Operation:
    """The argument of a logarithm, without the `+ 1e-8` or clamp that keeps 0 away."""
    is_shift = argument.name == "+" and isinstance(
        argument.arguments.get("other"), float
    )
    is_guard = is_shift or argument.name in ("clamp", "clip")
    return argument.inputs[0] if is_guard else argument
