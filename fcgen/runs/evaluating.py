"""`fcgen evaluate`: a run's scores on rows that come with their target."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from fcgen.data.apply.features import Surprises
from fcgen.data.apply.new_data import Labelled, labelled
from fcgen.data.apply.table_inputs import TableInputs, named_values
from fcgen.data.request import NewData
from fcgen.data.values import Array
from fcgen.errors import Refusal
from fcgen.runs import scores
from fcgen.runs.console import Console
from fcgen.runs.identity import sample_checksum
from fcgen.runs.predictor import Predictor
from fcgen.runs.preparation import Preparation
from fcgen.runs.scores import Comparison
from fcgen.runs.tasks import answers_for
from fcgen.text import counted

Evaluation = dict[str, Any]

_MOST_CONFUSED = 200  # classes; the matrix grows with their square
# A smaller table is shuffled several times, to steady the figure.
_SHUFFLED_ROWS = 5000
_MOST_SHUFFLES = 10


def evaluate(
    predictor: Predictor, new: NewData, console: Console, importance: bool
) -> Evaluation:
    """With several targets, each measure is a mapping from their names."""
    inputs, target = predictor.preparation.inputs, predictor.preparation.target
    name, surprises = new.name, Surprises()
    data = labelled(inputs, new, surprises)
    answers = answers_for(target, data.answers)
    rows = answers.known_rows()
    if not len(rows):
        raise Refusal(f"{name}: the target has no values", "use fcgen predict")

    def compared(encoded: Sequence[Array]) -> Comparison:
        outputs = predictor.outputs(encoded, name)[rows]
        return scores.compare(target, outputs, answers, rows)

    found = compared(data.x)
    report: Evaluation = {"rows": len(rows)}
    for each, comparison in found.by_target().items():
        for measure, value in _measures(comparison).items():
            report.setdefault(measure, {})[each] = value
    if not found.names:
        report |= _measures(found)
    if importance:
        if not isinstance(inputs, TableInputs):
            raise Refusal("--importance shuffles columns, and arrays have none")
        report["importance"] = _importance(inputs, data, found, compared)

    if _has_training_rows(predictor.preparation, data):
        console.warn(
            f"{name} has the rows that trained this run, which flatter its score; use "
            "new rows, or the validation score that train gave"
        )
        if predictor.preparation.data_rows == len(data.answers.values):
            surprises.far.clear()  # A held-out row may be far, but in the same units.
    for warning in surprises.warnings():
        console.warn(warning)
    if lost := len(answers.values) - len(rows):
        console.warn(f"left out {counted(lost, 'row')} whose target is missing")
    if unknown := int((~found.known_rows()).sum()):
        console.warn(
            f"{name} has {counted(unknown, 'row')} with a label that training did not "
            "see: wrong for accuracy and precision, and left out of the rest"
        )
    return report


def _has_training_rows(preparation: Preparation, data: Labelled) -> bool:
    """Whether it is the training file, in any format, or that with rows added."""
    count = preparation.data_rows
    if not 0 < count <= len(data.answers.values):
        return False
    found = sample_checksum(count, lambda few: (x[few] for x in data.x))
    return found == preparation.data_checksum


def _measures(found: Comparison) -> Evaluation:
    main = scores.main_scores(found)
    if not found.labels:
        mae = float(np.abs(found.guesses - found.truth).mean())
        return {"rmse": main["rmse"], "mae": mae, "r2": main["r2"]}
    counts, matrix = scores.class_counts(found), None
    if len(counts) <= _MOST_CONFUSED:
        matrix = scores.confusion(found, np.arange(len(counts))).tolist()
    return {
        **main,
        "loss": scores.log_loss(found),
        "auc": scores.auc(found),
        "precision": {label: each.precision for label, each in counts.items()},
        "recall": {label: each.recall for label, each in counts.items()},
        "confusion": matrix,
    }


def _importance(
    inputs: TableInputs,
    data: Labelled,
    found: Comparison,
    compared: Callable[[Sequence[Array]], Comparison],
) -> dict[str, float]:
    """How much worse the model does when a column is shuffled, the greatest first."""
    unshuffled, rows = _error(found), len(data.answers.values)
    random = np.random.default_rng(0)
    shuffles = min(_MOST_SHUFFLES, math.ceil(_SHUFFLED_ROWS / rows))
    orders = [random.permutation(rows) for _ in range(shuffles)]
    blocks = {f.name: data.x[number][:, part] for f, number, part in inputs.places()}
    harm = {}
    for column in inputs.columns:
        names, errors = named_values(column, np.empty(0)), []
        kept = {name: blocks[name].copy() for name in names if name in blocks}
        # In place, as to encode every column again for each would take far longer.
        for order in orders:
            for name, block in kept.items():
                blocks[name][:] = block[order]
            errors.append(_error(compared(data.x)))
        for name, block in kept.items():
            blocks[name][:] = block
        harm[column.name] = float(np.mean(errors)) - unshuffled
    return dict(sorted(harm.items(), key=lambda item: -item[1]))


def _error(found: Comparison) -> float:
    """The log loss, or the share of the variance that is left unexplained."""
    if found.labels and (loss := scores.log_loss(found)) is not None:
        return loss
    if (r2 := scores.main_scores(found).get("r2")) is not None:
        return 1 - r2
    raise Refusal(
        "--importance needs a target that varies, among values that the model knows",
        "give it more rows",
    )
