import sys
from pathlib import Path
from typing import Annotated

import typer

from fcgen.cli.data_options import (
    Category,
    Drop,
    Encoding,
    Group,
    Keep,
    Missing,
    Number,
    Sheet,
    Target,
    Time,
)
from fcgen.cli.options import Assignments, parse_assignments

Data = Annotated[
    Path,
    typer.Option(
        "--data", metavar="FILE", help="A CSV, TSV, Parquet, .xlsx or NPZ file."
    ),
]
Device = Annotated[
    str | None,
    typer.Option(
        "--device", metavar="D", help="Such as cpu or cuda:1. Default: CUDA if present."
    ),
]


def train(
    specs: Annotated[
        list[Path],
        typer.Argument(metavar="SPEC...", help="One spec, or several to compare."),
    ],
    data: Data,
    target: Target = None,
    drop: Drop = None,
    keep: Keep = None,
    category: Category = None,
    number: Number = None,
    group: Group = None,
    time: Time = None,
    missing: Missing = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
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
    from fcgen.data.request import DataRequest, Settings
    from fcgen.runs.console import Console
    from fcgen.runs.job import Job, run_job

    settings = Settings.of(
        target=target,
        drop=drop,
        keep=keep,
        category=category,
        number=number,
        group=group,
        time=time,
        missing=missing,
        encoding=encoding,
        sheet=sheet,
    )
    request = DataRequest(data, test, settings)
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
