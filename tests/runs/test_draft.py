"""RUN.partial, and how it becomes RUN."""

import json
import os
from pathlib import Path

import pytest

from fcgen.runs.progress import Progress
from tests.runs.samples import clusters, write_spec, write_table

TRAIN = "train net.yaml --data data.csv -o run"


@pytest.fixture(autouse=True)
def files(fcgen):
    write_spec(epochs=3)
    write_table("data.csv", **clusters(["a", "b"]))


@pytest.fixture
def interrupted(files, fcgen, monkeypatch):
    def interrupt(self, fold, history, now):
        raise KeyboardInterrupt

    with monkeypatch.context() as patched:
        patched.setattr(Progress, "update", interrupt)
        assert fcgen(TRAIN).status == 130


def test_a_run_resumes_where_filelock_deletes_its_file(fcgen, interrupted):
    Path("run.partial/lock").unlink(missing_ok=True)
    assert "Resuming after epoch 1" in fcgen(f"{TRAIN} --resume").out
    assert not Path("run.partial").exists()


def test_a_run_killed_while_writing_its_first_checkpoint_starts_afresh(
    fcgen, interrupted
):
    Path("run.partial/lock").unlink(missing_ok=True)
    Path("run.partial/checkpoint.safetensors").rename("run.partial/half.tmp")
    assert "starting afresh" in fcgen(f"{TRAIN} --resume").out


def test_a_changed_layer_stops_a_resume_and_a_comment_does_not(fcgen, interrupted):
    spec = Path("net.yaml").read_text()
    Path("net.yaml").write_text(spec.replace("relu", "tanh"))
    assert "the network changed" in fcgen(f"{TRAIN} --resume").err
    Path("net.yaml").write_text(f"# A comment.\n{spec}")
    outcome = fcgen(f"{TRAIN} --resume")
    assert "Resuming" in outcome.out and "checkpoint" not in outcome.err


def test_the_folder_of_someone_else_is_left_alone_even_with_a_lock_in_it(fcgen):
    Path("run.partial").mkdir()
    for name in ("lock", "notes.txt"):
        Path("run.partial", name).write_text("mine")
    assert "is in the way" in fcgen(TRAIN).err
    assert [path.read_text() for path in Path("run.partial").iterdir()] == ["mine"] * 2


def test_an_empty_folder_takes_a_run_where_rename_replaces_nothing(fcgen, monkeypatch):
    rename = os.rename

    def as_on_windows(source, target):
        if os.path.exists(target):
            raise FileExistsError(17, "Cannot create a file that already exists")
        rename(source, target)

    monkeypatch.setattr(os, "rename", as_on_windows)
    Path("run").mkdir()
    assert fcgen(TRAIN).status == 0
    assert Path("run/weights.safetensors").exists()


def test_a_folder_that_was_filled_during_training_is_kept(fcgen, monkeypatch):
    Path("run").mkdir()
    monkeypatch.setattr(Progress, "update", lambda *_: Path("run/mine").touch())
    assert "the run is in" in fcgen(TRAIN).err
    assert os.listdir("run") == ["mine"]
    assert Path("run.partial/run/weights.safetensors").exists()


def test_damaged_scores_are_named(fcgen, trained):
    metrics = trained()
    damages = [
        {"validation": {"loss": "low", "accuracy": 1}},
        {"validation": {"loss": 1}},
        {"baseline": metrics["baseline"] | {"test": {"accuracy": "poor"}}},
        {"spread": "small"},
        {"parameters": "many"},
        {"rows": {}},
        {"split_seed": "x"},
    ]
    for damage in damages:
        Path("run/metrics.json").write_text(json.dumps(metrics | damage))
        for options in ("-o run --resume", "--weights run"):
            outcome = fcgen(f"train net.yaml --data data.csv {options}")
            assert outcome.status == 1 and "metrics.json is damaged" in outcome.err
