import json
import runpy
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from sklearn.metrics import accuracy_score, log_loss, r2_score, root_mean_squared_error

from tests.runs.samples import ROWS, clusters, write_spec, write_table

ROOT = Path(__file__).parents[2]
ONE, MANY = "linear: 1", "linear: outputs"
LIVE_NORM = "batch_norm: {track_running_stats: false}"
IGNORED_MEAN = "{expr: prev - prev.mean(0), ignore: [samples-mix]}"
IGNORED_MIX = "{softmax: {dim: 0}, ignore: [samples-mix]}"
CUSTOM_MIX = "module: {class: torch.nn.Softmax, args: {dim: 0}}"


@pytest.mark.parametrize(
    ("labels", "ending", "loss", "chosen"),
    [
        (["1", "2", "3"], [MANY], None, "cross_entropy"),
        (["01", "05", "10"], [MANY], "cross_entropy", "cross_entropy"),
        (["ant", "bee", "cow"], [MANY, "softmax"], None, "nll"),
        (["ant", "bee", "cow"], [MANY, "log_softmax"], None, "nll"),
        (["ant", "bee", "cow"], [MANY, "log_softmax"], "nll", "nll"),
        (["ant", "bee", "cow"], [MANY, "sigmoid"], "bce", "bce"),
        (["no", "yes"], [ONE], None, "bce_with_logits"),
        (["no", "yes"], ["linear: 2"], None, "cross_entropy"),
        (["no", "yes"], ["linear: 2"], "bce_with_logits", "bce_with_logits"),
        (["-1", "+1"], [MANY], "bce_with_logits", "bce_with_logits"),
        (["1", "2"], [ONE, "sigmoid"], None, "bce"),
        (["0", "1"], [ONE, "sigmoid"], "mse", "mse"),
    ],
)
def test_classes_come_back_as_labels_with_probabilities(
    fcgen, trained, labels, ending, loss, chosen
):
    write_spec(ending, loss=loss)
    write_table("data.csv", **clusters(labels))
    write_table("test.csv", **(test := clusters(labels, seed=1)))
    metrics = trained("--data data.csv --test test.csv")
    predicted = fcgen("predict run --data test.csv")
    shares = np.array([predicted.column(f"probability_{x}", float) for x in labels]).T
    truth = [labels.index(label) for label in test["y"]]

    assert metrics["recipe"]["loss"] == chosen
    accuracy = accuracy_score(test["y"], predicted.column("prediction"))
    assert metrics["test"]["accuracy"] == accuracy > 0.95
    assert metrics["baseline"]["test"]["accuracy"] == pytest.approx(1 / len(labels))
    np.testing.assert_allclose(shares.sum(axis=1), 1, atol=1e-6)
    # Squashed twice, no probability could pass 0.74.
    assert np.median(shares.max(axis=1)) > 0.9
    if chosen in ("cross_entropy", "nll") or ONE in ending and chosen != "mse":
        expected = log_loss(truth, shares / shares.sum(axis=1, keepdims=True))
        assert metrics["test"]["loss"] == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("last", [[], ["sigmoid"], ["tanh"]])
def test_numbers_come_back_in_their_own_units(fcgen, trained, last):
    x = np.random.default_rng(0).uniform(0, 1e-3, ROWS)
    y = 5e6 + 3e8 * x
    write_spec([MANY, *last], epochs=60)
    write_table("data.csv", x=x, y=y)
    metrics = trained("--data data.csv --test data.csv")
    predicted = fcgen("predict run --data data.csv").column("prediction", float)
    assert list(metrics["validation"]) == ["loss", "rmse", "r2"]
    assert metrics["test"]["r2"] == pytest.approx(r2_score(y, predicted), abs=1e-5)
    rmse = root_mean_squared_error(y, predicted)
    assert metrics["test"]["rmse"] == pytest.approx(rmse, rel=1e-3)
    assert metrics["test"]["r2"] > 0.98
    assert metrics["baseline"]["test"]["rmse"] == pytest.approx(y.std(), rel=0.01)


@pytest.mark.parametrize(("ending", "loss"), [([ONE], None), ([MANY], "mse")])
def test_ratings_are_numbers_for_one_output_or_a_loss_on_numbers(trained, ending, loss):
    write_spec(ending, loss=loss)
    write_table("data.csv", **clusters([3, 4, 5]))
    assert trained()["validation"]["r2"] > 0.9


def test_a_class_that_is_only_held_out_still_has_an_output(fcgen, trained):
    write_spec(loss="cross_entropy", epochs=1)
    write_table("data.csv", x=np.arange(24) / 7, y=np.arange(24) % 15)
    trained()
    assert len(fcgen("predict run --data data.csv").rows[0]) == 1 + 15


def test_it_says_what_it_decided(fcgen):
    write_spec()
    write_table("data.csv", id=range(ROWS), **clusters(["a", "b"]))
    outcome = fcgen("train net.yaml --data data.csv --epochs 2")
    said = " ".join(outcome.out.split())
    for words in (
        "96 rows to train on, 24 to validate on",
        'No --target was given; using "y"',
        "id left out an ID",
        'colour category 2 values: "blue", "red"',
        "The data sets inputs = 3 and outputs = 2",
        "names no loss; using cross_entropy",
        "baseline: most common class 50.0%",
    ):
        assert words in said
    leak, *progress = outcome.err.splitlines()
    assert '"size" alone gives the target away' in leak
    assert [line[:9] for line in progress] == ["epoch 1/2", "epoch 2/2"]


@pytest.mark.parametrize(
    ("spec", "options", "words"),
    [
        ({"input": "[5]"}, "", ["[5]", "gives 3 values"]),
        ({"ending": ["linear: 10"]}, "", ["10 outputs", "needs 3"]),
        ({"loss": "mse"}, "", ["mse needs numbers", '"a"']),
        ({}, "--target colur", ["did you mean colour"]),
        ({"loss": "cross_entropy"}, "--target size", ["too many to be classes"]),
        ({"ending": ["linear: 4"]}, "--target size", ["4 outputs", "needs 1"]),
        ({}, "--drop size --drop colour", ["no column to learn from"]),
        ({"ending": [MANY, "module: {class: absent.Net}"]}, "", ["PYTHONPATH"]),
        ({"ending": [LIVE_NORM, MANY]}, "", ["net.yaml:7", "track_running_stats"]),
        ({"ending": [IGNORED_MEAN, MANY]}, "", ["mixes samples"]),
        ({"ending": [IGNORED_MIX, MANY]}, "", ["mixes samples"]),
        ({"ending": [CUSTOM_MIX, MANY]}, "", ["custom module", "mixes samples"]),
        ({"optimizer": {"sgd": 1e9}}, "--target size", ["learning rate"]),
    ],
)
def test_a_refusal_names_its_cause_and_leaves_nothing(fcgen, spec, options, words):
    write_spec(**spec)
    write_table("data.csv", **clusters(["a", "b", "c"]))
    outcome = fcgen(f"train net.yaml --data data.csv -o run {options}")
    assert outcome.status == 1
    assert [word for word in words if word not in outcome.err] == []
    assert not list(Path().glob("run*"))


@pytest.mark.parametrize(
    "layer",
    [
        "{expr: prev - prev.mean(0) if training else prev, ignore: [samples-mix]}",
        "module: {class: torch.nn.BatchNorm1d, args: {num_features: 16}}",
    ],
)
def test_samples_may_mix_while_training(trained, layer):
    write_spec([layer, MANY], epochs=1)
    write_table("data.csv", **clusters(["a", "b"]))
    assert trained()["training"]["epochs"] == 1


def test_the_folder_works_without_fcgen(fcgen, trained):
    write_spec()
    write_table("data.csv", **(data := clusters(["a", "b"])))
    trained()
    assert sorted(path.name for path in Path().glob("run*/*")) == [
        "confusion.svg",
        "loss.svg",
        "metrics.json",
        "model.py",
        "preparation.json",
        "spec.yaml",
        "weights.safetensors",
    ]
    saved = json.loads(Path("run/preparation.json").read_text())
    model = runpy.run_path("run/model.py")[saved["model"]](**saved["params"])
    model.load_state_dict(load_file("run/weights.safetensors"))
    size, colour = saved["inputs"]["features"]
    x = np.c_[
        (data["size"] - size["center"]) / size["scale"],
        data["colour"][:, None] == colour["values"],
    ]
    expected = model(torch.tensor(x).float()).softmax(1)[:, 1].tolist()
    found = fcgen("predict run --data data.csv").column("probability_b", float)
    assert found == pytest.approx(expected, abs=1e-6)
    curves = ElementTree.parse("run/loss.svg").findall("{*}polyline")
    assert [len(curve.get("points").split()) for curve in curves] == [25, 25]


def test_an_earlier_run_is_never_overwritten(fcgen, trained):
    write_spec(epochs=1)
    write_table("data.csv", **clusters(["a", "b"]))
    trained()
    before = Path("run/weights.safetensors").read_bytes()
    for options in ("-o run", "-o run --resume", "-o data.csv", "-o ."):
        assert fcgen(f"train net.yaml --data data.csv --seed 1 {options}").status
    assert Path("run/weights.safetensors").read_bytes() == before
    for seed in (0, 1):
        assert fcgen(f"train net.yaml --data data.csv --seed {seed}").status == 0
    assert Path("runs/net/weights.safetensors").read_bytes() == before
    assert Path("runs/net-2/weights.safetensors").read_bytes() != before


def test_several_specs_share_one_table(fcgen):
    write_spec(path="good.yaml")
    write_spec(path="idle.yaml", optimizer={"sgd": 0})
    write_table("data.csv", **clusters(["a", "b", "c"]))
    outcome = fcgen("train good.yaml idle.yaml --data data.csv -o both")
    good, idle, baseline = (line.split() for line in outcome.out.splitlines()[-5:-2])
    for row in (good, idle):
        metrics = json.loads(Path("both", row[0], "metrics.json").read_text())
        accuracy, spread = (metrics[k]["accuracy"] for k in ("validation", "spread"))
        assert row[3:6] == [f"{accuracy:.1%}", "±", f"{spread:.1%}"]
    assert good[3] != idle[3]
    assert baseline[-1] == "33.3%"
    assert "both/good" in fcgen("predict both --data data.csv").err


def test_a_test_label_that_training_never_saw_counts_as_wrong(fcgen):
    write_spec()
    write_table("data.csv", **clusters(["a", "b"]))
    write_table("test.csv", size=[1000, 1100], colour=["red"] * 2, y=["a", "z"])
    outcome = fcgen("train net.yaml --data data.csv --test test.csv -o run")
    assert "1 row with a label that training did not see" in outcome.err
    assert json.loads(Path("run/metrics.json").read_text())["test"]["accuracy"] == 0.5


def test_a_truth_table_trains_on_every_row(fcgen):
    spec = (ROOT / "specs/xor.yaml").read_text()
    Path("xor.yaml").write_text(
        spec.replace("lr: 0.1", "lr: 5").replace("1e-4", "1e-2")
    )
    Path("xor.csv").write_bytes((ROOT / "examples/xor.csv").read_bytes())
    assert "fell below" in fcgen("train xor.yaml --data xor.csv --epochs 5000").out
    assert fcgen("predict runs/xor --data xor.csv").column("prediction") == list("0110")


def test_the_example(fcgen):
    Path("examples").symlink_to(ROOT / "examples")
    fcgen("train examples/deliveries.yaml --data examples/deliveries.csv -o run")
    scores = json.loads(Path("run/metrics.json").read_text())["validation"]
    assert scores["accuracy"] > 0.75
    assert len(fcgen("predict run --data examples/new_deliveries.csv").rows) == 5


@pytest.mark.parametrize("form", ["labels", "words", "one-hot", "flags", "numbers"])
def test_arrays(fcgen, trained, form):
    x = np.random.default_rng(0).normal(50, 10, (400, 3))
    y = {
        "labels": x.argmax(1) + 5,
        "words": np.array(["a", "b", "c"])[x.argmax(1)],
        "one-hot": np.eye(3)[x.argmax(1)],
        "flags": (x > 50).astype(int),
        "numbers": x[:, :2] * [1, -1000],
    }[form]
    np.savez("d.npz", x_train=x[100:], y_train=y[100:], x_test=x[:100], y_test=y[:100])
    write_spec()
    scores = trained("--data d.npz")["test"]
    rows = fcgen("predict run --data d.npz").rows
    found = [[v for k, v in row.items() if k.startswith("prediction")] for row in rows]
    report = json.loads(fcgen("evaluate run --data d.npz --format json").out)
    measure = "r2" if form == "numbers" else "accuracy"
    each = (
        report[measure].values() if form in ("flags", "numbers") else [report[measure]]
    )
    assert np.mean(list(each)) == pytest.approx(scores[measure])
    truth = (x.argmax(1) if form == "one-hot" else y)[:100].reshape(100, -1)
    if form == "numbers":
        assert r2_score(truth, np.array(found, float)) > 0.99
    else:
        assert scores["accuracy"] == np.mean(found == truth.astype(str)) > 0.9


def test_tokens_with_a_class_at_each_position(fcgen, trained):
    Path("net.yaml").write_text(
        "name: Tagger\nparams: {tags: 2}\ninput: {shape: [seq], dtype: int64}\n"
        "layers: [embedding: {num_embeddings: 9, embedding_dim: 8}, linear: tags]\n"
        "train: {epochs: 30, optimizer: {adam: 0.05}}\n"
    )
    x = np.random.default_rng(0).integers(0, 9, (60, 5))
    np.savez("d.npz", x=x, y=x % 3)
    assert trained("--data d.npz")["validation"]["accuracy"] == 1
    found = fcgen("predict run --data d.npz").column("prediction_4", int)
    assert found == list(x[:, 4] % 3)
    np.savez("far.npz", x=np.r_[x, x + 1])
    assert "num_embeddings" in fcgen("predict run --data far.npz").err


@pytest.mark.parametrize(
    ("y", "cause"),
    [
        ([[0.2, 0.8], [0.6, 0.4]], "2 probabilities (soft labels)"),
        ([[1, 1, 0], [0, 1, 0]], "use loss: bce_with_logits"),
        ([-100, 0, 1], "ignore_index"),
    ],
)
def test_targets_that_are_not_one_class_a_row_are_named(fcgen, y, cause):
    write_spec(loss="cross_entropy")
    np.savez("d.npz", x=np.arange(len(y) * 20.0), y=np.array(y * 20))
    outcome = fcgen("train net.yaml --data d.npz")
    assert outcome.status == 1 and cause in outcome.err


def test_one_hot_rows_may_be_missing(trained):
    write_spec(loss="cross_entropy")
    y = np.array([[1, 0], [0, 1], [np.nan, np.nan]] * 20)
    np.savez("d.npz", x=np.nan_to_num(y), y=y)
    assert trained("--data d.npz")["validation"]["accuracy"] == 1
