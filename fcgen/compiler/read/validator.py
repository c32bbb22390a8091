"""jsonschema, and a shortcut for the values that it would plainly accept.

Importing jsonschema takes a quarter of a whole run, and most specs have no mistake.
"""

import re
from collections.abc import Callable, Iterator
from functools import cache
from math import isfinite
from typing import TYPE_CHECKING, Any

from fcgen.compiler.read.value_schemas import Schema

if TYPE_CHECKING:
    from jsonschema import ValidationError
    from jsonschema.protocols import Validator

# JSON Schema counts 64.0 as an integer and lets NaN past any bound. PyTorch does not.
_TYPES = {
    "null": (type(None),),
    "boolean": (bool,),
    "integer": (int,),
    "number": (int, float),
    "string": (str,),
    "array": (list,),
    "object": (dict,),
}


def _has_type(value: Any, name: str) -> bool:
    return type(value) in _TYPES[name] and (type(value) is not float or isfinite(value))


def _has_any_type(value: Any, names: str | list[str]) -> bool:
    if isinstance(names, str):
        return _has_type(value, names)
    return any(_has_type(value, name) for name in names)


# For a keyword: the type that it is about, or None for all, and whether a value meets it.
_KEYWORDS: dict[str, tuple[str | None, Callable[[Any, Any], object]]] = {
    "type": (None, _has_any_type),
    "examples": (None, lambda value, examples: True),
    "enum": (None, lambda value, words: type(value) is str and value in words),
    "anyOf": (
        None,
        lambda value, schemas: any(plainly_fits(value, s) for s in schemas),
    ),
    "minimum": ("number", lambda value, bound: value >= bound),
    "maximum": ("number", lambda value, bound: value <= bound),
    "exclusiveMinimum": ("number", lambda value, bound: value > bound),
    "exclusiveMaximum": ("number", lambda value, bound: value < bound),
    "pattern": ("string", lambda value, pattern: re.search(pattern, value)),
    "items": ("array", lambda value, item: all(plainly_fits(v, item) for v in value)),
    "minItems": ("array", lambda value, count: len(value) >= count),
    "maxItems": ("array", lambda value, count: len(value) <= count),
    "minProperties": ("object", lambda value, count: len(value) >= count),
}


def plainly_fits(value: Any, schema: Schema) -> bool:
    """False leaves it open, as for any keyword that is not listed here."""
    for keyword, argument in schema.items():
        if keyword not in _KEYWORDS:
            return False
        about, is_met = _KEYWORDS[keyword]
        if (about is None or _has_type(value, about)) and not is_met(value, argument):
            return False
    return True


def schema_errors(value: Any, schema: Schema) -> "Iterator[ValidationError]":
    return _validator_class()(schema).iter_errors(value)


@cache
def _validator_class() -> "Callable[[Schema], Validator]":
    from jsonschema import Draft7Validator, validators

    types = Draft7Validator.TYPE_CHECKER.redefine_many(
        {
            "integer": lambda _, value: _has_type(value, "integer"),
            "number": lambda _, value: _has_type(value, "number"),
        }
    )
    return validators.create({}, Draft7Validator.VALIDATORS, type_checker=types)
