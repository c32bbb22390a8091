"""Layers that are each fine, and wrong one after the other."""

from collections.abc import Iterator

from fcgen.compiler.lint import families
from fcgen.compiler.lint.finding import Code, Finding, named
from fcgen.compiler.lint.formulas import applied, in_mode, moves_axes, traits_of
from fcgen.compiler.lint.graph import Graph, kind_of
from fcgen.compiler.lint.outputs import Ending
from fcgen.compiler.resolve.definitions import LayerDef, Start
from fcgen.compiler.resolve.network import Node, Result

STACKED_LINEAR = Code("stacked-linear", "warning")
STACKED_ACTIVATION = Code("stacked-activation", "warning")
CONSTANT_INIT = Code("constant-init", "warning")

_WEIGHTED = families.LINEAR | families.CONVOLUTIONS
_AFFINE = families.DROPOUTS | families.BATCH_NORMS | {"identity", "flatten"}
_UNITWISE = (_AFFINE | families.ACTIVATIONS | families.POOLS) - {"glu"}
_RELUS = frozenset({"relu", "relu6"})
_SQUASHING = families.SOFTMAXES | {"sigmoid"}
_SECOND_ACTIVATIONS = _SQUASHING | _RELUS | families.FORMULA


def _stacked_linears(graph: Graph) -> Iterator[Finding]:
    pairs = [(_linear_before(graph, leaf), leaf) for leaf in graph.having(_WEIGHTED)]
    optional: set[Result] | None = None
    for (first, between), second in pairs:
        if first is None or _is_deliberate(graph, first, second):
            continue
        optional = _before_optional(graph) if optional is None else optional
        if optional.isdisjoint(between):
            yield STACKED_LINEAR.at(
                second,
                f"nothing non-linear lies between this {second.title} and {named(first)}"
                ", so together they can learn no more than one",
                "put an activation such as relu between them, or remove one; "
                f"{STACKED_LINEAR.if_meant}",
            )


def _linear_before(graph: Graph, leaf: Node) -> tuple[Node | None, list[Result]]:
    """The layer of the same kind that feeds only this one, and the results on the way."""
    between = [leaf.inputs[0]]
    while maker := graph.makers.get(between[-1]):
        same = kind_of(maker) == kind_of(leaf)
        if not (same or _is_affine(maker)) or graph.readers[between[-1]] > 1:
            break
        if same:
            return maker, between
        between.append(maker.inputs[0])
    return None, []


def _is_affine(leaf: Node) -> bool:
    """Whether it is linear in its one input, and leaves each value where it is."""
    if len(leaf.inputs) != 1 or leaf.inputs[0].type != leaf.outputs[0].type:
        return False
    if leaf.form != "formula":
        return kind_of(leaf) in _AFFINE
    traits = traits_of(leaf.formula)
    bends = traits.nonlinear or traits.random or not traits.gradient
    return not (bends or moves_axes(leaf.formula))


def _before_optional(graph: Graph) -> set[Result]:
    """The results that other params would send through something non-linear."""
    return {
        node.outputs[0]
        for node in graph.nodes
        if (node.form == "repeat" and not node.children)
        or (node.form == "skipped" and node.title not in _AFFINE)
    }


def _is_deliberate(graph: Graph, first: Node, second: Node) -> bool:
    for leaf in (first, second):
        defined = graph.definition_of(leaf)
        weight = graph.weights(leaf)[0]
        if leaf.reuses or weight.shares or weight.frozen:
            return True
        if defined and defined.step.entry.when:  # An optional projection.
            return True
    apart = _holder(graph, first) is not _holder(graph, second)
    axis = -1 if kind_of(first) == "linear" else 1
    wide, narrow, out = (
        each.type.shape[axis]
        for each in (*first.inputs, *first.outputs, *second.outputs)
    )
    narrows = all((narrow < other) is True for other in (wide, out))
    if narrows and (apart or not first.option("bias")):
        return True  # A code between an encoder and a decoder, or a low-rank pair.
    if axis == -1:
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
    for leaf in graph.having(_SECOND_ACTIVATIONS):
        second = kind_of(leaf)
        if leaf.form == "formula":
            second, args = applied(in_mode(leaf.formula, True))
            if second not in _SECOND_ACTIVATIONS:
                continue
            first = graph.endings.of_code(args[0], leaf)
        else:
            first = graph.endings.of(leaf.inputs[0])
        if first.node and (harm := _harm(first, second, leaf)):
            yield STACKED_ACTIVATION.at(
                leaf,
                f"{second} follows the {first.operation} on line "
                f"{first.node.span.line}, so {harm}",
                graph.unless_in_mlp(first.node, "remove one of the two"),
            )


def _harm(first: Ending, second: str, leaf: Node) -> str:
    assert first.node is not None
    meaning = first.meaning
    if second in _RELUS:
        return "its result is always 0" if meaning == "log_softmax" else ""
    if second == "sigmoid" and meaning in ("sigmoid", "softmax"):
        return "its result stays between 0.5 and 0.73"
    if first.node.outputs[0].type.shape != leaf.outputs[0].type.shape:
        return ""  # Pooled scores, as at the end of SqueezeNet.
    if second == "sigmoid":
        return "its result is never below 0.5" if meaning == "positive" else ""
    if meaning in ("sigmoid", "softmax"):
        return "no class can get more than 2.72 times the probability of another"
    return "all negative scores count alike" if first.operation in _RELUS else ""


def _constant_inits(graph: Graph) -> Iterator[Finding]:
    """A constant layer learns apart if a random one follows, as in a zeroed branch."""
    if not graph.has_inits:
        return
    for leaf in graph.having(_WEIGHTED):
        if _constant(graph, leaf, "weight") is None:
            continue
        first = graph.makers.get(leaf.inputs[0])
        while first and kind_of(first) in _UNITWISE and _feeds_one(graph, first):
            first = graph.makers.get(first.inputs[0])
        if first and _starts_alike(graph, first):
            yield CONSTANT_INIT.at(
                first,
                f"the weights of this {first.title} and of {named(leaf)} each start at "
                "one value, so its units get the same gradient and never learn apart",
                "start it with a random scheme, such as kaiming_normal",
            )
    for leaf in graph.having(_RELUS):
        first = graph.makers.get(leaf.inputs[0])
        if first and _starts_alike(graph, first) and _starts_at_zero(graph, first):
            yield CONSTANT_INIT.at(
                first,
                f"this {first.title} starts at all zeros, where {named(leaf)} passes "
                "no gradient, so it never learns",
                "start its weight with a random scheme, such as kaiming_normal",
            )


def _feeds_one(graph: Graph, leaf: Node) -> bool:
    return graph.readers[leaf.outputs[0]] == 1


def _starts_alike(graph: Graph, leaf: Node) -> bool:
    if kind_of(leaf) not in _WEIGHTED or _constant(graph, leaf, "weight") is None:
        return False
    units = leaf.option("out_features") or leaf.option("out_channels")
    # A random bias is enough to tell the units apart.
    biased = leaf.option("bias") and _constant(graph, leaf, "bias") is None
    return units > 1 and not biased and graph.trains(leaf) and _feeds_one(graph, leaf)


def _starts_at_zero(graph: Graph, leaf: Node) -> bool:
    weight, bias = (_constant(graph, leaf, each) for each in ("weight", "bias"))
    return weight == 0 and bias in (0, None)


def _constant(graph: Graph, leaf: Node, parameter: str) -> object:
    """The one value that a parameter starts at, or None."""
    defined = graph.definition_of(leaf)
    if defined is None or not isinstance(defined.made, LayerDef):
        return None
    starts = (each for each in defined.made.starts if each.weight.name == parameter)
    return next(map(_one_value, starts), None)


def _one_value(start: Start) -> object:
    if start.scheme is None:
        return None if type(start.value) is tuple else start.value
    return {"zeros": 0, "ones": 1}.get(start.scheme, start.options.get("val"))


CODES = (STACKED_LINEAR, STACKED_ACTIVATION, CONSTANT_INIT)
CHECKS = (_stacked_linears, _stacked_activations, _constant_inits)
