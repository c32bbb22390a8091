"""metrics.json, and the warnings that its scores call for."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, NotRequired, TypedDict

import numpy as np

from fcgen.data.cells import shown, shown_list
from fcgen.data.values import Array, Indices
from fcgen.runs.scores import (
    Comparison,
    Scores,
    auc,
    class_counts,
    finite,
    main_scores,
    standard_errors,
)

_CLEAR_LEAD = 2  # standard errors


class ScoresBySplit(TypedDict):
    validation: Scores
    test: NotRequired[Scores]


class Baseline(ScoresBySplit):
    answer: str


class Details(TypedDict, total=False):
    """More about the validation score. A run of format 1 has none of it."""

    spread: Scores
    recall: Scores
    targets: dict[str, Scores]


class Metrics(ScoresBySplit, Details):
    baseline: Baseline
    rows: dict[str, int]
    parameters: int
    training: dict[str, object]
    folds: list[dict[str, object]]
    recipe: dict[str, object]
    split_seed: int
    columns: list[dict[str, str]]
    identity: dict[str, str]


class Scored(NamedTuple):
    """The model and the baseline on the same rows."""

    model: Comparison
    baseline: Comparison
    loss: float | None  # the recipe's

    def scores(self) -> Scores:
        return {"loss": finite(self.loss), **_scores(self.model)}


def pooled(folds: Sequence[Scored]) -> Scored:
    """All the folds' rows, each with the prediction of the model that left it out."""
    models, baselines, losses = zip(*folds, strict=True)
    loss = np.average(losses, weights=[len(each.truth) for each in models])
    return Scored(_joined(models), _joined(baselines), float(loss))


def _joined(parts: Sequence[Comparison]) -> Comparison:
    shares = [part.probabilities for part in parts if part.probabilities is not None]
    return parts[0]._replace(
        truth=np.concatenate([part.truth for part in parts]),
        guesses=np.concatenate([part.guesses for part in parts]),
        probabilities=np.concatenate(shares) if shares else None,
    )


def _scores(found: Comparison) -> Scores:
    scores = main_scores(found) | ({"auc": auc(found)} if found.labels else {})
    return {measure: finite(value) for measure, value in scores.items()}


def details_of(found: Comparison, blocks: Indices | None) -> Details:
    """`blocks` is None if the rows are those that trained the model."""
    details = Details()
    if blocks is not None:
        details["spread"] = standard_errors(
            lambda rows: main_scores(found.of_rows(rows)), blocks
        )
    if found.names:
        targets = found.by_target()
        details["targets"] = {name: _scores(each) for name, each in targets.items()}
    elif found.labels:
        counts = class_counts(found)
        details["recall"] = {label: each.recall for label, each in counts.items()}
    return details


def warnings_of(scored: Scored, blocks: Indices | None) -> Iterator[str]:
    models = scored.model.by_target() or {"": scored.model}
    baselines = scored.baseline.by_target() or {"": scored.baseline}
    for name, model in models.items():
        subject = f"for {shown(name)}, the model" if name else "the model"
        if not _beats(model, baselines[name], blocks):
            usual = "the most common class" if model.labels else "the mean"
            yield f"{subject} is no better than the baseline ({usual}), beyond what chance explains"
        if missed := _never_predicted(model):
            yield (
                f"{subject} never predicts {shown_list(missed)}; give it more such "
                "rows, train for longer, or set the loss's weight"
            )


def _beats(model: Comparison, baseline: Comparison, blocks: Indices | None) -> bool:
    """By more than the luck of the split would explain."""

    def lead(rows: Array | slice) -> Scores:
        errors = [_error(each.of_rows(rows)) for each in (baseline, model)]
        return {"lead": errors[0] - errors[1]}

    luck = {} if blocks is None else standard_errors(lead, blocks)
    return (lead(slice(None))["lead"] or 0) > _CLEAR_LEAD * (luck.get("lead") or 0)


def _error(found: Comparison) -> float:
    scores = main_scores(found)
    return 1 - (scores["accuracy"] or 0) if found.labels else scores["rmse"] or 0


def _never_predicted(found: Comparison) -> list[str]:
    counts = class_counts(found) if found.labels else {}
    return [label for label, n in counts.items() if n.true and not n.predicted]
