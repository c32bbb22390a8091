"""A formula's guards as `forward` can check them: on the shapes of its own inputs."""

from collections.abc import Mapping

from fcgen.compiler.catalog.functions.sizes import has_batch
from fcgen.compiler.catalog.site import Site
from fcgen.compiler.catalog.tensors import TensorType
from fcgen.compiler.diagnostics import Problem
from fcgen.compiler.resolve import list_types, lists, steps
from fcgen.compiler.resolve.definitions import Guard
from fcgen.compiler.resolve.dependencies import is_size
from fcgen.compiler.resolve.guards.placing import guards_of
from fcgen.compiler.resolve.plan import Ref, Step
from fcgen.compiler.resolve.scope import Scope
from fcgen.compiler.symbolic import Expr, Size, Value
from fcgen.compiler.symbolic.algebra import truth
from fcgen.compiler.symbolic.bindings import first_binding
from fcgen.compiler.symbolic.nodes import (
    Attribute,
    Comprehension,
    Index,
    Name,
    Role,
    Symbol,
    call,
    rewrite,
    rewrite_inside,
    symbols_in,
)
from fcgen.compiler.symbolic.types import ListOf


def assertions_of(
    step: Step, site: Site, scope: Scope, types: Mapping[Ref, TensorType]
) -> tuple[Guard, ...]:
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
    listed = {
        ref: _as_shown(types[ref], Name(f"${number}"), read_as)
        for number, ref in enumerate(step.lists.values(), len(step.reads))
    }
    again = steps.open_site(step, inputs)
    try:
        steps.run_formula(step, again, scope, lists.in_class(step, listed))
    except Problem:  # It holds only by how its inputs' sizes relate.
        return ()

    def read(part: Expr) -> Value:
        return read_as[part] if part in read_as else rewrite_inside(part, read)

    return tuple(
        Guard(truth(rewrite(each.condition, read)), each.message)
        for each in guards_of(again)
        if _has_sizes(each.condition) and not each.is_assumed
    )


def _as_shown(type_: TensorType, code: Name, read_as: dict[Value, Value]) -> TensorType:
    """A list's type, with a symbol for its length and for the sizes along each axis."""
    shape, item = list(type_.shape), Name("_item")
    for axis, size in enumerate(shape):
        if _is_derived(size):
            sizes = Symbol("sizes", Role.SIZE, ListOf(int), f"{code.id} {axis}")
            shape[axis] = list_types.varying(sizes)
            one = Index(Attribute(item, "shape"), axis, int)
            read_as[sizes] = Comprehension(one, item, code, False)
    length = Symbol("length", Role.SIZE, int, code.id)
    read_as[length] = call("len", code)
    return TensorType(tuple(shape), type_.dtype, length=length)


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
