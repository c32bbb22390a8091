"""Reshapes whose sizes multiply out right, and whose values land in the wrong places."""

from collections.abc import Iterator

from fcgen.compiler.analysis.dataflow import Operation
from fcgen.compiler.catalog.families import RESHAPES, Family
from fcgen.compiler.catalog.functions.sizes import per_sample
from fcgen.compiler.catalog.tensors import TensorType
from fcgen.compiler.lint.finding import Code, Finding
from fcgen.compiler.lint.graph import Graph
from fcgen.compiler.resolve.network import Node
from fcgen.compiler.symbolic import BATCH, Size, product, show

SCRAMBLED = Code("reshape-scrambles", "warning")
BATCH_IN_RESHAPE = Code("batch-in-reshape", "warning")

_KEEPING_ORDER = (*RESHAPES, Family.CONTIGUOUS, Family.IDENTITY)


def _reshapes(graph: Graph) -> Iterator[Finding]:
    # For each of several reshapes in a row, the tensor that the first of them read.
    starts: dict[Operation, Operation] = {}
    for each in graph.flow.operations:
        if each.family not in _KEEPING_ORDER:
            continue
        before = each.inputs[0]
        starts[each] = starts.get(before, before)
        if each.family not in RESHAPES:
            continue
        if finding := _scrambled(before, each) or _scrambled(starts[each], each):
            starts[each] = each
            yield finding
        elif "shape" in each.arguments and before.type.shape[:1] == (BATCH,):
            yield from _misplaced_batch(graph, each)


def _scrambled(before: Operation, reshape: Operation) -> Finding | None:
    old, new = _sample_sizes(before.type), _sample_sizes(reshape.type)
    if not _swaps(old, new):
        return None
    help = "move axes with permute, and reshape only to split or join neighbours"
    if before.type.shape[0] != reshape.type.shape[0]:
        help = (
            "heads go from (batch, steps, heads, size) to (batch * heads, steps, size), "
            "and back, with transpose(1, 2) between two reshapes"
        )
    return SCRAMBLED.at(
        reshape.node,
        f"{reshape.name} turns {before.type} into {reshape.type} without moving a value, "
        "so the axes do not change places but get mixed",
        f"{help}; {SCRAMBLED.if_meant}",
    )


def _sample_sizes(tensor: TensorType) -> list[Size]:
    """The sizes above 1 of one sample. Those folded into the batch axis come first."""
    folded = per_sample(tensor.shape[0]) if tensor.shape else None
    return [] if folded is None else [n for n in (folded, *tensor.shape[1:]) if n != 1]


def _misplaced_batch(graph: Graph, reshape: Operation) -> Iterator[Finding]:
    leaf, x, result = reshape.node, reshape.inputs[0].type, reshape.type
    if reshape.rank < 2:
        return
    if result.shape[0] is not BATCH:
        yield from _rows_for_samples(graph, leaf, x, result)
    elif (
        leaf.title == "reshape" and reshape.rank > 2 and reshape.items("shape")[1] == -1
    ):
        # `view(-1, 400)`, carried over from code where -1 is the batch.
        cuts = len(x.shape) == 4 and reshape.rank == 3 and _cuts_an_axis(x, result)
        if cuts or result.shape[1] == 1:
            yield BATCH_IN_RESHAPE.at(
                leaf,
                f"the -1 here is not the batch: it adds an axis of "
                f"{show(result.shape[1])}, and {x} becomes {result}",
                "reshape takes one sample's shape: drop the -1, or use flatten",
            )


def _rows_for_samples(
    graph: Graph, leaf: Node, x: TensorType, result: TensorType
) -> Iterator[Finding]:
    rows = result.shape[:1]
    stays = any(each.type.shape[:1] == rows for each in graph.network.outputs)
    if stays and len(result.shape) == 2 and _cuts_an_axis(x, result):
        yield BATCH_IN_RESHAPE.at(
            leaf,
            f"reshape turns {x} into {result}, so the output has {show(rows[0])} rows "
            "and not one for each sample",
            f"use flatten: a sample has {show(product(x.shape[1:]))} values",
        )


def _cuts_an_axis(x: TensorType, result: TensorType) -> bool:
    """Whether the new last axis is anything but the old last axes joined."""
    ends = (product(x.shape[axis:]) for axis in range(1, len(x.shape) + 1))
    return result.shape[-1] not in ends


def _swaps(old: list[Size], new: list[Size]) -> bool:
    """Whether the new sizes look like the old axes in another order."""
    if min(len(old), len(new)) < 2 or old == new:
        return False
    if len(old) == len(new):
        return sorted(map(show, old)) == sorted(map(show, new))
    if old[0] == new[0] or old[-1] == new[-1] or min(len(old), len(new)) > 2:
        return False
    pair, many = sorted((old, new), key=len)
    # Pixels to tokens or back, as (c, h, w) and (h * w, c); or heads taken out in front.
    tokens = pair[1] == many[0] and pair[0] == product(tuple(many[1:]))
    return tokens or many[1] == pair[0]


CODES = (SCRAMBLED, BATCH_IN_RESHAPE)
CHECKS = (_reshapes,)
