"""Weights that start where training cannot easily get away from."""

import math
from collections.abc import Iterator

from fcgen.compiler.analysis.weights import initializer_of
from fcgen.compiler.catalog.families import (
    ACTIVATIONS,
    AFFINE,
    MOVING_VALUES,
    POOLS,
    SOFTMAXES,
    WEIGHTED_SUMS,
    Family,
)
from fcgen.compiler.lint.finding import Code, Finding
from fcgen.compiler.lint.graph import Graph
from fcgen.compiler.resolve.definitions import Initializer, LayerDef
from fcgen.compiler.resolve.inits_by_kind import keys_for
from fcgen.compiler.resolve.network import Node
from fcgen.compiler.symbolic import Value

CONSTANT_INIT = Code("constant-init", "warning")
TIED_INIT = Code("tied-init", "warning")

# Layers that treat all units alike, so units that come in equal go out equal.
_UNITWISE = (*AFFINE, *ACTIVATIONS, *SOFTMAXES, *POOLS)
_WIDEST_LOGITS = 4  # With this spread, a softmax starts all but sure of a random class.


def _constant_inits(graph: Graph) -> Iterator[Finding]:
    """One constant layer is fine, as in a zeroed branch: a random neighbour tells its
    units apart. Two in a row are not."""
    if not graph.has_inits:
        return
    for leaf in graph.layers(*WEIGHTED_SUMS):
        if _constant(graph, leaf, "weight") is None:
            continue
        first = graph.makers.get(leaf.inputs[0])
        while first and first.family in _UNITWISE and _feeds_one(graph, first):
            first = graph.makers.get(first.inputs[0])
        if first and _starts_alike(graph, first):
            yield CONSTANT_INIT.at(
                first,
                f"the weights of this {first.title} and of {graph.named(leaf)} "
                "each start at one value, so its units get the same gradient and never "
                "learn apart",
                "start it with a random scheme, such as kaiming_normal",
            )
    for leaf in graph.layers(Family.RECTIFIER):
        first = graph.makers.get(leaf.inputs[0])
        if first and _starts_alike(graph, first) and _starts_at_zero(graph, first):
            yield CONSTANT_INIT.at(
                first,
                f"this {first.title} starts at all zeros, where {graph.named(leaf)} "
                "passes no gradient, so it never learns",
                "start its weight with a random scheme, such as kaiming_normal",
            )


def _feeds_one(graph: Graph, leaf: Node) -> bool:
    return graph.count_uses(leaf.outputs[0]) == 1


def _starts_alike(graph: Graph, leaf: Node) -> bool:
    if leaf.family not in WEIGHTED_SUMS or _constant(graph, leaf, "weight") is None:
        return False
    units = leaf.option("out_features") or leaf.option("out_channels")
    # A random bias is enough to tell the units apart.
    biased = leaf.option("bias") and _constant(graph, leaf, "bias") is None
    return units > 1 and not biased and graph.trains(leaf) and _feeds_one(graph, leaf)


def _starts_at_zero(graph: Graph, leaf: Node) -> bool:
    weight, bias = (_constant(graph, leaf, each) for each in ("weight", "bias"))
    return weight == 0 and bias in (0, None)


def _constant(graph: Graph, leaf: Node, parameter: str) -> Value:
    """The one value that a parameter starts at, or None."""
    initializer = _initializer(graph, leaf, parameter)
    if initializer is None or type(initializer.value) is tuple:
        return None
    if initializer.scheme is None:
        return initializer.value
    value = initializer.options.get("val")
    return {"zeros": 0, "ones": 1}.get(initializer.scheme, value)


def _initializer(graph: Graph, leaf: Node, parameter: str) -> Initializer | None:
    defined = graph.definition_of(leaf)
    if defined is None or not isinstance(defined.made, LayerDef):
        return None
    return initializer_of(defined.made, parameter)


def _tied_inits(graph: Graph) -> Iterator[Finding]:
    for leaf in graph.leaves:
        owner = graph.tied_to(leaf)
        if owner is None or not graph.trains(owner):  # A frozen weight gets loaded.
            continue
        inits = graph.spec.file.init
        keys = keys_for(inits, leaf.title, leaf.torch_class)
        dropped = [key for key in keys if "weight" in inits[key]]
        faults = []
        if dropped and _initializer(graph, owner, "weight") is None:
            faults.append(f"the top-level init for {dropped[-1]} does not apply to it")
        if (spread := _spread_of_logits(graph, leaf, owner)) >= _WIDEST_LOGITS:
            faults.append(
                f"its outputs start with a standard deviation of about {spread:.0f}"
            )
        if faults:
            yield TIED_INIT.at(
                leaf,
                f"this {leaf.title} shares the weight of {graph.named(owner)}, "
                f"which keeps its own start, so {' and '.join(faults)}",
                f"start the shared weight on {owner.name}, as in "
                "`init: {weight: {normal: {std: 0.02}}}`",
            )


def _spread_of_logits(graph: Graph, head: Node, table: Node) -> float:
    """The standard deviation of a tied head's first outputs, or 0 if that is not known."""
    if head.family is not Family.LINEAR or table.family is not Family.EMBEDDING:
        return 0
    initializer = _initializer(graph, table, "weight")
    # PyTorch's own is N(0, 1).
    std = 1 if initializer is None else initializer.options.get("std")
    if not isinstance(std, int | float) or not _reads_unit_scale(graph, head):
        return 0
    # A formula after the head may scale its outputs down.
    readers = graph.readers.get(head.outputs[0], ())
    is_scaled = any(
        x.name in ("*", "/") for each in readers for x in graph.flow.parts(each)
    )
    return 0 if is_scaled else std * math.sqrt(head.option("in_features"))


def _reads_unit_scale(graph: Graph, head: Node) -> bool:
    """Whether its input comes from a norm or a transformer layer, and so is about 1."""
    source = graph.flow.maker(head.inputs[0])
    while source.family in MOVING_VALUES or source.family is Family.DROPOUT:
        source = source.inputs[0]
    is_transformer = "norm_first" in source.arguments
    return is_transformer or source.family is Family.FEATURE_NORM


CODES = (CONSTANT_INIT, TIED_INIT)
CHECKS = (_constant_inits, _tied_inits)
