import json
import subprocess
from pathlib import Path

import pytest
from jsonschema import Draft7Validator

from fcgen.compiler.catalog.forms import FORMS
from fcgen.compiler.catalog.layers import KINDS
from fcgen.compiler.catalog.options import REQUIRED
from fcgen.compiler.read.hints import example
from fcgen.compiler.read.schema import build_schema
from tests.compiler.read.damage import as_json
from tests.compiler.read.language_server import LanguageServer
from tests.compiler.read.reading import HEAD, WHOLE, clean, read

ROOT = Path(__file__).parents[3]
SCHEMA = build_schema()
VALIDATOR = Draft7Validator(SCHEMA)
SPECS = sorted((ROOT / "specs").glob("*.yaml"))


def test_the_committed_schema_is_fresh():
    committed = json.loads((ROOT / "fcgen.schema.json").read_text(encoding="utf-8"))
    assert committed == SCHEMA, "run: fcgen schema > fcgen.schema.json"


def test_the_schema_is_valid_draft_7():
    Draft7Validator.check_schema(SCHEMA)


@pytest.mark.parametrize("path", SPECS, ids=lambda path: path.name)
def test_the_gallery_passes(path):
    VALIDATOR.validate(as_json(path.read_text(encoding="utf-8")))


def test_each_kind_passes_as_the_help_writes_it_and_with_its_defaults():
    text = HEAD + "".join(f"- {example(kind)}\n" for kind in KINDS.values())
    entries = clean(text).model.layers
    spec = as_json(text)
    for kind, entry in zip(KINDS.values(), entries, strict=True):
        options = {name: given.value for name, given in entry.options.items()}
        for name, option in SCHEMA["$defs"][f"layer.{kind.name}"]["properties"].items():
            definition = SCHEMA["$defs"][option["$ref"].split("/")[-1]]
            assert definition["description"]
            options.setdefault(name, definition.get("default"))
        spec["layers"] += [
            {kind.name: options},
            {kind.torch_class or kind.name: options},
        ]
    clean(json.dumps(spec))
    VALIDATOR.validate(json.loads(json.dumps(spec)))


@pytest.mark.parametrize(
    "text",
    [
        "- rleu",
        "- linear",
        "- dense: 4",
        "- linear: 0",
        "- leaky_relu: true",
        "- linear: {out_features: 4, bais: false}",
        "- sequential: [{dropout: 2}]",
        "- relu\nlr: 1",
        "- relu\nblocks: {stem: {input: [4], layers: [relu]}}",
        "- relu\ntrain: {epochs: n}",
        "- relu\ntrain: {optimizer: {adam: {lr: n}}}",
        "- relu\nparams: {a: [2 * b]}",
        "- relu\nparams: {a: {one_of: [b]}}",
        "- relu\ninputs: {x: 4}",
        "- relu\ntensors: {t: {}}",
        "- name: a",
        "- repeat: {for: w, layers: [relu]}",
        "- {linear: 4, init: {weight: constant}}",
    ],
)
def test_the_schema_refuses_what_the_reader_refuses(text):
    assert read(HEAD + text)[1]
    assert not VALIDATOR.is_valid(as_json(HEAD + text))


@pytest.fixture(scope="module")
def editor(tmp_path_factory):
    folder = tmp_path_factory.mktemp("editor")
    install = ["npm", "install", "--prefix", folder, "yaml-language-server@1.25.0"]
    subprocess.run(install, check=True, capture_output=True)
    (folder / "fcgen.schema.json").write_text(json.dumps(SCHEMA))
    server = LanguageServer(folder / "node_modules/.bin/yaml-language-server", folder)
    yield server
    server.close()


@pytest.mark.online
def test_an_editor_flags_mistakes_and_nothing_else(editor):
    for text in WHOLE, *(path.read_text(encoding="utf-8") for path in SPECS):
        assert editor.errors(text) == []
    assert editor.errors(HEAD + "- dense: 4") == ["Property dense is not allowed."]
    assert "Unknown layer" in editor.errors(HEAD + "- rleu")[0]
    assert editor.errors(HEAD + "- name: a") == ["This layer has no kind."]
    assert "keep input" in editor.errors(HEAD + "- relu\ninputs: {x: 4}")[0]
    assert editor.errors(HEAD + "- relu\ntrain: {epochs: 1_000}")


@pytest.mark.online
def test_an_editor_completes_and_explains_every_layer_and_option(editor):
    assert editor.completions(f"{HEAD}  - |") >= {*KINDS, *FORMS}
    assert "reflect" in editor.completions(f"{HEAD}  - conv2d:\n      padding_mode: |")
    for kind in (*KINDS.values(), *FORMS.values()):
        for word in {kind.name, getattr(kind, "torch_class", "") or kind.name}:
            layer = f"{HEAD}  - {word}:\n      "
            assert editor.completions(layer + "|") >= {o.name for o in kind.options}
            assert kind.doc in editor.hover(f"{HEAD}  - |{word}: {{}}")
            for option in kind.options:
                value = (*getattr(option.accepts, "words", ()), "n")[0]
                if option.name == "state" and option.accepts.length:
                    value = "[h, c]"
                assert option.doc in editor.hover(f"{layer}|{option.name}: {value}")
        if all(option.default is not REQUIRED for option in kind.options):
            assert kind.doc in editor.hover(f"{HEAD}  - |{kind.name}")
