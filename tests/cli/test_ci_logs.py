"""What a spec or a table says is never a command to the runner whose log shows it."""

import json
import re
from pathlib import Path

import pytest

# GitHub's runner looks for `##[` anywhere in a line, and for `::` at its start.
COMMAND = re.compile(r"##(vso|teamcity)?\[|^\s*::\w", re.MULTILINE)
TEXTS = ["##[error]x", "###[error]x", "##vso[task.complete]", "::error::x"]


def write_spec(path, text, *layers):
    spec = {"name": "Net", "doc": text, "input": [4], "layers": ["relu", *layers]}
    Path(path).write_text(json.dumps(spec, indent=1))
    return path


def custom(text):
    return {"module": {"class": "own.Layer", "args": {"label": text}}}


@pytest.mark.parametrize("text", TEXTS)
@pytest.mark.parametrize("format", ["text", "json", "sarif"])
def test_diagnostics(net, run, text, format):
    path = write_spec(f"{text}.json", text, text, {"expr": f"prev + '{text}'"})
    status, out, err = run("validate", path, "--format", format)
    assert status == 1 and text.strip("#:")[-2:] in out
    assert not COMMAND.search(out + err)
    if format == "json":
        assert json.loads(out)[0]["path"] == path


@pytest.mark.parametrize("text", TEXTS)
@pytest.mark.parametrize(
    "command",
    [
        "build --check",
        "build --stdout",
        "summary",
        "diagram",
        "diff old.json",
        "diff old.json --format json",
        "diff old.json --format markdown",
    ],
)
def test_reports_and_code(net, run, text, command):
    write_spec("old.json", "", custom("plain"))
    status, out, err = run(*command.split(), write_spec("new.json", text, custom(text)))
    assert status < 2 and out
    assert not COMMAND.search(out + err)


def test_a_table(net, run):
    text = TEXTS[0]
    rows = [f"{n},{n % 5},{text}{n % 3},{text}{n % 2}" for n in range(60)]
    Path("table.csv").write_text("\n".join([f"{text}a,b,{text}c,{text}y", *rows]))
    net.write_text("name: Net\nparams: {a: 1, b: 1}\ninput: [a]\nlayers: [linear: b]")
    for target, expected in ((f"{text}y", 0), (f"{text}z", 1)):
        status, out, err = run("train", net, "--data", "table.csv", "--target", target)
        assert status == expected and "error]x" in out + err
        assert not COMMAND.search(out + err)
