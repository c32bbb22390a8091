"""Sums over a loop, in closed form."""

from fcgen.compiler.symbolic.algebra import product
from fcgen.compiler.symbolic.functions import apply
from fcgen.compiler.symbolic.nodes import (
    FunctionCall,
    Index,
    Product,
    Size,
    Sum,
    Symbol,
    Targets,
    Value,
    is_integer,
    symbols_in,
    walk,
)
from fcgen.compiler.symbolic.polynomials import terms_of


def always_has_value(size: Size) -> bool:
    """False for a division or an index, which may fail where a loop has no pass."""
    return all(
        isinstance(part, (Symbol, Sum, Product))
        or (isinstance(part, FunctionCall) and part.function == "len")
        for part in walk(size)
    )


def listed_item(targets: Targets, items: Value) -> tuple[Value, Value]:
    """The list that a loop goes through whole, and its item in a pass; or two Nones."""
    match items, targets:
        case FunctionCall("range", (FunctionCall("len", (listed,)),)), Symbol():
            return listed, Index(listed, targets, int)
        case FunctionCall("enumerate", (Symbol() as listed,)), (_, item):
            return listed, item
        case Symbol(), _:
            return items, targets
    return None, None


def sum_over(term: Size, targets: Targets, items: Value) -> Size | None:
    """`sum(term for targets in items)` by `sum` and `len` of a list, if that can be."""
    listed, item = listed_item(targets, items)
    if listed is None:
        return None
    total: Size = 0
    for factors, coefficient in terms_of(term).items():
        others = [each for each in factors if each is not item]
        # Anything but a symbol, such as a division, may fail where there is no pass.
        if not all(isinstance(each, Symbol) for each in others):
            return None
        if len(factors) - len(others) > 1 or symbols_in(targets) & set(others):
            return None
        count = apply("sum" if item in factors else "len", listed)
        assert is_integer(count)
        total += product([coefficient, count, *others])
    return total
