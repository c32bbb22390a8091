"""jsonschema, and a shortcut for the values that it would plainly accept.

Importing jsonschema takes a quarter of a whole run, and most specs have no mistake.
"""

import operator
import re
from collections.abc import Callable, Iterator
from functools import cache
from math import isfinite
from typing import TYPE_CHECKING, Any

from fcgen.compiler.read.value_schemas import Schema, types_of

if TYPE_CHECKING:
    from jsonschema import ValidationError
    from jsonschema.protocols import Validator

# JSON Schema counts 64.0 as an integer and lets NaN past any bound. PyTorch does not.
_TYPES: dict[type, frozenset[str]] = {
    type(None): frozenset({"null"}),
    bool: frozenset({"boolean"}),
    int: frozenset({"integer", "number"}),
    float: frozenset({"number"}),
    str: frozenset({"string"}),
    list: frozenset({"array"}),
    dict: frozenset({"object"}),
}
_NO_TYPES = frozenset[str]()

# For a keyword: the type that it is about, or None for all, and whether a value meets it.
_KEYWORDS: dict[str, tuple[str | None, Callable[[Any, Any], object]]] = {
    "examples": (None, lambda value, examples: True),
    "enum": (None, lambda value, words: type(value) is str and value in words),
    "anyOf": (None, lambda value, each: any(plainly_fits(value, s) for s in each)),
    "minimum": ("number", operator.ge),
    "maximum": ("number", operator.le),
    "exclusiveMinimum": ("number", operator.gt),
    "exclusiveMaximum": ("number", operator.lt),
    "pattern": ("string", lambda value, pattern: re.search(pattern, value)),
    "items": ("array", lambda value, item: all(plainly_fits(v, item) for v in value)),
    "minItems": ("array", lambda value, count: len(value) >= count),
    "maxItems": ("array", lambda value, count: len(value) <= count),
    "minProperties": ("object", lambda value, count: len(value) >= count),
}


def _json_types(value: Any) -> frozenset[str]:
    if type(value) is float and not isfinite(value):
        return _NO_TYPES
    return _TYPES.get(type(value), _NO_TYPES)


def plainly_fits(value: Any, schema: Schema) -> bool:
    """False leaves it open, as for any keyword that is not listed here."""
    types = _json_types(value)
    for keyword, argument in schema.items():
        if keyword == "type":
            is_met = not types.isdisjoint(types_of(schema))
        elif keyword in _KEYWORDS:
            about, meets = _KEYWORDS[keyword]
            is_met = bool((about and about not in types) or meets(value, argument))
        else:
            return False
        if not is_met:
            return False
    return True


def schema_errors(value: Any, schema: Schema) -> "Iterator[ValidationError]":
    return _validator_class()(schema).iter_errors(value)


@cache
def _validator_class() -> "Callable[[Schema], Validator]":
    from jsonschema import Draft7Validator, validators

    types = Draft7Validator.TYPE_CHECKER.redefine_many(
        {
            "integer": lambda _, value: "integer" in _json_types(value),
            "number": lambda _, value: "number" in _json_types(value),
        }
    )
    return validators.create({}, Draft7Validator.VALIDATORS, type_checker=types)
