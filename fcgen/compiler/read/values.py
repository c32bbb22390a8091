"""Checking one located value against its piece of the schema."""

from typing import Any

from fcgen.compiler.catalog.forms import FORMS
from fcgen.compiler.catalog.keys import Holds, Key, Named
from fcgen.compiler.catalog.options import Option
from fcgen.compiler.read import hints
from fcgen.compiler.read.located import MISTAKEN, Located, Mistakes
from fcgen.compiler.read.validator import plainly_fits, schema_errors
from fcgen.compiler.read.value_schemas import ValueSchema, outer_type, schema_for
from fcgen.text import short


def _faults(located: Located, expected: ValueSchema) -> list[tuple[Located, bool]]:
    """Each part that fails, and whether by its type."""
    schema, faults = expected.schema, []
    # No piece looks deeper than a list of lists.
    value = _cut_below(located, 2 if "items" in schema else 0)
    if not plainly_fits(value, schema):
        for error in schema_errors(value, schema):
            part = located
            for index in error.path:
                part = part.value[index]
            faults.append((part, error.validator == "type"))
    if expected.is_recursive and not faults:
        faults = [each for part in located.parts() for each in _faults(part, expected)]
    return faults


def _cut_below(located: Located, depth: int) -> Any:
    """Plain data down to a depth. Deeper down, it shows only what is not empty."""
    value = located.value
    if type(value) is dict:
        if depth == 0:
            return {"": None} if value else {}
        return {key: _cut_below(item, 0) for key, item in value.items()}
    if type(value) is list:
        if depth == 0:
            return [None] if value else []
        return [_cut_below(item, depth - 1) for item in value]
    return value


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
    faults = _faults(located, expected)
    for part, by_type in faults:
        if part.value is not MISTAKEN:
            is_item = part is not located
            mistakes.add(
                part.span,
                "wrong-type" if by_type else "bad-value",
                f"{_subject(key, owner)} must be {expected.wanted}, not {part}",
                hints.wrong_value(part, key, expected, owner, is_item),
            )
    return not faults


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
