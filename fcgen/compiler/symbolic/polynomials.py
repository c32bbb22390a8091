"""Integer arithmetic in a normal form, so that equal sizes are the same node."""

from collections.abc import Iterable
from math import gcd, inf
from typing import NamedTuple, cast

from fcgen.compiler import limits
from fcgen.compiler.diagnostics import Problem
from fcgen.compiler.symbolic.memory import remembered
from fcgen.compiler.symbolic.nodes import (
    Binary,
    Comparison,
    Conditional,
    Expr,
    FunctionCall,
    Product,
    Role,
    Size,
    Sum,
    Symbol,
    Value,
    is_integer,
)

Factors = tuple[Expr, ...]
Terms = dict[Factors, int]  # coefficients; the constant's factors are ()
Bounds = tuple[float, float]

_HUGE = 2**128
_MOST_FACTORS = 256


def checked(number: int) -> int:
    if abs(number) > limits.INTEGER:
        raise too_large()
    return number


def too_large() -> Problem:
    return Problem("limit", "this integer is past 2**63", "use a smaller number")


def division_by_zero() -> Problem:
    return Problem("bad-expression", "this divides by zero", "check the divisor")


def terms_of(size: Size) -> Terms:
    if not isinstance(size, Expr):
        return {(): size} if size else {}
    if isinstance(size, Product):
        return {size.factors: size.coefficient}
    if not isinstance(size, Sum):
        return {(size,): 1}
    parts: list[Size] = [*size.terms, size.constant]
    return {key: n for part in parts for key, n in terms_of(part).items()}


def _in_order(factors: Factors) -> list[str]:
    return [factor.order for factor in factors]


def from_terms(terms: Terms) -> Size:
    constant = checked(terms.get((), 0))
    parts = [
        factors[0]
        if terms[factors] == 1 and len(factors) == 1
        else Product(checked(terms[factors]), factors)
        for factors in sorted(terms, key=_in_order)
        if factors and terms[factors]
    ]
    if not parts:
        return constant
    if len(parts) == 1 and not constant:
        return parts[0]
    return Sum(tuple(parts), constant)


@remembered
def add(left: Size, right: Size, sign: int = 1) -> Size:
    terms = terms_of(left)
    for factors, coefficient in terms_of(right).items():
        terms[factors] = terms.get(factors, 0) + sign * coefficient
    return from_terms(terms)


def difference(condition: Expr) -> Size | None:
    """The left side less the right, if the condition compares two integers."""
    match condition:
        case Comparison(_, left, right) if is_integer(left) and is_integer(right):
            return add(left, right, -1)
    return None


@remembered
def factorize(size: Size) -> tuple[int, Factors]:
    """A coefficient and factors. A sum stays one factor: expanding reads badly."""
    terms = terms_of(size)
    if len(terms) <= 1:
        return next(((n, factors) for factors, n in terms.items()), (0, ()))
    common = gcd(*terms.values())
    rest = from_terms({factors: n // common for factors, n in terms.items()})
    assert isinstance(rest, Expr)
    return common, (rest,)


def _from_factors(coefficient: int, factors: Factors) -> Size:
    if len(factors) == 1:
        terms = terms_of(factors[0])
        return from_terms({key: coefficient * n for key, n in terms.items()})
    return from_terms({tuple(sorted(factors, key=lambda f: f.order)): coefficient})


@remembered
def multiply(left: Size, right: Size) -> Size:
    (a, left_factors), (b, right_factors) = factorize(left), factorize(right)
    if len(left_factors) + len(right_factors) > _MOST_FACTORS:
        message = f"this product has more than {_MOST_FACTORS} factors"
        raise Problem("limit", message, "use a smaller power")
    return _from_factors(a * b, left_factors + right_factors)


@remembered
def cancel(top: Size, bottom: Size) -> tuple[Size, Size]:
    """The fraction without the factors that its two parts share."""
    (a, above), (b, below) = factorize(top), factorize(bottom)
    kept, rest = list(above), []
    for factor in below:
        if factor in kept:
            kept.remove(factor)
        else:
            rest.append(factor)
    common = gcd(a, b) or 1
    return (
        _from_factors(a // common, tuple(kept)),
        _from_factors(b // common, tuple(rest)),
    )


def as_quotient(value: Value) -> tuple[Size, int] | None:
    """The `x` and `n` of `x // n`, where `n` is a positive constant."""
    match value:
        case Binary("//", top, int() as bottom) if bottom > 0 and is_integer(top):
            return top, bottom
    return None


@remembered
def floor_divide(top: Size, bottom: Size) -> Size:
    if bottom == 0:
        raise division_by_zero()
    top, bottom = cancel(top, bottom)
    if isinstance(top, int) and isinstance(bottom, int):
        return top // bottom
    if top == 0 or bottom == 1:
        return top
    terms = terms_of(top)
    if isinstance(bottom, Symbol) and (times := terms.pop(factorize(bottom)[1], 0)):
        # (n - k) // k + 1, the size after a window that steps by its width, is n // k.
        return add(floor_divide(from_terms(terms), bottom), times)
    if isinstance(bottom, Expr) or bottom < 0:
        return Binary("//", top, bottom, int)
    whole = {key: n // bottom for key, n in terms.items() if not key or not n % bottom}
    rest = {key: n for key, n in terms.items() if key and n % bottom}
    remainder = terms.get((), 0) % bottom
    if not rest:
        return from_terms(whole)
    common = gcd(bottom, *rest.values())
    varying = from_terms({key: n // common for key, n in rest.items()})
    remainder, bottom = remainder // common, bottom // common
    if quotient := as_quotient(varying):
        # (x // a + c) // b is (x + c * a) // (a * b), so pools in a row stay short.
        x, a = quotient
        part = floor_divide(add(x, remainder * a), a * bottom)
    else:
        part = Binary("//", add(varying, remainder), bottom, int)
    return add(from_terms(whole), part)


def modulo(top: Size, bottom: Size) -> Size:
    if bottom == 0:
        raise division_by_zero()
    if isinstance(bottom, int):
        terms = terms_of(top)
        top = from_terms({key: n for key, n in terms.items() if n % bottom})
        if isinstance(top, int):
            return top % bottom
    if top == 0 or cancel(top, bottom)[1] == 1:
        return 0
    return Binary("%", top, bottom, int)


def bounds(size: Size, positive: frozenset[Size] = frozenset()) -> Bounds:
    """The least and the most that the size can be, as far as is known.

    `positive` holds sizes that the caller knows to be at least 1.
    """
    return _bounds(size, positive) if isinstance(size, Expr) else (size, size)


@remembered
def _bounds(size: Expr, positive: frozenset[Size]) -> Bounds:
    low, high = _bounds_by_parts(size, positive)
    if isinstance(size, Sum) and (relaxed := _without_floors(size)).scale > 1:
        least, most = relaxed.low, relaxed.high
        for factors, count in relaxed.terms.items():
            ends = _term_bounds(count, factors, positive)
            least, most = least + ends[0], most + ends[1]
        low = max(low, least if least == -inf else -(-least // relaxed.scale))
        high = min(high, most if most == inf else most // relaxed.scale)
    return _widened(max(low, 1) if size in positive else low, high)


def _widened(low: float, high: float) -> Bounds:
    """Python cannot mix a huge integer with an infinity."""
    return (
        -inf if low < -_HUGE else min(low, _HUGE),
        inf if high > _HUGE else max(high, -_HUGE),
    )


class _Relaxed(NamedTuple):
    """`scale` times a size is the sum of `terms`, plus from `low` to `high`."""

    terms: Terms
    scale: int
    low: float
    high: float


def _without_floors(size: Size) -> _Relaxed:
    """Writes `n // 2` as `(n - 0..1) / 2`, which shows that it is at most `n`."""
    total = _Relaxed({}, 1, 0, 0)
    for factors, count in terms_of(size).items():
        part = _Relaxed({factors: 1}, 1, 0, 0)
        if len(factors) == 1 and (quotient := as_quotient(factors[0])):
            top, bottom = quotient
            terms, scale, low, high = _without_floors(top)
            if abs(scale * bottom * total.scale * count) < limits.INTEGER:
                low -= (bottom - 1) * scale
                part = _Relaxed(terms, scale * bottom, low, high)
        weight = count * total.scale
        terms = {key: n * part.scale for key, n in total.terms.items()}
        for key, n in part.terms.items():
            terms[key] = terms.get(key, 0) + n * weight
        low, high = sorted((part.low * weight, part.high * weight))
        low, high = low + total.low * part.scale, high + total.high * part.scale
        total = _Relaxed(terms, total.scale * part.scale, low, high)
    return total


def _term_bounds(count: int, factors: Factors, positive: frozenset[Size]) -> Bounds:
    low: float = 1
    high: float = 1
    for least, most in (bounds(factor, positive) for factor in factors):
        ends = [a * b if a and b else 0 for a in (low, high) for b in (least, most)]
        low, high = _widened(min(ends), max(ends))
    if len(factors) == 2 and factors[0] is factors[1]:  # a square
        low = max(low, 0)
    if len(factors) > 1 and positive and from_terms({factors: 1}) in positive:
        low = max(low, 1)
    ends = [count * end if count else 0 for end in (low, high)]
    return _widened(min(ends), max(ends))


def _bounds_by_parts(size: Expr, positive: frozenset[Size]) -> Bounds:
    def ends_of(*parts: Value) -> Iterable[tuple[float, ...]]:
        """The lower bounds of the parts, then the upper ones."""
        return zip(*(bounds(cast(Size, each), positive) for each in parts), strict=True)

    match size:
        case Symbol(role=Role.SIZE | Role.FREE):
            return 1, inf
        case Sum(terms, constant):
            lows, highs = ends_of(*terms, constant)
            return sum(lows), sum(highs)
        case Product(coefficient, factors):
            return _term_bounds(coefficient, factors, positive)
        case _ if size.type is not int:
            pass
        case Binary("//" | "%" as op, top, bottom):
            (low, least), (high, most) = ends_of(top, bottom)
            if least >= 1 and op == "%":
                return 0, most - 1
            if least >= 1 and least == most:
                return (
                    low if low == -inf else low // least,
                    high if high == inf else high // least,
                )
            if least >= 1 and low >= 0:
                return 0, high
        case Conditional(_, then, otherwise):
            lows, highs = ends_of(then, otherwise)
            return min(lows), max(highs)
        case FunctionCall("len" | "abs"):
            return 0, inf
        case FunctionCall("min" | "max" as function, (left, right)):
            lows, highs = ends_of(left, right)
            pick = min if function == "min" else max
            return pick(lows), pick(highs)
    return -inf, inf
