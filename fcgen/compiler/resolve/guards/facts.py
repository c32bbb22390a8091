"""What a constructor knows at one place, so that it checks nothing twice."""

from collections import ChainMap
from collections.abc import Iterable, Iterator
from itertools import count, islice, product

from fcgen.compiler.catalog.functions.sizes import Sizes
from fcgen.compiler.diagnostics import Problem
from fcgen.compiler.symbolic import Condition, Expr, Size, Value, operate
from fcgen.compiler.symbolic.evaluation import bind_targets, substitute
from fcgen.compiler.symbolic.nodes import (
    Binary,
    Comparison,
    Concatenation,
    FunctionCall,
    Index,
    Logical,
    Role,
    Slice,
    Symbol,
    Targets,
    symbols_in,
    type_of,
    walk,
)
from fcgen.compiler.symbolic.types import item_type

_MOST_CASES = 256  # items of loops that one proof goes through


class Facts:
    def __init__(self) -> None:
        self._true: ChainMap[Expr, None] = ChainMap()
        # Sizes of at least 1, and lists of such sizes.
        self._positive: ChainMap[Value, None] = ChainMap()
        self._loops: tuple[tuple[Targets, Value], ...] = ()

    def branch(self) -> "Facts":
        """The same facts, for a place whose own do not hold after it."""
        inner = Facts()
        inner._true = self._true.new_child()
        inner._positive = self._positive.new_child()
        inner._loops = self._loops
        return inner

    def so_far(self) -> "Facts":
        """Without the sizes that turn out positive later, perhaps only by a check here."""
        known = self.branch()
        known._positive = ChainMap(dict(self._positive))
        return known

    def in_loop(self, targets: Targets, items: Value) -> "Facts":
        inner = self.branch()
        inner._loops = (*self._loops, (targets, items))
        return inner

    def learn_positive(self, values: Iterable[Value]) -> None:
        for value in values:
            if not isinstance(value, int):  # A number needs no proof.
                self._positive[value] = None

    def learn(self, condition: Condition) -> None:
        match condition:
            case Logical("and", Expr() as left, Expr() as right):
                self.learn(left)
                self.learn(right)
            case Comparison(">=", size, int(least)) if least >= 1:
                self.learn_positive([size])
            case Comparison(">", size, int(below)) if below >= 0:
                self.learn_positive([size])
        if isinstance(condition, Expr):
            self._true[condition] = None

    def proves(self, condition: Condition) -> bool:
        return self._proves_within(condition, self._loops)

    def proves_positive(self, value: Value) -> bool:
        """Whether the value, or each item of a list, is an integer of at least 1."""
        if type_of(value) is int:
            return self.proves(operate(">=", value, 1))
        item = Symbol("item", Role.LOOP, owner="fcgen")
        is_sizes = item_type(type_of(value)) is int
        return is_sizes and self.in_loop(item, value).proves(item >= 1)

    def _proves_within(
        self, condition: Condition, loops: tuple[tuple[Targets, Value], ...]
    ) -> bool:
        if self._proves(condition):
            return True
        cases: list[Value] = [condition]
        unknowns = (
            Symbol("n", Role.SIZE, owner=f"proof {number}") for number in count()
        )
        for targets, items in reversed(loops):
            if symbols_in(tuple(cases)).isdisjoint(symbols_in(targets)):
                continue
            pairs = product(cases, _typical_items(items, unknowns))
            try:
                cases = [
                    substitute(case, bind_targets(targets, item))
                    for case, item in islice(pairs, _MOST_CASES)
                ]
            except Problem:
                return False
            if len(cases) == _MOST_CASES:
                return False
        return all(map(self._proves, cases))

    def _proves(self, condition: Value) -> bool:
        if condition is True or condition in self._true:
            return True
        match condition:
            case Comparison(">=", value, 0) if type_of(value) is float:
                return self._is_never_negative(value)
            case Logical("and", left, right):
                return self._proves(left) and self._proves(right)
            case Logical("or", left, right):
                return self._proves(left) or self._proves(right)
            case Comparison(">=", larger, smaller) | Comparison("<=", smaller, larger):
                return self._is_at_least(larger, smaller)
        return False

    def _is_never_negative(self, value: Value) -> bool:
        """Such as the deviation `2 / sqrt(fan_in)` of an init."""
        match value:
            case int() | float():
                return value >= 0
            case FunctionCall("math.sqrt", _):
                return True
            case Binary("**", base, _) if self._is_never_negative(base):
                return True
            case Binary("+" | "*" | "/", left, right) if type_of(value) is float:
                return self._is_never_negative(left) and self._is_never_negative(right)
        return self._is_at_least(value, 0)

    def _is_at_least(self, larger: Value, smaller: Value) -> bool:
        if not (isinstance(larger, Size) and isinstance(smaller, Size)):
            return False
        if type_of(larger) is not int or type_of(smaller) is not int:
            return False
        parts = walk((larger, smaller), into_bindings=False)
        positive = [p for p in parts if p.type is int and self._is_positive(p)]
        return Sizes(positive).proves(larger, smaller)

    def _is_positive(self, part: Expr) -> bool:
        match part:
            case Index(items, _) if items in self._positive:
                return True
            case Binary("**", base, _):
                return self._is_at_least(base, 1)
        return part in self._positive


def _typical_items(items: Value, unknowns: Iterator[Symbol]) -> list[Value]:
    """Values such that what holds for them holds for every item of the list.

    Each of `unknowns` stands for any integer from 1 up.
    """
    match items:
        case tuple():
            return list(dict.fromkeys(items))
        case Concatenation(parts):
            return [item for part in parts for item in _typical_items(part, unknowns)]
        case Binary("*", inner, _) | Index(inner, Slice()):
            return _typical_items(inner, unknowns)
        case FunctionCall("reversed", (inner,)):
            return _typical_items(inner, unknowns)
        case FunctionCall("range", (_,)):
            return [next(unknowns) - 1]
        case FunctionCall("range", (start, _)):
            return [operate("+", start, next(unknowns) - 1)]
        case FunctionCall("enumerate", (inner, *start)):
            place = operate("+", start[0] if start else 0, next(unknowns) - 1)
            return [(place, item) for item in _typical_items(inner, unknowns)]
        case FunctionCall("zip", lists):
            columns = [_typical_items(each, unknowns) for each in lists]
            return list(islice(product(*columns), _MOST_CASES))
    return [Index(items, next(unknowns), item_type(type_of(items)))]
