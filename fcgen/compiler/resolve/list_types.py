"""The type of a list of results whose length, and whose sizes, params may decide.

It is a `TensorType` with a `length`, and the shape of the item at `PLACE`. A size that
differs from item to item is `sizes[PLACE]`, where a constructor can work out `sizes`.
"""

from collections.abc import Callable, Sequence
from typing import cast

from fcgen.compiler.catalog.tensors import TensorType
from fcgen.compiler.diagnostics import Problem
from fcgen.compiler.symbolic import Condition, Size, Value, choose, operate
from fcgen.compiler.symbolic.algebra import concatenate
from fcgen.compiler.symbolic.functions import apply, index
from fcgen.compiler.symbolic.nodes import (
    Concatenation,
    Index,
    Role,
    Slice,
    Symbol,
)
from fcgen.compiler.symbolic.sums import always_has_value

PLACE = Symbol("place", Role.LOOP, owner="fcgen")


def varying(sizes: Value) -> Size:
    """The size of an item, given the list of all the items' sizes."""
    if type(sizes) is tuple and len(set(sizes)) == 1:
        return cast(Size, sizes[0])
    return Index(sizes, PLACE, int)


def sizes_behind(size: Size) -> Value:
    """What `varying` was given; None for a size that all items have."""
    return size.of if isinstance(size, Index) and size.at is PLACE else None


def sizes_along(type_: TensorType, axis: int) -> Value:
    """Each item's size on the axis. A tensor counts as a list of one."""
    size, length = type_.shape[axis], type_.count_items
    if (sizes := sizes_behind(size)) is not None:
        return sizes
    return choose(
        always_has_value(size) or length > 0, operate("*", (size,), length), ()
    )


def total_along(type_: TensorType, axis: int) -> Size:
    size = type_.shape[axis]
    if (sizes := sizes_behind(size)) is not None:
        return cast(Size, apply("sum", sizes))
    return size * type_.count_items


def item_type(type_: TensorType, at: Size) -> TensorType:
    def size_at(size: Size) -> Size:
        match sizes_behind(size):
            case None:
                return size
            case Concatenation(((first, *_), *_)) if at == 0:
                return cast(Size, first)
            case sizes:
                return cast(Size, index(sizes, at))

    return TensorType(tuple(map(size_at, type_.shape)), type_.dtype)


def sliced_type(type_: TensorType, at: Slice) -> TensorType:
    length = apply("len", index(apply("range", type_.length), at))
    return _changed(type_, lambda sizes: index(sizes, at), cast(Size, length))


def empty_unless(when: Condition, type_: TensorType) -> TensorType:
    length = choose(when, type_.count_items, 0)
    return _changed(type_, lambda sizes: choose(when, sizes, ()), length)


def _changed(
    type_: TensorType, change: Callable[[Value], Value], length: Size
) -> TensorType:
    shape = tuple(
        size if (sizes := sizes_behind(size)) is None else varying(change(sizes))
        for size in type_.shape
    )
    return TensorType(shape, type_.dtype, length=length)


def end_to_end(parts: Sequence[tuple[TensorType, Condition]]) -> TensorType:
    """One list of these tensors and lists, each of which is there if its condition holds."""
    first = parts[0][0]
    for other, _ in parts:
        _check_alike(first, other)

    def size_along(axis: int) -> Size:
        size = first.shape[axis]
        is_shared = all(type_.shape[axis] == size for type_, _ in parts)
        if is_shared and sizes_behind(size) is None:
            return size
        lists = (choose(when, sizes_along(type_, axis), ()) for type_, when in parts)
        return varying(concatenate(*lists))

    length = sum(choose(when, type_.count_items, 0) for type_, when in parts)
    shape = tuple(map(size_along, range(len(first.shape))))
    return TensorType(shape, first.dtype, length=length)


def _check_alike(first: TensorType, other: TensorType) -> None:
    if len(first.shape) != len(other.shape) or first.batch_axes != other.batch_axes:
        raise Problem(
            "rank-mismatch",
            "the results in one list need one rank, and the batch in one place",
            "reshape some of them, or collect them under another name",
        )
    if first.dtype != other.dtype:
        raise Problem(
            "dtype-mismatch",
            f"one list cannot hold both {first.dtype} and {other.dtype}",
            "convert some of them, or collect them under another name",
        )
