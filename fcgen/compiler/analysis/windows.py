"""How far ahead a convolution or a pool along a sequence looks."""

from typing import NamedTuple

from fcgen.compiler.analysis.axes import origins
from fcgen.compiler.analysis.dataflow import Dataflow, Operation
from fcgen.compiler.catalog.families import POOLS, Family
from fcgen.compiler.symbolic import Value
from fcgen.compiler.symbolic.nodes import Slice

_SLIDING = (Family.CONVOLUTION, *POOLS)


class Lookahead(NamedTuple):
    layer: Operation
    steps: int  # how many later steps each step of the result sees; 0 or less for none


def lookaheads(flow: Dataflow) -> dict[Operation, Lookahead]:
    """For each window over several steps that gives as many steps as it got.

    A pad before it and a slice after it count as part of it. The key is the last part.
    """
    found = {}
    for last in flow.having(*_SLIDING, Family.INDEX):
        if last.rank == 3 and (lookahead := _lookahead(last)):
            found[last] = lookahead
    return found


def _lookahead(last: Operation) -> Lookahead | None:
    layer = last
    cut: Value = 0
    if last.family is Family.INDEX:
        layer, cut = last.inputs[0], _first_kept(last)
    if layer.family not in _SLIDING or layer.rank != 3 or not _reach(layer):
        return None
    sequence = layer.inputs[0]
    padded: Value = 0
    if sequence.family is Family.PAD:
        sequence, padded = sequence.inputs[0], _padding_in_front(sequence)
    if type(cut) is not int or cut < 0 or type(padded) is not int:
        return None
    if sequence.type.shape[2] != last.type.shape[2]:
        return None
    return Lookahead(layer, _own_lookahead(layer) + cut - padded)


def _first(operation: Operation, name: str, default: int) -> int:
    return next(iter(operation.integers(name)), default)


def _reach(layer: Operation) -> int:
    """The distance from the first step in its window to the last."""
    return (_first(layer, "kernel_size", 1) - 1) * _first(layer, "dilation", 1)


def _own_lookahead(layer: Operation) -> int:
    reach, padding = _reach(layer), _first(layer, "padding", 0)
    if layer.arguments.get("padding") == "same":
        padding = reach // 2
    is_transposed = "output_padding" in layer.arguments  # Its padding cuts the result.
    return padding if is_transposed else reach - padding


def _padding_in_front(pad: Operation) -> Value:
    amounts = pad.integers("padding") if pad.is_layer else pad.items("pad")
    return amounts[0] if amounts else None


def _first_kept(index: Operation) -> Value:
    """The `n` of `x[..., n:m]`. None for any other index."""
    if origins(index) != [0, 1, 2]:
        return None
    items = index.items("at")
    names_last_axis = len(items) == 3 or items[0] is ...
    if not (names_last_axis and isinstance(steps := items[-1], Slice)):
        return None
    return 0 if steps.start is None else steps.start
