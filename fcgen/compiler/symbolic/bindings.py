"""Bindings: the sizes that take a variable of their own, a `Fold` or a `Shared`.

In a long network each binding holds the one before it, thousands deep. Whatever looks
inside bindings goes through `innermost_first`, so that it never recurses along that chain.
"""

from collections.abc import Callable, Iterator

from fcgen.compiler.symbolic.nodes import (
    Binding,
    Conditional,
    Expr,
    Fold,
    Shared,
    Size,
    Value,
    walk,
)

_LONGEST_INLINE = 24


def share(size: Size, longest: int = _LONGEST_INLINE) -> Size:
    """The size, as a binding if it is long, so that a run of choices cannot double it."""
    if isinstance(size, Expr) and size.weight > longest and size.type is int:
        return Shared(size)
    return size


def first_binding(value: Value) -> Binding | None:
    return next((part for part in walk(value) if isinstance(part, Binding)), None)


def _outermost(value: Value) -> list[Binding]:
    """The outermost bindings that the value needs, or that are safe to work out early."""
    match value:
        case tuple():
            return [binding for item in value for binding in _outermost(item)]
        case Fold() | Shared():
            return [value]
        case Conditional():
            # `otherwise` is the size from before the choice, which always exists.
            return _outermost((value.condition, value.otherwise))
        case Expr():
            return _outermost(value.fields)
    return []


def innermost_first(
    value: Value, is_done: Callable[[Binding], bool]
) -> Iterator[Binding]:
    """The value's bindings, each after those that it needs.

    The caller must make `is_done` true for each before it takes the next.
    """
    waiting = _outermost(value)[::-1]
    while waiting:
        binding = waiting.pop()
        if is_done(binding):
            continue
        if isinstance(binding, Fold):  # Its steps belong inside its loop.
            needed = _outermost((binding.starts, binding.items))
        else:
            needed = _outermost(binding.size)
        if undone := [each for each in needed if not is_done(each)]:
            waiting += [binding, *reversed(undone)]
        else:
            yield binding
