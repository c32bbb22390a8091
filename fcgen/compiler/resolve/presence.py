"""What a step is in the instance tree, given which optional inputs it gets.

Every step is first resolved as if it got them all, since it is constructed in any case.
Then those that a caller leaves out are taken out of the tree.
"""

from collections.abc import Collection, Iterable
from dataclasses import replace

from fcgen.compiler.catalog.site import Site
from fcgen.compiler.catalog.tensors import TensorType
from fcgen.compiler.resolve.frames import Place
from fcgen.compiler.resolve.network import Network, Node, Result
from fcgen.compiler.resolve.steps import check_kept
from fcgen.compiler.symbolic import all_of, equal

_WHAT = "a layer that waits for an optional input"


def check_shape_kept(site: Site, before: TensorType, after: TensorType) -> None:
    check_kept(_WHAT, before, after)
    site.require(
        all_of(map(equal, before.shape, after.shape)),
        "shape-mismatch",
        lambda: f"{_WHAT} cannot change the shape: {before} becomes {after}",
        "later layers are built once, for calls with that input and without it; end "
        "in the shape that it was given",
        silent="its result must have the shape of its input",
    )


def marked(node: Node, place: Place) -> Node:
    """The step's node, with the optional inputs that it waits for."""
    passed = place.inputs[place.step.passes_on]
    check_shape_kept(place.site, passed.type, node.outputs[0].type)
    needed = tuple(place.frame.results[ref] for ref in place.step.needs)
    return replace(node, needs=needed, otherwise=passed)


def without_inputs(network: Network, absent: Collection[Result]) -> Network:
    """The network as it runs when these of its optional inputs are None."""
    if not absent:
        return network
    methods = tuple(without(each, absent) for each in network.root.methods)
    root = replace(without(network.root, absent), methods=methods)
    return replace(network, root=root)


def without(root: Node, absent: Collection[Result]) -> Node:
    """The tree, in which no node reads these inputs, and those that wait are skipped."""
    passed_on: dict[Result, Result] = {}  # in place of what a skipped node would give

    def present(results: Iterable[Result]) -> tuple[Result, ...]:
        return tuple(passed_on.get(x, x) for x in results if x not in absent)

    def pruned(node: Node) -> Node:
        inputs = present(node.inputs)
        otherwise = node.otherwise and passed_on.get(node.otherwise, node.otherwise)
        if otherwise and any(each in absent for each in node.needs):
            if makes_its_result(node):
                passed_on[node.outputs[0]] = otherwise
            return _skipped(node, otherwise)
        children = tuple(map(pruned, node.children))
        return replace(
            node,
            inputs=inputs,
            children=children,
            outputs=present(node.outputs),
            options=_options_without(node, absent),
            otherwise=otherwise,
        )

    return pruned(root)


def makes_its_result(node: Node) -> bool:
    """False where it only hands on an earlier one, as a repeat of no passes does."""
    return any(node.outputs[0] in leaf.outputs for leaf in node.leaves())


def _skipped(node: Node, passed: Result) -> Node:
    """It is constructed all the same, so it holds all that is stored below it."""
    return Node(
        "skipped",
        node.name,
        node.path,
        node.title,
        node.span,
        (passed,),
        (passed,),
        node.is_module,
        stored=tuple(entry for each in node.walk() for entry in each.stored),
        ignore=node.ignore,
        callers=node.callers,
    )


def _options_without(
    node: Node, absent: Collection[Result]
) -> tuple[tuple[str, object], ...]:
    # The options that name a result come in the order of the last inputs.
    named = [key for key, value in node.options if isinstance(value, TensorType)]
    pairs = zip(reversed(named), reversed(node.inputs), strict=False)
    unset = {key for key, result in pairs if result in absent}
    return tuple((key, None if key in unset else value) for key, value in node.options)
