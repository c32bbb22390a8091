"""Comparing sizes, given that each dimension of a tensor is at least 1.

No condition made here holds the batch: one that is not true of every batch is false.
"""

from collections.abc import Iterable
from functools import reduce
from typing import cast

from fcgen.compiler.symbolic import (
    BATCH,
    Condition,
    Expr,
    Size,
    all_of,
    equal,
    maximum,
    minimum,
)
from fcgen.compiler.symbolic.algebra import compare
from fcgen.compiler.symbolic.nodes import Binary, FunctionCall, Value, symbols_in
from fcgen.compiler.symbolic.polynomials import (
    bounds,
    cancel,
    factorize,
    from_terms,
    terms_of,
)

_MOST_CASES = 4  # nested `min` and `max` that a proof looks into


def has_batch(value: Value) -> bool:
    return BATCH in symbols_in(value)


def per_sample(size: Size) -> Size | None:
    """The size divided by the batch, if it is a multiple of it."""
    rest, left_over = cancel(size, BATCH)
    return rest if left_over == 1 and not has_batch(rest) else None


def _choices(size: Size, function: str) -> tuple[Size, ...]:
    """The arguments, if the size is a `min` or `max` of several sizes; or else none."""
    match size:
        case FunctionCall(called, (_, _, *_) as arguments) if called == function:
            return cast(tuple[Size, ...], arguments)
    return ()


class Sizes:
    """Proves what it can from the dimensions of the tensors at hand."""

    def __init__(self, dimensions: Iterable[Size]) -> None:
        factored = (factorize(size) for size in dimensions if isinstance(size, Expr))
        self._positive = frozenset(
            factors[0] if len(factors) == 1 else from_terms({factors: 1})
            for coefficient, factors in factored
            if coefficient > 0
        )

    def proves(self, larger: Size, smaller: Size, cases: int = _MOST_CASES) -> bool:
        """Whether `larger >= smaller` is certain."""
        gap = larger - smaller
        if bounds(gap, self._positive)[0] >= 0:
            return True
        for factors, count in terms_of(gap).items() if cases else ():
            rest = gap - from_terms({factors: count})
            for function in ("min", "max") if len(factors) == 1 else ():
                if choices := _choices(factors[0], function):
                    need = all if (count > 0) == (function == "min") else any
                    return need(
                        self.proves(rest + count * each, 0, cases - 1)
                        for each in choices
                    )
            if count < 0 and len(factors) == 2:
                for times, part in (factors, factors[::-1]):
                    is_size = not self._positive.isdisjoint((times, times * part))
                    match part:
                        case Binary("//", int() | Expr() as whole, divisor) if (
                            divisor is times and is_size
                        ):
                            # k * (n // k) <= n
                            return self.proves(rest + count * whole, 0, cases - 1)
        return False

    def at_least(self, larger: Size, smaller: Size) -> Condition:
        """`larger >= smaller`, arranged as people write it."""
        if type(larger) is int and type(smaller) is int:
            return larger >= smaller
        if type(smaller) is int and smaller > 0:
            rest = per_sample(larger)
            larger = larger if rest is None else rest
        if self.proves(larger, smaller):
            return True
        if choices := _choices(larger, "min"):
            return all_of(self.at_least(each, smaller) for each in choices)
        gap = larger - smaller
        if has_batch(gap) or self.proves(-1, gap):
            return False
        terms = terms_of(gap)
        positive_terms = from_terms(
            {key: n for key, n in terms.items() if key and n > 0}
        )
        if positive_terms == 0:
            return compare("<=", terms.get((), 0) - gap, terms.get((), 0))
        return compare(">=", positive_terms, positive_terms - gap)

    def same(self, left: Size, right: Size) -> Condition:
        if left == right or (type(left) is int and type(right) is int):
            return left == right
        for one, other in ((left, right), (right, left)):
            if other in (choices := _choices(one, "min")):
                return all_of(self.at_least(each, other) for each in choices)
        if has_batch((left, right)) or factorize(left)[1] and factorize(right)[1]:
            left, right = cancel(left, right)
        if has_batch((left, right)):
            return False
        if self.proves(left, right + 1) or self.proves(right, left + 1):
            return False
        return equal(right, left) if type(left) is int else equal(left, right)

    def divides(self, part: Size, whole: Size) -> tuple[Condition, Size]:
        """Whether `whole / part` is a whole number, and that number."""
        top, bottom = cancel(whole, part)
        if bottom == 1:
            return True, top
        rest = per_sample(top) if has_batch(top) else top
        if rest is None or bottom == 0 or has_batch(bottom):
            return False, 1
        return equal(rest % bottom, 0), rest // bottom * (
            BATCH if has_batch(top) else 1
        )

    def least(self, sizes: Iterable[Size]) -> Size:
        def lesser(a: Size, b: Size) -> Size:
            return a if self.proves(b, a) else b if self.proves(a, b) else minimum(a, b)

        return reduce(lesser, sizes)

    def greater(self, a: Size, b: Size) -> Size:
        return a if self.proves(a, b) else b if self.proves(b, a) else maximum(a, b)
