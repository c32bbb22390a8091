"""Integer arithmetic in a normal form, so that equal sizes are the same node."""

from math import gcd, inf

from fcgen import limits
from fcgen.diagnostics import Problem
from fcgen.symbolic.nodes import Expr, Role, Size, is_op, node

Factors = tuple[Expr, ...]
Terms = dict[Factors, int]  # coefficients; the constant's factors are ()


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
    if size.op == "product":
        return {size.args[1:]: size.args[0]}
    if size.op != "sum":
        return {(size,): 1}
    return {key: n for term in size.args for key, n in terms_of(term).items()}


def _in_order(factors: Factors) -> list[str]:
    return [factor.order for factor in factors]


def from_terms(terms: Terms) -> Size:
    constant = checked(terms.get((), 0))
    parts = [
        factors[0]
        if terms[factors] == 1 and len(factors) == 1
        else node("product", checked(terms[factors]), *factors, type=int)
        for factors in sorted(terms, key=_in_order)
        if factors and terms[factors]
    ]
    if not parts:
        return constant
    if len(parts) == 1 and not constant:
        return parts[0]
    return node("sum", *parts, constant, type=int)


def add(left: Size, right: Size, sign: int = 1) -> Size:
    terms = terms_of(left)
    for factors, coefficient in terms_of(right).items():
        terms[factors] = terms.get(factors, 0) + sign * coefficient
    return from_terms(terms)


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


def multiply(left: Size, right: Size) -> Size:
    (a, left_factors), (b, right_factors) = factorize(left), factorize(right)
    return _from_factors(a * b, left_factors + right_factors)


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


def floor_divide(top: Size, bottom: Size) -> Size:
    if bottom == 0:
        raise division_by_zero()
    top, bottom = cancel(top, bottom)
    if isinstance(top, int) and isinstance(bottom, int):
        return top // bottom
    if top == 0 or bottom == 1:
        return top
    if isinstance(bottom, Expr) or bottom < 0:
        return node("//", top, bottom, type=int)
    terms = terms_of(top)
    whole = {key: n // bottom for key, n in terms.items() if not key or not n % bottom}
    rest = {key: n for key, n in terms.items() if key and n % bottom}
    remainder = terms.get((), 0) % bottom
    if not rest:
        return from_terms(whole)
    common = gcd(bottom, *rest.values())
    varying = from_terms({key: n // common for key, n in rest.items()})
    remainder, bottom = remainder // common, bottom // common
    inner = varying.args[1] if isinstance(varying, Expr) and varying.op == "//" else 0
    if isinstance(varying, Expr) and isinstance(inner, int) and inner > 0:
        # (x // a + c) // b is (x + c * a) // (a * b), so pools in a row stay short.
        part = floor_divide(add(varying.args[0], remainder * inner), inner * bottom)
    else:
        part = node("//", add(varying, remainder), bottom, type=int)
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
    return node("%", top, bottom, type=int)


def bounds(size: Size) -> tuple[float, float]:
    """The least and the most that the size can be, as far as is known."""
    if not isinstance(size, Expr):
        return size, size
    op, args = size.op, size.args
    if op == "symbol":
        return (1 if args[1] in (Role.SIZE, Role.FREE) else -inf), inf
    if op == "sum":
        lows, highs = zip(*map(bounds, args), strict=True)
        return sum(lows), sum(highs)
    if op == "product":
        lows, highs = zip(*map(bounds, args[1:]), strict=True)
        if min(lows) < 0:
            return -inf, inf
        low, high = args[0], args[0]
        for least, most in zip(lows, highs, strict=True):
            low, high = low * least, (high * most if high and most else 0)
        return min(low, high), max(low, high)
    if op in ("//", "%") and size.type is int:
        (low, high), (least, most) = bounds(args[0]), bounds(args[1])
        if least >= 1 and op == "%":
            return 0, most - 1
        if least >= 1 and least == most:
            return (
                low if low == -inf else low // least,
                high if high == inf else high // least,
            )
        if least >= 1 and low >= 0:
            return 0, high
    if op == "if" and size.type is int:
        lows, highs = zip(*map(bounds, args[1:]), strict=True)
        return min(lows), max(highs)
    if is_op(size, "call") and size.type is int:
        if args[0] in ("len", "abs"):
            return 0, inf
        if args[0] in ("min", "max") and len(args) > 2:
            lows, highs = zip(*map(bounds, args[1:]), strict=True)
            pick = min if args[0] == "min" else max
            return pick(lows), pick(highs)
    return -inf, inf
