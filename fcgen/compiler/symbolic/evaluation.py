"""Putting values in the place of names and symbols, and simplifying the result."""

from collections.abc import Iterator, Mapping
from typing import TypeVar, assert_never, cast, overload

from fcgen.compiler.diagnostics import Problem
from fcgen.compiler.symbolic import algebra, functions
from fcgen.compiler.symbolic.algebra import bad_expression, choose, invert, truth
from fcgen.compiler.symbolic.bindings import innermost_first, share
from fcgen.compiler.symbolic.nodes import (
    Attribute,
    Binary,
    Binding,
    BitNot,
    Comparison,
    Comprehension,
    Concatenation,
    Condition,
    Conditional,
    DictDisplay,
    Expr,
    Fold,
    FormattedString,
    FunctionCall,
    Index,
    Keyword,
    ListDisplay,
    Logical,
    Name,
    Negate,
    Not,
    Product,
    Shared,
    Size,
    Slice,
    Starred,
    StarredIfList,
    Sum,
    Symbol,
    Targets,
    Value,
    is_constant,
    is_integer,
    kind_of,
    map_fields,
    symbols_in,
    type_of,
)
from fcgen.compiler.symbolic.parser import as_choice
from fcgen.compiler.symbolic.sums import sum_over
from fcgen.compiler.symbolic.types import join
from fcgen.text import suggest

_MOST_UNROLLED = 64
_Name = TypeVar("_Name", bound=str | Symbol)


def evaluate(parsed: Value, names: Mapping[str, Value]) -> Value:
    """The value of a parsed size expression."""
    if isinstance(parsed, Name) and parsed.id in names:
        return names[parsed.id]
    if not isinstance(parsed, (Expr, tuple)):
        return parsed
    return _Evaluation(names, {}).value(parsed)


@overload
def substitute(value: Size, values: Mapping[Symbol, Value]) -> Size: ...
@overload
def substitute(
    value: tuple[Size, ...], values: Mapping[Symbol, Value]
) -> tuple[Size, ...]: ...
@overload
def substitute(value: Value, values: Mapping[Symbol, Value]) -> Value: ...
def substitute(value: Value, values: Mapping[Symbol, Value]) -> Value:
    """The value with the given symbols replaced, each by a value of its own type."""
    return _Evaluation(None, values).value(value)


class _Evaluation:
    """One pass over a tree: a parsed one if there are `names`, else a symbolic one."""

    def __init__(
        self,
        names: Mapping[str, Value] | None,
        replaced: Mapping[Symbol, Value],
        into_bindings: bool = True,
    ) -> None:
        self.names = names
        self.replaced = frozenset(replaced)
        self.known: dict[Expr, Value] = dict(replaced.items())
        self.into_bindings = into_bindings

    def value(self, of: Value) -> Value:
        if type(of) is tuple:
            return algebra.concatenate(*[self._items(each) for each in of])
        if not isinstance(of, Expr):
            return of
        if self._is_done(of):
            return self.known.get(of, of)
        if not isinstance(of, Binding):
            self.known[of] = self._compute(of)
        elif self.into_bindings:
            for binding in innermost_first(of, self._is_done):
                self.known[binding] = self._compute(binding)
        return self.known.get(of, of)

    def _is_done(self, of: Expr) -> bool:
        is_untouched = self.names is None and self.replaced.isdisjoint(of.symbols)
        return is_untouched or of in self.known

    def _items(self, item: Value) -> Value:
        """What one item of a list display adds to the list."""
        if isinstance(item, Starred):
            return algebra.operate("+", (), self.value(item.items))
        return (self.value(item if self.names is None else as_choice(item)),)

    def _compute(self, expr: Expr) -> Value:
        value = self.value
        match node := kind_of(expr):
            case Name():
                return self._look_up(node.id)
            case Binary():
                op = node.operator
                if op == "&" or op == "|":
                    raise _only_for_masks(op)
                return algebra.operate(op, value(node.left), value(node.right))
            case Sum():
                parts = [*map(value, node.terms), node.constant]
                return algebra.operate_on_all("+", parts)
            case Product():
                parts = [node.coefficient, *map(value, node.factors)]
                return algebra.operate_on_all("*", parts)
            case Index():
                return functions.index(value(node.of), value(node.at))
            case Comparison():
                left, right = value(node.left), value(node.right)
                return algebra.compare(node.operator, left, right)
            case Conditional():
                return self._choose(node)
            case Logical():
                return self._connect(node)
            case FunctionCall(str() as function, arguments):
                return functions.apply(function, *map(value, arguments))
            case Negate():
                return algebra.negate(value(node.operand))
            case Not():
                return invert(value(node.operand))
            case BitNot():
                raise _only_for_masks("~")
            case Slice():
                return map_fields(node, value)
            case Concatenation():
                return algebra.concatenate(*map(value, node.parts))
            case Fold():
                return self._fold(node)
            case Shared():
                return share(cast(Size, value(node.size)))
            case Symbol():
                return node
            case FunctionCall() | Attribute() | Keyword() | Starred() | StarredIfList():
                raise bad_expression(
                    "attributes, methods and keywords work only on tensors, in an expr",
                    "use plain arithmetic and " + ", ".join(functions.FUNCTIONS),
                )
            case ListDisplay() | DictDisplay() | Comprehension() | FormattedString():
                raise TypeError(f"generated code has no value: {node!r}")
            case _:
                assert_never(node)

    def _look_up(self, id: str) -> Value:
        assert self.names is not None
        if id in self.names:
            return self.names[id]
        if id == "pi":
            return functions.PI
        help = suggest(id, self.names, "names")
        if id == "training":
            help = "only an expr can read training: `expr: a if training else b`"
        elif not help.startswith("did you mean"):
            help = f"add {id} to params (a block has only its own); {help}"
        raise Problem("unknown-name", f"there is no param or size called {id}", help)

    def _choose(self, node: Conditional) -> Value:
        if self.names is not None:
            algebra.check_repeatable(node.condition)
        condition = truth(self.value(node.condition))
        if not isinstance(condition, Expr):
            return self.value(node.then if condition else node.otherwise)
        return choose(condition, self.value(node.then), self.value(node.otherwise))

    def _connect(self, node: Logical) -> Value:
        left, is_or = self.value(node.left), node.operator == "or"
        if not isinstance(left, Expr):
            return left if bool(left) == is_or else self.value(node.right)
        if self.names is not None:
            algebra.check_repeatable(left)
        right = self.value(node.right)
        if join((left.type, type_of(right))) not in (bool, object):  # `width or 64`
            return choose(left, left, right) if is_or else choose(left, right, left)
        # Of a boolean and a number, say, only the truth is kept.
        connect = algebra.any_of if is_or else algebra.all_of
        return connect((truth(left), truth(right)))

    def _fold(self, node: Fold) -> Size:
        bound = symbols_in((node.variables, node.targets))
        outer = {symbol: self.known[symbol] for symbol in self.replaced - bound}
        steps = substitute(node.steps, outer)
        starts = cast(tuple[Size, ...], self.value(node.starts))
        items = self.value(node.items)
        return fold(node.variables, node.targets, starts, items, steps)[node.pick]


def _only_for_masks(op: str) -> Problem:
    return bad_expression(f"{op} works only on masks, in an expr", "write and, or, not")


def _equalities(condition: Value) -> Iterator[tuple[Symbol, Value]]:
    """The symbols whose values the condition states."""
    match condition:
        case Logical("and", left, right):
            yield from _equalities(left)
            yield from _equalities(right)
        case Symbol():
            yield condition, True
        case Not(Symbol() as flag):
            yield flag, False
        case Comparison("==", left, right) if is_integer(left) and is_integer(right):
            if isinstance(left, Symbol) and left not in symbols_in(right):
                yield left, right
            elif isinstance(right, Symbol) and right not in symbols_in(left):
                yield right, left


def assuming(condition: Condition, value: Value) -> Value:
    """The value, simplified by the equalities that the condition states."""
    try:
        for unknown, equal in _equalities(condition):
            evaluation = _Evaluation(None, {unknown: equal}, into_bindings=False)
            value = evaluation.value(value)
    except Problem:
        pass  # The value has no meaning under the condition, so nothing is learnt.
    return value


def choose_size(condition: Condition, then: Size, otherwise: Size) -> Size:
    """Like `choose`, but sees when one branch also covers the other's case.

    A residual block's `planes if channels != planes else channels` is just `planes`.
    """
    if isinstance(condition, Expr) and then != otherwise:
        for case, kept in ((invert(condition), then), (condition, otherwise)):
            first, second = cast(tuple[Size, Size], assuming(case, (then, otherwise)))
            if first == second:
                return kept
    return share(choose(condition, then, otherwise))


def bind_targets(targets: _Name | tuple[_Name, ...], item: Value) -> dict[_Name, Value]:
    """What each of a loop's variables is for one item. A tuple of them unpacks it."""
    if not isinstance(targets, tuple):
        return {targets: item}
    if isinstance(item, Expr):
        return {each: functions.index(item, i) for i, each in enumerate(targets)}
    if type(item) is not tuple or len(item) != len(targets):
        raise bad_expression(
            f"for has {len(targets)} names, but an item of the list does not have "
            f"{len(targets)} parts",
            "name each part of an item, or use zip or enumerate to make the items",
        )
    return dict(zip(targets, item, strict=True))


def fold(
    variables: tuple[Symbol, ...],
    targets: Targets,
    starts: tuple[Size, ...],
    items: Value,
    steps: tuple[Size, ...],
) -> tuple[Size, ...]:
    """The variables after the loop that `Fold` shows, in closed form if there is one."""
    if type(items) is tuple:
        if items and symbols_in(steps).isdisjoint(variables):
            return substitute(steps, bind_targets(targets, items[-1]))
        bound = symbols_in((variables, targets))
        is_known = is_constant((starts, items)) and symbols_in(steps) <= bound
        if is_known or len(items) <= _MOST_UNROLLED:
            for item in items:
                values: dict[Symbol, Value] = dict(zip(variables, starts, strict=True))
                after = substitute(steps, values | bind_targets(targets, item))
                starts = tuple(map(share, after))
            return starts
    return tuple(
        _fold_one(pick, variables, targets, starts, items, steps)
        for pick in range(len(variables))
    )


def _fold_one(
    pick: int,
    variables: tuple[Symbol, ...],
    targets: Targets,
    starts: tuple[Size, ...],
    items: Value,
    steps: tuple[Size, ...],
) -> Size:
    """One variable's fold. It leaves out the others, as they may be free sizes."""
    if steps[pick] in (variables[pick], starts[pick]):
        return starts[pick]
    if variables[pick].type is int:
        growth = steps[pick] - variables[pick]
        if symbols_in(growth).isdisjoint(variables):
            total = sum_over(growth, targets, items)
            if total is not None:
                return starts[pick] + total
    needed = {pick}
    for _ in variables:
        read = symbols_in(tuple(steps[i] for i in needed))
        needed |= {i for i, variable in enumerate(variables) if variable in read}
    kept = sorted(needed)
    return Fold(
        kept.index(pick),
        tuple(variables[i] for i in kept),
        targets,
        tuple(starts[i] for i in kept),
        items,
        tuple(steps[i] for i in kept),
    )
