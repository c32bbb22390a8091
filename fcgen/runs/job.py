"""`fcgen train`: from specs and a data file to run folders."""

import os
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar, cast

import torch.distributed as dist

from fcgen.compiler.diagnostics import SpecError
from fcgen.compiler.read.recipe import parse_recipe
from fcgen.compiler.symbolic import Value
from fcgen.data.opening import open_dataset
from fcgen.data.request import DataRequest, Settings
from fcgen.errors import Refusal, UsageError
from fcgen.project.checking import refuse_unknown
from fcgen.runs import folder
from fcgen.runs.console import (
    Console,
    describe_columns,
    describe_rows,
    describe_scores,
)
from fcgen.runs.draft import Checkpoint, Draft, has_plain_features, open_draft
from fcgen.runs.experiments import make_experiment
from fcgen.runs.memory import check_training_fits
from fcgen.runs.scores import Metrics
from fcgen.runs.specs import TrainableSpec, read_trainable
from fcgen.runs.trainer import Trainer
from fcgen.training import Processes, choose_device, joined_processes

_T = TypeVar("_T")
_SECONDS_FOR_RANK_0 = 10


@dataclass(frozen=True)
class Job:
    """What the command line asks for."""

    specs: Sequence[Path]
    data: DataRequest
    assignments: Mapping[str, Value]
    epochs: int | None
    seed: int | None
    out: Path | None
    device: str | None
    resume: bool


def run_job(job: Job, console: Console) -> None:
    """Under torchrun every process trains, and only rank 0 prints and writes."""
    with (
        joined_processes(choose_device(job.device)) as processes,
        open(os.devnull, "w", encoding="utf-8") as nowhere,
    ):
        if processes.rank > 0:
            console = Console(nowhere, nowhere)
        try:
            _train_each(job, processes, console)
        except MemoryError as error:
            help = "use fewer rows or columns, or a smaller network"
            raise Refusal(f"memory ran out. {error}".strip(), help) from None
        except (Refusal, SpecError, OSError):
            if processes.rank > 0:
                # Rank 0 has most likely met the same error. torchrun ends this process
                # once that one has said so; if it has not, this one speaks.
                time.sleep(_SECONDS_FOR_RANK_0)
            raise


def _train_each(job: Job, processes: Processes, console: Console) -> None:
    runs = _from_rank_0(
        processes, lambda: folder.choose_folders(job.specs, job.out, job.resume)
    )
    specs = _read_specs(job, runs)
    console.show([warning for spec in specs for warning in spec.warnings])
    scores = {}
    settings = Settings.of(specs[0].network.data).overridden_by(job.data.settings)
    dataset = open_dataset(job.data._replace(settings=settings))
    split = dataset.holdout(parse_recipe(specs[0].train).seed)
    console.say(*describe_rows(dataset, split))
    for warning in dataset.warnings:
        console.warn(warning)
    # A mistake in the last spec should not wait for the others to train.
    experiments = [
        make_experiment(spec, dataset, split, job.resume and has_plain_features(run))
        for spec, run in zip(specs, runs, strict=True)
    ]
    for experiment in experiments:
        check_training_fits(experiment, dataset, processes.device)
    columns = None
    for experiment, run in zip(experiments, runs, strict=True):
        if experiment.columns != columns:
            columns = experiment.columns
            console.say(*describe_columns(columns))
        spec, network = experiment.spec.path, experiment.network
        size = f"{network.name}, {network.parameter_count():,} parameters"
        console.say("", f"{spec}: {size}.", *experiment.notes)
        trainer = Trainer(experiment, dataset, console)
        if metrics := _train_one(trainer, run, job.resume, processes, console):
            scores[spec.stem] = metrics
        del trainer  # Its tensors make room for the next spec's.
    if scores:
        console.say("", *describe_scores(scores))


def _read_specs(job: Job, runs: Sequence[Path]) -> list[TrainableSpec]:
    given = {"epochs": job.epochs, "seed": job.seed}
    recipe = {key: value for key, value in given.items() if value is not None}
    specs = []
    for path, run in zip(job.specs, runs, strict=True):
        started = folder.is_unfinished(run) or folder.is_finished(run)
        specs.append(read_trainable(path, job.assignments, recipe, started))
    used = {name for spec in specs for name in spec.assignments}
    refuse_unknown(job.assignments.keys() - used)
    for spec in specs[1:]:
        if spec.network.data not in (None, specs[0].network.data):
            raise UsageError(
                f"{spec.path} reads the data in another way than {specs[0].path}",
                "specs that are compared share the data section of the first",
            )
    return specs


def _train_one(
    trainer: Trainer, run: Path, resume: bool, processes: Processes, console: Console
) -> Metrics | None:
    """Only rank 0 has a draft, and so only it gets the metrics of new training."""
    draft: Draft | None = None
    with ExitStack() as stack:

        def begin() -> Metrics | Checkpoint | None:
            nonlocal draft
            draft = stack.enter_context(open_draft(run, trainer.identity))
            folder.check_free(run, resume)  # Again, now that nobody else can write.
            return (draft.finished() or draft.restore()) if resume else None

        found = _from_rank_0(processes, begin)
        snapshot = None
        if isinstance(found, Checkpoint):
            snapshot = found.snapshot
            console.say(f"Resuming after epoch {snapshot.data['epochs']:,}.")
            if not found.network_checked:
                console.warn(
                    "an earlier fcgen made this checkpoint, so only the names and "
                    "shapes of its weights can be held against the spec"
                )
        elif found is not None:
            console.say(f"{run} is finished already.")
            return found
        elif resume:
            console.say("There is nothing to resume; starting afresh.")
        metrics = trainer.train(processes.device, draft, snapshot)
    console.say(f"Saved the run in {run}.")
    return metrics


def _from_rank_0(processes: Processes, work: Callable[[], _T]) -> _T:
    """Do `work` in one process, and give every process its result or its refusal."""
    if processes.size == 1:
        return work()
    outcome: list[object] = [None]
    if processes.rank == 0:
        try:
            outcome[0] = work()
        except (Refusal, OSError) as error:
            outcome[0] = error
    dist.broadcast_object_list(outcome, 0)
    if isinstance(outcome[0], Exception):
        raise outcome[0]
    return cast(_T, outcome[0])
