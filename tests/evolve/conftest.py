import json
from pathlib import Path

import pytest

from tests.cli.conftest import run

__all__ = ["run"]


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Write old.yaml and new.yaml in a new working directory. `Net` is the default
    name, and [4] the default input."""
    monkeypatch.chdir(tmp_path)

    def write(old, new):
        for name, text in (("old.yaml", old), ("new.yaml", new)):
            start = "" if text.startswith("name:") else "name: Net\n"
            has_input = any(line.startswith("input") for line in text.split("\n"))
            end = "" if has_input else "\ninput: [4]"
            Path(name).write_text(start + text + end, encoding="utf-8")
        return "old.yaml", "new.yaml"

    return write


@pytest.fixture
def diff(write, run):
    def diff(old, new, *options):
        status, out, err = run("diff", *write(old, new), "--format", "json", *options)
        (entry,) = json.loads(out)
        assert entry["verdict"] != "invalid", err
        assert status == (entry["verdict"] != "compatible")
        return entry

    return diff


@pytest.fixture
def migrate(run):
    def migrate(weights="w.pt", out="out.pt", *options):
        before = {p: p.read_bytes() for p in Path().iterdir() if p.is_file()}
        outcome = run("migrate", "old.yaml", "new.yaml", weights, "-o", out, *options)
        assert all(path.read_bytes() == data for path, data in before.items())
        assert set(Path().iterdir()) - set(before) == (
            {Path(out)} if outcome.status == 0 else set()
        )
        return outcome

    return migrate
