"""The CSV file that `predict` writes: its header and its cells."""

import csv
import math
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from fcgen.data.targets import Classes, Target
from fcgen.data.values import Array

_PLAIN_NUMBER = re.compile(r"[-+]?[0-9]*\.?[0-9]+([eE][-+]?[0-9]+)?")
_FORMULA_STARTS = tuple("=+-@＝＋－＠")
_LATER_NAME = re.compile(r"prediction_[0-9]+|probability_.*")
_HEADER_READ = 2**16  # characters


def header_of(target: Target) -> list[str]:
    if target.shape:
        names = [f"prediction_{i}" for i in range(math.prod(target.shape))]
        if isinstance(target, Classes) and target.axis is None:
            names += [f"probability_{i}" for i in range(len(names))]
        return names
    labels = target.labels if isinstance(target, Classes) else []
    return ["prediction", *(f"probability_{label}" for label in labels)]


def holds_predictions(path: Path) -> bool:
    """Whether a file starts with a header that `header_of` could have given."""
    with path.open(encoding="utf-8", errors="replace") as file:
        line = file.readline(_HEADER_READ)
    first, *later = next(csv.reader([line])) or [""]
    if len(line) == _HEADER_READ:
        later = later[:-1]  # The last name was cut short.
    is_first = first in ("prediction", "prediction_0")
    return is_first and all(map(_LATER_NAME.fullmatch, later))


def columns_of(target: Target, outputs: Array) -> list[Sequence[str | float]]:
    rows = len(outputs)
    if not isinstance(target, Classes):
        values = target.values(outputs).round(target.decimals).reshape(rows, -1)
        return list((values + 0.0).T.tolist())  # Adding 0 turns -0 into 0.
    shares = target.probabilities(outputs)
    labels = np.array([_as_text(label) for label in target.labels], object)
    columns = list(labels[shares.argmax(axis=-1)].reshape(rows, -1).T.tolist())
    if target.shape and target.axis is not None:
        return columns  # A class at each position comes without probabilities.
    if target.shape:
        shares = shares[..., 1]  # That of "yes", for each flag.
    each = shares.astype(np.float32).reshape(rows, -1).T.tolist()
    return columns + [[f"{share:.7g}" for share in column] for column in each]


def _as_text(label: str) -> str:
    """A spreadsheet would run a label such as =1+1; an apostrophe keeps it text."""
    is_formula = len(label) > 1 and label.startswith(_FORMULA_STARTS)
    return f"'{label}" if is_formula and not _PLAIN_NUMBER.fullmatch(label) else label
