"""A beginner's path, on which each command and each error names the next step."""

import json
import re
import runpy
import shlex
from pathlib import Path

import numpy as np
import pytest

NEURON = "name: Neuron\ninput: 2\nlayers:\n  - {linear: 1, init: {weight: [[2, 3]], bias: 1}}\n"
DRAW = np.random.default_rng(0)
IMAGES, LABELS = DRAW.normal(size=(40, 8, 8)), np.arange(40) % 2


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("neuron.yaml").write_text(NEURON)


def next_of(outcome):
    assert outcome.status == 0, outcome.err
    return shlex.split(re.search(r"^Next: fcgen (.*)", outcome.err, re.MULTILINE)[1])


def write_table(*columns):
    rows = np.column_stack(columns)
    header = ",".join(f"c{n}" for n in range(rows.shape[1]))
    np.savetxt("t.csv", rows, "%.4g", ",", header=header, comments="")


def test_from_nothing_to_a_class(run):
    run("init", "my net")
    built = run(*next_of(run("validate", "specs/my net.yaml")))
    assert built.err.endswith("Next, in Python: from generated.my_net import MyNet\n")
    assert "MyNet" in runpy.run_path("generated/my_net.py")


@pytest.mark.parametrize(
    "command",
    [
        "build",
        "build --check",
        "build --stdout",
        "build -o not-a-package",
        "validate --strict",
        "validate --format json",
        "validate --format github",
    ],
)
def test_scripts_and_idle_builds_get_no_next_step(run, command):
    run("build", "neuron.yaml")
    outcome = run(*command.split(), "neuron.yaml")
    assert outcome.status == 0
    assert "Next" not in outcome.out + outcome.err


@pytest.mark.parametrize("command", ["build", "summary", "train --data t.csv"])
@pytest.mark.parametrize("name", ["digits", "digits.yaml", "specs/digits", "digts"])
def test_a_name_leads_to_its_spec(run, command, name):
    run("init", "digits")
    outcome = run(*command.split(), name)
    assert outcome.status == 2
    assert "did you mean specs/digits.yaml?" in outcome.err


@pytest.mark.parametrize("values", ["1,-2", "1, -2", "1 -2", "[1. -2.]", "input=1,-2"])
def test_a_sample_needs_no_brackets(run, values):
    trace = run("inspect", "neuron.yaml", "--input", values, "--format", "json").out
    assert json.loads(trace)["layers"][0]["output"]["values"] == [2 - 6 + 1]


def test_parameters_need_no_sample(run):
    status, out, err = run("inspect", "neuron.yaml")
    assert (status, "[[2.0000, 3.0000]]" in out, "--input" in err) == (0, True, True)
    [layer] = json.loads(run("inspect", "neuron.yaml", "--format", "json").out)[
        "layers"
    ]
    assert (layer["state"]["bias"]["values"], layer["output"]) == ([1], None)


@pytest.mark.parametrize(
    ("x", "y", "word"),
    [
        (IMAGES, LABELS, "conv2d"),
        (IMAGES[:, 0], LABELS, "cross_entropy"),
        (IMAGES[:, 0], IMAGES[:, 1, 0], "Predicts a number"),
        (IMAGES[:, 0], np.arange(40) ** 2, "Predicts a number"),
        (IMAGES[:, 0], np.arange(40) % 13, "cross_entropy"),
        (IMAGES[:, 0], np.r_[np.nan, LABELS[1:]], "cross_entropy"),
        (IMAGES[:, 0], np.eye(2)[LABELS], "cross_entropy"),
        (IMAGES.reshape(40, 64), IMAGES.reshape(40, 64), "encoder"),
    ],
)
def test_arrays_get_a_starter_that_trains(run, x, y, word):
    np.savez("a.npz", x=x, y=y)
    trained = run(*next_of(run("init", "--data", "a.npz")), "--epochs", 1)
    assert trained.status == 0, trained.err
    assert word in Path("specs/a.yaml").read_text()


@pytest.mark.parametrize("data", ["a.npz", "t.csv"])
def test_the_shape_that_is_advised_for_images_trains(run, data):
    np.savez("a.npz", x=IMAGES, y=LABELS)
    write_table(np.zeros(40), *IMAGES.reshape(40, 64).T[1:], LABELS)
    layers = "[conv2d: {out_channels: 2, kernel_size: 3}, flatten, linear: 2]"
    spec, command = Path("net.yaml"), ("train", "net.yaml", "--data", data)
    spec.write_text(f"name: Net\ninput: [1, 28, 28]\nlayers: {layers}")
    assert "input: [1, 8, 8]" in run(*command).err
    spec.write_text(spec.read_text().replace("28", "8"))
    assert run(*command, "--epochs", 1).status == 0


def test_an_autoencoder_is_told_what_to_train_on(run):
    run("init", "-t", "autoencoder")
    write_table(*IMAGES.reshape(40, 64).T, LABELS)
    err = run("train", "specs/autoencoder.yaml", "--data", "t.csv").err
    assert "x=x, y=x" in err and "last layer" not in err


def test_a_guessed_target_is_doubted_first(run):
    run("init", "-t", "classifier")
    write_table(LABELS, *IMAGES[:, 0].T)
    command = ("train", "specs/classifier.yaml", "--data", "t.csv")
    assert "help: the target was a guess, so name it with --target" in run(*command).err
    assert "guess" not in run(*command, "--target", "c8").err


def test_the_rate_that_is_advised_teaches_a_neuron(run):
    spec, command = Path("and.yaml"), ("train", "and.yaml", "--data", "t.csv")
    spec.write_text("name: Neuron\ninput: 2\nlayers: [linear: 1, sigmoid]\n")
    write_table([0, 0, 1, 1], [0, 1, 0, 1], [0, 0, 0, 1])
    advice = re.search("still falling.* as in (.*)", run(*command).err)[1]
    spec.write_text(spec.read_text() + advice)
    assert "warning" not in run(*command).err
