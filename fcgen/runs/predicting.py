"""`fcgen predict`: from a run folder and a data file to CSV, a piece at a time."""

import csv
import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load
from torch import nn

from fcgen.data.archives import Archive, is_npz
from fcgen.data.arrays import Array, ArrayInputs
from fcgen.data.features import Surprises
from fcgen.data.reading import Columns
from fcgen.data.table import open_table
from fcgen.data.targets import Classes, Target
from fcgen.errors import Refusal, UsageError
from fcgen.runs import folder
from fcgen.runs.models import build_model, outputs_of
from fcgen.runs.preparation import Preparation

_MOST_ROWS = 2**16
_MOST_INPUTS = 2**24
_MOST_CELLS = 2**18
_PLAIN_NUMBER = re.compile(r"[-+]?[0-9]*\.?[0-9]+([eE][-+]?[0-9]+)?")


def load_run(run: Path) -> tuple[nn.Module, Preparation]:
    if not (run / folder.PREPARATION).is_file():
        raise _not_a_run(run)
    path = run / folder.PREPARATION
    try:
        preparation = Preparation.from_json(path.read_bytes(), str(path))
        path = run / folder.MODEL
        model = build_model(path.read_text(encoding="utf-8"), preparation)
        path = run / folder.WEIGHTS
        model.load_state_dict(load(path.read_bytes()))
    except Refusal:
        raise
    except (
        LookupError,
        TypeError,
        ValueError,
        AttributeError,
        SyntaxError,
        RuntimeError,
        SafetensorError,
    ) as error:
        raise Refusal(
            f"{path} is damaged, or is from another run: {' '.join(str(error).split())[:200]}",
            "copy the run folder again, or train it again",
        ) from None
    return model.eval(), preparation


def _not_a_run(run: Path) -> Refusal:
    if folder.is_unfinished(run):
        return Refusal(f"{run} is not finished", "finish it with fcgen train --resume")
    help = "give a folder that fcgen train wrote"
    if inside := sorted(run.glob(f"*/{folder.PREPARATION}")):
        help = f"name one run in it, such as {inside[0].parent}"
    return UsageError(
        f"{run} is not a run folder: it has no {folder.PREPARATION}", help
    )


def write_predictions(
    run: Path, data: Path, file: TextIO, device: torch.device
) -> list[str]:
    """Write one row for each row of `data`, and return the warnings."""
    model, preparation = load_run(run)
    model.to(device)
    target = preparation.target
    surprises = Surprises()
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(header := _header(target))
    done = 0
    for inputs in _pieces(preparation, data, surprises):
        x = torch.from_numpy(inputs.reshape(len(inputs), *preparation.shape))
        for piece in torch.split(x, max(1, _MOST_CELLS // len(header))):
            outputs = outputs_of(model, piece).numpy()
            lost = np.isnan(outputs) | np.isposinf(outputs)
            if lost.any():
                raise Refusal(
                    f"{data}: the model's output for row "
                    f"{done + np.argwhere(lost)[0, 0] + 1:,} is not a number",
                    "look in that row for a value far outside the training data",
                )
            writer.writerows(zip(*_columns(target, outputs), strict=True))
            done += len(piece)
    return surprises.warnings()


def _pieces(
    preparation: Preparation, data: Path, surprises: Surprises
) -> Iterator[Array]:
    inputs = preparation.inputs
    if isinstance(inputs, ArrayInputs) != is_npz(data):
        form = "a table" if is_npz(data) else "an NPZ file"
        raise Refusal(f"the run was trained on {form}, and {data} is not one")
    if isinstance(inputs, ArrayInputs):
        archive = Archive(data)
        for x in archive.chunks(archive.first_of("x", "x_test", "x_train")):
            yield inputs.encode(x, data, surprises)
        return
    names = [feature.name for feature in inputs.features]
    with open_table(data, names, inputs.header) as table:
        surprises.notes += table.notes
        columns = Columns(table)
        step = max(1, min(_MOST_ROWS, _MOST_INPUTS // inputs.shape[0]))
        for start in range(0, table.rows, step):
            yield inputs.encode(
                columns, range(table.rows)[start : start + step], surprises
            )


def _header(target: Target) -> list[str]:
    if target.shape:
        names = [f"prediction_{i}" for i in range(math.prod(target.shape))]
        if isinstance(target, Classes) and target.axis is None:
            names += [f"probability_{i}" for i in range(len(names))]
        return names
    labels = target.labels if isinstance(target, Classes) else []
    return ["prediction", *(f"probability_{label}" for label in labels)]


def _columns(target: Target, outputs: Array) -> list[Any]:
    rows = len(outputs)
    if not isinstance(target, Classes):
        values = target.values(outputs).round(target.decimals).reshape(rows, -1)
        return list((values + 0.0).T.tolist())  # Adding 0 turns -0 into 0.
    shares = target.probabilities(outputs)
    labels = np.array([as_text(label) for label in target.labels], object)
    columns = list(labels[shares.argmax(axis=-1)].reshape(rows, -1).T.tolist())
    if target.shape:
        shares = shares[..., 1] if target.axis is None else shares[..., :0]
    each = shares.astype(np.float32).reshape(rows, shares.size // rows).T.tolist()
    return columns + [[f"{share:.7g}" for share in column] for column in each]


def as_text(label: str) -> str:
    """A spreadsheet would run a label such as =1+1; an apostrophe keeps it text."""
    runs = label.startswith(tuple("=+-@＝＋－＠")) and not _PLAIN_NUMBER.fullmatch(
        label
    )
    return f"'{label}" if runs and len(label) > 1 else label
