"""Layers that work along another axis than their author had in mind."""

from collections.abc import Iterator

from fcgen.compiler.analysis.axes import Order, layouts, origins
from fcgen.compiler.analysis.dataflow import Operation
from fcgen.compiler.catalog.families import CHANNEL_NORMS, POOLS, Family
from fcgen.compiler.lint.finding import Code, Finding
from fcgen.compiler.lint.graph import Graph
from fcgen.compiler.resolve.network import Node
from fcgen.compiler.symbolic import show

SAMPLES_MIX = Code("samples-mix", "failing")  # raised by the shape rules
WRONG_AXIS = Code("wrong-axis", "warning")
MISSING_FLATTEN = Code("missing-flatten", "warning")
PARTIAL_STEP = Code("partial-step", "warning")

_CHANNELS_FIRST = (Family.CONVOLUTION, *CHANNEL_NORMS, *POOLS)


def _wrong_axes(graph: Graph) -> Iterator[Finding]:
    has_picture = any(each.rank > 3 for each in graph.flow.inputs)
    if not has_picture and not any(graph.flow.having(*_CHANNELS_FIRST)):
        return  # All its layers agree that the features lie last.
    known = layouts(graph.flow)
    for each in graph.flow.operations:
        if each.is_layer and (layout := known.get(each.inputs[0])):
            source = graph.flow.sources.get(layout.made_by)
            maker = source.label if source else graph.named(layout.made_by.node)
            if finding := _wrong_axis(each.node, layout.order, maker):
                yield finding


def _wrong_axis(leaf: Node, order: Order, maker: str) -> Finding | None:
    if finding := _on_picture(leaf, order, maker):
        return finding
    if order is Order.CHANNELS_FIRST:
        return _on_channels_first(leaf, maker)
    return _on_features_last(leaf, order, maker)


def _on_picture(leaf: Node, order: Order, maker: str) -> Finding | None:
    family, x = leaf.family, leaf.inputs[0].type
    is_image = len(x.shape) > 3 and order is not Order.FEATURES_LAST
    if family is Family.LINEAR and is_image:
        return MISSING_FLATTEN.at(
            leaf,
            f"linear gets the image {x}, and mixes only its last axis, of "
            f"{show(x.shape[-1])}, into {leaf.outputs[0].type}",
            f"put `flatten` before it; {MISSING_FLATTEN.if_meant}",
        )
    if family is Family.CONVOLUTION and order is Order.COLOURS_LAST:
        _, height, width, colours = map(show, x.shape)
        return WRONG_AXIS.at(
            leaf,
            f"{leaf.title} takes {x} as {height} channels, each {width} by {colours}",
            f"PyTorch has channels first: make {maker} [{colours}, {height}, "
            f"{width}], or put `permute: [0, 3, 1, 2]` before this",
        )
    return None


def _on_features_last(leaf: Node, order: Order, maker: str) -> Finding | None:
    family, x = leaf.family, leaf.inputs[0].type
    permutation = [0, len(x.shape) - 1, *range(1, len(x.shape) - 1)]
    if family in CHANNEL_NORMS and order is Order.FEATURES_LAST:
        return WRONG_AXIS.at(
            leaf,
            f"{leaf.title} normalises axis 1 of {x}, the {show(x.shape[1])} positions, "
            f"and not the {show(x.shape[-1])} features from {maker}",
            f"use layer_norm, or put `permute: {permutation}` before it and undo that "
            f"after; {WRONG_AXIS.if_meant}",
        )
    pools_all = family in POOLS and leaf.outputs[0].type.shape[-1] == 1
    if pools_all and len(x.shape) == 3 and x.shape[-1] != 1:
        return WRONG_AXIS.at(
            leaf,
            f"{leaf.title} pools the last axis of {x}, the {show(x.shape[-1])} features "
            f"from {maker}, and not the {show(x.shape[1])} positions",
            f"put `permute: {permutation}` before it; {WRONG_AXIS.if_meant}",
        )
    return None


def _on_channels_first(leaf: Node, maker: str) -> Finding | None:
    family, x = leaf.family, leaf.inputs[0].type
    if family in (Family.RECURRENT, Family.ATTENTION):
        return WRONG_AXIS.at(
            leaf,
            f"{leaf.title} reads {x} as {show(x.shape[1])} steps of {show(x.shape[-1])} "
            f"features, but axis 1 holds the channels from {maker}",
            f"put `permute: [0, 2, 1]` before it; {WRONG_AXIS.if_meant}",
        )
    if family is Family.FEATURE_NORM:
        over = leaf.option("normalized_shape")
        if type(over) is not tuple or len(over) == 1:
            return WRONG_AXIS.at(
                leaf,
                f"{leaf.title} normalises only the last axis of {x}, the "
                f"{show(x.shape[-1])} positions, and not the {show(x.shape[1])} "
                f"channels from {maker}",
                "use `group_norm: 1`, or permute the channels last first; "
                f"{WRONG_AXIS.if_meant}",
            )
    return None


def _partial_steps(graph: Graph) -> Iterator[Finding]:
    for each in graph.flow.having(Family.INDEX):
        if each.inputs[0].rank == 3 and each.inputs[0].type.shape[1] != 1:
            yield from _partial_step(graph, each)


def _picked_step(index: Operation) -> int | None:
    """The `n` of `x[:, n]`. With a part of the features, it may pick one direction."""
    x = index.inputs[0].type.shape
    if origins(index) != [0, 2] or index.type.shape != (x[0], x[2]):
        return None
    return next((value for value in index.items("at") if type(value) is int), None)


def _partial_step(graph: Graph, index: Operation) -> Iterator[Finding]:
    sequence, at = index.inputs[0], _picked_step(index)
    while sequence.family is Family.DROPOUT:
        sequence = sequence.inputs[0]
    if at is None or not sequence.is_layer:
        return
    maker = sequence.node
    recurs, both = maker.family is Family.RECURRENT, maker.option("bidirectional")
    last = at in (-1, sequence.type.shape[1] - 1)
    help = f"give that {maker.title} `returns: last`, and remove this indexing"
    if recurs and last and both:
        why = "its reverse half has seen only one token"
    elif recurs and last and maker.option("lengths"):
        why = "a sample shorter than the longest has only padding"
    elif at == 0 and (maker.option("causal") or (recurs and not both)):
        why, help = "it has seen only the first token", "take the last one: [:, -1]"
    else:
        return
    step = "last" if last else "first"
    message = f"this takes the {step} step of {graph.named(maker)}, where {why}"
    yield PARTIAL_STEP.at(index.node, message, help)


CODES = (SAMPLES_MIX, WRONG_AXIS, MISSING_FLATTEN, PARTIAL_STEP)
CHECKS = (_wrong_axes, _partial_steps)
