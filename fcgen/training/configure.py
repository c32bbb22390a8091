"""Fits a recipe to a model and its data: the loss, the batches and the kind of step."""

from typing import NamedTuple

import torch
import torch.distributed as dist
from torch import nn

from fcgen.compiler.read.recipe import Recipe
from fcgen.errors import Refusal
from fcgen.training.batches import Batches, batch_sizes
from fcgen.training.devices import Processes
from fcgen.training.dry_run import dry_run, training_output
from fcgen.training.examples import Examples
from fcgen.training.last_operation import last_operation
from fcgen.training.modules import dtype_of, trainable
from fcgen.training.objective import Objective, choose_objective
from fcgen.training.replay import replay_step
from fcgen.training.steps import AutogradStep, DistributedStep, TrainingStep

# Validation needs no gradients, so its batches may be larger than the recipe's.
_VALIDATION_ROWS = 4096
_VALIDATION_MULTIPLY_ADDS = 2**26


class Setup(NamedTuple):
    objective: Objective
    batches: Batches
    validation: Batches | None
    multiply_adds: int  # in the forward pass of one batch, in this process


def configure(
    model: nn.Module,
    examples: Examples,
    validation: Examples | None,
    recipe: Recipe,
    processes: Processes,
) -> Setup:
    run, dtype = dry_run(model, examples.inputs), dtype_of(model)
    if not trainable(model):
        raise Refusal("the model has nothing to train", "unfreeze a layer, or add one")
    if processes.size > 1:
        _check_processes(examples, recipe, processes)
    output = training_output(model, run)
    objective = choose_objective(recipe.loss, output, examples.targets)
    ends_alike = last_operation(output) == last_operation(run.output)
    if validation and objective.entry and not ends_alike:
        raise Refusal(
            "the model ends differently in eval mode, so one loss cannot serve both "
            "training and validation",
            "return the same in both modes, or leave out the validation data",
        )
    min_size = run.min_rows * processes.size

    def batched(split: str, examples: Examples, size: int) -> Batches:
        sizes = batch_sizes(examples.rows, size, min_size)
        row_weights = objective.row_weights(examples.targets)
        if row_weights is not None and not row_weights.any():
            raise Refusal(
                f"no label of the {split} data counts: each is the loss's "
                "ignore_index, or has a weight of 0",
                "check the labels, and the options of the loss",
            )
        return Batches(examples, sizes, processes, row_weights)

    examples = Examples(run.inputs, objective.aligned(output, examples.targets, dtype))
    size = examples.rows
    if recipe.batch_size != "all":
        size = min(size, recipe.batch_size)
    if size < min_size:
        raise _batch_too_small(size, run.min_rows, processes.size)
    batches = batched("training", examples, size)

    validation_batches = None
    if validation is not None:
        validation = Examples(
            dry_run(model, validation.inputs).inputs,
            objective.aligned(output, validation.targets, dtype),
        )
        larger = min(_VALIDATION_ROWS, _VALIDATION_MULTIPLY_ADDS // run.multiply_adds)
        validation_batches = batched("validation", validation, max(size, larger))
    multiply_adds = run.multiply_adds * size // processes.size
    return Setup(objective, batches, validation_batches, multiply_adds)


def _batch_too_small(size: int, min_rows: int, processes: int) -> Refusal:
    need = "batch norm needs 2 rows" if min_rows > 1 else "one row is needed"
    if processes > 1:
        need += f" for each of {processes} processes"
    return Refusal(
        f"a batch of {size} is too small: {need}",
        f"give at least {min_rows * processes} rows, and as large a batch_size",
    )


def _check_processes(examples: Examples, recipe: Recipe, processes: Processes) -> None:
    if recipe.optimizer.name == "lbfgs":  # Each would take its own number of steps.
        raise Refusal("lbfgs cannot train in several processes", "use adam or sgd")
    fewest = torch.tensor(examples.rows, device=processes.device)
    most = fewest.clone()
    dist.all_reduce(fewest, dist.ReduceOp.MIN)
    dist.all_reduce(most, dist.ReduceOp.MAX)
    if fewest != most:
        raise Refusal(
            f"the processes were given from {fewest:,} to {most:,} rows",
            "give each one all of the data: it takes its own part of every batch",
        )


def choose_step(
    model: nn.Module, setup: Setup, recipe: Recipe, may_replay: bool = True
) -> TrainingStep:
    objective, batches = setup.objective, setup.batches
    _, processes, device = batches.processes
    if processes > 1:
        return DistributedStep(model, objective, recipe, batches)
    suits = may_replay and device.type == "cpu" and recipe.precision != "bfloat16"
    if suits and (step := replay_step(model, objective, recipe, batches)):
        return step
    return AutogradStep(model, objective, recipe)
