"""Checking one located value against its piece of the schema, with jsonschema."""

from collections.abc import Iterator
from functools import cache
from itertools import chain
from math import isfinite
from typing import Any

import jsonschema

from fcgen.compiler.catalog.forms import FORMS
from fcgen.compiler.catalog.keys import Holds, Key, Named
from fcgen.compiler.catalog.options import Accepts, Option
from fcgen.compiler.read import hints
from fcgen.compiler.read.located import MISTAKEN, Located, Mistakes
from fcgen.compiler.read.value_schemas import outer_type, schema_for
from fcgen.text import short

# JSON Schema counts 64.0 as an integer and lets NaN past any bound. PyTorch does not.
_TYPES = jsonschema.Draft7Validator.TYPE_CHECKER.redefine_many(
    {
        "integer": lambda _, value: type(value) is int,
        "number": lambda _, value: (
            type(value) is int or (type(value) is float and isfinite(value))
        ),
    }
)
_Validator = jsonschema.validators.create(
    {}, jsonschema.Draft7Validator.VALIDATORS, type_checker=_TYPES
)
_MOST_REMEMBERED = 2_000
_LONGEST_REMEMBERED = 200


class _Checker:
    """A validator, and values that have passed it: specs repeat themselves."""

    def __init__(self, accepts: Accepts | Holds, literal: bool) -> None:
        self.expected = schema_for(accepts, literal)
        self.validator = _Validator(self.expected.schema)
        # No piece looks deeper than a list of lists.
        self.depth = 2 if "items" in self.expected.schema else 0
        self.passed: set[str] = set()

    def faults(self, located: Located) -> Iterator[tuple[Located, bool]]:
        """Each part that fails, and whether by its type."""
        value = _cut_below(located, self.depth)
        if (written := repr(value)) not in self.passed:
            errors = self.validator.iter_errors(value)
            if first := next(errors, None):
                for error in chain([first], errors):
                    part = located
                    for index in error.path:
                        part = part.value[index]
                    yield part, error.validator == "type"
                return
            has_room = len(self.passed) < _MOST_REMEMBERED
            if has_room and len(written) < _LONGEST_REMEMBERED:
                self.passed.add(written)
        if self.expected.is_recursive and type(value) in (list, dict):
            parts = located.value.values() if type(value) is dict else located.value
            for part in parts:
                yield from self.faults(part)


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


_checker = cache(_Checker)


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
    checker = _checker(outer_type(key.accepts), literal)
    is_valid = True
    for part, by_type in checker.faults(located):
        is_valid = False
        if part.value is not MISTAKEN:
            is_item = part is not located
            mistakes.add(
                part.span,
                "wrong-type" if by_type else "bad-value",
                f"{_subject(key, owner)} must be {checker.expected.wanted}, not {part}",
                hints.wrong_value(part, key, checker.expected, owner, is_item),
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
