"""What a repeat runs over, and the symbols that stand for what changes in it."""

from collections.abc import Mapping
from functools import reduce
from typing import TypeAlias, cast

from fcgen.compiler import limits
from fcgen.compiler.catalog.options import COUNT, SIZE
from fcgen.compiler.catalog.site import Site
from fcgen.compiler.catalog.tensors import TensorType
from fcgen.compiler.diagnostics import Problem, Span
from fcgen.compiler.resolve.dependencies import is_size
from fcgen.compiler.resolve.plan import Step, steps_within
from fcgen.compiler.resolve.scope import Scope
from fcgen.compiler.resolve.shorthands import MLP_WIDTH
from fcgen.compiler.symbolic import Size, Value, is_free, maximum, minimum, show
from fcgen.compiler.symbolic.functions import apply
from fcgen.compiler.symbolic.nodes import FunctionCall, Role, Symbol, Targets, type_of
from fcgen.compiler.symbolic.types import Row, describe, is_list, item_type

TargetNames: TypeAlias = str | tuple[str, ...]  # a repeat's `for`


class TooManyLayers(Exception):
    """Stops the whole walk, where a Problem stops one step."""

    def __init__(self, span: Span) -> None:
        self.span = span


def loop_of(step: Step, scope: Scope) -> tuple[TargetNames, Value]:
    """A repeat's variable (a name, or a tuple of names) and the list that it runs over."""
    options = step.entry.options
    if "times" in options:
        times = scope.read(
            options["times"], SIZE if step.is_parallel else COUNT, "times"
        )
        if isinstance(times, int) and times > limits.LAYERS:
            raise TooManyLayers(options["times"].span)
        return "_", apply("range", times)
    try:
        items = scope.compute(options["in"], "the list")
    except Problem as problem:
        if problem.code == "unknown-name" and step.entry.kind != "mlp":
            problem.help += "; a list of words needs quotes: \"['a', 'b']\""
        raise
    if step.entry.kind == "mlp" and type_of(items) is int:
        items = (items,)
    if type(items) is not tuple and not is_list(type_of(items)):
        raise Problem(
            "wrong-type",
            f"a repeat needs a list, got {describe(type_of(items))}",
            f"write range({show(items)}), or times: {show(items)}",
            options["in"].span,
        )
    return options["for"].value, items


def known_loop_of(step: Step, scope: Scope) -> tuple[TargetNames, tuple[Value, ...]]:
    """The same, in a scope where every param has its value."""
    names, items = loop_of(step, scope)
    assert isinstance(items, tuple)
    return names, items


def count_of(loop: Step, items: Value) -> Size:
    """How many passes the loop has."""
    match items:
        case FunctionCall("enumerate" | "reversed", (inner, *_)):
            return count_of(loop, inner)
        case FunctionCall("zip", lists):
            return reduce(minimum, (count_of(loop, each) for each in lists))
        case FunctionCall("range", (stop,)):
            is_guarded = loop.is_parallel or "times" in loop.entry.options
            return cast(Size, stop) if is_guarded else maximum(cast(Size, stop), 0)
    return cast(Size, apply("len", items))


def require_a_pass(parallel: Step, items: Value, site: Site) -> None:
    if "times" not in parallel.entry.options:  # That has its own bound.
        site.require(
            count_of(parallel, items) >= 1,
            "bad-value",
            "a parallel needs at least one pass, and this list is empty",
            "give the list an item",
            silent="needs at least one pass",
        )


def loop_symbols(names: TargetNames, items: Value, owner: str) -> Targets:
    """A symbol for the repeat's variable, or a tuple of them."""
    item = item_type(type_of(items))
    if isinstance(names, str):
        return Symbol(names.lstrip("$"), Role.LOOP, item, owner)
    types = item.items if isinstance(item, Row) else (item_type(item),) * len(names)
    if items == ():
        types = (int,) * len(names)
    elif not is_list(item) or len(types) != len(names):
        raise Problem(
            "bad-expression",
            f"for has {len(names)} names, but the list's items do not have that many parts",
            "name each part of an item, or use zip or enumerate to make the items; a "
            "param's default needs an item, to show the parts",
        )
    return tuple(
        Symbol(name, Role.LOOP, type_, f"{owner} part {part}")
        for part, (name, type_) in enumerate(zip(names, types, strict=True))
    )


def guessed_variables(repeat: Step, owner: str) -> dict[str, Value]:
    """The repeat's variables as integers, where its list has a mistake."""
    written = repeat.entry.options.get("for")
    names = written.value if written else ()
    names = (names,) if isinstance(names, str) else names
    return {name: Symbol(name, Role.LOOP, int, owner) for name in names}


def carried_symbol(
    repeat: Step, input: TensorType, axis: int, owner: str, scope: Scope
) -> Symbol:
    """A symbol for a size that a pass changes."""
    name = axis_name(repeat, input, axis)
    width = scope.names.get("width", scope.names.get(MLP_WIDTH))
    if isinstance(width, Symbol) and not is_size(width):
        name = {"height": "rows", "width": "columns"}.get(name, name)
    role = Role.FREE if is_free(input.shape[axis]) else Role.SIZE
    return Symbol(name, role, int, f"{owner} axis {axis}")


def axis_name(loop: Step, type_: TensorType, axis: int) -> str:
    """What a reader would call an axis of a tensor in the loop."""
    kinds = (each.kind for each in steps_within([loop], set()) if each.kind)
    convolves = len(type_.shape) == 3 and any(kind.spatial_axes == 1 for kind in kinds)
    names = {
        2: ("features",),
        3: ("channels", "length") if convolves else ("length", "features"),
        4: ("channels", "height", "width"),
        5: ("channels", "depth", "height", "width"),
    }.get(len(type_.shape), ())
    return names[axis - 1] if 0 < axis <= len(names) else "size"


def with_sizes(type_: TensorType, sizes: Mapping[int, Size]) -> TensorType:
    shape = tuple(sizes.get(axis, size) for axis, size in enumerate(type_.shape))
    return TensorType(shape, type_.dtype)
