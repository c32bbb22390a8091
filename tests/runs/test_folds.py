"""Folds, and scores that stand for new data."""

import json
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

import fcgen as api
from fcgen.runs import trainer
from fcgen.runs.progress import Progress
from fcgen.runs.scores import standard_errors
from tests.runs.samples import ROWS, clusters, write_spec, write_table

TRAIN = "train net.yaml --data data.csv"


def fold_bytes(run):
    return [path.read_bytes() for path in sorted(Path(run, "folds").iterdir())]


@pytest.mark.parametrize(
    ("labels", "ending", "link"),
    [
        (["a", "b", "c"], ["linear: outputs"], lambda x: x.softmax(1)[:, 1]),
        (["a", "b", "c"], ["linear: outputs", "log_softmax"], lambda x: x.exp()[:, 1]),
        (["a", "b"], ["linear: 1"], lambda x: x.sigmoid()[:, 0]),
        (["a", "b"], ["linear: 1", "sigmoid"], lambda x: x[:, 0]),
    ],
)
def test_a_prediction_is_the_mean_of_folds_that_load_with_torch_alone(
    fcgen, trained, labels, ending, link
):
    write_spec(ending, epochs=2, folds=3)
    data = clusters(labels)
    write_table("data.csv", size=data["size"], y=data["y"])
    metrics = trained()
    assert metrics["rows"]["validation"] == ROWS
    each = [fold["validation"]["accuracy"] for fold in metrics["folds"]]
    assert metrics["validation"]["accuracy"] == pytest.approx(np.mean(each))
    assert not Path("run/weights.safetensors").exists()

    saved = json.loads(Path("run/preparation.json").read_text())
    [size] = saved["inputs"]["features"]
    x = torch.tensor((data["size"][:, None] - size["center"]) / size["scale"]).float()
    model = runpy.run_path("run/model.py")[saved["model"]](**saved["params"])
    shares = []
    for fold in (1, 2, 3):
        model.load_state_dict(load_file(f"run/folds/{fold}.safetensors"))
        shares.append(link(model(x)).tolist())
    found = fcgen("predict run --data data.csv").column("probability_b", float)
    assert found == pytest.approx(np.mean(shares, axis=0), abs=1e-6)
    assert np.ptp(shares, axis=0).max() > 0.01


@pytest.mark.parametrize("folds", [1, 4])
@pytest.mark.parametrize(
    "recipe", [{"stop": {"patience": 2}}, {"scheduler": "reduce_lr_on_plateau"}]
)
def test_rows_that_have_a_say_in_the_weights_are_not_scored(
    trained, monkeypatch, folds, recipe
):
    """The target is each row's own number, so the scores show which rows they are of."""
    write_spec(epochs=1, folds=folds, **recipe)
    write_table("data.csv", x=clusters("ab")["size"], y=np.arange(ROWS) + 0.5)
    given, scored = [], []
    train_folds, results = trainer.train_folds, trainer.Results

    def training(folds, examples, *args, **kwargs):
        for _, train, validation in folds:
            assert len(validation)
            given.append(set(examples.targets[torch.cat([train, validation])].tolist()))
        return train_folds(folds, examples, *args, **kwargs)

    def scoring(experiment, dataset, folds, *args):
        scored.extend(set(fold.scored.targets.tolist()) for fold in folds)
        return results(experiment, dataset, folds, *args)

    monkeypatch.setattr(trainer, "train_folds", training)
    monkeypatch.setattr(trainer, "Results", scoring)
    trained()
    assert len(given) == folds
    for seen, held in zip(given, scored, strict=True):
        assert held and not seen & held and len(seen | held) == ROWS


def test_noise_scores_chance_even_with_patience(fcgen):
    write_spec(
        epochs=12, batch_size="all", optimizer={"adam": 0.3}, stop={"patience": 12}
    )
    accuracies, warned = [], 0
    for seed in range(8):
        draw = np.random.default_rng(seed)
        columns = {name: draw.normal(size=100) for name in "abcdef"}
        write_table("data.csv", **columns, y=draw.permutation(["p", "q"] * 50))
        outcome = fcgen(f"{TRAIN} --target y --folds 4 -o run{seed}")
        warned += "no better than the baseline" in outcome.err
        metrics = json.loads(Path(f"run{seed}/metrics.json").read_text())
        accuracies.append(metrics["validation"]["accuracy"])
    assert np.mean(accuracies) == pytest.approx(0.5, abs=0.05)
    assert warned >= 6


@pytest.mark.parametrize("key", ["group", "time"])
def test_folds_keep_patients_apart(trained, key):
    draw = np.random.default_rng(0)
    patient = np.arange(ROWS) // 4
    traits = draw.normal(size=(30, 9))[patient] + draw.normal(0, 0.01, (ROWS, 9))
    write_spec(epochs=40, folds=3)
    columns = dict(zip("abcdefghy", traits.T, strict=True))
    write_table("data.csv", patient=patient, **columns)
    options = "--data data.csv --target y"
    assert trained(f"{options} --{key} patient")["validation"]["r2"] < 0.3
    Path("run").rename("apart")
    assert trained(f"{options} --drop patient")["validation"]["r2"] > 0.7


def test_two_groups_are_too_few_to_choose_an_epoch_as_well(fcgen):
    write_spec(stop={"patience": 1})
    write_table("data.csv", **clusters("ab"))
    assert "without patience" in fcgen(f"{TRAIN} --group colour").err


def test_the_spread_of_a_mean_is_its_standard_error():
    values = np.random.default_rng(0).normal(size=17)
    found = standard_errors(lambda rows: {"mean": values[rows].mean()}, np.arange(17))
    assert found["mean"] == pytest.approx(values.std(ddof=1) / 17**0.5)


def test_a_class_that_is_never_predicted_is_named(fcgen):
    write_spec(epochs=5, folds=2)
    write_table("data.csv", x=np.arange(ROWS) % 7 / 3, y=["rare"] * 6 + ["usual"] * 114)
    outcome = fcgen(TRAIN)
    assert 'never predicts "rare"' in outcome.err
    assert "no better than the baseline" in outcome.err
    assert "Recall by class: rare 0.0%, usual 100.0%." in outcome.out


def test_each_target_has_its_own_score(fcgen):
    x, noise = np.random.default_rng(0).normal(size=(2, ROWS))
    write_spec(folds=2)
    write_table("data.csv", x=x, big=1e4 * x + 1e3 * x**2, noise=noise)
    outcome = fcgen(f"{TRAIN} --target big --target noise -o run")
    metrics = json.loads(Path("run/metrics.json").read_text())
    assert metrics["targets"]["big"]["r2"] > 0.9
    assert metrics["targets"]["noise"]["r2"] < 0.1
    assert metrics["validation"]["r2"] < 0.55
    assert 'for "noise", the model is no better' in outcome.err
    assert '"big", the model' not in outcome.err
    for _ in range(2):
        assert fcgen("predict run --data data.csv -o p.csv").status == 0
    assert Path("p.csv").read_text().startswith("prediction_big,prediction_noise\n")


def test_a_run_resumes_in_a_later_fold(fcgen, monkeypatch):
    write_spec(["batch_norm", "dropout: 0.2", "linear: outputs"], epochs=4, folds=3)
    write_table("data.csv", **clusters("abc"))

    def interrupt(self, fold, history, now):
        if (fold, history.epochs) == (1, 2):
            raise KeyboardInterrupt

    with monkeypatch.context() as patched:
        patched.setattr("fcgen.training.folds.can_fork", lambda: False)
        patched.setattr(Progress, "update", interrupt)
        patched.setattr(trainer, "_CHECKPOINT_SECONDS", 0)
        patched.setattr(trainer, "_CHECKPOINT_SHARE", np.inf)
        assert fcgen(f"{TRAIN} -o run").status == 130
    assert not Path("run").exists()
    assert "recipe" in fcgen(f"{TRAIN} -o run --resume --folds 2").err
    assert "after epoch 2 of fold 2" in fcgen(f"{TRAIN} -o run --resume").out
    fcgen(f"{TRAIN} -o unbroken")
    assert fold_bytes("run") == fold_bytes("unbroken")
    assert len({Path(r, "metrics.json").read_text() for r in ("run", "unbroken")}) == 1


def test_the_command_imports_nothing_slow_that_it_can_do_without(fcgen):
    write_spec(epochs=1, folds=2)
    write_table("data.csv", **clusters("ab"))
    command = [sys.executable, "-X", "importtime", "-m", "fcgen", *TRAIN.split()]
    done = subprocess.run(command, check=True, capture_output=True, text=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "pyarrow" in imported
    assert not imported & {"pandas.core", "sympy", "torch._dynamo"}


def test_weights_keep_the_order_of_dates(fcgen, trained):
    write_spec(epochs=1)
    days = [f"{1 + row % 9}/{1 + row % 7}/2020" for row in range(ROWS)]
    write_table("data.csv", day=days, **clusters("ab"))
    trained("--data data.csv --dates day_first")
    assert fcgen(f"{TRAIN} --weights run --dates day_first -o same").status == 0
    assert "disagrees" in fcgen(f"{TRAIN} --weights run --dates month_first").err


def test_weights_continue_each_fold_with_its_preparation_and_split(fcgen, trained):
    write_spec(epochs=3)
    write_table("data.csv", **clusters("abc"))
    first = trained("--data data.csv --folds 2 --seed 5")
    write_spec(epochs=1, optimizer={"sgd": 0})
    same = fcgen(f"{TRAIN} --weights run -o same")
    assert "flatter" not in same.err
    assert fold_bytes("same") == fold_bytes("run")
    assert api.load_run("same").metrics["validation"] == first["validation"]

    write_table("fewer.csv", **clusters("bc", seed=1))
    other = fcgen("train net.yaml --data fewer.csv --weights run -o other")
    assert "flatter" in other.err
    assert len({fcgen(f"predict {r} --data data.csv") for r in ("run", "other")}) == 1

    one = "--weights run/folds/2.safetensors"
    assert fcgen(f"{TRAIN} {one} -o one").status == 0
    assert Path("one/weights.safetensors").read_bytes() == fold_bytes("run")[1]
    resumed = fcgen(f"{TRAIN} {one.replace('2', '1')} -o one --resume")
    assert "weights changed" in resumed.err

    write_table("more.csv", **clusters("abz"))
    assert '"z"' in fcgen("train net.yaml --data more.csv --weights run").err
    for option in ("--target size", "--drop colour", "--category size", "--missing x"):
        assert "disagrees" in fcgen(f"{TRAIN} --weights run {option}").err
    assert "--folds 2" in fcgen(f"{TRAIN} --weights run --folds 3").err
