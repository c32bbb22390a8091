import json
import sys
from pathlib import Path
from shlex import quote
from typing import Annotated

import typer

from fcgen.cli import data_options as table
from fcgen.cli.messages import say
from fcgen.cli.options import (
    LARGEST_SEED,
    Assignments,
    Variant,
    argument,
    format_option,
    option,
    parse_overrides,
)
from fcgen.compiler.catalog.training import TOO_MANY_FOLDS
from fcgen.project.specs import check_exists
from fcgen.text import counted, printable_json

Data = Annotated[
    Path,
    option(
        "--data FILE", "A CSV, TSV, Parquet or .xlsx file, or an NPZ file with x and y."
    ),
]
RunFolder = Annotated[Path, argument("RUN", "A folder that train wrote.")]
Device = Annotated[
    str | None, option("--device D", "Such as cpu or cuda:1. Default: CUDA if present.")
]


def train(
    context: typer.Context,
    specs: Annotated[
        list[Path], argument("SPEC...", "One spec, or several to compare.")
    ],
    data: Data,
    target: table.Target = None,
    drop: table.Drop = None,
    keep: table.Keep = None,
    category: table.Category = None,
    number: table.Number = None,
    group: table.Group = None,
    time: table.Time = None,
    missing: table.Missing = None,
    dates: table.Dates = None,
    skewed: table.Skewed = None,
    encoding: table.Encoding = None,
    sheet: table.Sheet = None,
    test: Annotated[
        Path | None, option("--test FILE", "More data, only to score on.")
    ] = None,
    epochs: Annotated[
        int | None, option("--epochs N", "In place of the spec's.", min=1)
    ] = None,
    seed: Annotated[
        int | None,
        option("--seed N", "In place of the spec's.", min=0, max=LARGEST_SEED),
    ] = None,
    folds: Annotated[
        int | None,
        option(
            "--folds N",
            "Train N models, and score each on the rows that it left out.",
            min=1,
            max=TOO_MANY_FOLDS - 1,
        ),
    ] = None,
    weights: Annotated[
        Path | None,
        option(
            "--weights RUN|FILE",
            "Start from these weights; from a run, with its preparation too.",
        ),
    ] = None,
    assignments: Assignments = None,
    variant: Variant = None,
    out: Annotated[
        Path | None, option("-o --out RUN", "A new folder. Default: runs/<spec>.")
    ] = None,
    device: Device = None,
    resume: Annotated[
        bool, option("--resume", "Go on with a run that was interrupted.")
    ] = False,
) -> None:
    """Train on a table or arrays, and save the run with its scores."""
    for spec in specs:  # Before the seconds that importing torch takes.
        check_exists(spec)
    from fcgen.data.request import DataRequest, Settings
    from fcgen.runs.console import Console
    from fcgen.runs.job import Job, run_job

    request = DataRequest(data, test, Settings.of(table.given(context)))
    values = parse_overrides(assignments, variant)
    given = {"epochs": epochs, "seed": seed, "folds": folds}
    recipe = {key: value for key, value in given.items() if value is not None}
    job = Job(specs, request, values, recipe, weights, out, device, resume)
    run_job(job, Console(sys.stdout, sys.stderr))


def evaluate(
    run: RunFolder,
    data: Data,
    importance: Annotated[
        bool, option("--importance", "Show what shuffling each column costs.")
    ] = False,
    format: Annotated[str, format_option(("text", "json"))] = "text",
    encoding: table.Encoding = None,
    sheet: table.Sheet = None,
    device: Device = None,
) -> None:
    """Score a run on rows that come with their target."""
    from fcgen.data.request import NewData
    from fcgen.runs import evaluating
    from fcgen.runs.console import Console
    from fcgen.runs.predictor import load_predictor
    from fcgen.runs.report import describe_evaluation
    from fcgen.runs.stored import read_run
    from fcgen.training import choose_device

    console = Console(sys.stdout, sys.stderr)
    predictor = load_predictor(read_run(run), choose_device(device), console)
    rows = NewData(data, encoding, sheet)
    report = evaluating.evaluate(predictor, rows, console, importance)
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
        option(
            "--copy COLUMN",
            "Write a column, such as an ID, ahead of the predictions. May be repeated.",
        ),
    ] = None,
    out: Annotated[
        Path | None,
        option("-o --out FILE", "A new file, or earlier predictions. Default: stdout."),
    ] = None,
    encoding: table.Encoding = None,
    sheet: table.Sheet = None,
    device: Device = None,
) -> None:
    """Write a run's predictions for each row of a file, as CSV."""
    from fcgen.data.request import NewData
    from fcgen.runs.console import Console
    from fcgen.runs.predicting import predict_file

    rows = NewData(data, encoding, sheet)
    predict_file(run, rows, copy or (), out, device, Console(sys.stdout, sys.stderr))
    if out and out.is_file():
        say(f"Wrote {out}")
