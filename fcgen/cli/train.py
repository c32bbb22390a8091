import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from fcgen.cli.options import Assignments, parse_assignments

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
    from fcgen.runs.console import Console
    from fcgen.runs.job import Job, run_job

    request = DataRequest(data, test, target, drop or (), keep or (), category or ())
    values = parse_assignments(assignments)
    job = Job(specs, request, values, epochs, seed, out, device, resume)
    run_job(job, Console(sys.stdout, sys.stderr))


def predict(
    run: Annotated[
        Path, typer.Argument(metavar="RUN", help="A folder that train wrote.")
    ],
    data: Data,
    out: Annotated[
        Path | None,
        typer.Option(
            "-o",
            "--out",
            metavar="FILE",
            help="A new file, or earlier predictions. Default: stdout.",
        ),
    ] = None,
    device: Device = None,
) -> None:
    """Write a run's predictions for each row of a file, as CSV."""
    from fcgen.runs.console import Console
    from fcgen.runs.predicting import predict_file

    predict_file(run, data, out, device, Console(sys.stdout, sys.stderr))
