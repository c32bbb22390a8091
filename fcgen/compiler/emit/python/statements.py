"""Python's statements as data. `layout` prints them.

A statement's fields are values, followed by any lists of statements: see `bodies`.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple, TypeAlias

from fcgen.compiler.symbolic import Expr, Value, invert
from fcgen.compiler.symbolic.nodes import rewrite, rewrite_inside


class Assign(NamedTuple):
    target: Value  # a tuple unpacks
    value: Value
    annotation: Expr | None = None
    comment: str = ""


class Update(NamedTuple):
    """`target += value`, or the same with another operator."""

    target: Value
    operator: str
    value: Value


class Declare(NamedTuple):
    target: Expr
    annotation: Expr


class Evaluate(NamedTuple):
    value: Value


class Return(NamedTuple):
    value: Value
    comment: str = ""


class Raise(NamedTuple):
    error: str
    message: tuple[Value, ...]  # the parts of a `FormattedString`


class Assert(NamedTuple):
    test: Value


class Continue(NamedTuple):
    pass


class Comment(NamedTuple):
    text: str


class If(NamedTuple):
    test: Value
    body: list["Statement"]
    otherwise: list["Statement"]


class For(NamedTuple):
    targets: Value
    items: Value
    body: list["Statement"]


class With(NamedTuple):
    context: Expr
    body: list["Statement"]


_Simple: TypeAlias = (
    Assign | Update | Declare | Evaluate | Return | Raise | Assert | Continue | Comment
)
Statement: TypeAlias = _Simple | If | For | With
_COMPOUND = If, For, With


def comments_on(doc: str) -> list[Statement]:
    return [Comment(doc)] if doc.strip() else []


def bodies(statement: Statement) -> list[list[Statement]]:
    if not isinstance(statement, _COMPOUND):
        return []
    if isinstance(statement, If):
        return [statement.body, statement.otherwise]
    return [statement.body]


def own_values(statement: Statement) -> tuple[Value, ...]:
    """The statement's values, without those in its bodies."""
    values: tuple[Any, ...] = statement
    if isinstance(statement, _COMPOUND):
        return values[: -len(bodies(statement))]
    return values[:]  # A plain tuple, as `rewrite` goes by the exact type.


def flattened(statements: Iterable[Statement]) -> Iterator[Statement]:
    """Each statement, followed by those inside it."""
    for statement in statements:
        yield statement
        if isinstance(statement, _COMPOUND):
            for body in bodies(statement):
                yield from flattened(body)


def all_values(statements: Iterable[Statement]) -> tuple[Value, ...]:
    return tuple(map(own_values, flattened(statements)))


def rewritten(
    statements: Iterable[Statement], replace: Callable[[Expr], Value]
) -> list[Statement]:
    """The statements, with `nodes.rewrite` applied to every value."""

    def changed(statement: Statement) -> Statement:
        fields: tuple[Any, ...] = rewrite(own_values(statement), replace)
        for body in bodies(statement):
            fields += (rewritten(body, replace),)
        return type(statement)(*fields)

    return list(map(changed, statements))


def replacing(replacements: Mapping[Any, Value]) -> Callable[[Expr], Value]:
    """A function for `rewrite` and `rewritten`. Each node to replace holds a symbol."""

    def replace(part: Expr) -> Value:
        if part in replacements:
            return replacements[part]
        return rewrite_inside(part, replace) if part.symbols else part

    return replace


def without_self_copies(statements: Iterable[Statement]) -> list[Statement]:
    """Drops `x = x`, which is left where two values came to share a name."""
    kept: list[Statement] = []
    for statement in statements:
        for body in bodies(statement):
            body[:] = without_self_copies(body)
        match statement:
            case Assign(target, value, None) if target is value:
                pass
            case If(_, [], []) | For(_, _, []):
                pass
            case If(test, [], otherwise):
                kept.append(If(invert(test), otherwise, []))
            case _:
                kept.append(statement)
    return kept
