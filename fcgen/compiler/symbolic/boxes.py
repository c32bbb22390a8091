"""Boxed sizes: those that take a variable of their own, a `fold` or a `shared`.

In a long network each box holds the one before it, thousands deep. Whatever opens boxes
goes through `innermost_first`, so that it never recurses along that chain.
"""

from collections.abc import Callable, Iterator
from typing import Any

from fcgen.compiler.symbolic.nodes import BOXES, Expr, Size, node, walk

_LONGEST_INLINE = 24


def share(size: Size, longest: int = _LONGEST_INLINE) -> Size:
    """The size, boxed if it is long, so that a run of choices cannot double it."""
    if isinstance(size, Expr) and size.weight > longest:
        return node("shared", size, type=int)
    return size


def first_box(value: Any) -> Expr | None:
    return next((part for part in walk(value) if part.op in BOXES), None)


def _needed_boxes(value: Any) -> list[Expr]:
    """The outermost boxes that the value needs, or that are safe to work out early.

    A choice's second branch is the size from before the choice, which always exists.
    """
    if type(value) is tuple:
        return [box for item in value for box in _needed_boxes(item)]
    if not isinstance(value, Expr) or value.op == "symbol":
        return []
    if value.op in BOXES:
        return [value]
    return _needed_boxes(value.args[::2] if value.op == "if" else value.args)


def innermost_first(value: Any, is_done: Callable[[Expr], bool]) -> Iterator[Expr]:
    """The value's boxes, each after those that it needs. The caller must do each."""
    waiting = _needed_boxes(value)[::-1]
    while waiting:
        box = waiting.pop()
        if is_done(box):
            continue
        # A fold's starts and items come before its loop; its steps belong inside.
        inside = _needed_boxes(box.args[3:5] if box.op == "fold" else box.args)
        if undone := [each for each in inside if not is_done(each)]:
            waiting += [box, *reversed(undone)]
        else:
            yield box
