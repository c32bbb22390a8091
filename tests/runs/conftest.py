import csv
import io
import json
from pathlib import Path
from typing import NamedTuple

import pytest

from fcgen.cli import main


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def rows(self):
        assert self.status == 0, self.err
        return list(csv.DictReader(io.StringIO(self.out)))

    def column(self, name, convert=str):
        return [convert(row[name]) for row in self.rows]


@pytest.fixture
def fcgen(capsys, tmp_path, monkeypatch):
    """Run a command line in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(line):
        status = main(line.split())
        return Outcome(status, *capsys.readouterr())

    return run


@pytest.fixture
def trained(fcgen):
    """Train net.yaml into the folder `run`, and give its metrics."""

    def run(options="--data data.csv"):
        outcome = fcgen(f"train net.yaml -o run {options}")
        assert outcome.status == 0, outcome.err
        return json.loads(Path("run/metrics.json").read_text())

    return run
