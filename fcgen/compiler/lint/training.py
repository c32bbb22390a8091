"""Whether the network can learn, and by the loss that its recipe names."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from fcgen.compiler.analysis.axes import Order, class_axis, layouts, working_axes
from fcgen.compiler.analysis.modes import uses_batch_statistics
from fcgen.compiler.catalog.families import Family, Range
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
EMPTY_GROUP = Code("empty-group", "warning")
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

    check = _LossCheck(graph, parse_choice(LOSSES, written))
    yield from check.class_weights()
    if finding := (
        check.unsuited_ending()
        or check.missing_rows()
        or check.one_class()
        or check.other_axis()
        or check.final_dropout()
        or check.clipped_logits()
    ):
        yield finding


class _LossCheck:
    """The ways in which the first output may not suit the loss."""

    def __init__(self, graph: Graph, choice: Choice[Loss]) -> None:
        self.graph, self.loss, self.options = graph, choice.entry, choice.options
        self.span = graph.spec.train_spans["loss"]
        self.the_loss = f"the loss {self.loss.name} on {graph.spec.line(self.span)}"
        self.output = graph.network.outputs[0].type
        self.maker = graph.makers.get(graph.network.outputs[0])
        self.ending = graph.endings[graph.flow.outputs[0]]

    def _class_axes(self) -> list[int]:
        """Last in a sequence and axis 1 of an image. A sequence may have them on axis 1."""
        rank = len(self.output.shape)
        if rank == 3 and class_axis(self.graph.network) == 1:
            return [1, 2]
        return [rank - 1 if rank <= 3 else 1]

    def class_weights(self) -> Iterator[Finding]:
        option = "weight" if self.loss.target == "classes" else "pos_weight"
        # The class's own shape: training sets a width that is a param from the data.
        shape = self.graph.network.definition.outputs[0][1].shape
        weights = self.options.get(option)
        if type(weights) is tuple and len(shape) > 1:
            axes = self._class_axes() if option == "weight" else [-1]
            if all(type(shape[x]) is int and shape[x] != len(weights) for x in axes):
                width = show(shape[axes[0]])
                message = f"{option} has {len(weights)} values, for {width} outputs"
                yield CONFLICT.at(self.span, message, "give one for each output")

    def unsuited_ending(self) -> Finding | None:
        last, name, holds = self.ending
        fix = _FIXES.get(self.loss.name, _FOR_NUMBERS).get(holds)
        if fix is None:
            return None
        return LOSS_MISMATCH.at(
            last.node,
            f"this {name} makes the output {_HOLDS[holds]}, but {self.the_loss} needs "
            f"{_NEEDS[self.loss.expects]}",
            self.graph.help_for_activation(last.node, fix),
        )

    def missing_rows(self) -> Finding | None:
        if self.output.shape[:1] == (BATCH,):
            return None
        return LOSS_MISMATCH.at(
            self.maker or self.span,
            f"the output is {self.output}, but {self.the_loss} needs a row for each sample",
            "keep the batch as dimension 0 of the output",
        )

    def one_class(self) -> Finding | None:
        has_several = (x > 0 and self.output.shape[x] != 1 for x in self._class_axes())
        if self.loss.target != "classes" or any(has_several):
            return None
        return LOSS_MISMATCH.at(
            self.maker or self.span,
            f"the output {self.output} has one score, but {self.the_loss} needs one for "
            "each class",
            "give the last layer an output for each class, or use loss: bce_with_logits",
        )

    def other_axis(self) -> Finding | None:
        last, _, holds = self.ending
        if self.loss.name != "nll" or not last.is_layer or holds != "log_softmax":
            return None
        layout = layouts(self.graph.flow).get(last.inputs[0])
        if layout is None or last.type.shape != self.output.shape:
            return None
        classes = 1 if layout.order is Order.CHANNELS_FIRST else last.rank - 1
        (axis,) = working_axes(last)
        if axis in (0, classes):
            return None
        return LOSS_MISMATCH.at(
            last.node,
            f"log_softmax runs over axis {axis} of {last.type}, but the classes "
            f"that {self.the_loss} picks from lie on axis {classes}",
            f"write log_softmax: {classes}",
        )

    def final_dropout(self) -> Finding | None:
        last = self.maker
        while last and last.family in (Family.DROPOUT, Family.IDENTITY, Family.RESHAPE):
            if last.option("p"):
                # Scaled up, a probability passes 1; zeroed, its logarithm is a certainty.
                fails = self.loss.expects.endswith("probabilities")
                return (LOSS_MISMATCH if fails else DISTORTED_OUTPUT).at(
                    last,
                    f"{last.title} zeroes and rescales the answers themselves, just "
                    f"before {self.the_loss}",
                    "move it before the last layer that has weights",
                )
            last = self.graph.makers.get(last.inputs[0])
        return None

    def clipped_logits(self) -> Finding | None:
        last, name, holds = self.ending
        if holds != "positive" or self.loss.name != "cross_entropy":
            return None
        if product(last.type.shape) != product(self.output.shape):
            return None  # The scores are pooled afterwards, as in SqueezeNet.
        return DISTORTED_OUTPUT.at(
            last.node,
            f"this {name} flattens the negative logits that {self.the_loss} gets, so a "
            "class can stop learning",
            self.graph.help_for_activation(last.node, _END_WITH_SCORES),
        )


def _batches_of_one(graph: Graph) -> Iterator[Finding]:
    if (graph.spec.train or {}).get("batch_size") != 1:
        return
    for leaf in graph.layers(Family.BATCH_NORM):
        # A frozen norm stays in eval mode, where its running statistics serve.
        reads_batch = graph.updates_statistics(leaf) or uses_batch_statistics(leaf)
        if reads_batch and product(leaf.inputs[0].type.shape[2:]) == 1:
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


def _param_groups(graph: Graph) -> Iterator[Finding]:
    names = (graph.spec.train or {}).get("param_groups")
    if not names or graph.network.has_custom_modules:  # Their keys are not known.
        return
    from fcgen.compiler.catalog.training import groups

    keys = [entry.key for entry in graph.network.state() if not entry.buffer]
    for name in names:
        if problem := groups.why_empty(name, keys):
            yield EMPTY_GROUP.at(graph.spec.train_spans["param_groups"], *problem)


CODES = (LOSS_MISMATCH, DISTORTED_OUTPUT, NO_GRADIENT, CANNOT_LEARN, EMPTY_GROUP)
CHECKS = (_loss, _batches_of_one, _gradients, _param_groups)
