"""`fcgen.train`: the command, from Python."""

from collections.abc import Mapping
from inspect import signature
from os import PathLike
from pathlib import Path
from typing import Any

from fcgen.compiler.pipeline import with_variant
from fcgen.compiler.read.keywords import recipe_problems
from fcgen.data.request import DataRequest, Settings, as_source
from fcgen.errors import UsageError
from fcgen.runs.console import PythonConsole
from fcgen.runs.job import Job, run_job
from fcgen.runs.run import Run
from fcgen.text import suggest


def train(
    spec: str | PathLike[str],
    data: Any,
    *,
    target: str | list[str] | None = None,
    out: str | PathLike[str] | None = None,
    test: Any = None,
    epochs: int | None = None,
    seed: int | None = None,
    folds: int | None = None,
    overrides: Mapping[str, Any] | None = None,
    variant: str | None = None,
    weights: str | PathLike[str] | None = None,
    device: str | None = None,
    resume: bool = False,
    **settings: Any,
) -> Run:
    """Train as `fcgen train` does, and save the run if `out` is given.

    `data` and `test` are paths, or pandas, Polars or Arrow tables. `overrides` is the
    command's `--set`, and `settings` takes the keys of a spec's `data` section.
    """
    recipe = {"epochs": epochs, "seed": seed, "folds": folds}
    given = {key: value for key, value in recipe.items() if value is not None}
    for problem in recipe_problems(given):
        raise UsageError(problem.message, problem.help)
    if resume and out is None:
        raise UsageError("resume needs the folder of the run", "give it as out")
    for key in settings.keys() - set(Settings._fields):
        known = [*signature(train).parameters, *Settings._fields]
        raise UsageError(f"train has no option {key}", suggest(key, known, "options"))
    request = DataRequest(
        as_source(data), as_source(test), Settings.of(settings, target=target)
    )
    job = Job(
        specs=[Path(spec)],
        data=request,
        assignments=with_variant(overrides, variant),
        recipe={key: int(value) for key, value in given.items()},
        weights=None if weights is None else Path(weights),
        out=None if out is None else Path(out),
        saves=out is not None,
        device=device,
        resume=resume,
    )
    return run_job(job, PythonConsole())
