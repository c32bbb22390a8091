"""Layers that are each fine, and wrong one after the other."""

from collections.abc import Iterator

from fcgen.compiler.analysis.dataflow import Operation
from fcgen.compiler.analysis.gradients import traits_given
from fcgen.compiler.analysis.ranges import Ending
from fcgen.compiler.catalog.families import (
    AFFINE,
    MOVING_AXES,
    SOFTMAXES,
    WEIGHTED_SUMS,
    Family,
)
from fcgen.compiler.catalog.layers import KINDS
from fcgen.compiler.lint.finding import Code, Finding
from fcgen.compiler.lint.graph import Graph
from fcgen.compiler.resolve.network import Node, Result

STACKED_LINEAR = Code("stacked-linear", "warning")
STACKED_ACTIVATION = Code("stacked-activation", "warning")


def _stacked_linears(graph: Graph) -> Iterator[Finding]:
    pairs = [
        (_linear_before(graph, leaf), leaf) for leaf in graph.layers(*WEIGHTED_SUMS)
    ]
    optional: set[Result] | None = None
    for (first, between), second in pairs:
        if first is None or _is_deliberate(graph, first, second):
            continue
        optional = _before_optional(graph) if optional is None else optional
        if optional.isdisjoint(between):
            yield STACKED_LINEAR.at(
                second,
                f"nothing non-linear lies between this {second.title} and "
                f"{graph.named(first)}, so together they can learn no more than one",
                "put an activation such as relu between them, or remove one; "
                f"{STACKED_LINEAR.if_meant}",
            )


def _linear_before(graph: Graph, leaf: Node) -> tuple[Node | None, list[Result]]:
    """The layer of the same kind that feeds only this one, and the results on the way."""
    between = [leaf.inputs[0]]
    while maker := graph.makers.get(between[-1]):
        same = maker.kind is leaf.kind
        if not (same or _is_affine(graph, maker)):
            break
        if same:
            feeds_others = any(graph.count_uses(each) > 1 for each in between)
            return (None, []) if feeds_others else (maker, between)
        between.append(maker.inputs[0])
    return None, []


def _is_affine(graph: Graph, leaf: Node) -> bool:
    """Whether it is linear in its one input, and leaves each value where it is."""
    if len(leaf.inputs) != 1 or leaf.inputs[0].type != leaf.outputs[0].type:
        return False
    if leaf.form != "formula":
        return leaf.family in AFFINE
    traits = traits_given(leaf.formula)
    bends = traits.nonlinear or traits.random or not traits.gradient
    return not bends and all(
        each.family not in MOVING_AXES for each in graph.flow.parts(leaf)
    )


def _before_optional(graph: Graph) -> set[Result]:
    """The results that other params would send through something non-linear."""
    return {
        node.outputs[0]
        for node in graph.nodes
        if (node.form == "repeat" and not node.children)
        or (node.form == "skipped" and not _names_affine_kind(node.title))
    }


def _names_affine_kind(title: str) -> bool:
    return title in KINDS and KINDS[title].family in AFFINE


def _is_deliberate(graph: Graph, first: Node, second: Node) -> bool:
    for leaf in (first, second):
        defined = graph.definition_of(leaf)
        weight = graph.weights(leaf)[0]
        if leaf.reuses or weight.shares or weight.frozen:
            return True
        if defined and defined.step.entry.when:  # An optional projection.
            return True
    apart = _holder(graph, first) is not _holder(graph, second)
    axis = -1 if first.family is Family.LINEAR else 1
    wide, narrow, out = (
        each.type.shape[axis]
        for each in (*first.inputs, *first.outputs, *second.outputs)
    )
    narrows = all((narrow < other) is True for other in (wide, out))
    if narrows and (apart or not first.option("bias")):
        return True  # A code between an encoder and a decoder, or a low-rank pair.
    if first.family is Family.LINEAR:
        return False
    # Separable and factorised convolutions, and a neck that feeds a head.
    same = first.option("kernel_size") == second.option("kernel_size")
    return apart or not same or first.option("groups") * second.option("groups") > 1


def _holder(graph: Graph, node: Node) -> Node:
    """The group or block around a node."""
    node = graph.parents[node]
    while node.form in ("pass", "repeat"):
        node = graph.parents[node]
    return node


def _stacked_activations(graph: Graph) -> Iterator[Finding]:
    for second in graph.flow.having(Family.RECTIFIER, Family.ACTIVATION, *SOFTMAXES):
        before = second.inputs[0]
        if before.is_layer and before.range == "unbounded":
            continue  # As after a linear or a norm.
        first = graph.endings[before]
        if harm := _harm(first, second):
            yield STACKED_ACTIVATION.at(
                second.node,
                f"{second.name} follows the {first.name} on "
                f"{graph.line(first.operation.node)}, so {harm}",
                graph.help_for_activation(
                    first.operation.node, "remove one of the two"
                ),
            )


def _harm(first: Ending, second: Operation) -> str:
    """What goes wrong when the second activation follows the first, if anything does."""
    gets_probabilities = first.range in ("sigmoid", "softmax")
    if second.family is Family.RECTIFIER:
        return "its result is always 0" if first.range == "log_softmax" else ""
    if second.range == "sigmoid" and gets_probabilities:
        return "its result stays between 0.5 and 0.73"
    if second.range not in ("sigmoid", "softmax", "log_softmax"):
        return ""
    if first.operation.type.shape != second.type.shape:
        return ""  # Pooled scores, as at the end of SqueezeNet.
    if second.range == "sigmoid":
        return "its result is never below 0.5" if first.range == "positive" else ""
    if gets_probabilities:
        return "no class can get more than 2.72 times the probability of another"
    is_rectified = first.operation.family is Family.RECTIFIER
    return "all negative scores count alike" if is_rectified else ""


CODES = (STACKED_LINEAR, STACKED_ACTIVATION)
CHECKS = (_stacked_linears, _stacked_activations)
