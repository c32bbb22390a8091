from pathlib import Path
from typing import NamedTuple

import pytest

from fcgen.cli import main

NET = """\
name: Net
params: {width: 8}
input: [4]
layers:
  - linear: width
  - relu
  - linear: 2
"""


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def run(capsys):
    """Run a command line in this process."""

    def run(*arguments):
        status = main([str(argument) for argument in arguments])
        return Outcome(status, *capsys.readouterr())

    return run


@pytest.fixture
def net(tmp_path, monkeypatch):
    """specs/net.yaml in a new project, which is the working directory."""
    monkeypatch.chdir(tmp_path)
    Path("pyproject.toml").write_text("")
    Path("specs").mkdir()
    Path("specs/net.yaml").write_text(NET)
    return Path("specs/net.yaml")
