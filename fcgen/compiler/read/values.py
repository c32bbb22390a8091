"""Checking one located value against its piece of the schema."""

from collections.abc import Iterator
from typing import Any

from fcgen.compiler.catalog.forms import FORMS
from fcgen.compiler.catalog.keys import Holds, Key, Named
from fcgen.compiler.catalog.options import Option
from fcgen.compiler.read import hints
from fcgen.compiler.read.located import MISTAKEN, Located, Mistakes
from fcgen.compiler.read.validator import plainly_fits, schema_errors
from fcgen.compiler.read.value_schemas import ValueSchema, outer_type, schema_for
from fcgen.text import short


def _faults(located: Located, expected: ValueSchema) -> Iterator[tuple[Located, bool]]:
    """Each part that fails, and whether by its type."""
    schema = expected.schema
    # No piece looks deeper than a list of lists.
    value = _cut_below(located, 2 if "items" in schema else 0)
    is_valid = True
    for error in () if plainly_fits(value, schema) else schema_errors(value, schema):
        is_valid, part = False, located
        for index in error.path:
            part = part.value[index]
        yield part, error.validator == "type"
    if is_valid and expected.is_recursive and type(value) in (list, dict):
        for part in located.value.values() if type(value) is dict else located.value:
            yield from _faults(part, expected)


def _cut_below(located: Located, depth: int) -> Any:
    """Plain data down to a depth. Deeper down, it shows only what is not empty."""
    value = located.value
    if type(value) is dict and depth:
        return {key: _cut_below(item, 0) for key, item in value.items()}
    if type(value) is dict:
        return {"": None} if value else {}
    if type(value) is not list:
        return value
    if depth == 0:
        return [None] if value else []
    return [_cut_below(item, depth - 1) for item in value]


def check_value(
    located: Located,
    key: Option | Key,
    mistakes: Mistakes,
    owner: Named | None = None,
    literal: bool = False,
) -> bool:
    """Whether the value is what the key takes. If not, it is reported.

    Of a mapping with declared content, this checks only that it is a mapping.
    """
    expected = schema_for(outer_type(key.accepts), literal)
    is_valid = True
    for part, by_type in _faults(located, expected):
        is_valid = False
        if part.value is not MISTAKEN:
            is_item = part is not located
            mistakes.add(
                part.span,
                "wrong-type" if by_type else "bad-value",
                f"{_subject(key, owner)} must be {expected.wanted}, not {part}",
                hints.wrong_value(part, key, expected, owner, is_item),
            )
    return is_valid


def check_holds(
    located: Located, name: str, holds: Holds, example: str, mistakes: Mistakes
) -> bool:
    """`check_value` for a value that stands under no declared key."""
    return check_value(located, Key(name, holds, None, "", example), mistakes)


def _subject(key: Option | Key, owner: Named | None) -> str:
    if owner is None:
        return short(key.name)
    if owner.name in FORMS and key.name == owner.main:
        return owner.name
    return f"{key.name} of {owner.name}"
