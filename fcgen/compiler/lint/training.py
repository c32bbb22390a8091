"""Whether the network can learn, and by the loss that its recipe names."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from fcgen.compiler.analysis.axes import Order, layouts, working_axes
from fcgen.compiler.analysis.ranges import Ending
from fcgen.compiler.catalog.families import Family, Range
from fcgen.compiler.diagnostics import Span
from fcgen.compiler.lint.finding import Code, Finding
from fcgen.compiler.lint.graph import Graph
from fcgen.compiler.symbolic import BATCH, product, show

if TYPE_CHECKING:
    from fcgen.compiler.catalog.training import Loss
    from fcgen.compiler.read.recipe import Choice

LOSS_MISMATCH = Code("loss-mismatch", "failing")
DISTORTED_OUTPUT = Code("distorted-output", "warning")
NO_GRADIENT = Code("no-gradient", "warning")
CANNOT_LEARN = Code("cannot-learn", "failing")
CONFLICT = Code("option-conflict", "error")

_HOLDS: dict[Range, str] = {
    "unbounded": "raw scores",
    "sigmoid": "probabilities",
    "softmax": "probabilities",
    "log_softmax": "log-probabilities",
    "tanh": "values from -1 to 1",
    "positive": "values from 0 up",
}
_NEEDS = {
    "logits": "raw logits",
    "log_probabilities": "log-probabilities",
    "probabilities": "probabilities",
    "values": "values that can reach the targets",
}
_END_WITH_SCORES = "remove it, and end with the layer that gives the scores"
# For each loss: the endings that cannot suit it, and the fix. A log_softmax before
# cross_entropy is not here, since taking it twice changes nothing.
_FIXES: dict[str, dict[Range, str]] = {
    "cross_entropy": {
        "softmax": "remove it: cross_entropy applies the softmax itself",
        "sigmoid": "remove it, or for yes-or-no outputs use loss: bce",
        "tanh": _END_WITH_SCORES,
    },
    "bce_with_logits": {
        "sigmoid": "remove it: bce_with_logits applies the sigmoid itself",
        "softmax": "remove it; for one class of several, also use loss: cross_entropy",
        "log_softmax": "remove it, or for one class of several use loss: nll",
        "tanh": _END_WITH_SCORES,
        "positive": "remove it: with it, no probability can fall below 0.5",
    },
    "nll": {
        "unbounded": "use loss: cross_entropy, or end with log_softmax",
        **dict.fromkeys(
            ("softmax", "sigmoid", "tanh", "positive"), "use log_softmax in its place"
        ),
    },
    "bce": {
        "unbounded": "use loss: bce_with_logits, or end with sigmoid",
        "log_softmax": "use loss: nll, or sigmoid in its place",
        **dict.fromkeys(("tanh", "positive"), "use sigmoid in its place"),
    },
}
_FOR_NUMBERS: dict[Range, str] = {
    "log_softmax": "use loss: nll for classes, or remove it for numbers"
}


def _loss(graph: Graph) -> Iterator[Finding]:
    if not (written := (graph.spec.train or {}).get("loss")):
        return
    from fcgen.compiler.catalog.training import LOSSES  # Most specs load without it.
    from fcgen.compiler.read.recipe import parse_choice

    choice, span = parse_choice(LOSSES, written), graph.spec.train_spans["loss"]
    loss, ending = choice.entry, graph.endings[graph.flow.outputs[0]]
    loss_at = f"{loss.name} on {graph.spec.line(span)}"
    yield from _class_weights(graph, choice, span)
    if finding := (
        _unsuited(graph, ending, loss, loss_at)
        or _other_rows(graph, loss_at, span)
        or _one_class(graph, loss, loss_at, span)
        or _other_axis(graph, ending, loss, loss_at)
        or _distorted(graph, ending, loss, loss_at)
    ):
        yield finding


def _unsuited(graph: Graph, ending: Ending, loss: Loss, loss_at: str) -> Finding | None:
    node = ending.operation.node
    fix = _FIXES.get(loss.name, _FOR_NUMBERS).get(ending.range)
    if fix is None:
        return None
    return LOSS_MISMATCH.at(
        node,
        f"this {ending.name} makes the output {_HOLDS[ending.range]}, but the loss "
        f"{loss_at} needs {_NEEDS[loss.expects]}",
        graph.help_for_activation(node, fix),
    )


def _other_rows(graph: Graph, loss_at: str, span: Span) -> Finding | None:
    output = graph.network.outputs[0]
    if output.type.shape[:1] == (BATCH,):
        return None
    return LOSS_MISMATCH.at(
        graph.makers.get(output) or span,
        f"the output is {output.type}, but the loss {loss_at} needs a row for each sample",
        "keep the batch as dimension 0 of the output",
    )


def _loss_axis(graph: Graph) -> int:
    """Where the loss looks for classes: last in a sequence, on axis 1 of an image."""
    rank = len(graph.network.outputs[0].type.shape)
    return rank - 1 if rank <= 3 else 1


def _one_class(graph: Graph, loss: Loss, loss_at: str, span: Span) -> Finding | None:
    output, axis = graph.network.outputs[0], _loss_axis(graph)
    if loss.target != "classes" or (axis > 0 and output.type.shape[axis] != 1):
        return None
    return LOSS_MISMATCH.at(
        graph.makers.get(output) or span,
        f"the output {output.type} has one score, but the loss {loss_at} needs one for "
        "each class",
        "give the last layer an output for each class, or use loss: bce_with_logits",
    )


def _other_axis(
    graph: Graph, ending: Ending, loss: Loss, loss_at: str
) -> Finding | None:
    last, shape = ending.operation, graph.network.outputs[0].type.shape
    if loss.name != "nll" or not last.is_layer or ending.range != "log_softmax":
        return None
    layout = layouts(graph.flow).get(last.inputs[0])
    if layout is None or last.type.shape != shape:
        return None
    classes = 1 if layout.order is Order.CHANNELS_FIRST else len(shape) - 1
    (axis,) = working_axes(last)
    if axis in (0, classes):
        return None
    return LOSS_MISMATCH.at(
        last.node,
        f"log_softmax runs over axis {axis} of {last.type}, but the classes "
        f"that the loss {loss_at} picks from lie on axis {classes}",
        f"write log_softmax: {classes}",
    )


def _distorted(
    graph: Graph, ending: Ending, loss: Loss, loss_at: str
) -> Finding | None:
    output = graph.network.outputs[0]
    last = graph.makers.get(output)
    while last and last.family in (Family.DROPOUT, Family.IDENTITY, Family.RESHAPE):
        if last.option("p"):
            # Scaled up, a probability passes 1; zeroed, a log-probability is a certainty.
            fails = loss.expects.endswith("probabilities")
            return (LOSS_MISMATCH if fails else DISTORTED_OUTPUT).at(
                last,
                f"{last.title} zeroes and rescales the answers themselves, just before "
                f"the loss {loss_at}",
                "move it before the last layer that has weights",
            )
        last = graph.makers.get(last.inputs[0])
    clipped = ending.range == "positive" and loss.name == "cross_entropy"
    # Not where the scores are pooled afterwards, as in SqueezeNet.
    if clipped and product(ending.operation.type.shape) == product(output.type.shape):
        return DISTORTED_OUTPUT.at(
            ending.operation.node,
            f"this {ending.name} flattens the negative logits that the loss {loss_at} "
            "gets, so a class can stop learning",
            graph.help_for_activation(ending.operation.node, _END_WITH_SCORES),
        )
    return None


def _class_weights(graph: Graph, loss: Choice[Loss], span: Span) -> Iterator[Finding]:
    option = "weight" if loss.entry.target == "classes" else "pos_weight"
    # The class's own shape: training sets a width that is a param from the data.
    shape = graph.network.definition.outputs[0][1].shape
    weights = loss.options.get(option)
    if type(weights) is tuple and len(shape) > 1:
        width = shape[_loss_axis(graph) if option == "weight" else -1]
        if type(width) is int and width != len(weights):
            message = f"{option} has {len(weights)} values, for {show(width)} outputs"
            yield CONFLICT.at(span, message, "give one for each output")


def _batches_of_one(graph: Graph) -> Iterator[Finding]:
    if (graph.spec.train or {}).get("batch_size") != 1:
        return
    for leaf in graph.layers(Family.BATCH_NORM):
        if product(leaf.inputs[0].type.shape[2:]) == 1:
            yield CONFLICT.at(
                graph.spec.train_spans["batch_size"],
                f"{graph.named(leaf)} cannot train on one sample of "
                f"{leaf.inputs[0].type}: it has nothing to compare it with",
                "use a batch_size of 2 or more, or layer_norm",
            )


def _gradients(graph: Graph) -> Iterator[Finding]:
    if not graph.spec.train and all(leaf.form == "layer" for leaf in graph.leaves):
        return  # No layer of the catalog stops a gradient.
    trained = [leaf for leaf in graph.leaves if graph.trains(leaf)]
    learning = [
        leaf for leaf in trained if not graph.receive_gradient.isdisjoint(leaf.outputs)
    ]
    if graph.spec.train and not learning and not _may_learn_elsewhere(graph):
        yield CANNOT_LEARN.at(
            next(iter(graph.spec.train_spans.values())),
            "there is a recipe, but no gradient from the output reaches a weight that "
            "trains",
            "return scores with no argmax, comparison or detach after the layers, and "
            "leave at least one layer unfrozen",
        )
    elif len(learning) < len(trained):
        keys = {e.shares or e.key for leaf in learning for e in graph.weights(leaf)}
        keys |= {e.shares or e.key for x in graph.receive_gradient for e in x.stored}
        # A model that returns only decisions is not trained as a whole.
        for leaf in reversed(trained) if graph.receive_gradient else ():
            own = {entry.shares or entry.key for entry in graph.weights(leaf)}
            if not graph.reach_output.isdisjoint(leaf.outputs) and own.isdisjoint(keys):
                yield NO_GRADIENT.at(
                    leaf,
                    f"no gradient reaches this {leaf.title}, so it never trains: a "
                    "detach, an argmax or a comparison lies on every way to the output",
                    "remove what stops the gradient, or say `frozen: true` here",
                )


def _may_learn_elsewhere(graph: Graph) -> bool:
    """Whether a gradient reaches a free parameter or a custom module."""
    return any(
        each.label not in graph.fixed_tensors
        if each.origin == "tensor"
        else each.origin == "node" and graph.makers[each].form == "custom"
        for each in graph.receive_gradient
    )


CODES = (LOSS_MISMATCH, DISTORTED_OUTPUT, NO_GRADIENT, CANNOT_LEARN)
CHECKS = (_loss, _batches_of_one, _gradients)
