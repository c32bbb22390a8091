"""How near predictions come to the truth. The measures are scikit-learn's."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fcgen.data.apply.answers import Answers
from fcgen.data.apply.features import UNKNOWN
from fcgen.data.apply.targets import Classes, Target
from fcgen.data.values import Array, Floats, Indices

Scores = dict[str, float | None]  # None where a measure is not defined

_MOST_UNNAMED_TARGETS = 20


class Comparison(NamedTuple):
    """The truth and a guess at it, for some rows: class numbers, or else values."""

    truth: Array
    guesses: Array
    labels: list[str]  # none for numbers
    names: list[str]  # of several targets, which lie along the second axis
    probabilities: Floats | None = None  # with the classes on the last axis

    def of_rows(self, rows: Array | slice) -> "Comparison":
        return self._replace(
            truth=self.truth[rows], guesses=self.guesses[rows], probabilities=None
        )

    def known_rows(self) -> Array:
        """A mask that leaves out each row with a label that training did not see."""
        if not self.labels:
            return np.ones(len(self.truth), bool)
        known = (self.truth != UNKNOWN).reshape(len(self.truth), -1)
        return np.asarray(known.all(axis=1))

    def by_target(self) -> dict[str, "Comparison"]:
        shares = self.probabilities
        return {
            name: Comparison(
                self.truth[:, i],
                self.guesses[:, i],
                self.labels,
                [],
                None if shares is None else shares[:, i],
            )
            for i, name in enumerate(self.names)
        }


def compare(
    target: Target, outputs: Array, answers: Answers, rows: Indices
) -> Comparison:
    names = _target_names(target, answers)
    if not isinstance(target, Classes):
        return Comparison(answers.values[rows], target.values(outputs), [], names)
    shares = target.probabilities(outputs)
    truth = target.encode(answers, rows)
    return Comparison(truth, shares.argmax(axis=-1), target.labels, names, shares)


def _target_names(target: Target, answers: Answers) -> list[str]:
    """Of several targets: columns, or a few numbers or flags in an array."""
    is_sequence = isinstance(target, Classes) and target.axis is not None
    if len(target.shape) != 1 or is_sequence:
        return []
    if answers.names:
        return list(answers.names)
    [count] = target.shape
    names = [f"{target.name}_{i}" for i in range(count)]
    return names if count <= _MOST_UNNAMED_TARGETS else []


def usual_answer(target: Target, answers: Answers, train: Indices) -> Array:
    """The most common class, or the mean."""
    if not isinstance(target, Classes):
        return np.asarray(answers.values[train].mean(axis=0))
    classes = target.encode(answers, train)
    if target.axis is None:
        return np.asarray(classes.mean(axis=0) > 0.5, np.int64)
    return np.asarray(np.bincount(classes.ravel()).argmax())


def main_scores(found: Comparison) -> Scores:
    """Accuracy, or RMSE and R². Each of several targets counts the same in R²."""
    if found.labels:
        return {"accuracy": float(np.mean(found.guesses == found.truth))}
    squared = np.mean((found.guesses - found.truth) ** 2, axis=0)
    variance = found.truth.var(axis=0)
    rmse = math.sqrt(squared.mean())
    varies = np.ptp(found.truth, axis=0) > 0
    if not varies.any():
        return {"rmse": rmse, "r2": None}
    if found.names:
        unexplained = np.mean(squared[varies] / variance[varies])
    else:
        unexplained = squared.mean() / variance.mean()
    return {"rmse": rmse, "r2": 1 - float(unexplained)}


def _known(found: Comparison) -> tuple[Indices, Floats]:
    """The labels that the model has an output for, with their probabilities."""
    assert found.probabilities is not None
    known = found.truth != UNKNOWN
    return found.truth[known], found.probabilities[known]


def log_loss(found: Comparison) -> float | None:
    truth, shares = _known(found)
    if not len(truth):
        return None
    right = shares[np.arange(len(truth)), truth]
    return float(-np.log(right.clip(np.finfo(np.float64).eps)).mean())


def auc(found: Comparison) -> float | None:
    """The area under the ROC curve: the mean of each class's against the rest."""
    if found.names:
        areas = [a for a in map(auc, found.by_target().values()) if a is not None]
        return float(np.mean(areas)) if areas else None
    truth, shares = _known(found)
    present = np.unique(truth)
    if len(present) < 2:
        return None
    if len(found.labels) == 2:
        present = present[1:]
    return float(np.mean([_area(shares[:, i], truth == i) for i in present]))


def _area(shares: Floats, is_positive: Array) -> float:
    """How often a positive row ranks above a negative one. A tie counts half."""
    negatives, positives = np.sort(shares[~is_positive]), shares[is_positive]
    below = np.searchsorted(negatives, positives, "left")
    not_above = np.searchsorted(negatives, positives, "right")
    return float((below + not_above).mean() / (2 * len(negatives)))


class ClassCounts(NamedTuple):
    true: int
    predicted: int
    right: int

    @property
    def recall(self) -> float | None:
        return self.right / self.true if self.true else None

    @property
    def precision(self) -> float | None:
        if self.predicted:
            return self.right / self.predicted
        return 0.0 if self.true else None


def class_counts(found: Comparison) -> dict[str, ClassCounts]:
    truth, guesses = found.truth.ravel(), found.guesses.ravel()
    counts = (
        np.bincount(classes, minlength=len(found.labels)).tolist()
        for classes in (truth[truth != UNKNOWN], guesses, truth[truth == guesses])
    )
    return dict(zip(found.labels, map(ClassCounts, *counts), strict=True))


def confusion(found: Comparison, classes: Indices) -> Indices:
    """Among these classes: a row for each true one, a column for each predicted one."""
    size = len(classes)
    position = np.full(len(found.labels), size)  # The others share a last row, to cut.
    position[classes] = np.arange(size)
    known = found.truth != UNKNOWN
    cells = position[found.truth[known]] * (size + 1) + position[found.guesses[known]]
    counts = np.bincount(cells, minlength=(size + 1) ** 2)
    return counts.reshape(size + 1, -1)[:size, :size]


def standard_errors(scores_of: Callable[[Array], Scores], blocks: Indices) -> Scores:
    """By the jackknife: from how the scores move as each block of rows is left out."""
    numbers = np.unique(blocks)
    if len(numbers) < 2:
        return {}
    trials = [scores_of(blocks != number) for number in numbers]
    errors: Scores = {}
    for measure in trials[0]:
        values = np.array([trial[measure] for trial in trials], float)
        errors[measure] = finite(float(values.std()) * math.sqrt(len(values) - 1))
    return errors


def finite(value: float | None) -> float | None:
    """JSON has no NaN."""
    return value if value is not None and math.isfinite(value) else None
