"""What each key takes, as a piece of JSON Schema and in words.

Editors get these pieces assembled into one schema; the reader checks each value against
its own piece, which is faster and tells which mistake was made.
"""

from functools import cache
from typing import Any, NamedTuple

from fcgen.compiler.catalog.keys import ByName, ChoiceOf, Content, Holds
from fcgen.compiler.catalog.options import ANY_LENGTH, Accepts
from fcgen.text import joined

Schema = dict[str, Any]


class ValueSchema(NamedTuple):
    schema: Schema
    wanted: str  # the same in words, to follow "must be"
    is_recursive: bool = False  # the items of a list or mapping have this same schema


def _typed(*types: str, **more: object) -> Schema:
    return {"type": types[0] if len(types) == 1 else list(types), **more}


def exactly(pattern: str) -> str:
    """A pattern that must match all of the text."""
    return rf"^{pattern}(?![\s\S])"  # Python's $ also matches before a last newline.


_TEXT = _typed("string")
_COLUMN = _typed("string", "integer")
_SIZE = _typed("integer", "string", minimum=1)
_SHAPE = _typed("integer", "string", "array", minimum=1, items=_SIZE)
_SCALARS = ("number", "boolean", "string")
_WORD = exactly("[A-Za-z_][A-Za-z0-9_-]*")
# Only items of one type are compared, as jsonschema takes quadratic time over others.
_UNIQUE_OF_ONE_TYPE: Schema = {
    "if": {"anyOf": [{"items": _TEXT}, {"items": _typed("integer")}]},
    "then": {"uniqueItems": True},
    "else": False,
}
_MAPPING = ValueSchema(_typed("object"), "a mapping")
_IDENTIFIER = r"[^\s.:/\\]+"

_SCHEMAS = {
    Holds.TEXT: ValueSchema(_TEXT, "text"),
    Holds.FLAG: ValueSchema(_typed("boolean"), "true or false"),
    Holds.NAME: ValueSchema(_TEXT, "a name"),
    Holds.NAMES: ValueSchema(
        _typed("string", "array", items=_TEXT, minItems=1), "a name or a list of names"
    ),
    Holds.OUTPUTS: ValueSchema(
        _typed("string", "array", "object", items=_TEXT, minItems=1)
        | {"additionalProperties": _TEXT, "minProperties": 1},
        "a name, a list of names or a mapping to names",
    ),
    Holds.COLUMN: ValueSchema(_COLUMN, "a name or a whole number"),
    Holds.COLUMNS: ValueSchema(
        _typed("string", "integer", "array", items=_COLUMN),
        "a column's name or number, or a list of them",
    ),
    Holds.CELLS: ValueSchema(
        _typed("string", "number", "array", items=_typed("string", "number")),
        "text or a number, or a list of them",
    ),
    Holds.OPERANDS: ValueSchema(
        _typed("array", items=_TEXT, minItems=2), "a list of two or more names"
    ),
    Holds.CODES: ValueSchema(
        _typed("string", "array", items=_TEXT), "a list of lint codes"
    ),
    Holds.PATHS: ValueSchema(
        _typed("string", "array", items=_TEXT), "a path or a list of paths"
    ),
    Holds.CONTAINER: ValueSchema(_typed("string", "null"), "a name or null"),
    Holds.CLASS_PATH: ValueSchema(
        _typed("string", pattern=exactly(rf"{_IDENTIFIER}(\.{_IDENTIFIER})+")),
        "a module's path, a dot and a class",
    ),
    Holds.FORMULA: ValueSchema(_TEXT, "a formula"),
    Holds.ITEMS: ValueSchema(_typed("array", "string"), "a list or an expression"),
    Holds.SHAPES: ValueSchema(
        _SHAPE | {"items": _SHAPE}, "a shape or a list of shapes"
    ),
    Holds.VALUES: ValueSchema(
        _typed(*_SCALARS, "array"),
        "a number, an expression or a list of them",
        is_recursive=True,
    ),
    Holds.DEFAULT: ValueSchema(
        _typed(*_SCALARS, "array", pattern=_WORD),
        "a number, true, false, a word or a list of them",
        is_recursive=True,
    ),
    Holds.DATA: ValueSchema(
        _typed(*_SCALARS, "null", "array", "object"), "plain data", is_recursive=True
    ),
    Holds.LAYER: ValueSchema(_typed("string", "object"), "a layer"),
    Holds.LAYERS: ValueSchema(
        _typed("array", minItems=1), "a list of one or more layers"
    ),
    Holds.SHAPE: ValueSchema(
        _SHAPE, "a shape, whose sizes are names or whole numbers of at least 1"
    ),
    Holds.INIT: ValueSchema(
        _typed(*_SCALARS, "array", "object"), "a scheme, a number or a list of numbers"
    ),
    Holds.CHOICE: ValueSchema(
        _typed("string", "object"), "a name, alone or with options"
    ),
    Holds.ALLOWED: ValueSchema(
        _typed("array", items={"pattern": _WORD}, minItems=1) | _UNIQUE_OF_ONE_TYPE,
        "a list of different words, or of different whole numbers",
    ),
    Holds.MAPPING: _MAPPING,
    Holds.FILLED_MAPPING: ValueSchema(
        _typed("object", minProperties=1), "a mapping with one or more names"
    ),
    Holds.INITS: _MAPPING,
    Holds.INITS_BY_KIND: _MAPPING,
    Holds.RECIPE: _MAPPING,
    Holds.VARIANT: _MAPPING,
}
_TYPES: dict[type | None, tuple[str, str]] = {
    int: ("integer", "a whole number"),
    float: ("number", "a number"),
    bool: ("boolean", "true or false"),
}
_BOUNDS = (
    ("minimum", "minimum", "at least"),
    ("above", "exclusiveMinimum", "above"),
    ("maximum", "maximum", "at most"),
    ("below", "exclusiveMaximum", "below"),
)


def types_of(schema: Schema) -> list[str]:
    types = schema["type"]
    return [types] if isinstance(types, str) else types


def types_within(schema: Schema) -> set[str]:
    """The types that the value or its items may have."""
    types = set(types_of(schema)) if "type" in schema else set()
    for choice in schema.get("anyOf", ()):
        types |= types_within(choice)
    return types | types_within(schema["items"]) if "items" in schema else types


def or_null(schema: Schema) -> Schema:
    if "enum" in schema:
        return schema | {"enum": list(dict.fromkeys([*schema["enum"], None]))}
    if "anyOf" in schema:
        first, *others = schema["anyOf"]
        return schema | {"anyOf": [or_null(first), *others]}
    if "type" in schema:
        return schema | _typed(*dict.fromkeys([*types_of(schema), "null"]))
    return {"anyOf": [schema, _typed("null")]}


def outer_type(content: Content) -> Accepts | Holds:
    """What a value must be before anything inside it is looked at."""
    if isinstance(content, (Accepts, Holds)):
        return content
    if isinstance(content, ChoiceOf):
        return Holds.CHOICE
    if isinstance(content, ByName) and not content.may_be_empty:
        return Holds.FILLED_MAPPING
    return Holds.MAPPING


@cache
def schema_for(accepts: Accepts | Holds, literal: bool = False) -> ValueSchema:
    """With `literal`, text is never an expression."""
    if isinstance(accepts, Holds):
        return _SCHEMAS[accepts]
    if accepts.result and (count := accepts.length):
        names = _typed("array", items=_TEXT, minItems=count, maxItems=count)
        return ValueSchema(names, f"a list of {count} names")
    if accepts.result:
        return _SCHEMAS[Holds.NAME]
    schema = _schema(accepts, literal)
    return ValueSchema(
        or_null(schema) if accepts.nullable else schema, _wanted(accepts)
    )


def _schema(accepts: Accepts, literal: bool) -> Schema:
    words = list(accepts.words)
    if accepts.scalar is None:
        is_closed = literal or accepts.fixed
        return {"enum": words} if is_closed else _TEXT | {"examples": words}
    text = [] if literal else ["string"]
    scalar = _TYPES[accepts.scalar][0]
    bounds = {
        keyword: getattr(accepts, field)
        for field, keyword, _ in _BOUNDS
        if getattr(accepts, field) is not None
    }
    schema = item = _typed(scalar, *text, **bounds)
    if accepts.length:
        schema = item | _typed(scalar, "array", *text)
        if accepts.list_only:
            schema = _typed("array", *text)
        schema["items"] = or_null(item) if accepts.nullable_items else item
        if accepts.length != ANY_LENGTH:
            schema |= {"minItems": accepts.length, "maxItems": accepts.length}
    if words and literal and accepts.length:
        # Not `anyOf`, as the reader looks for `items` at the top.
        word = {"if": _TEXT, "then": {"enum": words}}
        return schema | word | _typed(*types_of(schema), "string")
    if words and literal:
        return {"anyOf": [schema, {"enum": words}]}
    return schema | {"examples": words} if words else schema


def _wanted(accepts: Accepts) -> str:
    choices = list(accepts.words)
    if accepts.scalar is not None:
        bounds = " and ".join(
            f"{words} {getattr(accepts, field)}"
            for field, _, words in _BOUNDS
            if getattr(accepts, field) is not None
        )
        scalar = _TYPES[accepts.scalar][1] + (f" ({bounds})" if bounds else "")
        count = "" if accepts.length == ANY_LENGTH else f"{accepts.length} "
        if accepts.list_only:
            choices.insert(0, f"a list of {count}items, each {scalar}")
        elif accepts.length:
            choices[:0] = scalar, f"a list of {count}such numbers"
        else:
            choices.insert(0, scalar)
    return joined(choices, "or")
