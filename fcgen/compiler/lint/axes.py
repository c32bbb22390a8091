"""Layers that work along another axis than their author had in mind.

Shapes alone cannot tell: any axis can be taken for channels. So this follows where the
features lie, from the layer that made them.
"""

from collections.abc import Iterator
from enum import Enum
from typing import Any, NamedTuple

from fcgen.compiler.lint import families
from fcgen.compiler.lint.finding import Code, Finding, named
from fcgen.compiler.lint.formulas import input_number, moves_axes, operations
from fcgen.compiler.lint.graph import Graph, kind_of
from fcgen.compiler.resolve.network import Node, Result
from fcgen.compiler.symbolic import show
from fcgen.compiler.symbolic.nodes import is_op, node, walk

SAMPLES_MIX = Code("samples-mix", "failing")  # raised by the shape rules
WRONG_AXIS = Code("wrong-axis", "warning")
MISSING_FLATTEN = Code("missing-flatten", "warning")
PARTIAL_STEP = Code("partial-step", "warning")

_SEQUENCES = families.RECURRENT | families.ATTENTION
_PUT_LAST = _SEQUENCES | {"embedding", "bilinear"}
_KEEP_AXES = (
    families.ACTIVATIONS
    | families.DROPOUTS
    | families.CHANNEL_NORMS
    | families.FEATURE_NORMS
    | families.POOLS
    | families.PADS
    | {"identity", "upsample", "pixel_shuffle", "pixel_unshuffle", "channel_shuffle"}
)
_WHOLE = node("slice", None, None, None)


class Lie(Enum):
    FIRST = "channels on axis 1"
    LAST = "features on the last axis"
    PIXELS = "an input picture with its colours last"


class Layout(NamedTuple):
    lie: Lie
    by: str  # the layer or the input that made it so


def layouts(graph: Graph) -> dict[Result, Layout]:
    """Where the features lie, in the results of three or more axes where it is clear."""
    known = {}
    for each in graph.network.inputs:
        if lie := _picture(each):
            known[each] = Layout(lie, each.label)
    for leaf in graph.leaves:
        rank = len(leaf.outputs[0].type.shape)
        if rank > 2:
            read = (each for each in leaf.inputs if len(each.type.shape) == rank)
            before = next((known[each] for each in read if each in known), None)
            if layout := _after(leaf, before):
                known[leaf.outputs[0]] = layout
    return known


def _picture(input: Result) -> Lie | None:
    if len(input.type.shape) < 4 or not input.type.is_float:
        return None
    first, second, *_, last = sizes = input.type.shape[1:]
    if first in (1, 2, 3, 4):
        return Lie.FIRST
    if len(sizes) == 3 and last in (1, 3) and first == second:
        return Lie.PIXELS
    return Lie.FIRST if sizes[-2] == last else None


def _after(leaf: Node, before: Layout | None) -> Layout | None:
    kind, lie = kind_of(leaf), before and before.lie
    if kind in _PUT_LAST:
        return Layout(Lie.LAST, named(leaf))
    # A linear along time, or a convolution over tokens, mixes the other axis on purpose.
    if kind == "linear":
        return Layout(Lie.LAST, named(leaf)) if lie in (None, Lie.LAST) else None
    if kind in families.CONVOLUTIONS:
        return Layout(Lie.FIRST, named(leaf)) if lie is not Lie.LAST else None
    if kind in _KEEP_AXES or (kind == "formula" and not moves_axes(leaf.formula)):
        return before
    return None


def _wrong_axes(graph: Graph) -> Iterator[Finding]:
    known = layouts(graph)
    for leaf in graph.leaves if known else ():
        if leaf.kind and (layout := known.get(leaf.inputs[0])):
            check = _on_channels_first if layout.lie is Lie.FIRST else _on_features_last
            if finding := _on_picture(leaf, layout) or check(leaf, layout):
                yield finding


def _on_picture(leaf: Node, layout: Layout) -> Finding | None:
    kind, x = kind_of(leaf), leaf.inputs[0].type
    if kind == "linear" and len(x.shape) > 3 and layout.lie is not Lie.LAST:
        return MISSING_FLATTEN.at(
            leaf,
            f"linear gets the image {x}, and mixes only its last axis, of "
            f"{show(x.shape[-1])}, into {leaf.outputs[0].type}",
            f"put `flatten` before it; {MISSING_FLATTEN.if_meant}",
        )
    if kind in families.CONVOLUTIONS and layout.lie is Lie.PIXELS:
        _, height, width, colours = map(show, x.shape)
        return WRONG_AXIS.at(
            leaf,
            f"{leaf.title} takes {x} as {height} channels, each {width} by {colours}",
            f"PyTorch has channels first: make {layout.by} [{colours}, {height}, "
            f"{width}], or put `permute: [0, 3, 1, 2]` before this",
        )
    return None


def _on_features_last(leaf: Node, layout: Layout) -> Finding | None:
    kind, x = kind_of(leaf), leaf.inputs[0].type
    positions, features = show(x.shape[1]), show(x.shape[-1])
    order = [0, len(x.shape) - 1, *range(1, len(x.shape) - 1)]
    if kind in families.CHANNEL_NORMS and layout.lie is Lie.LAST:
        return WRONG_AXIS.at(
            leaf,
            f"{leaf.title} normalises axis 1 of {x}, the {positions} positions, and "
            f"not the {features} features from {layout.by}",
            f"use layer_norm, or put `permute: {order}` before it and undo that after; "
            f"{WRONG_AXIS.if_meant}",
        )
    pools_all = kind in families.POOLS and leaf.outputs[0].type.shape[-1] == 1
    if pools_all and len(x.shape) == 3 and x.shape[-1] != 1:
        return WRONG_AXIS.at(
            leaf,
            f"{leaf.title} pools the last axis of {x}, the {features} features from "
            f"{layout.by}, and not the {positions} positions",
            f"put `permute: {order}` before it; {WRONG_AXIS.if_meant}",
        )
    return None


def _on_channels_first(leaf: Node, layout: Layout) -> Finding | None:
    kind, x = kind_of(leaf), leaf.inputs[0].type
    channels, last = show(x.shape[1]), show(x.shape[-1])
    if kind in _SEQUENCES:
        return WRONG_AXIS.at(
            leaf,
            f"{leaf.title} reads {x} as {channels} steps of {last} features, but axis "
            f"1 holds the channels from {layout.by}",
            f"put `permute: [0, 2, 1]` before it; {WRONG_AXIS.if_meant}",
        )
    if kind in families.FEATURE_NORMS:
        over = leaf.option("normalized_shape")
        if type(over) is not tuple or len(over) == 1:
            return WRONG_AXIS.at(
                leaf,
                f"{leaf.title} normalises only the last axis of {x}, the {last} "
                f"positions, and not the {channels} channels from {layout.by}",
                "use `group_norm: 1`, or permute the channels last first; "
                f"{WRONG_AXIS.if_meant}",
            )
    return None


def _partial_steps(graph: Graph) -> Iterator[Finding]:
    for leaf in graph.having(families.FORMULA):
        if "index" not in operations(leaf.formula):
            continue
        for part in walk(leaf.formula):
            if is_op(part, "index") and (at := input_number(part.args[0])) is not None:
                yield from _partial_step(graph, leaf, leaf.inputs[at], part.args[1])


def _partial_step(graph: Graph, leaf: Node, x: Result, at: Any) -> Iterator[Finding]:
    if type(at) is not tuple or len(at) < 2 or at[0] is not _WHOLE:
        return
    if any(each not in (_WHOLE, ...) for each in at[2:]):
        return  # It picks a direction's half.
    maker = graph.makers.get(x)
    while maker and kind_of(maker) in families.DROPOUTS:
        maker = graph.makers.get(maker.inputs[0])
    if maker is None or len(x.type.shape) != 3 or x.type.shape[1] == 1:
        return
    recurs, both = kind_of(maker) in families.RECURRENT, maker.option("bidirectional")
    last = at[1] in (-1, x.type.shape[1] - 1)
    help = f"give that {maker.title} `returns: last`, and remove this indexing"
    if recurs and last and both:
        why = "its reverse half has seen only one token"
    elif recurs and last and maker.option("lengths"):
        why = "a sample shorter than the longest has only padding"
    elif at[1] == 0 and (maker.option("causal") or (recurs and not both)):
        why, help = "it has seen only the first token", "take the last one: [:, -1]"
    else:
        return
    step = "last" if last else "first"
    message = f"this takes the {step} step of {named(maker)}, where {why}"
    yield PARTIAL_STEP.at(leaf, message, help)


CODES = (SAMPLES_MIX, WRONG_AXIS, MISSING_FLATTEN, PARTIAL_STEP)
CHECKS = (_wrong_axes, _partial_steps)
