"""The static types of expressions: Python's scalars, and lists of them."""

from collections.abc import Iterable
from types import NoneType
from typing import NamedTuple, TypeAlias


class ListOf(NamedTuple):
    """A list of any length."""

    item: "Type"


class Row(NamedTuple):
    """A list of known length, with a type for each place."""

    items: tuple["Type", ...]
    known_length: bool = True  # keeps a Row from ever equalling a ListOf


# `object` is the type of what is not typed: a parsed name, a tensor, a mixed list.
Type: TypeAlias = type | ListOf | Row


def is_list(type_: Type) -> bool:
    return isinstance(type_, ListOf | Row)


def join(types: Iterable[Type]) -> Type:
    """The narrowest type that holds them all; `int` when there are none."""
    distinct = list(dict.fromkeys(types))
    if len(distinct) <= 1:
        return distinct[0] if distinct else int
    if set(distinct) == {int, float}:
        return float
    if not all(is_list(each) for each in distinct):
        return object
    rows = [each.items for each in distinct if isinstance(each, Row)]
    if len(rows) == len(distinct) and len({len(row) for row in rows}) == 1:
        return Row(tuple(join(column) for column in zip(*rows, strict=True)))
    return ListOf(join(item_type(each) for each in distinct if each != Row(())))


def item_type(type_: Type) -> Type:
    if isinstance(type_, Row):
        return join(type_.items)
    return type_.item if isinstance(type_, ListOf) else object


def of_any_length(type_: Type) -> Type:
    """A param's type, given its default's: only a row of mixed types stays a row."""
    if not is_list(type_):
        return type_
    if isinstance(type_, Row) and item_type(type_) is object:
        return Row(tuple(of_any_length(each) for each in type_.items))
    item = item_type(type_)
    if isinstance(item, Row) and len(set(item.items)) > 1:
        return ListOf(Row(tuple(of_any_length(each) for each in item.items)))
    return ListOf(of_any_length(item))


def fits(given: Type, wanted: Type) -> bool:
    """Whether a value of the given type may go where the other is wanted."""
    if isinstance(wanted, Row):
        if isinstance(given, Row):
            return len(given.items) == len(wanted.items) and all(
                map(fits, given.items, wanted.items)
            )
        return is_list(given) and all(fits(item_type(given), w) for w in wanted.items)
    if isinstance(wanted, ListOf):
        if isinstance(given, Row):
            return all(fits(each, wanted.item) for each in given.items)
        return is_list(given) and fits(item_type(given), wanted.item)
    return given is wanted or (given, wanted) == (int, float)


_WORDS: dict[Type, tuple[str, str]] = {
    int: ("an integer", "integers"),
    float: ("a float", "floats"),
    bool: ("a boolean", "booleans"),
    str: ("a word", "words"),
    NoneType: ("null", "nulls"),
}


def describe(type_: Type, plural: bool = False) -> str:
    if is_list(type_):
        count = f"{len(type_.items)} " if isinstance(type_, Row) else ""
        items = describe(item_type(type_), plural=True)
        return f"{'lists' if plural else 'a list'} of {count}{items}"
    one, several = _WORDS.get(type_, ("a mixed value", "mixed values"))
    return several if plural else one
