"""Which steps give their input's own memory, and which write over it."""

from fcgen.compiler.analysis.modes import in_mode, passes_on
from fcgen.compiler.catalog.families import Family
from fcgen.compiler.catalog.functions.traits import traits
from fcgen.compiler.resolve.network import Node, Result


def writes_in_place(leaf: Node, training: bool) -> bool:
    """Whether it overwrites its first input."""
    if leaf.kind is None or leaf.kind.ignores_inplace or not leaf.option("inplace"):
        return False
    return not passes_on(leaf, training)


def aliased_inputs(leaf: Node, training: bool) -> list[Result]:
    """The inputs whose memory its result can share. Not known for the author's modules."""
    if leaf.form == "formula":
        numbers = traits(in_mode(leaf.formula, training)).aliases
        return [leaf.inputs[number] for number in sorted(numbers)]
    if leaf.family is Family.DROPOUT:
        is_view = passes_on(leaf, training)
    else:
        is_view = leaf.kind is not None and leaf.kind.may_alias
    return [leaf.inputs[0]] if is_view or writes_in_place(leaf, training) else []
