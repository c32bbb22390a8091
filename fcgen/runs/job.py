"""`fcgen train`: from specs and a data file to run folders."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import torch.distributed as dist

from fcgen.compiler.read.recipe import parse_recipe
from fcgen.data.datasets import DataRequest
from fcgen.data.opening import open_dataset
from fcgen.errors import Refusal, UsageError
from fcgen.runs import folder
from fcgen.runs.console import (
    Console,
    Finished,
    describe_columns,
    describe_rows,
)
from fcgen.runs.plans import Spec, make_plan
from fcgen.runs.run import Run
from fcgen.training import Processes, Snapshot

_T = TypeVar("_T")


@dataclass(frozen=True)
class Job:
    specs: Sequence[Spec]
    data: DataRequest
    out: Path | None = None
    resume: bool = False


def run_job(job: Job, processes: Processes, console: Console) -> list[Finished]:
    """Train each spec on one split. Only rank 0 writes, and gets the results."""
    leads = processes.rank == 0
    folders = _from_rank_0(processes, lambda: _folders(job))
    seed = parse_recipe(job.specs[0].train).seed
    finished = []
    with ExitStack() as files:
        dataset = files.enter_context(open_dataset(job.data, seed))
        console.say(*describe_rows(dataset))
        # A mistake in the last spec should not wait for the others to train.
        plans = [make_plan(spec, dataset) for spec in job.specs]
        shown = None
        for plan, path in zip(plans, folders, strict=True):
            if plan.columns != shown:
                console.say(*describe_columns(shown := plan.columns))
            size = f"{plan.preparation.model}, {plan.parameters:,} parameters"
            console.say("", f"{plan.spec.path}: {size}.", *plan.notes)
            run = Run(plan, dataset, console)
            if plan is plans[-1]:
                files.close()  # Else a kill would leave their scratch folder behind.
            metrics = _train(run, path, job.resume, processes, console)
            del run  # Its tensors make room for the next spec's.
            if leads:
                finished.append(Finished(plan.spec.path, path, metrics))
    return finished


def _folders(job: Job) -> list[Path]:
    stems = [spec.path.stem for spec in job.specs]
    for i, stem in enumerate(stems):
        if stem in stems[:i]:
            raise UsageError(
                f"two specs are called {stem}, and so would their runs be",
                "give each once, with a file name of its own",
            )
    if job.out is None:
        paths = [folder.default_folder(stem, job.resume) for stem in stems]
    elif len(stems) == 1:
        paths = [job.out]
    else:
        paths = [job.out / stem for stem in stems]
        if (job.out / folder.PREPARATION).exists():
            folder.check_free(job.out, resume=False)
    for path in paths:
        folder.check_free(path, job.resume)
    return paths


def _train(
    run: Run, path: Path, resume: bool, processes: Processes, console: Console
) -> dict[str, Any]:
    with ExitStack() as stack:

        def begin() -> dict[str, Any] | Snapshot | None:
            run.draft = stack.enter_context(folder.claim(path, run.identity))
            folder.check_free(path, resume)  # Again, now that nobody else can write.
            return (run.draft.finished() or run.draft.restore()) if resume else None

        found = _from_rank_0(processes, begin)
        if isinstance(found, dict):
            console.say(f"{path} is finished already.")
            return found
        if found:
            console.say(f"Resuming after epoch {found.data['epochs']:,}.")
        elif resume:
            console.say("There is nothing to resume; starting afresh.")
        metrics = run.train(processes.device, found)
    console.say(f"Saved the run in {path}.")
    return metrics


def _from_rank_0(processes: Processes, work: Callable[[], _T]) -> _T:
    """Do `work` in one process, and give every process its result or its refusal."""
    if processes.size == 1:
        return work()
    outcome: list[Any] = [None]
    if processes.rank == 0:
        try:
            outcome[0] = work()
        except (Refusal, OSError) as error:
            outcome[0] = error
    dist.broadcast_object_list(outcome, 0)
    if isinstance(outcome[0], Exception):
        raise outcome[0]
    result: _T = outcome[0]
    return result
