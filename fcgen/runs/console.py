"""What `train` says: decisions and scores on stdout, progress and warnings on stderr."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple, TextIO

from fcgen.data.datasets import Dataset, Line
from fcgen.text import counted, printable, width

_MOST_LINES = 200
_LONGEST_NAME = 40
_SPLITS = ("validation", "test")


class Finished(NamedTuple):
    spec: Path
    folder: Path
    metrics: dict[str, Any]


class Console(NamedTuple):
    out: TextIO
    err: TextIO

    def say(self, *lines: str) -> None:
        for line in lines:
            print(printable(line), file=self.out, flush=True)

    def warn(self, message: str) -> None:
        print(printable(f"warning: {message}"), file=self.err, flush=True)


def describe_rows(dataset: Dataset) -> list[str]:
    rows = f"{dataset.request.path}: {counted(len(dataset.train), 'row')} to train on"
    if len(dataset.validation):
        rows += f", {len(dataset.validation):,} to validate on"
    if len(dataset.test):
        rows += f", {len(dataset.test):,} to test on"
    if not len(dataset.validation):
        rows += "; too few to hold any out for validation"
    return [f"{rows}.", *dataset.notes]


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


def describe_scores(runs: Sequence[Finished]) -> list[str]:
    """One table: a row for each spec, and one for each baseline that differs."""
    models = [
        (run.spec.stem, f"{run.metrics['parameters']:,}", _cells(run.metrics))
        for run in runs
    ]
    baselines = {
        f"baseline: {baseline['answer']}": _cells(baseline)
        for baseline in (run.metrics["baseline"] for run in runs)
    }
    rows = [*models, *((name, "", cells) for name, cells in baselines.items())]
    keys = list(dict.fromkeys(key for _, _, cells in rows for key in cells))
    keys.sort(key=lambda key: _SPLITS.index(key[0]))
    held_out = runs[0].metrics["rows"]["validation"]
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


def _cells(scores: dict[str, Any]) -> dict[tuple[str, str], str]:
    formats = {"accuracy": ".1%", "r2": "z.3f"}
    return {
        (split, measure): "-"
        if value is None
        else f"{value:{formats.get(measure, _digits(value))}}"
        for split in _SPLITS
        for measure, value in scores.get(split, {}).items()
    }


def _digits(value: float) -> str:
    return ",.0f" if 1e3 <= abs(value) < 1e12 else "#.4g"


def _aligned(rows: Sequence[Sequence[str]], left: int) -> list[str]:
    """The first `left` columns are flush left, and the others flush right."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(width, column)) for column in zip(*cells, strict=True)]
    lines = []
    for row in cells:
        gaps = [
            " " * (most - width(cell)) for cell, most in zip(row, widths, strict=True)
        ]
        padded = [c + gaps[i] if i < left else gaps[i] + c for i, c in enumerate(row)]
        lines.append("  ".join(padded).rstrip())
    return lines
