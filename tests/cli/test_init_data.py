"""`fcgen init --data`, and training on what it writes."""

import csv
import json
import shlex
from pathlib import Path

import jsonschema
import numpy as np
import pytest
import yaml

import fcgen
from fcgen.compiler.pipeline import compile_bytes
from fcgen.data.starter_sizes import sizes_for

ROWS = 60
DRAW = np.random.default_rng(0)
X = DRAW.normal(size=ROWS).round(3)
PRICES = DRAW.integers(100, 900, ROWS) * 1000
SPEC = Path("specs/t.yaml")


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(columns):
    with open("t.csv", "w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([columns, *zip(*columns.values(), strict=True)])


def written():
    compilation = compile_bytes(SPEC.read_bytes(), str(SPEC))
    assert compilation.diagnostics == []
    return compilation.network


def repeated(*values):
    return [values[i % len(values)] for i in range(ROWS)]


@pytest.mark.parametrize(
    ("y", "options", "loss", "outputs"),
    [
        (repeated("a", "b", "c"), "", "cross_entropy", 3),
        (repeated(0, 1), "", "cross_entropy", 2),
        (repeated(3, 4, 5), "", "cross_entropy", 3),
        (repeated(3, 4, 5), "--template regressor", "mse", 1),
        (repeated(1, 5, 20), "", "mse", 1),
        (repeated(1, 5, 20), "--template classifier", "cross_entropy", 3),
        (PRICES, "", "mse", 1),
        (PRICES, "--target y --target flag", "mse", 2),
        (repeated(0, 0, 1), "--target y --target flag", "bce_with_logits", 2),
    ],
)
def test_the_task_follows_the_target_and_the_next_command_trains(
    run, y, options, loss, outputs
):
    write({"x": X, "flag": DRAW.integers(0, 2, ROWS), "y": y})
    outcome = run("init", "--data", "t.csv", *options.split())
    network = written()
    assert (network.train["loss"], network.train["folds"]) == (loss, 5)
    assert network.params["out_features"] == outputs
    command = shlex.split(outcome.err.rpartition("Next: fcgen ")[2])
    trained = run(*command, "--epochs", 1)
    assert trained.status == 0 and "No --target" not in trained.out
    prepared = json.loads(Path("runs/t/preparation.json").read_text())
    assert prepared["params"].items() <= network.params.items()


@pytest.mark.parametrize(
    ("numbers", "has_words", "inputs", "embeds"),
    [
        (2, True, ["numbers", "flags"], True),
        (2, False, ["numbers"], True),
        (0, True, ["flags"], False),
        (201, False, ["numbers"], False),
    ],
)
def test_the_network_follows_the_columns_and_learns(
    numbers, has_words, inputs, embeds, run
):
    draw = np.random.default_rng(0)
    is_high = np.arange(ROWS) % 2
    columns = {f"x{i}": is_high + draw.normal(0, 0.1, ROWS) for i in range(numbers)}
    if has_words:
        columns["size"] = np.where(is_high, "large", "small")
    write(columns | {"y": np.where(is_high, "high", "low")})
    run("init", "--data", "t.csv")
    assert [each.name for each in written().definition.inputs] == inputs
    assert ("Periodic" in SPEC.read_text()) == embeds
    trained = fcgen.train(SPEC, "t.csv", keep=list(columns), epochs=10, folds=2)
    assert trained.metrics["validation"]["accuracy"] == 1


def test_folds_too_small_to_validate_keep_their_last_epoch(run):
    write({"x": X[:22], "y": PRICES[:22]})
    run("init", "--data", "t.csv")
    SPEC.write_text(SPEC.read_text() + "  stop: {patience: 3}\n")
    trained = run("train", SPEC, "--data", "t.csv", "--epochs", 2)
    assert trained.status == 0 and "Each fold: Trained for 2 epochs.\n" in trained.out


def test_an_overfitted_model_is_not_told_to_train_longer(run):
    noise = np.random.default_rng(0).normal(size=(4, 200))
    write(dict(zip("abcy", noise, strict=True)))
    run("init", "--data", "t.csv")
    for folds in (5, 1):
        trained = run("train", SPEC, "--data", "t.csv", "--folds", folds)
        assert "warning:" in trained.err and "still falling" not in trained.err
    brief = run("train", SPEC, "--data", "t.csv", "--epochs", 1, "-o", "brief")
    assert "give more --epochs\n" in brief.err  # The starter's rate stays.


def test_dropping_the_last_category_leads_to_a_spec_that_fits(run):
    write({"x": X, "kind": repeated("a", "b"), "y": PRICES})
    run("init", "--data", "t.csv")
    options = "--data", "t.csv", "--drop", "kind"
    assert "fcgen init NAME --data, with" in run("train", SPEC, *options).err
    run("init", "less", *options)
    assert run("train", "specs/less.yaml", *options, "--epochs", 1).status == 0


@pytest.mark.parametrize("rows", [2, 4, 19, 150, 10**4, 10**6, 10**9])
def test_a_table_of_any_length_gets_a_sound_recipe(rows):
    sizes = sizes_for(rows, 5, has_classes=True)
    steps = sizes.epochs * np.ceil(0.8 * rows / sizes.batch_size)
    assert steps >= 300 and 0 < sizes.ema_decay < 1 and sizes.ema_decay**steps < 1e-3
    assert 0 < sizes.warmup_epochs < sizes.epochs / 10


def test_it_writes_each_guess_with_its_reason(run):
    days = np.datetime64("2024-01-01") + np.arange(ROWS)
    zips = repeated("00534", "10001", "09370")
    write({"id": range(ROWS), "zip": zips, "day": days, "x": X, "price": PRICES})
    run("init", "--data", "t.csv", "--target", "PRICE", "--missing", "n.k.")
    assert written().data == {
        "target": "price",
        "drop": ("id",),
        "category": ("zip",),
        "missing": ("n.k.",),
        "skewed": "log",
    }
    text = SPEC.read_text()
    for line in ("- id  # an ID", "- zip  # codes with leading zeros", "# time: day"):
        assert f" {line}\n" in text
    schema = json.loads(Path("fcgen.schema.json").read_text())
    jsonschema.validate(yaml.safe_load(text), schema)


def test_names_and_cells_stay_text(run):
    names = ["no", "007", "a: b", "# c", '"q" \\', "{{ x }}", "*ref", "é🙂", "\x1b[2J"]
    labels = repeated("a\nname: Other", "{% if %}", "\x07")
    write({name: [1] * ROWS for name in names} | {"x": X, "null": labels})
    assert run("init", "--data", "t.csv", "--target", "null").status == 0
    assert written().data == {"target": "null", "drop": tuple(names), "skewed": "log"}
    assert written().name == "T"


def test_folds_are_no_more_than_the_groups(run):
    write({"site": repeated("a", "b", "c"), "x": X, "y": PRICES})
    run("init", "--data", "t.csv", "--group", "site")
    assert written().train["folds"] == 3
    assert written().data == {"target": "y", "group": "site", "skewed": "log"}


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--data t.csv", 'candidates: "x", "kind", "price"'),
        ("--data t.csv --target price --template classifier", "too many to be classes"),
        ("--data t.csv --target kind --template regressor", "holds words"),
        ("--data t.csv --target kind --template cnn", "classifier or regressor"),
        ("--target kind", "add --data"),
    ],
)
def test_a_refusal_writes_nothing(run, options, cause):
    write({"x": X, "kind": repeated("a", "b"), "empty": [""] * ROWS, "price": PRICES})
    outcome = run("init", *options.split())
    assert outcome.status and cause in outcome.err
    assert [path.name for path in Path().iterdir()] == ["t.csv"]
