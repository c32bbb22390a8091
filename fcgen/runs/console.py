"""What `train` and `predict` say: results on stdout, and warnings on stderr."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple, TextIO

from fcgen.compiler.diagnostics import Diagnostic
from fcgen.data.datasets import Dataset, Line
from fcgen.data.split import Split
from fcgen.runs.scores import Metrics, ScoresBySplit
from fcgen.text import counted, printable, width
from fcgen.views.diagnostics import text

_MOST_LINES = 200
_LONGEST_NAME = 40
_SPLITS = ("validation", "test")


class Console(NamedTuple):
    out: TextIO
    err: TextIO

    def say(self, *lines: str) -> None:
        for line in lines:
            print(printable(line), file=self.out, flush=True)

    def warn(self, message: str) -> None:
        print(printable(f"warning: {message}"), file=self.err, flush=True)

    def show(self, diagnostics: Sequence[Diagnostic]) -> None:
        if diagnostics:
            text.write(diagnostics, self.err)


def describe_rows(dataset: Dataset, split: Split) -> list[str]:
    rows = f"{dataset.name}: {counted(len(split.train), 'row')} to train on"
    if len(split.validation):
        rows += f", {len(split.validation):,} to validate on"
    if len(dataset.test):
        rows += f", {len(dataset.test):,} to test on"
    if not len(split.validation):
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


def describe_scores(runs: Mapping[str, Metrics]) -> list[str]:
    """One table: a row for each spec, and one for each baseline that differs."""
    models = [
        (name, f"{metrics['parameters']:,}", _cells(metrics))
        for name, metrics in runs.items()
    ]
    baselines = {
        f"baseline: {metrics['baseline']['answer']}": _cells(metrics["baseline"])
        for metrics in runs.values()
    }
    rows = [*models, *((name, "", cells) for name, cells in baselines.items())]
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


def _cells(scores: ScoresBySplit) -> dict[tuple[str, str], str]:
    by_split = {"validation": scores["validation"], "test": scores.get("test", {})}
    return {
        (split, measure): _formatted(measure, value)
        for split, measures in by_split.items()
        for measure, value in measures.items()
    }


def _formatted(measure: str, value: float | None) -> str:
    if value is None:
        return "-"
    if measure == "accuracy":
        return f"{value:.1%}"
    if measure == "r2":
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
