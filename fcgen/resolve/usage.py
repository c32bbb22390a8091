"""A param's type follows from its default and from the options that it feeds."""

from typing import Any

from fcgen.diagnostics import Problem
from fcgen.resolve.definitions import Argument
from fcgen.symbolic import Expr, Value, show
from fcgen.symbolic.evaluation import substitute
from fcgen.symbolic.functions import index
from fcgen.symbolic.nodes import is_op, symbols_in, type_of, walk
from fcgen.symbolic.types import ListOf, Row, Type, is_list

_ARITHMETIC = ("+", "-", "*", "/", "**")


class Usage:
    """What one class does with its params."""

    def __init__(self, defaults: dict[Expr, Value]) -> None:
        self.defaults = defaults
        self.seen: set[Expr] = set()
        self._loops: dict[
            Expr, Value
        ] = {}  # the list that each loop variable runs over
        self._scalars: dict[Expr, set[type]] = {}
        self._words: dict[Expr, tuple[str, ...]] = {}
        self._lengths: dict[Expr, int] = {}

    def loops_over(self, targets: Any, items: Value) -> None:
        self._loops.update(dict.fromkeys(symbols_in(targets), ()))
        if type(targets) is not tuple:
            self._loops[targets] = items
        elif isinstance(items, Expr) and items.op == "call" and items.args[0] == "zip":
            self._loops.update(zip(targets, items.args[1:], strict=False))
        elif isinstance(items, Expr) and items.args[0] == "enumerate":
            self.loops_over(targets[-1], items.args[1])
        else:
            self._loops.update(dict.fromkeys(targets, items))

    def feeds(self, value: Any, scalar: type, words: tuple[str, ...] = ()) -> None:
        """Note that the value goes where that kind of scalar, or one of the words, goes."""
        if type(value) is tuple:
            for item in value:
                self.feeds(item, scalar, words)
        if type(value) is not Expr or not value.symbols:
            return
        op, args = value.op, value.args
        if op == "symbol":
            self._scalars.setdefault(value, set()).add(scalar)
            if words:
                allowed = self._words.get(value, words)
                self._words[value] = tuple(each for each in allowed if each in words)
            self.feeds(self._loops.get(value), scalar, words)
        elif op in ("index", "*") and is_list(type_of(args[0])):
            self.feeds(args[0], scalar, words)
            self.feeds(args[1], int)
        elif op == "if":
            self.feeds(args[1:], scalar, words)
        elif op == "call" and args[0] == "range":
            self.feeds(args[1:], int)
        elif op != "call" or args[0] not in ("len", "int", "round", "bool"):
            self.feeds(args, scalar, words)

    def feeds_formula(self, code: Any) -> None:
        """A param that scales or shifts a tensor is a float, unless it is also a size."""
        self.seen |= symbols_in(code)
        for part in walk(code):
            if part.op in _ARITHMETIC:
                for own, other in (part.args, part.args[::-1]):
                    if is_op(own, "symbol") and _is_tensor(other):
                        self.feeds(own, float)

    def expand(self, items: Expr, length: int | None = None) -> tuple[Any, ...]:
        """The items of a list whose length matters. A param's is then its default's."""
        if isinstance(items.type, Row):
            length = len(items.type.items)
        if length is not None and items not in self.defaults:
            return tuple(index(items, at) for at in range(length))
        whole = {}
        for param in items.symbols:
            if type(default := self.defaults.get(param)) is tuple:
                self._lengths[param] = len(default)
                whole[param] = tuple(index(param, at) for at in range(len(default)))
        expanded = substitute(items, whole)
        if type(expanded) is not tuple:
            raise Problem(
                "bad-value",
                f"the length of {show(items)} must be fixed here, as it decides a rank",
                "write the items out, as in [height, width]",
            )
        return expanded

    def loop_variables(self) -> tuple[Argument, ...]:
        found = []
        for variable, items in self._loops.items():
            fed, sources = self._scalars.get(variable, set()), symbols_in(items)
            floats = any(self._scalars.get(each) == {float} for each in sources)
            type_ = (
                _as_floats(variable.type)
                if floats and int not in fed
                else variable.type
            )
            found.append(Argument(variable, type_, None, self._words.get(variable, ())))
        return tuple(found)

    def argument(self, param: Expr) -> Argument:
        type_, default = param.type, self.defaults[param]
        if self._scalars.get(param) == {float}:
            type_ = _as_floats(type_)
        if param in self._lengths and isinstance(type_, ListOf):
            type_ = Row((type_.item,) * self._lengths[param])
        words = self._words.get(param, ())
        return Argument(param, type_, _cast(default, type_), words, param in self.seen)


def _is_tensor(code: Any) -> bool:
    parts = list(walk(code))
    reads_shape = any(
        p.op == "attribute" and p.args[1] in ("shape", "size") for p in parts
    )
    return not reads_shape and any(p.op == "name" and "$" in p.args[0] for p in parts)


def _as_floats(type_: Type) -> Type:
    if isinstance(type_, ListOf):
        return ListOf(_as_floats(type_.item))
    return float if type_ is int else type_


def _cast(value: Any, type_: Type) -> Any:
    if isinstance(type_, Row):
        return tuple(map(_cast, value, type_.items))
    if isinstance(type_, ListOf):
        return tuple(_cast(item, type_.item) for item in value)
    return float(value) if type_ is float else value
