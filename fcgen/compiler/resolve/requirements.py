"""Conditions on free sizes, in words: `height is a multiple of 16`."""

from collections import defaultdict
from collections.abc import Callable
from math import lcm

from fcgen.compiler.diagnostics import Findings, Span
from fcgen.compiler.symbolic import BATCH, Expr, Size, Value, show
from fcgen.compiler.symbolic.evaluation import substitute
from fcgen.compiler.symbolic.nodes import (
    Binary,
    Comparison,
    FunctionCall,
    Product,
    Sum,
    Symbol,
    walk,
)
from fcgen.compiler.symbolic.polynomials import as_quotient, difference, terms_of

_LARGEST = 2**40
_LONGEST_PERIOD = 1024


def state_requirements(
    conditions: dict[Expr, Span], findings: Findings
) -> tuple[str, ...]:
    """One phrase for each free size, then any that tie several together."""
    by_size: dict[Symbol, list[Expr]] = defaultdict(list)
    mixed = []
    for condition in conditions:
        if len(condition.symbols) == 1:
            by_size[next(iter(condition.symbols))].append(condition)
        else:
            mixed.append(show(condition))
    phrases = []
    for size in sorted(by_size, key=show):
        allowed = _Allowed(size)
        for condition in by_size[size]:
            allowed.narrow(condition)
            if allowed.is_empty:
                findings.add(
                    conditions[condition],
                    "shape-mismatch",
                    f"no {show(size)} suits this layer and the earlier ones: it needs "
                    + show(condition),
                    f"try a size with --set {show(size)}=N to see the shapes that differ",
                )
                break
        if size is not BATCH:
            phrases += allowed.phrases()
    return (*phrases, *mixed)


class _Allowed:
    """The values of one size that meet the conditions so far."""

    def __init__(self, size: Symbol) -> None:
        self.size = size
        self.least, self.most = 1, _LARGEST
        self.period, self.remainders = 1, [0]
        self.others: list[Expr] = []

    @property
    def is_empty(self) -> bool:
        return not any(self._first(each) <= self.most for each in self.remainders)

    def _first(self, remainder: int) -> int:
        """The least value in the range that leaves this remainder."""
        return self.least + (remainder - self.least) % self.period

    def narrow(self, condition: Expr) -> None:
        def holds(value: int) -> bool:
            return substitute(condition, {self.size: value}) is True

        gap = difference(condition)
        if gap is None or not isinstance(condition, Comparison):
            self.others.append(condition)
        elif condition.operator in ("<", "<=", ">", ">=") and _is_monotone(gap):
            self._keep_half(holds)
        elif condition.operator == "==" and _is_monotone(gap):
            for half in (gap >= 0, gap <= 0):
                if isinstance(half, Expr):
                    self.narrow(half)
        elif condition.operator == "==" and (period := _period(gap, self.size)):
            period = lcm(period, self.period)
            if period > _LONGEST_PERIOD:
                self.others.append(condition)
                return
            candidates = (
                r + k for k in range(0, period, self.period) for r in self.remainders
            )
            self.remainders = [r for r in candidates if holds(r + period)]
            self.period = period
        else:
            self.others.append(condition)

    def _keep_half(self, holds: Callable[[int], bool]) -> None:
        """Narrow the range by a condition that changes its answer at most once."""
        at_start = holds(self.least)
        if at_start == holds(self.most):
            self.most = self.most if at_start else 0
            return
        low, high, reach = self.least, self.most, 1
        while high - low > 1:  # Real bounds are small, so try 1, 2, 4... first.
            middle, reach = min(low + reach, (low + high) // 2), 2 * reach
            low, high = (middle, high) if holds(middle) == at_start else (low, middle)
        self.least, self.most = (self.least, low) if at_start else (high, self.most)

    def phrases(self) -> list[str]:
        parts, period, count = [], self.period, len(self.remainders)
        if self.least == self.most:
            return [f"{show(self.size)} is {self.least}"]
        if sorted(self.remainders) == list(range(0, period, period // (count or 1))):
            period, count = period // count, 0
        least = min(map(self._first, self.remainders), default=1)
        if count:
            listed = " or ".join(map(str, sorted(self.remainders)[:8]))
            more = " or ..." if count > 8 else ""
            parts.append(f"{listed}{more} more than a multiple of {period}")
        elif period > 1:
            parts.append(f"a multiple of {period}")
        if self.least > 1 and (count or least > period):
            parts.append(f"at least {least}")
        if self.most < _LARGEST:
            parts.append(f"at most {self.most}")
        said = [f"{show(self.size)} is {' and '.join(parts)}"] if parts else []
        return said + [show(condition) for condition in self.others]


def _direction(size: Value) -> int | None:
    """1 if it never falls as the free size grows, -1 if it never rises, 0 if constant."""
    if not isinstance(size, Expr):
        return 0
    if isinstance(size, Symbol):
        return 1
    if quotient := as_quotient(size):
        return _direction(quotient[0])
    signs: set[int | None] = set()
    if isinstance(size, FunctionCall) and size.function in ("min", "max"):
        signs = set(map(_direction, size.arguments))
    elif isinstance(size, Sum | Product):
        for factors, coefficient in terms_of(size).items():
            inner = _direction(factors[0]) if len(factors) == 1 else None
            if factors:
                signs.add(-inner if inner and coefficient < 0 else inner)
    signs.discard(0)
    return signs.pop() if len(signs) == 1 else None


def _is_monotone(gap: Size) -> bool:
    return isinstance(gap, Expr) and _direction(gap) is not None


def _period(gap: Size, size: Symbol) -> int | None:
    """After how many steps of the size the gap repeats itself, if it does."""
    period = 1
    for part in walk(gap):
        match part:
            case Binary("//" | "%", top, int() as divisor):
                period = lcm(period, _period_bound(top) * abs(divisor))
            case Sum() | Symbol() | Product(factors=(_,)):
                pass
            case _:
                return None
    repeats = substitute(gap, {size: period}) == substitute(gap, {size: 2 * period})
    return period if repeats else None


def _period_bound(size: Value) -> int:
    parts = (part for part in walk(size) if isinstance(part, Binary))
    divisors = (part.right for part in parts if part.operator in ("//", "%"))
    return lcm(*(abs(each) for each in divisors if isinstance(each, int)))
