"""The lines that `train` and `evaluate` print."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from fcgen.data.dataset.base import Dataset, Line
from fcgen.runs.metrics import Metrics, ScoresBySplit
from fcgen.runs.scores import Scores
from fcgen.runs.splits import FoldRows
from fcgen.text import counted, joined, listed, printable, short, width
from fcgen.training import History

_MOST_LINES = 200
_LONGEST_NAME = 40
_MOST_CLASSES = 12
_SPLITS = ("validation", "test")
_PERCENTAGES = ("accuracy", "precision", "recall")


def describe_rows(dataset: Dataset, folds: Sequence[FoldRows]) -> str:
    train, choosing, scoring = map(len, folds[0])
    if len(folds) > 1:
        parts = [f"{counted(len(dataset.rows), 'row')} in {len(folds)} folds"]
        if dataset.times is not None:
            parts.append("of which the latest will predict")
    else:
        parts = [f"{counted(train, 'row')} to train on"]
        parts += [f"{choosing:,} to choose the epoch"] if choosing else []
        parts += [f"{scoring:,} to validate on"] if scoring else []
    if len(dataset.test):
        parts.append(f"{len(dataset.test):,} to test on")
    remark = "" if scoring else "; too few to hold any out for validation"
    return f"{dataset.name}: {', '.join(parts)}{remark}."


def describe_columns(columns: Sequence[Line]) -> list[str]:
    rows = [
        (name if len(name) <= _LONGEST_NAME else f"{name[:_LONGEST_NAME]}...", *rest)
        for name, *rest in columns
    ]
    if len(rows) > _MOST_LINES:
        kinds = Counter(kind for _, kind, _ in columns[20:-1])
        rest = ", ".join(f"{kind}: {count:,}" for kind, count in kinds.items())
        rows[20:-1] = [(f"{kinds.total():,} more", "", f"{rest}; see metrics.json")]
    return [f"  {line}" for line in _aligned(rows, left=3)]


def describe_training(histories: Sequence[History]) -> list[str]:
    outcomes = [history.outcome() for history in histories]
    if len(outcomes) == 1:
        return outcomes
    if len(set(outcomes)) == 1:
        return [f"Each fold: {outcomes[0]}"]
    if all(history.stopped == "epochs" and not history.goal for history in histories):
        kept = joined([f"{x.kept_epoch or x.epochs:,}" for x in histories], "and")
        epochs = counted(histories[0].epochs, "epoch")
        return [f"Each fold: Trained for {epochs}. Kept the weights of epochs {kept}."]
    return [f"Fold {number}: {each}" for number, each in enumerate(outcomes, 1)]


def describe_details(metrics: Metrics) -> list[str]:
    if targets := metrics.get("targets"):
        return ["", *_by_name("target", targets)]
    recall = metrics.get("recall", {})
    known = {label: share for label, share in recall.items() if share is not None}
    if len(known) > _MOST_CLASSES:
        known = dict(sorted(known.items(), key=lambda item: item[1]))
    shares = [f"{short(label)} {share:.1%}" for label, share in known.items()]
    return [f"Recall by class: {listed(shares, _MOST_CLASSES)}."] if shares else []


def describe_scores(runs: Mapping[str, Metrics]) -> list[str]:
    """One table: a row for each spec, and one for each baseline that differs."""
    rows = [
        (name, f"{metrics['parameters']:,}", _cells(metrics, metrics.get("spread", {})))
        for name, metrics in runs.items()
    ]
    for metrics in runs.values():
        baseline = metrics["baseline"]
        row = (f"baseline: {baseline['answer']}", "", _cells(baseline, {}))
        if row not in rows:
            rows.append(row)
    keys = list(dict.fromkeys(key for _, _, cells in rows for key in cells))
    keys.sort(key=lambda key: _SPLITS.index(key[0]))
    held_out = any(metrics["rows"]["validation"] for metrics in runs.values())
    names = {"validation": "validation" if held_out else "training", "test": "test"}
    table = [
        ["", "", *(names[split] for split, _ in keys)],
        ["", "parameters", *(measure for _, measure in keys)],
        *(
            [name, size, *(cells.get(key, "") for key in keys)]
            for name, size, cells in rows
        ),
    ]
    return _aligned(table, left=1)


def _cells(scores: ScoresBySplit, spread: Scores) -> dict[tuple[str, str], str]:
    by_split = {"validation": scores["validation"], "test": scores.get("test", {})}
    cells = {
        (split, measure): _formatted(measure, value)
        for split, measures in by_split.items()
        for measure, value in measures.items()
    }
    for measure, error in spread.items():
        if error is not None:
            shown = _formatted(measure, error)
            if measure == "rmse":
                shown = f"{float(f'{error:.2g}'):,.12g}"  # two digits, as in 1,200
            cells["validation", measure] += f" ± {shown}"
    return cells


def describe_evaluation(report: Mapping[str, Any], target: str) -> list[str]:
    """`target` names it, where there is only one."""
    measures = {k: v for k, v in report.items() if k not in ("rows", "importance")}
    main = measures.get("accuracy", measures.get("rmse"))
    targets = {target: measures}
    if isinstance(main, dict):
        targets = {name: {k: v[name] for k, v in measures.items()} for name in main}
    by_class = ("precision", "recall", "confusion")
    lines = _by_name(
        "target",
        {
            name: {k: v for k, v in each.items() if k not in by_class}
            for name, each in targets.items()
        },
    )
    for name, each in targets.items():
        if "recall" in each:
            lines += ["", *_by_class(name, each)]
    if importance := report.get("importance"):
        effect = "rise in loss" if "loss" in report else "fall in r2"
        rows = [(short(name), f"{harm:z.4f}") for name, harm in importance.items()]
        lines += ["", *_aligned([("shuffled column", effect), *rows], left=1)]
    return lines


def _by_class(target: str, measures: Mapping[str, Any]) -> list[str]:
    """With the confusion matrix beside it, if that is narrow enough."""
    labels = list(measures["recall"])
    table = [[short(target), "precision", "recall"]]
    for label in labels:
        shares = [_formatted(m, measures[m][label]) for m in ("precision", "recall")]
        table.append([short(label), *shares])
    if len(labels) <= _MOST_CLASSES:
        table[0] += ["  predicted as:", *(short(label, 16) for label in labels)]
        for row, counts in zip(table[1:], measures["confusion"], strict=True):
            row += ["", *(f"{count:,}" for count in counts)]
    return _aligned(table, left=1)


def _by_name(heading: str, scores: Mapping[str, Scores]) -> list[str]:
    measures = list(next(iter(scores.values())))
    rows = [
        [short(name), *(_formatted(m, each[m]) for m in measures)]
        for name, each in scores.items()
    ]
    return _aligned([[heading, *measures], *rows], left=1)


def _formatted(measure: str, value: float | None) -> str:
    if value is None:
        return "-"
    if measure in _PERCENTAGES:
        return f"{value:.1%}"
    if measure in ("r2", "auc"):
        return f"{value:z.3f}"
    return f"{value:,.0f}" if 1e3 <= abs(value) < 1e12 else f"{value:#.4g}"


def _aligned(rows: Sequence[Sequence[str]], left: int) -> list[str]:
    """The first `left` columns are flush left, and the others flush right."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(width, column)) for column in zip(*cells, strict=True)]
    lines = []
    for row in cells:
        padded = []
        for i, (cell, most) in enumerate(zip(row, widths, strict=True)):
            gap = " " * (most - width(cell))
            padded.append(cell + gap if i < left else gap + cell)
        lines.append("  ".join(padded).rstrip())
    return lines
