import os
import shutil
import sys
import time
from pathlib import Path
from tempfile import TemporaryFile
from typing import Annotated, Any

import typer

from fcgen.cli.messages import show_diagnostics
from fcgen.cli.options import Assignments, parse_assignments
from fcgen.compiler.diagnostics import SpecError
from fcgen.errors import Refusal, UsageError
from fcgen.project.files import replacing

Data = Annotated[
    Path,
    typer.Option("--data", metavar="FILE", help="A CSV, TSV, Parquet or NPZ file."),
]
Device = Annotated[
    str | None,
    typer.Option(
        "--device", metavar="D", help="Such as cpu or cuda:1. Default: CUDA if present."
    ),
]


def _columns(flag: str, help: str) -> Any:
    return typer.Option(flag, metavar="COLUMN", help=f"{help} May be repeated.")


def train(
    specs: Annotated[
        list[Path],
        typer.Argument(metavar="SPEC...", help="One spec, or several to compare."),
    ],
    data: Data,
    target: Annotated[
        str | None,
        typer.Option(
            "--target",
            metavar="COLUMN",
            help="The column to predict: its name, or without a header its number "
            "from 0. Default: one called target, label or class, or else the last.",
        ),
    ] = None,
    drop: Annotated[list[str] | None, _columns("--drop", "Leave a column out.")] = None,
    keep: Annotated[
        list[str] | None, _columns("--keep", "Use a column that would be left out.")
    ] = None,
    category: Annotated[
        list[str] | None, _columns("--category", "Read a column as categories.")
    ] = None,
    test: Annotated[
        Path | None,
        typer.Option("--test", metavar="FILE", help="More data, only to score on."),
    ] = None,
    epochs: Annotated[
        int | None,
        typer.Option("--epochs", metavar="N", min=1, help="In place of the spec's."),
    ] = None,
    seed: Annotated[
        int | None,
        typer.Option(
            "--seed", metavar="N", min=0, max=2**32 - 1, help="In place of the spec's."
        ),
    ] = None,
    assignments: Assignments = None,
    out: Annotated[
        Path | None,
        typer.Option(
            "-o", "--out", metavar="RUN", help="A new folder. Default: runs/<spec>."
        ),
    ] = None,
    device: Device = None,
    resume: Annotated[
        bool, typer.Option("--resume", help="Go on with a run that was interrupted.")
    ] = False,
) -> None:
    """Train on a table or arrays, and save the run with its scores."""
    from fcgen.data.datasets import DataRequest
    from fcgen.project.checking import refuse_unknown
    from fcgen.runs.console import Console, describe_scores
    from fcgen.runs.job import Job, run_job
    from fcgen.runs.plans import read_spec
    from fcgen.training import choose_device, joined_processes

    given = {"epochs": epochs, "seed": seed}
    recipe = {key: value for key, value in given.items() if value is not None}
    request = DataRequest(data, test, target, drop or (), keep or (), category or ())
    with (
        joined_processes(choose_device(device)) as processes,
        open(os.devnull, "w", encoding="utf-8") as nowhere,
    ):
        leads = processes.rank == 0
        console = (
            Console(sys.stdout, sys.stderr) if leads else Console(nowhere, nowhere)
        )
        try:
            values = parse_assignments(assignments)
            read = [read_spec(path, values, recipe) for path in specs]
            refuse_unknown(set(values).difference(*(s.assignments for s in read)))
            if leads:
                show_diagnostics([found for spec in read for found in spec.warnings])
            finished = run_job(Job(read, request, out, resume), processes, console)
        except (Refusal, SpecError, OSError):
            if not leads:
                # Rank 0 has most likely met the same error. torchrun ends this process
                # once that one has said so; if it has not, this one speaks.
                time.sleep(10)
            raise
        if leads:
            console.say("", *describe_scores(finished))


def predict(
    run: Annotated[
        Path, typer.Argument(metavar="RUN", help="A folder that train wrote.")
    ],
    data: Data,
    out: Annotated[
        Path | None,
        typer.Option("-o", "--out", metavar="FILE", help="Default: stdout."),
    ] = None,
    device: Device = None,
) -> None:
    """Write a run's predictions for each row of a file, as CSV."""
    from fcgen.runs.console import Console
    from fcgen.runs.folder import is_part_of
    from fcgen.runs.predicting import write_predictions
    from fcgen.training import choose_device

    chosen = choose_device(device)
    if out and out.is_file() and (out.samefile(data) or is_part_of(out, run)):
        raise UsageError(f"-o would overwrite {out}, an input", "name another file")
    # Held back until the end, lest a bad row leave half a result in a pipe.
    with TemporaryFile("w+", encoding="utf-8", newline="") as held:
        warnings = write_predictions(run, data, held, chosen)
        held.seek(0)
        if out is None:
            shutil.copyfileobj(held, sys.stdout)
        else:
            with (
                replacing(out) as draft,
                draft.open("w", encoding="utf-8", newline="") as file,
            ):
                shutil.copyfileobj(held, file)
    for warning in warnings:
        Console(sys.stdout, sys.stderr).warn(warning)
