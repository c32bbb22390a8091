"""`fcgen predict`: from a run folder and a data file to CSV, a piece at a time."""

import csv
import shutil
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryFile
from typing import NamedTuple, TextIO

from fcgen.data.apply.features import Surprises
from fcgen.data.apply.new_data import Piece, pieces
from fcgen.errors import UsageError
from fcgen.project.files import replacing
from fcgen.runs.console import Console
from fcgen.runs.predictions import as_text, columns_of, header_of, holds_predictions
from fcgen.runs.predictor import Predictor, load_predictor
from fcgen.runs.stored import read_run
from fcgen.training import choose_device

_MOST_CELLS = 2**18


class NewRows(NamedTuple):
    path: Path
    encoding: str | None
    sheet: str | None
    copied: Sequence[str]  # columns to write ahead of the predictions


def predict_file(
    run: Path, data: NewRows, out: Path | None, device: str | None, console: Console
) -> None:
    """Write one row for each row of `data`, to `out` or else to the console."""
    chosen = choose_device(device)
    if out:
        _check_replaceable(out, data)
    predictor = load_predictor(read_run(run), chosen, console)
    # Held back until the end, lest a bad row leave half a result in a pipe.
    with TemporaryFile("w+", encoding="utf-8", newline="") as held:
        warnings = _write_predictions(predictor, data, held)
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


def _check_replaceable(out: Path, data: NewRows) -> None:
    """Nothing is lost by writing to a new or empty file, a device or a pipe."""
    if not out.is_file() or out.stat().st_size == 0:
        return
    if out.samefile(data.path):
        raise UsageError(f"-o would overwrite {out}, an input", "name another file")
    if not holds_predictions(out, data.copied):
        raise UsageError(
            f"-o would overwrite {out}, which is not a file of predictions, or has "
            "columns that --copy does not name",
            "name another file, or delete this one first",
        )


def _write_predictions(predictor: Predictor, data: NewRows, file: TextIO) -> list[str]:
    """Returns the warnings."""
    inputs, target = predictor.preparation.inputs, predictor.preparation.target
    header = header_of(inputs, target)
    if clashes := set(header).intersection(data.copied):
        raise UsageError(
            f"--copy {min(clashes)} would give two columns of that name",
            "rename it in the data",
        )
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow([*map(as_text, data.copied), *header])
    surprises, done = Surprises(), 0
    step = max(1, _MOST_CELLS // len(header))
    for piece in pieces(inputs, data.path, surprises, data.encoding, data.sheet):
        copied = [_cells(piece, column) for column in data.copied]
        for start in range(0, len(piece.x[0]), step):
            part = slice(start, start + step)
            encoded = [x[part] for x in piece.x]
            outputs = predictor.outputs(encoded, str(data.path), done)
            columns = [cells[part] for cells in copied] + columns_of(target, outputs)
            writer.writerows(zip(*columns, strict=True))
            done += len(outputs)
    return surprises.warnings()


def _cells(piece: Piece, column: str) -> Sequence[str | float]:
    if piece.table is None:
        raise UsageError("--copy takes a column, and arrays have none", "leave it out")
    return list(map(as_text, piece.table.text(piece.table.require(column))))
