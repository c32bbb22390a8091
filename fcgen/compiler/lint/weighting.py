"""Weights from a softmax add up to 1 along one axis. A sum along another is no average."""

from collections.abc import Iterator
from typing import NamedTuple

from fcgen.compiler.analysis.axes import (
    Origins,
    contracted_axes,
    feature_axes,
    origins,
    working_axes,
)
from fcgen.compiler.analysis.dataflow import Dataflow, Operation
from fcgen.compiler.catalog.families import MOVING_VALUES, PRODUCTS, SOFTMAXES, Family
from fcgen.compiler.lint.finding import Code, Finding
from fcgen.compiler.lint.graph import Graph

SOFTMAX_AXIS = Code("softmax-axis", "warning")


class _Weights(NamedTuple):
    softmax: Operation
    axes: Origins  # for each axis here, the softmax's
    has_values: bool = False  # they have been multiplied by what they weigh


def _softmax_axes(graph: Graph) -> Iterator[Finding]:
    if not any(graph.flow.having(*SOFTMAXES)):
        return
    weights = _follow_weights(graph.flow)
    # Slot attention divides by the weights' own sum along the other axis.
    renormalised = {
        found.softmax
        for each in graph.flow.having(Family.REDUCTION)
        if (found := weights.get(each.inputs[0])) and not found.has_values
    }
    features = None
    for total, found, summed in _weighted_sums(graph.flow, weights):
        softmax, (axis,) = found.softmax, working_axes(found.softmax)
        meant = [found.axes[each] for each in summed]
        sizes = softmax.type.shape
        if axis in meant or softmax in renormalised:
            continue
        other = next((x for x in meant if x is not None and sizes[x] != 1), None)
        if other is None:
            continue
        # A softmax over a layer's own features assigns each item to a class or a cluster.
        features = feature_axes(graph.flow) if features is None else features
        if features.get(softmax.inputs[0]) != axis:
            yield SOFTMAX_AXIS.at(
                softmax.node,
                f"{softmax.name} makes the weights {softmax.type} add up to 1 along axis "
                f"{axis}, but the product on {graph.line(total.node)} sums along "
                f"axis {other}",
                f"give it dim={-1 if other == softmax.rank - 1 else other}; "
                f"{SOFTMAX_AXIS.if_meant}",
            )


def _follow_weights(flow: Dataflow) -> dict[Operation, _Weights]:
    weights = {
        each: _Weights(each, [*range(each.rank)])
        for each in flow.having(*SOFTMAXES)
        if each.range == "softmax"
    }
    for each in flow.operations:
        if each.name == "exp" and each.inputs[0].range == "log_softmax":
            weights[each] = _Weights(each.inputs[0], [*range(each.rank)])
        numbers = [number for number, x in enumerate(each.inputs) if x in weights]
        if len(numbers) != 1 or not _carries_weights(each):
            continue
        before = each.inputs[numbers[0]]
        softmax, axes, has_values = weights[before]
        if each.name == "*" and len(each.inputs) == 2:
            # A factor that is smaller than the weights is a mask or a scale.
            other = each.inputs[1 - numbers[0]]
            has_values |= before.type != each.type or other.type == each.type
        moved = [None if x is None else axes[x] for x in origins(each, numbers[0])]
        weights[each] = _Weights(softmax, moved, has_values)
    return weights


def _carries_weights(operation: Operation) -> bool:
    if operation.family in MOVING_VALUES or operation.family is Family.DROPOUT:
        return operation.family is not Family.INDEX or _picks_nothing(operation)
    is_scale = operation.name == "/" and len(operation.inputs) == 1
    return is_scale or operation.name in ("*", "masked_fill", "where")


def _picks_nothing(index: Operation) -> bool:
    return set(origins(index)) >= set(range(index.inputs[0].rank))


def _weighted_sums(
    flow: Dataflow, weights: dict[Operation, _Weights]
) -> Iterator[tuple[Operation, _Weights, list[int]]]:
    """Each sum of weights times values, and the axes of the weights that it runs along."""
    for total in flow.having(Family.REDUCTION):
        found = weights.get(total.inputs[0])
        if total.name == "sum" and found and found.has_values:
            yield total, found, working_axes(total)
    for total in flow.having(*PRODUCTS):
        factors = total.inputs
        numbers = [number for number, each in enumerate(factors) if each in weights]
        if len(numbers) != 1 or min(each.rank for each in factors) < 2:
            continue
        found = weights[factors[numbers[0]]]
        summed = [
            axis
            for number, values in enumerate(factors)
            # A product with one of the model's own matrices is a linear layer.
            if number not in numbers and values.type.batch_axes
            for axis in contracted_axes(total, numbers[0], number)
        ]
        if summed and not found.has_values:
            yield total, found, summed


CODES = (SOFTMAX_AXIS,)
CHECKS = (_softmax_axes,)
