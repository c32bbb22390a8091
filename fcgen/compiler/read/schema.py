"""The whole JSON Schema of a spec, for editors, from the keys that the reader follows."""

import json
from collections.abc import Iterable, Sequence

from fcgen.compiler.catalog import forms
from fcgen.compiler.catalog.keys import (
    ByName,
    ChoiceOf,
    Constraint,
    Content,
    Holds,
    Named,
    NotBoth,
    Section,
    names_of,
)
from fcgen.compiler.catalog.layers import KINDS
from fcgen.compiler.catalog.options import REQUIRED, Unset
from fcgen.compiler.catalog.training.section import RECIPE
from fcgen.compiler.read.inits import PARAMETER_NAME, SCHEME
from fcgen.compiler.read.sections import section_of
from fcgen.compiler.read.value_schemas import (
    Schema,
    exactly,
    or_null,
    outer_type,
    schema_for,
    types_of,
)


def schema_text() -> str:
    return json.dumps(build_schema(), indent=2) + "\n"


def build_schema() -> Schema:
    """Draft 7, which editors support best."""
    return _Assembler().spec()


def _ref(name: str) -> Schema:
    return {"$ref": f"#/$defs/{name}"}


def _each(schema: Schema) -> Schema:
    return {"type": "object", "additionalProperties": schema}


def _described(doc: str, schema: Schema) -> Schema:
    # In draft 7, whatever stands beside a $ref is ignored.
    return {"description": doc} | ({"allOf": [schema]} if "$ref" in schema else schema)


def _spellings(entry: Named) -> list[str]:
    """The catalog's spelling, and PyTorch's."""
    theirs = getattr(entry, "torch_class", "") or getattr(entry, "function", "")
    return list(dict.fromkeys([entry.name, theirs or entry.name]))


def _needs_options(entry: Named) -> bool:
    return any(key.default is REQUIRED for key in entry.options)


def _bare_words(entries: Iterable[Named]) -> list[Schema]:
    return [
        {"const": word, "description": entry.doc}
        for entry in entries
        if not _needs_options(entry)
        for word in _spellings(entry)
    ]


def _has(keys: Sequence[str]) -> Schema:
    """A key that is null counts as absent."""
    not_null = {key: {"not": {"type": "null"}} for key in keys}
    return {"required": list(keys), "properties": not_null}


def _refused(mapping: Schema, message: str) -> Schema:
    """What `not` says. Editors show a message of ours for a wrong type, not for `not`."""
    return {
        "if": {"type": "object"} | mapping,
        "then": {"type": "null", "errorMessage": message},
    }


def _constraint(constraint: Constraint) -> Schema:
    if isinstance(constraint, NotBoth):
        return _refused(_has([constraint.key, constraint.other]), constraint.help)
    return {"anyOf": [_has(group) for group in constraint.groups]}


class _Assembler:
    """Each method gives a schema, and adds what that refers to under `$defs`."""

    def __init__(self) -> None:
        self.defs: dict[str, Schema] = {}
        self.options: dict[str, list[Schema]] = {}  # the unlike ones of each name

    def spec(self) -> Schema:
        for holds in (Holds.VALUES, Holds.DEFAULT):
            name = holds.name.lower()
            self.defs[name] = schema_for(holds).schema | {"items": _ref(name)}
        self.defs["init"] = self.init()
        self.defs["inits"] = self.inits()
        self.defs["arguments"] = _described(
            "An instance of one of this spec's blocks.",
            or_null(_each(or_null(self.defs["values"]))),
        )
        self.defs["layer"] = self.layer()
        spec = self.section(forms.SPEC)
        spec["properties"]["$schema"] = {"description": "This schema, for an editor."}
        spec["properties"]["blocks"]["propertyNames"] = {
            "pattern": forms.BLOCK_NAME,
            "patternErrorMessage": "A block's name starts with a capital.",
        }
        of_network = {key: spec.pop(key) for key in ("required", "allOf")}
        return {
            "$schema": "http://json-schema.org/draft-07/schema#",
            "title": "fcgen spec",
            **spec,
            "if": {
                "anyOf": [_has([key]) for key in forms.LIBRARY_SIGNS],
                "not": {"anyOf": [_has([key]) for key in forms.NETWORK_SIGNS]},
            },
            "then": self.library(),
            "else": of_network,
            "$defs": self.defs,
        }

    def library(self) -> Schema:
        keys = [*names_of(forms.LIBRARY.keys), "$schema"]
        return {"propertyNames": {"enum": keys}}

    def content(self, content: Content, literal: bool = False) -> Schema:
        outer = schema_for(outer_type(content), literal).schema
        match content:
            case Section():
                return self.section(content)
            case ByName(each):
                return outer | _each(self.content(each))
            case ChoiceOf():
                return self.choice(content, literal)
            case Holds.LAYER:  # Of an mlp, which takes a param's name too.
                return {"anyOf": [_ref("layer"), {"type": "string"}]}
            case Holds.VARIANT:
                expect = self.section(Section("", (forms.EXPECT_KEY,)))
                return expect | _each(_ref("default"))
            case Holds.INIT | Holds.VALUES | Holds.DEFAULT:
                return _ref(content.name.lower())
            case Holds.LAYERS:
                return outer | {"items": _ref("layer")}
            case Holds.INITS:
                return self.inits()
            case Holds.INITS_BY_KIND:
                words = [word for kind in KINDS.values() for word in _spellings(kind)]
                properties = {word: _ref("inits") for word in words}
                return outer | {"properties": properties, "additionalProperties": False}
            case Holds.RECIPE:
                return self.section(RECIPE)
        return outer

    def section(self, section: Section, shares_keys: bool = False) -> Schema:
        properties = {}
        for key in section.keys:
            value = self.content(key.accepts, section.literal)
            if key.default is not REQUIRED:
                value = or_null(value)
            value = _described(key.doc, value)
            if key.default is not None and not isinstance(key.default, Unset):
                default = key.default
                value["default"] = list(default) if type(default) is tuple else default
            properties[key.name] = (
                self.shared(key.name, value) if shares_keys else value
            )
        schema: Schema = {"type": "object", "properties": properties}
        if required := [key.name for key in section.keys if key.default is REQUIRED]:
            schema["required"] = required
        schema["additionalProperties"] = False
        if section.constraints:
            schema["allOf"] = [_constraint(each) for each in section.constraints]
        if section.main is None:
            return schema
        main = section.keys[names_of(section.keys).index(section.main)]
        alone = self.content(main.accepts, section.literal)
        if "$ref" in alone:
            alone = self.defs[alone["$ref"].rpartition("/")[2]]
        if "type" not in alone:
            return {"anyOf": [schema, alone]}
        # Keywords apply by type, so the two can be one schema, with clearer errors.
        return alone | schema | {"type": [*types_of(alone), "object"]}

    def shared(self, name: str, schema: Schema) -> Schema:
        """Define an option once, however many entries have it."""
        known = self.options.setdefault(name, [])
        if schema not in known:
            known.append(schema)
        label = f"option.{name}.{known.index(schema) + 1}"
        self.defs[label] = schema
        return _ref(label)

    def entries(
        self, noun: str, entries: Iterable[Named], literal: bool = False
    ) -> dict[str, Schema]:
        """The options of each entry, under each of its spellings."""
        properties: dict[str, Schema] = {}
        for entry in entries:
            options = self.section(section_of(entry, literal), shares_keys=True)
            if not _needs_options(entry):
                options = or_null(options)
            name = f"{noun}.{entry.name}"
            self.defs[name] = {"title": entry.name} | _described(entry.doc, options)
            properties |= {word: _ref(name) for word in _spellings(entry)}
        return properties

    def choice(self, choice: ChoiceOf, literal: bool = False) -> Schema:
        with_options = {
            "type": "object",
            "properties": self.entries(choice.noun, choice.entries, literal),
            "additionalProperties": False,
            "minProperties": 1,
            "maxProperties": 1,
        }
        return {"anyOf": [with_options, *_bare_words(choice.entries)]}

    def init(self) -> Schema:
        """A scheme's name is never an expression."""
        schemes = [word for each in SCHEME.entries for word in _spellings(each)]
        values = self.defs["values"] | {"not": {"enum": schemes}}
        return {"anyOf": [values, *self.choice(SCHEME)["anyOf"]]}

    def inits(self) -> Schema:
        optional = or_null(_ref("init"))
        schema = or_null(_each(_ref("init"))) | {
            "properties": {"weight": optional, "bias": optional},
            "patternProperties": {PARAMETER_NAME: optional},
        }
        return _described("How each parameter starts, by its name.", schema)

    def layer(self) -> Schema:
        builtins: list[Named] = [*KINDS.values(), *forms.FORMS.values()]
        properties = self.entries("layer", builtins)
        for kind in KINDS.values():
            if kind.torch_class:
                properties[kind.torch_class] = self.kind_or_block(kind.name)
        beside = self.section(forms.BESIDE_KIND)["properties"]
        bare = "|".join(each.name for each in builtins if not _needs_options(each))
        # One schema for a word and a mapping gives clearer errors than a choice of two.
        return {
            "type": ["string", "object"],
            "properties": properties | beside,
            "patternProperties": {forms.BLOCK_NAME: True},
            "additionalProperties": False,
            **_refused(
                {"propertyNames": {"enum": list(beside)}}, "This layer has no kind."
            ),
            "pattern": "|".join([forms.BLOCK_NAME, exactly(f"({bare})")]),
            "patternErrorMessage": "Unknown layer, or one that needs options.",
            "anyOf": [{}, *_bare_words(builtins)],  # For completion and hover alone.
        }

    def kind_or_block(self, name: str) -> Schema:
        """A block may take a name of PyTorch's, such as Embedding, with any params."""
        strict = self.defs[f"layer.{name}"]
        demands = "required", "additionalProperties"
        lenient = {key: value for key, value in strict.items() if key not in demands}
        return {"anyOf": [lenient, _ref("arguments")]}
