"""Putting values in the place of names and symbols, and simplifying the result."""

from collections.abc import Iterator, Mapping
from functools import reduce
from typing import Any

from fcgen.compiler.diagnostics import Problem
from fcgen.compiler.symbolic import algebra, functions
from fcgen.compiler.symbolic.algebra import bad_expression, choose, invert, truth
from fcgen.compiler.symbolic.boxes import innermost_first, share
from fcgen.compiler.symbolic.nodes import (
    BOXES,
    Condition,
    Expr,
    Size,
    is_constant,
    is_op,
    node,
    symbols_in,
    type_of,
)
from fcgen.text import suggest

_MOST_UNROLLED = 64


def evaluate(parsed: Any, names: Mapping[str, Any]) -> Any:
    """The value of a parsed size expression."""
    if isinstance(parsed, Expr):
        if parsed.op == "name" and parsed.args[0] in names:
            return names[parsed.args[0]]
    elif type(parsed) is not tuple:
        return parsed
    return _Evaluation(names, {}).value(parsed)


def substitute(value: Any, values: Mapping[Expr, Any]) -> Any:
    """The value with the given symbols replaced."""
    return _Evaluation(None, dict(values)).value(value)


class _Evaluation:
    def __init__(
        self,
        names: Mapping[str, Any] | None,
        known: dict[Expr, Any],
        opens_boxes: bool = True,
    ) -> None:
        self.names = names
        self.replaced = frozenset(known)
        self.known = known
        self.opens_boxes = opens_boxes

    def value(self, of: Any) -> Any:
        if type(of) is tuple:
            items = [self._items(each) for each in of]
            return algebra.chain(*items) if items else ()
        if not isinstance(of, Expr):
            return of
        if self._is_done(of):
            return self.known.get(of, of)
        if of.op not in BOXES:
            self.known[of] = self._compute(of)
        elif self.opens_boxes:
            for box in innermost_first(of, self._is_done):
                self.known[box] = self._compute(box)
        return self.known.get(of, of)

    def _is_done(self, of: Expr) -> bool:
        is_untouched = self.names is None and self.replaced.isdisjoint(of.symbols)
        return is_untouched or of in self.known

    def _items(self, item: Any) -> Any:
        if not is_op(item, "star"):
            return (self.value(item),)
        return algebra.operate("+", (), self.value(item.args[0]))

    def _compute(self, of: Expr) -> Any:
        op, args = of.op, of.args
        match op:
            case "name":
                return self._look_up(args[0])
            case "if":
                condition = truth(self.value(args[0]))
                if not isinstance(condition, Expr):
                    return self.value(args[1] if condition else args[2])
                return choose(condition, self.value(args[1]), self.value(args[2]))
            case "and" | "or":
                return self._connect(op, *args)
            case "fold":
                pick, variables, targets, *free = args
                hidden = symbols_in((variables, targets))
                outer = {s: self.known[s] for s in self.replaced - hidden}
                steps = substitute(free[2], outer)
                starts, items = self.value(free[0]), self.value(free[1])
                return fold(variables, targets, starts, items, steps)[pick]
            case "call" if isinstance(args[0], str):
                return functions.apply(args[0], *map(self.value, args[1:]))
            case "call" | "attribute" | "keyword" | "star":
                raise bad_expression(
                    "attributes, methods and keywords work only on tensors, in an expr",
                    "use plain arithmetic and " + ", ".join(functions.FUNCTIONS),
                )
            case "&" | "|" | "~":
                raise bad_expression(
                    f"{op} works only on masks, in an expr", "write and, or, not"
                )
        values = [self.value(arg) for arg in args]
        match op:
            case "sum" | "product":
                sign = "+" if op == "sum" else "*"
                return reduce(lambda a, b: algebra.operate(sign, a, b), values)
            case "neg":
                return algebra.negate(values[0])
            case "not":
                return invert(values[0])
            case "index":
                return functions.index(*values)
            case "slice":
                return node("slice", *values)
            case "chain":
                return algebra.chain(*values)
            case "shared":
                return share(values[0])
        return algebra.operate(op, *values)

    def _look_up(self, id: str) -> Any:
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

    def _connect(self, op: str, first: Any, second: Any) -> Any:
        left = self.value(first)
        if not isinstance(left, Expr):
            return left if bool(left) == (op == "or") else self.value(second)
        right = self.value(second)
        if type_of(left) is not bool and type_of(left) == type_of(right):
            return choose(left, *((left, right) if op == "or" else (right, left)))
        connect = algebra.any_of if op == "or" else algebra.all_of
        return connect((truth(left), truth(right)))


def _equalities(condition: Condition) -> Iterator[tuple[Expr, Any]]:
    if not isinstance(condition, Expr):
        return
    if condition.op == "and":
        for part in condition.args:
            yield from _equalities(part)
    elif condition.op == "symbol":
        yield condition, True
    elif condition.op == "not" and is_op(condition.args[0], "symbol"):
        yield condition.args[0], False
    elif condition.op == "==" and type_of(condition.args) == type_of((0, 0)):
        for side, other in (condition.args, condition.args[::-1]):
            if is_op(side, "symbol") and side not in symbols_in(other):
                yield side, other
                return


def assuming(condition: Condition, value: Any) -> Any:
    """The value, simplified by the equalities that the condition states."""
    try:
        for unknown, equal in _equalities(condition):
            value = _Evaluation(None, {unknown: equal}, opens_boxes=False).value(value)
    except Problem:
        pass  # The value has no meaning under the condition, so nothing is learnt.
    return value


def choose_size(condition: Condition, then: Size, otherwise: Size) -> Size:
    """Like `choose`, but sees when one branch also covers the other's case.

    A residual block's `planes if channels != planes else channels` is just `planes`.
    """
    if isinstance(condition, Expr) and then != otherwise:
        for case, kept in ((invert(condition), then), (condition, otherwise)):
            first, second = assuming(case, (then, otherwise))
            if first == second:
                return kept
    return share(choose(condition, then, otherwise))


def bind_targets(targets: Any, item: Any) -> dict[Any, Any]:
    """What each of a loop's variables is for one item. A tuple of them unpacks it."""
    if type(targets) is not tuple:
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
    variables: tuple[Expr, ...],
    targets: Any,
    starts: tuple[Size, ...],
    items: Any,
    steps: tuple[Size, ...],
) -> tuple[Size, ...]:
    """The variables after this loop, in closed form where there is one.

    variables = starts
    for targets in items:
        variables = steps
    """
    if type(items) is tuple:
        if items and symbols_in(steps).isdisjoint(variables):
            last: tuple[Size, ...] = substitute(steps, bind_targets(targets, items[-1]))
            return last
        bound = symbols_in((variables, targets))
        plain = is_constant((starts, items)) and symbols_in(steps) <= bound
        if plain or len(items) <= _MOST_UNROLLED:
            for item in items:
                values = dict(zip(variables, starts, strict=True))
                after = substitute(steps, values | bind_targets(targets, item))
                starts = tuple(map(share, after))
            return starts
    return tuple(
        _fold_one(pick, variables, targets, starts, items, steps)
        for pick in range(len(variables))
    )


def _fold_one(
    pick: int,
    variables: tuple[Expr, ...],
    targets: Any,
    starts: tuple[Size, ...],
    items: Any,
    steps: tuple[Size, ...],
) -> Size:
    """One variable's fold. It leaves out the others, as they may be free sizes."""
    if steps[pick] in (variables[pick], starts[pick]):
        return starts[pick]
    needed = {pick}
    for _ in variables:
        read = symbols_in(tuple(steps[i] for i in needed))
        needed |= {i for i, variable in enumerate(variables) if variable in read}
    kept = sorted(needed)
    own, first, each = (tuple(xs[i] for i in kept) for xs in (variables, starts, steps))
    return node("fold", kept.index(pick), own, targets, first, items, each, type=int)
