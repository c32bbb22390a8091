"""Run folders of each format, with the predictions that fcgen gave when it wrote them."""

import csv
import shutil
from pathlib import Path

import pytest
import torch

from fcgen import load_run
from fcgen.runs import job
from fcgen.runs.progress import Progress
from tests.tools import ROOT

STORED = ROOT / "tests/stored/runs"
CLASSIFY = "--data table.csv --target grade --drop price"
NEW_DATA = {"arrays": "arrays.npz", "format_2": "dated.csv", "by_time": "new_sales.csv"}


@pytest.fixture(autouse=True)
def copied(tmp_path):
    shutil.copytree(STORED, tmp_path, dirs_exist_ok=True)


def assert_predicts(outcome, name, tolerance=1e-5):
    with open(f"{name}.csv", newline="") as file:
        expected = list(csv.DictReader(file))
    assert [list(row) for row in outcome.rows] == [list(row) for row in expected]
    for column in expected[0]:
        cells = [row[column] for row in expected]
        if column == "prediction" and len(expected[0]) > 1:
            assert outcome.column(column) == cells
        else:
            numbers = pytest.approx([float(cell) for cell in cells], rel=tolerance)
            assert outcome.column(column, float) == numbers


@pytest.mark.parametrize(
    "name", sorted(path.parent.name for path in STORED.glob("*/preparation.json"))
)
def test_a_stored_run_predicts_the_same(fcgen, name):
    data = NEW_DATA.get(name, "new.csv")
    assert_predicts(fcgen(f"predict {name} --data {data}"), name)


def test_a_stored_run_with_folds_keeps_its_variant_and_its_split(fcgen):
    run = load_run("by_time")
    assert (run.variant, len(run.models)) == ("narrow", 2)
    train = "train by_time/spec.yaml --data sales.csv --variant narrow"
    assert "finished already" in fcgen(f"{train} -o by_time --resume").out
    continued = fcgen(f"{train} --weights by_time -o more")
    assert continued.status == 0 and "flatter" not in continued.err


def test_a_stored_checkpoint_resumes(fcgen):
    train = f"train classifier/spec.yaml {CLASSIFY} -o interrupted --resume"
    assert "recipe changed" in fcgen(f"{train} --epochs 9").err
    assert "different model" in fcgen(train.replace("classifier", "frozen_norm")).err
    resumed = fcgen(train)
    assert "Resuming after epoch 1." in resumed.out and "earlier fcgen" in resumed.err
    assert_predicts(fcgen("predict interrupted --data new.csv"), "classifier", 1e-3)


def test_a_run_resumes_on_the_cpu_if_it_began_there(fcgen, monkeypatch):
    monkeypatch.setattr(job, "choose_device", lambda name: torch.device(name or "cuda"))
    resumed = fcgen(f"train classifier/spec.yaml {CLASSIFY} -o interrupted --resume")
    assert resumed.status == 0 and "Resuming" in resumed.out


def interrupt(*_):
    raise KeyboardInterrupt


def test_a_stored_checkpoint_reads_its_dates_as_it_began_to(fcgen, monkeypatch):
    """Its table has serial numbers, 9999-12-31, an open century and a cell that is no date."""
    train = "train odd_dates.yaml --data odd_dates_table.csv --target y --resume"
    assert "century" in fcgen(f"{train} -o new").err
    train += " -o odd_dates"
    with monkeypatch.context() as patched:
        patched.setattr(Progress, "update", interrupt)
        assert fcgen(train).status == 130
    assert "Resuming after epoch 2." in fcgen(train).out
    assert "finished already" in fcgen(train).out
    predicted = fcgen("predict odd_dates --data odd_dates_table.csv")
    assert_predicts(predicted, "odd_dates", 1e-3)


def test_a_new_run_resumes_by_the_rules_of_today(fcgen):
    train = "train odd_dates.yaml --data odd_dates_table.csv --target y -o new --resume"
    train += " --drop born --drop due"
    assert fcgen(train).status == 0
    assert "finished already" in fcgen(train).out


def test_a_stored_checkpoint_resumes_twice(fcgen, monkeypatch):
    train = f"train classifier/spec.yaml {CLASSIFY} -o interrupted --resume"
    with monkeypatch.context() as patched:
        patched.setattr(Progress, "update", interrupt)
        assert fcgen(train).status == 130
    assert "Resuming after epoch 2." in fcgen(train).out
    assert_predicts(fcgen("predict interrupted --data new.csv"), "classifier", 1e-3)


@pytest.mark.filterwarnings("ignore:filled", "ignore:table.csv has the rows")
@pytest.mark.parametrize(
    ("name", "measure"), [("classifier", "loss"), ("regressor", "rmse")]
)
def test_a_stored_run_is_evaluated_and_continued(fcgen, name, measure):
    assert measure in fcgen(f"evaluate {name} --data table.csv").out
    continued = fcgen(
        f"train {name}/spec.yaml --data table.csv --weights {name} -o more"
    )
    assert continued.status == 0, continued.err
    before, after = (load_run(run).evaluate("table.csv") for run in (name, "more"))
    assert after[measure] < before[measure]


def test_a_stored_run_is_finished_only_for_its_own_spec(fcgen):
    train = f"train net.yaml {CLASSIFY} -o classifier --resume"
    spec = Path("classifier/spec.yaml").read_text()
    Path("net.yaml").write_text(spec)
    assert "finished already" in fcgen(train).out
    Path("net.yaml").write_text(spec.replace("relu", "tanh"))
    assert "network changed" in fcgen(train).err


def test_only_a_started_run_keeps_a_word_that_is_now_refused(fcgen):
    train = "train unlisted_word/spec.yaml --data table.csv --target price --drop grade"
    train += " --set activation=gelu --resume"
    assert "finished already" in fcgen(f"{train} -o unlisted_word").out
    refused = fcgen(f"{train} -o new")
    assert refused.status == 1 and "gelu" in refused.err


def test_a_stored_run_that_mixes_samples_gives_no_traceback(fcgen):
    header, row, *_ = Path("new.csv").read_text().splitlines(keepends=True)
    for rows in (1, 513):
        Path("many.csv").write_text(header + row * rows)
        outcome = fcgen("predict batch_statistics --data many.csv")
        assert outcome[:2] == (1, "") and "error: " in outcome.err
        assert "spec.yaml:6: batch_norm" in outcome.err.partition("mixes samples")[0]
