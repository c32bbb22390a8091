import json
import random

import pytest
import yaml

from fcgen.compiler import limits
from fcgen.compiler.diagnostics import Problem
from fcgen.compiler.read.document import parse_document, parse_value
from fcgen.compiler.read.lines import source_lines
from fcgen.compiler.read.located import Mistakes
from tests.compiler.read.reading import HEAD, WHOLE, read


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("1e-3", 0.001),
        ("1E3", 1000.0),
        ("010", 10),
        ("-08", -8),
        ("1_000", 1000),
        ("0x10", 16),
        ("1.", 1.0),
        (".5", 0.5),
        ("1:30", "1:30"),
        ("2024-13-45", "2024-13-45"),
        ("1_", "1_"),
        ("1.e", "1.e"),
        ("٣", "٣"),
        ("yes", True),
        ("OFF", False),
        ("y", "y"),
        ("None", None),
        ("none", "none"),
        ("'1'", "1"),
        ("!!str 1", "1"),
        ("!!float 1", 1.0),
        ("!!float '1e-3'", 0.001),
        ("[1, [on, a]]", (1, (True, "a"))),
        ("{on: 1, 2: 3, null: 4}", {"on": 1, "2": 3, "null": 4}),
        ("[a (b, c]", ("a (b", "c")),
        ("[&a {x: 1, y: 1}, {y: 2, <<: *a}]", ({"x": 1, "y": 1}, {"x": 1, "y": 2})),
        ("{<<: [{x: 1}, {x: 2, y: 2}]}", {"x": 1, "y": 2}),
        (str(2**63), 2**63),
    ],
)
def test_values_read_as_people_mean_them(text, value):
    assert repr(parse_value(text)) == repr(value)


@pytest.mark.parametrize(
    "text", ["[1,", ".nan", "1e999", "[(1, 2)]", "\udcff", "*a", "!%c0%80 a"]
)
def test_a_bad_value_is_a_problem(text):
    with pytest.raises(Problem):
        parse_value(text)


def as_json(**options):
    return json.dumps(parse_value(WHOLE), **options)


SAVED = {
    "bom": lambda: WHOLE.encode("utf-8-sig"),
    "utf-16-le": lambda: ("\ufeff" + WHOLE).encode("utf-16-le"),
    "utf-16-be": lambda: ("\ufeff" + WHOLE).encode("utf-16-be"),
    "crlf": lambda: WHOLE.replace("\n", "\r\n").encode(),
    "cr": lambda: WHOLE.replace("\n", "\r").encode(),
    "comments": lambda: WHOLE.replace("\n", " \t# note\n\n").encode(),
    "markers": lambda: f"%YAML 1.1\n---\n{WHOLE}...\n---\n".encode(),
    "no last newline": lambda: WHOLE.rstrip().encode(),
    "json": lambda: as_json(separators=(",", ":")).encode(),
    "json with tabs": lambda: as_json(indent="\t").encode(),
}


@pytest.mark.parametrize("how", SAVED)
def test_files_as_people_save_them(how):
    data = SAVED[how]()
    assert parse_document(data, "spec.yaml", Mistakes()).plain() == yaml_as_tuples(
        WHOLE
    )
    assert read(data)[1] == []


def yaml_as_tuples(text):
    def convert(value):
        if isinstance(value, dict):
            return {key: convert(item) for key, item in value.items()}
        return tuple(map(convert, value)) if isinstance(value, list) else value

    return convert(yaml.safe_load(text))


def test_json_escapes_of_an_emoji_keep_later_columns():
    doc = "a 😀 \\ud83d\\ude00 /"
    text = json.dumps({"doc": doc, "name": "N", "input": 4, "layers": ["rleu"]})
    spec, [found] = read(text)
    assert spec.model.doc == doc
    assert found.column == text.index('"rleu"') + 1


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r", "\x85", "\u2028"])
def test_source_lines_agree_with_spans(tmp_path, encoding, newline):
    text = "{name: Nét, doc: a,\ninput: 4, layers: [{name: 字😀, rleu: }]}"
    path = tmp_path / "spec.yaml"
    path.write_bytes(text.replace("\n", newline).encode(encoding))
    [found] = read(path.read_bytes())[1]
    line = source_lines(path)[found.line - 1]
    assert line[found.column - 1 : found.end_column - 1] == "rleu"


def test_another_encoding_is_named_at_its_place(tmp_path):
    path = tmp_path / "spec.yaml"
    path.write_bytes("name: Net\ndoc: café noir\n".encode("cp1252"))
    [found] = read(path.read_bytes())[1]
    assert (found.line, found.help) == (2, "save the file as UTF-8")
    assert source_lines(path)[1] == "doc: caf\ufffd noir"
    assert source_lines(tmp_path / "absent.yaml") == []
    assert "UTF-8" in read(WHOLE.encode("utf-16-le"))[1][0].help


def alias_bomb(first):
    rows = [f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 9)}]" for n in range(9)]
    return "\n".join([f"a0: &a0 {first}", *rows])


PAST_A_LIMIT = {
    "bytes": lambda: "#" * (limits.FILE_BYTES + 1),
    "flow depth": lambda: "[" * 100_000,
    "block depth": lambda: "- " * 100_000,
    "depth by alias": lambda: f"a: &a {'[' * 40}{']' * 40}\nb: {'[' * 40}*a{']' * 40}",
    "nodes": lambda: "[" + "1," * limits.NODES + "]",
    "aliases": lambda: alias_bomb("x"),
    "aliases of long text": lambda: f"a: &a {'x' * 2**20}\nb: [{'*a,' * 100}]",
    "directives": lambda: "".join(f"%TAG !{n}! x\n" for n in range(100_000)),
    "integer": lambda: f"{HEAD}- linear: {2**63 + 1}",
    "long integer": lambda: f"{HEAD}- linear: {'9' * 100_000}",
    "mistakes": lambda: HEAD + "- 1\n" * 10_000,
}


@pytest.mark.parametrize("what", PAST_A_LIMIT)
def test_input_past_a_limit_is_refused(what):
    found = read(PAST_A_LIMIT[what]())[1]
    assert [each.code for each in found].count("limit") == 1
    assert len(found) <= limits.MISTAKES + 1


def test_nesting_up_to_the_limit_is_read():
    assert parse_value("[" * limits.NESTING + "]" * limits.NESTING)


PIECES = [
    *":-,[]{}()#&*!|>'\"%?\t\n\\ ",
    *("\n  ", ": ", "- ", "<<: ", "&a ", "*a", "---\n", "!!int ", "null", "1e9", "-1"),
    *("layers", "relu", "{}", "[]", "\x00", "\xa0", "\ufeff", "\u2028", "😀", ",5"),
]


def mutated_text(rng):
    text = WHOLE
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(len(text))
        piece = rng.choice(PIECES) if rng.random() < 0.8 else text[at // 2 :][:20]
        text = text[:at] + piece + text[at + rng.choice([0, 0, 1, 4, 20]) :]
    return text


def test_mutated_text_gives_a_spec_or_a_placed_error():
    rng = random.Random(0)
    for _ in range(600):
        spec, found = read(mutated_text(rng))
        assert spec is not None or found
        for each in found:
            assert each.help
            assert (
                (1, 1) <= (each.line, each.column) <= (each.end_line, each.end_column)
            )
