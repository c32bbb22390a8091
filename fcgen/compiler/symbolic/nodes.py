"""The expression tree that sizes, options and tensor formulas share.

A constant is a plain Python value (a list is a tuple), so a spec without symbols costs
only Python's own arithmetic. Anything else is an `Expr`, with a class for each kind.
Calling a class gives the node as written: to simplify, use `algebra`.
"""

from collections.abc import Callable, Iterator
from enum import StrEnum
from types import EllipsisType
from typing import (
    Any,
    ClassVar,
    Literal,
    Self,
    TypeAlias,
    TypeGuard,
    TypeVar,
    cast,
    dataclass_transform,
    overload,
)
from weakref import WeakValueDictionary

from fcgen.compiler.symbolic.types import Row, Type

ArithmeticOperator: TypeAlias = Literal["+", "-", "*", "/", "//", "%", "**", "@"]
BinaryOperator: TypeAlias = ArithmeticOperator | Literal["&", "|"]
ComparisonOperator: TypeAlias = Literal[
    "==", "!=", "<", "<=", ">", ">=", "in", "not in", "is", "is not"
]
Operator: TypeAlias = ArithmeticOperator | ComparisonOperator
LogicalOperator: TypeAlias = Literal["and", "or"]
_Kind = TypeVar("_Kind", bound="Expr")


class Role(StrEnum):
    PARAM = "param"  # a constructor argument
    LOOP = "loop"  # a repeat's variable
    SIZE = "size"  # named in a block's input shape, or changing in a loop; at least 1
    FREE = "free"  # may differ from call to call; at least 1


@dataclass_transform(eq_default=False)
class Expr:
    """An immutable, interned node: `a == b` says that they are provably the same.

    A kind declares its fields as a dataclass does. If its type varies, that comes last.
    The operators simplify, so a shape rule is written once for numbers and symbols.
    `<`, `<=`, `>` and `>=` give a bool or an `Expr`; for equality see `algebra.equal`.
    """

    fields: tuple["Value", ...]  # all of them, for code that treats every kind alike
    type: Type = object
    symbols: frozenset["Symbol"]  # those that no loop inside it binds
    weight: int  # roughly, its length in code
    order: str  # a sort key that is the same on every run

    field_names: ClassVar[tuple[str, ...]]
    # The start of `order`. A kind that has none starts with its operator.
    label: ClassVar[str] = ""
    # `algebra.operate`, which builds on this module and so sets it.
    operate: ClassVar[Callable[[Operator, "Value", "Value"], "Value"]]

    def __init_subclass__(cls) -> None:
        cls.field_names = tuple(name for name in cls.__annotations__ if name != "type")
        cls.__match_args__ = cls.field_names  # type: ignore[misc, attr-defined]

    def __new__(cls, *values: Any, **named: Any) -> Self:
        if named:
            values += cls._in_order(named)
        count = len(cls.field_names)
        type_ = values[count] if len(values) > count else cls.type
        return _intern(cls, type_, *values[:count])

    @classmethod
    def _in_order(cls, named: dict[str, "Value"]) -> tuple["Value", ...]:
        return tuple(named[name] for name in cls.__annotations__ if name in named)

    def __bool__(self) -> bool:
        raise TypeError("an expression is neither true nor false; test `is True`")

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(map(repr, self.fields))})"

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


def _sized(operator: ArithmeticOperator, left: Size, right: Size) -> Size:
    return cast(Size, Expr.operate(operator, left, right))


def _compared(
    operator: ComparisonOperator, left: Expr, right: Size | float
) -> Condition:
    return cast(Condition, Expr.operate(operator, left, right))


class Real(float):
    """A float that remembers how it was written, so code says `math.sqrt(2)`."""

    __slots__ = ("written",)
    written: Expr


def real(value: float, written: Expr) -> Real:
    number = Real(value)
    number.written = written
    return number


class Name(Expr):
    """A name as parsed, before it is looked up; or a name in generated code."""

    label = "name"
    id: str
    type: Type = object


class Symbol(Expr):
    """An unknown. `owner` keeps apart those of one name in different scopes."""

    label = "symbol"
    id: str
    role: Role
    type: Type = int
    owner: str = ""

    def __new__(cls, id: str, role: Role, type: Type = int, owner: str = "") -> Self:
        return _intern(cls, type, id, role, owner)


# A loop's variable, or several that unpack each item.
Targets: TypeAlias = Symbol | tuple[Symbol, ...]


class Binary(Expr):
    """Arithmetic as written, or `&` or `|` on masks."""

    operator: BinaryOperator
    left: Value
    right: Value
    type: Type = object


class Negate(Expr):
    """`-operand`, as written."""

    label = "neg"
    operand: Value
    type: Type = object


class BitNot(Expr):
    """`~operand`, on a mask."""

    label = "~"
    operand: Value


class Sum(Expr):
    """Integer addition in normal form. Only `polynomials` makes one."""

    label = "sum"
    terms: tuple[Expr, ...]
    constant: int
    type = int


class Product(Expr):
    """Integer multiplication in normal form. Only `polynomials` makes one."""

    label = "product"
    coefficient: int
    factors: tuple[Expr, ...]
    type = int


class Comparison(Expr):
    """A comparison of two values."""

    operator: ComparisonOperator
    left: Value
    right: Value
    type: Type = object


class Logical(Expr):
    """`left and right`, or `left or right`."""

    operator: LogicalOperator
    left: Value
    right: Value
    type: Type = object


class Not(Expr):
    """`not operand`."""

    label = "not"
    operand: Value
    type: Type = object


class Conditional(Expr):
    """`then if condition else otherwise`."""

    label = "if"
    condition: Value
    then: Value
    otherwise: Value
    type: Type = object


class Index(Expr):
    """`of[at]`. A tuple `at` has an index for each axis."""

    label = "index"
    of: Value
    at: Value
    type: Type = object


class Slice(Expr):
    """`start:stop:step`, with None for what is left out."""

    label = "slice"
    start: Value
    stop: Value
    step: Value


class Attribute(Expr):
    """`of.id`."""

    label = "attribute"
    of: Value
    id: str


class FunctionCall(Expr):
    """A call of a dotted name, given as text, or of an `Attribute` for a method."""

    label = "call"
    function: str | Expr
    arguments: tuple[Value, ...]
    type: Type = object


class Keyword(Expr):
    """`id=value`, among the arguments of a call."""

    label = "keyword"
    id: str
    value: Value


class Starred(Expr):
    """`*items`, in a list or among the arguments of a call."""

    label = "star"
    items: Value


class StarredIfList(Expr):
    """In a list: `*value` if the value turns out to be a list, or else the value."""

    label = "sizes"
    value: Value


class Concatenation(Expr):
    """Lists end to end."""

    label = "chain"
    parts: tuple[Value, ...]
    type: Type = object


class Fold(Expr):
    """`variables[pick]`, a size or a list of sizes, after this loop:

    variables = starts
    for targets in items:
        variables = steps
    """

    label = "fold"
    pick: int
    variables: tuple[Symbol, ...]
    targets: Targets
    starts: tuple[Size, ...]
    items: Value
    steps: tuple[Size, ...]

    def __new__(
        cls, pick: int, variables: tuple[Symbol, ...], *rest: Value, **named: Value
    ) -> Self:
        type_ = variables[pick].type
        return _intern(cls, type_, pick, variables, *rest, *cls._in_order(named))


class Shared(Expr):
    """A size that is too long to repeat, and so is kept in a variable."""

    label = "shared"
    size: Expr
    type = int


class ListDisplay(Expr):
    """`[a, b]` in generated code, where a tuple is printed as a tuple."""

    label = "list"
    items: tuple[Value, ...]


class DictDisplay(Expr):
    """`{key: value}` in generated code."""

    label = "dict"
    pairs: tuple[tuple[Value, Value], ...]


class Comprehension(Expr):
    """`[element for targets in items]` in generated code; a generator if `is_lazy`."""

    label = "for"
    element: Value
    targets: Value
    items: Value
    is_lazy: bool


class FormattedString(Expr):
    """An f-string in generated code. Text is literal, and `repr(x)` prints as `{x!r}`."""

    label = "format"
    parts: tuple[Value, ...]


# A size that generated code works out in statements, and binds to a variable.
Binding: TypeAlias = Fold | Shared
AnyExpr: TypeAlias = (
    Name
    | Symbol
    | Binary
    | Negate
    | BitNot
    | Sum
    | Product
    | Comparison
    | Logical
    | Not
    | Conditional
    | Index
    | Slice
    | Attribute
    | FunctionCall
    | Keyword
    | Starred
    | StarredIfList
    | Concatenation
    | Fold
    | Shared
    | ListDisplay
    | DictDisplay
    | Comprehension
    | FormattedString
)


def kind_of(node: Expr) -> AnyExpr:
    """The node itself, typed so that mypy can tell whether a `match` forgets a kind."""
    return cast(AnyExpr, node)


_NO_SYMBOLS: frozenset[Symbol] = frozenset()
_interned: WeakValueDictionary[tuple[object, ...], Expr] = WeakValueDictionary()


def _intern(kind: type[_Kind], type_: Type, *fields: Value) -> _Kind:
    """The one node with these fields, which come in the order of their declaration."""
    key = (kind, type_, _identity(fields))
    node = _interned.get(key)
    if node is None:
        node = _interned[key] = object.__new__(kind)
        node.fields, node.type = fields, type_
        for name, value in zip(kind.field_names, fields, strict=True):
            setattr(node, name, value)
        _summarize(node)
    return cast(_Kind, node)


def _summarize(node: Expr) -> None:
    """Work out once what would otherwise take a walk through the whole tree."""
    if type(node) is Symbol:
        node.symbols, node.weight, node.order = frozenset((node,)), 1, node.id
        return
    node.symbols = symbols_in(node.fields)
    if type(node) is Fold:
        node.symbols -= symbols_in((node.variables, node.targets))
    elif type(node) is Comprehension:
        node.symbols -= symbols_in(node.targets)
    labelled = (node.label, *node.fields) if node.label else node.fields
    node.weight = 1 if isinstance(node, Binding) else _weight(labelled)
    node.order = f"~{_order(labelled)}"[:120]


def _identity(values: tuple[Value, ...]) -> tuple[object, ...]:
    """A key that, unlike `==`, tells 1 from 1.0 and from True."""
    key: list[object] = []
    for value in values:
        if type(value) is tuple:
            key.append(_identity(value))
        elif type(value) is Real:
            key.append((Real, value.written))
        elif type(value) is bool or type(value) is float:
            key.append((type(value), value))
        else:
            key.append(value)
    return tuple(key)


def _weight(values: tuple[Value, ...]) -> int:
    total = 0
    for value in values:
        if isinstance(value, Expr):
            total += value.weight
        else:
            total += _weight(value) if type(value) is tuple else 1
    return total


def _order(values: tuple[Value, ...]) -> str:
    words = []
    for value in values[:16]:
        if isinstance(value, Expr):
            words.append(value.order)
        else:
            words.append(_order(value) if type(value) is tuple else str(value))
    return " ".join(words)


def call(function: str | Expr, *arguments: Value, **keywords: Value) -> FunctionCall:
    """A call as code, without simplifying."""
    named = [Keyword(id, value) for id, value in keywords.items()]
    return FunctionCall(function, (*arguments, *named))


def symbols_in(value: Value) -> frozenset[Symbol]:
    if type(value) is not tuple:
        return value.symbols if isinstance(value, Expr) else _NO_SYMBOLS
    found, others = _NO_SYMBOLS, []
    for item in value:
        if isinstance(item, Expr):
            more = item.symbols
        elif type(item) is tuple:
            more = symbols_in(item)
        else:
            continue
        if not found:  # Most nodes can share the set of a node inside them.
            found = more
        elif not more <= found:
            others.append(more)
    return found.union(*others) if others else found


def is_constant(value: Value) -> bool:
    if type(value) is tuple:
        return all(map(is_constant, value))
    return not isinstance(value, Expr)


def is_integer(value: Value) -> TypeGuard[Size]:
    return value.type is int if isinstance(value, Expr) else type(value) is int


def is_number(value: Value) -> TypeGuard[Expr | float]:
    return type_of(value) in (int, float)


def is_free(value: Value) -> bool:
    """Whether the value may differ from call to call."""
    symbols = symbols_in(value)
    return bool(symbols) and any(each.role is Role.FREE for each in symbols)


def type_of(value: Value) -> Type:
    if isinstance(value, Expr):
        return value.type
    if type(value) is tuple:
        return Row(tuple(map(type_of, value)))
    return float if type(value) is Real else type(value)


def walk(
    value: Value, into_bindings: bool = True, as_written: bool = False
) -> Iterator[Expr]:
    """Every distinct node in the value, parents first and left to right.

    `as_written` also looks into a number that is printed as `math.sqrt(2)`.
    """
    seen, waiting = set(), [value]
    while waiting:
        item = waiting.pop()
        if type(item) is tuple:
            waiting.extend(reversed(item))
        elif isinstance(item, Expr) and item not in seen:
            seen.add(item)
            yield item
            if into_bindings or not isinstance(item, Binding):
                waiting.extend(reversed(item.fields))
        elif as_written and type(item) is Real:
            waiting.append(item.written)


def map_fields(node: _Kind, change: Callable[[Value], Value]) -> _Kind:
    """A node of the same kind and type. `change` must leave text as it is."""
    return _with_fields(node, tuple(map(change, node.fields)))


def _with_fields(node: _Kind, fields: tuple[Value, ...]) -> _Kind:
    return node if fields == node.fields else _intern(type(node), node.type, *fields)


@overload
def rewrite(
    value: tuple[Value, ...], replace: Callable[[Expr], Value]
) -> tuple[Value, ...]: ...
@overload
def rewrite(value: Value, replace: Callable[[Expr], Value]) -> Value: ...
def rewrite(value: Value, replace: Callable[[Expr], Value]) -> Value:
    """The value with its outermost nodes replaced, and nothing simplified.

    To keep a node and go on below it, `replace` returns `rewrite_inside(node, replace)`.
    """
    if type(value) is tuple:
        return tuple([rewrite(item, replace) for item in value])
    if type(value) is Real:
        value = value.written
    return replace(value) if isinstance(value, Expr) else value


def rewrite_inside(node: _Kind, replace: Callable[[Expr], Value]) -> _Kind:
    """The node, with each of its fields rewritten."""
    return _with_fields(node, rewrite(node.fields, replace))


BATCH = Symbol("batch", Role.FREE, owner="fcgen")
