"""`fcgen train`: from specs and a data file to run folders."""

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from shlex import quote
from typing import TypeVar, cast

import torch.distributed as dist

from fcgen.compiler.diagnostics import SpecError
from fcgen.compiler.read.recipe import parse_recipe
from fcgen.compiler.symbolic import Value
from fcgen.data.dataset.base import Dataset
from fcgen.data.dataset.opening import open_dataset
from fcgen.data.request import DataRequest, Settings
from fcgen.errors import Refusal, UsageError
from fcgen.project.checking import refuse_unknown
from fcgen.runs import folder, report
from fcgen.runs.console import Console, SilentConsole
from fcgen.runs.draft import Checkpoint, Draft, began_as, began_on_cpu, open_draft
from fcgen.runs.experiments import Experiment, make_experiment
from fcgen.runs.identity import began_by_old_rules, began_in_format_1
from fcgen.runs.memory import check_training_fits
from fcgen.runs.metrics import Metrics
from fcgen.runs.predictor import Predictor
from fcgen.runs.run import Run, load_run
from fcgen.runs.specs import TrainableSpec, read_trainable
from fcgen.runs.start import Start, read_start
from fcgen.runs.trainer import Trainer
from fcgen.training import Processes, Snapshots, choose_device, joined_processes

_T = TypeVar("_T")
_SECONDS_FOR_RANK_0 = 10


@dataclass(frozen=True)
class Job:
    """What the command line, or `fcgen.train`, asks for."""

    specs: Sequence[Path]
    data: DataRequest
    assignments: Mapping[str, Value]
    recipe: Mapping[str, int]  # in place of the spec's
    weights: Path | None
    out: Path | None
    device: str | None
    resume: bool
    saves: bool = True  # in runs/, if there is no `out`


def run_job(job: Job, console: Console) -> Run:
    """Gives the last spec's run. Under torchrun only rank 0 prints and writes."""
    with joined_processes(choose_device(_device(job))) as processes:
        if processes.rank > 0:
            console = SilentConsole()
        try:
            return _train_each(job, processes, console)
        except MemoryError as error:
            help = "use fewer rows or columns, or a smaller network"
            raise Refusal(f"memory ran out. {error}".strip(), help) from None
        except (Refusal, SpecError, OSError):
            if processes.rank > 0:
                # Rank 0 has most likely met the same error. torchrun ends this process
                # once that one has said so; if it has not, this one speaks.
                time.sleep(_SECONDS_FOR_RANK_0)
            raise


def _device(job: Job) -> str | None:
    """A run that began on the CPU goes on there, even beside a GPU."""
    if job.resume and not job.device:
        with suppress(Refusal, OSError):  # Rank 0 alone reports these, later.
            runs = folder.choose_folders(job.specs, job.out, resume=True)
            return "cpu" if any(map(began_on_cpu, runs)) else None
    return job.device


def _train_each(job: Job, processes: Processes, console: Console) -> Run:
    paths: Sequence[Path | None] = [None] * len(job.specs)
    if job.saves:
        paths = _from_rank_0(
            processes, lambda: folder.choose_folders(job.specs, job.out, job.resume)
        )
    start = read_start(job.weights) if job.weights else None
    specs = _read_specs(job, paths, start)
    console.show([warning for spec in specs for warning in spec.warnings])
    earlier = start.run if start else None
    resumed = [path for path in paths if path and job.resume]
    by_old_rules = any(began_as(path, began_by_old_rules) for path in resumed)
    request = _request(job, specs)._replace(by_old_rules=by_old_rules)
    if earlier:
        earlier.check_settings(request.settings)
    dataset = open_dataset(request, earlier.preparation.inputs if earlier else None)
    console.note(*dataset.notes)
    for warning in dataset.warnings:
        console.warn(warning)
    # On the same data, an earlier run's split keeps its validation rows unseen.
    seed = earlier.split_seed if earlier else parse_recipe(specs[0].train).seed
    of_format_1 = [path for path in resumed if began_as(path, began_in_format_1)]
    # A mistake in the last spec should not wait for the others to train.
    experiments = [
        make_experiment(spec, dataset, seed, start, path in of_format_1)
        for spec, path in zip(specs, paths, strict=True)
    ]
    for experiment in experiments:
        check_training_fits(experiment, dataset, processes.device)

    scores, said = {}, None
    for experiment, path in zip(experiments, paths, strict=True):
        if (data := _describe_data(dataset, experiment)) != said:
            console.say(*data)
            said = data
        spec, network = experiment.spec.path, experiment.network
        size = f"{network.name}, {network.parameter_count():,} parameters"
        console.say("", f"{spec}: {size}.", *experiment.notes)
        trainer = Trainer(experiment, dataset, console)
        run = _train_one(trainer, path, job.resume, processes, console)
        scores[spec.stem] = cast(Metrics, run.metrics)
        del trainer  # Its tensors make room for the next spec's.
    console.say("", *report.describe_scores(scores))
    if job.saves:
        named = quote(str(paths[0])) if len(paths) == 1 else "RUN"
        console.say(
            "", f"Next: fcgen predict {named} --data FILE (or evaluate, or export)"
        )
    return run


def _request(job: Job, specs: Sequence[TrainableSpec]) -> DataRequest:
    for spec in specs[1:]:
        if spec.network.data not in (None, specs[0].network.data):
            raise UsageError(
                f"{spec.path} reads the data in another way than {specs[0].path}",
                "specs that are compared share the data section of the first",
            )
    settings = Settings.of(specs[0].network.data).overridden_by(job.data.settings)
    return job.data._replace(settings=settings)


def _describe_data(dataset: Dataset, experiment: Experiment) -> list[str]:
    rows = report.describe_rows(dataset, experiment.folds)
    return [rows, *report.describe_columns(experiment.columns)]


def _read_specs(
    job: Job, paths: Sequence[Path | None], start: Start | None
) -> list[TrainableSpec]:
    earlier = start.run.preparation.params if start and start.run else {}
    specs = []
    for file, run in zip(job.specs, paths, strict=True):
        started = run and (folder.is_unfinished(run) or folder.is_finished(run))
        assignments = {**earlier, **job.assignments}
        spec = read_trainable(file, assignments, job.recipe, bool(started or earlier))
        if earlier and spec.variant:  # Like --set, it wins over the earlier run.
            own = spec.network.definition.variants[spec.variant]
            spec = read_trainable(
                file, {**earlier, **own, **job.assignments}, job.recipe, True
            )
        if start and (folds := start.folds_for(spec.train.get("folds"))):
            spec.train["folds"] = folds
        specs.append(spec)
    used = {name for spec in specs for name in spec.assignments}
    refuse_unknown(job.assignments.keys() - used)
    return specs


def _train_one(
    trainer: Trainer,
    path: Path | None,
    resume: bool,
    processes: Processes,
    console: Console,
) -> Run:
    """Only rank 0 has a draft, and only if the run is to be saved."""
    draft: Draft | None = None
    with ExitStack() as stack:

        def begin(path: Path) -> bool | Checkpoint | None:
            nonlocal draft
            draft = stack.enter_context(open_draft(path, trainer.identity))
            folder.check_free(path, resume)  # Again, now that nobody else can write.
            return (draft.is_finished() or draft.restore()) if resume else None

        found = _from_rank_0(processes, lambda: begin(path)) if path else None
        if path and found is True:
            console.say(f"{path} is finished already.")
            return load_run(path)
        snapshots: Snapshots = {}
        if isinstance(found, Checkpoint):
            snapshots = found.snapshots
            _say_resuming(found, len(trainer.experiment.folds), console)
        elif resume:
            console.say("There is nothing to resume; starting afresh.")
        results = trainer.train(processes.device, draft, snapshots)
        console.say(*report.describe_training(results.histories))
        if draft:
            draft.publish(results.files())
            console.say(f"Saved the run in {path}.")
    console.say(*report.describe_details(results.metrics))
    for warning in results.warnings():
        console.warn(warning)
    models = [model.cpu() for model in results.models]
    return Run(Predictor(trainer.experiment.preparation, models), dict(results.metrics))


def _say_resuming(checkpoint: Checkpoint, folds: int, console: Console) -> None:
    fold = max(checkpoint.snapshots)
    epoch = checkpoint.snapshots[fold].data["epochs"]
    where = f" of fold {fold + 1}" if folds > 1 else ""
    console.say(f"Resuming after epoch {epoch:,}{where}.")
    if not checkpoint.network_checked:
        console.warn(
            "an earlier fcgen made this checkpoint, so only the names and shapes of "
            "its weights can be held against the spec"
        )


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
