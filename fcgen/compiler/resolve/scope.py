"""Reading an option's value: evaluating it, and checking it against what it accepts."""

import math
from typing import cast

from fcgen.compiler.catalog.functions.arguments import Context
from fcgen.compiler.catalog.options import ANY_LENGTH, Accepts
from fcgen.compiler.catalog.tensors import Shape
from fcgen.compiler.diagnostics import Problem
from fcgen.compiler.read.spec import Given
from fcgen.compiler.resolve.definitions import Guard
from fcgen.compiler.resolve.guards import bounds
from fcgen.compiler.resolve.guards.assumptions import zip_guards
from fcgen.compiler.resolve.shorthands import parse_nested
from fcgen.compiler.resolve.usage import Usage
from fcgen.compiler.symbolic import Condition, Expr, Value, is_free, show
from fcgen.compiler.symbolic.algebra import truth
from fcgen.compiler.symbolic.evaluation import evaluate
from fcgen.compiler.symbolic.nodes import is_constant, type_of
from fcgen.compiler.symbolic.types import describe, is_list
from fcgen.text import closest, respell

SHAPE = Accepts(int, minimum=1, length=ANY_LENGTH)


class Scope:
    """The names that expressions see: numbers, or symbols when there is a `usage`."""

    def __init__(
        self,
        names: dict[str, Value],
        usage: Usage | None = None,
        guards: list[Guard] | None = None,
    ) -> None:
        self.names = names
        self.usage = usage
        # What symbols left undecided about the values that were read.
        self.guards = [] if guards is None else guards

    def with_names(self, names: dict[str, Value]) -> "Scope":
        return Scope(self.names | names, self.usage, self.guards)

    def for_formulas(self) -> Context:
        if self.usage:
            return Context(self.expand, self.usage.feeds)
        return Context(self.expand)

    def compute(self, given: Given, what: str = "") -> Value:
        """The value of an expression. With `what`, it must be known when constructing."""
        value: Value = given.value
        if type(value) in (int, float, bool):
            return value
        try:
            parsed = parse_nested(value)
            value = evaluate(parsed, self.names)
        except Problem as problem:
            problem.span = given.span
            raise
        if what and is_free(value):
            raise Problem(
                "free-size",
                f"{what} would be {show(value)}, which may differ from call to call",
                "make that size a param, with a default, or a number",
                given.span,
            )
        if self.usage:
            self.usage.notice(value)
            self.guards += zip_guards(parsed, self.names)
        return value

    def condition(self, given: Given | None, what: str, absent: bool) -> Condition:
        return absent if given is None else truth(self.compute(given, what))

    def expand(self, items: Value, length: int | None = None) -> tuple[Value, ...]:
        if type(items) is tuple:
            return items
        if not (self.usage and isinstance(items, Expr) and is_list(items.type)):
            message = f"a list of fixed length is due here, got {show(items)}"
            raise Problem("wrong-type", message, "write the items out: [a, b]")
        return self.usage.expand(items, length)

    def read(
        self, given: Given, accepts: Accepts, what: str, free: bool = False
    ) -> Value:
        """An option's value. Only with `free` may it differ from call to call."""
        if given.value in accepts.words:
            return str(given.value)
        try:
            value = self.compute(given, "" if free else what)
            if accepts.minimum == -1 and _count_rest(value) > _count_rest(given.value):
                message = f"in {what}, only a -1 that is written out means the rest"
                raise Problem("bad-value", message, "write -1 here, not in a param")
            return self.check(value, accepts, what)
        except Problem as problem:
            problem.span = given.span
            if accepts.words and problem.code in ("unknown-name", "bad-expression"):
                word = closest(str(given.value), accepts.words)
                if word or accepts.scalar is None:
                    problem.message = f"{what} cannot be {given.value!r}"
                    problem.help = f"use {word or ' or '.join(accepts.words)}"
                if word:
                    known = [*accepts.words, *self.names]
                    problem.help = respell(problem.help, str(given.value), word, known)
            raise

    def shape(self, given: Given, what: str, free: bool = False) -> Shape:
        sizes = self.read(given, SHAPE, what, free)
        return cast(Shape, sizes if type(sizes) is tuple else (sizes,))

    def check(self, value: Value, accepts: Accepts, what: str) -> Value:
        if accepts.fixed and not is_constant(value):
            message = f"{what} decides the structure, so it cannot depend on a param"
            raise Problem("bad-value", message, "write its value out")
        if value is None and accepts.nullable:
            return None
        if self.usage and (accepts.scalar or accepts.words):
            self.usage.feeds(value, accepts.scalar or str, accepts.words)
        if accepts.length and is_list(type_of(value)):
            length = None if accepts.length == ANY_LENGTH else accepts.length
            items = self.expand(value, length)
            if length not in (None, len(items)):
                message = f"{what} takes {length} values, got {len(items)}"
                alone = "" if accepts.list_only else ", or one for all"
                raise Problem("bad-value", message, f"give a list of {length}{alone}")
            return tuple(
                None
                if item is None and accepts.nullable_items
                else self._item(item, accepts._replace(words=()), what)
                for item in items
            )
        if accepts.list_only and type_of(value) is not str:
            message = f"{what} must be a list, got {show(value)}"
            raise Problem("wrong-type", message, "write it in brackets: [a, b]")
        return self._item(value, accepts, what)

    def _item(self, value: Value, accepts: Accepts, what: str) -> Value:
        value = _scalar(value, accepts, what)
        if self.usage and isinstance(value, Expr) and value.type in (int, float):
            self.guards += bounds.guards_for(value, accepts, what)
        return value


def _count_rest(sizes: Value) -> int:
    if isinstance(sizes, str):
        sizes = parse_nested(sizes)
    return sizes.count(-1) if type(sizes) is tuple else int(sizes == -1)


def _scalar(value: Value, accepts: Accepts, what: str) -> Value:
    type_, wanted = type_of(value), accepts.scalar
    if type_ is str and accepts.words:
        if isinstance(value, Expr) or value in accepts.words:
            return value
        help = f"use {' or '.join(accepts.words)}"
        raise Problem("bad-value", f"{what} cannot be {value!r}", help)
    if type_ is not wanted and (type_, wanted) != (int, float):
        expected = "a number" if wanted is float else describe(wanted or str)
        help = f"give {expected}"
        if (type_, wanted) == (float, int):
            help = "use // to divide, or round with int(...)"
        elif is_list(type_):
            help = "pick one item, or go through the list with a repeat or an mlp"
        message = (
            f"{what} must be {expected}, got {describe(type_)}: {show(value)[:60]}"
        )
        raise Problem("wrong-type", message, help)
    if isinstance(value, bool) or not isinstance(value, (int, float)):
        return value
    for holds, bound in bounds.within(value, accepts):
        if not holds:
            message = f"{what} must be {bound}, got {value}"
            raise Problem("bad-value", message, f"make it {bound}")
    if math.isnan(value):
        raise Problem("bad-value", f"{what} is not a number", "give a number")
    return float(value) if wanted is float and type_ is int else value
