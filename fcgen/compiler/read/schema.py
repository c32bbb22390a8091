"""The whole JSON Schema of a spec, for editors, assembled from the reader's rules."""

import json
from collections.abc import Iterable

from fcgen.compiler.catalog import forms, training
from fcgen.compiler.catalog.forms import Holds, Key, Keys, Named
from fcgen.compiler.catalog.inits import SCHEMES
from fcgen.compiler.catalog.layers import KINDS
from fcgen.compiler.catalog.options import REQUIRED, Option, Unset
from fcgen.compiler.read.check import CHOICES, TRAIN_KEYS
from fcgen.compiler.read.rules import Schema, or_null, rule_for, types_of

_BLOCK_NAME = "^[^a-z_0-9]"
_BLOCK_DOC = "An instance of one of this spec's blocks."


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


class _Assembler:
    def __init__(self) -> None:
        self.defs: dict[str, Schema] = {}
        self.variants: dict[str, list[Schema]] = {}

    def spec(self) -> Schema:
        for holds in (Holds.VALUES, Holds.DEFAULT):
            name = holds.name.lower()
            self.defs[name] = rule_for(holds).schema | {"items": _ref(name)}
        self.defs["input"] = (
            self.mapping(forms.INPUT_KEYS) | rule_for(Holds.INPUT).schema
        )
        schemes = self.choice("scheme", SCHEMES.values())
        self.defs["start"] = {
            "anyOf": [*schemes["anyOf"], or_null(self.defs["values"])]
        }
        self.defs["arguments"] = _described(
            _BLOCK_DOC, or_null(_each(or_null(self.defs["values"])))
        )
        self.defs["layer"] = self.layer()
        self.defs["block"] = self.mapping(forms.BLOCK_KEYS)
        spec = self.mapping(forms.SPEC_KEYS)
        spec["properties"]["$schema"] = {"description": "This schema, for an editor."}
        spec["properties"]["blocks"]["propertyNames"] = {
            "pattern": _BLOCK_NAME,
            "patternErrorMessage": "A block's name starts with a capital.",
        }
        spec["properties"]["init"] |= {
            "properties": {
                word: _ref("parameters")
                for kind in KINDS.values()
                for word in _spellings(kind)
            },
            "additionalProperties": False,
        }
        return {
            "$schema": "http://json-schema.org/draft-07/schema#",
            "title": "fcgen spec",
            **spec,
            "$defs": self.defs,
        }

    def layer(self) -> Schema:
        self.defs["parameters"] = _described(
            "How each parameter starts, by its name.",
            or_null(_each(_ref("start")))
            | {"properties": {"weight": _ref("start"), "bias": _ref("start")}},
        )
        choice = self.choice("layer", [*KINDS.values(), *forms.FORMS.values()])
        *words, mapping = choice["anyOf"]
        del mapping["maxProperties"]
        keys = mapping["properties"]
        for kind in KINDS.values():
            if kind.torch_class:
                keys[kind.torch_class] = self.kind_or_block(kind.name)
        keys |= self.mapping(forms.LAYER_KEYS)["properties"]
        keys["init"] |= {"allOf": [_ref("parameters")]}
        bare = "|".join(w["const"] for w in words if w["const"][0].islower())
        # One schema for both types gives clearer errors than a choice of schemas.
        return {
            **mapping,
            "type": ["string", "object"],
            "patternProperties": {_BLOCK_NAME: True},
            "pattern": f"{_BLOCK_NAME}|^({bare})$",
            "patternErrorMessage": "Unknown layer, or one that needs options.",
            "anyOf": [*words, {}],  # For completion and hover alone.
        }

    def kind_or_block(self, name: str) -> Schema:
        """A block may take a name of PyTorch's, such as Embedding, with any params."""
        strict = self.defs[f"layer.{name}"]
        demands = "required", "additionalProperties"
        lenient = {key: value for key, value in strict.items() if key not in demands}
        return {"anyOf": [lenient, _ref("arguments")]}

    def choice(
        self, family: str, entries: Iterable[Named], literal: bool = False
    ) -> Schema:
        """A bare word, or a mapping from the word to its options."""
        words, properties = [], {}
        for entry in entries:
            name = f"{family}.{entry.name}"
            options = _described(entry.doc, self.options(entry, literal))
            self.defs[name] = {"title": entry.name} | options
            for word in _spellings(entry):
                properties[word] = _ref(name)
                if not _needs_options(entry):
                    words.append({"const": word, "description": entry.doc})
        mapping = {
            "type": "object",
            "properties": properties,
            "additionalProperties": False,
            "minProperties": 1,
            "maxProperties": 1,
        }
        return {"anyOf": [*words, mapping]}

    def options(self, entry: Named, literal: bool) -> Schema:
        schema = self.mapping(entry.options, literal)
        options = schema["properties"].items()
        schema["properties"] = {name: self.shared(name, each) for name, each in options}
        main = [key for key in entry.options if key.name == entry.main]
        if main:
            short = self.value(main[0], literal)
            if "type" in short:  # Keywords apply by type, so the two can be one schema.
                schema = short | schema | {"type": [*types_of(short), "object"]}
            else:
                schema = {"anyOf": [schema, short]}
        return schema if _needs_options(entry) else or_null(schema)

    def mapping(self, keys: Keys, literal: bool = False) -> Schema:
        properties = {}
        for key in keys:
            schema = self.value(key, literal)
            if key.default is not REQUIRED:
                schema = or_null(schema)
            properties[key.name] = schema = _described(key.doc, schema)
            if key.default is not None and not isinstance(key.default, Unset):
                default = key.default
                schema["default"] = list(default) if type(default) is tuple else default
        required = [key.name for key in keys if key.default is REQUIRED]
        return {
            "type": "object",
            "properties": properties,
            **({"required": required} if required else {}),
            "additionalProperties": False,
        }

    def value(self, key: Option | Key, literal: bool) -> Schema:
        rule = rule_for(key.accepts, literal).schema
        match key.accepts, key.name:
            case Holds.LAYERS, _:
                return rule | {"items": _ref("layer")}
            case Holds.LAYER | Holds.INPUT | Holds.START | Holds.VALUES as holds, _:
                return _ref(holds.name.lower())
            case Holds.CHOICE, name:
                return self.choice(name, CHOICES[name].values(), literal=True)
            case Holds.MAPPING, "params":
                return _each(_ref("default"))
            case Holds.MAPPING, "inputs":
                return _each(_ref("input"))
            case Holds.MAPPING, "blocks":
                return _each(_ref("block"))
            case Holds.MAPPING, "tensors":
                self.defs["tensor"] = self.mapping(forms.TENSOR_KEYS)
                return _each(_ref("tensor"))
            case Holds.MAPPING, "expect":
                return self.mapping(forms.EXPECT_KEYS)
            case Holds.MAPPING, "train":
                return self.mapping(TRAIN_KEYS, literal=True)
            case Holds.MAPPING, "stop":
                return self.mapping(training.STOP_OPTIONS, literal=True)
        return rule

    def shared(self, name: str, schema: Schema) -> Schema:
        """Define an option once, however many entries have it."""
        variants = self.variants.setdefault(name, [])
        if schema not in variants:
            variants.append(schema)
        label = f"option.{name}.{variants.index(schema) + 1}"
        self.defs[label] = schema
        return _ref(label)
