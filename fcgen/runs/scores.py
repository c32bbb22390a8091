"""How well a model does, beside always giving the training split's usual answer."""

import math
from typing import NamedTuple, NotRequired, TypedDict

import numpy as np

from fcgen.data.answers import Answers
from fcgen.data.targets import Classes, Target
from fcgen.data.values import Array, Floats, Indices

Scores = dict[str, float | None]


class ScoresBySplit(TypedDict):
    validation: Scores
    test: NotRequired[Scores]


class Baseline(ScoresBySplit):
    answer: str


class Metrics(ScoresBySplit):
    """The content of metrics.json."""

    baseline: Baseline
    rows: dict[str, int]
    parameters: int
    training: dict[str, object]
    recipe: dict[str, object]
    columns: list[dict[str, str]]
    identity: dict[str, str]


class Scored(NamedTuple):
    model: Scores
    baseline: Scores


def score(
    target: Target, outputs: Array, answers: Answers, rows: Indices, usual: Array
) -> Scored:
    if isinstance(target, Classes):
        truth = target.encode(answers, rows)
        guesses = target.probabilities(outputs).argmax(axis=-1)
        return Scored(_accuracy(guesses, truth), _accuracy(usual, truth))
    values = answers.values[rows]
    return Scored(_errors(target.values(outputs), values), _errors(usual, values))


def usual_answer(target: Target, answers: Answers, train: Indices) -> Array:
    """The most common class, or the mean."""
    if not isinstance(target, Classes):
        return np.asarray(answers.values[train].mean(axis=0))
    classes = target.encode(answers, train)
    if target.axis is None:
        return np.asarray(classes.mean(axis=0) > 0.5, np.int64)
    return np.asarray(np.bincount(classes.ravel()).argmax())


def _accuracy(guesses: Array, truth: Indices) -> Scores:
    return {"accuracy": float(np.mean(guesses == truth))}


def _errors(predicted: Array, truth: Floats) -> Scores:
    squared = float(np.mean((predicted - truth) ** 2))
    spread = float(truth.var(axis=0).mean())
    return {"rmse": math.sqrt(squared), "r2": 1 - squared / spread if spread else None}
