"""Fits a recipe to a model and its data: the loss, the batches and the kind of step."""

from typing import NamedTuple

import torch
import torch.distributed as dist
from torch import nn

from fcgen.compiler.read.recipe import Recipe
from fcgen.errors import Refusal
from fcgen.training.dense import DenseStep, dense_chain
from fcgen.training.devices import Processes
from fcgen.training.evaluation import Trial, dtype_of, training_output, try_out
from fcgen.training.examples import Batches, Examples, batch_sizes
from fcgen.training.objective import Objective, choose_objective, ending
from fcgen.training.steps import AutogradStep, GraphStep, Step

# Multiply-adds in a forward pass. Past the first, kernels outlast their launches.
GRAPH_WORK = 2**32
VALIDATION_WORK = 2**26


class Plan(NamedTuple):
    objective: Objective
    examples: Examples  # as the model and the loss take them
    batches: Batches
    validation: Batches | None
    multiply_adds: int  # in the forward pass of one batch, in this process


def make_plan(
    model: nn.Module,
    examples: Examples,
    validation: Examples | None,
    recipe: Recipe,
    processes: Processes,
) -> Plan:
    trial, dtype = try_out(model, examples.inputs), dtype_of(model)
    if not any(parameter.requires_grad for parameter in model.parameters()):
        raise Refusal("the model has nothing to train", "unfreeze a layer, or add one")
    if processes.size > 1:
        _check_processes(examples, recipe, processes)
    output = training_output(model, trial)
    objective = choose_objective(recipe.loss, output, examples.targets)
    if validation and objective.entry and ending(output) != ending(trial.output):
        raise Refusal(
            "the model ends differently in eval mode, so one loss cannot serve both "
            "training and validation",
            "return the same in both modes, or leave out the validation data",
        )

    def prepared(examples: Examples, trial: Trial) -> Examples:
        targets = objective.aligned(output, examples.targets, dtype)
        return Examples(trial.inputs, targets)

    examples = prepared(examples, trial)
    size = examples.rows
    if recipe.batch_size != "all":
        size = min(size, recipe.batch_size)
    least = trial.least_rows * processes.size
    if size < least:
        needs = (
            "batch norm needs 2 rows" if trial.least_rows > 1 else "one row is needed"
        )
        each = f" for each of {processes.size} processes" * (processes.size > 1)
        message = f"a batch of {size} is too small: {needs}{each}"
        raise Refusal(message, f"give at least {least} rows, and as large a batch_size")
    batches = Batches(examples, batch_sizes(examples.rows, size, least), processes)

    held_out = None
    if validation is not None:
        validation = prepared(validation, try_out(model, validation.inputs))
        large = max(size, min(4096, VALIDATION_WORK // trial.multiply_adds))
        sizes = batch_sizes(validation.rows, large, least)
        held_out = Batches(validation, sizes, processes)
    work = trial.multiply_adds * size // processes.size
    return Plan(objective, examples, batches, held_out, work)


def _check_processes(examples: Examples, recipe: Recipe, processes: Processes) -> None:
    if recipe.optimizer.name == "lbfgs":  # Each would take its own number of steps.
        raise Refusal("lbfgs cannot train in several processes", "use adam or sgd")
    rows = torch.tensor([examples.rows, -examples.rows], device=processes.device)
    dist.all_reduce(rows, dist.ReduceOp.MAX)
    if rows[0] != -rows[1]:
        raise Refusal(
            f"the processes were given from {-rows[1]:,} to {rows[0]:,} rows",
            "give each one all of the data: it takes its own part of every batch",
        )


def choose_step(model: nn.Module, plan: Plan, recipe: Recipe) -> Step:
    objective, clip = plan.objective, recipe.clip_grad_norm
    _, processes, device = plan.batches.processes
    bfloat16 = recipe.precision == "bfloat16"
    # Both fast steps skip the model's Python, so they must know all that it does.
    plain = processes == 1 and not objective.given
    chain = dense_chain(model, plan.examples) if plain else None
    if chain and device.type == "cpu" and not bfloat16:
        return DenseStep(chain, objective, plan.examples.targets, clip)
    step = AutogradStep(model, objective, clip, bfloat16)
    if processes > 1:
        step.distribute(plan.batches.one_of_each_size()[0])
    if chain and device.type == "cuda" and _suits_a_graph(chain, plan, recipe):
        return GraphStep(step, plan.batches.one_of_each_size())
    return step


def _suits_a_graph(chain: list[nn.Module], plan: Plan, recipe: Recipe) -> bool:
    return (
        plan.multiply_adds <= GRAPH_WORK
        # lbfgs keeps a loss from one pass to the next, and a replay overwrites it.
        and recipe.optimizer.name != "lbfgs"
        # A batch norm without momentum reads its count back from the device.
        and all(getattr(layer, "momentum", 0) is not None for layer in chain)
    )
