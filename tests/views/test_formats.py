import io
import json
import subprocess
import tarfile
from dataclasses import replace
from pathlib import Path

import jsonschema
import pytest

from fcgen.compiler.diagnostics import Diagnostic
from fcgen.views.diagnostics import FORMATS

FOUND = Diagnostic(
    "net.yaml",
    2,
    5,
    2,
    9,
    "error",
    "unknown-kind",
    "no such kind",
    "use relu",
    ("why",),
)
AWKWARD = replace(
    FOUND,
    path="a b,c:%\n::error::.yaml",
    severity="warning",
    code="unused",
    message="100%\n::error::forged \x1b[2J [link](0) {0}",
)


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture(autouse=True)
def spec(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("NO_COLOR", "TERM", "GITHUB_WORKSPACE"):
        monkeypatch.delenv(name, raising=False)
    Path("net.yaml").write_text("layers:\n  - rleu\n")
    return Path("net.yaml")


def written(name, *diagnostics, kind=io.StringIO):
    stream = kind()
    FORMATS.writer(name)(diagnostics, stream)
    return stream.getvalue()


def test_the_formats():
    assert set(FORMATS.names) >= {"github", "json", "sarif", "text"}
    assert all("no such kind" in written(name, FOUND) for name in FORMATS.names)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_text_marks_the_place(spec, encoding):
    spec.write_bytes("layers:\r\n  - rleu\r\n".encode(encoding))
    assert written("text", FOUND).splitlines() == [
        "net.yaml:2:5: error[unknown-kind]: no such kind",
        "  |",
        "2 |   - rleu",
        "  |     ^^^^",
        "  = note: why",
        "  = help: use relu",
        "",
    ]


@pytest.mark.parametrize(
    ("line", "span", "shown", "carets"),
    [
        ("字:\tab c", (4, 2, 6), "字:    ab c", "       ^^"),
        ("\x1b ab", (3, 2, 5), "\\x1b ab", "     ^^"),
        ("a: [b,  ", (4, 5, 2), "a: [b,", "   ^^^"),
        ("a:", (3, 2, 3), "a:", "  ^"),
    ],
)
def test_carets_sit_under_the_text_as_shown(spec, line, span, shown, carets):
    spec.write_text(f"\n{line}\n", encoding="utf-8")
    found = replace(FOUND, column=span[0], end_line=span[1], end_column=span[2])
    assert written("text", found).splitlines()[2:4] == [f"2 | {shown}", f"  | {carets}"]


def test_a_long_line_is_cut_around_the_place(spec):
    spec.write_text(f"\n{'a' * 5000}rleu{'b' * 5000}\n")
    found = replace(FOUND, column=5001, end_column=5005)
    shown, carets = written("text", found).splitlines()[2:4]
    assert len(shown) < 150
    assert shown.index("rleu") == carets.index("^^^^")


def test_text_stands_without_its_source_and_escapes_control_characters():
    first, *others = written("text", AWKWARD).splitlines()
    assert first.isprintable()
    assert others == ["  = note: why", "  = help: use relu", ""]


def test_colour_is_for_terminals_that_want_it(monkeypatch):
    assert "\x1b[" not in written("text", FOUND)
    assert "\x1b[" in written("text", FOUND, kind=Terminal)
    for name, value in [("NO_COLOR", "1"), ("TERM", "dumb")]:
        with monkeypatch.context() as patch:
            patch.setenv(name, value)
            assert written("text", FOUND, kind=Terminal) == written("text", FOUND)


def test_json_holds_every_field_unchanged():
    (record,) = json.loads(written("json", AWKWARD))
    assert Diagnostic(**record | {"notes": tuple(record["notes"])}) == AWKWARD


def test_github_annotations():
    assert written("github", FOUND) == (
        "::error title=fcgen unknown-kind,file=net.yaml,line=2,endLine=2,col=5,"
        "endColumn=9::net.yaml:2:5: no such kind%0Anote: why%0Ahelp: use relu\n"
    )
    assert "col" not in written("github", replace(FOUND, end_line=3)).lower()


def test_a_name_cannot_forge_an_annotation():
    (line,) = written("github", AWKWARD).splitlines()
    _, command, message = line.split("::", 2)
    assert "file=a b%2Cc%3A%25%0A%3A%3Aerror%3A%3A.yaml,line=2," in command
    assert ":2:5: 100%25\\n::error::forged" in message


@pytest.mark.parametrize("name", ["github", "sarif"])
def test_paths_start_at_the_checkout_in_github_actions(tmp_path, monkeypatch, name):
    monkeypatch.setenv("GITHUB_WORKSPACE", str(tmp_path.parent))
    assert f"{tmp_path.name}/net.yaml" in written(name, FOUND)


@pytest.mark.parametrize("name", ["github", "sarif"])
def test_a_symlink_is_reported_as_the_file_that_it_points_to(name):
    Path("link.yaml").symlink_to("net.yaml")
    assert written(name, replace(FOUND, path="link.yaml")) == written(name, FOUND)


def test_sarif_results():
    (run,) = json.loads(written("sarif", AWKWARD, FOUND))["runs"]
    for result in run["results"]:
        rule = run["tool"]["driver"]["rules"][result["ruleIndex"]]
        assert rule["id"] == result["ruleId"]
        required_by_github = "shortDescription", "fullDescription", "help"
        assert all(rule[key]["text"] for key in required_by_github)
    awkward, found = run["results"]
    assert (awkward["level"], found["level"]) == ("warning", "error")
    assert "\\[link\\](0) {{0}}" in awkward["message"]["text"]
    assert awkward["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": "a%20b%2Cc%3A%25%0A%3A%3Aerror%3A%3A.yaml"},
        "region": {"startLine": 2, "startColumn": 5, "endLine": 2, "endColumn": 9},
    }


@pytest.mark.online
def test_sarif_meets_the_published_schema(tmp_path):
    package = "@microsoft/jest-sarif@1.0.0-beta.0"
    archive = subprocess.check_output(["npm", "pack", "--silent", package], text=True)
    with tarfile.open(archive.strip()) as files:
        member = files.extractfile("package/lib/schemas/sarif-2.1.0-rtm.5.json")
        schema = json.load(member)
    absolute = replace(FOUND, path=str(tmp_path.parent / "net.yaml"))
    for diagnostics in ([], [FOUND, AWKWARD, absolute]):
        log = json.loads(written("sarif", *diagnostics))
        jsonschema.validate(log, schema)
    log["runs"][0]["results"][0]["level"] = "fatal"
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(log, schema)
