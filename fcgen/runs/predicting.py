"""`fcgen predict`: from a run folder and a data file to CSV, a piece at a time."""

import csv
import shutil
from pathlib import Path
from tempfile import TemporaryFile
from typing import TextIO

import numpy as np
import torch
from torch import Tensor, nn

from fcgen.data.applying import pieces
from fcgen.data.features import Surprises
from fcgen.data.values import Array
from fcgen.errors import Refusal, UsageError
from fcgen.project.files import replacing
from fcgen.runs.console import Console
from fcgen.runs.models import outputs_of
from fcgen.runs.predictions import columns_of, header_of, holds_predictions
from fcgen.runs.specs import mixing_of
from fcgen.runs.stored import StoredRun, read_run
from fcgen.runtime.loading import reason
from fcgen.training import choose_device

_MOST_CELLS = 2**18


def predict_file(
    run: Path, data: Path, out: Path | None, device: str | None, console: Console
) -> None:
    """Write one row for each row of `data`, to `out` or else to the console."""
    chosen = choose_device(device)
    if out:
        _check_replaceable(out, data)
    stored = read_run(run)
    if mixing := mixing_of(stored.network):  # Only an earlier fcgen trained these.
        console.warn(f"{mixing.message}; {mixing.help}, and train again")
    # Held back until the end, lest a bad row leave half a result in a pipe.
    with TemporaryFile("w+", encoding="utf-8", newline="") as held:
        warnings = _write_predictions(stored, data, held, chosen)
        held.seek(0)
        if out is None:
            shutil.copyfileobj(held, console.out)
        else:
            _check_replaceable(out, data)  # Again, as time has passed.
            with (
                replacing(out) as draft,
                draft.open("w", encoding="utf-8", newline="") as file,
            ):
                shutil.copyfileobj(held, file)
    for warning in warnings:
        console.warn(warning)


def _check_replaceable(out: Path, data: Path) -> None:
    """Nothing is lost by writing to a new or empty file, a device or a pipe."""
    if not out.is_file() or out.stat().st_size == 0:
        return
    if out.samefile(data):
        raise UsageError(f"-o would overwrite {out}, an input", "name another file")
    if not holds_predictions(out):
        raise UsageError(
            f"-o would overwrite {out}, which is not a file of predictions",
            "name another file, or delete this one first",
        )


def _write_predictions(
    stored: StoredRun, data: Path, file: TextIO, device: torch.device
) -> list[str]:
    """Returns the warnings."""
    model, preparation = stored.load_model().to(device), stored.preparation
    surprises = Surprises()
    header = header_of(preparation.target)
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(header)
    done = 0
    step = max(1, _MOST_CELLS // len(header))
    for rows in pieces(preparation.inputs, data, surprises):
        parts = (
            torch.split(torch.from_numpy(x), step) for x in preparation.shaped(rows.x)
        )
        for piece in zip(*parts, strict=True):
            outputs = _outputs(stored, model, piece)
            lost = np.isnan(outputs) | np.isposinf(outputs)
            if lost.any():
                raise Refusal(
                    f"{data}: the model's output for row "
                    f"{done + np.argwhere(lost)[0, 0] + 1:,} is not a number",
                    "look in that row for a value far outside the training data",
                )
            writer.writerows(zip(*columns_of(preparation.target, outputs), strict=True))
            done += len(outputs)
    return surprises.warnings()


def _outputs(stored: StoredRun, model: nn.Module, inputs: tuple[Tensor, ...]) -> Array:
    try:
        return outputs_of(model, inputs).numpy()
    except Refusal:
        raise
    except Exception as error:  # noqa: BLE001  A custom module may raise anything.
        raise Refusal(
            f"the model of {stored.path} fails on these rows: {reason(error)}"
        ) from None
