"""A formula's guards as `forward` can check them: on the shapes of its own inputs."""

from fcgen.compiler.catalog.functions.sizes import has_batch
from fcgen.compiler.catalog.site import Site
from fcgen.compiler.diagnostics import Problem
from fcgen.compiler.resolve import steps
from fcgen.compiler.resolve.definitions import Guard
from fcgen.compiler.resolve.dependencies import is_size
from fcgen.compiler.resolve.guards import guards_of
from fcgen.compiler.resolve.plan import Step
from fcgen.compiler.resolve.scope import Scope
from fcgen.compiler.symbolic import Expr, Size, Value
from fcgen.compiler.symbolic.algebra import truth
from fcgen.compiler.symbolic.bindings import first_binding
from fcgen.compiler.symbolic.nodes import (
    Attribute,
    Index,
    Name,
    Role,
    Symbol,
    rewrite,
    rewrite_inside,
    symbols_in,
)


def assertions_of(step: Step, site: Site, scope: Scope) -> tuple[Guard, ...]:
    """The guards that tie params to sizes, in case no constructor knows those sizes.

    The formula is resolved again, with a symbol for each size that its inputs show.
    """
    if step.entry.kind != "expr" or not any(map(_ties_params, guards_of(site))):
        return ()
    stand_ins: dict[Size, Size] = {}
    read_as: dict[Value, Value] = {}
    for number, type_ in enumerate(site.inputs):
        for axis, size in enumerate(type_.shape):
            if _is_derived(size) and size not in stand_ins:
                stand_ins[size] = Symbol("size", Role.SIZE, int, f"${number} {axis}")
                shape = Attribute(Name(f"${number}"), "shape")
                read_as[stand_ins[size]] = Index(shape, axis, int)
    inputs = [
        type_._replace(shape=tuple(stand_ins.get(size, size) for size in type_.shape))
        for type_ in site.inputs
    ]
    again = steps.open_site(step, inputs)
    try:
        steps.run_formula(step, again, scope)
    except Problem:  # It holds only by how its inputs' sizes relate.
        return ()

    def read(part: Expr) -> Value:
        return read_as[part] if part in read_as else rewrite_inside(part, read)

    return tuple(
        Guard(truth(rewrite(each.condition, read)), each.message)
        for each in guards_of(again)
        if _has_sizes(each.condition) and not each.is_assumed
    )


def _has_sizes(value: Value) -> bool:
    return any(map(is_size, symbols_in(value)))


def _ties_params(guard: Guard) -> bool:
    symbols = symbols_in(guard.condition)
    return _has_sizes(guard.condition) and not all(map(is_size, symbols))


def _is_derived(size: Size) -> bool:
    """Whether `forward` has no name for the size, and cannot work it out from params."""
    if isinstance(size, Symbol) or has_batch(size):
        return False
    return _has_sizes(size) or first_binding(size) is not None
