import json

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import fcgen as api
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


def test_the_training_file_is_known_even_with_rows_added(fcgen, trained):
    write_spec(epochs=1)
    columns = {**COLUMNS, "y": NOISY}
    write_table("data.csv", **columns)
    trained("--data data.csv --target y")
    write_table("more.csv", **{k: np.r_[x, x[:9]] for k, x in columns.items()})
    # As there are few values, new rows have the very inputs of old ones.
    write_table("new.csv", **{k: np.r_[x[1:], x] for k, x in columns.items()})
    write_table("few.csv", **{k: x[:9] + 1 for k, x in columns.items()})
    for name, is_known in {
        "data": True,
        "more": True,
        "new": False,
        "few": False,
    }.items():
        outcome = fcgen(f"evaluate run --data {name}.csv")
        assert outcome.status == 0, outcome.err
        assert ("rows that trained this run" in outcome.err) == is_known, name


@pytest.mark.parametrize("suffix", ["csv", "npz"])
def test_a_rare_value_that_training_saw_is_no_surprise(fcgen, trained, suffix):
    y, rare = np.random.default_rng(1).normal(size=2000), np.zeros(2000)

    def save(name, value):
        rare[7] = value
        if suffix == "csv":
            write_table(f"{name}.csv", near=y.round(1), rare=rare, y=y)
        else:
            np.savez(f"{name}.npz", x=np.c_[y.round(1), rare], y=y)

    save("data", -5)  # 45 deviations from the mean
    save("new", -500)
    write_spec(epochs=1, folds=2, batch_size=500)
    trained(f"--data data.{suffix}" + (" --target y" if suffix == "csv" else ""))
    assert fcgen(f"predict run --data data.{suffix}").err == ""
    assert "1 value far outside" in fcgen(f"predict run --data new.{suffix}").err


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_importance_is_the_harm_of_shuffling_a_column_of_the_table(fcgen):
    rows = 5000  # enough for one shuffle
    draw = np.random.default_rng(2)
    days, shop = draw.integers(0, 400, rows), draw.integers(0, 3, rows)
    table = pd.DataFrame(
        {
            "sold": pd.Timestamp("2020-01-01") + pd.to_timedelta(days, "D"),
            "shop": np.array(["a", "b", "c"])[shop],
            "size": np.where(days % 9, draw.normal(size=rows), np.nan),
            "y": days / 100 + shop + draw.normal(size=rows),
        }
    )
    write_spec(epochs=1, batch_size=500)
    run, new = api.train("net.yaml", table[:900], target="y"), table[::-1]
    report = run.evaluate(new, importance=True)
    order = np.random.default_rng(0).permutation(rows)
    for name in ("sold", "shop", "size"):
        shuffled = new.assign(**{name: new[name].to_numpy()[order]})
        fall = report["r2"] - run.evaluate(shuffled)["r2"]
        assert report["importance"][name] == pytest.approx(fall, abs=1e-6)
