"""Reshapes whose sizes multiply out right, and whose values land in the wrong places."""

from collections.abc import Iterator

from fcgen.compiler.catalog.tensors import TensorType
from fcgen.compiler.lint import families
from fcgen.compiler.lint.finding import Code, Finding
from fcgen.compiler.lint.formulas import applied, input_number
from fcgen.compiler.lint.graph import Graph
from fcgen.compiler.resolve.network import Node
from fcgen.compiler.symbolic import BATCH, Size, product, show

SCRAMBLED = Code("reshape-scrambles", "warning")
BATCH_IN_RESHAPE = Code("batch-in-reshape", "warning")


def _reshapes(graph: Graph) -> Iterator[Finding]:
    for leaf in graph.having(families.FORMULA):
        operation, args = applied(leaf.formula)
        if operation != "reshape" or (number := input_number(args[0])) is None:
            continue
        x, result = leaf.inputs[number].type, leaf.outputs[0].type
        if x.shape[:1] != (BATCH,) or len(result.shape) < 2:
            continue
        if result.shape[0] is not BATCH:
            yield from _rows_for_samples(graph, leaf, x, result)
        elif _swaps(*([n for n in t.shape[1:] if n != 1] for t in (x, result))):
            yield SCRAMBLED.at(
                leaf,
                f"reshape turns {x} into {result} without moving a value, so the axes "
                "do not change places but get mixed",
                "move axes with permute, and reshape only to split or join neighbours; "
                f"{SCRAMBLED.if_meant}",
            )
        elif leaf.title == "reshape" and args[2:3] == (-1,) and len(args) > 3:
            # `view(-1, 400)`, carried over from code where -1 is the batch.
            cuts = len(x.shape) == 4 and len(args) == 4 and _cuts_an_axis(x, result)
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
    return tokens or (len(many) == 3 and many[1] == pair[0])


CODES = (SCRAMBLED, BATCH_IN_RESHAPE)
CHECKS = (_reshapes,)
