"""Folds, groups and time, and the hints that a score may be too good."""

import numpy as np
import pytest

from fcgen.errors import Refusal
from tests.data.samples import ROWS, cycle, opened, table

DRAW = np.random.default_rng(0)
NOISE = DRAW.normal(size=ROWS).round(4)
PATIENTS = DRAW.integers(0, 25, ROWS)
DAYS = np.datetime64("2024-01-01") + np.arange(ROWS) // 2


def splits_of(dataset):
    holdout = dataset.holdout(0)
    return [holdout, dataset.holdout(1, holdout.train), *dataset.folds(4, 0)]


def test_folds_hold_out_each_row_once_and_each_class_evenly(tmp_path):
    labels = np.repeat(["a", "b", "c"], [65, 25, 10])
    dataset = opened(table(tmp_path, y=labels))
    folds = dataset.folds(5, 0)
    assert sorted(np.concatenate([held for _, held in folds])) == list(range(ROWS))
    for train, held in folds:
        assert sorted([*train, *held]) == list(range(ROWS))
        assert np.unique(labels[held], return_counts=True)[1].tolist() == [13, 5, 2]
    assert dataset.folds(5, 1)[0].validation.tolist() != folds[0].validation.tolist()


def test_a_group_stays_on_one_side_and_is_no_input(tmp_path):
    spelt = [f"P{n}x" if i % 2 else f"p{n}X" for i, n in enumerate(PATIENTS)]
    dataset = opened(table(tmp_path, who=spelt, y=NOISE), group="who")
    for train, held in splits_of(dataset):
        assert not set(PATIENTS[train]) & set(PATIENTS[held])
        assert 12 <= len(held) <= 28
    assert dataset.decisions[1].left_out == "groups the rows"
    with pytest.raises(Refusal, match="too few groups"):
        dataset.folds(26, 0)


def test_copies_join_their_groups(tmp_path):
    x, who = np.r_[NOISE[:80], NOISE[:20]], np.arange(ROWS) // 2
    path = table(tmp_path, x=x, z=x**2, who=who, y=x > 0)
    for train, held in splits_of(opened(path, group="who")):
        assert not set(x[train]) & set(x[held])
        assert not set(who[train]) & set(who[held])


@pytest.mark.parametrize("times", [DAYS, np.arange(ROWS) // 17 + 2018, NOISE])
def test_only_earlier_rows_train(tmp_path, times):
    times = DRAW.permutation(times)
    dataset = opened(table(tmp_path, at=times), time="at")
    for train, held in splits_of(dataset):
        assert times[train].max() < times[held].min()
    held = np.concatenate([held for _, held in dataset.folds(4, 0)])
    assert sorted(held) == np.flatnonzero(times >= times[held].min()).tolist()
    assert len(held) >= ROWS / 2


@pytest.mark.parametrize(
    ("times", "cause"),
    [(["", *DAYS[1:]], "line 2: .* blank"), (cycle("a", "b"), "neither dates nor")],
)
def test_every_row_needs_its_time(tmp_path, times, cause):
    with pytest.raises(Refusal, match=cause):
        opened(table(tmp_path, at=times), time="at")


LABELS = DRAW.choice(["yes", "no"], ROWS)
BY_PATIENT = DRAW.normal(size=(2, 25)).round(3)[:, PATIENTS]


@pytest.mark.parametrize(
    ("columns", "hint"),
    [
        ({"c": (LABELS == "yes") * 1, "y": LABELS}, "drop"),
        ({"c": np.where(LABELS == "yes", "late", ""), "y": LABELS}, "drop"),
        ({"c": np.where(LABELS == "yes", NOISE, np.nan), "y": LABELS}, "drop"),
        ({"c": NOISE, "y": NOISE > 0.2}, "drop"),
        ({"c": 1.19 * np.arange(ROWS), "y": np.arange(ROWS) + 0.5}, "drop"),
        ({"patient_id": PATIENTS, "y": NOISE}, "group"),
        (
            {"c": [f"N{n}" for n in PATIENTS], "a": BY_PATIENT[0], "b": BY_PATIENT[1]},
            "group",
        ),
        ({"c": DAYS, "y": NOISE}, "time"),
        ({"c": DAYS[::-1], "y": NOISE}, "time"),
        ({"c": DRAW.permutation(DAYS), "y": NOISE}, None),
        ({"c": [f"N{n}" for n in PATIENTS], "y": NOISE}, None),
        ({"c": NOISE, "y": NOISE + DRAW.normal(0, 0.3, ROWS)}, None),
        ({"c": NOISE, "y": NOISE + DRAW.normal(0, 0.5, ROWS) > 0}, None),
        ({"c": np.arange(ROWS) // 60, "y": ["a"] * 97 + ["b"] * 3}, None),
    ],
)
def test_hints(tmp_path, columns, hint):
    path, name = table(tmp_path, **columns), next(iter(columns))
    warnings = opened(path).warnings
    assert [w.partition("pass ")[2] for w in warnings] == (
        [f"--{hint} {name}"] if hint else []
    )
    if hint:
        assert opened(path, **{hint.replace("drop", "keep"): name}).warnings == []


def test_a_number_with_no_telling_name_may_group_the_rows(tmp_path):
    draw, patient = np.random.default_rng(0), np.arange(ROWS) // 5
    mrn, age, height = draw.integers(10, 9_999, (3, 20))[:, patient]
    [hint] = opened(table(tmp_path, mrn=mrn, age=age, height=height)).hints
    assert (hint.key, hint.column) == ("group", "mrn")
    assert not opened(table(tmp_path, age=age, twice=2 * age)).hints


def test_copies_suggest_no_group(tmp_path):
    a, b, x = np.random.default_rng(0).normal(size=(3, 20)).repeat(5, axis=1)
    assert not opened(table(tmp_path, a=a, b=b, x=x, y=a * b)).hints
