"""What a step is in the instance tree, given which optional inputs it gets.

An input that a block's caller leaves out is an "absent" result. The steps that read it
are resolved all the same, since they are constructed; then it is taken out of them.
"""

from dataclasses import replace

from fcgen.compiler.catalog.site import Site
from fcgen.compiler.catalog.tensors import TensorType
from fcgen.compiler.resolve.frames import Place
from fcgen.compiler.resolve.network import Node, Result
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


def as_called(node: Node, place: Place) -> Node:
    """The node of a step that waits for optional inputs; skipped if one is absent."""
    passed = place.inputs[place.step.passes_on]
    check_shape_kept(place.site, passed.type, node.outputs[0].type)
    needed = tuple(place.frame.results[ref] for ref in place.step.needs)
    if not any(map(_is_absent, needed)):
        return replace(node, needs=needed, otherwise=passed)
    stored = tuple(entry for each in node.walk() for entry in each.stored)
    return place.node("skipped", (passed,), stored=stored, is_module=node.is_module)


def without_absent(root: Node) -> Node:
    """The tree, in which no node reads an input that is absent."""
    children = tuple(map(without_absent, root.children))
    inputs = tuple(each for each in root.inputs if not _is_absent(each))
    options = dict(root.options)
    # The options that name a result come in the order of the last inputs.
    named = [key for key, value in root.options if isinstance(value, TensorType)]
    for key, result in zip(reversed(named), reversed(root.inputs), strict=False):
        if _is_absent(result):
            options[key] = None
    return replace(
        root, children=children, inputs=inputs, options=tuple(options.items())
    )


def _is_absent(result: Result) -> bool:
    return result.origin == "absent"
