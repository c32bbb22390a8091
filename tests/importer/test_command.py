import sys
from pathlib import Path

import pytest
import yaml

from fcgen.cli import main

SOURCE = """\
import argparse
from torch import nn

argparse.ArgumentParser().parse_args()
print("chatter")


class Tagger(nn.Module):
    def __init__(self, tags):
        super().__init__()
        self.words = nn.Embedding(20, 4)
        self.head = nn.Linear(4, tags)

    def forward(self, tokens, weight):
        return self.head(self.words(tokens)) * weight[:, None, None]


class Silent(nn.Module):
    pass


def broken():
    return 1 / 0


def number():
    return 1
"""
CALL = "--input", "seq=5:int64", "--input", "", "--set", "tags=3"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path[:])
    Path("taggers.py").write_text(SOURCE)

    def run(*arguments):
        return main(list(arguments)), *capsys.readouterr()

    yield run
    sys.modules.pop("taggers", None)


@pytest.mark.parametrize("target", ["taggers:Tagger", "./taggers.py:Tagger"])
def test_only_the_spec_goes_to_stdout(run, target):
    status, out, err = run("import", target, *CALL)
    chatter, note = err.splitlines()
    assert (status, chatter) == (0, "chatter")
    assert "untried values" in note and note.endswith("tags from 1 to 6")
    inputs = {"tokens": {"shape": ["seq"], "dtype": "int64"}, "weight": []}
    assert yaml.safe_load(out)["inputs"] == inputs


def test_the_file_validates_and_is_never_overwritten(run):
    assert run("import", "taggers:Tagger", *CALL, "-o", "specs/t.yaml")[:2] == (0, "")
    assert run("validate", "--strict", "specs/t.yaml")[0] == 0
    Path("specs/t.yaml").write_text("mine")
    status, _, err = run("import", "taggers:Tagger", *CALL, "-o", "specs/t.yaml")
    assert (status, Path("specs/t.yaml").read_text()) == (1, "mine")
    assert "already exists" in err


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["taggers", *CALL], 2, "package.module:Class"),
        (["nowhere.at_all:Net", *CALL], 2, "there is no module nowhere.at_all"),
        (["nowhere.py:Net", *CALL], 2, "nowhere.py"),
        (["taggers:Taggr", *CALL], 2, "did you mean Tagger?"),
        (["taggers:Tagger", "--input", "3"], 2, "--set NAME=VALUE"),
        (["taggers:Tagger", *CALL[2:]], 2, "forward cannot take 1 input"),
        (["taggers:Tagger", "--input", "5", *CALL[2:]], 1, "taggers.py:15: running"),
        (["taggers:Tagger", "--input", "3x3"], 2, "--input 1,28,28"),
        (["taggers:Tagger", "--input", "3:int46"], 2, "did you mean int64?"),
        (["taggers:Tagger", "--input", "99999,99999"], 2, "too large"),
        (["taggers:Tagger", "--input", "n=2,n=3"], 2, "both 2 and 3"),
        (["taggers:Silent", "--input", "3"], 1, "has no forward"),
        (["taggers:broken", "--input", "3"], 1, "taggers.py:23: constructing"),
        (["taggers:number", "--input", "3"], 2, "not an nn.Module"),
    ],
)
def test_mistakes(run, arguments, status, message):
    got, out, err = run("import", *arguments, "-o", "net.yaml")
    assert (got, out) == (status, "")
    assert message in err
    assert not Path("net.yaml").exists()


def test_the_help_says_that_it_runs_code(run):
    assert "runs the module's code" in run("import", "--help")[1]
