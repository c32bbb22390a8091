"""`fcgen predict`: from a run folder and a data file to CSV, a piece at a time."""

import csv
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryFile

from fcgen.data.apply.features import Surprises
from fcgen.data.apply.new_data import Piece, pieces
from fcgen.data.request import NewData
from fcgen.errors import UsageError
from fcgen.project.files import replacing
from fcgen.runs.console import Console
from fcgen.runs.predictions import as_text, columns_of, header_of, holds_predictions
from fcgen.runs.predictor import Predictor, load_predictor
from fcgen.runs.stored import read_run
from fcgen.training import choose_device

_MOST_CELLS = 2**18


def predict_file(
    run: Path,
    data: NewData,
    copied: Sequence[str],
    out: Path | None,
    device: str | None,
    console: Console,
) -> None:
    """Write each row's `copied` cells and predictions, to `out` or else the console."""
    chosen = choose_device(device)
    if out:
        _check_replaceable(out, data, copied)
    predictor, surprises = load_predictor(read_run(run), chosen, console), Surprises()
    # Held back until the end, lest a bad row leave half a result in a pipe.
    with TemporaryFile("w+", encoding="utf-8", newline="") as held:
        rows = _rows(predictor, data, copied, surprises)
        csv.writer(held, lineterminator="\n").writerows(rows)
        held.seek(0)
        if out is None:
            shutil.copyfileobj(held, console.out)
        else:
            _check_replaceable(out, data, copied)  # Again, as time has passed.
            with (
                replacing(out) as draft,
                draft.open("w", encoding="utf-8", newline="") as file,
            ):
                shutil.copyfileobj(held, file)
    for warning in surprises.warnings():
        console.warn(warning)


def _check_replaceable(out: Path, data: NewData, copied: Sequence[str]) -> None:
    """Nothing is lost by writing to a new or empty file, a device or a pipe."""
    if not out.is_file() or out.stat().st_size == 0:
        return
    if out.samefile(data.name):
        raise UsageError(f"-o would overwrite {out}, an input", "name another file")
    if not holds_predictions(out, copied):
        raise UsageError(
            f"-o would overwrite {out}, which is not a file of predictions, or has "
            "columns that --copy does not name",
            "name another file, or delete this one first",
        )


def _rows(
    predictor: Predictor, data: NewData, copied: Sequence[str], surprises: Surprises
) -> Iterator[Sequence[str | float]]:
    """The header, and then a row for each of the data's."""
    inputs, target = predictor.preparation.inputs, predictor.preparation.target
    header = header_of(inputs, target)
    if clashes := set(header).intersection(copied):
        raise UsageError(
            f"--copy {min(clashes)} would give two columns of that name",
            "rename it in the data",
        )
    yield [*map(as_text, copied), *header]
    step, done = max(1, _MOST_CELLS // len(header)), 0
    for piece in pieces(inputs, data, surprises):
        cells = [_cells(piece, column) for column in copied]
        for start in range(0, len(piece.x[0]), step):
            part = slice(start, start + step)
            outputs = predictor.outputs([x[part] for x in piece.x], data.name, done)
            ahead = (each[part] for each in cells)
            yield from zip(*ahead, *columns_of(target, outputs), strict=True)
            done += len(outputs)


def _cells(piece: Piece, column: str) -> Sequence[str | float]:
    if piece.table is None:
        raise UsageError("--copy takes a column, and arrays have none", "leave it out")
    return list(map(as_text, piece.table.text(piece.table.require(column))))
