"""Where a run lies, and what its files are called."""

import os
from collections.abc import Sequence
from itertools import count
from pathlib import Path

from fcgen.errors import UsageError

FORMAT = 2
MODEL = "model.py"
PREPARATION = "preparation.json"
METRICS = "metrics.json"
LOSSES = "loss.svg"
CONFUSION = "confusion.svg"
PREDICTED = "predicted.svg"
CHECKPOINT = "checkpoint.safetensors"  # in RUN.partial
SOURCES = "source"  # for a spec with includes, laid out as its project is
RUNS = Path("runs")


def weights_names(folds: int) -> list[str]:
    if folds == 1:
        return ["weights.safetensors"]
    return [f"folds/{number}.safetensors" for number in range(1, folds + 1)]


def spec_name(original: Path) -> str:
    return f"spec{original.suffix.lower()}"


def spec_in(run: Path) -> Path:
    """In format 1, the copy of the spec has whatever suffix the original had."""
    usual = [run / name for name in ("spec.yaml", "spec.yml", "spec.json", "spec")]
    candidates = [*usual, *sorted(run.glob("spec.*"))]
    return next((path for path in candidates if path.is_file()), usual[0])


def partial_of(run: Path) -> Path:
    """Work goes on in this folder, so that the run appears whole."""
    real = Path(os.path.realpath(run))
    return real.with_name(f"{real.name}.partial")


def is_unfinished(run: Path) -> bool:
    return (partial_of(run) / CHECKPOINT).exists()


def is_finished(run: Path) -> bool:
    return (run / METRICS).exists()


def choose_folders(specs: Sequence[Path], out: Path | None, resume: bool) -> list[Path]:
    """A free folder for each spec's run, or the one to resume."""
    stems = [spec.stem for spec in specs]
    for i, stem in enumerate(stems):
        if stem in stems[:i]:
            raise UsageError(
                f"two specs are called {stem}, and so would their runs be",
                "give each once, with a file name of its own",
            )
    if out is None:
        runs = [_default_folder(stem, resume) for stem in stems]
    elif len(stems) == 1:
        runs = [out]
    else:
        runs = [out / stem for stem in stems]
        if (out / PREPARATION).exists():
            check_free(out, resume=False)
    for run in runs:
        check_free(run, resume)
    return runs


def _default_folder(stem: str, resume: bool) -> Path:
    """The name after the last of runs/stem, runs/stem-2, ...; to resume, the last."""
    last = RUNS / stem
    for number in count(1):
        run = RUNS / (f"{stem}-{number}" if number > 1 else stem)
        if not (os.path.lexists(run) or partial_of(run).exists()):
            break
        last = run
    return last if resume else run


def check_free(run: Path, resume: bool) -> None:
    """Refuse, before any work is done, a folder that a run could not become."""
    if resume and is_finished(run):
        return
    if run.exists() and not (run.is_dir() and not any(run.iterdir())):
        raise UsageError(
            f"{run} exists already, and a run never overwrites anything",
            "name a new folder with -o",
        )
    if run.exists() and (os.path.ismount(run) or run.samefile(".")):
        raise UsageError(
            f"{run} cannot be replaced by a run",
            f"name a folder in it: -o {run / 'run'}",
        )
    if is_unfinished(run) and not resume:
        raise UsageError(
            f"{run} has been started and not finished",
            f"go on with --resume, name a new folder with -o, or delete {partial_of(run)}",
        )
