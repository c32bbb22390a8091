"""Single layers that, with these options or on this input, do not do their job."""

from collections.abc import Iterator

from fcgen.compiler.catalog.families import Family
from fcgen.compiler.lint.finding import Code, Finding
from fcgen.compiler.lint.graph import Graph
from fcgen.compiler.resolve.network import Node
from fcgen.compiler.symbolic import product

SOFTMAX_OF_ONE = Code("softmax-of-one", "failing")  # raised by the shape rules
ERASES_INPUT = Code("erases-input", "failing")
NO_EFFECT = Code("no-effect", "warning")
SINGLE_STEP = Code("single-step", "warning")
HIGH_MOMENTUM = Code("high-momentum", "warning")


def _norms_of_one(graph: Graph) -> Iterator[Finding]:
    for leaf in graph.layers(Family.FEATURE_NORM, Family.GROUP_NORM):
        x = leaf.inputs[0].type
        if groups := leaf.option("num_groups"):
            alone = product(x.shape[1:]) == groups
            help = "use fewer groups, or layer_norm"
        else:
            alone = leaf.option("normalized_shape") in (1, (1,), (1, 1), (1, 1, 1))
            help = "remove it, or put it where the last axis has several features"
        if alone:
            message = f"{leaf.title} takes each value of {x} alone, which leaves a constant or a sign"
            yield ERASES_INPUT.at(leaf, message, help)


def _averaged_norms(graph: Graph) -> Iterator[Finding]:
    for leaf in graph.layers(Family.AVERAGE_POOL):
        norm = graph.makers.get(leaf.inputs[0])
        if norm and norm.family is Family.INSTANCE_NORM and _is_global(leaf):
            yield ERASES_INPUT.at(
                leaf,
                f"{leaf.title} takes each channel's mean, which {graph.named(norm)} "
                "has just made the same for every input",
                "put an activation between them, or use another norm",
            )


def _is_global(pool: Node) -> bool:
    adapts = pool.option("output_size") is not None
    return adapts and product(pool.outputs[0].type.shape[2:]) == 1


def _full_dropouts(graph: Graph) -> Iterator[Finding]:
    for leaf in graph.layers(Family.DROPOUT, Family.RECURRENT, Family.ATTENTION):
        option = "p" if leaf.family is Family.DROPOUT else "dropout"
        if leaf.option(option) == 1:
            yield ERASES_INPUT.at(
                leaf,
                f"{leaf.title} has {option}=1, so it drops every value while training",
                f"{option} is the chance of dropping, not of keeping: 0 turns it off",
            )


def _idle_options(graph: Graph) -> Iterator[Finding]:
    for leaf in graph.layers(Family.RECURRENT):
        if leaf.option("dropout") and leaf.option("num_layers") == 1:
            yield NO_EFFECT.at(
                leaf,
                f"the dropout of {leaf.title} acts only between stacked layers, and "
                "num_layers is 1",
                "put a dropout layer after it instead, or raise num_layers",
            )
    for leaf in graph.layers(Family.ACTIVATION):
        if leaf.option("negative_slope") == 1:
            message = f"{leaf.title} with a slope of 1 changes nothing"
            yield NO_EFFECT.at(leaf, message, "use a small slope, such as 0.01")


def _single_steps(graph: Graph) -> Iterator[Finding]:
    for leaf in graph.layers(Family.RECURRENT, Family.ATTENTION):
        shape = leaf.inputs[0].type.shape
        if len(shape) != 3 or shape[1] != 1 or not _always_one_step(graph, leaf):
            continue
        # Attending to another sequence with one query, or to one item, is common.
        alone = leaf.kind is not None and leaf.kind.calling in ("recurrent", "encoder")
        alone = alone or len(set(leaf.inputs)) == 1
        carries_state = leaf.option("state") or len(leaf.outputs) > 1
        if alone and not carries_state:
            yield SINGLE_STEP.at(
                leaf,
                f"{leaf.title} gets {leaf.inputs[0].type}, a sequence of one step, so "
                "it has nothing to relate it to",
                "give it (batch, steps, features), with the steps on axis 1; without "
                f"`state`, it keeps nothing between calls; {SINGLE_STEP.if_meant}",
            )


def _always_one_step(graph: Graph, leaf: Node) -> bool:
    """Whether that is so for any params and sizes: `--set seq=1` is no mistake."""
    defined = graph.definition_of(leaf)
    return defined is not None and defined.inputs[0].shape[1] == 1


def _high_momentums(graph: Graph) -> Iterator[Finding]:
    for leaf in graph.layers(Family.BATCH_NORM):
        momentum = leaf.option("momentum") or 0
        if 0.9 <= momentum < 1 and leaf.option("track_running_stats"):
            yield HIGH_MOMENTUM.at(
                leaf,
                f"momentum={momentum:g} makes the running statistics of {leaf.title} "
                "little more than those of the last batch",
                "PyTorch's momentum is the weight of the new batch, the reverse of "
                f"Keras's: write {1 - momentum:g}",
            )


CODES = (SOFTMAX_OF_ONE, ERASES_INPUT, NO_EFFECT, SINGLE_STEP, HIGH_MOMENTUM)
CHECKS = (
    _norms_of_one,
    _averaged_norms,
    _full_dropouts,
    _idle_options,
    _single_steps,
    _high_momentums,
)
