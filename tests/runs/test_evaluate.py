import json

import numpy as np
import pytest
from sklearn import metrics

from tests.runs.samples import ROWS, write_spec, write_table

DRAW = np.random.default_rng(0)
# Few values, so that probabilities tie.
STRONG, WEAK, IDLE = DRAW.integers(0, 4, (3, ROWS)) + 0.5
NOISY = STRONG + 0.5 * WEAK + DRAW.normal(0, 0.5, ROWS)
COLUMNS = {"idle": IDLE, "strong": STRONG, "weak": WEAK}


def evaluated(fcgen, options=""):
    outcome = fcgen(f"evaluate run --data data.csv --format json {options}")
    assert outcome.status == 0, outcome.err
    return json.loads(outcome.out)


@pytest.mark.parametrize("edges", [[3], [2, 3, 5]])
def test_classes_are_scored_as_by_scikit_learn(fcgen, trained, edges):
    labels = list("abcd")[: len(edges) + 1]
    truth = np.array(labels)[np.digitize(NOISY, edges)]
    write_spec(epochs=4, folds=2)
    write_table("data.csv", **COLUMNS, y=truth)
    tested = trained("--data data.csv --test data.csv")["test"]
    report = evaluated(fcgen, "--importance")
    predicted = fcgen("predict run --data data.csv")
    guesses = predicted.column("prediction")
    shares = np.array([predicted.column(f"probability_{x}", float) for x in labels]).T
    shares /= shares.sum(axis=1, keepdims=True)

    ranked = shares[:, 1] if len(labels) == 2 else shares
    expected = {
        "loss": metrics.log_loss(truth, shares),
        "accuracy": metrics.accuracy_score(truth, guesses),
        "auc": metrics.roc_auc_score(truth, ranked, multi_class="ovr"),
    }
    assert {key: report[key] for key in expected} == pytest.approx(expected, abs=1e-5)
    assert tested == pytest.approx(expected, abs=1e-5)
    by_class = metrics.precision_recall_fscore_support(truth, guesses, zero_division=0)
    for key, values in zip(("precision", "recall"), by_class, strict=False):
        assert report[key] == pytest.approx(dict(zip(labels, values, strict=True)))
    assert report["confusion"] == metrics.confusion_matrix(truth, guesses).tolist()
    assert list(report["importance"]) == ["strong", "weak", "idle"]

    text = fcgen("evaluate run --data data.csv --importance").out
    assert f"{report['accuracy']:.1%}" in text and "rise in loss" in text


@pytest.mark.parametrize("targets", [["y"], ["y", "z"]])
def test_numbers_are_scored_as_by_scikit_learn(fcgen, trained, targets):
    truth = {"y": NOISY, "z": 1000 * NOISY**2}
    write_spec(epochs=8)
    write_table("data.csv", **COLUMNS, **{name: truth[name] for name in targets})
    trained("--data data.csv --target " + " --target ".join(targets))
    report = evaluated(fcgen, "--importance")
    rows = fcgen("predict run --data data.csv").rows
    guesses = np.array([list(row.values()) for row in rows], float).T
    for key, measure in {
        "rmse": metrics.root_mean_squared_error,
        "mae": metrics.mean_absolute_error,
        "r2": metrics.r2_score,
    }.items():
        expected = {n: measure(truth[n], guesses[i]) for i, n in enumerate(targets)}
        expected = expected if len(targets) > 1 else expected["y"]
        assert report[key] == pytest.approx(expected, rel=1e-4)
    assert list(report["importance"]) == ["strong", "weak", "idle"]
    assert "fall in r2" in fcgen("evaluate run --data data.csv --importance").out


def test_rows_that_cannot_be_scored_are_counted(fcgen, trained):
    write_spec()
    write_table("data.csv", x=STRONG, y=np.where(STRONG > 2, "high", "low"))
    trained()
    write_table("data.csv", x=[0.5, 3.5, 3.5], y=["low", "new", ""])
    report = evaluated(fcgen)
    assert (report["rows"], report["accuracy"], report["auc"]) == (2, 0.5, None)
    assert report["recall"] == {"high": None, "low": 1}
    said = fcgen("evaluate run --data data.csv").err
    assert "1 row whose target is missing" in said and "1 row with a label" in said

    write_table("data.csv", x=[0.5, 3.5], other=[1, 2])
    outcome = fcgen("evaluate run --data data.csv")
    assert outcome.status and '"y"' in outcome.err
