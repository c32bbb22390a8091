"""Sizes that must divide, as a width does by its heads.

The constructor checks that they do, and from there on `k * (n // k)` is just `n`.
"""

from collections.abc import Iterable, Mapping

from fcgen.compiler.catalog.site import Site
from fcgen.compiler.catalog.tensors import TensorType
from fcgen.compiler.resolve.definitions import Guard
from fcgen.compiler.symbolic import Expr, Size, equal, is_free, show
from fcgen.compiler.symbolic.bindings import first_binding
from fcgen.compiler.symbolic.nodes import (
    Binary,
    Comparison,
    is_integer,
    symbols_in,
    walk,
)
from fcgen.compiler.symbolic.polynomials import (
    cancel,
    difference,
    from_terms,
    terms_of,
)

Division = tuple[Size, Size]  # the whole, and what divides it


def division_in(condition: Expr) -> Division | None:
    """The `n` and `k` of `n % k == 0`, however it is spelt, unless a size is free."""
    if not isinstance(condition, Comparison) or condition.operator != "==":
        return None
    if is_free(condition) or (gap := difference(condition)) is None:
        return None
    for part in walk(gap, into_bindings=False):
        match part:
            case Binary("//" | "%", whole, by) if is_integer(whole) and is_integer(by):
                rest = part if part.operator == "%" else whole - by * part
                if gap in (rest, -rest):
                    return whole, by
    return None


def divisions_of(site: Site) -> list[Division]:
    """Those that a step needs. A layer with weights checks its own."""
    if site.weights or not site.requirements:
        return []
    found = (division_in(each.condition) for each in site.requirements)
    return [each for each in dict.fromkeys(found) if each is not None]


def division_guard(division: Division) -> Guard:
    whole, by = division
    message = f"{show(whole)} must be divisible by {show(by)}"
    return Guard(equal(whole % by, 0), message, names_cause=bool(symbols_in(division)))


def opening_guards(divisions: Iterable[Division]) -> list[Guard]:
    """For those that a constructor can check before it has worked anything out."""
    return [division_guard(each) for each in divisions if first_binding(each) is None]


def by_quotient(divisions: Iterable[Division]) -> dict[Size, Division]:
    return {whole // by: (whole, by) for whole, by in divisions}


def undivided(type_: TensorType, divisions: Mapping[Size, Division]) -> TensorType:
    """The type, with `n` for each `k * (n // k)`. `divisions` go by their quotients."""
    shape = type_.shape
    for part in walk(shape, into_bindings=False):
        if part in divisions:
            whole, by = divisions[part]
            shape = tuple(_replaced(size, by * part, whole) for size in shape)
    return type_._replace(shape=shape)


def _replaced(size: Size, old: Size, new: Size) -> Size:
    """The size, with `new` in each term that is a multiple of `old`."""
    result = size
    for factors, coefficient in terms_of(size).items():
        term = from_terms({factors: coefficient})
        times, left_over = cancel(term, old)
        if left_over == 1 and isinstance(old, Expr):
            result = result - term + times * new
    return result
