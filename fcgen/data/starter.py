"""The spec that `fcgen init --data` writes for a table."""

import re
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import yaml
from jinja2 import Environment, PackageLoader, StrictUndefined

from fcgen.compiler.read.scalars import scalar_value
from fcgen.data.apply.answers import Answers, from_array
from fcgen.data.apply.table_inputs import Input, TableInputs
from fcgen.data.cells import shown, shown_list
from fcgen.data.dataset.base import Line, Wanted
from fcgen.data.dataset.opening import read_requested
from fcgen.data.dataset.split import FEWEST_TO_SPLIT
from fcgen.data.dataset.tables import TableDataset
from fcgen.data.decide import names
from fcgen.data.decide.decided_table import GROUPS, decide_table
from fcgen.data.decide.roles import named_target
from fcgen.data.read.archives import Archive
from fcgen.data.read.table import Table
from fcgen.data.request import DataRequest
from fcgen.data.starter_sizes import sizes_for
from fcgen.data.values import Indices
from fcgen.errors import Refusal, UsageError
from fcgen.text import printable

TASKS = ("classifier", "regressor")
_INPUTS: tuple[Input, ...] = ("numbers", "flags")
_FOLDS = 5
_FEW_CLASSES = 10
_MOST_CANDIDATES = 40
_AS_GIVEN = ("keep", "number", "group", "time", "missing", "dates", "encoding", "sheet")
_ADVICE = {
    "drop": "Drop it if new rows will not have it yet.",
    "group": "To score on new ones:",
    "time": "To score on later rows:",
}
_PLAIN_WORD = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")


class Starter(NamedTuple):
    text: str
    notes: list[str]
    warnings: list[str]


class _Task(NamedTuple):
    name: str
    loss: str
    outputs: int
    reason: str


def starter_for(request: DataRequest, template: str | None) -> Starter:
    """`template` settles the task, which otherwise follows the target."""
    if template not in (None, *TASKS):
        raise UsageError(
            "the template for a table is classifier or regressor",
            f"run fcgen init -t {template} alone, and give --data to fcgen train",
        )
    table = read_requested(request)
    settings = request.settings._replace(
        target=request.settings.target or (_evident_target(table),),
        skewed=request.settings.skewed or "log",
    )
    request = request._replace(settings=settings)
    dataset = TableDataset(request, decide_table(table, request.settings))
    task = _choose_task(dataset.answers, dataset.rows, template)
    wanted = Wanted("the spec", (None,), "float32", channels_first=False)
    fitted = dataset.fit(wanted, dataset.rows)
    assert isinstance(fitted.inputs, TableInputs)
    numbers, flags = map(fitted.inputs.width_of, _INPUTS)
    sizes = sizes_for(len(dataset.rows), numbers, task.name == "classifier")
    environment = Environment(
        loader=PackageLoader("fcgen.templates", "starters"),
        undefined=StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    text = environment.get_template("table.yaml.j2").render(
        data=list(_data_section(dataset, fitted.lines, task.reason)),
        task=task.name,
        loss=task.loss,
        outputs=task.outputs,
        inputs={
            name: n for name, n in zip(_INPUTS, (numbers, flags), strict=True) if n
        },
        folds=_most_folds(dataset),
        **sizes._asdict(),
    )
    choice = f"A {task.name} for {shown(dataset.answers.name)}: {task.reason}."
    return Starter(text, [*dataset.notes, choice], dataset.warnings)


def template_for_arrays(path: Path) -> str:
    """The starters take their sizes from the data, so only the kind is to be chosen."""
    x, y = Archive(path).pair("x_train", "x")
    if x.ndim > 2:
        return "cnn"
    if np.array_equal(x, y):
        return "autoencoder"
    answers = from_array("y", y)
    rows = answers.known_rows()
    distinct = np.unique(answers.values[rows])
    # With no name to go by, any count of classes passes if they are numbered in turn.
    are_numbered = not answers.shape and any(
        np.array_equal(distinct, np.arange(len(distinct)) + first) for first in (0, 1)
    )
    return "classifier" if are_numbered or _are_classes(answers, rows) else "regressor"


def _evident_target(table: Table) -> str:
    if (column := named_target(table, set())) is not None:
        return table.names[column]
    if table.names[-1].casefold() == "y":
        return table.names[-1]
    candidates = [name for i, name in enumerate(table.names) if table.filled(i).any()]
    if len(candidates) > _MOST_CANDIDATES:
        half = _MOST_CANDIDATES // 2
        listing = f"{shown_list(candidates[:half], half)}, ..., "
        listing += shown_list(candidates[-half:], half)
    else:
        listing = shown_list(candidates, _MOST_CANDIDATES)
    if not table.has_header:
        listing = f"{listing} (the file has no header, so they are numbered)"
    raise UsageError(
        f"no column of {table.name} is called target, label or class",
        f"name the one to predict with --target. The candidates: {listing}",
    )


def _choose_task(answers: Answers, rows: Indices, template: str | None) -> _Task:
    distinct = answers.varied_values(rows)
    width, name = int(np.prod(answers.shape)), shown(answers.name)
    are_flags = set(distinct.tolist()) == {0, 1}
    if template == "regressor" or not (template or _are_classes(answers, rows)):
        if answers.words:
            message = f"the target {name} holds words, so it cannot have a regressor"
            raise Refusal(message, "leave out --template")
        reason = f"numbers from {distinct[0]:.6g} to {distinct[-1]:.6g}"
        return _Task("regressor", "mse", width, reason)
    if answers.shape and not are_flags:
        message = f"a classifier of several targets needs flags, but {name} are numbers"
        raise Refusal(message, "leave out --template")
    if answers.shape:
        return _Task(
            "classifier", "bce_with_logits", width, f"{width} yes-or-no answers"
        )
    answers.check_classes(rows, "leave out --template classifier")
    labels = [answers.label(value) for value in distinct.tolist()]
    reason = f"{len(labels):,} classes, {shown_list(labels, 3)}"
    return _Task("classifier", "cross_entropy", len(labels), reason)


def _are_classes(answers: Answers, rows: Indices) -> bool:
    distinct = np.unique(answers.values[rows])
    if answers.words is not None:
        return True
    if answers.shape:
        return set(distinct.tolist()) == {0, 1}
    if (distinct % 1).any():
        return False
    is_named = names.names_a_class(answers.name) and 2 * len(distinct) <= len(rows)
    return is_named or (answers.are_labels(rows) and len(distinct) <= _FEW_CLASSES)


def _most_folds(dataset: TableDataset) -> int:
    if len(dataset.rows) >= FEWEST_TO_SPLIT:
        for count in range(_FOLDS, 1, -1):
            try:
                return len(dataset.folds(count, seed=0))
            except Refusal:
                continue  # Too few groups, or times.
    return 1


def _data_section(dataset: TableDataset, lines: list[Line], why: str) -> Iterator[str]:
    settings, targets = dataset.request.settings, dataset.answers.names
    target = _text(targets[0]) if len(targets) == 1 else _flow(targets)
    yield _commented(f"target: {target}", why)

    remarks = {each.column.name: each.remark for each in dataset.decisions}
    kinds = {name: kind for name, kind, _ in lines}
    counts = Counter(name for name, _, _ in lines)
    drop = {
        name: reason
        for name, kind, reason in lines
        # A name that two columns share cannot be written.
        if kind == "left out" and counts[name] == 1 and reason != GROUPS
    }
    category = dict.fromkeys(settings.category, "") | {
        name: remark
        for name, remark in remarks.items()
        if remark and kinds[name] == "category"
    }
    for key, reasons in (("drop", drop), ("category", category)):
        if reasons:
            yield f"{key}:"
            for name, reason in reasons.items():
                yield _commented(f"  - {_text(name)}", reason)

    for key in _AS_GIVEN:
        if value := getattr(settings, key):
            yield f"{key}: {_text(value) if isinstance(value, str) else _flow(value)}"
    yield f"skewed: {settings.skewed}  # for numbers with a long tail: log, or keep"
    for name, kind, remark in lines:
        if kind == "date":
            yield f"# {shown(name)} is a date, which gives its {remark}."
        elif kind == "number" and remarks[name]:
            yield f"# In {shown(name)}: {remarks[name]}."
    for hint in dataset.hints:
        yield f"# {shown(hint.column)} {hint.reason}. {_ADVICE[hint.key]}"
        if hint.key != "drop":
            yield f"# {hint.key}: {_text(hint.column)}"


def _commented(line: str, reason: str) -> str:
    return f"{line}  # {printable(reason)}" if reason else line


def _flow(texts: tuple[str, ...]) -> str:
    return f"[{', '.join(map(_text, texts))}]"


def _text(text: str) -> str:
    """As YAML that is read back as this same text, on one line."""
    if _PLAIN_WORD.fullmatch(text) and scalar_value(text) == text:
        return text
    quoted = yaml.dump(
        text, default_style='"', allow_unicode=text.isprintable(), width=sys.maxsize
    )
    return quoted.strip()
