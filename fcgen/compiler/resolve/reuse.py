"""`use` and `tie`: what is shared must suit the layer that was constructed first."""

from collections.abc import Collection
from dataclasses import replace

from fcgen.compiler.catalog.tensors import TensorType
from fcgen.compiler.diagnostics import Problem
from fcgen.compiler.resolve.frames import Place
from fcgen.compiler.resolve.initializers import check_tie
from fcgen.compiler.resolve.network import Node, Stored
from fcgen.compiler.symbolic import show


def as_second_call(first: Node, second: Node, sizes: Collection[str]) -> Node:
    """The second resolving of a step, as a call that stores nothing of its own.

    `sizes` names the sizes of the inputs of the class that holds the step.
    """
    if difference := _difference(first, second, sizes):
        shapes = " and ".join(str(each.type) for each in second.inputs)
        raise Problem(
            "size-mismatch",
            f"{first.path} cannot also take {shapes}: {difference}",
            "give it inputs of the sizes that it first got, or add a new layer",
        )
    # A block reads its sizes from its inputs on every call; a group's parts may not.
    sizes = () if first.form == "block" else sizes
    children = tuple(
        as_second_call(one, other, sizes)
        for one, other in zip(first.children, second.children, strict=True)
    )
    reuses = first.reuses or first.path
    return replace(second, stored=(), is_module=False, reuses=reuses, children=children)


def _difference(first: Node, second: Node, sizes: Collection[str]) -> str:
    if first.form != second.form or len(first.children) != len(second.children):
        return "it would need other layers"
    if first.torch_class != second.torch_class:
        return f"it is a {first.torch_class}, and a {second.torch_class} is needed"
    if first.form == "formula":
        shapes = [[each.type.shape for each in n.inputs] for n in (first, second)]
        if shapes[0] != shapes[1] and any(name in sizes for name, _ in first.options):
            return "its formula names a size of the model's input"
        return ""
    for (name, was), (_, needed) in zip(first.options, second.options, strict=True):
        if was != needed and not isinstance(was, TensorType):
            return f"it has {name}={show(was)}, and {show(needed)} is needed"
    for held, wanted in zip(first.stored, second.stored, strict=False):
        if held.shape != wanted.shape:
            return "its tensors would have other shapes"
        if held.unsaved is not wanted.unsaved:
            return f"{held.key} would have other values"
    return ""


def tied(place: Place, stored: list[Stored], target: Node) -> list[Stored]:
    """A layer's entries, with its weight marked as the target's."""
    theirs = next((e for e in target.stored if e.key == f"{target.path}.weight"), None)
    check_tie(place.step, place.site, theirs.shape if theirs else None)
    if theirs is None:
        return stored
    if place.frame.frozen and not theirs.frozen:
        message = f"this layer is frozen, but shares its weight with {target.path}"
        raise Problem("bad-tie", message, "freeze both layers, or neither")
    return [
        entry._replace(frozen=theirs.frozen, shares=theirs.shares or theirs.key)
        if entry.key == f"{place.path}.weight"
        else entry
        for entry in stored
    ]
