import json
import sys
from pathlib import Path
from shlex import quote
from typing import Annotated

import typer

from fcgen.cli.data_options import (
    Category,
    Dates,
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
from fcgen.cli.options import Assignments, Variant, format_option, parse_overrides
from fcgen.compiler.catalog.training import TOO_MANY_FOLDS
from fcgen.text import counted, printable_json

Data = Annotated[
    Path,
    typer.Option(
        "--data", metavar="FILE", help="A CSV, TSV, Parquet, .xlsx or NPZ file."
    ),
]
RunFolder = Annotated[
    Path, typer.Argument(metavar="RUN", help="A folder that train wrote.")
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
    dates: Dates = None,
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
    folds: Annotated[
        int | None,
        typer.Option(
            "--folds",
            metavar="N",
            min=1,
            max=TOO_MANY_FOLDS - 1,
            help="Train N models, and score each on the rows that it left out.",
        ),
    ] = None,
    weights: Annotated[
        Path | None,
        typer.Option(
            "--weights",
            metavar="RUN|FILE",
            help="Start from these weights; from a run, with its preparation too.",
        ),
    ] = None,
    assignments: Assignments = None,
    variant: Variant = None,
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
        dates=dates,
        encoding=encoding,
        sheet=sheet,
    )
    request = DataRequest(data, test, settings)
    values = parse_overrides(assignments, variant)
    given = {"epochs": epochs, "seed": seed, "folds": folds}
    recipe = {key: value for key, value in given.items() if value is not None}
    job = Job(specs, request, values, recipe, weights, out, device, resume)
    run_job(job, Console(sys.stdout, sys.stderr))


def evaluate(
    run: RunFolder,
    data: Data,
    importance: Annotated[
        bool,
        typer.Option("--importance", help="Show what shuffling each column costs."),
    ] = False,
    format: Annotated[str, format_option(("text", "json"))] = "text",
    encoding: Encoding = None,
    sheet: Sheet = None,
    device: Device = None,
) -> None:
    """Score a run on rows that come with their target."""
    from fcgen.runs import evaluating
    from fcgen.runs.console import Console
    from fcgen.runs.predictor import load_predictor
    from fcgen.runs.report import describe_evaluation
    from fcgen.runs.stored import read_run
    from fcgen.training import choose_device

    console = Console(sys.stdout, sys.stderr)
    predictor = load_predictor(read_run(run), choose_device(device), console)
    report = evaluating.evaluate(
        predictor, data, console, importance=importance, encoding=encoding, sheet=sheet
    )
    if format == "json":
        print(printable_json(json.dumps(report, indent=2)))
        return
    console.say(f"{run} on {counted(report['rows'], 'row')} of {data}:", "")
    console.say(*describe_evaluation(report, predictor.preparation.target.name))
    console.say("", f"Next: fcgen export {quote(str(run))} -o model.onnx")


def predict(
    run: RunFolder,
    data: Data,
    copy: Annotated[
        list[str] | None,
        typer.Option(
            "--copy",
            metavar="COLUMN",
            help="Write a column, such as an ID, ahead of the predictions. May be "
            "repeated.",
        ),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(
            "-o",
            "--out",
            metavar="FILE",
            help="A new file, or earlier predictions. Default: stdout.",
        ),
    ] = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
    device: Device = None,
) -> None:
    """Write a run's predictions for each row of a file, as CSV."""
    from fcgen.runs.console import Console
    from fcgen.runs.predicting import NewRows, predict_file

    rows = NewRows(data, encoding, sheet, copy or ())
    predict_file(run, rows, out, device, Console(sys.stdout, sys.stderr))
