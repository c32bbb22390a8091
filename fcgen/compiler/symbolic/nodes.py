"""The expression tree that sizes, options and tensor formulas share.

A constant is a plain Python value (a list is a tuple), so a spec without symbols costs
only Python's own arithmetic. Anything else is an `Expr`. Its `op` is one of:

    name(id)                      as parsed, before it is looked up; or a name in code
    symbol(id, role, owner)       an unknown: see `Role`
    + - * / // % ** @ neg         arithmetic, as written
    sum(term, ..., constant)      integer arithmetic in normal form
    product(constant, factor, ...)
    == != < <= > >= in, not in    comparisons of two values
    and(a, b)  or(a, b)  not(a)  if(condition, then, otherwise)
    index(of, at)  slice(start, stop, step)
    call(function, argument, ...)  keyword(id, value)  attribute(of, id)
    star(list)                    `*list`, inside a list
    sizes(value)                  inside a list: `*value` for a list, or else the value
    chain(list, ...)              lists end to end
    fold(...)                     a size after a loop: see `evaluation.fold`
    shared(value)                 a size too long to repeat, kept in a variable

A `function` is a dotted name as text, or an `attribute` for a method.
"""

from collections.abc import Callable, Iterator
from enum import Enum
from types import EllipsisType
from typing import Any, TypeAlias
from weakref import WeakValueDictionary

from fcgen.compiler.symbolic.types import Row, Type


class Role(Enum):
    PARAM = "param"  # a constructor argument
    LOOP = "loop"  # a repeat's variable
    SIZE = "size"  # named in a block's input shape, or changing in a loop; at least 1
    FREE = "free"  # may differ from call to call; at least 1


BOXES = ("fold", "shared")  # see `boxes`
_NO_SYMBOLS: frozenset["Expr"] = frozenset()


class Expr:
    """An immutable, interned node: `a == b` says that they are provably the same.

    The operators simplify, so a shape rule is written once for numbers and symbols.
    `<`, `<=`, `>` and `>=` give a bool or an `Expr`; for equality see `algebra.equal`.
    """

    __slots__ = ("__weakref__", "args", "op", "order", "symbols", "type", "weight")
    op: str
    args: tuple[Any, ...]
    type: Type
    symbols: frozenset["Expr"]  # those that are not bound by a fold inside
    weight: int  # roughly, its length in code
    order: str  # a sort key that is the same on every run

    operate: Callable[[str, Any, Any], Any]  # `algebra.operate`, which builds on this

    def __bool__(self) -> bool:
        raise TypeError("an expression is neither true nor false; test `is True`")

    def __repr__(self) -> str:
        return f"Expr({self.op}, {self.args})"

    def __add__(self, other: "Size") -> "Size":
        return _sized("+", self, other)

    def __radd__(self, other: "Size") -> "Size":
        return _sized("+", other, self)

    def __sub__(self, other: "Size") -> "Size":
        return _sized("-", self, other)

    def __rsub__(self, other: "Size") -> "Size":
        return _sized("-", other, self)

    def __mul__(self, other: "Size") -> "Size":
        return _sized("*", self, other)

    def __rmul__(self, other: "Size") -> "Size":
        return _sized("*", other, self)

    def __floordiv__(self, other: "Size") -> "Size":
        return _sized("//", self, other)

    def __rfloordiv__(self, other: "Size") -> "Size":
        return _sized("//", other, self)

    def __mod__(self, other: "Size") -> "Size":
        return _sized("%", self, other)

    def __rmod__(self, other: "Size") -> "Size":
        return _sized("%", other, self)

    def __neg__(self) -> "Size":
        return _sized("*", -1, self)

    def __lt__(self, other: "Size | float") -> "Condition":
        return _compared("<", self, other)

    def __le__(self, other: "Size | float") -> "Condition":
        return _compared("<=", self, other)

    def __gt__(self, other: "Size | float") -> "Condition":
        return _compared(">", self, other)

    def __ge__(self, other: "Size | float") -> "Condition":
        return _compared(">=", self, other)


Size: TypeAlias = int | Expr
Condition: TypeAlias = bool | Expr
Value: TypeAlias = Expr | int | float | str | tuple["Value", ...] | EllipsisType | None


def _sized(op: str, left: Size, right: Size) -> Size:
    size: Size = Expr.operate(op, left, right)
    return size


def _compared(op: str, left: Expr, right: Size | float) -> Condition:
    condition: Condition = Expr.operate(op, left, right)
    return condition


class Real(float):
    """A float that remembers how it was written, so code says `math.sqrt(2)`."""

    __slots__ = ("written",)
    written: Expr


def real(value: float, written: Expr) -> Real:
    number = Real(value)
    number.written = written
    return number


_interned: WeakValueDictionary[tuple[Any, ...], Expr] = WeakValueDictionary()


def _identity(value: Any) -> Any:
    """A key that, unlike `==`, tells 1 from 1.0 and from True."""
    kind = type(value)
    if kind is tuple:
        return tuple(map(_identity, value))
    if kind is Real:
        return Real, value.written
    return (kind, value) if kind is bool or kind is float else value


def node(op: str, *args: Any, type: Type = object) -> Expr:
    """The node as given, without simplifying."""
    key = (op, type, _identity(args))
    made = _interned.get(key)
    if made is None:
        made = _interned[key] = Expr()
        made.op, made.args, made.type = op, args, type
        made.symbols = frozenset((made,)) if op == "symbol" else symbols_in(args)
        made.weight = 1 if op == "symbol" or op in BOXES else 1 + _weight(args)
        made.order = args[0] if op == "symbol" else f"~{op} {_order(args)}"[:120]
        if op == "fold":
            made.symbols -= symbols_in(args[1:3])
    return made


def _weight(values: tuple[Any, ...]) -> int:
    return sum(
        v.weight if type(v) is Expr else _weight(v) if type(v) is tuple else 1
        for v in values
    )


def _order(value: Any) -> str:
    if type(value) is tuple:
        return " ".join(map(_order, value[:16]))
    return value.order if type(value) is Expr else str(value)


def symbol(id: str, role: Role, type: Type = int, owner: str = "") -> Expr:
    """An unknown. `owner` keeps apart those of one name in different scopes."""
    return node("symbol", id, role, owner, type=type)


def name(id: str) -> Expr:
    return node("name", id)


def call(function: str | Expr, *args: Value, **keywords: Value) -> Expr:
    """A call as code, without simplifying."""
    named = [node("keyword", key, value) for key, value in keywords.items()]
    return node("call", function, *args, *named)


def symbols_in(value: Any) -> frozenset[Expr]:
    if type(value) is Expr:
        return value.symbols
    if type(value) is not tuple:
        return _NO_SYMBOLS
    found = _NO_SYMBOLS
    for item in value:
        if (more := symbols_in(item)) and not more <= found:
            found = found | more if found else more
    return found


def is_constant(value: Any) -> bool:
    if type(value) is tuple:
        return all(map(is_constant, value))
    return type(value) is not Expr


def is_free(value: Any) -> bool:
    """Whether the value may differ from call to call."""
    return any(each.args[1] is Role.FREE for each in symbols_in(value))


def is_op(value: Any, op: str) -> bool:
    return type(value) is Expr and value.op == op


def type_of(value: Any) -> Type:
    if type(value) is Expr:
        return value.type
    if type(value) is tuple:
        return Row(tuple(map(type_of, value)))
    return float if type(value) is Real else type(value)


def walk(value: Any, into_boxes: bool = True) -> Iterator[Expr]:
    """Every distinct node in the value, parents first and left to right."""
    seen, waiting = set(), [value]
    while waiting:
        item = waiting.pop()
        if type(item) is tuple:
            waiting.extend(reversed(item))
        elif type(item) is Expr and item not in seen:
            seen.add(item)
            yield item
            if into_boxes or item.op not in BOXES:
                waiting.extend(reversed(item.args))


def rewrite(value: Any, replace: Callable[[Expr], Any]) -> Any:
    """The value with nodes replaced from the top down, and nothing simplified.

    `replace` returns the node's replacement, or `NotImplemented` to look inside it.
    """
    if type(value) is tuple:
        return tuple(rewrite(item, replace) for item in value)
    if type(value) is Real:
        value = value.written
    if type(value) is not Expr:
        return value
    if (replacement := replace(value)) is not NotImplemented:
        return replacement
    return node(value.op, *rewrite(value.args, replace), type=value.type)


BATCH = symbol("batch", Role.FREE, owner="fcgen")
