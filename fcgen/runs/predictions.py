"""The CSV file that `predict` writes: its header and its cells."""

import csv
import math
import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import dropwhile
from pathlib import Path

import numpy as np

from fcgen.data.apply.stored import Inputs
from fcgen.data.apply.table_inputs import TableInputs
from fcgen.data.apply.targets import Classes, Target
from fcgen.data.values import Array

_PLAIN_NUMBER = re.compile(r"[-+]?[0-9]*\.?[0-9]+([eE][-+]?[0-9]+)?")
_FORMULA_STARTS = tuple("=+-@＝＋－＠")
_HEADER_READ = 2**16  # characters


def header_of(inputs: Inputs, target: Target) -> list[str]:
    if target.shape:
        names = list(map(str, range(math.prod(target.shape))))
        if isinstance(inputs, TableInputs):
            names = [column.name for column in inputs.targets]
        header = [f"prediction_{name}" for name in names]
        if isinstance(target, Classes) and target.axis is None:
            header += [f"probability_{name}" for name in names]
        return header
    labels = target.labels if isinstance(target, Classes) else []
    return ["prediction", *(f"probability_{label}" for label in labels)]


def holds_predictions(path: Path, copied: Sequence[str]) -> bool:
    """Whether a file starts with such a header, after any of the `copied` columns."""
    with path.open(encoding="utf-8", errors="replace") as file:
        line = file.readline(_HEADER_READ)
    known = {as_text(name).casefold() for name in copied}
    names = dropwhile(lambda name: name.casefold() in known, next(csv.reader([line])))
    first, *later = list(names) or [""]
    if len(line) == _HEADER_READ:
        later = later[:-1]  # The last name was cut short.
    if first == "prediction":
        return all(name.startswith("probability_") for name in later)
    is_several = first.startswith("prediction_") and (later or first == "prediction_0")
    prefixes = ("prediction_", "probability_")
    return bool(is_several) and all(name.startswith(prefixes) for name in later)


def columns_of(target: Target, outputs: Array) -> list[Sequence[str | float]]:
    rows = len(outputs)
    if not isinstance(target, Classes):
        values = target.values(outputs).round(target.decimals).reshape(rows, -1)
        return list((values + 0.0).T.tolist())  # Adding 0 turns -0 into 0.
    shares = target.probabilities(outputs)
    labels = np.array([as_text(label) for label in target.labels], object)
    columns = list(labels[shares.argmax(axis=-1)].reshape(rows, -1).T.tolist())
    if target.shape and target.axis is not None:
        return columns  # A class at each position comes without probabilities.
    if target.shape:
        shares = shares[..., 1]  # That of "yes", for each flag.
    each = shares.astype(np.float32).reshape(rows, -1).T.tolist()
    return columns + [[f"{share:.7g}" for share in column] for column in each]


def typed_labels(target: Classes) -> Array:
    """The labels as numbers or booleans, if they are written just as Python would."""
    labels = target.labels
    if [label.lower() for label in labels] == ["false", "true"]:
        return np.array([False, True])
    for kind in (np.int64, np.float64):
        with suppress(ValueError, OverflowError):
            numbers = np.array(labels).astype(kind)
            if list(map(str, numbers.tolist())) == labels:
                return numbers
    return np.array(labels, object)


def as_text(label: str) -> str:
    """A spreadsheet would run a cell such as =1+1; an apostrophe keeps it text."""
    is_formula = len(label) > 1 and label.startswith(_FORMULA_STARTS)
    return f"'{label}" if is_formula and not _PLAIN_NUMBER.fullmatch(label) else label
